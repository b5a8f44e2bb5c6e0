"""Layer normalisation with no gains. For rows as narrow as these on a CPU, PyTorch's own is several times slower."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uav_seg.ops import tables
from uav_seg.runtime.simd import LANES, fma, kernel, load, spread, store, total

EPSILON = 1e-5


def standardise(x: Tensor) -> Tensor:
    """Each row of (V, C), with a mean of zero and a variance of one."""
    if tables.has_kernels(x) and x.shape[1] % LANES == 0:
        return _Standardise.apply(x)
    return torch.nn.functional.layer_norm(x, x.shape[1:], eps=EPSILON)


class _Standardise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        out, moments = x.new_empty(x.shape), torch.empty(len(x), 2)
        _standardise(*tables.tables(x, moments, out))
        ctx.save_for_backward(out, moments)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        grad_x = grad.new_empty(grad.shape)
        _standardise_backward(*tables.tables(*ctx.saved_tensors, grad, grad_x))
        return grad_x


@kernel
def row_moments(x: np.ndarray, moments: np.ndarray, eps: float) -> None:
    """Fills (N, 2) with each row's mean and the inverse of its standard deviation."""
    share = np.float32(1 / x.shape[1])
    for i in range(len(x)):  # a loop of its own, so that one row's sums and root do not hold up the next row
        summed = squares = spread(0.0)
        for c in range(0, x.shape[1], LANES):
            value = load(x, i, c)
            summed, squares = summed + value, fma(value, value, squares)
        moments[i, 0], moments[i, 1] = total(summed) * share, total(squares) * share
    for i in range(len(x)):
        variance = max(moments[i, 1] - moments[i, 0] * moments[i, 0], np.float32(0))
        moments[i, 1] = np.float32(1) / math.sqrt(variance + np.float32(eps))


@kernel
def _standardise(x: np.ndarray, moments: np.ndarray, out: np.ndarray) -> None:
    row_moments(x, moments, EPSILON)
    for i in range(len(x)):
        mean, gain = moments[i, 0], moments[i, 1]
        for c in range(0, x.shape[1], LANES):
            store(out, i, c, (load(x, i, c) - mean) * gain)


@kernel
def _standardise_backward(out: np.ndarray, moments: np.ndarray, grad: np.ndarray, grad_x: np.ndarray) -> None:
    width, share = out.shape[1], np.float32(1 / out.shape[1])
    for i in range(len(out)):
        summed = along = spread(0.0)
        for c in range(0, width, LANES):
            summed, along = summed + load(grad, i, c), fma(load(grad, i, c), load(out, i, c), along)
        level, slope, gain = total(summed) * share, total(along) * share, moments[i, 1]
        for c in range(0, width, LANES):
            store(grad_x, i, c, (load(grad, i, c) - fma(load(out, i, c), slope, level)) * gain)
