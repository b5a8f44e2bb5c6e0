"""Plays a bag of any kind into the other nodes, at real time at most, and never faster than navigation maps it."""

import math
import time
from collections import deque
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped

from uav_seg.bags.inputs import choose_inputs
from uav_seg.bags.reader import Bag, Message
from uav_seg.cloud.rotations import position_and_quaternion
from uav_seg.errors import InputError
from uav_seg.ros.messages import build
from uav_seg.ros.node import OK, WARN, run
from uav_seg.ros.source_node import SourceNode
from uav_seg.ros.topics import cloud_topic
from uav_seg.sensing.locator import Locator
from uav_seg.sensing.messages import CLOUD, ODOMETRY, TRANSFORMS, frame_name, is_static, seconds

LONGEST_PAUSE_S = 1.0


class ReplayNode(SourceNode):
    """A topic that is remapped is also the one taken from the bag."""

    def __init__(self, **options: Any) -> None:
        super().__init__("replay_node", **options)
        if not self.settings.replay.bag:
            raise InputError("replay.bag: name the bag to play")
        clouds = [name for lidar in range(self.settings.lidars) if (name := self._remapped(cloud_topic(lidar)))]
        frames = self.settings.frames
        named = frames if (frames.odometry, frames.body) != ("odom", "base_link") else None
        bag = Bag(Path(self.settings.replay.bag).expanduser())
        self._inputs = choose_inputs(bag, clouds, self._remapped("odometry"), frames.mount, named)
        self._locator = Locator(self._inputs.frames)
        self._goal = self.create_publisher(PoseStamped, "goal_pose", 1)
        self._unanswered: deque[float] = deque()
        self._ready: dict[str, bool] = {}
        self._played = 0
        self.listen(DiagnosticArray, "/diagnostics", self._on_diagnostics)

    def work(self) -> int:
        while not (self.stopping or self._stack_is_ready()):
            time.sleep(0.1)
        due, recorded = time.monotonic(), math.inf
        for message in self._inputs.messages():
            if self.stopping:
                return 0
            due = max(due + min(max(message.time - recorded, 0.0), LONGEST_PAUSE_S), time.monotonic() - 0.1)
            recorded = message.time
            time.sleep(max(due - time.monotonic(), 0.0))
            with self.guard(message.topic):
                self._play(message)
        for stamp in self._unanswered:
            self.await_answer(stamp)
        self.get_logger().info(f"the bag is over, after {self._played} clouds")
        return 0 if self.settings.replay.exit_when_done else super().work()

    def _play(self, message: Message) -> None:
        if message.type == CLOUD:
            if len(self._unanswered) > 1:  # the last one may still wait for a pose that follows this one
                self.await_answer(self._unanswered.popleft())
            head = message.decoded().header
            if not self._played and self._inputs.frames.mount and not self.settings.frames.mount:
                self._publish_assumed_mount(frame_name(head.frame_id))
            self._unanswered.append(seconds(head.stamp))
            self.set_time(self._unanswered[-1])
            self.clouds[self._inputs.clouds.index(message.topic)].publish(bytes(message.cdr))
            self._played += 1
        elif message.type == TRANSFORMS:
            (self.tf_static if is_static(message.topic) else self.tf).publish(bytes(message.cdr))
            before = self._locator.poses.newest
            self._locator.add_transforms(message.decoded(), is_static(message.topic))
            if self._inputs.odometry is None and self._locator.poses.newest != before:
                self._publish_pose()
        else:
            (self.odometry if message.type == ODOMETRY else self._goal).publish(bytes(message.cdr))

    def _publish_pose(self) -> None:
        """The pose on /tf, as odometry, which tells the other nodes the frames that were found in the bag."""
        poses, frames = self._locator.poses, self._inputs.frames
        head, pose = build.header(poses.newest, frames.odometry), position_and_quaternion(poses.at(poses.newest)[0])
        self.odometry.publish(build.odometry(head, frames.body, *pose))

    def _publish_assumed_mount(self, frame: str) -> None:
        """A bag with no mounting has the LiDAR taken for the body, which the other nodes would never do."""
        root = self._locator.tree.ancestry(frame)[-1]
        pose = position_and_quaternion(self._locator.tree.lookup(frame, root))
        self.tf_static.publish(build.tf(build.header(0, self._inputs.frames.body), root, *pose))

    def _remapped(self, topic: str) -> str | None:
        name = self.resolve_topic_name(topic)
        return None if name == self.resolve_topic_name(topic, only_expand=True) else name

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            self._ready[status.name.rpartition("/")[2]] = any(
                (v.key, v.value) == ("ready", "true") for v in status.values
            )

    def _stack_is_ready(self) -> bool:
        labels = self.settings.segmentation.model == "none" or self._ready.get("segmentation_node", False)
        heard = all(publisher.get_subscription_count() for publisher in (*self.clouds, self.odometry, self._goal))
        return labels and heard and self._ready.get("navigation_node", False)

    def status(self) -> tuple[bytes, str, dict[str, Any]]:
        doing = f"playing {', '.join(self._inputs.clouds)}" if self._played else "waiting for the other nodes"
        notes = self._inputs.notes
        return WARN if notes or not self._played else OK, "; ".join([doing, *notes]), {"clouds": self._played}


def main() -> int:
    return run(ReplayNode)
