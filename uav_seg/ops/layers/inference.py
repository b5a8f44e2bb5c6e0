"""A network's layers for inference on a CPU, without PyTorch. Each kernel takes a few rows through all its steps.

Values are float32 tables whose columns are padded with zeros to whole vectors.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from uav_seg.runtime.simd import (
    HAS_WIDE_REGISTERS,
    LANES,
    add_product,
    aligned_empty,
    aligned_zeros,
    exp,
    fma,
    greatest,
    if_less,
    larger,
    less_bits,
    load,
    load_many,
    lowest_bit,
    prefetch,
    present_bits,
    spread,
    store,
    total,
)

EPSILON = 1e-4  # under the mean square that a convolution is divided by
ROWS = 24  # their hidden values stay in the fastest cache
# The processor fetches nothing by itself while it multiplies. Most of a voxel's neighbours lie within FAR_AHEAD rows.
AHEAD, FAR_AHEAD = 2 * ROWS, 512
TOP: Any = np.int64(0)  # a table's first row; Numba would compile a kernel again for a literal 0
PANELS = (3, 2, 1) if HAS_WIDE_REGISTERS else (1,)  # vectors of outputs, of which six rows fit the registers


class Linear(NamedTuple):
    weights: np.ndarray  # a panel of outputs after another, each with a row for every input, or pair of inputs
    bias: np.ndarray  # (1, outputs)


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def pad_columns(values: np.ndarray) -> np.ndarray:
    table = aligned_zeros(len(values), padded(values.shape[1]))
    table[:, : values.shape[1]] = values
    return table


def pack_linear(weight: np.ndarray, bias: np.ndarray, bfloat16: bool) -> Linear:
    """`weight` is (outputs, inputs)."""
    table = pad_columns(np.pad(weight.T, ((0, weight.shape[1] % 2), (0, 0))))
    if bfloat16:
        bits = table.view(np.uint32)
        halves = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16  # to the nearest, ties to even
        table = halves[0::2] | halves[1::2] << 16
    panel = next(LANES * vectors for vectors in PANELS if table.shape[1] % (LANES * vectors) == 0)
    weights = aligned_zeros(table.size // panel, panel, table.dtype)
    weights[:] = np.vstack(np.hsplit(table, table.shape[1] // panel))
    return Linear(weights, pad_columns(bias[None]))


def dense(tables: tuple[np.ndarray, ...], first: Linear, second: Linear | None = None) -> np.ndarray:
    """One layer, or two with a ReLU between them, on the tables side by side."""
    last = second or first
    out = _output(len(tables[0]), last)
    work = _work_space(first, sum(table.shape[1] for table in tables))
    _dense(tables, *first, *last, second is not None, out, *work)
    return out[: len(tables[0])]


def residual_block(
    x: np.ndarray,
    neighbours: np.ndarray,
    taps: np.ndarray,
    channels: int,
    expand: Linear,
    reduce: Linear,
    then: Linear | None = None,
) -> np.ndarray:
    """x + MLP(normalised depthwise convolution), or the layer `then` of that.

    `taps` has a row for each neighbour, and then the bias.
    """
    last = then or reduce
    out, vectors = _output(len(x), last), (0,) * (x.shape[1] // LANES)
    work = _work_space(expand, x.shape[1])
    sums = aligned_zeros(ROWS, x.shape[1] | LANES)
    _block(x, neighbours, taps, channels, *expand, *reduce, *last, then is not None, out, *work, sums, vectors)
    return out[: len(x)]


def pooled(x: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """The greatest value among each parent's children. `parent` rises by steps of one."""
    out = aligned_empty(parent[-1] + 1, x.shape[1])
    _pool(x, parent, out)
    return out


def _output(rows: int, layer: Linear) -> np.ndarray:
    """With room for a last whole batch of ROWS."""
    return aligned_empty(rows + ROWS, layer.bias.size)


