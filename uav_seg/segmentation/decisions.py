"""From the probabilities (C, V) of a scheme's classes to each voxel's label."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.schemes import Scheme
from uav_seg.ops.voxels.tensors import sum_rows

STRUNG = (Label.WIRE, Label.INSULATOR)  # these keep the wire's margin, and have kinds


class Decisions(NamedTuple):
    labels: Tensor  # (V,) uint8 Label
    confidence: Tensor  # (V,) float32, that label's probability
    fine: Tensor  # (V,) uint8 Fine, if the scheme tells the voxel's kind of wire or insulator


def best_classes(scheme: Scheme, probability: Tensor) -> Tensor:
    """(V,): the likeliest class of the likeliest label, so that a wire of doubtful kind is still a wire."""
    if len(set(scheme.labels)) == len(scheme):
        return probability.max(0).indices
    label_of = labels_of(scheme, probability.device)
    labels = sum_rows(probability, label_of, len(Label)).max(0).indices
    return probability.where(label_of[:, None] == labels, -1).max(0).indices


def decide(scheme: Scheme, probability: Tensor, classes: Tensor) -> Decisions:
    label_of = labels_of(scheme, probability.device)
    labels = label_of[classes]
    confidence = sum_rows(probability, label_of, len(Label)).gather(0, labels[None])[0].clip(max=1)
    told = np.isin(scheme.labels, STRUNG) & (scheme.targets == 1 << scheme.fine.astype(np.uint32))
    fine_of = torch.tensor(np.where(told, scheme.fine, Fine.NONE), dtype=torch.uint8, device=probability.device)
    return Decisions(labels.byte(), confidence, fine_of[classes])


def decide_arrays(scheme: Scheme, probability: np.ndarray) -> list[np.ndarray]:
    """The fields of `decide`, for the best classes."""
    tensor = torch.from_numpy(probability)
    return [each.numpy() for each in decide(scheme, tensor, best_classes(scheme, tensor))]


def labels_of(scheme: Scheme, device: torch.device) -> Tensor:
    """(C,) int64."""
    return torch.tensor(scheme.labels, dtype=torch.long, device=device)
