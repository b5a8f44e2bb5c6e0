"""What MAVROS and PX4 say and want. Messages are read by attribute, and written as the values of their fields."""

import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.autopilot.alignment import Reading
from uav_seg.autopilot.follower import Order, Phase
from uav_seg.cloud.rotations import wrapped
from uav_seg.cloud.trajectory import State
from uav_seg.errors import InputError
from uav_seg.sensing.messages import quaternion, vector
from uav_seg.sensing.px4 import PX4_WORLD_FRAMES, SWAP_ENU_NED, SWAP_FLU_FRD

# MAVROS takes ENU values under this frame's name, and turns them to NED itself.
FRAME_LOCAL_NED = 1
# No field is ignored. ArduPilot's usual mask for position, velocity and acceleration, 3072, would drop the yaw.
USE_EVERY_FIELD = 0
PX4_MODES = ("MANUAL", "STABILIZED", "ALTCTL", "POSCTL", "OFFBOARD", "AUTO.")  # no ArduCopter mode starts like these


def mavros_is_handed_over(state: Any) -> bool:
    """`state.guided` will not do: it is also set in missions, returns and holds."""
    return state.armed and state.mode in ("OFFBOARD", "GUIDED")


@np.errstate(invalid="ignore")  # the follower refuses what is not finite
def mavros_reading(odometry: Any) -> Reading:
    """From `local_position/odom`, whose twist is in the body's frame."""
    pose, attitude = odometry.pose.pose, _attitude(*quaternion(odometry.pose.pose.orientation))
    return Reading(np.array(vector(pose.position)), attitude @ vector(odometry.twist.twist.linear), attitude)


def mavros_wants(order: Order, mode: str) -> bool:
    """PX4 needs a stream before Offboard. ArduPilot holds by itself, and a setpoint would end its Guided take-off."""
    if mode.startswith(PX4_MODES):
        return order.setpoint is not None
    return order.phase in (Phase.FOLLOWING, Phase.STOPPED)


def px4_is_handed_over(control_mode: Any) -> bool:
    return control_mode.flag_armed and control_mode.flag_control_offboard_enabled


@np.errstate(invalid="ignore")
def px4_reading(odometry: Any) -> Reading:
    if odometry.pose_frame not in PX4_WORLD_FRAMES or odometry.velocity_frame != odometry.pose_frame:
        frames = f"{odometry.pose_frame} and {odometry.velocity_frame}"
        raise InputError(f"PX4's pose and velocity must both be in its local frame, not in frames {frames}")
    w, x, y, z = odometry.q
    attitude = SWAP_ENU_NED @ _attitude(x, y, z, w) @ SWAP_FLU_FRD
    return Reading(SWAP_ENU_NED @ odometry.position, SWAP_ENU_NED @ odometry.velocity, attitude)


def px4_setpoint(setpoint: State, yaw_rate: float) -> dict[str, Any]:
    """A TrajectorySetpoint. Its timestamp stays 0, for which PX4 puts the time of arrival, whatever its clock."""
    vectors = {"position": setpoint.position, "velocity": setpoint.velocity, "acceleration": setpoint.acceleration}
    fields: dict[str, Any] = {name: (SWAP_ENU_NED @ enu).astype(np.float32) for name, enu in vectors.items()}
    from_north = wrapped(math.pi / 2 - setpoint.yaw)  # clockwise
    return fields | {"jerk": np.full(3, np.nan, np.float32), "yaw": from_north, "yawspeed": -yaw_rate}


def px4_topic(name: str, kind: type) -> str:
    """Since PX4 1.16 a topic's name ends in its message's version, unless that is 0."""
    version = getattr(kind, "MESSAGE_VERSION", 0)
    return f"{name}_v{version}" if version else name


def _attitude(*xyzw: float) -> np.ndarray:
    if not abs(math.hypot(*xyzw) - 1) < 0.1:
        raise InputError("the autopilot has no valid estimate of its attitude")
    return Rotation.from_quat(xyzw).as_matrix()
