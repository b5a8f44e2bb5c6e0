"""Heights against rasters of the lowest and highest point in each square metre."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from uav_seg.runtime.simd import LANES, aligned_empty, larger, load, prefetch, smaller, sqrt, store

SURFACES = 15
HEIGHT_NOISE_M = 0.02
HIGHEST_M = 100.0
MOST_SQUARES_PER_POINT = 64  # beyond it, a list of the occupied squares is quicker than a raster


def height_features(xyz: np.ndarray, unit_m: float = 1.0) -> np.ndarray:
    """(N, LANES) float32: a spare column, and each point's `height_feature` over the SURFACES.

    Where the points fill little of the area that they span, only the occupied squares are kept. The result is the same.
    """
    index, z, shape = _squares(xyz, unit_m)
    erode: Callable = erosion
    if _is_scattered(shape, len(z)):
        occupied, index = np.unique(index, return_inverse=True)
        erode, shape = partial(sparse_erosion, *np.divmod(occupied, shape[1])), (1, len(occupied))
    low, high = _extremes(index, z, shape)
    table, out = aligned_empty(low.size, LANES), aligned_empty(len(z), LANES)
    _interleave(tuple(raster.ravel() for raster in (low, *surfaces(low, high, erode, np.where))), table)
    _write_heights(z, index, table, out)
    return out


def surfaces(low: Any, high: Any, erode: Callable, where: Callable) -> list:
    """Guesses at the ground and the canopy, from arrays or tensors of the lowest and highest z."""

    def opening(raster: Any, radius: int) -> Any:
        """Removes what is narrower than the window, and keeps slopes. Empty squares hold +inf and take no part."""
        return -erode(where(empty, raster, -erode(raster, radius)), radius)

    empty = low == np.inf
    closed = where(empty, low, -opening(where(empty, low, -low), 1))  # pits filled, so that strays below do no harm
    return [
        low,
        closed,
        *(erode(low, radius) for radius in (1, 7)),
        *(opening(low, radius) for radius in (1, 3, 7, 15, 31)),
        *(opening(closed, radius) for radius in (3, 10, 31)),
        *(-erode(-high, radius) for radius in (0, 2, 7)),
    ]


@register_jitable(forceinline=True)
def height_feature(height_m: Any) -> Any:
    """A fourth root with a sign, which is straight within the noise about zero."""
    up, down = smaller(larger(height_m, 0.0), HIGHEST_M), smaller(larger(0.0 - height_m, 0.0), HIGHEST_M)
    return sqrt(sqrt(up + HEIGHT_NOISE_M)) - sqrt(sqrt(down + HEIGHT_NOISE_M))


def ground_under(xyz: np.ndarray, is_ground: np.ndarray) -> np.ndarray:
    """(N,) float32: the mean z of the ground in the nearest square that has some, or -inf."""
    if not is_ground.any():
        return np.full(len(xyz), -np.inf, np.float32)
    if _is_scattered(tuple(np.ptp(xyz[:, axis]) + 1 for axis in (0, 1)), len(xyz)):
        return _ground_under_scattered(xyz, is_ground)
    index, z, shape = _squares(xyz, 1.0)
    ground = _means(index, z, is_ground, shape)
    _fill_from_nearest(ground)
    return ground.take(index)


def erosion(raster: np.ndarray, radius: int) -> np.ndarray:
    """The least value within `radius` squares along both axes. Doubling the reach takes log(radius) passes."""
    reach = 0
    while reach < radius:
        step = min(reach + 1, radius - reach)
        raster = _least_of_nine(raster, step)
        reach += step
    return raster


@njit(cache=True, nogil=True)
def sparse_erosion(x: np.ndarray, y: np.ndarray, raster: np.ndarray, radius: int) -> np.ndarray:
    """`erosion` of the (1, S) values of the squares at x, y, which are sorted by x and then y."""
    values, least = raster[0], raster.copy()
    starts = np.append(np.flatnonzero(np.append(1, np.diff(x))), len(x))
    window, first = np.empty(len(x), np.int64), 0  # the squares in reach that may yet be the least: their values rise
    for row in range(len(starts) - 1):
        while x[starts[first]] < x[starts[row]] - radius:
            first += 1
        for other in range(first, len(starts) - 1):
            if x[starts[other]] > x[starts[row]] + radius:
                break
            head, tail, j = 0, 0, starts[other]
            for i in range(starts[row], starts[row + 1]):
                while j < starts[other + 1] and y[j] <= y[i] + radius:
                    while tail > head and values[window[tail - 1]] >= values[j]:
                        tail -= 1
                    window[tail], tail, j = j, tail + 1, j + 1
                while head < tail and y[window[head]] < y[i] - radius:
                    head += 1
                if head < tail:
                    least[0, i] = min(least[0, i], values[window[head]])
    return least


def _is_scattered(shape: tuple[float, ...], points: int) -> bool:
    return shape[0] * shape[1] > MOST_SQUARES_PER_POINT * points + 2**16


def _ground_under_scattered(xyz: np.ndarray, is_ground: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree  # slow to import, and most surveys do without it

    squares, square_of_point = np.unique(np.floor(xyz[is_ground, :2]), axis=0, return_inverse=True)
    means = np.bincount(square_of_point.ravel(), xyz[is_ground, 2]) / np.bincount(square_of_point.ravel())
    return means[KDTree(squares).query(np.floor(xyz[:, :2]), p=1)[1]].astype(np.float32)


@njit(cache=True, nogil=True)
def _squares(xyz: np.ndarray, unit_m: float) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    """Each point's place in a flat raster of square metres, its z in metres, and that raster's shape."""
    index, z = np.empty(len(xyz), np.int64), np.empty(len(xyz), np.float32)
    west = east = xyz[0, 0]
    south = north = xyz[0, 1]
    for i in range(len(xyz)):
        west, east = min(west, xyz[i, 0]), max(east, xyz[i, 0])
        south, north = min(south, xyz[i, 1]), max(north, xyz[i, 1])
    west, south = np.floor(west * unit_m), np.floor(south * unit_m)
    shape = int(np.floor(east * unit_m) - west) + 1, int(np.floor(north * unit_m) - south) + 1
    for i in range(len(xyz)):
        index[i] = (np.floor(xyz[i, 0] * unit_m) - west) * shape[1] + (np.floor(xyz[i, 1] * unit_m) - south)
        z[i] = xyz[i, 2] * unit_m
    return index, z, shape


@njit(cache=True, nogil=True)
def _interleave(rasters: tuple, table: np.ndarray) -> None:
    for start in range(0, len(table), 256):
        for column in range(LANES):
            raster = rasters[column]
            for i in range(start, min(start + 256, len(table))):
                table[np.uint64(i), np.uint64(column)] = raster[np.uint64(i)]


@njit(cache=True, nogil=True)
def _write_heights(z: np.ndarray, index: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(z)):
        prefetch(table, index[min(i + 64, len(z) - 1)], 0)
        store(out, i, 0, height_feature(z[i] - load(table, index[i], 0)))


@njit(cache=True, nogil=True)
def _least_of_nine(raster: np.ndarray, step: int) -> np.ndarray:
    rows, columns = raster.shape
    least = np.empty_like(raster)
    padded = np.full(columns + 2 * step, np.inf, raster.dtype)
    middle, right = padded[step:], padded[2 * step :]
    for i in range(rows):
        before, after = max(i - step, 0), min(i + step, rows - 1)
        for j in range(columns):
            middle[j] = min(raster[before, j], raster[i, j], raster[after, j])
        for j in range(columns):
            least[i, j] = min(padded[j], middle[j], right[j])
    return least


@njit(cache=True, nogil=True)
def _extremes(index: np.ndarray, z: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    size = shape[0] * shape[1]
    low, high = np.full(size, np.inf, np.float32), np.full(size, -np.inf, np.float32)
    for i in range(len(z)):
        low[index[i]] = min(low[index[i]], z[i])
        high[index[i]] = max(high[index[i]], z[i])
    return low.reshape(shape), high.reshape(shape)


@njit(cache=True, nogil=True)
def _means(index: np.ndarray, z: np.ndarray, counted: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """-inf where no point is counted."""
    size = shape[0] * shape[1]
    sums, counts, means = np.zeros(size), np.zeros(size, np.int32), np.empty(size, np.float32)
    for i in range(len(z)):
        sums[index[i]] += z[i] * counted[i]
        counts[index[i]] += counted[i]
    for square in range(size):
        means[square] = sums[square] / max(counts[square], 1) if counts[square] else -np.inf
    return means.reshape(shape)


@njit(cache=True, nogil=True)
def _fill_from_nearest(z: np.ndarray) -> None:
    """One sweep down the raster and one back up find the nearest finite value, in steps along the axes."""
    rows, columns = z.shape
    steps = np.empty(z.shape, np.int32)
    for i in range(rows):
        for j in range(columns):
            steps[i, j] = 0 if z[i, j] > -np.inf else rows + columns
    for way in (1, -1):
        for i in range(rows - 1 if way < 0 else 0, rows if way > 0 else -1, way):
            for j in range(columns - 1 if way < 0 else 0, columns if way > 0 else -1, way):
                for a, b in ((i - way, j), (i, j - way)):
                    if 0 <= a < rows and 0 <= b < columns and steps[a, b] + 1 < steps[i, j]:
                        steps[i, j], z[i, j] = steps[a, b] + 1, z[a, b]
