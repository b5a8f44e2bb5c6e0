"""What is read from a caller's plain arrays. A number may be of any real type."""

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.rotations import mount_matrix
from uav_seg.cloud.scan import MAX_RANGE_M, Scan
from uav_seg.cloud.trajectory import State
from uav_seg.errors import InputError
from uav_seg.sensing.locator import MAX_MOUNT_M, MAX_SPEED_M_S
from uav_seg.sensing.messages import on_earth

MAX_TIME_S = 2.0**33  # later, it is in milliseconds or less
MAX_READ_ACCELERATION_M_S2 = 1000.0
_POSE_ERROR = 0.02  # of a matrix that was rounded
_NO_RANGE_M = 1e-3  # a driver's zeros for no return land on the LiDAR


def scan(time: float, points: ArrayLike, sensor_pose: ArrayLike, position: np.ndarray, self_radius_m: float) -> Scan:
    """Drops the points that are no returns, and sets those within `self_radius_m` of the drone apart."""
    stamp, xyz = float(_finite("time", time, ())), _rows("points", points)
    pose = _pose("sensor_pose", sensor_pose)
    if abs(stamp) > MAX_TIME_S:
        raise InputError(f"time must be in seconds, and {stamp:g} is too large for that")
    origin, rotation = on_earth(pose[:3, 3].copy()), pose[:3, :3].copy()
    if (apart := np.abs(origin - position).max()) > MAX_MOUNT_M:
        raise InputError(f"sensor_pose is {apart:.3g} m from position: both must be in the world's frame, in metres")
    with np.errstate(over="ignore", invalid="ignore"):
        from_lidar, from_body = (np.einsum("ij,ij->i", away, away) for away in (xyz - origin, xyz - position))
    returned, own = (from_lidar > _NO_RANGE_M**2) & (from_lidar < MAX_RANGE_M**2), from_body < self_radius_m**2
    blocked = ((xyz[returned & own] - origin) @ rotation).astype(np.float32)
    return Scan(stamp, xyz.compress(returned & ~own, axis=0), origin, rotation, blocked=blocked)


def state(position: ArrayLike, velocity: ArrayLike, acceleration: ArrayLike, yaw: float) -> State:
    return State(
        on_earth(_finite("position", position, (3,))),
        _at_most("velocity", velocity, MAX_SPEED_M_S, "m/s"),
        _at_most("acceleration", acceleration, MAX_READ_ACCELERATION_M_S2, "m/s²"),
        float(_finite("yaw", yaw, ())),
    )


def waypoints(points: ArrayLike) -> np.ndarray:
    """(K, 3), from those or from one point."""
    numbers = _numbers("waypoints", points)
    return on_earth(_rows("waypoints", numbers[None] if numbers.shape == (3,) else numbers))


def mount_rotation(mount: ArrayLike | None) -> np.ndarray:
    """From the LiDAR's axes to the body's. With no mount, the LiDAR is level."""
    form = "mount must be a list of x, y, z, roll, pitch and yaw, in metres and degrees, or a 4 x 4 matrix"
    if isinstance(mount, str):
        raise InputError(form)
    numbers = _numbers("mount", np.zeros(6) if mount is None else mount)
    if numbers.shape not in ((6,), (4, 4)):
        raise InputError(form)
    pose = mount_matrix(_finite("mount", numbers, (6,))) if numbers.ndim == 1 else _pose("mount", numbers)
    return pose[:3, :3].copy()


def _numbers(name: str, value: ArrayLike) -> np.ndarray:
    try:
        if (array := np.asarray(value)).dtype.kind in "iufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must hold real numbers only, in rows of one length")


def _rows(name: str, value: ArrayLike) -> np.ndarray:
    numbers = _numbers(name, value)
    if numbers.shape != (0,) and numbers.shape[1:] != (3,):
        raise InputError(f"{name} must have the shape (N, 3), not {numbers.shape}")
    return numbers.reshape(-1, 3)


def _finite(name: str, value: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    numbers = _numbers(name, value)
    if numbers.shape != shape:
        wanted = f"have the shape {shape}" if shape else "be one number"
        raise InputError(f"{name} must {wanted}, but has the shape {numbers.shape}")
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} is not finite")
    return numbers


def _at_most(name: str, value: ArrayLike, most: float, unit: str) -> np.ndarray:
    vector = _finite(name, value, (3,))
    if np.abs(vector).max() > most:
        raise InputError(f"{name} is over {most:g} {unit}, which no drone's is")
    return vector


def _pose(name: str, value: ArrayLike) -> np.ndarray:
    pose = _finite(name, value, (4, 4))
    turn = np.clip(pose[:3, :3], -2, 2)  # so that no product overflows
    error = max(np.abs(turn @ turn.T - np.eye(3)).max(), np.abs(pose[3] - (0, 0, 0, 1)).max())
    if error > _POSE_ERROR or np.linalg.det(turn) < 0:
        raise InputError(f"{name} must be a rotation with a position in its last column, over the row 0 0 0 1")
    return pose
