"""Point Transformer's vector attention over each point's neighbours, without an array that holds every pair.

For point i and its neighbour j, with h = relu(offset · (p_i - p_j, 1)):

    weights = softmax over j of relu(query_i - key_j + h · to_score) · mix
    out_i   = sum over j of weights * (value_j + h · to_value)

There are LANES weights for each pair, and channel c takes weight c % LANES.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from uav_seg.ops import tables
from uav_seg.runtime.simd import (
    LANES,
    Vector,
    add_to,
    exp,
    fma,
    if_less,
    inlined,
    item,
    kernel,
    larger,
    load,
    scratch,
    spread,
    store,
)

KEY, VALUE = LANES, 2 * LANES  # columns of a point's row, after its query
TO_SCORE, MIX = 4, 4 + LANES  # rows of the small weights, after those of the offset
LONGEST_OFFSET = 16.0  # along each axis, so that a stray point's far neighbours stay in the range that was learned


def attend(points: Tensor, xyz: Tensor, neighbours: Tensor, small: Tensor, to_value: Tensor, first: int = 0) -> Tensor:
    """(M, C) for the M points from row `first` on, whose `neighbours` are (M, K) int32.

    `points` is (N, 2 LANES + C): query, key and value. `small` is (4 + 2 LANES, LANES): offset, to_score and mix.
    `to_value` is (LANES, C). Gradients need all the points at once.
    """
    if tables.has_kernels(points):
        return _Attend.apply(points, xyz, neighbours, small, to_value, first)
    own = slice(first, first + len(neighbours))
    offsets = (xyz[own, None] - xyz[neighbours]).clamp(-LONGEST_OFFSET, LONGEST_OFFSET)
    hidden = torch.nn.functional.linear(offsets, small[:3].T, small[3]).relu()
    theirs = points[:, KEY:][neighbours]
    scores = (points[own, None, :KEY] - theirs[..., :LANES] + hidden @ small[TO_SCORE:MIX]).relu() @ small[MIX:]
    values = (theirs[..., LANES:] + hidden @ to_value).unflatten(2, (-1, LANES))
    return (scores.softmax(1).to(values.dtype)[:, :, None] * values).sum(1).flatten(1)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, points: Tensor, xyz: Tensor, neighbours: Tensor, small: Tensor, to_value: Tensor, first: int
    ) -> Tensor:
        out = points.new_empty(len(neighbours), to_value.shape[1])
        _attend(first, *tables.tables(points, xyz, neighbours, small, to_value, out))
        ctx.save_for_backward(points, xyz, neighbours, small, to_value)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        points, _, _, small, to_value = ctx.saved_tensors
        grads = [torch.zeros(tensor.shape) for tensor in (points, small, to_value)]
        turned = torch.cat([small[TO_SCORE:MIX].T, small[MIX:].T, to_value.T])
        _attend_backward(*tables.tables(*ctx.saved_tensors, turned, grad, *grads))
        return grads[0], None, None, grads[1], grads[2], None


@inlined
def _offset(xyz: np.ndarray, i: int, j: np.uint32, axis: int) -> np.float32:
    return min(max(xyz[i, axis] - xyz[j, axis], np.float32(-LONGEST_OFFSET)), np.float32(LONGEST_OFFSET))


@inlined
def _weigh(
    points: np.ndarray,
    xyz: np.ndarray,
    neighbours: np.ndarray,
    row: int,
    i: int,
    small: np.ndarray,
    hidden: np.ndarray,
    scored: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fills the two hidden layers and the weights, (K, LANES) each, for point i."""
    query, highest, summed = load(points, i, 0), spread(-np.inf), spread(0.0)
    for k in range(len(weights)):
        j, position = np.uint32(neighbours[row, k]), load(small, 3, 0)
        for axis in range(3):
            position = fma(_offset(xyz, i, j, axis), load(small, axis, 0), position)
        store(hidden, k, 0, larger(position, 0.0))
        store(scored, k, 0, query - load(points, j, KEY))
    to_score = _matrix(small, TO_SCORE)
    for k in range(len(weights)):
        store(scored, k, 0, larger(_times(hidden, k, to_score, load(scored, k, 0)), 0.0))
    mix = _matrix(small, MIX)
    for k in range(len(weights)):
        score = _times(scored, k, mix, spread(0.0))
        highest = larger(highest, score)
        store(weights, k, 0, score)
    for k in range(len(weights)):
        weight = exp(load(weights, k, 0) - highest)
        summed += weight
        store(weights, k, 0, weight)
    share = 1.0 / summed
    for k in range(len(weights)):
        store(weights, k, 0, load(weights, k, 0) * share)


@inlined
def _matrix(table: np.ndarray, top: int) -> tuple[Vector, ...]:
    """LANES rows as values, so that they stay in registers."""
    return _four(table, top) + _four(table, top + 4) + _four(table, top + 8) + _four(table, top + 12)


@inlined
def _four(table: np.ndarray, top: int) -> tuple[Vector, ...]:
    return load(table, top, 0), load(table, top + 1, 0), load(table, top + 2, 0), load(table, top + 3, 0)


@inlined
def _times(rows: np.ndarray, row: int, matrix: tuple[Vector, ...], start: Vector) -> Vector:
    """start + rows[row] · matrix, as two sums that do not wait for each other."""
    odd = spread(0.0)
    for n in range(0, LANES, 2):
        start, odd = fma(item(rows, row, n), matrix[n], start), fma(item(rows, row, n + 1), matrix[n + 1], odd)
    return start + odd


