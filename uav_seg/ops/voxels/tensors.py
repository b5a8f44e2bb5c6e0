"""Voxels as tensors, so that a cloud on a GPU is voxelised there and stays there."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from uav_seg.ops.voxels.grid import POINTS, Voxels


@dataclass(frozen=True)
class VoxelTensors:
    """The fields of `Voxels`, on any device."""

    size_m: float
    cells: Tensor
    moments: Tensor

    @classmethod
    def of(cls, voxels: Voxels, device: torch.device | None = None) -> "VoxelTensors":
        arrays = (np.require(array, requirements=["C", "WRITEABLE"]) for array in (voxels.cells, voxels.moments))
        return cls(voxels.size_m, *(torch.from_numpy(array).to(device) for array in arrays))

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Tensor) -> "VoxelTensors":
        return VoxelTensors(self.size_m, self.cells.index_select(0, rows), self.moments.index_select(0, rows))

    @property
    def centres(self) -> Tensor:
        return (self.cells.double() + self.moments[:, 1:4]) * self.size_m

    def arrays(self) -> Voxels:
        """Of voxels on the CPU, for its kernels."""
        return Voxels(self.size_m, self.cells.numpy(), self.moments.numpy())


def voxelise_tensor(xyz: Tensor, size_m: float) -> tuple[VoxelTensors, Tensor]:
    """As `voxelise`, for at least one point. They are float64, and within FARTHEST_M."""
    scaled = divide(xyz, size_m)
    corners = scaled.floor()
    cells, voxel_of_point = distinct_rows(corners.long())
    local, ones = scaled - corners, torch.ones_like(xyz[:, :1])
    sums = sum_rows(torch.cat([ones, local, _products(local)], 1), voxel_of_point, len(cells))
    return VoxelTensors(size_m, cells, mean_moments(sums)), voxel_of_point


def divide(values: Tensor, by: float) -> Tensor:
    """A GPU multiplies by a plain number's reciprocal, which puts a point on a cell's face into the wrong cell."""
    return values / values.new_full((1,), by)


def distinct_rows(cells: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of an int64 table, in order, and each given row's place among them."""
    corners = torch.stack(cells.aminmax(dim=0))
    spans = [high - low + 1 for low, high in corners.T.tolist()]
    if math.prod(spans) >= 2**63:
        return cells.unique(dim=0, return_inverse=True)
    keys, *others = (cells - corners[0]).T  # one number a row sorts many times as fast
    for column, span in zip(others, spans[1:], strict=True):
        keys = column.add(keys, alpha=span)
    keys, place = keys.unique(return_inverse=True)
    return cells.new_empty(len(keys), len(spans)).index_copy_(0, place, cells), place


def sum_rows(values: Tensor, rows: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).index_add_(0, rows, values)


def mean_moments(sums: Tensor) -> Tensor:
    """The moments of voxels, from the sums over their points of the columns before POINTS."""
    return torch.cat([sums / sums[:, :1], sums[:, :1]], 1).float()


def shift_moments(moments: Tensor, by: Tensor) -> Tensor:
    """As float64, for points that are moved `by` (V, 3) cells."""
    moments = moments.double()
    mean, moved = moments[:, 1:4], moments[:, 1:4] + by
    second = moments[:, 4:POINTS] - _products(mean) + _products(moved)
    return torch.cat([moments[:, :1], moved, second, moments[:, POINTS:]], 1)


def _products(xyz: Tensor) -> Tensor:
    """xx, yy, zz, xy, xz and yz."""
    return torch.cat([xyz * xyz, xyz[:, :1] * xyz[:, 1:], xyz[:, 1:2] * xyz[:, 2:]], 1)
