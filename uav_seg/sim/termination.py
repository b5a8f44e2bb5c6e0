"""Decides when a flight that has hit nothing is over."""

import math

import numpy as np

from uav_seg.cloud.trajectory import State
from uav_seg.sim.results import Outcome

REACHED_WITHIN_M, REACHED_BELOW_M_S = 1.0, 0.3
STILL_WITHIN_M, STILL_FOR_S = 2.0, 30.0
NEARER_BY_M, NEARER_WITHIN_S = 1.0, 120.0
DETOUR_S_PER_M, LONGEST_DETOUR_S = 2.0, 600.0  # the way round a wall, or out of a dead end, leads away from the goal


class Termination:
    """The goal was given in the odometry's frame, so it is reached in that frame."""

    def __init__(self, goal: np.ndarray) -> None:
        self.goal = goal
        self._nearest_m, self._nearest_at = math.inf, 0.0
        self._retreat_m = 0.0
        self._place, self._place_since = np.full(3, np.inf), 0.0

    def outcome(self, time: float, state: State) -> Outcome | None:
        distance = math.dist(state.position, self.goal)
        if distance < REACHED_WITHIN_M and np.linalg.norm(state.velocity) < REACHED_BELOW_M_S:
            return Outcome.REACHED
        if distance < self._nearest_m - NEARER_BY_M:
            self._nearest_m, self._nearest_at, self._retreat_m = distance, time, 0.0
        self._retreat_m = max(self._retreat_m, distance - self._nearest_m)
        patience_s = min(NEARER_WITHIN_S + DETOUR_S_PER_M * self._retreat_m, LONGEST_DETOUR_S)
        if math.dist(state.position, self._place) > STILL_WITHIN_M:
            self._place, self._place_since = state.position, time
        if time - self._place_since > STILL_FOR_S or time - self._nearest_at > patience_s:
            return Outcome.STALLED
        return None
