"""Autopilots as their documents and sources describe them. They share no code with the adapters that they test."""

import math

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from scipy.spatial.transform import Rotation

from uav_seg.cloud.trajectory import State
from uav_seg.ros.messages import build

TICK_S = 0.02
TIMEOUT_S = 0.5  # COM_OF_LOSS_T and GUID_TIMEOUT, as the guide to a first flight sets them
BRAKING_M_S2 = 4.0
ENU_TO_NED = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
WORLD_TO_NED = ENU_TO_NED * Rotation.from_euler("z", 110, degrees=True)
FRD_TO_FLU = Rotation.from_euler("x", 180, degrees=True)


class Autopilot:
    """Flies a simulated vehicle. Its local frame is NED, and is turned and shifted from the world's."""

    pilot_mode, our_mode = "POSCTL", "OFFBOARD"

    def __init__(self, vehicle):
        self.vehicle, vehicle.trajectory = vehicle, self
        self.origin = np.array([30.0, -70.0, 4.0])  # of the world, in the local frame
        self.mode, self.stick = self.pilot_mode, np.zeros(3)
        self.heard, self.heard_at = 0, -math.inf  # signs of life
        self.faults = []  # breaches of the protocol
        self._target, self._own = None, vehicle.truth.state()

    @property
    def time(self):
        return self.vehicle.truth.stamp

    def select(self, mode):
        """The pilot's switch. PX4 refuses Offboard without a stream."""
        if mode != self.mode and (mode != "OFFBOARD" or self.time - self.heard_at < TIMEOUT_S):
            self.mode, self._target, self._own = mode, None, self.vehicle.odometry.state()

    def sample(self, time):
        """What the vehicle's controller tracks, in the world."""
        if self.mode == "OFFBOARD" and time - self.heard_at > TIMEOUT_S:
            self.select("AUTO.LOITER")
        if self._target is not None and time - self.heard_at <= TIMEOUT_S:
            position, velocity, acceleration, heading = self._target
            if self.mode == "GUIDED":  # ArduPilot carries a target on; PX4 keeps it as it came
                position = position + velocity * (time - self.heard_at)
            ahead = [math.cos(heading), math.sin(heading), 0.0]
            *motion, ahead = WORLD_TO_NED.apply([position - self.origin, velocity, acceleration, ahead], inverse=True)
            self._own = State(*motion, math.atan2(ahead[1], ahead[0]))
            return self._own
        change = self.stick * (self.mode == self.pilot_mode) - self._own.velocity
        change *= min(1.0, BRAKING_M_S2 * TICK_S / max(np.linalg.norm(change), 1e-9))
        velocity = self._own.velocity + change
        self._own = State(self._own.position + velocity * TICK_S, velocity, change / TICK_S, self._own.yaw)
        return self._own

    def _estimate(self):
        """Position, velocity and the attitude of the forward-right-down body."""
        pose = self.vehicle.odometry
        position, velocity = WORLD_TO_NED.apply([pose.position, pose.velocity])
        return position + self.origin, velocity, WORLD_TO_NED * Rotation.from_quat(pose.quaternion) * FRD_TO_FLU

    def _on_life(self):
        self.heard, self.heard_at = self.heard + 1, self.time


class MavrosPx4(Autopilot):
    kind, package = "mavros", "mavros_msgs"

    def connect(self, node):
        from mavros_msgs import msg

        self._types, latched = msg, QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.modes = node.create_publisher(msg.State, "/mavros/state", latched)
        self.poses = node.create_publisher(Odometry, "/mavros/local_position/odom", qos_profile_sensor_data)
        topic = "/mavros/setpoint_raw/local"
        node.create_subscription(msg.PositionTarget, topic, self._on_target, qos_profile_sensor_data)

    def send_mode(self, tick):
        if tick % 50 == 0:  # with the heartbeat, and no sooner
            self.modes.publish(self._types.State(connected=True, armed=True, guided=True, mode=self.mode))

    def send_pose(self):
        position, velocity, attitude = self._estimate()
        position, velocity = ENU_TO_NED.apply([position, velocity], inverse=True)
        attitude = (ENU_TO_NED.inv() * attitude * FRD_TO_FLU).as_quat()
        head = build.header(self.time, "map")
        self.poses.publish(build.odometry(head, "base_link", position, attitude, velocity, np.zeros(3)))

    def _on_target(self, target):
        self._on_life()
        if target.coordinate_frame != 1 or target.type_mask & 0b111_1111_1111:
            self.faults.append("not a local position, velocity, acceleration and yaw")
        if self.mode == self.our_mode:
            vectors = [(v.x, v.y, v.z) for v in (target.position, target.velocity, target.acceleration_or_force)]
            north, east, _ = ENU_TO_NED.apply([math.cos(target.yaw), math.sin(target.yaw), 0.0])
            self._target = *ENU_TO_NED.apply(vectors), math.atan2(east, north)


class MavrosArduPilot(MavrosPx4):
    pilot_mode, our_mode = "LOITER", "GUIDED"


class Px4(Autopilot):
    kind, package = "px4", "px4_msgs"

    def connect(self, node):
        from px4_msgs import msg

        self._types, self._told = msg, (None, -math.inf)
        out = QoSProfile(
            depth=1, reliability=ReliabilityPolicy.BEST_EFFORT, durability=DurabilityPolicy.TRANSIENT_LOCAL
        )
        self.modes = node.create_publisher(msg.VehicleControlMode, "/fmu/out/vehicle_control_mode", out)
        self.poses = node.create_publisher(msg.VehicleOdometry, "/fmu/out/vehicle_odometry", out)
        for kind, topic, callback in (
            (msg.TrajectorySetpoint, "/fmu/in/trajectory_setpoint", self._on_setpoint),
            (msg.OffboardControlMode, "/fmu/in/offboard_control_mode", self._on_control_mode),
        ):
            node.create_subscription(kind, topic, callback, qos_profile_sensor_data)

    def send_mode(self, tick):
        changed = self._told[0] != self.mode
        if changed or tick % 25 == 0:
            offboard = self.mode == "OFFBOARD"
            self.modes.publish(self._types.VehicleControlMode(flag_armed=True, flag_control_offboard_enabled=offboard))
            self._told = (self.mode, self.time) if changed else self._told

    def send_pose(self):
        position, velocity, attitude = self._estimate()
        vectors = {"position": position, "velocity": velocity, "q": np.roll(attitude.as_quat(), 1)}
        fields = {name: vector.astype(np.float32) for name, vector in vectors.items()}
        stamp = round(self.time * 1e6)
        self.poses.publish(
            self._types.VehicleOdometry(timestamp_sample=stamp, pose_frame=1, velocity_frame=1, **fields)
        )

    def _on_control_mode(self, message):
        self._on_life()
        if not message.position:
            self.faults.append("position control is not asked for")

    def _on_setpoint(self, target):
        if self.mode == "OFFBOARD":
            self._target = *np.array([target.position, target.velocity, target.acceleration], float), target.yaw
        elif self._told[0] == self.mode and self.time - self._told[1] > 0.6:  # time to have heard the mode twice
            self.faults.append("a setpoint outside Offboard")


AUTOPILOTS = {"px4": Px4, "mavros-px4": MavrosPx4, "mavros-ardupilot": MavrosArduPilot}
