"""Labels the last few seconds of points, at its own rate, beside the safety path."""

import math
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from uav_seg.cloud.scan import Scan
from uav_seg.ros.messages import build
from uav_seg.ros.node import OK, WARN, run
from uav_seg.ros.scan_node import ScanNode
from uav_seg.segmentation.recent import RecentPoints

FLIGHT_MODEL = "empower-lite"  # on a GPU too: seen from a drone, it misses the least wire
NICENESS = 5  # mapping, planning and setpoints get the processor first


class SegmentationNode(ScanNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("segmentation_node", **options)
        self._output = self.create_publisher(PointCloud2, "segmented_points", 1)
        self._points = RecentPoints()
        self._network = ThreadPoolExecutor(1)  # scans keep coming while it runs
        self._gpu_failure = ""
        self._job: Future[None] | None = None
        self._started = -math.inf
        self._last: dict[str, Any] = {}
        if (wanted := self.settings.segmentation).model != "none":
            # After joining the graph, since torch takes seconds; before callbacks run, since SciPy fails in any thread
            # while torch is half imported.
            self._on_a_working_device(lambda: self._load(wanted.model, wanted.device))

    def _load(self, model: str, device: str) -> None:
        from uav_seg.segmentation.segmenter import load_segmenter

        model = FLIGHT_MODEL if model == "auto" else model
        self._segmenter = load_segmenter(model, device, self.settings.segmentation.threads)

    def _on_a_working_device(self, job: Callable[[], object]) -> None:
        """A GPU that has run out of memory, or failed, is left for good: its errors tend to stay."""
        try:
            job()
        except RuntimeError as error:
            if not re.search("CUDA|CUBLAS|cuDNN", str(error)):
                raise
            self._gpu_failure = (
                f"the GPU failed, so the CPU's default model took over: {str(error).splitlines()[0]:.120}"
            )
            self.get_logger().error(self._gpu_failure)
            self._load("auto", "cpu")

    def work(self) -> int:
        if self.settings.segmentation.model == "none":
            self.get_logger().info("the model is 'none', so there is nothing to do")
            return 0
        return super().work()

    def warm_up(self) -> None:
        self._on_a_working_device(self._segmenter.warm_up)

    def process(self, scan: Scan, mount: np.ndarray) -> None:
        self._points.add(scan)
        due = abs(scan.stamp - self._started) >= self.settings.segmentation.period_s
        if due and (self._job is None or self._job.done()):
            self._started = scan.stamp
            head = build.header(scan.stamp, self.locator.odometry_frame)
            self._job = self._network.submit(
                self.guard("segmentation")(self._on_a_working_device), lambda: self._segment(head)
            )

    def _segment(self, head: Header) -> None:
        started, xyz = time.monotonic(), self._points.xyz()
        result = self._segmenter.segment(xyz)
        self._output.publish(build.labelled_cloud(xyz, result.labels, head, confidence=result.confidence))
        self._last = {"segmented_points": len(xyz), "segmentation_ms": 1e3 * (time.monotonic() - started)}

    def progress(self) -> tuple[bytes, str, dict[str, Any]]:
        message = self._gpu_failure or f"model {self.settings.segmentation.model}"
        return WARN if self._gpu_failure else OK, message, dict(self._last)


def main() -> None:
    os.nice(NICENESS)  # before the middleware starts its threads, which inherit it
    # Finishing a segmentation and unloading torch can outlast the 5 s that `ros2 launch` gives a node to stop.
    os._exit(run(SegmentationNode))
