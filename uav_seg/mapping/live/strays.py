"""Lone returns close to the sensor: an insect, a drop, or noise.

Anything real that near, a wire included, gives several returns within a scan or two. Until then a lone return is on
record, where it can help to find a wire, but is no obstacle.
"""

import numpy as np
from numba import njit

from uav_seg.mapping.live.cells import OCCUPIED, Table, is_inside, leaf, slot_at, vacate
from uav_seg.mapping.live.clearing import PATIENCE_S

_CLOSE_M, CLOSE_RETURNS = 5.0, 3  # strays are so dense here that they meet, and line the path flown, by chance
_COMPANY_CELLS = 2


@njit(cache=True, nogil=True)
def doubt_strays(table: Table, slots: np.ndarray, at: np.ndarray, within: float, voxel: float, now: float) -> None:
    """Holds back, or lets go, each cell just hit that is not yet an obstacle."""
    for slot in slots:
        cell = table.cells[slot]
        if cell.margin:
            continue
        x, y, z = cell.index[0], cell.index[1], cell.index[2]
        distance = np.sqrt((cell.hit[0] - at[0]) ** 2 + (cell.hit[1] - at[1]) ** 2 + (cell.hit[2] - at[2]) ** 2)
        needed = CLOSE_RETURNS if distance < _CLOSE_M / voxel else 2
        if distance > within or _is_borne_out(table, slot, needed, now):
            cell.doubted, table.state[x, y, z] = 0, OCCUPIED
        elif not cell.doubted:
            cell.doubted, table.state[x, y, z] = needed, cell.was


@leaf
def _is_borne_out(table: Table, slot: int, needed: int, now: float) -> bool:
    cell = table.cells[slot]
    returns = int(cell.scans)
    for shift in range(0, 24, 8):  # each slice of the cell that was hit had a return of its own
        slices = 0
        for bit in range(8):
            slices += cell.slices >> shift + bit & 1
        returns = max(returns, slices)
    x, y, z = cell.index[0], cell.index[1], cell.index[2]
    for i in range(x - _COMPANY_CELLS, x + _COMPANY_CELLS + 1):
        for j in range(y - _COMPANY_CELLS, y + _COMPANY_CELLS + 1):
            for k in range(z - _COMPANY_CELLS, z + _COMPANY_CELLS + 1):
                if returns >= needed:
                    return True
                other = slot_at(table.blocks, table.pages, i, j, k) if is_inside(table.state, i, j, k) else 0
                if other and other != slot:
                    returns += not table.cells[other].doubted or table.cells[other].hit_time == np.float32(now)
    return returns >= needed


@njit(cache=True, nogil=True)
def drop_strays(table: Table, now: float) -> None:
    """Forgets the returns that nothing has borne out."""
    for slot in range(1, table.spare_slots[1] + 1):
        cell = table.cells[slot]
        if cell.doubted and now - cell.hit_time > PATIENCE_S:
            vacate(table, slot, table.state[cell.index[0], cell.index[1], cell.index[2]])
