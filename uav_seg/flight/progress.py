"""Whether a flight gets anywhere. The map forgets a dead end that leaves its window, so a drone can go to and fro."""

import math

import numpy as np

NEARER_M = 2.0


class ProgressChecker:
    def __init__(self) -> None:
        self._nearest_m, self._fruitless_m = math.inf, 0.0
        self._last: np.ndarray | None = None

    def fruitless_m(self, position: np.ndarray, goal: np.ndarray) -> float:
        """Call at each step. How far the drone has flown since it last came nearer to the goal than ever before."""
        if (distance := math.dist(position, goal)) < self._nearest_m - NEARER_M:
            self._nearest_m, self._fruitless_m = distance, 0.0
        elif self._last is not None:
            self._fruitless_m += math.dist(position, self._last)
        self._last = position
        return self._fruitless_m
