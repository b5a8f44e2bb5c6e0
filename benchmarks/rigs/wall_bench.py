"""A drone, a LiDAR and a wall, on the far side of DDS from the nodes. It shares no code with the simulator."""

import contextlib
import signal
import subprocess
import time
from collections import defaultdict

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import MultiDOFJointTrajectory

from uav_seg.cloud.classes import Label
from uav_seg.cloud.trajectory import State
from uav_seg.io.pointcloud2 import decode, positions
from uav_seg.ros.messages import build, read_trajectory
from uav_seg.ros.node import LATCHED
from uav_seg.sensing.messages import seconds

WALL = np.array([[14.0, -5.0, 0.0], [15.0, 5.0, 30.0]])
START, GOAL = np.array([0.0, 0.0, 3.0]), np.array([28.0, 0.0, 3.0])
MOUNT, UPSIDE_DOWN = np.array([0.0, 0.0, -0.1]), Rotation.from_euler("x", 180, degrees=True)
MAP_TO_ODOM, LEVEL = np.array([100.0, -50.0, 0.0]), np.array([0.0, 0.0, 0.0, 1.0])
PATIENCE_S = 600.0  # only a failure waits this long; a pass may include compiling every kernel on a busy machine

_up, _round = np.meshgrid(np.radians(np.linspace(-21.2, 21.2, 64)), np.linspace(0.001, 2 * np.pi, 512, endpoint=False))
RAYS = np.stack([np.cos(_up) * np.cos(_round), np.cos(_up) * np.sin(_round), np.sin(_up)], axis=-1).reshape(-1, 3)
LAYOUT = np.dtype({"names": list("xyz"), "formats": ["f4"] * 3, "itemsize": 48})  # 1.5 MB a cloud, as an Ouster's


@contextlib.contextmanager
def started(table):
    """The table's processes. Each must live until it is told to stop, and stop cleanly."""
    running = []
    try:
        for process in table:
            running.append(subprocess.Popen(process.command_line()))
        yield running
        for process in running:
            process.send_signal(signal.SIGINT)
        assert [process.wait(PATIENCE_S) for process in running] == [0] * len(running)
    finally:
        for process in running:
            process.kill()
            process.wait()


def wall_distance(xyz, wall=WALL):
    return np.linalg.norm(np.maximum(np.maximum(wall[0] - xyz, xyz - wall[1]), 0.0), axis=-1)


def ranges(origin, rays, wall=WALL):
    """To the wall or the ground; NaN for the sky."""
    planes = (wall[:, None] - origin) / rays
    enters, leaves = planes.min(axis=0).max(axis=1), planes.max(axis=0).min(axis=1)
    to_wall = np.where((enters > 0) & (enters < leaves), enters, np.inf)
    nearest = np.minimum(to_wall, np.where(rays[:, 2] < 0, -origin[2] / rays[:, 2], np.inf))
    return np.where(nearest < 80.0, nearest, np.nan)


class Listener:
    """Keeps what the nodes publish."""

    def __init__(self, running=()):
        self.node, self.executor, self.running = rclpy.create_node("bench"), SingleThreadedExecutor(), running
        self.executor.add_node(self.node)
        self.heard, self.status = defaultdict(list), {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)

    def _on_diagnostics(self, message):
        for status in message.status:
            self.status[status.name] = {"message": status.message} | {pair.key: pair.value for pair in status.values}

    def says(self, node, key="message"):
        return self.status.get(node, {}).get(key, "")

    def spin(self, done, timeout_s):
        deadline = time.monotonic() + timeout_s
        while not done() and time.monotonic() < deadline:
            self.executor.spin_once(timeout_sec=0.05)

    def until(self, done, meanwhile=None):
        deadline = time.monotonic() + PATIENCE_S
        while not done():
            assert all(process.poll() is None for process in self.running), "a node ended"
            assert time.monotonic() < deadline, self.status
            meanwhile() if meanwhile else self.spin(done, 0.2)

    def close(self):
        self.executor.shutdown()
        self.node.destroy_node()


