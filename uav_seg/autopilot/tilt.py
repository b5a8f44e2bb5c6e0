"""How far the odometry's z is from up. FAST-LIO's frame, for one, is however its LiDAR lay at the start.

The two attitudes cannot be compared as they are, since the odometry's body may be a tilted LiDAR. But the axis of a
turn and the way flown are the same for every part of the drone.
"""

import math
from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

MAX_TILT_DEG = 7.0  # a metre a second of unplanned climb or descent, at 8 m/s
TURN_DEG, WIDEST_TURN_DEG = 75.0, 150.0  # near a half turn, an axis has no sure sign
WAY_M = 3.0
DRIFT_M, HEIGHT_DRIFT_M = 0.6, 1.0  # between the two within a way; a barometer wanders with the airspeed
WITHIN_S = 10.0
STEEP = math.cos(math.radians(15.0))  # further from the vertical, a compass error would pass for a tilt
SAME_SIZE = 0.3  # a motion that the two see as larger and smaller is a jump or a drift


class TiltWatch:
    def __init__(self) -> None:
        self.measured_deg: float | None = None  # by the last turn
        self._least_deg = 0.0  # by the slope of the ways flown, which is less exact but comes first
        self._doubted_at = -math.inf
        self._recent: deque[tuple[float, np.ndarray, np.ndarray]] = deque()

    @property
    def degrees(self) -> float:
        return self._least_deg if self.measured_deg is None else self.measured_deg

    def forget_motion(self) -> None:
        self._recent.clear()

    def doubt(self, stamp: float) -> None:
        """The two have parted. If the odometry was restarted its tilt is new, but one found too large stands."""
        self._doubted_at = stamp
        if self.degrees <= MAX_TILT_DEG:
            self.measured_deg, self._least_deg = None, 0.0

    def add(self, stamp: float, odometry: np.ndarray, autopilot: np.ndarray, turn: float) -> None:
        """Two 4 x 4 poses at one time, and the turn about the vertical from the first's frame to the second's."""
        self._recent.append((stamp, odometry, autopilot))
        while abs(stamp - self._recent[0][0]) > WITHIN_S:
            self._recent.popleft()
        pairs = list(zip((odometry, autopilot), self._recent[0][1:], strict=True))
        turns = np.array([new[:3, :3] @ old[:3, :3].T for new, old in pairs])
        is_wide = turns[1].trace() <= 1 + 2 * math.cos(math.radians(TURN_DEG))  # spares SciPy's slow conversion
        axes = Rotation.from_matrix(turns).as_rotvec(degrees=True) if is_wide else np.zeros((2, 3))
        ways = np.array([new[:3, 3] - old[:3, 3] for new, old in pairs])
        if TURN_DEG <= abs(axes[1, 2]) <= WIDEST_TURN_DEG and (angle := _angle_deg(axes, turn)) is not None:
            self.measured_deg = angle
            self.forget_motion()
        elif abs(ways[1, 2]) > STEEP * np.linalg.norm(ways[1]) or abs(stamp - self._doubted_at) > WITHIN_S:
            # On a level way, a jump or a runaway in height would pass for a tilt.
            self._least_deg = max(self._least_deg, _least_tilt_deg(ways))


def _least_tilt_deg(ways: np.ndarray) -> float:
    """By how much the same way is steeper to one than to the other, beyond drift. No compass error changes that."""
    lengths = np.linalg.norm(ways, axis=1)
    if lengths[1] < WAY_M or abs(lengths[0] - lengths[1]) > SAME_SIZE * lengths[1]:
        return 0.0
    ours, theirs = np.arctan2(ways[:, 2], np.hypot(ways[:, 0], ways[:, 1]))
    drift = math.hypot(DRIFT_M * math.sin(theirs), HEIGHT_DRIFT_M * math.cos(theirs))  # across the way
    return math.degrees(abs(ours - theirs) - drift / lengths[1])


def _angle_deg(vectors: np.ndarray, turn: float) -> float | None:
    """Between a vector of the odometry's and the same of the autopilot's, if it can show a tilt."""
    ours, theirs = Rotation.from_euler("z", turn).apply(vectors[0]), vectors[1]
    size = np.linalg.norm(theirs)
    if abs(theirs[2]) < STEEP * size or abs(np.linalg.norm(ours) - size) > SAME_SIZE * size:
        return None
    return math.degrees(math.atan2(np.linalg.norm(np.cross(ours, theirs)), ours @ theirs))
