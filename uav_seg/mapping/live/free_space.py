"""Which unknown cells a scan shows to be empty.

Cells go in cubes of 4 x 4 x 4, so that one 64-bit mask picks any of a cube's cells.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.cloud.sensors import SensorModel
from uav_seg.mapping.live.cells import FREE
from uav_seg.mapping.live.range_image import (
    COLUMNS,
    ROWS_PER_RADIAN,
    SILENT,
    STEPS_PER_CELL,
    Eye,
    RangeImage,
    eroded,
    project_into,
    where_silent,
    wrapped,
)

SILENT_SCANS = 3  # in a row, before silence counts
_HALF_DIAGONAL = 0.87
_LEVELS = 4
_SIDE, _CELLS = 4, 64  # of a cube
# The cell of each bit of a mask. In this order, a word of four upright states goes into the mask with one shift.
_BITS = np.arange(_CELLS)
_X, _Y, _Z = np.array([_BITS >> 5 << 1 | _BITS >> 2 & 1, _BITS & 3, _BITS >> 3 & 3]) + 0.5
_FROM_LAYER = np.array([np.bitwise_or.reduce((layer < _Z) << _BITS) for layer in range(_SIDE + 1)])
_CUBE_RADIUS = 2.7  # holds the centres of a cube's cells, with room for rounding
_SPREADS = (1, 3, 2, 3, 6)  # pixels; their sum is within the picture's border
# From this squared distance off the sensor's axis, a cube's cells lie within so many spreads of its centre's pixel.
_FITS_FROM = (_CUBE_RADIUS**2 * (1 + (COLUMNS / 4 / np.cumsum(_SPREADS)) ** 2)).astype(np.float32)
_LOW_BITS = 0x01010101  # of the four states in a word
_BATCH = 32  # places that are projected at once; a remainder goes one by one, which is slower
_CUBES_AT_ONCE = 16


class Clearance(NamedTuple):
    """How far space is empty in each direction."""

    eye: Eye
    reach: np.ndarray  # (_LEVELS, pixels) uint16: level n is the least range within 2 ** n pixels
    echoed: np.ndarray  # bool: returns say so, and not silence alone


def clearance(image: RangeImage, shade: np.ndarray) -> Clearance:
    """`shade` holds the ranges of known surfaces. They stop silence, as when they are dark or in the blind zone."""
    levels = [eroded(where_silent(image.filled, wrapped(shade)), 1)]
    for level in range(_LEVELS - 1):
        levels.append(eroded(levels[-1], 1 << level))
    return Clearance(image.eye, np.stack(levels) * image.visible, image.filled != SILENT)


def steepest(sensor: SensorModel, eye: Eye) -> tuple[float, float]:
    """Bounds on the slope of any ray, in world axes."""
    upright = eye.rotation[2, 2]
    tilt = np.degrees(np.arccos(min(abs(upright), 1))) + 1
    low, high = np.sort(np.copysign(1, upright) * np.array([sensor.min_elevation_deg, sensor.max_elevation_deg]))
    return np.tan(np.radians(max(low - tilt, -90))), np.tan(np.radians(min(high + tilt, 90)))


def open_cells(
    state: np.ndarray,
    view: Clearance,
    earlier: Sequence[Clearance],
    nearest: float,
    farthest: float,
    slopes: tuple[float, float],
    shore: int,
) -> None:
    """Frees the unknown cells in front of returns, and those that `view` and enough `earlier` ones all found silent.

    Silence frees nothing in the layer `shore` or under it.
    """
    spread = [wrapped(~view.reach[0])]  # inverted, so that the least is the longest
    for step in _SPREADS:
        spread.append(eroded(spread[-1], step))
    words = state.view(np.uint32)
    cubes, unknown = _cubes_to_try(words, view.eye, ~np.stack(spread[1:]), farthest, *slopes)
    clear, echoed = _clear_cells(cubes, unknown, view, nearest, farthest)
    _free(words, cubes, echoed)
    if len(earlier) >= SILENT_SCANS - 1:
        silent = clear & ~echoed & _FROM_LAYER[np.clip(shore + 1 - cubes[:, 2], 0, _SIDE)]
        for other in earlier:
            rows = np.flatnonzero(silent)
            cubes = cubes[rows]
            silent = _clear_cells(cubes, silent[rows], other, nearest, farthest)[0]
        _free(words, cubes, silent)


@njit(cache=True, nogil=True)
def _cubes_to_try(
    words: np.ndarray, eye: Eye, longest: np.ndarray, farthest: float, down: float, up: float
) -> tuple[np.ndarray, np.ndarray]:
    """The low corners, (N, 3), of the cubes that some ray may have reached, and the masks of their unknown cells."""
    at, size, middle = eye.position, int(2 * farthest) // _SIDE + 3 + _BATCH, _SIDE / 2
    east, north, above = np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    pixels, ranges, levels = np.empty(size, np.uint32), np.empty(size, np.float32), np.empty(size, np.uint32)
    room, count = min(size**3, words.size // _SIDE**2) + 1, 0
    cubes, unknown = np.empty((room, 3), np.int32), np.empty(room, np.int64)
    axis_x, axis_y, axis_z = eye.rotation[0, 2], eye.rotation[1, 2], eye.rotation[2, 2]
    x_stop, y_stop = min(int(at[0] + farthest) + 1, words.shape[0]), min(int(at[1] + farthest) + 1, words.shape[1])
    for x in range(max(int(at[0] - farthest), 0) & -_SIDE, x_stop, _SIDE):
        for y in range(max(int(at[1] - farthest), 0) & -_SIDE, y_stop, _SIDE):
            dx, dy = x + middle - at[0], y + middle - at[1]
            outer = np.sqrt(dx * dx + dy * dy) + _CUBE_RADIUS
            inner = max(outer - 2 * _CUBE_RADIUS, 0.0)
            if inner > farthest:
                continue
            half = np.sqrt(farthest**2 - inner**2)
            bottom, top = max(min(down * inner, down * outer), -half), min(max(up * inner, up * outer), half)
            first = max(int((at[2] + min(bottom, half)) / _SIDE), 0)
            layers = min(int((at[2] + max(top, -half)) / _SIDE) + 1, words.shape[2]) - first
            padded = layers + _BATCH - 1 & -_BATCH
            for k in range(padded):
                east[k], north[k], above[k] = dx, dy, (first + k) * _SIDE + middle - at[2]
            project_into(eye, east, north, above, padded, pixels, ranges)
            for k in range(padded):
                along, level = axis_x * east[k] + axis_y * north[k] + axis_z * above[k], 0
                for fits in range(len(_SPREADS)):
                    level += ranges[k] * ranges[k] - along * along < _FITS_FROM[fits]
                levels[k] = level
            for k in range(layers):
                needed = (ranges[k] - _CUBE_RADIUS + _HALF_DIAGONAL) * STEPS_PER_CELL
                if levels[k] == len(_SPREADS) or longest[levels[k], pixels[k]] > needed:
                    known = np.int64(0)
                    for column in range(_SIDE**2):
                        word = words[np.uint64(x + (column >> 2)), np.uint64(y + (column & 3)), np.uint64(first + k)]
                        known |= np.int64((word | word >> 1) & _LOW_BITS) << 32 * (column >> 3) + (column & 7)
                    cubes[count, 0], cubes[count, 1], cubes[count, 2] = x, y, (first + k) * _SIDE
                    unknown[count] = ~known
                    count += known != -1
    return cubes[:count], unknown[:count]


@njit(cache=True, nogil=True)
def _clear_cells(
    cubes: np.ndarray, masks: np.ndarray, view: Clearance, nearest: float, farthest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of the cells in `masks`, those that a view found empty, and those of them with a return behind.

    A cell is empty if the rays across its whole width went past all of it. Short loops with no branch run on vectors.
    """
    at, reach, has_echo, room = view.eye.position, view.reach.reshape(-1), view.echoed, _CUBES_AT_ONCE * _CELLS
    east, north, above = np.empty(room, np.float32), np.empty(room, np.float32), np.empty(room, np.float32)
    pixels, ranges = np.empty(room, np.uint32), np.empty(room, np.float32)
    places, needed = np.empty(room, np.uint32), np.empty(room, np.int32)
    clear, echoed = np.empty_like(masks), np.empty_like(masks)
    for first in range(0, len(cubes), _CUBES_AT_ONCE):
        count = min(len(cubes) - first, _CUBES_AT_ONCE)
        for row in range(count):
            x, y, z = cubes[first + row, 0] - at[0], cubes[first + row, 1] - at[1], cubes[first + row, 2] - at[2]
            for bit in range(_CELLS):
                cell = np.uint64(row * _CELLS + bit)
                east[cell], north[cell], above[cell] = x + _X[bit], y + _Y[bit], z + _Z[bit]
        project_into(view.eye, east, north, above, count * _CELLS, pixels, ranges)
        for i in range(count * _CELLS):
            distance, level = ranges[i], 0
            for wider in range(1, _LEVELS):
                level += distance < ROWS_PER_RADIAN / (1 << wider)
            places[i], in_range = level * len(has_echo) + pixels[i], (nearest <= distance) & (distance <= farthest)
            needed[i] = np.int32((distance + _HALF_DIAGONAL) * STEPS_PER_CELL) if in_range else SILENT
        for row in range(count):
            empty = answered = np.int64(0)
            for bit in range(_CELLS):
                cell = np.uint64(row * _CELLS + bit)
                empty |= np.int64(reach[places[cell]] > needed[cell]) << bit
            empty &= masks[first + row]
            for bit in range(_CELLS if empty else 0):
                answered |= np.int64(has_echo[pixels[np.uint64(row * _CELLS + bit)]]) << bit
            clear[first + row], echoed[first + row] = empty, empty & answered
    return clear, echoed


@njit(cache=True, nogil=True)
def _free(words: np.ndarray, cubes: np.ndarray, masks: np.ndarray) -> None:
    """Frees the cells in `masks`, which are all unknown."""
    for row in range(len(cubes)):
        x, y, layer, mask = cubes[row, 0], cubes[row, 1], np.uint64(cubes[row, 2] >> 2), masks[row]
        for column in range(_SIDE**2 if mask else 0):
            freed = mask >> 32 * (column >> 3) + (column & 7) & _LOW_BITS
            words[np.uint64(x + (column >> 2)), np.uint64(y + (column & 3)), layer] |= freed * FREE
