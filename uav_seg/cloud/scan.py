"""One sweep of a LiDAR, placed in the world."""

import math
from dataclasses import dataclass, field

import numpy as np
from numba import njit

from uav_seg.cloud.poses import PoseBuffer
from uav_seg.errors import InputError

POSES_PER_SWEEP = 11
MAX_RANGE_M = 1e4  # beyond any LiDAR: some drivers write the largest float for no return


@dataclass(frozen=True)
class Scan:
    """Real returns only, in the odometry's frame (z up), in metres."""

    stamp: float  # seconds, at the end of the sweep
    xyz: np.ndarray  # (N, 3) float64
    origin: np.ndarray  # (3,) float64, the sensor's position at `stamp`
    rotation: np.ndarray  # (3, 3) float64, sensor axes to world axes at `stamp`
    lidar: int = 0  # which of the drone's LiDARs, counted from 0
    # (M, 3) returns from the drone itself or from dust, in the sensor's frame. Nothing was seen beyond them.
    blocked: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))

    def __post_init__(self) -> None:
        object.__setattr__(self, "stamp", float(self.stamp))
        object.__setattr__(self, "origin", np.asarray(self.origin, np.float64))


def assemble_scan(
    xyz: np.ndarray, times: np.ndarray | None, stamp: float, poses: PoseBuffer, mount: np.ndarray, self_radius_m: float
) -> Scan:
    """Place each return by the pose at its own time.

    `xyz` is (N, 3) in the sensor's frame, `times` is (N,) seconds after `stamp` (negative for a driver that stamps the
    end), and `mount` is the 4 x 4 pose of the sensor on the body. Points that are not finite or exactly zero are
    dropped, and those within `self_radius_m` of the body's centre are set apart as `blocked`.
    """
    xyz, stamp = np.ascontiguousarray(xyz, np.float32), float(stamp)
    times = np.zeros(len(xyz), np.float32) if times is None else np.ascontiguousarray(times, np.float32)
    if xyz.shape != (len(times), 3):
        raise InputError(f"a scan needs (N, 3) points and N times, not {xyz.shape} and {len(times)}")
    body = -mount[:3, :3].T @ mount[:3, 3]  # in the sensor's frame
    kept, own, first, last = _find_returns(xyz, times, body, float(self_radius_m))
    sensor = poses.at(stamp + np.linspace(first, last, POSES_PER_SWEEP)) @ mount
    placed = _place(xyz, times, kept, sensor, first, last)
    return Scan(stamp + last, placed, sensor[-1, :3, 3].copy(), sensor[-1, :3, :3].copy(), blocked=xyz[own])


@njit(cache=True, nogil=True)
def _find_returns(
    xyz: np.ndarray, times: np.ndarray, body: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The indices of real returns and of the drone's own, and the first and last of the real ones' times."""
    kept, own = np.empty(len(xyz), np.int32), np.empty(len(xyz), np.int32)
    count, own_count, first, last = 0, 0, math.inf, -math.inf
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        from_body = (x - body[0]) ** 2 + (y - body[1]) ** 2 + (z - body[2]) ** 2
        if radius**2 <= from_body < MAX_RANGE_M**2 and (x != 0 or y != 0 or z != 0):
            kept[count] = i
            count += 1
            if math.isfinite(times[i]):
                first, last = min(first, times[i]), max(last, times[i])
        elif from_body < radius**2 and (x != 0 or y != 0 or z != 0):
            own[own_count] = i
            own_count += 1
    if first > last:
        first = last = 0.0
    return kept[:count], own[:own_count], first, last


@njit(cache=True, nogil=True)
def _place(
    xyz: np.ndarray, times: np.ndarray, kept: np.ndarray, sensor: np.ndarray, first: float, last: float
) -> np.ndarray:
    """Blend the two nearest poses: over a tenth of a sweep the turn is small enough for that."""
    placed = np.empty((len(kept), 3))
    steps = len(sensor) - 1
    per_second = steps / (last - first) if last > first else 0.0
    for row in range(len(kept)):
        i = kept[row]
        at = (times[i] - first) * per_second if math.isfinite(times[i]) else steps
        k = min(int(at), steps - 1)
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        for axis in range(3):
            j = k + 1
            before = sensor[k, axis, 0] * x + sensor[k, axis, 1] * y + sensor[k, axis, 2] * z + sensor[k, axis, 3]
            after = sensor[j, axis, 0] * x + sensor[j, axis, 1] * y + sensor[j, axis, 2] * z + sensor[j, axis, 3]
            placed[row, axis] = before + (at - k) * (after - before)
    return placed
