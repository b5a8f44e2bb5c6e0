"""The ground: a grid of heights, with each cell split into two triangles along its rising diagonal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter

Ground = Callable[[np.ndarray], np.ndarray]  # (N, 2) x, y to (N,) z
CELL_M = 4.0


@dataclass(frozen=True, eq=False)
class Terrain:
    origin: np.ndarray  # (2,) x, y of heights[0, 0]
    cell_m: float
    heights: np.ndarray  # (X, Y) float64

    @property
    def region(self) -> np.ndarray:
        """(2, 2): the low and high corner. Beyond it the ground keeps the height of its edge."""
        return np.array([self.origin, self.origin + self.cell_m * (np.array(self.heights.shape) - 1)])

    @cached_property
    def slopes(self) -> np.ndarray:
        """(X, Y): a bound on rise over run within two cells of the cell whose low corner this is."""
        rises = [np.abs(np.diff(self.heights, axis=axis, append=self.heights.take([-1], axis))) for axis in (0, 1)]
        return np.hypot(*(maximum_filter(rise, 7) for rise in rises)) / self.cell_m

    def height(self, xy: ArrayLike) -> np.ndarray:
        """The height at points (..., 2)."""
        cells = (np.asarray(xy, float) - self.origin) / self.cell_m
        return _heights_at(self.heights, np.ascontiguousarray(cells.reshape(-1, 2))).reshape(cells.shape[:-1])

    def ranges(self, origins: np.ndarray, direction: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """How far parallel, downward rays run before they meet the ground or their limits."""
        scale, ranges = np.array([self.cell_m, self.cell_m, 1.0]), limits.astype(float)
        _strike_ground(self.heights, (origins - np.append(self.origin, 0)) / scale, tuple(direction / scale), ranges)
        return ranges

    def mesh(self, region: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Vertices (V, 3) and upward-facing triangles (T, 3) that cover a (2, 2) region, or everything."""
        low, high = (np.asarray(self.region if region is None else region)[:, :2] - self.origin) / self.cell_m
        last = np.array(self.heights.shape) - 1
        low, high = np.clip(np.floor(low), 0, last).astype(int), np.clip(np.ceil(high), 0, last).astype(int)
        i, j = np.mgrid[low[0] : high[0] + 1, low[1] : high[1] + 1]
        vertices = np.stack([*(self.origin[:, None, None] + self.cell_m * np.array([i, j])), self.heights[i, j]], -1)
        index = np.arange(i.size).reshape(i.shape)
        corners = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], -1).reshape(-1, 4)
        return vertices.reshape(-1, 3), np.concatenate([corners[:, [0, 1, 2]], corners[:, [0, 2, 3]]])


@njit(cache=True, inline="always")
def height_in_cells(heights: np.ndarray, u: float, v: float) -> float:
    u, v = min(max(u, 0.0), heights.shape[0] - 1.000000001), min(max(v, 0.0), heights.shape[1] - 1.000000001)
    i, j = int(u), int(v)
    u, v = u - i, v - j
    side = heights[i + (u > v), j + (u <= v)]
    return heights[i, j] + max(u, v) * (side - heights[i, j]) + min(u, v) * (heights[i + 1, j + 1] - side)


@njit(cache=True)
def _heights_at(heights: np.ndarray, cells: np.ndarray) -> np.ndarray:
    result = np.empty(len(cells))
    for n in range(len(cells)):
        result[n] = height_in_cells(heights, cells[n, 0], cells[n, 1])
    return result


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def ground_range(
    heights: np.ndarray, start: tuple[float, float, float], rate: tuple[float, float, float], t: float, last: float
) -> tuple[float, float]:
    """Where a ray first meets the ground between `t` and `last` (else `last`), and how fast it closes on it there.

    x and y are in cells. The ray's height over the ground is linear between the triangles' edges, so this is exact.
    """
    u, v = start[0] + t * rate[0], start[1] + t * rate[1]
    gap = start[2] + t * rate[2] - height_in_cells(heights, u, v)
    if gap <= 0:
        return t, 0.0
    next_u, step_u = _crossings(t, u, rate[0])
    next_v, step_v = _crossings(t, v, rate[1])
    next_w, step_w = _crossings(t, u - v, rate[0] - rate[1])
    while t < last:
        ahead = min(next_u, next_v, next_w, last)
        next_u += step_u if next_u <= ahead else 0.0
        next_v += step_v if next_v <= ahead else 0.0
        next_w += step_w if next_w <= ahead else 0.0
        below = height_in_cells(heights, start[0] + ahead * rate[0], start[1] + ahead * rate[1])
        gap_ahead = start[2] + ahead * rate[2] - below
        if gap_ahead <= 0:
            closing = (gap - gap_ahead) / max(ahead - t, 1e-9)
            return t + gap / closing, closing
        t, gap = ahead, gap_ahead
    return last, 0.0


@njit(cache=True, fastmath=True, error_model="numpy")
def _crossings(t: float, value: float, rate: float) -> tuple[float, float]:
    """When a coordinate is next a whole number, and how often after that."""
    step, share = 1 / max(abs(rate), 1e-12), value - np.floor(value)
    return t + step * (1 - share if rate >= 0 else share), step


@njit(cache=True)
def _strike_ground(
    heights: np.ndarray, starts: np.ndarray, rate: tuple[float, float, float], ranges: np.ndarray
) -> None:
    top = heights.max()
    for n in range(len(starts)):
        first = max((top - starts[n, 2]) / rate[2], 0.0)
        if first < ranges[n]:
            ranges[n] = ground_range(heights, (starts[n, 0], starts[n, 1], starts[n, 2]), rate, first, ranges[n])[0]


def hills(rng: np.random.Generator, region: ArrayLike, relief_m: float, slope: float, cliff_m: float = 0.0) -> Terrain:
    """Hills about `relief_m` from valley to top, on a hillside of the given slope, with an escarpment across it."""
    low, high = np.asarray(region, float)
    counts = np.ceil((high - low) / CELL_M).astype(int) + 1
    xy = np.moveaxis(np.indices(tuple(counts)), 0, -1) * CELL_M - (high - low) / 2
    lengths = np.geomspace(420.0, 14.0, 14)
    waves = xy @ (heading(rng.uniform(0, 2 * np.pi, len(lengths))) * 2 * np.pi / lengths[:, None]).T
    heights = np.sin(waves + rng.uniform(0, 2 * np.pi, len(lengths))) @ (0.3 * relief_m * (lengths / 420.0) ** 1.35)
    heights += slope * 120.0 * np.tanh(xy @ heading(rng.uniform(0, 2 * np.pi)) / 120.0)
    across = xy @ heading(rng.uniform(0, 2 * np.pi)) + rng.uniform(-40, 40) + 6.0 * np.sin(waves[..., 5])
    heights += cliff_m / 2 * np.tanh(across / rng.uniform(5.0, 12.0))
    return Terrain(low, CELL_M, heights - heights[counts[0] // 2, counts[1] // 2])


def heading(angle: ArrayLike) -> np.ndarray:
    """Unit vectors (..., 2) at angles from x."""
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def on_ground(ground: Ground, xy: ArrayLike) -> np.ndarray:
    """Points (..., 3) on the ground at (..., 2)."""
    xy = np.asarray(xy, float)
    return np.concatenate([xy, np.reshape(ground(xy.reshape(-1, 2)), (*xy.shape[:-1], 1))], axis=-1)
