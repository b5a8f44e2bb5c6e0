"""What a network provides, so that it can be trained, saved and used to label clouds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from uav_seg.cloud.schemes import SCHEMES, Scheme
from uav_seg.models.catalogue import MODELS, NetworkSettings
from uav_seg.models.devices import fast_precision
from uav_seg.ops.voxels.grid import Voxels
from uav_seg.ops.voxels.tensors import VoxelTensors


class Network(nn.Module, ABC):
    """Built from its settings alone. Layers that give logits have `head` in their name, which keeps Muon off them."""

    name: ClassVar[str]  # its key in MODELS
    settings_type: ClassVar[type[NetworkSettings]]
    tile_voxels: int = 300_000  # the most that it should be given at once when it labels a cloud

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings

    @property
    def scheme(self) -> Scheme:
        return SCHEMES[self.settings.classes]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def describe(self, tiles: Sequence[Voxels]) -> tuple[Any, np.ndarray]:
        """`prepare`, on the CPU."""
        inputs, order = self.prepare([VoxelTensors.of(tile) for tile in tiles])
        return inputs, order.numpy()

    def probabilities(self, tiles: Sequence[VoxelTensors]) -> Tensor:
        """(len(scheme), V) float32, for tiles on the network's device, laid end to end."""
        inputs, order = self.prepare(tiles)
        with fast_precision(self.device):
            logits = self(inputs)
        in_order = logits.new_empty(len(order), logits.shape[1]).index_copy_(0, order, logits[: len(order)])
        return in_order.float().T.contiguous().softmax(0)

    @abstractmethod
    def prepare(self, tiles: Sequence[VoxelTensors]) -> tuple[Any, Tensor]:
        """The input for tiles that must not see each other, and the order of the output's rows, on the tiles' device.

        The input is tensors in any nest of dataclasses, lists and tuples. Row i of the output stands for voxel
        `order[i]` of the tiles laid end to end. A tile has at least one voxel. Several threads may call this at once.
        """

    @abstractmethod
    def forward(self, inputs: Any) -> Tensor:
        """(V, len(scheme)) logits. Any rows of padding follow those of the voxels."""


def network_type(name: str) -> type[Network]:
    module, member = MODELS[name]
    return getattr(import_module(f"uav_seg.models.{module}"), member)


def to_device(value: Any, device: torch.device) -> Any:
    """Moves every tensor in a nest of dataclasses, lists and tuples."""
    if isinstance(value, Tensor):
        return value.to(device)
    if isinstance(value, (list, tuple)):
        return type(value)(to_device(item, device) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{field.name: to_device(getattr(value, field.name), device) for field in fields(value)})
    return value
