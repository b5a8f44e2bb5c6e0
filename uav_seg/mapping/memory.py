"""A coarse memory of what has left the live map's window, so that a dead end is entered only once."""

from collections import deque

import numpy as np

from uav_seg.mapping.boxes import cell_keys, chosen, joined
from uav_seg.mapping.distance_field import DistanceField, add_obstacles, empty_field
from uav_seg.mapping.obstacles import Obstacles

VOXEL_M = 2.0
SHAPE = (384, 384, 96)  # of the field, which follows the drone
_MOVES = 512  # of the window: kilometres of flight
_WIDER_M = 0.75 * VOXEL_M  # or a wall could slip between two cells' centres


class Memory:
    """It only guides routes, and is never checked against: what is near is seen again."""

    def __init__(self) -> None:
        self.field: DistanceField | None = None
        self._parts: deque[Obstacles] = deque(maxlen=_MOVES)

    def add(self, forgotten: Obstacles, position: np.ndarray) -> None:
        if not len(forgotten):
            return
        widest_first = np.argsort(-forgotten.margin, kind="stable")
        _, rows = np.unique(cell_keys(forgotten.low, VOXEL_M)[widest_first], return_index=True)
        kept = chosen(forgotten, widest_first[rows])
        self._parts.append(Obstacles(kept.low, kept.high, kept.label, kept.margin + _WIDER_M))
        half = np.array(SHAPE) * VOXEL_M / 2
        if self.field is not None and (np.abs(self.field.origin + half - position) < half / 3).all():
            add_obstacles(self.field, self._parts[-1])
            return
        self.field = empty_field(position - half, SHAPE, VOXEL_M)
        near = [part for part in self._parts if (np.abs(part.low[0] - position) < 2 * half).all()]
        add_obstacles(self.field, joined(self._parts[-1], *near))
