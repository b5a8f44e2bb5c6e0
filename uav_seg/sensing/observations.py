"""What the doctor saw of a live graph or a bag: little enough to be gathered at the sensor's rate."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from uav_seg.errors import InputError
from uav_seg.sensing.locator import Frames, Locator
from uav_seg.sensing.messages import CLOUD, ODOMETRY, TRANSFORMS, RawCloud, is_static
from uav_seg.sensing.upright import UprightWatch


@dataclass(frozen=True)
class SeenCloud:
    arrived: float
    stamp: float
    end: float
    frame: str
    returns: int  # 1 if they are all the same point
    size: int  # bytes
    has_times: bool


class Observations:
    def __init__(
        self, clouds: Sequence[str], odometry: str | None, frames: Frames | None = None, live: bool = True
    ) -> None:
        """`clouds` and `odometry` are the topics that the stack would listen to."""
        self.clouds, self.odometry, self.live = list(clouds), odometry, live
        self.types: dict[str, str] = {}  # of every topic
        self.published: set[str] = set()
        self.best_effort: set[str] = set()  # topics with such a publisher
        self.volatile: set[str] = set()
        self.locator = Locator(frames or Frames())
        self.upright = UprightWatch()
        self.seen: dict[str, list[SeenCloud]] = defaultdict(list)
        self.poses: list[tuple[float, ...]] = []  # arrival, stamp, x, y, z
        self.refused: dict[str, str] = {}  # by topic, why its last bad message was bad

    def add(self, topic: str, type_name: str, message: Any, arrived: float) -> None:
        """`arrived` is on the listener's ROS clock, or the recorder's."""
        poses = self.locator.poses
        newest = poses.newest
        try:
            if type_name == CLOUD:
                cloud = RawCloud.from_message(message)
                xyz = cloud.xyz[cloud.returned()]
                returns = 1 if len(xyz) and (xyz == xyz[0]).all() else len(xyz)
                size, timed = len(message.data), cloud.times is not None
                self.seen[topic].append(SeenCloud(arrived, cloud.stamp, cloud.end, cloud.frame, returns, size, timed))
                if topic == self.clouds[0] and self.upright.is_due(cloud.stamp):
                    with suppress(InputError):  # a missing pose or transform is a finding of its own
                        self._look_for_ground(cloud, xyz)
            elif type_name == ODOMETRY:
                self.locator.add_odometry(message)
            elif type_name == TRANSFORMS:
                self.locator.add_transforms(message, is_static(topic))
        except InputError as error:
            self.refused[topic] = str(error)
        if self.locator.poses is not poses:  # odometry has taken over from /tf
            poses, newest, self.poses = self.locator.poses, -np.inf, []
        if poses.newest != newest:
            self.poses.append((arrived, poses.newest, *poses.at(poses.newest)[0, :3, 3]))

    def _look_for_ground(self, cloud: RawCloud, xyz: np.ndarray) -> None:
        """By the newest pose, which serves whatever the clouds' clock."""
        locator = self.locator
        if locator.poses:
            sensor = cloud.frame if locator.is_on_board(cloud.frame) else locator.body_frame
            origin, *axes = locator.to_odometry(sensor, np.eye(4, 3, -1))
            self.upright.add(cloud.stamp, locator.to_odometry(cloud.frame, xyz), origin, (axes - origin).T)
