"""PX4's own odometry, which has z down, as the Odometry of ROS."""

import math
import re
from typing import Any

import numpy as np

from uav_seg.cloud.rotations import position_and_quaternion, rotation_matrix
from uav_seg.errors import InputError
from uav_seg.sensing.building import ZERO, Builder

PX4_ODOMETRY = "px4_msgs/msg/VehicleOdometry"
PX4_WORLD_FRAMES = (1, 2)  # NED, and FRD with a fixed heading; the same numbers for pose and for velocity
SWAP_ENU_NED = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])  # either way
SWAP_FLU_FRD = np.diag([1.0, -1.0, -1.0])


def is_px4_estimate(topic: str) -> bool:
    """Other topics of the same type hold what PX4 is told."""
    return re.search(r"(^|/)out/vehicle_odometry(_v\d+)?$", topic) is not None


def as_odometry(message: Any, build: Builder) -> Any:
    """East, north and up, of a body that is forward, left and up. It names no frames, so the settings' names apply."""
    w, x, y, z = map(float, message.q)
    if message.pose_frame not in PX4_WORLD_FRAMES:
        raise InputError(f"PX4's pose must be in its local frame, not in frame {message.pose_frame}")
    if not (np.isfinite(message.position).all() and abs(math.hypot(w, x, y, z) - 1) < 0.1):
        raise InputError("PX4 has no valid estimate of its position and attitude")
    pose = np.eye(4)
    pose[:3, :3] = SWAP_ENU_NED @ rotation_matrix((x, y, z, w)) @ SWAP_FLU_FRD
    pose[:3, 3] = SWAP_ENU_NED @ message.position
    known = message.velocity_frame == message.pose_frame and np.isfinite(message.velocity).all()
    velocity = SWAP_ENU_NED @ message.velocity if known else ZERO  # zero has it taken from the poses
    head = build.header(int(message.timestamp_sample or message.timestamp) * 1e-6, "")
    return build.odometry(head, "", *position_and_quaternion(pose), velocity)
