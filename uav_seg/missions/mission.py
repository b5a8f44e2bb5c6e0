"""A flight of straight legs, from the ground and back, that stops at each waypoint."""

from dataclasses import dataclass

import numpy as np

from uav_seg.config import Limits
from uav_seg.planning.polylines import arc_length

STOP_S = 3.0  # at every waypoint: braking, holding and setting off
PHOTO_S = 5.0  # more, to turn, settle and expose


@dataclass(frozen=True, eq=False)
class Waypoint:
    position: np.ndarray  # (3,) metres
    yaw: float  # of the drone and its camera: radians, anticlockwise from x
    pitch: float  # of the camera: radians, negative downward
    target: str = ""  # the tower or span that is photographed here, if any


@dataclass(frozen=True, eq=False)
class Mission:
    """The first and the last waypoint are straight above the take-off point, at the return height."""

    take_off: np.ndarray  # (3,) on the ground
    waypoints: tuple[Waypoint, ...]
    limits: Limits

    @property
    def path(self) -> np.ndarray:
        """(N + 2, 3): every corner, from the ground to the ground."""
        return np.array([self.take_off, *(waypoint.position for waypoint in self.waypoints), self.take_off])

    @property
    def return_height_m(self) -> int:
        """Over the take-off point."""
        return round(self.waypoints[0].position[2] - self.take_off[2])

    @property
    def photos(self) -> int:
        return sum(bool(waypoint.target) for waypoint in self.waypoints)

    @property
    def length_m(self) -> float:
        return float(arc_length(self.path)[-1])

    @property
    def duration_s(self) -> float:
        """An estimate, in still air."""
        legs, limits = np.diff(self.path, axis=0), self.limits
        times = (
            np.linalg.norm(legs, axis=1) / limits.speed_m_s,
            legs[:, 2] / limits.climb_m_s,
            -legs[:, 2] / limits.descent_m_s,
        )
        return float(np.max(times, axis=0).sum() + STOP_S * len(legs) + PHOTO_S * self.photos)
