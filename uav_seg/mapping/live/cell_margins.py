"""Occupied cells as obstacles: their margins, their boxes, and which of them reach a place."""

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.mapping.live.cells import AHEAD, BLOCK, BOX_STEPS, FIRST_SLICE, STOP_SLICE, Table, leaf, relist
from uav_seg.runtime.simd import lowest_bit, prefetch_item

_WIRE, _TOWER = int(Label.WIRE), int(Label.TOWER)
_SLOTS_PER_PAGE = 160  # so many records are read in order in the time that it takes to look through a page


@njit(cache=True, nogil=True)
def slots_reaching(table: Table, low: np.ndarray, high: np.ndarray, voxel: float, widest: float) -> np.ndarray:
    """The cells whose margin, which is at most `widest` metres, reaches into a box."""
    blocks, pages, cells = table.blocks, table.pages, table.cells
    first, stop = np.empty(3, np.int64), np.empty(3, np.int64)
    for axis in range(3):
        first[axis] = min(max((low[axis] - widest / voxel) / BLOCK, 0), blocks.shape[axis])
        stop[axis] = min(max((high[axis] + widest / voxel) / BLOCK + 1, 0), blocks.shape[axis])
    found, count, scale = np.empty(table.spare_slots[1] + 1, np.int32), 0, 1 / voxel
    near, wanted = np.empty(table.spare_pages[1] + 1, np.int32), 0
    for i in range(first[0], stop[0]):
        for j in range(first[1], stop[1]):
            for k in range(first[2], stop[2]):
                block = blocks[i, j, k]
                if block.page and _gap(i * BLOCK, j * BLOCK, k * BLOCK, BLOCK, low, high) <= block.widest * scale:
                    near[wanted] = block.page
                    wanted += 1
    read_all = wanted * _SLOTS_PER_PAGE > len(found)
    for page in near[: 0 if read_all else wanted]:
        for start in range(0, BLOCK**3, 64):
            bits = 0
            for place in range(64):
                bits |= (pages[np.uint64(page), np.uint64(start + place)] != 0) << place
            while bits:
                found[count] = pages[page, start + np.int64(lowest_bit(bits))]
                bits, count = bits & bits - 1, count + 1
    kept = 0
    for row in range(len(found) if read_all else count):
        slot = row if read_all else found[row]
        cell, found[kept] = cells[slot], slot
        gap = _gap(cell.index[0], cell.index[1], cell.index[2], 1, low, high)
        kept += (gap <= cell.margin * scale) & (cell.margin > 0)
    return found[:kept]


@leaf
def _gap(x: int, y: int, z: int, side: int, low: np.ndarray, high: np.ndarray) -> float:
    """How far a cube is from a box, along the axis on which they are farthest apart."""
    return max(max(low[0] - x, low[1] - y, low[2] - z) - side, x - high[0], y - high[1], z - high[2])


@njit(cache=True, nogil=True)
def boxes_of(
    cells: np.ndarray, slots: np.ndarray, origin: np.ndarray, voxel: float, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of Obstacles. What has more than the `least` margin for its shape is a wire or a tower."""
    count, step = len(slots), voxel / BOX_STEPS
    # The allocator keeps one large block for the next call. Several would go back to the system, and fault in again.
    room, label = np.empty(7 * count), np.empty(count, np.uint8)
    low, high = room[: 3 * count].reshape(count, 3), room[3 * count : 6 * count].reshape(count, 3)
    margin = room[6 * count :]
    for row in range(count):
        cell = cells[slots[row]]
        for axis in range(3):
            bits = cell.slices >> 8 * axis & 255
            low[row, axis] = origin[axis] + (cell.index[axis] * BOX_STEPS + FIRST_SLICE[bits]) * step
            high[row, axis] = origin[axis] + (cell.index[axis] * BOX_STEPS + STOP_SLICE[bits]) * step
        label[row] = cell.trusted or (_WIRE if _is_thin(cell) else _TOWER * (cell.margin > least))
        margin[row] = cell.margin
    return low, high, label, margin


@leaf
def _is_thin(cell: np.record) -> bool:
    """On a fitted wire, or hit again and again in open air."""
    return cell.strung > 0 or cell.isolated


@leaf
def _is_outgrown(cell: np.record, at: np.ndarray, exact: float) -> bool:
    square = (cell.hit[0] - at[0]) ** 2 + (cell.hit[1] - at[1]) ** 2 + (cell.hit[2] - at[2]) ** 2
    return (cell.slices & ~cell.drawn != 0) & ((square < exact**2) | (cell.scans == 0))


@njit(cache=True, nogil=True)
def outgrown(table: Table, at: np.ndarray, exact: float) -> np.ndarray:
    """The cells within `exact` of `at` whose box is larger than the one in the field."""
    slots, count = np.empty(table.spare_slots[1] + 1, np.int32), 0
    for slot in range(1, len(slots)):
        cell = table.cells[slot]
        if cell.slices & ~cell.drawn and _is_outgrown(cell, at, exact):
            slots[count] = slot
            count += 1
    return slots[:count]


@njit(cache=True, nogil=True)
def settle(table: Table, slots: np.ndarray, margins: np.ndarray, at: np.ndarray, exact: float) -> np.ndarray:
    """Brings margins up to date, and lists the cells that must be drawn into the field.

    Farther than `exact` from `at`, a box that has only grown within its cell waits for `outgrown`.
    """
    changed, count = np.empty(len(slots), np.int32), 0
    for row, slot in enumerate(slots):
        prefetch_item(table.cells, slots[min(row + AHEAD, len(slots) - 1)])
        cell = table.cells[slot]
        if not cell.slices:  # vacated since it was listed
            continue
        relist(table, cell)
        block = table.blocks[cell.index[0] >> 3, cell.index[1] >> 3, cell.index[2] >> 3]
        is_steel = block.support and (not cell.trusted or cell.suspended > 0)
        by_shape = max(margins[_TOWER] if is_steel else 0.0, margins[_WIRE] if _is_thin(cell) else 0.0)
        margin = np.float32(max(margins[cell.trusted], by_shape))
        if margin != cell.margin or _is_outgrown(cell, at, exact):
            block.widest = max(block.widest, margin)
            if margin < cell.margin:
                block.stale = max(block.stale, cell.margin)
            cell.margin = margin
            for shift in range(0, 24, 8):
                bits = cell.slices >> shift & 255
                cell.drawn |= (1 << STOP_SLICE[bits]) - (1 << FIRST_SLICE[bits]) << shift
            changed[count] = slot
            count += 1
    return changed[:count]
