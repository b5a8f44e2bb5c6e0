"""Voxels as the points that EMPower-Net and PointNet++ work on, and the sparser samples of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from uav_seg.models.features import describe, end_to_end, joined_order
from uav_seg.ops.features.description import COARSE_FEATURES, FINEST_FEATURES
from uav_seg.ops.neighbours.search import PointIndex, index_points
from uav_seg.ops.voxels.tensors import VoxelTensors, divide

BLOCK_M = 32.0  # the side of a square that stands for one of the papers' samples
HIGHEST_BLOCKS = 8.0  # so that a stray point's height stays in the range that was learned
COORDINATE_FEATURES = 4


@dataclass(frozen=True)
class PointInput:
    """Tiles laid end to end, then repeats of the first rows up to a round number (see `joined`)."""

    sizes: tuple[int, ...]  # the number of points in each tile
    xyz: Tensor  # (N, 3) float32, in voxels from one of its tile's cells
    block: Tensor  # (N,) int64, the square of BLOCK_M that holds it; no two tiles share one
    height: Tensor  # (N,) float32, in BLOCK_M above that square's lowest point
    features: list[Tensor]  # of the points, then of ever larger cells
    parents: list[Tensor]  # (rows,) int64: for each of those but the last, the row of the next that holds it

    def index_tiles(self) -> list[PointIndex]:
        return [index_points(xyz) for xyz in self.xyz[: sum(self.sizes)].split(list(self.sizes))]


@dataclass(frozen=True)
class Sample:
    """Some of the points of the level before."""

    rows: Tensor  # (M,) int64, in that level
    xyz: Tensor  # (M, 3)
    tiles: list[PointIndex]
    nearest: Tensor  # (N, K) int32: for each point of the level before, its nearest in this one
    weights: Tensor  # (N, K) float32, by inverse distance; a row sums to one


def feature_widths(descriptor_levels: int) -> list[int]:
    if not descriptor_levels:
        return [COORDINATE_FEATURES]
    return [FINEST_FEATURES, *[COARSE_FEATURES] * (descriptor_levels - 1)]


def describe_points(tiles: Sequence[VoxelTensors], descriptor_levels: int) -> tuple[PointInput, Tensor]:
    """As Network.prepare. The features are the papers' coordinates, or that many levels of `empower-lite`'s input."""
    pyramids = [describe(tile, max(descriptor_levels, 1)) for tile in tiles]
    placed = (_place(tile[pyramid.order]) for tile, pyramid in zip(tiles, pyramids, strict=True))
    xyz, block, coordinates = zip(*placed, strict=True)
    levels = list(zip(*(pyramid.levels[:descriptor_levels] for pyramid in pyramids), strict=True))
    inputs = PointInput(
        tuple(map(len, xyz)),
        joined(xyz),
        joined(block, [int(part.max()) + 1 for part in block]),
        joined([part[:, 2] for part in coordinates]),
        [joined([part.features for part in level]) for level in levels] or [joined(coordinates)],
        [
            joined([part.parent for part in level], [len(part.features) for part in above])
            for level, above in pairwise(levels)
        ],
    )
    return inputs, joined_order(pyramids)


def _place(voxels: VoxelTensors) -> tuple[Tensor, Tensor, Tensor]:
    """Centroids, their blocks, and x, y and z within the block with the normalised elevation."""
    cells, side = voxels.cells, round(BLOCK_M / voxels.size_m)
    xyz = (cells - cells[len(cells) // 2]).float() + voxels.moments[:, 1:4]
    squares = divide(cells[:, :2].double(), side).floor().long()
    x, y = (squares - squares[0]).T
    runs, run = (x * 2**32 + y).unique_consecutive(return_inverse=True)  # neighbours follow each other, so runs are few
    block = runs.unique(return_inverse=True)[1][run]

    def of_block(values: Tensor, extreme: str) -> Tensor:
        return values.new_zeros(len(runs)).scatter_reduce(0, block, values, extreme, include_self=False)[block]

    height = xyz[:, 2] - of_block(xyz[:, 2], "amin")
    upward = torch.stack([(height / side).clamp(max=HIGHEST_BLOCKS), height / (of_block(height, "amax") + 1)], 1)
    return xyz, block, torch.cat([(cells[:, :2] - squares * side) / side - 0.5, upward], 1)


def sample_levels(
    xyz: Tensor, tiles: list[PointIndex], strides: Sequence[int], neighbours: int, power: int
) -> list[Sample]:
    """Each level keeps one in `stride` points of the one before, by farthest point sampling."""
    # Sampling a sample again gives its first points, so one pass serves every level.
    picks = [tile.farthest(math.ceil(len(tile.xyz) / strides[0])) for tile in tiles] if strides else []
    before = [torch.arange(len(tile.xyz), device=xyz.device) for tile in tiles]
    samples = []
    for stride in strides:
        kept = [pick[: math.ceil(len(rows) / stride)].sort().values for pick, rows in zip(picks, before, strict=True)]
        rows = [torch.searchsorted(*pair) for pair in zip(before, kept, strict=True)]
        sparse = [index_points(tile.xyz[part]) for tile, part in zip(tiles, rows, strict=True)]
        all_rows = joined(rows, [len(part) for part in before])
        sparse_xyz, nearest = xyz[all_rows], nearest_in_tiles(sparse, tiles, neighbours)
        # A voxel is added to each distance, or a point that was kept would hear nothing from its neighbours.
        weights = (offsets_to(sparse_xyz, nearest, xyz).norm(dim=2) + 1) ** -power
        samples.append(Sample(all_rows, sparse_xyz, sparse, nearest, weights / weights.sum(1, keepdim=True)))
        xyz, tiles, before = sparse_xyz, sparse, kept
    return samples


def nearest_in_tiles(
    tiles: list[PointIndex], queries: list[PointIndex], count: int, radius: float = math.inf
) -> Tensor:
    found = [tile.nearest(query, count, radius) for tile, query in zip(tiles, queries, strict=True)]
    return joined(found, [len(tile.xyz) for tile in tiles])


def offsets_to(xyz: Tensor, rows: Tensor, centres: Tensor) -> Tensor:
    """(M, K, 3), from each of the M centres to its `rows` of xyz."""
    return xyz.index_select(0, rows.flatten()).view(*rows.shape, 3).sub_(centres[:, None])


def joined(parts: Sequence[Tensor], targets: Sequence[int] = ()) -> Tensor:
    """The tiles' rows as one tensor. If they are row numbers, `targets` holds the lengths of what they point into.

    The first rows follow again, up to a round number: PyTorch compiles a bfloat16 kernel for each new matrix size.
    """
    if targets:
        parts = end_to_end(parts, targets)
    total = sum(map(len, parts))
    spare = -total % max(16, 1 << max(total.bit_length() - 5, 0))
    repeats, rest = divmod(spare, len(parts[0]))
    return torch.cat([*parts, *[parts[0]] * repeats, parts[0][:rest]])
