"""What the networks are given: features and neighbours for each level of a voxel pyramid."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from uav_seg.ops import tables
from uav_seg.ops.features.description import level_features
from uav_seg.ops.voxels import on_device
from uav_seg.ops.voxels.pyramid import build_pyramid
from uav_seg.ops.voxels.tensors import VoxelTensors


@dataclass(frozen=True)
class LevelInput:
    features: Tensor  # (V, FINEST_FEATURES or COARSE_FEATURES) float32
    neighbours: Tensor  # (V, 27) int32
    parent: Tensor  # (V,) int64


@dataclass(frozen=True)
class Pyramid:
    """One tile, from its finest level to its coarsest."""

    levels: list[LevelInput]
    cells: list[Tensor]  # (V, 3) int64, from an origin near the tile's middle
    order: Tensor  # the tile's row that each finest voxel came from


def describe(voxels: VoxelTensors, depth: int) -> Pyramid:
    """On the voxels' device."""
    levels, order = (_by_kernels if tables.has_kernels(voxels.cells) else on_device.describe)(voxels, depth)
    return Pyramid([LevelInput(*level[:3]) for level in levels], [level[3] for level in levels], order)


def joined_order(tiles: Sequence[Pyramid]) -> Tensor:
    """`order`, for the tiles laid end to end."""
    return torch.cat(end_to_end([tile.order for tile in tiles], [len(tile.order) for tile in tiles]))


def end_to_end(rows: Sequence[Tensor], lengths: Sequence[int]) -> list[Tensor]:
    """Row numbers of tables with these `lengths`, as row numbers of those tables laid end to end."""
    return [part + start if start else part for part, start in zip(rows, accumulate(lengths, initial=0), strict=False)]


def join(tiles: Sequence[list[LevelInput]]) -> list[LevelInput]:
    """Several tiles as one input, in which they do not see each other.

    Idle voxels follow theirs, up to a round number: PyTorch compiles a bfloat16 kernel for each new matrix size.
    """
    joined: list[LevelInput] = []
    counts_above = [0] * len(tiles)
    for parts in reversed(list(zip(*tiles, strict=True))):
        counts = [len(part.parent) for part in parts]
        step = max(256, 1 << max(sum(counts).bit_length() - 4, 0))
        idle = step - sum(counts) % step
        features = _padded([part.features for part in parts], idle, 0)
        neighbours = _padded([part.neighbours for part in parts], idle, -1)
        parent = _padded(end_to_end([part.parent for part in parts], counts_above), idle, sum(counts_above))
        for start, end in pairwise(accumulate(counts)):
            neighbours[start:end].add_(neighbours[start:end] >= 0, alpha=start)
        joined.insert(0, LevelInput(features, neighbours, parent))
        counts_above = counts
    return joined


def _by_kernels(voxels: VoxelTensors, depth: int) -> tuple[list[tuple[Tensor, ...]], Tensor]:
    levels, order = build_pyramid(voxels.arrays(), depth)
    arrays = ((level_features(level, voxels.size_m), level.neighbours, level.parent, level.cells) for level in levels)
    return [tuple(map(torch.from_numpy, level)) for level in arrays], torch.from_numpy(order)


def _padded(parts: list[Tensor], rows: int, value: int) -> Tensor:
    padding = parts[0].new_full((rows, *parts[0].shape[1:]), value)
    return torch.cat([*parts, padding])