@inlined
def _outer(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = left.T · right."""
    for n in range(0, LANES, 8):
        a = b = c = d = e = f = g = h = spread(0.0)
        for k in range(len(left)):
            row = load(right, k, 0)
            a, b = fma(item(left, k, n), row, a), fma(item(left, k, n + 1), row, b)
            c, d = fma(item(left, k, n + 2), row, c), fma(item(left, k, n + 3), row, d)
            e, f = fma(item(left, k, n + 4), row, e), fma(item(left, k, n + 5), row, f)
            g, h = fma(item(left, k, n + 6), row, g), fma(item(left, k, n + 7), row, h)
        for step, summed in enumerate((a, b, c, d, e, f, g, h)):
            store(out, n + step, 0, summed)


@kernel
def _attend(
    first: int,
    points: np.ndarray,
    xyz: np.ndarray,
    neighbours: np.ndarray,
    small: np.ndarray,
    to_value: np.ndarray,
    out: np.ndarray,
) -> None:
    count = neighbours.shape[1]
    hidden, scored, weights, pooled = scratch(count), scratch(count), scratch(count), scratch(LANES)
    for row in range(len(neighbours)):
        _weigh(points, xyz, neighbours, row, first + row, small, hidden, scored, weights)
        _outer(hidden, weights, pooled)  # so that `to_value` is applied once, not for each neighbour
        for c in range(0, out.shape[1], LANES):
            values = positions = spread(0.0)
            for k in range(count):
                values = fma(load(weights, k, 0), load(points, neighbours[row, k], VALUE + c), values)
            for n in range(LANES):
                positions = fma(load(pooled, n, 0), load(to_value, n, c), positions)
            store(out, row, c, values + positions)


@kernel
def _attend_backward(
    points: np.ndarray,
    xyz: np.ndarray,
    neighbours: np.ndarray,
    small: np.ndarray,
    to_value: np.ndarray,
    turned: np.ndarray,
    grad: np.ndarray,
    grad_points: np.ndarray,
    grad_small: np.ndarray,
    grad_to_value: np.ndarray,
) -> None:
    """`turned` holds the transposes of to_score, mix and to_value. Each d_x is the gradient of x."""
    count = neighbours.shape[1]
    hidden, scored, weights, pooled = scratch(count), scratch(count), scratch(count), scratch(LANES)
    d_scores, d_scored, d_hidden, d_out = scratch(count), scratch(count), scratch(count), scratch(1)
    d_pooled, d_pooled_turned = scratch(LANES), scratch(LANES)
    for i in range(len(neighbours)):
        _weigh(points, xyz, neighbours, i, i, small, hidden, scored, weights)
        _outer(hidden, weights, pooled)
        for n in range(LANES):
            store(d_pooled, n, 0, spread(0.0))
            store(d_pooled_turned, n, 0, spread(0.0))
        for k in range(count):
            store(d_scores, k, 0, spread(0.0))
        for c in range(0, grad.shape[1], LANES):
            d = load(grad, i, c)
            store(d_out, 0, 0, d)
            for n in range(LANES):
                add_to(grad_to_value, n, c, d, load(pooled, n, 0))
                add_to(d_pooled, n, 0, d, load(to_value, n, c))
                add_to(d_pooled_turned, n, 0, item(d_out, 0, n), load(turned, 2 * LANES + c + n, 0))
            for k in range(count):
                add_to(d_scores, k, 0, d, load(points, neighbours[i, k], VALUE + c))
                add_to(grad_points, neighbours[i, k], VALUE + c, d, load(weights, k, 0))

        mean = d_query = d_x = d_y = d_z = d_bias = spread(0.0)
        matrix = _matrix(d_pooled, 0)
        for k in range(count):
            d_weight = _times(hidden, k, matrix, load(d_scores, k, 0))
            mean = fma(d_weight, load(weights, k, 0), mean)
            store(d_scores, k, 0, d_weight)
        for k in range(count):
            store(d_scores, k, 0, (load(d_scores, k, 0) - mean) * load(weights, k, 0))
        matrix = _matrix(turned, LANES)
        for k in range(count):
            d = if_less(0.0, load(scored, k, 0), _times(d_scores, k, matrix, spread(0.0)), 0.0)
            store(d_scored, k, 0, d)
            d_query += d
            add_to(grad_points, neighbours[i, k], KEY, d, np.float32(-1))
        matrix = _matrix(turned, 0)
        for k in range(count):
            store(d_hidden, k, 0, _times(d_scored, k, matrix, spread(0.0)))
        matrix = _matrix(d_pooled_turned, 0)
        for k in range(count):
            d = _times(weights, k, matrix, load(d_hidden, k, 0))
            d, j = if_less(0.0, load(hidden, k, 0), d, 0.0), np.uint32(neighbours[i, k])
            d_x, d_y = fma(_offset(xyz, i, j, 0), d, d_x), fma(_offset(xyz, i, j, 1), d, d_y)
            d_z, d_bias = fma(_offset(xyz, i, j, 2), d, d_z), d_bias + d
        store(grad_points, i, 0, d_query)
        for row, d in enumerate((d_x, d_y, d_z, d_bias)):
            add_to(grad_small, row, 0, d, np.float32(1))
        for top, left, right in ((TO_SCORE, hidden, d_scored), (MIX, scored, d_scores)):
            _outer(left, right, pooled)
            for n in range(LANES):
                add_to(grad_small, top + n, 0, load(pooled, n, 0), np.float32(1))
