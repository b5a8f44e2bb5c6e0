"""`fusion`: two Point Transformer V3 branches, one for the whole scene and one for small spheres of it in detail."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from uav_seg.models.network import Network
from uav_seg.models.ptv3 import BackboneSettings, PointTransformerV3, Stage, by_rows
from uav_seg.ops.voxels.tensors import VoxelTensors

EMBEDDING_WIDTH = 32


@dataclass(frozen=True)
class FusionSettings(BackboneSettings):
    voxel_m: float = 0.25  # the local branch's
    classes: str = "fine"
    sphere_voxels: int = 60_000  # the most in one of its crops
    scene_stride: int = 2  # the whole-scene branch's voxels are this many times as wide
    scene_voxels: int = 1_000_000  # a scene of more of the small voxels than this is cut into tiles

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.scene_stride <= 16:
            raise ValueError("scene_stride must be from 1 to 16")
        if not 100 <= self.sphere_voxels <= self.scene_voxels <= 50_000_000:
            raise ValueError("sphere_voxels must be at least 100, and scene_voxels from that to 50,000,000")


class Branch(Network):
    def __init__(self, settings: FusionSettings) -> None:
        super().__init__(settings)
        self.backbone = PointTransformerV3(settings)
        self.head = nn.Linear(settings.up_widths[0], len(self.scheme))

    def prepare(self, tiles: Sequence[VoxelTensors]) -> tuple[list[Stage], Tensor]:
        return self.backbone.prepare(tiles)

    def forward(self, stages: list[Stage]) -> Tensor:
        features = self.backbone(stages)
        return by_rows(lambda rows: self.head(features[rows]), features)


class Fusion(Network):
    """Called as a plain network it is the local branch. `segmentation.fusion` runs both branches and fuses them."""

    name = "fusion"
    settings_type = FusionSettings
    settings: FusionSettings
    alpha: Tensor  # the local branch's share of the fused probability

    def __init__(self, settings: FusionSettings) -> None:
        super().__init__(settings)
        self.tile_voxels = settings.scene_voxels
        self.local, self.scene = Branch(settings), Branch(settings)
        self.register_buffer("alpha", torch.tensor(0.5))
        # Only training reads these, from the whole-scene branch's features.
        width = settings.up_widths[0]
        self.projection = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, EMBEDDING_WIDTH))
        self.prototypes = nn.Parameter(torch.randn(len(self.scheme), EMBEDDING_WIDTH) * EMBEDDING_WIDTH**-0.5)

    def prepare(self, tiles: Sequence[VoxelTensors]) -> tuple[list[Stage], Tensor]:
        return self.local.prepare(tiles)

    def forward(self, stages: list[Stage]) -> Tensor:
        return self.local(stages)
