"""Which occupied cells a scan shows to have gone.

A ray that crosses a wire's cell nearly always misses the wire. So a miss counts only when a ray passed through the
very pixel of the last return and all the rays round it went beyond, and only long runs of misses clear a cell.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.mapping.live.cells import AHEAD, FREE, SLIM, Table, leaf, vacate
from uav_seg.mapping.live.range_image import (
    BORDER,
    COLUMNS,
    ROWS_PER_RADIAN,
    SILENT,
    STEPS_PER_CELL,
    WIDTH,
    RangeImage,
    project_into,
)
from uav_seg.runtime.simd import prefetch_item

LOOSE, FIRM = 1, 2  # values of a cell's `strung`
SEEN_THROUGH_M = 60.0  # farther off, a pixel is wider than a cell
PATIENCE_S = 1.4  # outlasts a wire that one scan in ten hits
ENOUGH_SURFACES = 1000  # `sight` stops counting here
_FIRM_PATIENCE_S = 10.0
_MIN_MISSES = 3
_CONFIRMED_SCANS, _CONFIRMED_S = 3, 0.5
_BEYOND_M = 0.5
_EDGE_ROWS = 4  # this near the edge of the view there may be no ray on the other side
_BATCH = 1024  # cells; their offsets stay in the fastest cache


class Sighting(NamedTuple):
    """Occupied cells in the field of view that rays went past, or from whose direction no return came."""

    slots: np.ndarray
    pixels: np.ndarray
    ranges: np.ndarray  # to the last return, in cells
    surface: np.ndarray  # bool: neither suspended, slim nor on a wire


@njit(cache=True, nogil=True)
def sight(table: Table, image: RangeImage, farthest: float, sure: float) -> tuple[Sighting, int]:
    """Looks at the cells within `farthest`. Also counts the surfaces within `sure`, which should give returns."""
    cells, visible, filled, stop = table.cells, image.visible, image.filled, table.spare_slots[1] + 1
    seen = Sighting(
        np.empty(stop, np.int32), np.empty(stop, np.uint32), np.empty(stop, np.float32), np.empty(stop, np.bool_)
    )
    east, north, above = np.empty(_BATCH, np.float32), np.empty(_BATCH, np.float32), np.empty(_BATCH, np.float32)
    pixels, ranges, kinds = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.float32), np.empty(_BATCH, np.uint8)
    (x, y, z), kept, expected = image.eye.position, 0, 0
    for first in range(1, stop, _BATCH):
        count = min(stop - first, _BATCH)
        for i in range(count):
            prefetch_item(cells, first + i + 4 * AHEAD)
            cell = cells[np.uint64(first + i)]
            east[i], north[i], above[i] = cell.hit[0] - x, cell.hit[1] - y, cell.hit[2] - z
            kinds[i] = (cell.scans > 0) << ((cell.suspended <= 0) & (cell.strung == 0) & (cell.form != SLIM))
        project_into(image.eye, east, north, above, count, pixels, ranges)
        for i in range(count):
            pixel, distance, is_surface = pixels[i], ranges[i], kinds[i] == 2
            if expected < ENOUGH_SURFACES and is_surface and distance <= sure and visible[pixel]:
                expected += _is_central(visible, np.int64(pixel))
            is_passed = (filled[pixel] > distance * STEPS_PER_CELL) | (filled[pixel] == SILENT)
            row = np.uint64(kept)
            seen.slots[row], seen.pixels[row], seen.ranges[row] = first + i, pixel, distance
            seen.surface[row] = is_surface
            kept += is_passed & visible[pixel] & (kinds[i] > 0) & (distance < farthest)
    return Sighting(seen.slots[:kept], seen.pixels[:kept], seen.ranges[:kept], seen.surface[:kept]), expected


@leaf
def _is_confirmed(cell: np.record) -> bool:
    return cell.scans >= _CONFIRMED_SCANS and cell.hit_time - cell.born >= _CONFIRMED_S


@leaf
def _is_central(visible: np.ndarray, pixel: int) -> bool:
    return visible[pixel - _EDGE_ROWS * WIDTH] & visible[pixel + _EDGE_ROWS * WIDTH]


@njit(cache=True, nogil=True)
def known_surfaces(seen: Sighting, image: RangeImage, farthest: float) -> np.ndarray:
    """A picture of the known surfaces from which no return came."""
    shade, filled = np.full(len(image.filled), SILENT, np.uint16), image.filled
    for i in range(len(seen.slots)):
        distance, pixel = seen.ranges[i], np.int64(seen.pixels[i])
        if ((distance <= farthest) & seen.surface[i]) * filled[pixel] == SILENT:  # one branch, and seldom taken
            half, steps = int(ROWS_PER_RADIAN / max(2 * distance, 2.0)) + 1, int(distance * STEPS_PER_CELL) + 1
            row, column = int(pixel // WIDTH), int(pixel % WIDTH)
            for y in range(max(row - half, 0), min(row + half + 1, image.eye.rows)):
                for x in range(column - half - BORDER, column + half + 1 - BORDER):
                    place = y * WIDTH + (x & COLUMNS - 1) + BORDER
                    shade[place] = min(shade[place], steps)
    return shade


@njit(cache=True, nogil=True)
def clear_gone(
    table: Table, seen: Sighting, image: RangeImage, voxel: float, near: float, far: float, now: float
) -> None:
    """Counts misses and vacates cells. `near` is the blind zone and `far` the wire range, in cells."""
    cells, rays, around, visible = table.cells, image.rays, image.around, image.visible
    for i in range(len(seen.slots)):
        distance, pixel = seen.ranges[i], np.int64(seen.pixels[i])
        if around[pixel] < (distance + _BEYOND_M / voxel) * STEPS_PER_CELL or distance < near:
            continue
        cell = cells[seen.slots[i]]
        stray = cell.scans == 1 and cell.alone and not cell.strung
        intruder = stray or (cell.scans < _CONFIRMED_SCANS and cell.was == FREE)
        if distance > far and (cell.suspended > 0 or cell.strung) and not stray:  # a wire there is seldom hit
            continue
        if not (intruder or _is_central(visible, pixel)):
            continue
        # With no ray through it, only what was never confirmed can go, such as dust against the sky.
        flimsy = not (distance > far or cell.strung == FIRM or _is_confirmed(cell))
        if rays[pixel] == SILENT and not (stray or (flimsy and (intruder or around[pixel] > far * STEPS_PER_CELL))):
            continue
        if not cell.misses:
            cell.missed_since = now
        cell.misses = min(cell.misses + 1, 255)
        patience = _FIRM_PATIENCE_S if cell.strung == FIRM else PATIENCE_S * (1 + (stray and distance > far))
        if cell.misses >= _MIN_MISSES and now - cell.missed_since >= patience:
            vacate(table, seen.slots[i], FREE if distance <= far else cell.was)
