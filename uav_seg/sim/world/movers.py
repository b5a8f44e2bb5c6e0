"""Things that move: traffic on the ground, and what sets out on a collision course with the drone."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.shapes import Shapes, join
from uav_seg.sim.world.terrain import Terrain, heading, on_ground

_SHARE_OF_VIEW = 0.75  # an intruder comes from no further to the side, so that a small turn does not hide it


@dataclass(eq=False)
class Mover:
    shapes: Shapes  # about its own origin

    @cached_property
    def index(self) -> ShapeIndex:
        return ShapeIndex(self.shapes)

    def shapes_at(self, time: float) -> Shapes:
        raise NotImplementedError

    def distances(self, xyz: np.ndarray, times: ArrayLike) -> np.ndarray:
        """From points (N, 3), each at its time."""
        raise NotImplementedError

    def notice(self, time: float, position: np.ndarray, velocity: np.ndarray, half_view_rad: float) -> None:
        """Takes the drone's true motion, and how far to either side its LiDAR sees."""


@dataclass(eq=False)
class Traffic(Mover):
    """A vehicle or person that goes to and fro on the ground. Its shapes are already turned along its path."""

    terrain: Terrain
    path: np.ndarray  # (2, 2): its ends
    speed_m_s: float
    head_start_m: float = 0.0

    def positions(self, times: ArrayLike) -> np.ndarray:
        step = self.path[1] - self.path[0]
        legs = (self.head_start_m + self.speed_m_s * np.asarray(times, float)) / np.hypot(*step)
        return on_ground(self.terrain.height, self.path[1] - np.abs(legs % 2 - 1)[..., None] * step)

    def shapes_at(self, time: float) -> Shapes:
        return self.shapes.placed(self.positions(time))

    def distances(self, xyz: np.ndarray, times: ArrayLike) -> np.ndarray:
        return self.index.distances(xyz - self.positions(times))


@dataclass(frozen=True)
class Gate:
    """An upright plane across the drone's way."""

    point: np.ndarray  # (2,)
    forward: np.ndarray  # (2,)

    def is_behind(self, position: np.ndarray) -> bool:
        return bool((position[:2] - self.point) @ self.forward >= 0)


@dataclass(eq=False)
class Intruder(Mover):
    """It appears when the drone passes the gate, and flies straight through where that will be after `lead_s`."""

    gate: Gate
    speed_m_s: float
    approach_rad: float  # 0 is head-on, and a quarter turn comes from the left
    lead_s: float
    launched_at: float = math.inf
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def notice(self, time: float, position: np.ndarray, velocity: np.ndarray, half_view_rad: float) -> None:
        if self.launched_at <= time or not self.gate.is_behind(position):
            return
        # It climbs as the drone does, so it stays on the horizon, where every LiDAR looks.
        climb = float(np.clip(velocity[2], -self.speed_m_s / 2, self.speed_m_s / 2))
        level, own = math.sqrt(self.speed_m_s**2 - climb**2), math.hypot(*velocity[:2])
        approach, widest = self.approach_rad, _SHARE_OF_VIEW * half_view_rad
        while abs(math.atan2(level * math.sin(approach), own + level * math.cos(approach))) > widest:
            approach *= 0.95
        self.velocity = np.append(-level * heading(math.atan2(velocity[1], velocity[0]) + approach), climb)
        self.launched_at, self.origin = time, position + (velocity - self.velocity) * self.lead_s

    def shapes_at(self, time: float) -> Shapes:
        if time < self.launched_at:
            return join([])
        return self.shapes.placed(self.origin + self.velocity * (time - self.launched_at))

    def distances(self, xyz: np.ndarray, times: ArrayLike) -> np.ndarray:
        flown_s = np.asarray(times, float) - self.launched_at
        found = self.index.distances(xyz - self.origin - self.velocity * flown_s.clip(0)[..., None])
        return np.where(flown_s < 0, np.inf, found)


@dataclass(eq=False)
class Jib(Mover):
    """A crane's, along x from its pivot. It rests until the drone is `lead_s` from the gate, and slews to meet it."""

    pivot: np.ndarray  # (3,)
    gate: Gate
    rate_rad_s: float  # with which it meets a drone that keeps to the gate's point
    lead_s: float
    launched_at: float = math.inf

    def __post_init__(self) -> None:
        self._rest = self._bearing(self.gate.point) - self.rate_rad_s * self.lead_s
        self._rate = self.rate_rad_s

    def notice(self, time: float, position: np.ndarray, velocity: np.ndarray, half_view_rad: float) -> None:
        if time < self.launched_at and self.gate.is_behind(meeting := position + velocity * self.lead_s):
            wanted = math.remainder(self._bearing(meeting) - self._rest, math.tau) / self.lead_s
            self.launched_at, self._rate = time, self.rate_rad_s * min(max(wanted / self.rate_rad_s, 0.5), 1.5)

    def shapes_at(self, time: float) -> Shapes:
        return self.shapes.placed(self.pivot, float(self._yaws(time)))

    def distances(self, xyz: np.ndarray, times: ArrayLike) -> np.ndarray:
        (x, y, z), yaws = (xyz - self.pivot).T, self._yaws(times)
        cos, sin = np.cos(yaws), np.sin(yaws)
        return self.index.distances(np.column_stack([cos * x + sin * y, cos * y - sin * x, z]))

    def _yaws(self, times: ArrayLike) -> np.ndarray:
        return self._rest + self._rate * np.maximum(np.asarray(times, float) - self.launched_at, 0.0)

    def _bearing(self, point: np.ndarray) -> float:
        return math.atan2(point[1] - self.pivot[1], point[0] - self.pivot[0])
