"""Inference a few rows at a time: on a CPU to stay in its cache, and on a GPU to bound the memory."""

from collections.abc import Callable

import torch
from torch import Tensor

from uav_seg.ops import tables

CACHED_ROWS = 2048  # a layer's hidden values for this many points stay in a CPU core's cache
GPU_ROWS = 1 << 17


def in_chunks(step: Callable[[slice], Tensor], like: Tensor, whole: bool = False, rows: int = CACHED_ROWS) -> Tensor:
    """`step` of all the rows that `like` has, in multiples of `rows`, unless they are needed `whole`."""
    if not tables.has_kernels(like):
        rows *= max(1, GPU_ROWS // rows)
    if whole or torch.is_grad_enabled() or len(like) <= rows:
        return step(slice(0, len(like)))
    for start in range(0, len(like), rows):
        part = step(slice(start, start + rows))
        if not start:
            out = part.new_empty(len(like), *part.shape[1:])
        out[start : start + rows] = part
    return out
