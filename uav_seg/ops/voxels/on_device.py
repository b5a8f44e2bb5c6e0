"""A voxel pyramid and its features in PyTorch operations, for a GPU.

They are what the CPU's kernels give in `pyramid.py` and `description.py`, whose formulas they share.
"""

import torch
from torch import Tensor
from torch.nn import functional

from uav_seg.ops.features.elevation import BIN_EDGES
from uav_seg.ops.features.heights import height_feature, surfaces
from uav_seg.ops.features.shape import shape_of
from uav_seg.ops.tables import Constant
from uav_seg.ops.voxels.grid import WEIGHT
from uav_seg.ops.voxels.pyramid import OFFSETS, REACH_CELLS, morton_code
from uav_seg.ops.voxels.tensors import VoxelTensors, shift_moments, sum_rows

# Keys sort cells by x, then y, then z. They are linear in the cells, so a step has a key too.
_KEY_OF_AXIS = (1 << 42, 1 << 21, 1)
_AXES, _STEPS, _EDGES = Constant(_KEY_OF_AXIS), Constant(OFFSETS @ _KEY_OF_AXIS), Constant(BIN_EDGES)


def describe(voxels: VoxelTensors, depth: int) -> tuple[list[tuple[Tensor, Tensor, Tensor, Tensor]], Tensor]:
    """Each level's features, neighbours, parents and cells, and the given row that each finest voxel came from."""
    middle = voxels.cells.T.sort().values[:, len(voxels) // 2]
    cells = (voxels.cells - (middle >> depth << depth)).clip(-REACH_CELLS, REACH_CELLS)
    codes, order = morton_code(*cells.T).sort()
    cells = cells[order]
    moments = shift_moments(voxels.moments[order], cells)
    heights = _heights(moments[:, 1:4] * voxels.size_m)

    tables, shape_inputs = [], []
    for level in range(depth):
        neighbours, around, bins = _surroundings(cells, moments)
        shape_inputs.append((around, moments, cells, moments.new_full((len(cells),), 0.5**level)))
        codes, parent = (codes >> 3).unique_consecutive(return_inverse=True)
        tables.append(((bins * 0.25**level).float() ** 0.25, neighbours, parent, cells))
        cells = cells.new_empty(len(codes), 3).index_copy_(0, parent, cells >> 1)
        moments = sum_rows(moments, parent, len(codes))

    # All levels at once: the formula is hundreds of small operations, each of which costs a launch.
    around, moments, cells, scale = map(torch.cat, zip(*shape_inputs, strict=True))
    shapes = torch.stack(shape_of(around.T.contiguous(), moments.T.contiguous(), cells.T, scale), 1).float()
    levels = zip(shapes.split([len(cells) for *_, cells in tables]), tables, strict=True)
    return [
        (torch.cat([shape, bins] if level else [shape, bins, heights], 1), neighbours, parent, cells)
        for level, (shape, (bins, neighbours, parent, cells)) in enumerate(levels)
    ], order


def _surroundings(cells: Tensor, moments: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The neighbours, the sum of their moments, and the elevation histogram."""
    keys = (cells * _AXES.beside(cells)).sum(1, keepdim=True)
    ordered, order = keys[:, 0].sort()
    wanted = keys + _STEPS.beside(keys)
    found = torch.searchsorted(ordered[:-1], wanted)
    neighbours = torch.where(ordered[found] == wanted, order[found], -1)
    around = functional.embedding_bag(neighbours + 1, functional.pad(moments, (0, 0, 1, 0)), mode="sum")
    below = functional.pad(moments[order, WEIGHT].cumsum(0), (1, 0))
    bins = below[torch.searchsorted(ordered, keys + _EDGES.beside(keys))].diff(dim=1)
    return neighbours.int(), around, bins


def _heights(xyz: Tensor) -> Tensor:
    square, z = xyz[:, :2].floor().long(), xyz[:, 2].float()
    square = square - square.amin(0)
    rows, columns = (square.amax(0) + 1).tolist()
    index = square[:, 0] * columns + square[:, 1]
    low, high = (
        z.new_full((rows * columns,), start).scatter_reduce_(0, index, z, extreme).view(rows, columns)
        for start, extreme in ((torch.inf, "amin"), (-torch.inf, "amax"))
    )
    return height_feature(z[:, None] - torch.stack(surfaces(low, high, _erosion, torch.where), -1).flatten(0, 1)[index])


def _erosion(raster: Tensor, radius: int) -> Tensor:
    along = functional.max_pool2d(-raster[None], (1, 2 * radius + 1), 1, (0, radius))
    return -functional.max_pool2d(along, (2 * radius + 1, 1), 1, (radius, 0))[0]
