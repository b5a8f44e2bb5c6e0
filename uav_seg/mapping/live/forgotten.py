"""The obstacles that have left the window, held until someone takes them."""

from collections import deque

import numpy as np

from uav_seg.mapping.boxes import chosen, joined
from uav_seg.mapping.obstacles import Obstacles

MOST_HELD = 200_000  # 11 MB, and more than one move of the window leaves in a forest
_NONE = Obstacles(np.empty((0, 3)), np.empty((0, 3)), np.empty(0, np.uint8), np.empty(0))


class Forgotten:
    def __init__(self) -> None:
        self._moves: deque[Obstacles] = deque()

    def add(self, obstacles: Obstacles) -> None:
        """The oldest make way."""
        if len(obstacles):
            self._moves.append(chosen(obstacles, np.arange(MOST_HELD)) if len(obstacles) > MOST_HELD else obstacles)
        while sum(map(len, self._moves)) > MOST_HELD:
            self._moves.popleft()

    def take(self) -> Obstacles:
        moves, self._moves = self._moves, deque()
        return joined(*moves) if moves else _NONE
