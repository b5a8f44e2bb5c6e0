"""Searches among points on a CPU. SciPy finds neighbours; farthest points and columns, which it lacks, have a tree
of their own. A leaf of that is one vector of points, and a leaf of queries searches as one.
"""

import math
from functools import cached_property

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from uav_seg.runtime.simd import (
    LANES,
    Vector,
    greatest,
    if_less,
    inlined,
    kernel,
    lane,
    larger,
    less_bits,
    load,
    scratch,
    smaller,
    spread,
    store,
)

DEEPEST = 64  # room on a search's stack


class KdTree:
    """Node n has the children 2n and 2n + 1. The root is 1, and the leaves are the second half of the nodes."""

    def __init__(self, xyz: Tensor) -> None:
        self.xyz = xyz

    @cached_property
    def _tree(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _build(self.xyz.contiguous().numpy())

    @cached_property
    def _scipy_tree(self) -> cKDTree:
        return cKDTree(self.xyz.numpy(), balanced_tree=False)

    def nearest(self, queries: "KdTree", count: int, radius: float = math.inf) -> Tensor:
        rows = self._scipy_tree.query(queries.xyz.numpy(), count, distance_upper_bound=radius)[1]
        rows = rows.astype(np.int32).reshape(-1, count)
        rows[rows == len(self.xyz)] = -1
        return torch.from_numpy(np.where(rows < 0, rows[:, :1], rows))

    def farthest(self, count: int) -> Tensor:
        return torch.from_numpy(_farthest(*self._tree, min(count, len(self.xyz))))

    def columns(self, radius: float, bins: int, bin_height: float) -> tuple[Tensor, Tensor]:
        counts, rise = _columns(*self._tree, float(radius), bins, float(bin_height))
        return torch.from_numpy(counts), torch.from_numpy(rise)


@kernel
def _build(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points' rows in the leaves' order, their (3, N) coordinates in that order, and each node's two corners."""
    leaves = 1
    while leaves * LANES < len(xyz):
        leaves *= 2
    order, keys = np.arange(len(xyz)), np.empty(len(xyz), np.int64)
    boxes = np.empty((2 * leaves, 6), np.float32)
    first = 1
    for node in range(1, 2 * leaves):
        first = node if node == 2 * first else first  # of this depth
        span = leaves // first * LANES
        start = (node - first) * span
        end = min(start + span, len(xyz))
        low_x = low_y = low_z = np.float32(np.inf)
        high_x = high_y = high_z = np.float32(-np.inf)
        for n in range(start, end):
            i = np.uint32(order[n])
            low_x, low_y, low_z = min(low_x, xyz[i, 0]), min(low_y, xyz[i, 1]), min(low_z, xyz[i, 2])
            high_x, high_y, high_z = max(high_x, xyz[i, 0]), max(high_y, xyz[i, 1]), max(high_z, xyz[i, 2])
        for column, value in enumerate((low_x, low_y, low_z, high_x, high_y, high_z)):
            boxes[node, column] = value
        if node < leaves and start + span // 2 < end:
            side = max(high_x - low_x, high_y - low_y, high_z - low_z)
            axis = 0 if side == high_x - low_x else 1 if side == high_y - low_y else 2
            low, scale = boxes[node, axis], 2.0**30 / (side + 1e-30)
            for n in range(start, end):  # with its row in it, no key equals another
                keys[n] = np.int64((xyz[np.uint32(order[n]), axis] - low) * scale) << 32 | order[n]
            _partition(keys, start, start + span // 2, end)
            for n in range(start, end):
                order[n] = keys[n] & 0xFFFFFFFF
    points = np.empty((3, -(-len(xyz) // LANES) * LANES), np.float32)
    for n in range(points.shape[1]):
        for axis in range(3):
            points[axis, n] = xyz[order[min(n, len(xyz) - 1)], axis]
    return order, points, boxes


@kernel
def _partition(keys: np.ndarray, start: int, middle: int, end: int) -> None:
    """Quickselect, with no branch on the keys to mispredict."""
    while start < middle < end:
        chosen = start + (start * 7919 + end * 104729 + 12345) % 1000003 * (end - start) // 1000003
        pivot, keys[chosen] = keys[chosen], keys[end - 1]
        below = start
        for n in range(start, end - 1):
            key = keys[np.uint32(n)]
            keys[np.uint32(n)] = keys[np.uint32(below)]
            keys[np.uint32(below)] = key
            below += key < pivot
        keys[end - 1] = keys[below]
        keys[below] = pivot
        start, end = (below + 1, end) if below < middle else (start, below)


@inlined
def _gap(boxes: np.ndarray, node: int, axis: int, at: Vector) -> Vector:
    return larger(larger(boxes[node, axis] - at, at - boxes[node, axis + 3]), 0.0)


@inlined
def _to_box(boxes: np.ndarray, node: int, x: Vector, y: Vector, z: Vector) -> Vector:
    return _square(_gap(boxes, node, 0, x), _gap(boxes, node, 1, y), _gap(boxes, node, 2, z))


@inlined
def _square(x: Vector, y: Vector, z: Vector) -> Vector:
    return x * x + y * y + z * z  # not fused, so that it rounds as it does on a GPU


@inlined
def _leaf(points: np.ndarray, start: int) -> tuple[Vector, Vector, Vector]:
    return load(points, 0, start), load(points, 1, start), load(points, 2, start)


@kernel
def _farthest(order: np.ndarray, points: np.ndarray, boxes: np.ndarray, count: int) -> np.ndarray:
    """A pick changes only the nodes that it is nearer to than their farthest point is to any earlier pick."""
    leaves, picks = len(boxes) // 2, np.empty(count, np.int64)
    squares, most = scratch(leaves), np.empty(2 * leaves, np.float32)
    for n in range(leaves * LANES):
        squares[n // LANES, n % LANES] = np.inf if n < len(order) else -1.0
    for node in range(2 * leaves):
        most[node] = np.inf if boxes[node, 0] <= boxes[node, 3] else -1.0
    reached, at = np.empty(2 * leaves, np.int64), int(np.argmin(order))
    for pick in range(count):
        picks[pick], squares[at // LANES, at % LANES] = order[at], -1.0
        x, y, z = spread(points[0, at]), spread(points[1, at]), spread(points[2, at])
        reached[0], done, end = 1, 0, 1
        while done < end and reached[done] < leaves:
            for child in range(2 * reached[done], 2 * reached[done] + 2):
                reached[end] = child
                end += lane(_to_box(boxes, child, x, y, z), 0) <= most[child]
            done += 1
        for n in range(end - 1, done - 1, -1):
            leaf = reached[n] - leaves
            leaf_x, leaf_y, leaf_z = _leaf(points, leaf * LANES)
            square = smaller(load(squares, leaf, 0), _square(leaf_x - x, leaf_y - y, leaf_z - z))
            store(squares, leaf, 0, square)
            most[reached[n]] = greatest(square)
        for n in range(done - 1, -1, -1):
            most[reached[n]] = max(most[2 * reached[n]], most[2 * reached[n] + 1])
        node = 1
        while node < leaves:
            node = 2 * node + (most[2 * node + 1] > most[2 * node])
        at = (node - leaves) * LANES
        while squares[node - leaves, at % LANES] < most[node]:
            at += 1
    return picks


@kernel
def _columns(
    order: np.ndarray, points: np.ndarray, boxes: np.ndarray, radius: float, bins: int, bin_height: float
) -> tuple[np.ndarray, np.ndarray]:
    counts, rise = np.zeros((len(order), bins), np.float32), np.zeros(len(order), np.float32)
    leaf_counts, places = np.empty((LANES, bins + 1), np.float32), scratch(1)
    stack, leaves, reach = np.empty(DEEPEST, np.int64), len(boxes) // 2, bins * bin_height / 2
    for start in range(0, len(order), LANES):
        x, y, z = _leaf(points, start)
        leaf_counts.fill(0.0)
        rises, stack[0], depth = spread(0.0), 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            across = _square(_gap(boxes, node, 0, x), _gap(boxes, node, 1, y), spread(0.0))
            if not less_bits(across, radius * radius) & ~less_bits(reach, _gap(boxes, node, 2, z)):
                continue
            if node < leaves:
                stack[depth], stack[depth + 1] = 2 * node, 2 * node + 1
                depth += 2
                continue
            for n in range((node - leaves) * LANES, min((node - leaves + 1) * LANES, len(order))):
                across, above = _square(x - points[0, n], y - points[1, n], spread(0.0)), points[2, n] - z
                if not less_bits(across, radius * radius):
                    continue
                # What falls outside goes to a spare bin.
                place = if_less(across, radius * radius, above / bin_height + bins / 2, bins)
                place = if_less(place, 0.0, bins, smaller(place, bins))
                rises += if_less(place, bins, above, 0.0)
                store(places, 0, 0, place)
                for query in range(LANES):
                    leaf_counts[query, np.uint32(places[0, query])] += np.float32(1)
        for query in range(min(LANES, len(order) - start)):
            i = order[start + query]
            leaf_counts[query, bins // 2] -= 1  # the point itself
            rise[i] = lane(rises, query)
            for n in range(bins):
                counts[i, n] = leaf_counts[query, n]
    return counts, rise
