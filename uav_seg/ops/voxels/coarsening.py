"""Voxels merged into larger ones, as if their points had been voxelised at the larger size."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from uav_seg.ops import tables
from uav_seg.ops.voxels.grid import MOMENTS, POINTS, WEIGHT, voxelise
from uav_seg.ops.voxels.tensors import VoxelTensors, distinct_rows, mean_moments, shift_moments, sum_rows


def coarsen(voxels: VoxelTensors, stride: int) -> tuple[VoxelTensors, Tensor]:
    """Voxels `stride` times as wide, and the one that holds each of the given voxels."""
    cells, moments, parent = (_by_kernels if tables.has_kernels(voxels.cells) else _batched)(voxels, stride)
    return VoxelTensors(stride * voxels.size_m, cells, moments), parent


def _batched(voxels: VoxelTensors, stride: int) -> tuple[Tensor, ...]:
    cells, parent = distinct_rows(voxels.cells // stride)
    moments = shift_moments(voxels.moments, voxels.cells % stride)
    moments[:, 1:4] /= stride
    moments[:, 4:POINTS] /= stride**2
    return cells, mean_moments(sum_rows(moments[:, :POINTS] * moments[:, POINTS:], parent, len(cells))), parent


def _by_kernels(voxels: VoxelTensors, stride: int) -> tuple[Tensor, ...]:
    small, moments = tables.tables(voxels.cells, voxels.moments)
    cells = small // stride
    large, parent = voxelise(cells - cells[:1], 1.0)
    merged = _merged(moments, small - cells * stride, parent, len(large), stride)
    return tuple(map(torch.from_numpy, (large.cells + cells[:1], merged, parent)))


@njit(cache=True, nogil=True)
def _merged(moments: np.ndarray, corners: np.ndarray, parent: np.ndarray, parents: int, stride: int) -> np.ndarray:
    sums = np.zeros((parents, MOMENTS))
    for i in range(len(moments)):
        above, count = parent[i], moments[i, POINTS]
        sums[above, POINTS] += count
        for a in range(3):
            sums[above, 1 + a] += count * (moments[i, 1 + a] + corners[i, a]) / stride
        for column, (a, b) in enumerate(((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))):
            shift = corners[i, a] * (moments[i, 1 + b] + corners[i, b]) + corners[i, b] * moments[i, 1 + a]
            sums[above, 4 + column] += count * (moments[i, 4 + column] + shift) / stride**2
    means = np.empty((parents, MOMENTS), np.float32)
    for v in range(parents):
        for column in range(MOMENTS):
            means[v, column] = sums[v, column] / sums[v, POINTS]
        means[v, WEIGHT], means[v, POINTS] = 1, sums[v, POINTS]
    return means
