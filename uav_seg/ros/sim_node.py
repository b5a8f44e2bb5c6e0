"""A simulated drone behind the topics of a real one."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from sensor_msgs.msg import PointCloud2
from trajectory_msgs.msg import MultiDOFJointTrajectory

from uav_seg.cloud.rotations import position_and_quaternion
from uav_seg.cloud.trajectory import Trajectory
from uav_seg.ros.messages import build, read_trajectory
from uav_seg.ros.node import ERROR, LATCHED, OK, WARN, as_text, run
from uav_seg.ros.source_node import SourceNode
from uav_seg.ros.topics import SIM_FENCE
from uav_seg.sim.drivers import driver_points
from uav_seg.sim.drone import Frame, SimulatedDrone
from uav_seg.sim.judge import Judge
from uav_seg.sim.results import Outcome
from uav_seg.sim.termination import Termination
from uav_seg.sim.world.model import World
from uav_seg.sim.worlds import make_world

DEFAULT_SENSOR = "os1"
FAILED_FLIGHT = 3


class SimNode(SourceNode):
    def __init__(self, name: str = "sim_node", **options: Any) -> None:
        super().__init__(name, **options)
        self.sensor = DEFAULT_SENSOR if self.settings.sensor == "auto" else self.settings.sensor
        self._lidar_frame = self.settings.frames.sensor or "lidar"
        self._received: Trajectory | None = None
        self._labels_heard = self._goal_sent = False
        self.outcome: Outcome | None = None
        self.values: dict[str, Any] = {}

        self._goal = self.create_publisher(PoseStamped, "goal_pose", 1)
        self._fence = self.create_publisher(Path, SIM_FENCE, LATCHED)
        self.listen(MultiDOFJointTrajectory, "trajectory", self._on_trajectory, 1)
        self._labels = self.listen(PointCloud2, "segmented_points", self._on_labels, 1)

    def make_drone(self, world: World) -> SimulatedDrone:
        return SimulatedDrone(world, self.sensor, self.settings.sim.seed)

    def points(self, frame: Frame) -> tuple[np.ndarray, float]:
        """The sweep as the sensor's driver lays it out, and the stamp that the driver gives it."""
        return driver_points(frame.sweep, self.sensor, frame.stamp)

    def work(self) -> int:
        frames, world = self.settings.frames, make_world(self.settings.sim.scenario, self.settings.sim.seed)
        self._fence.publish(build.path(world.bounds, build.header(0.0, frames.odometry)))
        drone, termination = self.make_drone(world), Termination(world.goal)
        self.judge = Judge(drone.world, self.settings.drone.radius_m)
        mount = position_and_quaternion(drone.mount)
        self.tf_static.publish(build.tf(build.header(0.0, frames.body), self._lidar_frame, *mount))
        while not self.stopping:
            due = time.monotonic() + drone.lidar.period_s
            if self._received is not None:
                drone.follow(self._received)
            frame = drone.step()
            self.await_answer(self._publish(frame))

            self.judge.watch([pose.stamp for pose in frame.odometry], frame.true_positions)
            if not self._goal_sent and self._stack_is_ready():
                self._goal.publish(build.pose(world.goal, build.header(drone.time, frames.odometry)))
                self._goal_sent = True
            if self.outcome is None:
                self._score(termination, frame)
                if self.outcome is not None and self.settings.sim.exit_when_done:
                    return 0 if self.outcome is Outcome.REACHED else FAILED_FLIGHT
            time.sleep(max(due - time.monotonic(), 0.0))
        return 0

    def _publish(self, frame: Frame) -> float:
        """Returns the cloud's stamp."""
        frames = self.settings.frames
        for pose in frame.odometry:
            head, motion = build.header(pose.stamp, frames.odometry), (pose.velocity, pose.angular_velocity)
            self.odometry.publish(build.odometry(head, frames.body, pose.position, pose.quaternion, *motion))
        self.tf.publish(build.tf(head, frames.body, pose.position, pose.quaternion))
        self.set_time(pose.stamp)
        points, stamp = self.points(frame)
        self.clouds[0].publish(build.cloud(points, build.header(stamp, self._lidar_frame)))
        return stamp

    def _stack_is_ready(self) -> bool:
        """As a pilot would, wait for segmentation too, if it is running."""
        labelled = self._labels_heard or not self.count_publishers(self._labels.topic_name)
        return labelled and self.answered > -math.inf and self._goal.get_subscription_count() > 0

    def _score(self, termination: Termination, frame: Frame) -> None:
        pose, outcome = frame.odometry[-1], None
        if self._goal_sent:
            outcome = Outcome.COLLIDED if self.judge.collided else termination.outcome(pose.stamp, pose.state())
        self.values = {
            "reached": outcome is Outcome.REACHED,
            "collisions": int(self.judge.collided),
            "time_s": pose.stamp,
            "goal_distance_m": math.dist(pose.position, termination.goal),
            "path_length_m": self.judge.path_length_m,
            "least_distance_m": self.judge.least_distance_m,
            "least_wire_distance_m": self.judge.least_wire_distance_m,
        }
        self.outcome = outcome
        if outcome is not None:
            self.publish_diagnostics()
            figures = " ".join(f"{key}={as_text(value)}" for key, value in self.values.items())
            self.get_logger().info(f"flight over, {outcome.value}: {figures}")

    def status(self) -> tuple[bytes, str, dict[str, Any]]:
        if self.outcome is not None:
            return OK if self.outcome is Outcome.REACHED else ERROR, self.outcome.value, self.values
        return (OK, "flying", self.values) if self._goal_sent else (WARN, "waiting for the other nodes", self.values)

    def _on_trajectory(self, message: MultiDOFJointTrajectory) -> None:
        self._received = read_trajectory(message)

    def _on_labels(self, message: PointCloud2) -> None:
        self._labels_heard = True


def main() -> int:
    return run(SimNode)
