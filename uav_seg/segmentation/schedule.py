"""Labels beside a flight, on the flight's own time and not the machine's, so that it repeats exactly."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from uav_seg.cloud.scan import Scan
from uav_seg.segmentation.recent import RecentPoints

PERIOD_S, DELAY_S = 1.0, 1.0


@dataclass(frozen=True)
class Labelled:
    xyz: np.ndarray  # (N, 3) in the odometry's frame
    labels: np.ndarray  # (N,) uint8 Label
    confidence: np.ndarray  # (N,) float32


Classifier = Callable[[np.ndarray], Labelled]


class Labeller:
    """Labels the recent points once a period, and hands them over after a delay. With no classifier, it never does."""

    def __init__(self, classify: Classifier | None, period_s: float = PERIOD_S, delay_s: float = DELAY_S) -> None:
        self._classify, self.period_s, self.delay_s = classify, period_s, delay_s
        self._recent = RecentPoints()
        self._runs = 0
        self._on_the_way: deque[tuple[float, Labelled]] = deque()

    def step(self, scan: Scan, now: float) -> Labelled | None:
        """Take a scan, and give the labels that arrive at this time since the start, if any."""
        if self._classify is None:
            return None
        self._recent.add(scan)
        now = round(now, 6)
        if math.floor(now / self.period_s) > self._runs:
            self._runs += 1
            self._on_the_way.append((now + self.delay_s, self._classify(self._recent.xyz())))
        return self._on_the_way.popleft()[1] if self._on_the_way and self._on_the_way[0][0] <= now else None


@cache
def network(model: str) -> Classifier | None:
    """On one CPU thread, since other devices and thread counts round differently. None for the model `none`."""
    if model == "none":
        return None
    from uav_seg.segmentation.segmenter import load_segmenter

    segmenter = load_segmenter(model, device="cpu", threads=1)

    def classify(xyz: np.ndarray) -> Labelled:
        result = segmenter.segment(xyz)
        return Labelled(xyz, result.labels, result.confidence)

    return classify
