"""Rows of features carried from some points to others. Widths are multiples of LANES."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from uav_seg.ops import tables
from uav_seg.runtime.simd import LANES, add_to, fma, kernel, load, spread, store


def blend(x: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """(M, C): the sums of x's `rows` (M, K) int32 times their `weights` (M, K) float32, which get no gradient."""
    if tables.has_kernels(x):
        return _Blend.apply(x, rows, weights)
    return torch.nn.functional.embedding_bag(rows, x.float(), per_sample_weights=weights, mode="sum").to(x.dtype)


def group(x: Tensor, rows: Tensor, offsets: Tensor, from_offset: Tensor) -> Tensor:
    """(M K, C): x's `rows` (M, K) int32, each plus its offset (M, K, 3) times `from_offset` (3, C)."""
    if tables.has_kernels(x):
        return _Group.apply(x, rows.flatten(), offsets.flatten(0, 1), from_offset)
    return (x[rows] + offsets @ from_offset).flatten(0, 1)


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        out = x.new_empty(len(rows), x.shape[1])
        _blend(*tables.tables(x, rows, weights, out))
        ctx.save_for_backward(rows, weights)
        ctx.shape = x.shape
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        grad_x = torch.zeros(ctx.shape)
        _blend_backward(*tables.tables(grad, *ctx.saved_tensors, grad_x))
        return grad_x, None, None


class _Group(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Tensor, offsets: Tensor, from_offset: Tensor) -> Tensor:
        out = x.new_empty(len(rows), x.shape[1])
        _group(*tables.tables(x, rows, offsets, from_offset, out))
        ctx.save_for_backward(rows, offsets)
        ctx.shape = x.shape
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, Tensor]:
        grad_x, grad_from_offset = torch.zeros(ctx.shape), torch.zeros(3, grad.shape[1])
        _group_backward(*tables.tables(grad, *ctx.saved_tensors, grad_x, grad_from_offset))
        return grad_x, None, None, grad_from_offset


@kernel
def _blend(x: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        for c in range(0, x.shape[1], LANES):
            summed = spread(0.0)
            for k in range(rows.shape[1]):
                summed = fma(weights[i, k], load(x, rows[i, k], c), summed)
            store(out, i, c, summed)


@kernel
def _blend_backward(grad: np.ndarray, rows: np.ndarray, weights: np.ndarray, grad_x: np.ndarray) -> None:
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            row, weight = rows[i, k], weights[i, k]
            for c in range(0, grad.shape[1], LANES):
                add_to(grad_x, row, c, weight, load(grad, i, c))


@kernel
def _group(x: np.ndarray, rows: np.ndarray, offsets: np.ndarray, from_offset: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        row, offset = rows[i], (offsets[i, 0], offsets[i, 1], offsets[i, 2])
        for c in range(0, x.shape[1], LANES):
            value = load(x, row, c)
            for axis in range(3):
                value = fma(offset[axis], load(from_offset, axis, c), value)
            store(out, i, c, value)


@kernel
def _group_backward(
    grad: np.ndarray, rows: np.ndarray, offsets: np.ndarray, grad_x: np.ndarray, grad_from_offset: np.ndarray
) -> None:
    for i in range(len(rows)):
        row, offset = rows[i], (offsets[i, 0], offsets[i, 1], offsets[i, 2])
        for c in range(0, grad.shape[1], LANES):
            d = load(grad, i, c)
            add_to(grad_x, row, c, d, np.float32(1))
            for axis in range(3):
                add_to(grad_from_offset, axis, c, offset[axis], d)
