"""What a mover left in the map before it was known to move. A drone's trail is as straight as a wire."""

import numpy as np
from numba import njit

from uav_seg.mapping.live.cells import FREE, Table, leaf, vacate
from uav_seg.mapping.tracks.model import Tracks

_LONGEST_S = 3.0  # a straight line says little of where a thing was before that
_LATEST_S = 0.25  # such returns stay, so that a bundle that swings like a mover keeps its margin


@njit(cache=True, nogil=True)
def vacate_trails(table: Table, movers: Tracks, corner: np.ndarray, voxel: float, now: float) -> None:
    """Empties the cells in open air that gave returns only while one of the `movers` was there."""
    for slot in range(1, table.spare_slots[1] + 1):
        cell = table.cells[slot]
        first_age, last_age = now - cell.born, now - cell.hit_time
        if cell.scans and first_age < _LONGEST_S and last_age > _LATEST_S and (cell.suspended > 0 or cell.was == FREE):
            x, y = corner[0] + cell.hit[0] * voxel, corner[1] + cell.hit[1] * voxel
            if _was_passed(movers, x, y, corner[2] + cell.hit[2] * voxel, first_age, last_age):
                vacate(table, slot, cell.was)


@njit(cache=True, nogil=True)
def off_trails(strays: np.ndarray, movers: Tracks, now: float) -> np.ndarray:
    """The lone returns that none of the `movers` accounts for."""
    kept = np.empty(len(strays), np.bool_)
    for row, stray in enumerate(strays):
        age = now - stray.born
        kept[row] = age > _LONGEST_S or not _was_passed(movers, stray.xyz[0], stray.xyz[1], stray.xyz[2], age, age)
    return strays[kept]


@leaf
def _was_passed(movers: Tracks, x: float, y: float, z: float, first_age: float, last_age: float) -> bool:
    for n in range(len(movers.radius)):
        if _held(movers, n, x, y, z, last_age) and _held(movers, n, x, y, z, first_age):
            return True
    return False


@leaf
def _held(movers: Tracks, n: int, x: float, y: float, z: float, age: float) -> bool:
    position, velocity = movers.position, movers.velocity
    x, y = x - position[n, 0] + velocity[n, 0] * age, y - position[n, 1] + velocity[n, 1] * age
    z = z - position[n, 2] + velocity[n, 2] * age
    return x * x + y * y + z * z < (movers.radius[n] + movers.doubt[n] * age) ** 2
