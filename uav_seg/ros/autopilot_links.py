"""The topics of each autopilot. Their message packages are imported only when they are asked for."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, Protocol

from geometry_msgs.msg import Point, Vector3
from nav_msgs.msg import Odometry

from uav_seg.autopilot import protocols
from uav_seg.autopilot.follower import Follower, Order
from uav_seg.errors import InputError
from uav_seg.ros.messages import build
from uav_seg.ros.node import NEWEST, StackNode
from uav_seg.sensing.messages import seconds


class Link(Protocol):
    prefix: str  # of the autopilot's topics

    def send(self, order: Order) -> None: ...


class MavrosLink:
    """PX4 or ArduCopter."""

    def __init__(self, node: StackNode, follower: Follower, prefix: str) -> None:
        self._node, self._follower, self._types, self._mode = node, follower, _messages("mavros_msgs"), ""
        self.prefix = prefix or "/mavros"
        node.listen(self._types.State, f"{self.prefix}/state", self._on_state, NEWEST)
        node.listen(Odometry, f"{self.prefix}/local_position/odom", self._on_odometry, NEWEST)
        self._setpoints = node.create_publisher(self._types.PositionTarget, f"{self.prefix}/setpoint_raw/local", 1)

    def _on_state(self, message: Any) -> None:
        self._mode = message.mode
        if message.connected:
            self._follower.add_mode(protocols.mavros_is_handed_over(message), self._node.now())

    def _on_odometry(self, message: Odometry) -> None:
        self._follower.add_reading(protocols.mavros_reading(message), seconds(message.header.stamp), self._node.now())

    def send(self, order: Order) -> None:
        if order.setpoint is None or not protocols.mavros_wants(order, self._mode):
            return
        vectors = order.setpoint.position, order.setpoint.velocity, order.setpoint.acceleration
        position, velocity, acceleration = (dict(zip("xyz", vector.tolist(), strict=True)) for vector in vectors)
        target = self._types.PositionTarget(
            header=build.header(self._node.now(), "map"),
            coordinate_frame=protocols.FRAME_LOCAL_NED,
            type_mask=protocols.USE_EVERY_FIELD,
            position=Point(**position),
            velocity=Vector3(**velocity),
            acceleration_or_force=Vector3(**acceleration),
            yaw=order.setpoint.yaw,
            yaw_rate=order.yaw_rate,
        )
        self._setpoints.publish(target)


class Px4Link:
    """PX4's own topics, through its DDS agent."""

    def __init__(self, node: StackNode, follower: Follower, prefix: str) -> None:
        types = self._types = _messages("px4_msgs")
        self._node, self._follower, self.prefix = node, follower, prefix or "/fmu"

        def topic(kind: type, name: str) -> tuple[type, str]:
            return kind, protocols.px4_topic(f"{self.prefix}/{name}", kind)

        node.listen(*topic(types.VehicleControlMode, "out/vehicle_control_mode"), self._on_mode, NEWEST)
        node.listen(*topic(types.VehicleOdometry, "out/vehicle_odometry"), self._on_odometry, NEWEST)
        self._alive = node.create_publisher(*topic(types.OffboardControlMode, "in/offboard_control_mode"), 1)
        self._setpoints = node.create_publisher(*topic(types.TrajectorySetpoint, "in/trajectory_setpoint"), 1)

    def _on_mode(self, message: Any) -> None:
        self._follower.add_mode(protocols.px4_is_handed_over(message), self._node.now())

    def _on_odometry(self, message: Any) -> None:
        self._follower.add_reading(protocols.px4_reading(message), message.timestamp_sample * 1e-6, self._node.now())

    def send(self, order: Order) -> None:
        if order.setpoint is None:
            return
        if order.engaged:  # PX4 cannot tell these from its own setpoints, so in another mode they would fight the pilot
            fields = protocols.px4_setpoint(order.setpoint, order.yaw_rate)
            self._setpoints.publish(self._types.TrajectorySetpoint(**fields))
        self._alive.publish(self._types.OffboardControlMode(position=True))


LINKS: dict[str, Callable[[StackNode, Follower, str], Link]] = {"mavros": MavrosLink, "px4": Px4Link}


def _messages(package: str) -> ModuleType:
    try:
        return importlib.import_module(f"{package}.msg")
    except ImportError as error:
        raise InputError(f"autopilot.kind needs the ROS package {package}, installed and sourced ({error})") from error
