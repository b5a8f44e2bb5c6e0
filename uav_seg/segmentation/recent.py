"""The last few seconds of scans as one cloud: a single scan is too sparse to show a wire as a line."""

from threading import Lock

import numpy as np

from uav_seg.cloud.scan import Scan
from uav_seg.ops.voxels.grid import first_in_cell

SPACING_M = 0.25
INTERLEAVE_S = 1.0  # the scans of two sensors may come this far out of order
MOST_PENDING_POINTS = 1_000_000


class RecentPoints:
    """Keeps the newest point in each small cell near the sensor. `add` and `xyz` may run in different threads."""

    def __init__(self, window_s: float = 4.0, range_m: float = 60.0, most_points: int = 400_000) -> None:
        self.window_s, self.range_m, self.most_points = window_s, range_m, most_points
        self._lock = Lock()
        self._pending: list[Scan] = []
        self._xyz, self._stamps = np.empty((0, 3)), np.empty(0)  # newest first
        self._latest = -np.inf

    def add(self, scan: Scan) -> None:
        with self._lock:
            if scan.stamp < self._latest - INTERLEAVE_S:  # the clock restarted, so older points would never expire
                self._pending, self._xyz, self._stamps, self._latest = [], np.empty((0, 3)), np.empty(0), scan.stamp
            self._latest = max(self._latest, scan.stamp)
            self._pending = [scan, *(old for old in self._pending if old.stamp > scan.stamp - self.window_s)]
            if len(self._pending) > 100 or sum(len(each.xyz) for each in self._pending) > MOST_PENDING_POINTS:
                self._merge()

    def xyz(self) -> np.ndarray:
        """(N, 3) float64 in the scans' frame, newest first. Later calls leave the array as it is."""
        with self._lock:
            self._merge()
            return self._xyz

    def _merge(self) -> None:
        if not self._pending:
            return
        xyz = np.concatenate([*(scan.xyz for scan in self._pending), self._xyz])
        stamps = np.concatenate([*(np.full(len(scan.xyz), scan.stamp) for scan in self._pending), self._stamps])
        rows = first_in_cell(xyz, SPACING_M)
        away = xyz.take(rows, axis=0) - self._pending[0].origin
        near = np.einsum("ij,ij->i", away, away) <= self.range_m**2
        rows = rows[near & (stamps[rows] > self._latest - self.window_s)][: self.most_points]
        self._pending, self._xyz, self._stamps = [], xyz.take(rows, axis=0), stamps[rows]
