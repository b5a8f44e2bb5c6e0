"""Point Transformer V3 (Wu et al., 2024): a U-Net whose blocks attend within patches of a space-filling curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from uav_seg.models.catalogue import NetworkSettings
from uav_seg.models.chunks import in_chunks
from uav_seg.models.elevation_module import ELEVATION_KINDS, ElevationModule
from uav_seg.models.features import LevelInput, Pyramid, describe, join, joined_order
from uav_seg.ops.features.description import COARSE_FEATURES, FINEST_FEATURES
from uav_seg.ops.layers.patches import Patches, attend, cut_patches
from uav_seg.ops.layers.space_filling import CURVES
from uav_seg.ops.layers.sparse import convolve, max_pool
from uav_seg.ops.neighbours.search import index_points
from uav_seg.ops.voxels.tensors import VoxelTensors

CACHED_ROWS = 8192  # the hidden values of this many voxels stay in a CPU's cache
ED_WIDTHS = (128, 64, 32)
TALL_M = 30.0  # the unit of the heights that the ED module is given


@dataclass(frozen=True)
class BackboneSettings(NetworkSettings):
    """Tuples go from the finest level to the coarsest. The way up has no blocks at the coarsest."""

    widths: tuple[int, ...] = (48, 64, 96, 96, 96)
    blocks: tuple[int, ...] = (1, 1, 2, 1, 1)
    up_widths: tuple[int, ...] = (48, 64, 96, 96)
    up_blocks: tuple[int, ...] = (1, 1, 1, 1)
    patch_voxels: tuple[int, ...] = (32, 32, 64, 64, 64)
    head_width: int = 48  # a level has as many attention heads as fit its width, and at least one
    mlp_ratio: int = 2
    depthwise: bool = True  # the convolution that encodes position; false is PTv3's own, over all pairs of channels
    elevation: str = "none"  # or a kind of EMPower-Net's ED module, added to the input

    def __post_init__(self) -> None:
        super().__post_init__()
        depth, widths = len(self.widths), self.widths + self.up_widths
        if not 2 <= depth == len(self.blocks) == len(self.patch_voxels) <= 7:
            raise ValueError("widths, blocks and patch_voxels must each list the same 2 to 7 levels")
        if not len(self.up_widths) == len(self.up_blocks) == depth - 1:
            raise ValueError("up_widths and up_blocks must each list one level fewer than widths")
        if not all(1 <= n <= 1024 for n in (*widths, *self.patch_voxels, self.head_width)):
            raise ValueError("widths, up_widths, patch_voxels and head_width must be from 1 to 1024")
        if not all(1 <= n <= 16 for n in (*self.blocks, *self.up_blocks, self.mlp_ratio)):
            raise ValueError("blocks, up_blocks and mlp_ratio must be from 1 to 16")
        if any(width % self.heads(width) for width in widths):
            raise ValueError("each width must divide evenly among its attention heads; change head_width")
        if self.elevation not in ("none", *ELEVATION_KINDS):
            raise ValueError(f"elevation must be one of: none, {', '.join(ELEVATION_KINDS)}")

    def heads(self, width: int) -> int:
        return max(1, width // self.head_width)


@dataclass(frozen=True)
class Stage:
    level: LevelInput
    patches: list[Patches]  # the level's blocks take these in turn, on the way down and then on the way up


class DepthwiseEncoding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.taps = nn.Parameter(0.1 * torch.randn(27, width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.mix = nn.Linear(width, width)

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        return self.mix(convolve(x, neighbours, self.taps, self.bias))


class FullEncoding(nn.Module):
    """PTv3's xCPE."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.taps = nn.Linear(27 * width, width)
        self.mix = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        around = x[neighbours] * (neighbours >= 0)[..., None]
        return self.norm(self.mix(self.taps(around.flatten(1))))


