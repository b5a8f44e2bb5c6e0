"""Notices that a flight gets nowhere, and says what to try next."""

import math
from enum import Enum

import numpy as np

from uav_seg.flight.promise import Promise
from uav_seg.mapping.distance_field import add_obstacles
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.planning.space import as_vector, duration

GAIN_M, PATIENCE_S = 2.0, 9.0  # the effort that is left must fall by so much within so long
STILL_SHARE = 0.25  # of that time, within which the drone must at least move
SHUNNED_S = 30.0


class Recovery(Enum):
    """In the order that they are tried."""

    REPLAN = "searching for a new route"
    BACK_OFF = "backing off, for a view from further away"
    EDGE_ON = "edging on, with less seen air round it"
    SHUN = "trying a way round the place that cannot be seen"
    WAIT = "no way on has been seen: the drone needs more room, or a wider field of view"


class Progress:
    """A flight is stuck if it stays in one place, or for longer, if it gets no nearer."""

    def __init__(self) -> None:
        self.tries = 0  # recoveries since the drone was last nearer than ever
        self._nearest = self._mark = math.inf
        self._marked_at = self._moved_at = math.inf
        self._place = np.full(3, np.inf)

    def restart(self) -> None:
        """A new route may be longer than the last, and still be progress."""
        self._mark = math.inf

    def recovery(self, left: float, head: np.ndarray, promise: Promise, now: float) -> Recovery | None:
        """Takes the effort that is left at each step."""
        if left < self._nearest - GAIN_M:
            self._nearest, self.tries = left, 0
        if left < self._mark - GAIN_M:
            self._mark, self._marked_at = left, min(self._marked_at, now) if self._mark == math.inf else now
        if self._moved_at > now or duration(promise.pace, *as_vector(head - self._place)) > GAIN_M:
            self._place, self._moved_at = head, now
        patience = PATIENCE_S * max(1.0, GAIN_M / promise.limits.speed_m_s)
        if now - self._marked_at < patience and now - self._moved_at < STILL_SHARE * patience:
            return None
        self._mark, self._marked_at, self._moved_at, self.tries = math.inf, math.inf, math.inf, self.tries + 1
        return list(Recovery)[(self.tries - 1) % len(Recovery)]


class Shunned:
    """Places that routes keep out of for a while. They are in the field alone, so the check does not see them."""

    def __init__(self, map: LiveMap) -> None:
        self.map = map
        self._balls: list[tuple[np.ndarray, float, float]] = []

    def add(self, place: np.ndarray, radius: float, now: float) -> None:
        self._balls.append((place, radius, now))
        add_obstacles(self.map.field, Obstacles(place[None], place[None], np.zeros(1, np.uint8), np.array([radius])))

    def expire(self, now: float) -> None:
        while self._balls and not 0 <= now - self._balls[0][2] < SHUNNED_S:
            place, radius, _ = self._balls.pop(0)
            self.map.rebuild_field_round(place - radius, place + radius)