def _work_space(first: Linear, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """A layer's inputs and outputs, in the weights' number type. An odd stride spreads the rows over the cache."""
    per_word = 2 if first.weights.dtype == np.uint32 else 1
    before, after = (padded(count // per_word) | LANES for count in (inputs, first.bias.size))
    return aligned_zeros(ROWS, before, first.weights.dtype), aligned_zeros(ROWS, after, first.weights.dtype)


@njit(cache=True, nogil=True, error_model="numpy")
def most_probable(logits: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best class among its first `classes` columns, of which there are at most LANES, and its softmax."""
    best, probability = np.empty(len(logits), np.uint8), np.empty(len(logits), np.float32)
    lowered = np.zeros((1, LANES), np.float32)
    for column in range(classes, LANES):
        lowered[0, column] = 1e30
    for i in range(len(logits)):
        row = load(logits, i, 0) - load(lowered, 0, 0)
        top = spread(greatest(row))
        best[i] = lowest_bit(~np.int64(less_bits(row, top)))
        probability[i] = 1 / total(exp(row - top))
    return best, probability


@njit(cache=True, nogil=True)
def _pool(x: np.ndarray, parent: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(x)):
        is_first = np.float32((i == 0) | (parent[i] != parent[max(i - 1, 0)]))  # without a branch to mispredict
        for c in range(0, x.shape[1], LANES):
            own = load(x, i, c)
            store(out, parent[i], c, if_less(0.0, is_first, own, larger(own, load(out, parent[i], c))))


@njit(cache=True, nogil=True)
def add_parents(x: np.ndarray, parent: np.ndarray, coarse: np.ndarray) -> None:
    for i in range(len(x)):
        for c in range(0, x.shape[1], LANES):
            store(x, i, c, load(x, i, c) + load(coarse, parent[i], c))


@njit(cache=True, nogil=True)
def _dense(
    tables: tuple,
    first: np.ndarray,
    first_bias: np.ndarray,
    second: np.ndarray,
    second_bias: np.ndarray,
    has_second: bool,
    out: np.ndarray,
    inputs: np.ndarray,
    hidden: np.ndarray,
) -> None:
    rows = len(tables[0])
    for start in range(0, rows, ROWS):
        column = 0
        for x in tables:
            for i in range(min(ROWS, rows - start)):
                for c in range(0, x.shape[1], LANES):
                    prefetch(x, start + i + AHEAD, c)
                    store(inputs, i, column + c, load(x, start + i, c))
            column += x.shape[1]
        for i in range(start + AHEAD, start + AHEAD + ROWS):
            for c in range(0, out.shape[1], LANES):
                prefetch(out, i, c)
        if has_second:
            _multiply(inputs, first, first_bias, hidden, TOP, 0.0)
        _multiply(hidden if has_second else inputs, second, second_bias, out, start, -np.inf)


@njit(cache=True, nogil=True, error_model="numpy")
def _block(
    x: np.ndarray,
    neighbours: np.ndarray,
    taps: np.ndarray,
    channels: int,
    expand: np.ndarray,
    expand_bias: np.ndarray,
    reduce: np.ndarray,
    reduce_bias: np.ndarray,
    then: np.ndarray,
    then_bias: np.ndarray,
    has_then: bool,
    out: np.ndarray,
    inputs: np.ndarray,
    hidden: np.ndarray,
    sums: np.ndarray,
    row: tuple,
) -> None:
    share = np.float32(1 / channels)
    for start in range(0, len(x), ROWS):
        count = min(ROWS, len(x) - start)
        for i in range(count):
            for vector in range(len(row)):
                prefetch(x, start + i + FAR_AHEAD, vector * LANES)
            prefetch(neighbours, start + i + AHEAD, 0)
            prefetch(neighbours, start + i + AHEAD, LANES)
            mixed, present = load_many(taps, 27, 0, row), present_bits(neighbours, start + i)
            while present:
                k = lowest_bit(present)
                mixed = fma(
                    load_many(x, neighbours[np.uint64(start + i), k], 0, row), load_many(taps, k, 0, row), mixed
                )
                present &= present - 1
            store(sums, i, 0, mixed)
        for i in range(count):
            mixed = load_many(sums, i, 0, row)
            store(inputs, i, 0, mixed * (np.float32(1) / np.sqrt(total(mixed * mixed) * share + np.float32(EPSILON))))
        _multiply(inputs, expand, expand_bias, hidden, TOP, 0.0)
        for i in range(start + AHEAD, start + AHEAD + ROWS):
            for c in range(0, out.shape[1], LANES):
                prefetch(out, i, c)
        _multiply(hidden, reduce, reduce_bias, sums, TOP, -np.inf)
        for i in range(count):
            changed = load_many(x, start + i, 0, row) + load_many(sums, i, 0, row)
            if has_then:
                store(inputs, i, 0, changed)
            else:
                store(out, start + i, 0, changed)
        if has_then:
            _multiply(inputs, then, then_bias, out, start, -np.inf)


@njit(cache=True)
def _multiply(
    inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray, out: np.ndarray, start: int, least: float
) -> None:
    """ROWS rows of `out` from `start` on. With a `least` of zero, they are rectified."""
    if HAS_WIDE_REGISTERS and weights.shape[1] == 3 * LANES:
        _multiply_panels(inputs, weights, bias, out, start, least, (0, 0, 0))
    elif HAS_WIDE_REGISTERS and weights.shape[1] == 2 * LANES:
        _multiply_panels(inputs, weights, bias, out, start, least, (0, 0))
    else:
        _multiply_panels(inputs, weights, bias, out, start, least, (0,))


@njit(cache=True, forceinline=True, error_model="numpy")
def _multiply_panels(
    inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray, out: np.ndarray, start: int, least: float, panel: tuple
) -> None:
    width = len(panel) * LANES
    depth = weights.size // bias.size
    for column in range(0, bias.size, width):
        first = column // width * depth
        for i in range(0, ROWS, 6):
            a = b = c = d = e = f = load_many(bias, 0, column, panel)
            for k in range(depth):
                w = load_many(weights, first + k, 0, panel)
                a, b = add_product(a, inputs, i, k, w), add_product(b, inputs, i + 1, k, w)
                c, d = add_product(c, inputs, i + 2, k, w), add_product(d, inputs, i + 3, k, w)
                e, f = add_product(e, inputs, i + 4, k, w), add_product(f, inputs, i + 5, k, w)
            store(out, start + i, column, larger(a, least))
            store(out, start + i + 1, column, larger(b, least))
            store(out, start + i + 2, column, larger(c, least))
            store(out, start + i + 3, column, larger(d, least))
            store(out, start + i + 4, column, larger(e, least))
            store(out, start + i + 5, column, larger(f, least))
