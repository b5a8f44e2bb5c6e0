"""A node that stands in for the drone. It owns the clock, and stops it while navigation works."""

import math
import threading
from typing import Any

from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from uav_seg.ros.messages import build
from uav_seg.ros.node import LATCHED, StackNode
from uav_seg.ros.topics import cloud_topic
from uav_seg.sensing.messages import seconds

PATIENCE_S = 3.0  # of wall time for one scan; after that the world moves on without navigation


class SourceNode(StackNode):
    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.answered = -math.inf  # the stamp of the last cloud that navigation has dealt with
        self._answer = threading.Condition()
        self._clock_out = self.create_publisher(Clock, "/clock", 1)
        self.clouds = [self.create_publisher(PointCloud2, cloud_topic(n), 1) for n in range(self.settings.lidars)]
        self.odometry = self.create_publisher(Odometry, "odometry", 50)
        self.tf = self.create_publisher(TFMessage, "/tf", 50)
        self.tf_static = self.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._scan_done = self.listen(Header, "scan_done", self._on_scan_done)

    def set_time(self, time: float) -> None:
        self._clock_out.publish(Clock(clock=build.header(time, "").stamp))

    def await_answer(self, stamp: float) -> None:
        if self.count_publishers(self._scan_done.topic_name):
            with self._answer:
                self._answer.wait_for(lambda: self.answered > stamp - 1e-6, PATIENCE_S)

    def _on_scan_done(self, message: Header) -> None:
        with self._answer:
            self.answered = seconds(message.stamp)
            self._answer.notify()
