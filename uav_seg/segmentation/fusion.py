"""Global-local fusion: each branch's probabilities, their weighted mean, and the verified classes that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from uav_seg.models.features import end_to_end
from uav_seg.models.fusion import Fusion
from uav_seg.ops.neighbours.spheres import cut_spheres
from uav_seg.ops.voxels.coarsening import coarsen
from uav_seg.ops.voxels.tensors import VoxelTensors
from uav_seg.segmentation.decisions import best_classes
from uav_seg.segmentation.tiles import in_batches
from uav_seg.segmentation.verification import verify

SPHERE_MARGIN_M = 3.0  # a sphere answers for nothing nearer to its surface than this


@dataclass(frozen=True)
class Opinions:
    """What the branches say of some voxels, each as (C, V) float32 probabilities."""

    scene: Tensor
    local: Tensor

    def fused(self, alpha: float | Tensor) -> Tensor:
        return self.scene.lerp(self.local, alpha)


def fuse(network: Fusion, tiles: Sequence[VoxelTensors], own: Tensor) -> tuple[Tensor, Tensor]:
    """The fused probabilities (C, V) and the verified classes (V,) of tiles laid end to end."""
    probability, sizes = consult(network, tiles, own).fused(network.alpha), [len(tile) for tile in tiles]
    classes = best_classes(network.scheme, probability)
    parts = zip(tiles, classes.split(sizes), probability.split(sizes, 1), strict=True)
    return probability, torch.cat([verify(tile.centres, best, part, network.scheme) for tile, best, part in parts])


@torch.inference_mode()
def consult(network: Fusion, tiles: Sequence[VoxelTensors], own: Tensor) -> Opinions:
    """Both branches on tiles laid end to end. A voxel that is not `own` has the scene's opinion twice."""
    scenes, parents = zip(*(coarsen(tile, network.settings.scene_stride) for tile in tiles), strict=True)
    parent = torch.cat(end_to_end(parents, [len(each) for each in scenes]))
    scene = network.scene.probabilities(scenes).index_select(1, parent)

    local = scene.clone()
    most, margin = network.settings.sphere_voxels, SPHERE_MARGIN_M / network.settings.voxel_m
    spheres = (
        (tile, start, sphere)
        for tile, start in zip(tiles, accumulate(map(len, tiles), initial=0), strict=False)
        for sphere in cut_spheres(tile.cells, own[start : start + len(tile)], most, margin)
    )
    for batch in in_batches(spheres, lambda placed: len(placed[2].rows)):
        probability = network.local.probabilities([tile[sphere.rows] for tile, _, sphere in batch])
        rows = torch.cat([start + sphere.rows for _, start, sphere in batch])
        owned = torch.cat([sphere.own for *_, sphere in batch]).nonzero()[:, 0]
        local[:, rows[owned]] = probability[:, owned]
    return Opinions(scene, local)
