"""The live listener, against a driver whose clock and mounting are wrong."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")

from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rigs.wall_bench import LEVEL, START, Listener
from sensor_msgs.msg import PointCloud2

from uav_seg.errors import InputError
from uav_seg.ros.doctor import listen
from uav_seg.ros.messages import build
from uav_seg.ros.node import spinning
from uav_seg.ros.pose_node import PoseNode
from uav_seg.sensing.diagnosis import ERROR, diagnose
from uav_seg.sensing.observations import Observations

pytestmark = pytest.mark.usefixtures("ros")


def test_the_doctor_hears_a_best_effort_driver_and_finds_its_faults():
    points = np.rec.fromarrays(np.full((3, 50), 5.0), names="x,y,z")
    seen = Observations(["/livox/lidar"], "/Odometry")
    with contextlib.closing(Listener()) as drone, ThreadPoolExecutor(1) as doctor:
        clouds = drone.node.create_publisher(PointCloud2, "/livox/lidar", qos_profile_sensor_data)
        poses = drone.node.create_publisher(Odometry, "/Odometry", 10)

        def publish_while_it_listens():
            listening = doctor.submit(listen, seen, 1.0)
            while not listening.done():
                head = build.header(time.time(), "camera_init")
                poses.publish(build.odometry(head, "body", START, LEVEL, *np.zeros((2, 3))))
                clouds.publish(build.cloud(points, build.header(time.monotonic(), "livox_frame")))
                drone.spin(listening.done, 0.05)
            listening.result()

        drone.until(lambda: seen.poses and seen.seen["/livox/lidar"], publish_while_it_listens)
    assert "/livox/lidar" in seen.best_effort
    assert "/Odometry" in seen.published - seen.best_effort
    assert {"clock", "transform"} <= {finding.check for finding in diagnose(seen) if finding.level == ERROR}


def test_the_doctor_and_the_nodes_take_px4s_own_odometry():
    topic, kind = "/fmu/out/vehicle_odometry", pytest.importorskip("px4_msgs.msg").VehicleOdometry
    seen, node = (
        Observations(["/points"], topic),
        PoseNode("poses", cli_args=["--ros-args", "-r", f"odometry:={topic}"]),
    )
    node.status = lambda: (b"\0", "", {})
    with contextlib.closing(Listener()) as drone, ThreadPoolExecutor(1) as doctor, spinning(node):
        drone.node.create_publisher(PointCloud2, "/points", 1)
        poses = drone.node.create_publisher(kind, topic, qos_profile_sensor_data)

        def publish_while_it_listens():
            listening = doctor.submit(listen, seen, 0.5)
            while not listening.done():
                pose = {"position": np.float32([1, 2, -3]), "q": np.float32([1, 0, 0, 0])}
                poses.publish(kind(timestamp_sample=time.time_ns() // 1000, pose_frame=1, **pose))
                drone.spin(listening.done, 0.05)
            listening.result()

        drone.until(lambda: seen.poses and node.locator.poses, publish_while_it_listens)
    for locator in (seen.locator, node.locator):
        state = locator.state(locator.poses.newest)
        assert [*state.position, state.yaw] == pytest.approx([2, 1, 3, np.pi / 2])


def test_a_name_that_no_topic_can_have_is_refused():
    with pytest.raises(InputError, match="my lidar"):
        listen(Observations(["/my lidar"], None), 1.0)
