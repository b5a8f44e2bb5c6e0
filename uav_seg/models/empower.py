"""EMPower-Net: a Point Transformer with the Elevation Distribution (ED) and Multi-Resolution (MR) modules."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from uav_seg.models.chunks import in_chunks
from uav_seg.models.point_layers import Merge, PointNetwork, PointSettings, Stem, require_range, require_widths
from uav_seg.models.point_sets import PointInput, Sample, nearest_in_tiles, sample_levels
from uav_seg.ops.layers.attention import attend
from uav_seg.ops.layers.norms import LayerNormRelu
from uav_seg.runtime.simd import LANES


@dataclass(frozen=True)
class EmpowerSettings(PointSettings):
    """The defaults are the paper's."""

    voxel_m: float = 1.0
    neighbours: int = 20
    widths: tuple[int, ...] = (32, 64, 128)  # of the attention layers
    multi_resolution: bool = True
    strides: tuple[int, ...] = (2, 2)  # each level of the MR module keeps one in so many points of the one before
    level_widths: tuple[int, ...] = (128, 256)
    interpolated: int = 10  # neighbours in the sparser level

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(1, 64, neighbours=self.neighbours, interpolated=self.interpolated, strides=self.strides)
        require_widths(widths=self.widths, level_widths=self.level_widths)
        if len(self.strides) != len(self.level_widths):
            raise ValueError("strides and level_widths must list the same levels")


@dataclass(frozen=True)
class EmpowerSearches:
    profiles: Tensor | None
    neighbours: Tensor
    samples: list[Sample]


class TransformerBlock(nn.Module):
    """A linear layer, vector self-attention and a linear layer, added to the input (Zhao et al., 2021)."""

    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        self.widen = nn.Identity() if before == width else nn.Linear(before, width)
        self.enter = nn.Sequential(nn.Linear(width, width), LayerNormRelu(width))
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.position = nn.Sequential(nn.Linear(3, LANES), nn.ReLU(), nn.Linear(LANES, width, bias=False))
        self.score = nn.Sequential(nn.Linear(width, LANES), nn.ReLU(), nn.Linear(LANES, LANES, bias=False))
        self.leave = nn.Sequential(LayerNormRelu(width), nn.Linear(width, width))

    def forward(self, x: Tensor, xyz: Tensor, neighbours: Tensor) -> Tensor:
        # The score's first layer is linear in query - key + position, so it folds into each of the three.
        offset, to_value, first, mix = (each for each in (*self.position, *self.score) if isinstance(each, nn.Linear))
        with torch.autocast(x.device.type, enabled=False):
            weight = torch.cat([first.weight @ self.query.weight, first.weight @ self.key.weight, self.value.weight])
            bias = nn.functional.pad(first.bias, (0, len(weight) - LANES))
            small = torch.cat([offset.weight.T, offset.bias[None], (first.weight @ to_value.weight).T, mix.weight.T])
            position_values = to_value.weight.T.contiguous()
        if isinstance(self.widen, nn.Linear):
            narrow = x
            x = in_chunks(lambda rows: self.widen(narrow[rows]), x, self.training)
        points = in_chunks(lambda rows: nn.functional.linear(self.enter(x[rows]), weight, bias), x, self.training)

        def attended(rows: slice) -> Tensor:
            return self.leave(attend(points, xyz, neighbours[rows], small, position_values, rows.start)).add_(x[rows])

        return in_chunks(attended, x, self.training)


class Resolution(nn.Module):
    """One level of the MR module: an MLP on a sample's features, and a compression MLP on the way back."""

    def __init__(self, width: int, sparse_width: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Linear(width, sparse_width), LayerNormRelu(sparse_width), nn.Linear(sparse_width, sparse_width)
        )
        self.merge = Merge(width, sparse_width, width)
        self.compress = nn.Sequential(LayerNormRelu(width), nn.Linear(width, width))

    def down(self, x: Tensor, sample: Sample) -> Tensor:
        return in_chunks(lambda rows: self.encode(x.index_select(0, sample.rows[rows])), sample.rows, self.training)

    def up(self, x: Tensor, sparse: Tensor, sample: Sample) -> Tensor:
        multiplied = self.merge.multiply(sparse)
        return in_chunks(
            lambda rows: self.compress(self.merge(x, multiplied, sample, rows)).add_(x[rows]), x, self.training
        )


class Empower(PointNetwork):
    name = "empower"
    settings_type = EmpowerSettings
    settings: EmpowerSettings

    def __init__(self, settings: EmpowerSettings) -> None:
        super().__init__(settings)
        first, last = settings.widths[0], settings.widths[-1]
        self.stem = Stem(settings, first)
        self.backbone = nn.ModuleList(TransformerBlock(*pair) for pair in pairwise((first, *settings.widths)))
        level_widths = settings.level_widths if settings.multi_resolution else ()
        self.resolutions = nn.ModuleList(Resolution(*pair) for pair in pairwise((last, *level_widths)))
        self.head = nn.Linear(last, len(self.scheme))

    def forward(self, inputs: PointInput) -> Tensor:
        return self.classify(inputs, self.search(inputs))

    def search(self, inputs: PointInput) -> EmpowerSearches:
        """All that depends on where the points are, and on no weight."""
        settings, tiles = self.settings, inputs.index_tiles()
        return EmpowerSearches(
            self.stem.profiles(inputs, tiles),
            nearest_in_tiles(tiles, tiles, settings.neighbours),
            sample_levels(inputs.xyz, tiles, settings.strides[: len(self.resolutions)], settings.interpolated, power=1),
        )

    def classify(self, inputs: PointInput, found: EmpowerSearches) -> Tensor:
        x = self.stem(inputs, found.profiles)
        for block in self.backbone:
            x = block(x, inputs.xyz, found.neighbours)
        levels = list(zip(cast(Iterable[Resolution], self.resolutions), found.samples, strict=True))
        skips = []
        for level, sample in levels:
            skips.append(x)
            x = level.down(x, sample)
        for level, sample in reversed(levels):
            x = level.up(skips.pop(), x, sample)
        return in_chunks(lambda rows: self.head(x[rows]), x, self.training)