class Bench(Listener):
    """Follows each trajectory exactly. Its clock waits for the nodes, so a slow machine changes nothing.

    As a driver, it sends best-effort clouds from an upside-down sensor, and odometry with no twist. Otherwise it is
    like a SLAM system: reliable clouds in the world frame, poses on /tf, and a goal in the map's frame.
    """

    def __init__(self, running=(), as_driver=True, points="points"):
        super().__init__(running)
        self.as_driver, self.time, self.state = as_driver, 1000.0, State(START, np.zeros(3), np.zeros(3), 0.0)
        self.flown = []
        publisher = self.node.create_publisher
        self.points = publisher(PointCloud2, points, qos_profile_sensor_data if as_driver else 1)
        self.odometry, self.tf = publisher(Odometry, "odometry", 10), publisher(TFMessage, "/tf", 10)
        self.goal, self.clock = publisher(PoseStamped, "goal_pose", 10), publisher(Clock, "/clock", 1)
        fixed = build.tf(build.header(0, "base_link"), "lidar", MOUNT, UPSIDE_DOWN.as_quat())
        fixed.transforms += build.tf(build.header(0, "map"), "odom", MAP_TO_ODOM, LEVEL).transforms
        self.tf_static = publisher(TFMessage, "/tf_static", LATCHED)
        self.tf_static.publish(fixed)
        outputs = {"trajectory": MultiDOFJointTrajectory, "path": Path, "scan_done": Header}
        for topic, kind in (outputs | {"occupancy": PointCloud2, "segmented_points": PointCloud2}).items():
            self.node.create_subscription(kind, topic, self.heard[topic].append, 10)

    def send_goal(self):
        """Once, as soon as navigation is there, whether its kernels are warm or not."""
        self.until(lambda: self.goal.get_subscription_count() and self.says("navigation_node"))
        # A goal that comes before its frame is flown, but leaves an error on /diagnostics.
        self.until(lambda: self.tf_static.get_subscription_count() and self.tf_static.wait_for_all_acked(Duration()))
        position, frame = (GOAL, "odom") if self.as_driver else (GOAL + MAP_TO_ODOM, "map")
        self.goal.publish(build.pose(position, build.header(0, frame)))

    def step(self, cloud_clock_error=0.0):
        self.time += 0.1
        if self.heard["trajectory"]:
            self.state = read_trajectory(self.heard["trajectory"][-1]).sample(self.time)
        position, turn = self.state.position, Rotation.from_euler("z", self.state.yaw)
        self.flown.append(position)
        head, origin, rays = build.header(self.time, "odom"), position + MOUNT, (turn * UPSIDE_DOWN).apply(RAYS)
        distance = ranges(origin, rays)[:, None]
        self.clock.publish(Clock(clock=head.stamp))
        if self.as_driver:
            self.odometry.publish(build.odometry(head, "base_link", position, turn.as_quat(), *np.zeros((2, 3))))
        else:
            self.tf.publish(build.tf(head, "base_link", position, turn.as_quat()))
        points = np.zeros(len(RAYS), LAYOUT)
        points["x"], points["y"], points["z"] = (RAYS * distance if self.as_driver else origin + rays * distance).T
        stamp, answers = self.time + cloud_clock_error, self.heard["scan_done"]
        self.points.publish(build.cloud(points, build.header(stamp, "lidar" if self.as_driver else "odom")))
        self.spin(lambda: answers and abs(seconds(answers[-1].stamp) - stamp) < 1e-3, 2.0)

    def fly_round_the_wall(self):
        self.send_goal()
        self.until(lambda: self.says("navigation_node", "ready") == "true")
        deadline = self.time + 60.0
        self.until(lambda: self.says("navigation_node", "mode") == "arrived" or self.time > deadline, self.step)
        self.check_alive(["navigation_node"])
        assert self.says("navigation_node", "mode") == "arrived", self.status
        # An error would come first. One from the start, while topics were being discovered, is shown for a while.
        self.until(lambda: self.says("navigation_node").startswith("arrived"), self.step)
        flown = np.array(self.flown)
        assert np.linalg.norm(flown[-1] - GOAL) < 0.5, self.status
        assert np.abs(flown[:, 1]).max() > WALL[1, 1] + 1.0
        for message in self.heard["trajectory"]:
            trajectory = read_trajectory(message)
            assert message.header.frame_id == "odom"
            assert min(wall_distance(trajectory.position).min(), trajectory.position[:, 2].min()) >= 1.0
            assert np.linalg.norm(trajectory.velocity, axis=1).max() <= 8.0 + 1e-6
            assert np.linalg.norm(trajectory.velocity[-1]) < 1e-6
        ends = [path.poses[-1].pose.position for path in self.heard["path"] if path.poses]
        assert min(np.linalg.norm(np.array([end.x, end.y, end.z]) - GOAL) for end in ends) < 0.5

        occupied = positions(decode(self.heard["occupancy"][-1]))
        assert (wall_distance(occupied) < 0.5).sum() > 100
        assert (np.minimum(wall_distance(occupied), np.abs(occupied[:, 2])) < 0.75).all()

    def check_alive(self, nodes):
        wanted = {node: int(self.says(node, "scans")) + 10 for node in nodes}
        self.until(lambda: all(int(self.says(node, "scans")) > wanted[node] for node in nodes), self.step)

    def check_labels(self):
        """The network's labels come out, and reach the map."""
        self.until(lambda: (decode(self.heard["occupancy"][-1])["label"] == Label.GROUND).any(), self.step)
        self.until(lambda: self.heard["segmented_points"])
        points = decode(self.heard["segmented_points"][-1])
        xyz = positions(points)
        assert {"label", "confidence", "rgb"} <= set(points.dtype.names)
        assert ((points["confidence"] > 0) & (points["confidence"] <= 1)).all()
        assert (np.minimum(wall_distance(xyz), np.abs(xyz[:, 2])) < 0.05).all()
        assert np.mean(points["label"][wall_distance(xyz) > 1.0] == Label.GROUND) > 0.8
        assert np.mean(points["label"][xyz[:, 2] > 2.0] == Label.GROUND) < 0.2
