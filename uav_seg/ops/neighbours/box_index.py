"""An index that finds the boxes near a place."""

from typing import NamedTuple

import numpy as np
from numba import njit

BUCKET_M = 8.0
_BUCKETS = 1 << 30  # each way from zero, on each axis


class BoxIndex(NamedTuple):
    """Boxes sorted by the square of the ground plan that holds their low corner. Empty squares cost nothing."""

    keys: np.ndarray  # (N,) int64, rising
    rows: np.ndarray  # (N,) where each box was before sorting
    low: np.ndarray  # (N, 3)
    high: np.ndarray  # (N, 3)
    width: float  # of the widest box


def index_boxes(low: np.ndarray, high: np.ndarray) -> BoxIndex:
    buckets = np.clip(np.floor(low[:, :2] / BUCKET_M), -_BUCKETS, _BUCKETS - 1).astype(np.int64)
    keys = buckets[:, 0] * 2 * _BUCKETS + buckets[:, 1]
    rows = np.argsort(keys, kind="stable")
    return BoxIndex(keys[rows], rows, low[rows], high[rows], float((high - low)[:, :2].max(initial=0.0)))


@njit(cache=True, nogil=True)
def _bucket(coordinate: float) -> int:
    return int(min(max(np.floor(coordinate / BUCKET_M), -_BUCKETS), _BUCKETS - 1))


@njit(cache=True, nogil=True)
def _first_not_below(keys: np.ndarray, key: int) -> int:
    first, stop = 0, len(keys)
    while first < stop:
        middle = (first + stop) // 2
        if keys[middle] < key:
            first = middle + 1
        else:
            stop = middle
    return first


@njit(cache=True, nogil=True)
def overlapping(index: BoxIndex, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The rows of the boxes that touch the box from `low` to `high`."""
    found, count = np.empty(len(index.keys), np.int64), 0
    y_first, y_last = _bucket(low[1] - index.width), _bucket(high[1])
    x, x_last = _bucket(low[0] - index.width), _bucket(high[0])
    while x <= x_last:
        box = _first_not_below(index.keys, x * 2 * _BUCKETS + y_first)
        while box < len(index.keys) and index.keys[box] <= x * 2 * _BUCKETS + y_last:
            touches = True
            for axis in range(3):
                touches &= (index.low[box, axis] <= high[axis]) & (index.high[box, axis] >= low[axis])
            found[count] = index.rows[box]
            count += touches
            box += 1
        if box == len(index.keys):
            break
        x = max(x + 1, (index.keys[box] + _BUCKETS) // (2 * _BUCKETS))
    return found[:count].copy()
