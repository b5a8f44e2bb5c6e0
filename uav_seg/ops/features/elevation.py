"""EMPower-Net's elevation histogram: what lies above and below each voxel in its own column."""

import numpy as np
from numba import njit

from uav_seg.ops.voxels.grid import WEIGHT
from uav_seg.ops.voxels.pyramid import REACH_CELLS, Level
from uav_seg.runtime.simd import LANES, aligned_empty, load, prefetch, sqrt, store

# In cells from the voxel. Bins widen with distance, so that 11 of them do the work of the paper's 60.
NEAR = 16
BIN_EDGES = np.array([-4 * REACH_CELLS, 1 - NEAR, -7, -3, -1, 0, 1, 2, 4, 8, NEAR, 4 * REACH_CELLS])
BINS = len(BIN_EDGES) - 1

# For each step in z from -NEAR to NEAR, a vector with a one at its bin. The bins are the vector's last numbers.
_BIN_OF_STEP = np.eye(LANES, dtype=np.float32)[np.digitize(np.arange(-NEAR, NEAR + 1), BIN_EDGES) - 1 - BINS]


def elevation_features(level: Level, scale: float) -> np.ndarray:
    """(V, LANES) float32: zeros, and then the fourth root of `scale` times the number of finest voxels in each bin."""
    bits = len(level.cells).bit_length()
    keys, voxels = np.empty(len(level.cells), np.int64), np.empty((len(level.cells), 2), np.int32)
    _describe_columns(level.cells, level.moments, bits, keys, voxels)
    keys.sort()
    out = aligned_empty(len(keys), LANES)
    _count_bins(keys, bits, voxels, _BIN_OF_STEP, scale, out)
    return out


@njit(cache=True, nogil=True)
def _describe_columns(cells: np.ndarray, moments: np.ndarray, bits: int, keys: np.ndarray, voxels: np.ndarray) -> None:
    """A key is a voxel's column, and in the low bits its row: in Morton order, the rows of a column rise with z.

    `voxels` gets each one's z and weight, which so stay in the cache when they are read column by column.
    """
    west = south = REACH_CELLS
    north = -REACH_CELLS
    for i in range(len(cells)):
        west, south, north = min(west, cells[i, 0]), min(south, cells[i, 1]), max(north, cells[i, 1])
    for i in range(len(cells)):
        x, y = cells[i, 0] - west, cells[i, 1] - south
        keys[i] = (((x >> 4) * (north - south + 1) + y) << 4 | x & 15) << bits | i  # in strips, to stay in the cache
        voxels[i, 0], voxels[i, 1] = cells[i, 2], moments[i, WEIGHT]


@njit(cache=True, nogil=True)
def _count_bins(
    keys: np.ndarray, bits: int, voxels: np.ndarray, bin_of_step: np.ndarray, scale: float, out: np.ndarray
) -> None:
    z, weight = np.empty(len(keys), np.int64), np.empty(len(keys), np.float32)
    rows = (1 << bits) - 1
    start = 0
    while start < len(keys):
        count, below, above = 0, 0.0, 0.0
        while start + count < len(keys) and keys[start + count] >> bits == keys[start] >> bits:
            row, later = keys[start + count] & rows, keys[min(start + count + 64, len(keys) - 1)] & rows
            prefetch(voxels, later, 0)
            prefetch(out, later, 0)
            z[count], weight[count] = voxels[row, 0], voxels[row, 1]
            above += weight[count]
            count += 1
        low = high = 0
        for i in range(count):  # going up the column, the near voxels are a window that only rises
            while z[low] <= z[i] - NEAR:
                below += weight[low]
                low += 1
            while high < count and z[high] < z[i] + NEAR:
                above -= weight[high]
                high += 1
            bins = load(bin_of_step, 0, 0) * below + load(bin_of_step, 2 * NEAR, 0) * above
            for j in range(low, high):
                bins = bins + load(bin_of_step, z[j] - z[i] + NEAR, 0) * weight[j]
            store(out, keys[start + i] & rows, 0, sqrt(sqrt(bins * scale)))
        start += count
