"""Slack on a grid: the distance to the nearest obstacle less that obstacle's margin, capped, in one byte a cell."""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.mapping.obstacles import Obstacles
from uav_seg.runtime.simd import LANES, larger, load, raise_bytes, smaller, sqrt

CAP_CELLS = 3.0
STEPS_PER_CELL = 32.0


class DistanceField(NamedTuple):
    """A named tuple, so that kernels take it whole. Space outside the grid has full slack."""

    depth: np.ndarray  # (X, Y, Z) uint8: slack below the cap at each cell's centre, so zeroed memory is open space
    origin: np.ndarray  # (3,) float64, the low corner of cell (0, 0, 0) in world metres
    voxel: float


def empty_field(origin: np.ndarray, shape: tuple[int, ...], voxel: float) -> DistanceField:
    return DistanceField(np.zeros(shape, np.uint8), np.array(origin, np.float64), float(voxel))


def add_obstacles(
    field: DistanceField, obstacles: Obstacles, first: np.ndarray | None = None, stop: np.ndarray | None = None
) -> None:
    """Lowers the slack round each obstacle. The work is in step with the obstacles, not with the grid.

    Given `first` and `stop` (exclusive), which lie in the grid, only those cells change, and no other x is touched.
    """
    if first is None or stop is None:
        first, stop = np.zeros(3, np.int64), np.array(field.depth.shape)
    low, high = np.ascontiguousarray(obstacles.low), np.ascontiguousarray(obstacles.high)  # the one compiled layout
    _draw_boxes(field, low, high, obstacles.margin, first, stop)


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _draw_boxes(
    field: DistanceField, low: np.ndarray, high: np.ndarray, margin: np.ndarray, first: np.ndarray, stop: np.ndarray
) -> None:
    flat, (_, columns, layers) = field.depth.reshape(-1), field.depth.shape
    squares, limit = np.empty((3, max(field.depth.shape) + LANES), np.float32), stop[0] * columns * layers
    begin, count, upright = np.empty(3, np.int64), np.empty(3, np.int64), squares[2]
    for box in range(len(margin)):
        reach = margin[box] / field.voxel + CAP_CELLS
        for axis in range(3):
            lower = (low[box, axis] - field.origin[axis]) / field.voxel - 0.5
            upper = (high[box, axis] - field.origin[axis]) / field.voxel - 0.5
            start = int(min(max(np.ceil(lower - reach), first[axis]), stop[axis]))
            length = int(max(min(np.floor(upper + reach) + 1, stop[axis]) - start, 0))
            begin[axis], count[axis] = start, length
            for i in range(length + LANES - 1 & -LANES):  # lanes past the end of a row change nothing
                square = np.float32((max(lower - (start + i), start + i - upper, 0.0) * STEPS_PER_CELL) ** 2)
                squares[axis, np.uint64(i)] = square if i < length else np.float32(1e30)
        rows, length, top = count[1], count[2], np.float32(reach * STEPS_PER_CELL + 0.5)
        for i in range(count[0]):
            start, across = ((begin[0] + i) * columns + begin[1]) * layers + begin[2], squares[0, i]
            whole = start + (rows - 1) * layers + length + LANES <= limit
            for k in range(0, length if whole else 0, LANES):
                for j in range(rows):
                    level = across + squares[1, np.uint64(j)]
                    if level < top * top:
                        steps = top - sqrt(level + load(squares, 2, k))
                        raise_bytes(flat, start + j * layers + k, smaller(larger(steps, 0.0), 255.0))
            for j in range(0 if whole else rows):
                place, level = start + j * layers, across + squares[1, j]
                for k in range(length):
                    flat[place + k] = max(flat[place + k], min(int(top - np.sqrt(level + upright[k])), 255))
