"""Finds scans that are placed upside down, which line up with each other as well as any.

The ground shows which way is up. A surface overhead is the ground only if it is wider than a bridge, there is none
below, and there is sky under it, as there is not in a room.
"""

import math
import re

import numpy as np

PERIOD_S = 0.5
SURE = 4  # looks in favour, less those against, after which no more are taken
SAMPLED_POINTS, KEPT_POINTS, CELL_M = 3000, 600, 0.5
PLANES, THICKNESS_M, STEEPEST_DEG = 64, 0.4, 45.0
LEAST_WIDTH_M = 10.0  # that a surface fills, whichever way it is crossed: wires side by side fill a metre each
WIDEST_DECK_M, WIDEST_ROOF_M = 35.0, 80.0  # the second counts where the LiDAR may be blind to the ground below
DEEP_M, DEEP_DEG = 2.0, 15.0  # a return so far below shows that it is not
LINES, WIRE_M, MOST_ON_LINES = 400, 0.12, 0.5
LEAST_SHARE, LEAST_RATIO = 0.25, 3  # of all that is seen; and times the surface on the other side
STANDING_M = 0.7  # no drone flies so near a ceiling: it stands on that surface
SECTORS, LEAST_OPEN = 24, 0.3

_ACROSS = np.array([np.cos(np.radians(np.arange(180))), np.sin(np.radians(np.arange(180)))])
_FIX = "use an odometry whose frame is level with z up, such as MAVROS's or PX4's own vehicle_odometry"


class UprightWatch:
    """For the first LiDAR."""

    def __init__(self) -> None:
        self._votes = 0
        self._looked_at = -math.inf
        self._rng = np.random.default_rng(0)

    @property
    def has_looked(self) -> bool:
        return self._looked_at > -math.inf

    def fault(self, odometry_frame: str) -> tuple[str, str] | None:
        """What is wrong, and its fix."""
        if {"ned", "frd"} & set(re.split(r"[^a-z]", odometry_frame.lower())):
            return f"the odometry's frame '{odometry_frame}' is NED or FRD by its name, so its z points down", _FIX
        if self._votes >= 0:
            return None
        cause = "the scans have the ground overhead: the LiDAR is upside down, or the odometry's z points down (NED)"
        return cause, f"check the LiDAR's mounting, and {_FIX}; FAST-LIO's is however its LiDAR lay at the start"

    def doubt(self) -> None:
        """The odometry may have started again, in another frame."""
        self._votes = min(self._votes, 0)

    def is_due(self, stamp: float) -> bool:
        return self._votes < SURE and abs(stamp - self._looked_at) >= PERIOD_S

    def add(self, stamp: float, xyz: np.ndarray, origin: np.ndarray, rotation: np.ndarray) -> None:
        """(N, 3) returns and the LiDAR's pose, in the odometry's frame."""
        if len(xyz) and self.is_due(stamp):
            self._looked_at = stamp
            sample = xyz[self._rng.integers(len(xyz), size=SAMPLED_POINTS)] - origin
            self._votes = max(self._votes + self._vote(sample, rotation), -SURE)

    def _vote(self, sample: np.ndarray, rotation: np.ndarray) -> int:
        """1 for the ground below, -1 for the ground overhead, 0 if the scan does not show."""
        cells = np.floor(sample / CELL_M) @ (1e8, 1e4, 1.0)
        points = sample[np.sort(np.unique(cells, return_index=True)[1])[:KEPT_POINTS]]  # so that area counts
        below, above = self._surface(points, -1), self._surface(points, 1)
        if len(below) > LEAST_RATIO * len(above):
            return 1
        if len(above) <= max(LEAST_RATIO * len(below), LEAST_SHARE * len(points)):
            return 0
        overhead_m = np.linalg.lstsq(np.column_stack([np.ones(len(above)), above[:, :2]]), above[:, 2], None)[0][0]
        if overhead_m < 0:  # a hillside, whose foot is under the LiDAR
            return 0
        if np.median(above[:, 2]) < STANDING_M:
            return -1
        sees_down = (
            -sample[:, 2] > np.maximum(DEEP_M, np.hypot(*sample[:, :2].T) * np.tan(np.radians(DEEP_DEG)))
        ).any()
        if len(below) or np.ptp(above[:, :2] @ _ACROSS, axis=0).min() < (WIDEST_DECK_M if sees_down else WIDEST_ROOF_M):
            return 0
        axes = rotation * (1, 1, math.copysign(1, rotation[2, 2]))  # the view's edges are the LiDAR's, however it leans
        return -1 if _open_share(sample @ axes, above @ axes) >= LEAST_OPEN else 0

    def _surface(self, points: np.ndarray, side: int) -> np.ndarray:
        """The points of the largest wide and roughly level plane below (-1) or above (1) the LiDAR; or none."""
        own = points[side * points[:, 2] > 0]
        if len(own) < LEAST_WIDTH_M / CELL_M:
            return own[:0]
        first, second, third = own[self._rng.integers(len(own), size=(3, PLANES))]
        normals = np.cross(second - first, third - first)
        normals *= np.copysign(1 / (np.linalg.norm(normals, axis=1) + 1e-9), side * normals[:, 2])[:, None]
        distances = (normals * first).sum(axis=1)
        usable = (side * normals[:, 2] > math.cos(math.radians(STEEPEST_DEG))) & (distances > 0)
        depths = own @ normals.T - distances
        on = np.abs(depths) < THICKNESS_M
        on &= usable & (on.sum(axis=0) > (depths > THICKNESS_M).sum(axis=0))  # a slice through crowns is seen through
        surface = own[on[:, on.sum(axis=0).argmax()]]
        strips = np.sort(np.floor(surface[:, :2] @ _ACROSS / CELL_M), axis=0)
        width_m = CELL_M * np.count_nonzero(np.diff(strips, axis=0), axis=0).min()
        if width_m < LEAST_WIDTH_M or self._share_on_lines(surface[:, :2], width_m) >= MOST_ON_LINES:
            return own[:0]
        return surface

    def _share_on_lines(self, xy: np.ndarray, width_m: float) -> float:
        """Where lines meet or turn, their wires are wide in every direction. But each is straight, seen from above."""
        first, second = xy[self._rng.integers(len(xy), size=(2, LINES))]
        angles = np.arctan2(*(second - first).T)
        normals = np.column_stack([np.cos(angles), -np.sin(angles)])
        on = np.abs(xy @ normals.T - (normals * first).sum(axis=1)) < WIRE_M / 2
        by_chance = len(xy) * WIRE_M / width_m
        return float(on[:, on.sum(axis=0) >= 4 + 3 * by_chance].any(axis=1).mean())


def _open_share(sample: np.ndarray, surface: np.ndarray) -> float:
    """Of the directions in which the surface is seen, those with sky below. Walls go on down to the view's edge."""
    elevation = np.arctan2(sample[:, 2], np.hypot(sample[:, 0], sample[:, 1]))
    walls = sample[elevation < min(elevation.min(), 0.0) / 2]
    seen, closed = (set(np.floor(np.arctan2(y, x) / math.tau * SECTORS)) for x, y, _ in (surface.T, walls.T))
    return len(seen - closed) / len(seen)
