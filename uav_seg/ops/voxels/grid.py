"""Points gathered into cubic cells, in time that does not depend on how far apart they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from uav_seg.runtime.simd import prefetch

# Beyond this a coordinate is a driver's stand-in for "no value", and its cell would not fit an integer.
FARTHEST_M = 1e12

# Columns of a row of moments: a weight, that weight times x, y, z and xx, yy, zz, xy, xz, yz, and a count of points.
WEIGHT, POINTS, MOMENTS = 0, 10, 11
BATCH = 128  # points whose slots of the hash table are fetched from memory at once


@dataclass(frozen=True)
class Voxels:
    """Occupied cells of a grid that has a corner at the frame's origin, whatever the cloud."""

    size_m: float
    cells: np.ndarray  # (V, 3) int64
    moments: np.ndarray  # (V, MOMENTS) float32, in cells from the cell's low corner; the weight is 1

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def centres(self) -> np.ndarray:
        """(V, 3) float64 metres: the mean of each voxel's points."""
        return (self.cells + self.moments[:, 1:4]) * self.size_m

    def __getitem__(self, rows: np.ndarray) -> "Voxels":
        return Voxels(self.size_m, self.cells.take(rows, axis=0), self.moments.take(rows, axis=0))


def voxelise(xyz: np.ndarray, size_m: float) -> tuple[Voxels, np.ndarray]:
    """The occupied voxels, and each point's voxel: -1 for a point that is not finite."""
    xyz = np.ascontiguousarray(xyz, np.float64)
    voxel_of_point, _, cells = _number_cells(xyz, size_m)
    return Voxels(size_m, cells, _mean_moments(xyz, size_m, voxel_of_point, cells)), voxel_of_point


def merge_voxels(parts: Sequence[Voxels]) -> tuple[Voxels, np.ndarray]:
    """The voxels of all the parts' points together, in order of appearance, and the row that each given one joins."""
    if len(parts) == 1:
        return parts[0], np.arange(len(parts[0]), dtype=np.int32)
    size_m = parts[0].size_m
    row, _, cells = _number_cells((np.concatenate([part.cells for part in parts]) + 0.5) * size_m, size_m)
    moments = np.zeros((len(cells), MOMENTS), np.float32)
    for part, rows in zip(parts, np.split(row, np.cumsum([len(part) for part in parts[:-1]])), strict=True):
        _blend(part.moments, rows, moments)
    return Voxels(size_m, cells, moments), row


def number_cells(xyz: np.ndarray, size_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cell, numbered in order of appearance or -1, and each cell's first point."""
    return _number_cells(np.ascontiguousarray(xyz, np.float64), size_m)[:2]


def first_in_cell(xyz: np.ndarray, size_m: float) -> np.ndarray:
    """Rising indices of the first finite point in each occupied cell."""
    return number_cells(xyz, size_m)[1]


def _number_cells(xyz: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's cell, and each cell's first point and coordinates."""
    bits = max(2 * len(xyz) - 1, 15).bit_length()
    # From NumPy, which asks for huge pages: they are several times cheaper to touch than Numba's.
    table, cell_of_point = np.full((1 << bits, 1), -1, np.int32), np.empty(len(xyz), np.int32)
    first, cells = np.empty(len(xyz), np.int64), np.empty((len(xyz), 3), np.int64)
    count = _hash_cells(xyz, size, bits, table, cell_of_point, first, cells)
    return cell_of_point, first[:count], cells[:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _hash_cells(
    xyz: np.ndarray,
    size: float,
    bits: int,
    table: np.ndarray,
    cell_of_point: np.ndarray,
    first: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Numbers cells in order of appearance with an open hash table, and counts them."""
    batch, count, last_slot = np.empty((BATCH, 4), np.int64), 0, np.uint64(len(table) - 1)
    for start in range(0, len(xyz), BATCH):
        points = xyz[start : start + BATCH]
        for i in range(len(points)):
            batch[i, 3] = -1
            if abs(points[i, 0]) < FARTHEST_M and abs(points[i, 1]) < FARTHEST_M and abs(points[i, 2]) < FARTHEST_M:
                x = batch[i, 0] = np.int64(np.floor(points[i, 0] / size))
                y = batch[i, 1] = np.int64(np.floor(points[i, 1] / size))
                z = batch[i, 2] = np.int64(np.floor(points[i, 2] / size))
                mixed = x * 0x2545F4914F6CDD1D + y * 0x5851F42D4C957F2D + z * 0x14057B7EF767814F
                batch[i, 3] = ((mixed ^ (mixed >> 29)) * 0x369DEA0F31A53F85 >> (64 - bits)) & (len(table) - 1)
                prefetch(table, batch[i, 3], 0)
        for i in range(len(points)):
            cell = -1
            if batch[i, 3] >= 0:
                x, y, z, slot = batch[i, 0], batch[i, 1], batch[i, 2], np.uint64(batch[i, 3])
                cell = table[slot, 0]
                while cell >= 0 and (cells[cell, 0] != x or cells[cell, 1] != y or cells[cell, 2] != z):
                    slot = (slot + np.uint64(1)) & last_slot
                    cell = table[slot, 0]
                if cell < 0:
                    cell = table[slot, 0] = count
                    cells[cell, 0], cells[cell, 1], cells[cell, 2] = x, y, z
                    first[cell] = start + i
                    count += 1
            cell_of_point[start + i] = cell
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def _mean_moments(xyz: np.ndarray, size: float, voxel_of_point: np.ndarray, cells: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(cells), MOMENTS))
    for i in range(len(xyz)):
        v = voxel_of_point[i]
        if v < 0:
            continue
        x, y, z = xyz[i, 0] / size - cells[v, 0], xyz[i, 1] / size - cells[v, 1], xyz[i, 2] / size - cells[v, 2]
        for column, term in enumerate((1.0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z)):
            sums[v, column] += term
    # Every voxel weighs the same, so that the shape of a neighbourhood does not follow the scanner's density.
    means = np.empty((len(cells), MOMENTS), np.float32)
    for v in range(len(cells)):
        for column in range(POINTS):
            means[v, column] = sums[v, column] / sums[v, WEIGHT]
        means[v, POINTS] = sums[v, WEIGHT]
    return means


@njit(cache=True, nogil=True, error_model="numpy")
def _blend(moments: np.ndarray, rows: np.ndarray, merged: np.ndarray) -> None:
    for i in range(len(rows)):
        v = rows[i]
        merged[v, POINTS] += moments[i, POINTS]
        share = moments[i, POINTS] / merged[v, POINTS]
        for column in range(POINTS):
            merged[v, column] += share * (moments[i, column] - merged[v, column])
