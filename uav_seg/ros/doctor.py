"""Listens to a live graph as the nodes would, for `uav-seg doctor`. It publishes nothing."""

import contextlib
import os
import time
from typing import Any

import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from uav_seg.errors import InputError
from uav_seg.ros.messages import odometry_reader
from uav_seg.ros.node import ANY_RELIABILITY, LATCHED, NEWEST, suited_reliability
from uav_seg.ros.stack import dds_environment
from uav_seg.sensing.messages import CLOUD, ODOMETRY, TRANSFORMS, is_static, seconds
from uav_seg.sensing.observations import Observations

DISCOVERY_S = 3.0  # the longest wait for the clouds' publishers
KINDS = {CLOUD: PointCloud2, TRANSFORMS: TFMessage}


def listen(seen: Observations, duration_s: float) -> None:
    with contextlib.suppress(LookupError, OSError):  # installed by pip alone, where ROS cannot find the package
        os.environ.update(dds_environment())
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=rclpy.SignalHandlerOptions.NO)
    with contextlib.ExitStack() as ends:
        ends.callback(context.shutdown)
        node = Node("uav_seg_doctor", context=context, start_parameter_services=False, enable_rosout=False)
        ends.callback(node.destroy_node)
        try:
            _subscribe(node, seen)
        except InputError:
            raise
        except (InvalidTopicNameException, ValueError) as error:
            raise InputError(f"one of {[*seen.clouds, seen.odometry]} cannot be the name of a topic") from error
        executor, end = SingleThreadedExecutor(context=context), time.monotonic() + duration_s
        executor.add_node(node)
        while (left := end - time.monotonic()) > 0:
            with contextlib.suppress(UnicodeDecodeError):  # a frame's name that is not text
                executor.spin_once(timeout_sec=left)
        _read_graph(node, seen)


def _subscribe(node: Node, seen: Observations) -> None:
    end = time.monotonic() + DISCOVERY_S
    while time.monotonic() < end and not all(map(node.count_publishers, seen.clouds)):
        time.sleep(0.05)
    clock: dict[str, float] = {}

    def set_clock(message: Clock) -> None:
        clock["now"] = seconds(message.clock)

    def subscribe(topic: str, kind: str, qos: QoSProfile) -> None:
        sent, read = odometry_reader(topic) if kind == ODOMETRY else (KINDS[kind], lambda message: message)

        def note(message: Any) -> None:
            # Simulated time may not have been heard yet. Static transforms come only once, and need no time.
            if clock or is_static(topic) or not node.count_publishers("/clock"):
                try:
                    seen.add(topic, kind, read(message), clock.get("now", time.time()))
                except InputError as error:
                    seen.refused[topic] = str(error)

        node.create_subscription(sent, topic, note, qos)

    for topic in seen.clouds:
        reliability = suited_reliability(node, topic) or ReliabilityPolicy.BEST_EFFORT
        subscribe(topic, CLOUD, QoSProfile(depth=10, reliability=reliability))
    if seen.odometry:
        subscribe(seen.odometry, ODOMETRY, ANY_RELIABILITY)
    node.create_subscription(Clock, "/clock", set_clock, NEWEST)
    subscribe("/tf", TRANSFORMS, ANY_RELIABILITY)
    subscribe("/tf_static", TRANSFORMS, LATCHED)


def _read_graph(node: Node, seen: Observations) -> None:
    """By its publishers: a subscription, such as our own, makes a topic appear too."""
    for topic, _ in node.get_topic_names_and_types():
        for publisher in node.get_publishers_info_by_topic(topic):
            seen.types[topic] = publisher.topic_type
            seen.published.add(topic)
            if publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
                seen.best_effort.add(topic)
            if publisher.qos_profile.durability == DurabilityPolicy.VOLATILE:
                seen.volatile.add(topic)
