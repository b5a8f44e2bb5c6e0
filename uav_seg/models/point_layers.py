"""What EMPower-Net and PointNet++ share: their settings for the input, and the layers that take it in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from uav_seg.models.catalogue import NetworkSettings
from uav_seg.models.chunks import in_chunks
from uav_seg.models.elevation_module import ELEVATION_KINDS, ElevationModule
from uav_seg.models.network import Network
from uav_seg.models.point_sets import PointInput, Sample, describe_points, feature_widths, joined
from uav_seg.ops.neighbours.search import PointIndex
from uav_seg.ops.voxels.tensors import VoxelTensors
from uav_seg.runtime.simd import LANES


@dataclass(frozen=True)
class PointSettings(NetworkSettings):
    descriptor_levels: int = 0  # of `empower-lite`'s input features; with none, the input is the papers' coordinates
    elevation: str = "histogram"  # what the ED module is given, or none
    bins: int = 60  # of 1 m, half of them below the point
    elevation_widths: tuple[int, ...] = (128, 64, 32)
    elevation_dropout: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.elevation not in ("none", *ELEVATION_KINDS):
            raise ValueError(f"elevation must be one of: none, {', '.join(ELEVATION_KINDS)}")
        require_range(0, 7, descriptor_levels=self.descriptor_levels)
        require_range(1, 256, bins=self.bins)
        require_range(0, 0.9, elevation_dropout=self.elevation_dropout)
        require_widths(elevation_widths=self.elevation_widths)


def require_range(least: float, most: float, **settings: float | Sequence[float]) -> None:
    for name, values in settings.items():
        if not all(least <= value <= most for value in np.ravel(values)):
            raise ValueError(f"{name} must be from {least} to {most}")


def require_widths(**settings: tuple[int, ...]) -> None:
    for name, widths in settings.items():
        if not 1 <= len(widths) <= 24 or not all(width in range(LANES, 1025, LANES) for width in widths):
            raise ValueError(f"{name} must list 1 to 24 multiples of {LANES}, up to 1024")


class PointNetwork(Network):
    settings: PointSettings

    def prepare(self, tiles: Sequence[VoxelTensors]) -> tuple[PointInput, Tensor]:
        return describe_points(tiles, self.settings.descriptor_levels)


class Stem(nn.Module):
    """One linear layer on a point's features, those of the cells that hold it, and the ED module's output.

    A cell's part of the product is worked out once, not for each of its points.
    """

    def __init__(self, settings: PointSettings, width: int) -> None:
        super().__init__()
        self.voxel_m = settings.voxel_m
        widths = feature_widths(settings.descriptor_levels)
        self.levels = nn.ModuleList(nn.Linear(count, width, bias=not depth) for depth, count in enumerate(widths))
        self.elevation = None
        if settings.elevation != "none":
            self.elevation = ElevationModule(
                settings.elevation, settings.bins, settings.elevation_widths, settings.elevation_dropout
            )
            self.from_elevation = nn.Linear(settings.elevation_widths[-1], width, bias=False)

    def profiles(self, inputs: PointInput, tiles: list[PointIndex]) -> Tensor | None:
        """The ED module's input."""
        if self.elevation is None:
            return None
        heights = inputs.height[: sum(inputs.sizes)].split(list(inputs.sizes))
        return joined([self.elevation.profile(*pair, self.voxel_m) for pair in zip(tiles, heights, strict=True)])

    def forward(self, inputs: PointInput, profiles: Tensor | None) -> Tensor:
        return self._level(0, inputs, profiles)

    def _level(self, depth: int, inputs: PointInput, profiles: Tensor | None = None) -> Tensor:
        above = self._level(depth + 1, inputs) if depth < len(inputs.parents) else None

        def summed(rows: slice) -> Tensor:
            x = self.levels[depth](inputs.features[depth][rows])
            if above is not None:
                x += above.index_select(0, inputs.parents[depth][rows])
            if self.elevation and profiles is not None:
                x += self.from_elevation(self.elevation(profiles[rows]))
            return x

        return in_chunks(summed, inputs.features[depth], self.training)


class Merge(nn.Module):
    """A linear layer on a level's features beside those interpolated from its sample, which are multiplied first."""

    def __init__(self, own_width: int, sparse_width: int, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(own_width, width, bias=False)
        self.sparse = nn.Linear(sparse_width, width, bias=False)

    def multiply(self, sparse: Tensor) -> Tensor:
        """As float32, like the weights that interpolate it."""
        return in_chunks(lambda rows: self.sparse(sparse[rows]).float(), sparse, self.training)

    def forward(self, own: Tensor, multiplied: Tensor, sample: Sample, rows: slice) -> Tensor:
        """`multiplied` is `multiply` of the sample's features."""
        nearest, weights = sample.nearest[rows], sample.weights[rows]
        interpolated = nn.functional.embedding_bag(nearest, multiplied, per_sample_weights=weights, mode="sum")
        return self.own(own[rows]).add_(interpolated)