class Block(nn.Module):
    """Position encoding, attention and an MLP, each added to its input. The norms' gains are left to the next layer."""

    def __init__(self, width: int, settings: BackboneSettings) -> None:
        super().__init__()
        self.heads = settings.heads(width)
        self.position = DepthwiseEncoding(width) if settings.depthwise else FullEncoding(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        self.expand = nn.Linear(width, settings.mlp_ratio * width)
        self.reduce = nn.Linear(settings.mlp_ratio * width, width)

    def forward(self, x: Tensor, neighbours: Tensor, patches: Patches) -> Tensor:
        if torch.is_grad_enabled():
            encoded = x + self.position(x, neighbours).to(x.dtype)
            return patches.scatter(self._transform(patches.gather(encoded), patches.bias))
        # Patches depend on nothing but the block's input, so a few at a time go through all of it within the cache.
        size = patches.rows.shape[1]

        def transformed(slots: slice) -> Tensor:
            rows = patches.rows.flatten()[slots]
            encoded = x.index_select(0, rows).add_(self.position(x, neighbours.index_select(0, rows)))
            return self._transform(encoded, patches.bias[slots.start // size : slots.stop // size])

        return patches.scatter(in_chunks(transformed, patches.rows.flatten(), rows=max(1, CACHED_ROWS // size) * size))

    def _transform(self, x: Tensor, bias: Tensor) -> Tensor:
        x = x + self.project(attend(self.qkv(_standardised(x)), bias, self.heads))
        return x + self.reduce(gelu(self.expand(_standardised(x))))


class Pooling(nn.Module):
    """The greatest of each parent's projected children, with the parent's own features."""

    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.project = nn.Linear(fine, coarse)
        self.embed = nn.Linear(COARSE_FEATURES, coarse)

    def forward(self, x: Tensor, parent: Tensor, features: Tensor) -> Tensor:
        pooled = max_pool(by_rows(lambda rows: self.project(x[rows]), x), parent, len(features))
        return by_rows(lambda rows: _activated(self.embed(features[rows]).add_(pooled[rows])), features)


class Unpooling(nn.Module):
    def __init__(self, coarse: int, skipped: int, fine: int) -> None:
        super().__init__()
        self.project = nn.Linear(coarse, fine)
        self.skip = nn.Linear(skipped, fine)

    def forward(self, x: Tensor, parent: Tensor, skipped: Tensor) -> Tensor:
        context = by_rows(lambda rows: _activated(self.project(x[rows])), x)
        return by_rows(
            lambda rows: context.index_select(0, parent[rows]) + _activated(self.skip(skipped[rows])), skipped
        )


class PointTransformerV3(nn.Module):
    def __init__(self, settings: BackboneSettings) -> None:
        super().__init__()
        self.settings = settings
        widths, up_widths = settings.widths, (*settings.up_widths, settings.widths[-1])
        self.elevation = None if settings.elevation == "none" else ElevationModule(settings.elevation, widths=ED_WIDTHS)
        inputs = FINEST_FEATURES + (ED_WIDTHS[-1] if self.elevation else 0)
        self.stem = nn.Sequential(nn.Linear(inputs, 2 * widths[0]), nn.GELU(), nn.Linear(2 * widths[0], widths[0]))
        self.down = nn.ModuleList(Pooling(fine, coarse) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(map(Unpooling, up_widths[1:], widths, up_widths))
        self.encoders, self.decoders = (
            nn.ModuleList(nn.ModuleList(Block(width, settings) for _ in range(count)) for width, count in stages)
            for stages in (zip(widths, settings.blocks, strict=True), zip(up_widths, settings.up_blocks, strict=False))
        )

    def prepare(self, tiles: Sequence[VoxelTensors]) -> tuple[list[Stage], Tensor]:
        """As `Network.prepare`."""
        pyramids = [describe(tile, len(self.settings.widths)) for tile in tiles]
        levels = join([self._with_profiles(*pair) for pair in zip(tiles, pyramids, strict=True)])
        stages = []
        for depth, (level, size) in enumerate(zip(levels, self.settings.patch_voxels, strict=True)):
            cells = [pyramid.cells[depth] for pyramid in pyramids]
            patches = [cut_patches(cells, curve, size, len(level.parent)) for curve in self.curves(depth)]
            stages.append(Stage(level, patches))
        return stages, joined_order(pyramids)

    def curves(self, depth: int) -> list[str]:
        """Each block of a level has another curve than the last, so that it joins what that one's patches cut."""
        blocks = self.settings.blocks[depth] + (*self.settings.up_blocks, 0)[depth]
        return [CURVES[(3 * n + depth) % len(CURVES)] for n in range(min(blocks, len(CURVES)))]

    def forward(self, stages: list[Stage]) -> Tensor:
        """(V, up_widths[0]) features of the finest level's voxels, and of its idle rows."""
        finest = stages[0].level.features
        x = by_rows(lambda rows: self.embed(finest[rows]), finest)
        skips = []
        for depth, stage in enumerate(stages):
            if depth:
                skips.append(x)
                x = self.down[depth - 1](x, stages[depth - 1].level.parent, stage.level.features)
            x = _run(self.encoders[depth], x, stage, 0)
        for depth in reversed(range(len(skips))):
            x = self.up[depth](x, stages[depth].level.parent, skips.pop())
            x = _run(self.decoders[depth], x, stages[depth], self.settings.blocks[depth])
        return x

    def embed(self, features: Tensor) -> Tensor:
        if self.elevation:
            features = torch.cat([features[:, :FINEST_FEATURES], self.elevation(features[:, FINEST_FEATURES:])], 1)
        return self.stem(features)

    def _with_profiles(self, tile: VoxelTensors, pyramid: Pyramid) -> list[LevelInput]:
        """The levels, with the input of the ED module, if there is one, after the finest one's features."""
        if not self.elevation:
            return pyramid.levels
        finest, *coarser = pyramid.levels
        xyz = pyramid.cells[0] + tile.moments[pyramid.order, 1:4]
        profile = self.elevation.profile(index_points(xyz), xyz[:, 2] * (tile.size_m / TALL_M), tile.size_m)
        return [replace(finest, features=torch.cat([finest.features, profile], 1)), *coarser]


def _run(blocks: nn.Module, x: Tensor, stage: Stage, earlier: int) -> Tensor:
    for n, block in enumerate(blocks.children(), earlier):
        x = block(x, stage.level.neighbours, stage.patches[n % len(stage.patches)])
    return x


def by_rows(step: Callable[[slice], Tensor], like: Tensor) -> Tensor:
    return in_chunks(step, like, rows=CACHED_ROWS)


def _standardised(x: Tensor) -> Tensor:
    return layer_norm(x, x.shape[1:])


def _activated(x: Tensor) -> Tensor:
    return gelu(_standardised(x).to(x.dtype))
