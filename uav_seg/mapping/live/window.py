"""The window of the world that a live map holds, and how it moves."""

import ctypes
import mmap

import numpy as np
from numba import njit

from uav_seg.errors import InputError
from uav_seg.mapping.live.cells import BLOCK, UNKNOWN, Table, is_inside, release, vacate

MAX_CELLS = 400_000_000
_OFF_CENTRE = 1 / 8  # of the window, before it moves
_USUAL_CELLS, _USUAL_BLOCKS = 2, 3  # occupied in each column of the window, among trees


def window_shape(window_m: tuple[float, float, float], voxel: float) -> tuple[int, ...]:
    """In cells, and in whole blocks."""
    blocks = np.maximum(np.ceil(np.array(window_m) / voxel / BLOCK), 2)
    if blocks.prod() * BLOCK**3 > MAX_CELLS:
        raise InputError(
            f"a window of {window_m} m at a voxel of {voxel:g} m has over {MAX_CELLS:.3g} cells: "
            "use a larger map.voxel_m or a smaller map.window_m"
        )
    return tuple(int(count) * BLOCK for count in blocks)


def claim_memory(table: Table, field: np.ndarray) -> None:
    """Writes to an empty window's memory. The system hands it over only then, which can take longer than a scan."""
    cells, pages = _USUAL_CELLS * table.state[..., 0].size, _USUAL_BLOCKS * table.blocks[..., 0].size
    for array in (field, table.state, table.cells[:cells], table.pages[:pages], table.masks[:pages]):
        array.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE] = 0


def corner_for(table: Table, position: np.ndarray, corner: np.ndarray | None) -> np.ndarray | None:
    """Where the low corner must go to keep a position near the middle, or None if it may stay. All are in blocks."""
    blocks = np.array(table.blocks.shape)
    centred = np.round(position - blocks / 2)
    stays = corner is not None and (np.abs(centred - corner) <= np.floor(blocks * _OFF_CENTRE)).all()
    return None if stays else centred


def slide(grid: np.ndarray, steps: np.ndarray) -> None:
    """Moves a grid's contents by minus `steps`, in place, and zeroes what comes in."""
    start, offset = grid.ctypes.data, int(steps @ grid.strides)
    if abs(offset) < grid.nbytes:  # NumPy copies an overlap backward one byte at a time
        ctypes.memmove(start - min(offset, 0), start + max(offset, 0), grid.nbytes - abs(offset))
    for axis, step in enumerate(steps):
        if step:
            grid.swapaxes(0, axis)[slice(-step, None) if step > 0 else slice(-step)] = 0


@njit(cache=True, nogil=True)
def leaving(table: Table, shift: np.ndarray) -> np.ndarray:
    """The obstacles that a move by `shift` cells would leave behind."""
    slots, count = np.empty(table.spare_slots[1] + 1, np.int32), 0
    for slot in range(1, len(slots)):
        cell, slots[count] = table.cells[slot], slot
        stays = is_inside(table.state, cell.index[0] - shift[0], cell.index[1] - shift[1], cell.index[2] - shift[2])
        count += (cell.margin > 0) & (not stays)
    return slots[:count]


def move_window(table: Table, steps: np.ndarray) -> None:
    """Moves the window by whole blocks, and forgets what it leaves."""
    _move_records(table, steps * BLOCK)
    slide(table.blocks, steps)
    slide(table.state, steps * BLOCK)


@njit(cache=True, nogil=True)
def _move_records(table: Table, shift: np.ndarray) -> None:
    state, blocks, cells = table.state, table.blocks, table.cells
    for slot in range(1, table.spare_slots[1] + 1):
        cell = cells[slot]
        if not cell.slices:
            continue
        if is_inside(state, cell.index[0] - shift[0], cell.index[1] - shift[1], cell.index[2] - shift[2]):
            for axis in range(3):
                cell.index[axis] -= shift[axis]
                cell.hit[axis] -= shift[axis]
        else:
            vacate(table, slot, UNKNOWN)
    for i in range(blocks.shape[0]):
        for j in range(blocks.shape[1]):
            for k in range(blocks.shape[2]):
                page = blocks[i, j, k].page
                if page and not is_inside(state, i * BLOCK - shift[0], j * BLOCK - shift[1], k * BLOCK - shift[2]):
                    release(table.spare_pages, page)
