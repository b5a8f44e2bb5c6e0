"""Measures a flight against the world's true shapes, never against the drone's map."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.classes import Label
from uav_seg.config import Margins
from uav_seg.sim.world.distances import ShapeIndex, ground_distances
from uav_seg.sim.world.model import World

PAD_RADIUS_M = 0.5  # about a start on the ground, touching is resting
TAKE_OFF_RADIUS_M = 2.0  # and nearness is not yet counted
SPACING_M = 0.02  # between the points that are measured
RETURNS, RETURNED_FOR_S = 5, 1.0  # a thing has returned once it has given so many returns, so long ago
MOVER = "mover"
_LABELS = {
    "wire": (Label.WIRE, Label.INSULATOR),
    "tower": (Label.TOWER,),
    "building": (Label.BUILDING,),
    "vegetation": (Label.VEGETATION,),
    "ground": (Label.GROUND,),
    "other": (Label.OTHER,),
}


@dataclass
class Approach:
    """How near the drone has come to one kind of thing."""

    margin_m: float
    least_m: float = math.inf
    least_returned_m: float = math.inf  # to those that had returned, since the drone was first outside the margin
    was_outside: bool = False

    @property
    def reach_m(self) -> float:
        """Nothing further away can change it."""
        return max(self.least_m, self.least_returned_m, self.margin_m)

    def add(self, to_any: np.ndarray, to_returned: np.ndarray) -> None:
        outside = np.logical_or.accumulate(to_any >= self.margin_m) | self.was_outside
        self.least_m = float(to_any.min(initial=self.least_m))
        self.least_returned_m = float(to_returned[outside].min(initial=self.least_returned_m))
        self.was_outside |= bool(outside.any())


class Judge:
    """Distances are from the body's centre. A collision is a distance of `radius_m` or less."""

    def __init__(self, world: World, radius_m: float, margins: Margins | None = None) -> None:
        self.world, self.radius_m = world, radius_m
        self.collided = False
        self.least_distance_m = math.inf
        self.path_length_m = 0.0
        by_label = (margins or Margins()).by_label()
        self.approaches = {kind: Approach(by_label[labels[0]]) for kind, labels in _LABELS.items()}
        self.approaches[MOVER] = Approach(by_label[Label.OTHER])
        self._last = np.empty((0, 4))
        self._returns = np.zeros(len(world.parts), np.int64)  # by part
        self._returned_at = np.full(len(world.parts), np.inf)

        self._still = []
        for kind, labels in _LABELS.items():
            rows = np.setdiff1d(np.flatnonzero(np.isin(world.shapes.label, labels)), world.swaying_rows)
            self._still += [(kind, ShapeIndex(world.shapes[rows]), world.parts[rows])] if len(rows) else []
        self._swaying = ShapeIndex(world.sway.at(0.0)) if world.sway else None

    @property
    def least_wire_distance_m(self) -> float:
        return self.approaches["wire"].least_m

    def broken_margins(self, tolerance_m: float) -> dict[str, float]:
        """The least distance to each kind of thing that had returned, if it is that much under the margin."""
        return {
            kind: approach.least_returned_m
            for kind, approach in self.approaches.items()
            if approach.least_returned_m < approach.margin_m - tolerance_m
        }

    def count_returns(self, time: float, struck: np.ndarray) -> None:
        """Take the identities of what a sweep's pulses returned from."""
        parts, counts = np.unique(self.world.parts[struck], return_counts=True)
        self._returns[parts] += counts
        enough = parts[self._returns[parts] >= RETURNS]
        self._returned_at[enough] = np.minimum(self._returned_at[enough], time + RETURNED_FOR_S)

    def watch(self, times: ArrayLike, positions: ArrayLike) -> None:
        """Take the next true positions, at seconds since the start, and the straight pieces that join them."""
        path = np.vstack([self._last, np.column_stack([np.asarray(positions), np.asarray(times)])])
        self._last = path[-1:]
        steps = np.linalg.norm(np.diff(path[:, :3], axis=0), axis=1)
        self.path_length_m += float(steps.sum())

        rows = np.arange(len(path))
        between = np.linspace(0, rows[-1], rows[-1] * max(math.ceil(steps.max(initial=0.0) / SPACING_M), 1) + 1)
        x, y, z, time = (np.interp(between, rows, column) for column in path.T)
        xyz = np.column_stack([x, y, z])
        landed = self.world.starts_on_ground
        from_pad = np.linalg.norm(xyz - self.world.start, axis=1) if landed else np.full(len(xyz), np.inf)
        airborne = from_pad > TAKE_OFF_RADIUS_M

        nearest: dict[str, np.ndarray] = {}
        for kind, *distances in self._measure(xyz, time):
            nearest[kind] = np.minimum(nearest.get(kind, np.inf), distances)
        for kind, (to_any, to_returned) in nearest.items():
            self.approaches[kind].add(to_any, np.where(airborne, to_returned, np.inf))

        to_anything = np.min([to_any for to_any, _ in nearest.values()], axis=0)
        touching = (to_anything <= self.radius_m) & (from_pad > PAD_RADIUS_M)
        self.collided |= bool(touching.any())
        self.least_distance_m = float(to_anything[touching | airborne].min(initial=self.least_distance_m))

    def _measure(self, xyz: np.ndarray, time: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """For each set of things: its kind, and the distances to any of them and to those that had returned."""
        world, returned, sets = self.world, self._returned_at <= time[0] + 1e-6, self._still
        if world.sway and self._swaying:
            swung = self._swaying.moved(world.sway.at(float(time.mean())))
            sets = [*sets, ("wire", swung, world.parts[world.swaying_rows])]
        for kind, index, parts in sets:
            reach = self._reach_m(kind)
            yield kind, index.distances(xyz, reach), index.distances(xyz, reach, returned[parts])
        to_ground = ground_distances(world.terrain, xyz, self._reach_m("ground"))
        yield "ground", to_ground, to_ground
        for mover, has_returned in zip(world.movers, returned[len(world.shapes) :], strict=True):
            to_mover = mover.distances(xyz, time)
            yield MOVER, to_mover, to_mover if has_returned else np.full(len(xyz), np.inf)

    def _reach_m(self, kind: str) -> float:
        return max(self.approaches[kind].reach_m, self.least_distance_m, self.radius_m + SPACING_M)
