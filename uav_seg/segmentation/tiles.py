"""Overlapping tiles, so that memory is bounded and empty land costs nothing.

Land is counted in squares, and a tile is a box of squares. Tiles can so be cut without the voxels at hand.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from uav_seg.ops.voxels.grid import Voxels, number_cells

SQUARE_M = 10.0
OVERLAP_M = 20.0
OVERLAP_SQUARES = int(OVERLAP_M / SQUARE_M)
MOST_VOXELS = 300_000
SMALLEST_SIDE_M = 60.0  # below this, cutting adds more overlap than it saves
LONGEST_SIDE_M = 2048.0
MOST_AREA_PER_VOXEL_M2 = 16.0  # the height rasters cost by area, so tiles that are mostly empty are cut too
LEAST_BATCH_VOXELS = 10_000  # smaller tiles share a pass through the network
MOST_BATCH_TILES = 256
WIDEST_GAP_M = 80.0  # no feature of a voxel reaches so far
LONGEST_CLOSED_SIDE_M = 60_000.0  # within it, a pyramid's moments keep their precision

Batched = TypeVar("Batched")


@dataclass(frozen=True)
class Box:
    low: np.ndarray  # (2,) the first square that it owns, in x and y
    high: np.ndarray  # (2,) the last
    voxels: int  # with those of its overlap


@dataclass(frozen=True)
class Tile:
    rows: np.ndarray  # (T,) the voxels that the network sees
    own: np.ndarray  # (T,) bool, those that take their label from this tile


def sort_by_square(voxels: Voxels) -> tuple[np.ndarray, np.ndarray]:
    """The occupied squares, and the order that puts the voxels into them.

    Squares are (4, S) int64, sorted by x and then y: x, y, the count of voxels, and the place of the first.
    """
    corners = voxels.cells * (voxels.size_m, voxels.size_m, 0.0)
    square_of_voxel, first = number_cells(corners, SQUARE_M)
    squares, rank = _tally(np.floor(corners[first, :2].T / SQUARE_M).astype(np.int64), np.bincount(square_of_voxel))
    rank = rank.astype(np.min_scalar_type(len(rank)))  # NumPy sorts 16-bit integers in linear time
    return squares, np.argsort(rank[square_of_voxel], kind="stable")


def add_squares(parts: list[np.ndarray]) -> np.ndarray:
    joined = np.hstack(parts)
    return _tally(joined[:2], joined[2])[0]


def tile_of(box: Box, squares: np.ndarray) -> Tile:
    """The box's rows among voxels that are sorted by square."""
    low, high = box.low - OVERLAP_SQUARES, box.high + OVERLAP_SQUARES
    strip = squares[:, slice(*np.searchsorted(squares[0], (low[0], high[0] + 1)))]
    seen = strip[:, _within(strip, low, high)]
    counts, starts = seen[2:]
    rows = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return Tile(rows, np.repeat(_within(seen, box.low, box.high), counts))


def cut_boxes(squares: np.ndarray, most_voxels: int, scattered: bool = False) -> Iterator[Box]:
    """Every occupied square lies in one box. With `scattered`, a box of few voxels may span any distance: cutting it
    down to land that is full would make a tile of each point. It must go through `close_gaps`."""
    # A small survey is cut finer: it gives several cores work, and touching fresh memory costs it more than overlap.
    most_voxels = int(np.clip(squares[2].sum() / 3, min(most_voxels, MOST_VOXELS), most_voxels))
    pending = [(squares[:3], squares[:3])] if squares.size else []
    while pending:
        own, near = pending.pop()
        low, high = own[:2].min(axis=1), own[:2].max(axis=1)
        near = near[:, _within(near, low - OVERLAP_SQUARES, high + OVERLAP_SQUARES)]
        sides_m, voxels = (high - low + 1) * SQUARE_M, int(near[2].sum())
        empty = sides_m.prod() > max(MOST_AREA_PER_VOXEL_M2 * voxels, (4 * SMALLEST_SIDE_M) ** 2)
        axis = sides_m.argmax()
        too_wide = empty or sides_m[axis] > LONGEST_SIDE_M
        if too_wide and scattered and voxels <= LEAST_BATCH_VOXELS:
            steps_m = np.diff(np.sort(near[:2]) * SQUARE_M)
            too_wide = steps_m.clip(max=WIDEST_GAP_M).sum(axis=1).max() > LONGEST_CLOSED_SIDE_M
        if too_wide:
            cut = (low[axis] + high[axis]) // 2
        elif voxels > most_voxels and sides_m[axis] > SMALLEST_SIDE_M:
            before = np.cumsum(np.bincount(own[axis] - low[axis], own[2]))
            cut = low[axis] + np.abs(before[:-1] - before[-1] / 2).argmin()
        else:
            yield Box(low, high, voxels)
            continue
        pending += [(own[:, own[axis] > cut], near), (own[:, own[axis] <= cut], near)]


def cut_tiles(voxels: Voxels, most_voxels: int = MOST_VOXELS, scattered: bool = False) -> Iterator[Tile]:
    """Every voxel is owned by one tile, which also holds all voxels within OVERLAP_M of it in x and y."""
    squares, order = sort_by_square(voxels)
    for box in cut_boxes(squares, most_voxels, scattered):
        tile = tile_of(box, squares)
        yield Tile(order[tile.rows], tile.own)


def close_gaps(voxels: Voxels, step: int) -> Voxels:
    """The voxels with wide empty strips between them narrowed, each by a whole number of `step` cells."""
    gap, cells = round(WIDEST_GAP_M / voxels.size_m), voxels.cells
    for axis in (0, 1):
        if np.ptp(cells[:, axis]) * voxels.size_m > LONGEST_SIDE_M + 2 * OVERLAP_M:
            places, place_of_voxel = np.unique(cells[:, axis], return_inverse=True)
            spare = (np.diff(places, prepend=places[0]) - gap).clip(min=0) // step * step
            cells = cells.copy()
            cells[:, axis] -= np.cumsum(spare)[place_of_voxel]
    return replace(voxels, cells=cells)


def in_batches(tiles: Iterable[Batched], voxels_in: Callable[[Batched], int]) -> Iterator[list[Batched]]:
    batch, voxels = [], 0
    for tile in tiles:
        batch.append(tile)
        voxels += voxels_in(tile)
        if voxels >= LEAST_BATCH_VOXELS or len(batch) == MOST_BATCH_TILES:
            yield batch
            batch, voxels = [], 0
    if batch:
        yield batch


def _within(squares: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    x, y = squares[:2]
    return (x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1])


def _tally(xy: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct squares, and the place of each given one among them."""
    # Complex numbers sort by their first part and then their second, and two far squares would not fit one integer.
    _, first, rank = np.unique(xy[0] + 1j * xy[1], return_index=True, return_inverse=True)
    totals = np.bincount(rank, counts).astype(np.int64)
    return np.vstack([xy[:, first], totals, np.cumsum(totals) - totals]), rank
