"""A place to fly in, with a mission."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.classes import Label
from uav_seg.sim.world.distances import ShapeIndex, ground_distances
from uav_seg.sim.world.shapes import Shapes, join
from uav_seg.sim.world.terrain import Terrain, on_ground

RESTING_HEIGHT_M = 0.45  # of a landed drone's centre


@dataclass(frozen=True, eq=False)
class Mover:
    """A vehicle or person that goes to and fro on the ground."""

    shapes: Shapes  # about its foot, already turned along its path
    terrain: Terrain
    path: np.ndarray  # (2, 2): its ends
    speed_m_s: float
    head_start_m: float = 0.0

    def positions(self, times: ArrayLike) -> np.ndarray:
        step = self.path[1] - self.path[0]
        legs = (self.head_start_m + self.speed_m_s * np.asarray(times, float)) / np.hypot(*step)
        return on_ground(self.terrain.height, self.path[1] - np.abs(legs % 2 - 1)[..., None] * step)

    @cached_property
    def index(self) -> ShapeIndex:
        return ShapeIndex(self.shapes)


@dataclass(frozen=True, eq=False)
class World:
    name: str
    seed: int
    terrain: Terrain
    shapes: Shapes  # all that stands still
    start: np.ndarray  # (3,), the body's centre
    goal: np.ndarray  # (3,)
    bounds: np.ndarray  # (2, 3): fence and ceiling
    starts_on_ground: bool = False
    movers: tuple[Mover, ...] = ()
    mission: str = "given"  # the hazard that the straight line from start to goal meets
    open_land: bool = False  # a corridor with hardly a tree

    def moving_shapes(self, time: float) -> Shapes:
        return join(mover.shapes.placed(mover.positions(time)) for mover in self.movers)

    def shapes_at(self, time: float) -> Shapes:
        return join([self.shapes, self.moving_shapes(time)])

    def distances(self, xyz: ArrayLike, time: ArrayLike = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """From points (N, 3), each at its time: to anything, and to the nearest wire or insulator (inf if none).

        A crown counts as solid, however porous it is to the LiDAR.
        """
        xyz = np.asarray(xyz, float).reshape(-1, 3)
        wires, others = self._indices
        to_wire = wires.distances(xyz)
        nearest = ground_distances(self.terrain, xyz, others.distances(xyz, to_wire))
        for mover in self.movers:
            nearest = mover.index.distances(xyz - mover.positions(time), nearest)
        return nearest, to_wire

    @cached_property
    def _indices(self) -> tuple[ShapeIndex, ShapeIndex]:
        wire = np.isin(self.shapes.label, (Label.WIRE, Label.INSULATOR))
        return ShapeIndex(self.shapes[wire]), ShapeIndex(self.shapes[~wire])
