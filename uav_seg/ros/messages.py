"""Our own messages in rclpy's classes: how they are built, and what is read back from them."""

import array
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import PointCloud2
from trajectory_msgs.msg import MultiDOFJointTrajectory

from uav_seg.cloud.classes import Label
from uav_seg.cloud.trajectory import STEP_S, Trajectory
from uav_seg.errors import InputError
from uav_seg.io import pointcloud2
from uav_seg.sensing.building import Builder
from uav_seg.sensing.messages import frame_name, on_earth, quaternion, seconds, vector
from uav_seg.sensing.px4 import as_odometry, is_px4_estimate

MAX_TRAJECTORY_POINTS = 12_000  # ten minutes


@cache
def _class_of(type_name: str) -> Any:
    package, name = type_name.split("/")
    return getattr(import_module(f"{package}.msg"), name)


build = Builder(_class_of, partial(array.array, "B"))  # rclpy would check any other type byte by byte


def odometry_reader(topic: str) -> tuple[type, Callable[[Any], Odometry]]:
    """The type of a topic of poses, and what makes Odometry of its messages. No publisher need be up yet."""
    if not is_px4_estimate(topic):
        return Odometry, lambda message: message
    try:
        return _class_of("px4_msgs/VehicleOdometry"), partial(as_odometry, build=build)
    except ImportError as error:
        raise InputError(f"{topic} needs the ROS package px4_msgs, installed and sourced ({error})") from error


def read_labels(message: PointCloud2, frame: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, labels and confidences, which must be in `frame`."""
    if frame_name(message.header.frame_id) != frame:
        raise InputError(f"labels must be in '{frame}', not '{message.header.frame_id}'")
    points = pointcloud2.decode(message)
    xyz = on_earth(pointcloud2.positions(points)).astype(np.float64)
    labels, confidence = pointcloud2.column(points, "label"), pointcloud2.column(points, "confidence")
    if not (((confidence >= 0) & (confidence <= 1)).all() and np.isin(labels, list(Label)).all()):
        raise InputError(f"a label must be from 0 to {max(Label):d}, and a confidence from 0 to 1")
    return xyz, labels.astype(np.uint8), confidence.astype(np.float32)


def read_trajectory(message: MultiDOFJointTrajectory) -> Trajectory:
    points = message.points
    if len(points) > MAX_TRAJECTORY_POINTS:
        raise InputError(f"a trajectory of {len(points):,} points is past the limit of {MAX_TRAJECTORY_POINTS:,}")
    if not points or not all(point.transforms and point.velocities and point.accelerations for point in points):
        raise InputError("a trajectory needs points, each with a transform, a velocity and an acceleration")
    if not np.allclose([seconds(point.time_from_start) for point in points], np.arange(len(points)) * STEP_S):
        raise InputError(f"a trajectory's points must be {STEP_S} s apart, from 0")
    turns = np.array([quaternion(point.transforms[0].rotation) for point in points])
    if not np.allclose(np.hypot.reduce(turns, axis=1), 1, atol=0.01):
        raise InputError("a trajectory holds a rotation that is not a unit quaternion")
    x, y, z, w = turns.T
    columns = (
        np.array([vector(point.transforms[0].translation) for point in points]),
        np.array([vector(point.velocities[0].linear) for point in points]),
        np.array([vector(point.accelerations[0].linear) for point in points]),
        np.unwrap(np.arctan2(2 * (x * y + z * w), 1 - 2 * (y * y + z * z))),
    )
    if not all(np.isfinite(values).all() for values in columns):
        raise InputError("a trajectory holds a number that is not finite")
    return Trajectory(seconds(message.header.stamp), *columns)
