"""A place to fly in, with a mission."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.classes import Label
from uav_seg.sim.world.conditions import Conditions, FalseReturn
from uav_seg.sim.world.distances import ShapeIndex, ground_distances
from uav_seg.sim.world.movers import Mover
from uav_seg.sim.world.parts import number_parts
from uav_seg.sim.world.shapes import OWN_REFLECTANCE, USUAL, Shapes, join
from uav_seg.sim.world.sway import Sway
from uav_seg.sim.world.terrain import Terrain

RESTING_HEIGHT_M = 0.45  # of a landed drone's centre


@dataclass(frozen=True, eq=False)
class World:
    name: str
    seed: int
    terrain: Terrain
    shapes: Shapes  # all that stands still, and the wires at rest
    start: np.ndarray  # (3,), the body's centre
    goal: np.ndarray  # (3,)
    bounds: np.ndarray  # (2, 3): fence and ceiling
    starts_on_ground: bool = False
    movers: tuple[Mover, ...] = ()
    mission: str = "given"  # the hazard that the straight line from start to goal meets
    open_land: bool = False  # a corridor with hardly a tree
    states_bounds: bool = False  # a file gave them; otherwise they were made from the truth
    conditions: Conditions = field(default_factory=Conditions)
    false_returns: tuple[FalseReturn, ...] = ()

    def shapes_at(self, time: float) -> Shapes:
        return join(shapes for shapes, _ in self.layers(time))

    def layers(self, time: float) -> Iterator[tuple[Shapes, np.ndarray]]:
        """All that is there at a time, with each shape's identity: its row in `shapes`, and the movers after those."""
        if moving := [mover.shapes_at(time) for mover in self.movers]:
            identities = len(self.shapes) + np.arange(len(moving), dtype=np.int32)
            yield join(moving), np.repeat(identities, list(map(len, moving)))
        if self.sway:
            yield self.sway.at(time), self.swaying_rows
        yield self._still

    @cached_property
    def parts(self) -> np.ndarray:
        """By identity, the first identity of the same wire, tower or other thing."""
        return np.r_[number_parts(self.shapes), len(self.shapes) + np.arange(len(self.movers))]

    @cached_property
    def swaying_rows(self) -> np.ndarray:
        return np.flatnonzero((self.shapes.label == Label.WIRE) & bool(self.conditions.sway_m)).astype(np.int32)

    @cached_property
    def sway(self) -> Sway | None:
        rows = self.swaying_rows
        return Sway(self._weathered[rows], self.parts[rows], self.conditions.sway_m or 0.0) if len(rows) else None

    def distances(self, xyz: ArrayLike, time: ArrayLike = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """From points (N, 3), each at its time: to anything, and to the nearest wire or insulator (inf if none).

        A crown counts as solid, however porous it is to the LiDAR. Wires are at rest.
        """
        xyz = np.asarray(xyz, float).reshape(-1, 3)
        wires, others = self._indices
        to_wire = wires.distances(xyz)
        nearest = ground_distances(self.terrain, xyz, others.distances(xyz, to_wire))
        for mover in self.movers:
            nearest = np.minimum(nearest, mover.distances(xyz, time))
        return nearest, to_wire

    @cached_property
    def _weathered(self) -> Shapes:
        if self.conditions.wire_reflectance is None:
            return self.shapes
        table = self.shapes.table.copy()
        usual = (self.shapes.label == Label.WIRE) & (table[:, OWN_REFLECTANCE] == USUAL)
        table[usual, OWN_REFLECTANCE] = self.conditions.wire_reflectance
        return Shapes(table)

    @cached_property
    def _still(self) -> tuple[Shapes, np.ndarray]:
        rows = np.delete(np.arange(len(self.shapes), dtype=np.int32), self.swaying_rows)
        return self._weathered[rows] if self.sway else self._weathered, rows

    @cached_property
    def _indices(self) -> tuple[ShapeIndex, ShapeIndex]:
        wire = np.isin(self.shapes.label, (Label.WIRE, Label.INSULATOR))
        return ShapeIndex(self.shapes[wire]), ShapeIndex(self.shapes[~wire])
