"""`empower-lite`: EMPower-Net's elevation histogram and multi-resolution context, as a U-Net on a voxel pyramid."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from uav_seg.models.catalogue import LITE_TILE_VOXELS, LiteSettings
from uav_seg.models.chunks import in_chunks
from uav_seg.models.features import LevelInput, describe, join, joined_order
from uav_seg.models.network import Network
from uav_seg.ops.features.description import COARSE_FEATURES, FINEST_FEATURES
from uav_seg.ops.layers.sparse import convolve, max_pool
from uav_seg.ops.voxels.tensors import VoxelTensors


class Block(nn.Module):
    """A depthwise convolution over the 27 neighbours, normalised, then a residual MLP."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.taps = nn.Parameter(0.1 * torch.randn(27, width) + (torch.arange(27) == 13)[:, None])
        self.bias = nn.Parameter(torch.zeros(width))
        self.expand = nn.Linear(width, 2 * width)
        self.reduce = nn.Linear(2 * width, width)

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        def changed(rows: slice) -> Tensor:
            mixed = convolve(x, neighbours[rows], self.taps, self.bias)
            return x[rows] + self.reduce(self.expand(mixed).relu_())

        return by_rows(changed, x)


class EmpowerLite(Network):
    name = "empower-lite"
    settings_type = LiteSettings
    settings: LiteSettings
    tile_voxels = LITE_TILE_VOXELS

    def __init__(self, settings: LiteSettings) -> None:
        super().__init__(settings)
        widths = settings.widths
        self.stem = nn.Sequential(
            nn.Linear(FINEST_FEATURES, 2 * widths[0]), nn.ReLU(inplace=True), nn.Linear(2 * widths[0], widths[0])
        )
        self.down = nn.ModuleList(nn.Linear(fine + COARSE_FEATURES, coarse) for fine, coarse in pairwise(widths))
        self.encoders = nn.ModuleList(
            nn.ModuleList(Block(width) for _ in range(count))
            for width, count in zip(widths, settings.blocks, strict=True)
        )
        self.up = nn.ModuleList(nn.Linear(coarse, fine) for fine, coarse in pairwise(widths))
        self.decoders = nn.ModuleList(Block(width) for width in widths[:-1])
        self.head = nn.Linear(widths[0], len(self.scheme))

    def prepare(self, tiles: Sequence[VoxelTensors]) -> tuple[list[LevelInput], Tensor]:
        pyramids = [describe(tile, len(self.settings.widths)) for tile in tiles]
        return join([pyramid.levels for pyramid in pyramids]), joined_order(pyramids)

    def forward(self, levels: list[LevelInput]) -> Tensor:
        x = by_rows(lambda rows: self.stem(levels[0].features[rows]), levels[0].features)
        skips = []
        for depth, level in enumerate(levels):
            if depth:
                skips.append(x)
                x = _go_down(self.down[depth - 1], x, levels[depth - 1].parent, level.features)
            for block in self.encoders[depth].children():
                x = block(x, level.neighbours)
        for depth in reversed(range(len(skips))):
            x = _go_up(self.up[depth], x, levels[depth].parent, skips.pop())
            x = self.decoders[depth](x, levels[depth].neighbours)
        return by_rows(lambda rows: self.head(x[rows]), x)


def _go_down(layer: nn.Module, fine: Tensor, parent: Tensor, features: Tensor) -> Tensor:
    pooled = max_pool(fine, parent, len(features))
    return by_rows(lambda rows: layer(torch.cat([pooled[rows], features[rows]], 1)), features)


def _go_up(layer: nn.Module, coarse: Tensor, parent: Tensor, skip: Tensor) -> Tensor:
    context = by_rows(lambda rows: layer(coarse[rows]), coarse)
    return by_rows(lambda rows: context.index_select(0, parent[rows]).add_(skip[rows]), skip)


def by_rows(step: Callable[[slice], Tensor], like: Tensor) -> Tensor:
    """`step` of all the rows that `like` has, as float32."""
    return in_chunks(lambda rows: step(rows).float(), like)
