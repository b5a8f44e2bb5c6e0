"""A node that knows where the drone is, from odometry or TF."""

import threading
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from uav_seg.ros.messages import odometry_reader
from uav_seg.ros.node import ANY_RELIABILITY, LATCHED, StackNode
from uav_seg.sensing.locator import Locator

RECENT_POSES = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)  # a longer queue would make them late


class PoseNode(StackNode):
    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.locator = Locator(self.settings.frames)
        self.inputs = threading.Condition()  # guards the locator and whatever else callbacks store
        # replay_node sends Odometry, under whatever name the bag has.
        kind, read = odometry_reader("" if self.settings.replay.bag else self.resolve_topic_name("odometry"))
        self.listen(kind, "odometry", lambda message: self._on_odometry(read(message)), RECENT_POSES)
        self.listen(TFMessage, "/tf", lambda message: self._on_transforms(message, False), ANY_RELIABILITY)
        self.listen(TFMessage, "/tf_static", lambda message: self._on_transforms(message, True), LATCHED)

    def _on_odometry(self, message: Odometry) -> None:
        with self.inputs:
            self.locator.add_odometry(message)
            self.inputs.notify()

    def _on_transforms(self, message: TFMessage, static: bool) -> None:
        with self.inputs:
            self.inputs.notify()
            self.locator.add_transforms(message, static)
