"""A voxel grid and its coarser copies, each with a table of neighbours.

Sorted by Morton code, a parent is a run of its children, and a level's neighbours follow from those of the level above.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from uav_seg.ops.voxels.grid import MOMENTS, POINTS, WEIGHT, Voxels
from uav_seg.runtime.simd import load, prefetch, store

OFFSETS = np.array(list(product((-1, 0, 1), repeat=3)))  # offset 26 - k is the opposite of offset k
REACH_CELLS = 1 << 18  # cells farther than this from the middle are drawn in, to fit a Morton code

_REACHED = np.array(list(product((0, 1), repeat=3)))[:, None] + OFFSETS  # from each octant, at each offset
_COUSIN = (8 * ((_REACHED >> 1) + 1) @ (9, 3, 1) + (_REACHED & 1) @ (4, 2, 1)).astype(np.uint8)  # among 27 x 8 children


@dataclass(frozen=True)
class Level:
    size_m: float
    cells: np.ndarray  # (V, 3) int64, in this level's cells from the pyramid's origin
    moments: np.ndarray  # (V, MOMENTS) float64, in finest cells from that origin; the weight counts finest voxels
    neighbours: np.ndarray  # (V, 27) int32, the voxel at each of OFFSETS, or -1
    parent: np.ndarray  # (V,) int64, rising: the voxel of the next level that holds this one


def build_pyramid(voxels: Voxels, depth: int) -> tuple[list[Level], np.ndarray]:
    """Levels from finest to coarsest, and the row of `voxels` that each finest voxel came from."""
    middle = np.array([np.partition(axis, len(voxels) // 2)[len(voxels) // 2] for axis in voxels.cells.T])
    origin = middle >> depth << depth  # a whole number of coarsest cells, so that overlapping tiles agree on those
    codes = _morton(voxels.cells, origin)
    order = np.argsort(codes)
    # Large arrays come from NumPy, which asks for huge pages: they are several times cheaper to touch than Numba's.
    cells, moments = np.empty((len(order), 3), np.int64), np.empty((len(order), MOMENTS))
    _shift(np.ascontiguousarray(voxels.cells), np.ascontiguousarray(voxels.moments), order, origin, cells, moments)
    return _levels(voxels.size_m, codes.take(order), cells, moments, depth), order


def _levels(size_m: float, codes: np.ndarray, cells: np.ndarray, moments: np.ndarray, depth: int) -> list[Level]:
    parent = np.concatenate([[0], np.cumsum((codes[1:] ^ codes[:-1]) > 7)])
    if depth == 1:
        return [Level(size_m, cells, moments, _searched_neighbours(cells), parent)]
    first_child, parent_moments = np.empty(parent[-1] + 1, np.int64), np.zeros((parent[-1] + 1, MOMENTS))
    _merge_runs(parent, moments, first_child, parent_moments)
    parent_cells = cells.take(first_child, axis=0) >> 1
    above = _levels(2 * size_m, codes[first_child] >> 3, parent_cells, parent_moments, depth - 1)
    neighbours = np.empty((len(codes), 27), np.int32)
    _find_neighbours(codes, parent, above[0].neighbours, np.full((len(first_child) + 2, 8), -1, np.int32), neighbours)
    return [Level(size_m, cells, moments, neighbours, parent), *above]


def _searched_neighbours(cells: np.ndarray) -> np.ndarray:
    codes, wanted = morton_code(*cells.T), morton_code(*(cells[:, None] + OFFSETS).reshape(-1, 3).T)
    found = np.searchsorted(codes, wanted).clip(max=len(codes) - 1)
    return np.where(codes[found] == wanted, found, -1).astype(np.int32).reshape(-1, 27)


@register_jitable
def morton_code(x: Any, y: Any, z: Any) -> Any:
    """Of integers, arrays or tensors."""
    return _spread(x + 2 * REACH_CELLS) << 2 | _spread(y + 2 * REACH_CELLS) << 1 | _spread(z + 2 * REACH_CELLS)


@register_jitable
def _spread(bits: Any) -> Any:
    bits = (bits | bits << 32) & 0x1F00000000FFFF
    bits = (bits | bits << 16) & 0x1F0000FF0000FF
    bits = (bits | bits << 8) & 0x100F00F00F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C30C30C3
    return (bits | bits << 2) & 0x1249249249249249


@register_jitable
def _drawn_in(cell: int) -> int:
    return min(max(cell, -REACH_CELLS), REACH_CELLS)


@njit(cache=True, nogil=True)
def _morton(cells: np.ndarray, origin: np.ndarray) -> np.ndarray:
    codes = np.empty(len(cells), np.int64)
    x, y, z = origin[0], origin[1], origin[2]
    for i in range(len(cells)):
        codes[i] = morton_code(_drawn_in(cells[i, 0] - x), _drawn_in(cells[i, 1] - y), _drawn_in(cells[i, 2] - z))
    return codes


@njit(cache=True, nogil=True)
def _shift(
    given: np.ndarray, local: np.ndarray, order: np.ndarray, origin: np.ndarray, cells: np.ndarray, moments: np.ndarray
) -> None:
    """Moments about each cell's corner become moments about one origin, which can simply be added."""
    for i in range(len(order)):
        j, later = np.uint64(order[i]), order[min(i + 32, len(order) - 1)]
        prefetch(given, later, 0)
        prefetch(local, later, 0)
        prefetch(local, later, MOMENTS - 1)
        moments[i, WEIGHT], moments[i, POINTS] = local[j, WEIGHT], local[j, POINTS]
        for a in range(3):
            cells[i, a] = _drawn_in(given[j, a] - origin[a])
            moments[i, 1 + a] = np.float64(local[j, 1 + a]) + cells[i, a]
        for column, (a, b) in enumerate(((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))):
            covariance = np.float64(local[j, 4 + column]) - np.float64(local[j, 1 + a]) * local[j, 1 + b]
            moments[i, 4 + column] = covariance + moments[i, 1 + a] * moments[i, 1 + b]


@njit(cache=True, nogil=True)
def _merge_runs(parent: np.ndarray, moments: np.ndarray, first_child: np.ndarray, merged: np.ndarray) -> None:
    for i in range(len(parent) - 1, -1, -1):
        above = np.uint64(parent[i])
        first_child[above] = i
        for column in range(MOMENTS):
            merged[above, column] += moments[i, column]


@njit(cache=True, nogil=True)
def _find_neighbours(
    codes: np.ndarray, parent: np.ndarray, parent_neighbours: np.ndarray, children: np.ndarray, out: np.ndarray
) -> None:
    """`children` has an empty first row, which a missing parent finds, and an empty last one."""
    for i in range(len(codes)):
        children[parent[i] + 1, codes[i] & 7] = i
    cousins = np.empty((1, 28 * 8), np.int32)
    for i in range(len(codes)):
        if i == 0 or parent[i] != parent[i - 1]:
            for k in range(27):  # a vector holds two rows, and the next step writes over the second
                store(cousins, 0, 8 * k, load(children, parent_neighbours[np.uint64(parent[i]), k] + 1, 0))
        prefetch(parent_neighbours, parent[i] + 16, 0)
        prefetch(parent_neighbours, parent[i] + 16, 16)
        prefetch(children, parent[i] + 256, 0)
        prefetch(out, i + 32, 0)
        prefetch(out, i + 32, 16)
        octant = np.uint64(codes[i] & 7)
        for k in range(27):
            out[i, k] = cousins[0, _COUSIN[octant, k]]
