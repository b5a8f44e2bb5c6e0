"""Convolution and pooling over occupied voxels. On a CPU, the convolution is a Numba kernel."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from uav_seg.ops import tables
from uav_seg.ops.layers.inference import EPSILON
from uav_seg.runtime.simd import LANES, add_to, fma, inlined, kernel, load, spread, store, total


def convolve(x: Tensor, neighbours: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A depthwise convolution over 27 neighbours, with each row then scaled to a mean square of one.

    x is (V, C), neighbours (V, 27) int32 with -1 for none, weight (27, C) and bias (C,). With gradients off,
    `neighbours` may be some of the table's rows, and gives those rows of the result.
    """
    if tables.has_kernels(x) and x.shape[1] % LANES == 0:
        return _Convolve.apply(x, neighbours, weight, bias)
    return convolve_batched(x, neighbours, weight, bias)


def max_pool(x: Tensor, parent: Tensor, parents: int) -> Tensor:
    """The greatest value among each parent's children, or 0 if it has none. `parent` is (V,) int64."""
    zeros = x.new_zeros(parents, x.shape[1])
    return zeros.scatter_reduce(0, parent[:, None].expand_as(x), x, "amax", include_self=False)


def convolve_batched(x: Tensor, neighbours: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    padded = torch.nn.functional.pad(x, (0, 0, 1, 0))  # a missing neighbour finds a row of zeros
    summed = bias
    for rows, taps in zip((neighbours + 1).T.reshape(3, -1), weight.view(3, 9, 1, -1), strict=True):  # bounds memory
        summed = summed + (padded.index_select(0, rows).unflatten(0, (9, -1)) * taps).sum(0)
    return summed * torch.rsqrt(summed.square().mean(1, keepdim=True) + EPSILON)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, neighbours: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        out, gain = x.new_empty(len(neighbours), x.shape[1]), torch.empty(len(neighbours))
        _convolve(*tables.tables(x, neighbours, weight, bias[None], out, gain))
        ctx.save_for_backward(x, neighbours, weight, out, gain)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        x, neighbours, weight, out, gain = ctx.saved_tensors
        grad_sum, grad_x = x.new_empty(x.shape), x.new_empty(x.shape)
        grad_weight, grad_bias = weight.new_zeros(weight.shape), weight.new_zeros(1, x.shape[1])
        _scaling_backward(*tables.tables(grad, out, gain, grad_sum, grad_bias))
        _convolve_backward(*tables.tables(grad_sum, x, neighbours, weight, grad_x, grad_weight))
        return grad_x, None, grad_weight, grad_bias[0]


@inlined
def _list_present(neighbours: np.ndarray, i: int, present: np.ndarray) -> int:
    """Lists the offset and the row of each neighbour that voxel i has, without a branch to mispredict."""
    count = np.uint64(0)
    for k in range(27):
        present[count, 0], present[count, 1] = k, neighbours[i, k]
        count += np.uint64(neighbours[i, k] >= 0)
    return int(np.int64(count))


@kernel
def _convolve(
    x: np.ndarray, neighbours: np.ndarray, weight: np.ndarray, bias: np.ndarray, out: np.ndarray, gain: np.ndarray
) -> None:
    width, share = x.shape[1], np.float32(1 / x.shape[1])
    present, sums = np.empty((28, 2), np.int64), np.empty((1, width), np.float32)
    for i in range(len(neighbours)):
        count, squares = _list_present(neighbours, i, present), spread(0.0)
        for c in range(0, width, LANES):
            summed = load(bias, 0, c)
            for n in range(count):
                summed = fma(load(x, present[n, 1], c), load(weight, present[n, 0], c), summed)
            store(sums, 0, c, summed)
            squares = fma(summed, summed, squares)
        by = gain[i] = np.float32(1) / np.sqrt(total(squares) * share + np.float32(EPSILON))
        for c in range(0, width, LANES):
            store(out, i, c, load(sums, 0, c) * by)


@kernel
def _scaling_backward(
    grad: np.ndarray, out: np.ndarray, gain: np.ndarray, grad_sum: np.ndarray, grad_bias: np.ndarray
) -> None:
    width, share = out.shape[1], np.float32(1 / out.shape[1])
    for i in range(len(out)):
        products = spread(0.0)
        for c in range(0, width, LANES):
            products = fma(load(grad, i, c), load(out, i, c), products)
        along, by = total(products) * share, gain[i]
        for c in range(0, width, LANES):
            across = load(grad, i, c) - load(out, i, c) * along
            store(grad_sum, i, c, across * by)
            add_to(grad_bias, 0, c, across, by)


@kernel
def _convolve_backward(
    grad: np.ndarray,
    x: np.ndarray,
    neighbours: np.ndarray,
    weight: np.ndarray,
    grad_x: np.ndarray,
    grad_weight: np.ndarray,
) -> None:
    present = np.empty((28, 2), np.int64)
    for i in range(len(x)):
        count = _list_present(neighbours, i, present)
        for c in range(0, x.shape[1], LANES):
            own, summed = load(x, i, c), spread(0.0)
            for n in range(count):
                # The neighbour at offset k read this voxel through the opposite offset.
                theirs, opposite = load(grad, present[n, 1], c), 26 - present[n, 0]
                summed = fma(theirs, load(weight, opposite, c), summed)
                add_to(grad_weight, opposite, c, theirs, own)
            store(grad_x, i, c, summed)
