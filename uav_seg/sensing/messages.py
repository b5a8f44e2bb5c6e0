"""What is read from ROS messages. They are read by attribute, so those of rclpy and of a bag both do."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uav_seg.errors import InputError
from uav_seg.io import pointcloud2

CLOUD, ODOMETRY = "sensor_msgs/msg/PointCloud2", "nav_msgs/msg/Odometry"
POSE, TRANSFORMS = "geometry_msgs/msg/PoseStamped", "tf2_msgs/msg/TFMessage"
WORLD_FRAMES = ("map", "odom", "world", "earth", "camera_init")  # never a sensor's
MAX_COORDINATE_M = 5e7


def is_livox(type_name: str) -> bool:
    """Each generation of Livox's driver defines the same message in a package of its own."""
    return type_name.startswith("livox") and type_name.endswith("/CustomMsg")


def is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


def seconds(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


def frame_name(frame_id: str) -> str:
    """ROS 1 drivers put a slash in front."""
    return frame_id.lstrip("/")


def vector(value: Any) -> tuple[float, float, float]:
    return value.x, value.y, value.z


def position(value: Any) -> np.ndarray:
    return on_earth(np.array(vector(value)))


def on_earth(xyz: np.ndarray) -> np.ndarray:
    """Keeps numbers that would overflow a cell's index away from the kernels."""
    if not (np.abs(xyz) < MAX_COORDINATE_M).all():
        raise InputError(f"a position must be finite and within {MAX_COORDINATE_M / 1e3:,.0f} km of the origin")
    return xyz


def quaternion(value: Any) -> tuple[float, float, float, float]:
    return value.x, value.y, value.z, value.w


@dataclass(frozen=True)
class RawCloud:
    """A decoded PointCloud2 that is not yet placed."""

    frame: str
    stamp: float
    end: float  # the time of its last point
    xyz: np.ndarray
    times: np.ndarray | None
    lidar: int = 0  # which of the drone's LiDARs, counted from 0
    noise: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # returns that are NaN in `xyz`, by their tags

    @classmethod
    def from_message(cls, message: Any, lidar: int = 0) -> "RawCloud":
        points, stamp = pointcloud2.decode(message), seconds(message.header.stamp)
        times = pointcloud2.point_times(points, stamp)
        end = stamp if times is None else stamp + float(np.fmax.reduce(times))
        xyz, doubted = pointcloud2.positions(points), pointcloud2.tagged_as_noise(points)
        noise, xyz[doubted] = xyz[doubted], np.nan
        return cls(frame_name(message.header.frame_id), stamp, end, xyz, times, lidar, noise[_returned(noise)])

    def returned(self) -> np.ndarray:
        """(N,) whether a point is a return: NaN, infinity and exact zeros are none."""
        return _returned(self.xyz)


def _returned(xyz: np.ndarray) -> np.ndarray:
    squared = np.einsum("ij,ij->i", xyz, xyz)
    return (squared > 0) & (squared < np.inf)
