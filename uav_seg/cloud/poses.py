"""The drone's recent poses, read at any time between them."""

import math
from bisect import bisect_left, bisect_right

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.rotations import rotation_matrix
from uav_seg.errors import InputError


def heading(pose: np.ndarray) -> float:
    """Of the x axis of a 3 x 3 or 4 x 4 matrix: radians, anticlockwise from the world's x."""
    return math.atan2(pose[1, 0], pose[0, 0])


class PoseBuffer:
    """Body-to-world poses of the last `keep_s` seconds."""

    def __init__(self, keep_s: float = 10.0, tolerance_s: float = 0.15) -> None:
        self.keep_s = keep_s
        self.tolerance_s = tolerance_s  # how far past either end the motion is continued
        self._stamps: list[float] = []
        self._poses: list[np.ndarray] = []  # x y z qx qy qz qw

    def __len__(self) -> int:
        return len(self._stamps)

    @property
    def oldest(self) -> float:
        return self._stamps[0] if self._stamps else math.inf

    @property
    def newest(self) -> float:
        return self._stamps[-1] if self._stamps else -math.inf

    @property
    def has_moved(self) -> bool:
        return bool(self._poses) and bool(np.ptp(self._poses, axis=0).any())

    def clear(self) -> None:
        self._stamps.clear()
        self._poses.clear()

    def add(self, stamp: float, position: ArrayLike, quaternion: ArrayLike) -> None:
        """Store a pose, its quaternion as x y z w. A stamp over a second late means that the clock was set back."""
        pose = np.concatenate([np.asarray(position, float), np.asarray(quaternion, float)])
        stamp, norm = float(stamp), math.hypot(*pose[3:])
        if not (math.isfinite(stamp) and np.isfinite(pose).all() and abs(norm - 1) < 0.1):
            raise InputError(f"the pose at {stamp:.3f} s is not a finite position with a unit quaternion")
        pose[3:] /= norm
        if stamp < self.newest - 1.0:
            self.clear()
        same = slice(bisect_left(self._stamps, stamp), bisect_right(self._stamps, stamp))
        self._stamps[same], self._poses[same] = [stamp], [pose]
        expired = bisect_left(self._stamps, self.newest - self.keep_s)
        del self._stamps[:expired], self._poses[:expired]

    def covers(self, first: float, last: float) -> bool:
        return self.oldest - self.tolerance_s <= first and last <= self.newest + self.tolerance_s

    def at(self, stamps: ArrayLike) -> np.ndarray:
        """(K, 4, 4) poses, at constant velocity and turn rate between neighbours."""
        stamps = np.atleast_1d(np.asarray(stamps, float))
        first, last = float(stamps.min()), float(stamps.max())
        if not self.covers(first, last):
            held = f"poses run from {self.oldest:.3f} to {self.newest:.3f} s" if self._stamps else "none has arrived"
            raise InputError(f"no pose at {first if first < self.oldest else last:.3f} s: {held}")
        near = slice(
            max(bisect_left(self._stamps, min(first, self.newest) - self.tolerance_s) - 1, 0),
            bisect_right(self._stamps, max(last, self.oldest) + self.tolerance_s) + 1,
        )
        times, poses = np.array(self._stamps[near]), np.array(self._poses[near])
        after = np.minimum(np.searchsorted(times, stamps, "right"), len(times) - 1)
        # Past the end, a short step would be noisy, and a long one would miss how fast a multirotor turns.
        mirrored = np.searchsorted(times, np.minimum(stamps, times[-1] - (stamps - times[-1]) / 2), "right")
        before = np.maximum(np.minimum(after, mirrored) - 1, 0)
        after[stamps < times[0]] = len(times) - 1
        span = times[after] - times[before]
        share = np.clip((stamps - times[before]) / np.maximum(span, 1e-9), -1.0, 3.0)[:, None]
        start, end = poses[before], poses[after]

        matrices = np.zeros((len(stamps), 4, 4))
        matrices[:, :3, :3] = rotation_matrix(_slerp(start[:, 3:], end[:, 3:], share))
        matrices[:, :3, 3] = start[:, :3] + share * (end[:, :3] - start[:, :3])
        matrices[:, 3, 3] = 1.0
        return matrices


def _slerp(start: np.ndarray, end: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Unnormalised quaternions along the shorter arc. SciPy's Slerp cannot go past its ends."""
    cosine = (start * end).sum(axis=1, keepdims=True)
    angle = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1.0)), 1e-6)
    return (np.sin((1 - share) * angle) * start + np.sin(share * angle) * np.copysign(1.0, cosine) * end) / angle
