"""How a network learns from a step's crops. A network with losses of its own has a subclass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uav_seg.cloud.schemes import TARGET_OF_NAME
from uav_seg.models.devices import fast_precision
from uav_seg.models.network import Network, to_device
from uav_seg.ops.voxels.grid import Voxels, voxelise
from uav_seg.training.config import TrainConfig
from uav_seg.training.data.scenes import Points
from uav_seg.training.data.targets import Targets

SMALLEST_USUAL_CROP = 200  # in voxels; a step does not gather thousands of crops from a file of a few points

Describe = Callable[[Sequence[Voxels]], tuple[Any, np.ndarray]]  # as Network.describe


@dataclass(frozen=True)
class Crop:
    points: Points
    voxels: Voxels
    voxel_of_point: np.ndarray

    @classmethod
    def of(cls, points: Points, voxel_m: float) -> "Crop":
        return cls(points, *voxelise(points.xyz, voxel_m))


class Recipe:
    """Class-weighted cross-entropy against each voxel's labels and, if there is a teacher, its probabilities."""

    def __init__(self, network: Network, config: TrainConfig, teacher: Network | None = None) -> None:
        self.network, self.config, self.teacher = network, config, teacher

    def loss(self, points: Iterator[Points], rng: np.random.Generator) -> Tensor:
        """For one step. `points` gives crops without end."""
        inputs, targets = self.batch(self.take(points, self.network.settings.voxel_m), self.network.describe)
        with fast_precision(self.network.device):
            return targets.cross_entropy(self.network(inputs))

    def tune(self, validation: Iterable[Points]) -> None:
        """Sets what is chosen on held-out clouds, after the last step and before the weights are saved."""

    def take(self, points: Iterator[Points], voxel_m: float) -> list[Crop]:
        """As many crops as fill a step."""
        crops: list[Crop] = []
        while sum(max(len(crop.voxels), SMALLEST_USUAL_CROP) for crop in crops) < self.config.voxels_per_step:
            crops.append(Crop.of(next(points), voxel_m))
        return crops

    def batch(self, crops: Sequence[Crop], describe: Describe) -> tuple[Any, Targets]:
        """The input and the targets for its output's rows, both on the network's device."""
        inputs, order = describe([crop.voxels for crop in crops])
        rows = _row_of_point(crops, order)
        labels, counts = _count_labels(rows, np.concatenate([crop.points.targets for crop in crops]), len(order))
        by_class = self._class_weights(labels, counts.sum(1))
        shares = counts / counts.sum(0) * (labels != 0)[:, None]
        if self.teacher:
            a_point = np.empty(len(order), np.int64)
            a_point[rows] = np.arange(len(rows))
            shares *= 1 - self.config.teacher_share
            taught = self._teacher_says(self.teacher, crops, a_point) * (1 - shares.sum(0)).clip(0)
            labels, shares = np.concatenate([labels, self.teacher.scheme.targets]), np.concatenate([shares, taught])
        right = self.network.scheme.right(labels)
        # A label that allows several classes has the least of their weights.
        weights = np.where(right, by_class, by_class.max()).min(axis=1) * (labels != 0)
        targets = Targets(*(torch.from_numpy(array).float() for array in (right, shares, weights)))
        return to_device((inputs, targets), self.network.device)

    def _class_weights(self, labels: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(C,), given the batch's distinct labels and how many points have each."""
        scheme, named = self.network.scheme, self.config.class_weights
        if isinstance(named, str):  # EMPower-Net's eq. 5. A point that allows several classes is split among them.
            right = scheme.right(labels)
            counts = points / right.sum(1).clip(1) @ right
            return 1 - counts / max(counts.sum(), 1)
        weights = np.ones(len(scheme))
        # A fine class's own weight comes last, and so takes the place of its family's.
        for name in sorted(named, key=lambda name: -TARGET_OF_NAME[name].bit_count()):
            weights[scheme.targets & TARGET_OF_NAME[name] != 0] = named[name]
        return weights

    @torch.no_grad()
    def _teacher_says(self, teacher: Network, crops: Sequence[Crop], points: np.ndarray) -> np.ndarray:
        """(its classes, len(points)) probabilities."""
        voxel_m = teacher.settings.voxel_m
        crops = [crop if crop.voxels.size_m == voxel_m else Crop.of(crop.points, voxel_m) for crop in crops]
        inputs, order = teacher.describe([crop.voxels for crop in crops])
        with fast_precision(teacher.device):
            logits = teacher(to_device(inputs, teacher.device))
        return logits.float().T.contiguous().softmax(0).cpu().numpy()[:, _row_of_point(crops, order)[points]]


def _row_of_point(crops: Sequence[Crop], order: np.ndarray) -> np.ndarray:
    row_of_voxel = np.empty(len(order), np.int64)
    row_of_voxel[order] = np.arange(len(order))
    starts = np.cumsum([0, *(len(crop.voxels) for crop in crops[:-1])])
    return row_of_voxel[np.concatenate([c.voxel_of_point + start for c, start in zip(crops, starts, strict=True)])]


def _count_labels(rows: np.ndarray, targets: np.ndarray, voxels: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct targets (K,), and how many of each voxel's points have each (K, V)."""
    labels = np.unique(targets)
    counts = np.bincount(np.searchsorted(labels, targets) * voxels + rows, minlength=len(labels) * voxels)
    return labels, counts.reshape(-1, voxels).astype(np.float32)
