"""What a network is asked to say about each voxel of a training batch."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Targets:
    """A voxel's points may differ in label, and a label may allow several classes: a surveyed wire is any fine wire."""

    right: Tensor  # (K, C) float32: for each of the batch's K distinct labels, 1 at the classes that it allows
    shares: Tensor  # (K, V) float32: each label's share of each voxel; unlabelled points leave the sum under 1
    weights: Tensor  # (K,) float32: each label's class weight

    def __len__(self) -> int:
        return self.shares.shape[1]

    @property
    def allowed(self) -> Tensor:
        """(V, C) bool: the classes that each voxel's commonest label allows; none for an unlabelled voxel."""
        share, commonest = self.shares.max(0)
        return self.right.bool()[commonest] & (share > 0)[:, None]

    def likelihood(self, logits: Tensor) -> Tensor:
        """(K, V) float32: the summed probability of each label's classes."""
        with torch.autocast(logits.device.type, enabled=False):
            return self.right @ logits[: len(self)].float().T.contiguous().softmax(0)

    def cross_entropy(self, logits: Tensor) -> Tensor:
        """Weighted by class, and a mean over voxels."""
        return -(self.weights[:, None] * self.shares * (self.likelihood(logits) + 1e-12).log()).sum() / len(self)
