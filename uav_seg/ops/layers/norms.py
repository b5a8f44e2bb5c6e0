"""Normalisation with the ReLU that follows it, in one pass over the values. Widths are multiples of LANES."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uav_seg.ops import tables
from uav_seg.ops.layers.standardising import row_moments
from uav_seg.runtime.simd import LANES, Lanes, add_to, fma, if_less, inlined, kernel, larger, load, spread, store, total

SUMMED_ROWS = 256  # column sums go to float64 after this many rows, before float32 loses digits


class LayerNormRelu(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        if tables.has_kernels(x):
            return _LayerNormRelu.apply(x, torch.stack([self.weight, self.bias]), self.eps)
        return super().forward(x).relu()


class BatchNormRelu(nn.BatchNorm1d):
    def forward(self, x: Tensor, group: int = 1) -> Tensor:
        """(N / group, C): the greatest values in each run of `group` rows."""
        if not tables.has_kernels(x):
            return super().forward(x).relu().unflatten(0, (-1, group)).amax(1)
        mean, variance = self.running_mean, self.running_var
        assert mean is not None and variance is not None and self.momentum is not None
        if self.training:
            batch = torch.from_numpy(_column_moments(*tables.tables(x))).float()
            mean.lerp_(batch[0], self.momentum)
            variance.lerp_(batch[1] * (len(x) / max(len(x) - 1, 1)), self.momentum)
            mean, variance = batch
        return _BatchNormRelu.apply(
            x, self.weight, self.bias, mean, (variance + self.eps).rsqrt(), group, self.training
        )


class _LayerNormRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, affine: Tensor, eps: float) -> Tensor:
        out, moments = x.new_empty(x.shape), torch.empty(len(x), 2)
        _layer_norm(eps, *tables.tables(x, affine, moments, out))
        ctx.save_for_backward(x, affine, moments)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        grads = grad.new_empty(grad.shape), torch.zeros(2, grad.shape[1])
        _layer_norm_backward(*tables.tables(*ctx.saved_tensors, grad, *grads))
        return *grads, None


class _BatchNormRelu(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, gain: Tensor, group: int, of_batch: bool
    ) -> Tensor:
        scale = weight * gain
        columns, out = torch.stack([scale, bias - mean * scale, mean]), x.new_empty(len(x) // group, x.shape[1])
        _scaled_max(*tables.tables(x, columns, out))
        ctx.save_for_backward(x, columns, gain)
        ctx.of_batch = of_batch
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, columns, gain = ctx.saved_tensors
        grad_x, sums = x.new_empty(x.shape), torch.zeros(2, x.shape[1])
        _scaled_max_backward(*tables.tables(x, columns, grad, grad_x, sums))
        grad_bias, grad_weight = sums[0], sums[1] * gain
        if ctx.of_batch:  # every row moved the mean and the variance
            slope = -columns[0] * gain * grad_weight / len(x)
            line = torch.stack([slope, -columns[0] * grad_bias / len(x) - slope * columns[2]])
            _add_line(*tables.tables(x, line, grad_x))
        return grad_x, grad_weight, grad_bias, None, None, None, None


@kernel
def _layer_norm(eps: float, x: np.ndarray, affine: np.ndarray, moments: np.ndarray, out: np.ndarray) -> None:
    row_moments(x, moments, eps)
    for i in range(len(x)):
        mean, gain = moments[i, 0], moments[i, 1]
        for c in range(0, x.shape[1], LANES):
            store(out, i, c, larger(fma((load(x, i, c) - mean) * gain, load(affine, 0, c), load(affine, 1, c)), 0.0))


@inlined
def _through_relu(normal: Lanes, affine: np.ndarray, grad: np.ndarray, i: int, c: int) -> Lanes:
    return if_less(0.0, fma(normal, load(affine, 0, c), load(affine, 1, c)), load(grad, i, c), 0.0)


@kernel
def _layer_norm_backward(
    x: np.ndarray,
    affine: np.ndarray,
    moments: np.ndarray,
    grad: np.ndarray,
    grad_x: np.ndarray,
    grad_affine: np.ndarray,
) -> None:
    width, share = x.shape[1], np.float32(1 / x.shape[1])
    for i in range(len(x)):
        mean, gain = moments[i, 0], moments[i, 1]
        summed = along = spread(0.0)
        for c in range(0, width, LANES):
            normal = (load(x, i, c) - mean) * gain
            d = _through_relu(normal, affine, grad, i, c)
            add_to(grad_affine, 0, c, d, normal)
            add_to(grad_affine, 1, c, d, np.float32(1))
            d *= load(affine, 0, c)
            summed, along = summed + d, fma(d, normal, along)
        level, slope = total(summed) * share, total(along) * share
        for c in range(0, width, LANES):
            normal = (load(x, i, c) - mean) * gain
            d = _through_relu(normal, affine, grad, i, c) * load(affine, 0, c)
            store(grad_x, i, c, (d - fma(normal, slope, level)) * gain)


@kernel
def _column_moments(x: np.ndarray) -> np.ndarray:
    """(2, C): mean and variance."""
    moments, part = np.zeros((2, x.shape[1])), np.empty((2, x.shape[1]), np.float32)
    for start in range(0, len(x), SUMMED_ROWS):
        for c in range(0, x.shape[1], LANES):
            summed = squares = spread(0.0)
            for i in range(start, min(start + SUMMED_ROWS, len(x))):
                value = load(x, i, c)
                summed, squares = summed + value, fma(value, value, squares)
            store(part, 0, c, summed)
            store(part, 1, c, squares)
        for c in range(x.shape[1]):
            moments[0, c] += part[0, c] / len(x)
            moments[1, c] += part[1, c] / len(x)
    for c in range(x.shape[1]):
        moments[1, c] = max(moments[1, c] - moments[0, c] ** 2, 0.0)
    return moments


@kernel
def _scaled_max(x: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    group = len(x) // len(out)
    for i in range(len(out)):
        for c in range(0, x.shape[1], LANES):
            scale, shift = load(columns, 0, c), load(columns, 1, c)
            best = larger(fma(load(x, i * group, c), scale, shift), 0.0)
            for k in range(1, group):
                best = larger(best, fma(load(x, i * group + k, c), scale, shift))
            store(out, i, c, best)


@kernel
def _scaled_max_backward(
    x: np.ndarray, columns: np.ndarray, grad: np.ndarray, grad_x: np.ndarray, sums: np.ndarray
) -> None:
    """With the mean and the variance held still. `sums` gets the gradient's sum, and its sum times x - mean."""
    group = len(x) // len(grad)
    for i in range(len(grad)):
        for c in range(0, x.shape[1], LANES):
            scale, shift = load(columns, 0, c), load(columns, 1, c)
            best = winner = winning = spread(0.0)
            for k in range(group):
                value = load(x, i * group + k, c)
                scaled = fma(value, scale, shift)
                winner, winning = if_less(best, scaled, k, winner), if_less(best, scaled, value, winning)
                best = larger(best, scaled)
            d = if_less(0.0, best, load(grad, i, c), 0.0)
            add_to(sums, 0, c, d, np.float32(1))
            add_to(sums, 1, c, d, winning - load(columns, 2, c))
            for k in range(group):
                store(grad_x, i * group + k, c, if_less((winner - k) * (winner - k), 0.5, d * scale, 0.0))


@kernel
def _add_line(x: np.ndarray, line: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(x)):
        for c in range(0, x.shape[1], LANES):
            store(out, i, c, load(out, i, c) + fma(load(x, i, c), load(line, 0, c), load(line, 1, c)))
