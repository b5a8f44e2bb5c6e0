"""Between a pose's matrix and ROS's numbers. SciPy's Rotation takes 0.4 s to import, and `info` has 0.5 s in all."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def wrapped(angle: Any) -> Any:
    """The same direction, or an array of them, from -π up to π."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def rotation_matrix(xyzw: ArrayLike) -> np.ndarray:
    """(..., 3, 3) from (..., 4) quaternions of any length but zero."""
    x, y, z, w = np.asarray(xyzw, float).T
    rows = [
        [w * w + x * x - y * y - z * z, 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), w * w - x * x + y * y - z * z, 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), w * w - x * x - y * y + z * z],
    ]
    return (np.array(rows) / (x * x + y * y + z * z + w * w)).T.swapaxes(-1, -2)


def position_and_quaternion(pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a 4 x 4 matrix; the quaternion as x y z w."""
    return pose[:3, 3], quaternion_of(pose[:3, :3])


def quaternion_of(turn: np.ndarray) -> np.ndarray:
    trace, skew = np.trace(turn), turn - turn.T
    products = np.empty((4, 4))  # of the quaternion's parts with each other, times 4
    products[:3, :3], products[3, 3] = turn + turn.T + (1 - trace) * np.eye(3), 1 + trace
    products[3, :3] = products[:3, 3] = skew[2, 1], skew[0, 2], skew[1, 0]
    surest = products[products.diagonal().argmax()]
    return surest / np.linalg.norm(surest)


def mount_matrix(mount: ArrayLike) -> np.ndarray:
    """4 x 4, from x y z in metres and then degrees about the fixed axes x, y and z: roll, pitch and yaw."""
    matrix, numbers = np.eye(4), np.asarray(mount, float)
    halves = np.radians(numbers[3:]) / 2
    roll, pitch, yaw = rotation_matrix(np.column_stack([np.diag(np.sin(halves)), np.cos(halves)]))
    matrix[:3, :3], matrix[:3, 3] = yaw @ pitch @ roll, numbers[:3]
    return matrix
