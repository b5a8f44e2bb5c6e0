"""Finds a LiDAR that is mounted another way than it is said to be, from scans taken a few metres apart.

Such scans line up only under the true mounting. The given one is compared with the usual blunders, so a scene that
shows nothing, such as level ground, accuses nothing. Nor does a point that the earlier scan had no view of.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from uav_seg.cloud.scan import Scan

APART_M, MOST_APART_M, WITHIN_S = 3.0, 6.0, 10.0
CELL_M, SIDE = 0.5, 192  # of the grid round the earlier scan
PIXEL_DEG, RANGE_ERROR_M = 3, 0.75  # of its range image
NEAR_M, FAR_M = 4.0, 40.0  # what is nearer, such as leaves, was seen from another side before
KEPT_POINTS, TESTED_POINTS = 20_000, 500
LEAST_POINTS, LEAST_RATIO = 25, 5  # a mounting wins by the points that fit it alone: so many, and times the other's
WINS, FADING = 2.5, 0.1  # three wins, close together: one in two hundred comparisons is won by chance
NO_MOVERS = np.empty((0, 3))
WRONG_MOUNT = "the scans line up better under another mounting: check the LiDAR's roll, pitch and yaw on the body"

# The given mounting first. Then axes mixed up in every way, and a forward or backward tilt that was left out.
_SQUARE_TURNS = Rotation.create_group("O")
TURNS = Rotation.concatenate(
    [_SQUARE_TURNS[np.argsort(_SQUARE_TURNS.magnitude())], Rotation.from_euler("y", [[-45], [-25], [25], [45]], True)]
).as_matrix()
_STRIDES = np.array([SIDE**2, SIDE, 1])
_COLUMNS = 360 // PIXEL_DEG + 1


class MountWatch:
    """For one LiDAR."""

    def __init__(self) -> None:
        self._earlier: Scan | None = None
        self._wins = np.zeros(len(TURNS))  # of each turn over the given mounting, less its losses
        self._rng = np.random.default_rng(0)

    @property
    def is_wrong(self) -> bool:
        return bool(self._wins.max() >= WINS)

    def add(self, scan: Scan, movers: np.ndarray = NO_MOVERS) -> None:
        """`movers` are places where something moves, such as a crane's jib, which lines up under a wrong mounting."""
        if len(scan.xyz) < TESTED_POINTS:
            return
        earlier = self._earlier = self._earlier or scan
        apart = math.dist(scan.origin, earlier.origin)
        if abs(scan.stamp - earlier.stamp) <= WITHIN_S and apart <= MOST_APART_M:
            if apart < APART_M:
                return
            fits, clashes = self._compare(scan, earlier, movers)
            gained, lost = (fits & clashes[0]).sum(axis=1), (fits[0] & clashes).sum(axis=1)
            self._wins -= FADING * (self._wins < WINS)
            self._wins = np.clip(self._wins + _beats(gained, lost) - _beats(lost, gained), 0, WINS + 1)
        self._earlier = scan

    def _compare(self, scan: Scan, earlier: Scan, movers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each (turns, points): whether a point lands on the earlier scan, and whether that saw other ranges there."""
        points = self._sample(scan, 4 * TESTED_POINTS)
        ranges = np.linalg.norm(points, axis=1)
        is_still = cdist(points, (movers - scan.origin) @ scan.rotation).min(axis=1, initial=np.inf) > NEAR_M
        points = points[(ranges > NEAR_M) & (ranges < FAR_M) & is_still][:TESTED_POINTS]
        offsets = points @ (scan.rotation @ TURNS).transpose(0, 2, 1) + (scan.origin - earlier.origin)
        placed, known = offsets @ (earlier.rotation @ TURNS), self._sample(earlier, KEPT_POINTS)
        occupied = np.zeros(SIDE**3, bool)
        occupied[_cells(known)] = True
        return occupied[_cells(placed)], _clashes(placed, known)

    def _sample(self, scan: Scan, count: int) -> np.ndarray:
        """In the sensor's frame."""
        return (scan.xyz.take(self._rng.integers(len(scan.xyz), size=count), axis=0) - scan.origin) @ scan.rotation


def _cells(xyz: np.ndarray) -> np.ndarray:
    """Flat indices. What lies beyond the grid goes to its edge, which no tested point comes near."""
    return np.clip(xyz / CELL_M + SIDE / 2, 0, SIDE - 1).astype(np.intp) @ _STRIDES


def _clashes(points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Whether each point is nearer or further than all the known returns in its direction, if there are any."""
    nearest, furthest = np.full((2, _COLUMNS**2), np.nan)
    pixels, ranges = _polar(known)
    np.fmin.at(nearest, pixels, ranges)
    np.fmax.at(furthest, pixels, ranges)
    pixels, ranges = _polar(points)
    return (ranges < nearest[pixels] - RANGE_ERROR_M) | (ranges > furthest[pixels] + RANGE_ERROR_M)


def _polar(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flat indices into the range image, and ranges."""
    x, y, z = np.moveaxis(xyz, -1, 0)
    squared = x * x + y * y
    angles = np.array([np.arctan2(np.sqrt(squared), z), np.arctan2(y, x) + np.pi])
    row, column = (angles / math.radians(PIXEL_DEG)).astype(np.intp)
    return row * _COLUMNS + column, np.sqrt(squared + z * z)


def _beats(count: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (count > LEAST_POINTS + LEAST_RATIO * other).astype(int)
