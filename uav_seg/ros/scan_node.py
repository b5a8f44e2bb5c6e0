"""The input side of a node: clouds and poses in, the newest placed scan out."""

import time
from collections import deque
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2

from uav_seg.cloud.scan import Scan
from uav_seg.ros.node import WARN, suited_reliability
from uav_seg.ros.pose_node import PoseNode
from uav_seg.ros.topics import cloud_topic
from uav_seg.sensing import placing
from uav_seg.sensing.messages import RawCloud
from uav_seg.sensing.waiting import WaitingClouds

SILENCE_S = 2.0


class ScanNode(PoseNode):
    """Subclasses give `warm_up`, `process` and `progress`."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.warm = False
        self._waiting = WaitingClouds()
        self._recent: deque[tuple[float, float]] = deque(maxlen=100)  # when a scan was done, and its latency
        self._received = self._processed = 0
        self._heard_at = [-np.inf] * self.settings.lidars
        self._clouds = [self._subscribe(lidar, ReliabilityPolicy.BEST_EFFORT) for lidar in range(self.settings.lidars)]
        self.every(0.25, self._suit_publishers)

    def warm_up(self) -> None:
        raise NotImplementedError

    def process(self, scan: Scan, mount: np.ndarray) -> None:
        raise NotImplementedError

    def finish(self, cloud: RawCloud) -> None:
        """Called for each cloud that was taken, whether it could be used or not."""

    def progress(self) -> tuple[bytes, str, dict[str, Any]]:
        """The status, given that scans are coming in."""
        raise NotImplementedError

    def work(self) -> int:
        self.get_logger().info("loading kernels; the first start after an install compiles them, which takes a while")
        placing.warm_up()
        self.warm_up()
        with self.inputs:
            self._waiting.clear()
            self._received, self.warm = 0, True
        self.get_logger().info("ready")
        while not self.stopping:
            with self.guard("points"):
                self._work_once()
        return 0

    def _work_once(self) -> None:
        with self.inputs:
            taken = self.inputs.wait_for(lambda: self._waiting.take(self.locator.poses), 0.2)
        if taken is None:
            return
        cloud, arrived = taken
        try:
            with self.inputs:
                scan, mount = placing.place(self.locator, cloud, self.settings.drone.radius_m)
            self.process(scan, mount)
        finally:
            self.finish(cloud)
        self._processed += 1
        self._recent.append((time.monotonic(), time.monotonic() - arrived))

    def status(self) -> tuple[bytes, str, dict[str, Any]]:
        if not self.warm:
            return WARN, "warming up", {"ready": False}
        level, message, values = self.progress()
        done, latency = np.array(self._recent.copy()).reshape(-1, 2).T
        since = time.monotonic() - SILENCE_S
        silent = [clouds.topic_name for clouds, at in zip(self._clouds, self._heard_at, strict=True) if at < since]
        rate = float((done > since).sum() / SILENCE_S)
        if silent or rate == 0:
            what = f"no cloud on {', '.join(silent)}" if silent else "no cloud could be used"
            level, message = max(level, WARN), f"{what} in the last {SILENCE_S:g} s; {message}"
        with self.inputs:
            dropped = max(self._received - self._processed - len(self._waiting), 0)
        values |= {"ready": True, "scans": self._processed, "dropped": dropped, "rate_hz": rate}
        if len(latency):
            values |= {f"latency_ms_p{share}": 1e3 * np.percentile(latency, share) for share in (50, 99)}
        return level, message, values

    def _on_cloud(self, message: PointCloud2, lidar: int = 0) -> None:
        arrived = self._heard_at[lidar] = time.monotonic()
        self._received += 1
        cloud = RawCloud.from_message(message, lidar)
        with self.inputs:
            self._waiting.add(cloud, arrived)
            self.inputs.notify()

    def _subscribe(self, lidar: int, reliability: ReliabilityPolicy) -> Any:
        qos = QoSProfile(depth=1, reliability=reliability)
        return self.listen(PointCloud2, cloud_topic(lidar), partial(self._on_cloud, lidar=lidar), qos)

    def _suit_publishers(self) -> None:
        for lidar, old in enumerate(self._clouds):
            wanted = suited_reliability(self, old.topic_name)
            if wanted not in (None, old.qos_profile.reliability):
                self._clouds[lidar] = self._subscribe(lidar, wanted)
                self.destroy_subscription(old)
