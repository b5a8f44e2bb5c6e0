"""Tensors as the arrays that kernels read and write, and arrays as tensors."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def has_kernels(tensor: Tensor) -> bool:
    """Anywhere but on a CPU, an operation runs as batched PyTorch."""
    return tensor.device.type == "cpu"


def tables(*tensors: Tensor) -> list[np.ndarray]:
    """They share the memory of contiguous tensors. NumPy has no bfloat16, so that is passed as int16."""
    plain = (tensor.detach().contiguous() for tensor in tensors)
    return [(tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy() for tensor in plain]


class Constant:
    """A small table that is copied to each device once, since every copy to a GPU waits for the work before it."""

    def __init__(self, values: ArrayLike) -> None:
        self._values, self._copies = values, dict[torch.device, Tensor]()

    def beside(self, tensor: Tensor) -> Tensor:
        if tensor.device not in self._copies:
            self._copies[tensor.device] = torch.tensor(self._values, device=tensor.device)
        return self._copies[tensor.device]
