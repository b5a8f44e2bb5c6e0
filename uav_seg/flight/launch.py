"""The only air that is taken as free unseen: over a drone on the ground, and just beside its line of sight."""

import math

import numpy as np

from uav_seg.flight.landed import SIGHTS, is_landed
from uav_seg.flight.promise import Promise
from uav_seg.flight.visibility import BUFFER_M, is_free
from uav_seg.mapping.live_map import LiveMap

LIFT_M = 1.5
SPREAD = math.radians(20)  # from the line of sight to the nearer edge of the view, where the view is that wide


class Launch:
    """From the first goal after a hand-over until the drone has left the place where it was."""

    def __init__(self, map: LiveMap, position: np.ndarray, reach: float) -> None:
        self.map, self._half = map, reach + 2 * BUFFER_M
        self.top = position.copy()  # where it sets off from
        self._opened = np.zeros(SIGHTS, int)  # how many places along each line of sight
        self._is_rising = is_landed(map, position)
        if self._is_rising:
            self.top[2] += LIFT_M
            map.mark_free(position - (self._half, self._half, 0), self.top + self._half)

    def is_rising(self, head: np.ndarray) -> bool:
        self._is_rising = self._is_rising and head[2] < self.top[2] - BUFFER_M
        return self._is_rising

    def open_view(self, promise: Promise, head: np.ndarray) -> None:
        """Near the sensor, its view is thinner than the drone. So a clear line of sight stands for the air round it."""
        if self._is_rising or math.dist(head, self.top) > self._half:
            return
        voxel, (lower, upper) = self.map.field.voxel, promise.edges
        spread = min(SPREAD, (upper - lower) / 2)
        pitch = min(max(0.0, lower + spread), upper - spread)
        ranges = np.arange(0, self._half / math.tan(spread) + self.map.sensor.min_range_m + voxel, self._half / 2)
        turns = np.linspace(0, math.tau, SIGHTS, endpoint=False)
        sights = np.column_stack([np.cos(turns), np.sin(turns), np.full(SIGHTS, math.tan(pitch))])
        points = self.top + sights[:, None] * ranges[:, None]
        probes = self.top + sights[:, None] * (ranges[:, None] + self._half + 2 * voxel)  # past all that is assumed
        is_clear = is_free(self.map, probes)
        opened = np.maximum((is_clear * np.arange(1, len(ranges) + 1)).max(axis=1), self._opened)
        for line, first, stop in zip(points, self._opened, opened, strict=True):
            for point in line[first:stop]:
                self.map.mark_free(point - self._half, point + self._half)
        self._opened = opened
