"""How global-local fusion learns: both branches from the same crops, and then the weight that fuses them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.schemes import Scheme, target_of
from uav_seg.models.devices import fast_precision
from uav_seg.models.fusion import Fusion
from uav_seg.models.ptv3 import Stage
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.tensors import VoxelTensors
from uav_seg.segmentation.decisions import best_classes
from uav_seg.segmentation.fusion import consult
from uav_seg.training.data.scenes import Points
from uav_seg.training.data.targets import Targets
from uav_seg.training.losses import contrastive_loss, focal_loss, lovasz_loss, prototype_loss
from uav_seg.training.recipe import Crop, Recipe

LOVASZ_WEIGHT, PROTOTYPE_WEIGHT, CONTRASTIVE_WEIGHT = 1.0, 0.1, 0.5
RARE = target_of(Label.INSULATOR, Fine.SHIELD_WIRE, Fine.OPTICAL_CABLE, Fine.JUMPER, Fine.SPACER)
RARE_WEIGHT = 5.0  # in the prototype and contrastive losses
CONTRASTED_VOXELS = 384  # that loss costs by the square of their number
ALPHAS = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Batch:
    scenes: list[Stage]
    scene_targets: Targets
    spheres: list[Stage]
    sphere_targets: Targets
    shuffled: Tensor  # the scenes' voxels in a random order


class FusionRecipe(Recipe):
    network: Fusion

    def loss(self, points: Iterator[Points], rng: np.random.Generator) -> Tensor:
        return fusion_loss(self.network, self.gather(points, rng))

    def gather(self, points: Iterator[Points], rng: np.random.Generator) -> Batch:
        """Each crop goes whole to one branch, and a sphere of as many smaller voxels to the other."""
        settings = self.network.settings
        scenes = self.take(points, settings.voxel_m * settings.scene_stride)
        spheres = [
            sphere_crop(rng, scene.points, settings.voxel_m, min(len(scene.voxels), settings.sphere_voxels))
            for scene in scenes
        ]
        shuffled = torch.from_numpy(rng.permutation(sum(len(scene.voxels) for scene in scenes)))
        return Batch(
            *self.batch(scenes, self.network.scene.describe),
            *self.batch(spheres, self.network.local.describe),
            shuffled.to(self.network.device),
        )

    def tune(self, validation: Iterable[Points]) -> None:
        """Chooses the alpha with the best mean IoU over all validation points; of equals, the nearest to a half."""
        network, scheme = self.network, self.network.scheme
        confusions = np.zeros((len(ALPHAS), len(scheme), len(scheme)), np.int64)
        for points in validation:
            voxels, voxel_of_point = voxelise(points.xyz, network.settings.voxel_m)
            tile = VoxelTensors.of(voxels, network.device)
            opinions = consult(network, [tile], tile.cells.new_ones(len(tile), dtype=torch.bool))
            for confusion, alpha in zip(confusions, ALPHAS, strict=True):
                classes = best_classes(scheme, opinions.fused(float(alpha))).cpu().numpy()
                confusion += class_confusion(scheme, points.targets, classes[voxel_of_point])
        if confusions.any():
            scores = np.array([np.nanmean(class_iou(confusion)) for confusion in confusions])
            network.alpha.fill_(ALPHAS[np.lexsort((np.abs(ALPHAS - 0.5), -scores))[0]])


def fusion_loss(network: Fusion, batch: Batch) -> Tensor:
    with fast_precision(network.device):
        local_logits = network.local(batch.spheres)
        features = network.scene.backbone(batch.scenes)
        scene_logits, embeddings = network.scene.head(features), network.projection(features)
    return total_loss(network, batch, local_logits, scene_logits, embeddings)


def total_loss(network: Fusion, batch: Batch, local_logits: Tensor, scene_logits: Tensor, embeddings: Tensor) -> Tensor:
    scene, sphere = batch.scene_targets, batch.sphere_targets
    embeddings = embeddings[: len(scene)].float()
    allowed = scene.allowed.T.contiguous()
    common = torch.from_numpy(network.scheme.targets | RARE != RARE).to(network.device)
    weights = torch.where(allowed[common].any(0), 1.0, RARE_WEIGHT)
    sample = batch.shuffled[(allowed.sum(0) == 1)[batch.shuffled]][:CONTRASTED_VOXELS]
    return (
        _segmentation_loss(local_logits, sphere, sphere.allowed.T.contiguous())
        + _segmentation_loss(scene_logits, scene, allowed)
        + PROTOTYPE_WEIGHT * prototype_loss(embeddings, network.prototypes, allowed, weights)
        + CONTRASTIVE_WEIGHT
        * contrastive_loss(embeddings[sample], allowed[:, sample].byte().argmax(0), weights[sample])
    )


def sphere_crop(rng: np.random.Generator, points: Points, voxel_m: float, most_voxels: int) -> Crop:
    """The voxels nearest to one point. Every label is as likely to be that point's, so rare ones are seen often."""
    whole = Crop.of(points, voxel_m)
    if len(whole.voxels) <= most_voxels:
        return whole
    centre = rng.choice(whole.voxel_of_point[points.targets == rng.choice(np.unique(points.targets))])
    away = whole.voxels.cells - whole.voxels.cells[centre]
    nearest = np.argpartition(np.einsum("ij,ij->i", away, away), most_voxels)[:most_voxels]
    row_of_voxel = np.full(len(away), -1)
    row_of_voxel[nearest] = np.arange(most_voxels)
    rows = row_of_voxel[whole.voxel_of_point]
    return Crop(points[rows >= 0], whole.voxels[nearest], rows[rows >= 0])


def class_confusion(scheme: Scheme, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(C, C) points by true and predicted class. Those whose label allows several classes, or none, are left out."""
    distinct, label = np.unique(targets, return_inverse=True)
    right = scheme.right(distinct)
    known = (right.sum(1) == 1)[label]
    pairs = right.argmax(1)[label[known]] * len(scheme) + classes[known]
    return np.bincount(pairs, minlength=len(scheme) ** 2).reshape(len(scheme), -1)


def class_iou(confusion: np.ndarray) -> np.ndarray:
    """(C,) in percent; NaN for a class with no true point."""
    hits, true = confusion.diagonal(), confusion.sum(1)
    return np.where(true > 0, 100 * hits / (true + confusion.sum(0) - hits).clip(1), np.nan)


def _segmentation_loss(logits: Tensor, targets: Targets, allowed: Tensor) -> Tensor:
    probability = logits[: len(targets)].float().T.contiguous().softmax(0)
    focal = focal_loss(targets.right @ probability, targets.weights[:, None] * targets.shares)
    return focal + LOVASZ_WEIGHT * lovasz_loss(probability, allowed)
