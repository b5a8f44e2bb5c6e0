"""The field round a live map's cell, worked out once for every shape that its box can have.

Nearly all cells have the least margin, and applying a template takes no square root.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.mapping.distance_field import CAP_CELLS, STEPS_PER_CELL
from uav_seg.mapping.live.cells import BOX_STEPS, FIRST_SLICE, STOP_SLICE
from uav_seg.runtime.simd import LANES, overlay

_HALF = LANES // 2 - 1  # cells each way that one vector spans
_SPANS, _SPAN_OF = np.unique(np.column_stack([FIRST_SLICE, STOP_SLICE])[1:], axis=0, return_inverse=True)
_SPAN_OF = np.append(0, _SPAN_OF)  # one axis of a cell's `slices`, as a row of _SPANS
_CENTRES = (np.arange(LANES) - _HALF + 0.5) * BOX_STEPS
_GAPS = np.maximum(np.maximum(_SPANS[:, :1] - _CENTRES, _CENTRES - _SPANS[:, 1:]), 0) / BOX_STEPS  # (span, offset)
_X_GAPS, _PLANE_OF = np.unique(_GAPS, return_inverse=True)
_PLANE_OF = _PLANE_OF.reshape(_GAPS.shape)


class Templates(NamedTuple):
    margin: float  # of the cells that they are for; 0 if that reaches too far for a template
    depth: np.ndarray  # (y span, z span, x gap, y offset, z offset) uint8, flat, with LANES spare bytes at each end
    widths: np.ndarray  # for each x offset, how far the template goes each way in y; -1 beyond it


@lru_cache(maxsize=4)
def make_templates(margin: float, voxel: float) -> Templates:
    reach = margin / voxel + CAP_CELLS
    x, rest = (np.square(gaps * STEPS_PER_CELL).astype(np.float32) for gaps in (_X_GAPS, _GAPS))
    squares = x[:, None, None] + rest[:, None, None, :, None] + rest[:, None, None, :]
    depth = np.clip(np.float32(reach * STEPS_PER_CELL + 0.5) - np.sqrt(squares), 0, 255).astype(np.uint8)
    nearest = _GAPS.min(axis=0)
    widths = (np.hypot(nearest[:, None], nearest[_HALF:]) < reach).sum(axis=1) - 1
    return Templates(margin if reach <= _HALF + 0.5 else 0.0, np.pad(depth.ravel(), LANES), widths)


@njit(cache=True, nogil=True)
def pack_cells(cells: np.ndarray, slots: np.ndarray, shape: tuple, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """One number for each cell that has `margin`: its flat index, then its three spans. Also the other slots."""
    packed, others, count = np.empty(len(slots), np.int64), np.empty(len(slots), np.int32), 0
    for row in range(len(slots)):
        cell = cells[slots[row]]
        number = (cell.index[0] * shape[1] + cell.index[1]) * shape[2] + cell.index[2]
        for axis in range(3):
            number = number << 4 | _SPAN_OF[cell.slices >> 8 * axis & 255]
        packed[count], others[row - count] = number, slots[row]
        count += cell.margin == margin
    return packed[:count], others[: len(slots) - count]


@njit(cache=True, nogil=True, error_model="numpy")
def apply_templates(
    depth: np.ndarray, templates: Templates, packed: np.ndarray, first: np.ndarray, stop: np.ndarray
) -> None:
    """Deepens cells `first` to `stop` (exclusive) of a field with at least LANES layers. Sorted cells are faster."""
    flat, source, widths, (_, columns, layers) = depth.reshape(-1), templates.depth, templates.widths, depth.shape
    half, x_first, x_stop, y_first, y_stop = widths[_HALF], first[0], stop[0], first[1], stop[1]
    lowest, beyond = (x_first - half) * columns * layers, (x_stop + half) * columns * layers
    for number in packed:
        if not lowest <= number >> 12 < beyond:
            continue
        column, z = divmod(number >> 12, layers)
        x, y = divmod(column, columns)
        bottom = min(max(z - _HALF, 0), layers - LANES)  # a vector never leaves its own column
        begin, end = max(z - half, first[2]) - bottom, min(z + half + 1, stop[2]) - bottom
        if begin >= end:
            continue
        planes, shape = _PLANE_OF[number >> 8 & 15], ((number >> 4 & 15) * len(_SPANS) + (number & 15)) * len(_X_GAPS)
        for i in range(max(x - half, x_first), min(x + half + 1, x_stop)):
            offset = np.uint64(i - x + _HALF)
            low, high = max(y - widths[offset], y_first), min(y + widths[offset] + 1, y_stop)
            place = (i * columns + low) * layers + bottom
            row = ((shape + planes[offset]) * LANES + low - y + _HALF + 1) * LANES + bottom - z + _HALF
            while low < high:
                overlay(flat, place, source, row, begin, end)
                place, row, low = place + layers, row + LANES, low + 1
