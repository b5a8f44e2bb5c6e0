"""A* from both ends, on nested lattices at once: coarse steps cross open space and fine ones find the gaps."""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.planning.space import Space, is_clear, low_cost, slack_at

FOUND, EXHAUSTED, OUT_OF_NODES = 0, 1, 2
GREED = 1.25  # inflates the heuristic; shortcuts and the polish win the length back
WRONG_SIDE_COST = 1.0
NODE_BITS = 24
CELL_BITS = 20


class Graph(NamedTuple):
    """Nodes 0 and 1 are the start and the goal. Columns of two are the searches from each."""

    point: np.ndarray  # (N, 3) float64
    cell: np.ndarray  # (N, 3) int32, lattice steps from the anchor
    cost: np.ndarray  # (N, 2) float64
    parent: np.ndarray  # (N, 2) int32
    expanded: np.ndarray  # (N, 2) uint16, a bit for each level
    table: np.ndarray  # (2N, 2) int64: open addressing from a cell's key to its node


def find_route(
    space: Space, start: np.ndarray, goal: np.ndarray, node_bits: int, side: np.ndarray | None = None
) -> tuple[int, np.ndarray]:
    """An outcome and a polyline, within 2**node_bits nodes. It prefers the `side` of the line from start to goal."""
    size = 1 << node_bits
    graph = Graph(
        np.empty((size, 3)),
        np.empty((size, 3), np.int32),
        np.empty((size, 2)),
        np.empty((size, 2), np.int32),
        np.zeros((size, 2), np.uint16),
        np.zeros((2 * size, 2), np.int64),
    )
    graph.point[:2] = start, goal
    graph.cost[:2] = (0.0, np.inf), (np.inf, 0.0)
    anchor = space.origin + (np.floor((start - space.origin) / space.voxel) + 0.5) * space.voxel
    levels = int(np.clip(np.log2(np.linalg.norm(goal - start) / space.voxel + 1) - 2, 3, 12))
    outcome, meeting = _search(space, graph, anchor, np.zeros(3) if side is None else side, levels)
    nodes = [meeting]
    if outcome == FOUND:
        while nodes[0] != 0:
            nodes.insert(0, graph.parent[nodes[0], 0])
        while nodes[-1] != 1:
            nodes.append(graph.parent[nodes[-1], 1])
    return outcome, graph.point[nodes]


@njit(cache=True, fastmath=True, forceinline=True)
def _weighted_distance(space: Space, point: np.ndarray, a: int, b: int) -> float:
    """A lattice has no gentle slopes, so it would overprice height at the true pace. That ranks the routes found."""
    dx, dy, dz = point[a, 0] - point[b, 0], point[a, 1] - point[b, 1], point[a, 2] - point[b, 2]
    return np.sqrt(dx * dx + dy * dy + max((space.pace.climb + space.pace.descent) / 2, 1.0) * dz * dz)


@njit(cache=True, forceinline=True)
def _slot(table: np.ndarray, key: int) -> int:
    mask = len(table) - 1
    slot = ((key * 0x2545F4914F6CDD1D) >> 36) & mask
    while table[slot, 0] != key and table[slot, 0] != 0:
        slot = (slot + 1) & mask
    return slot


@njit(cache=True, nogil=True)
def _search(space: Space, graph: Graph, anchor: np.ndarray, side: np.ndarray, levels: int) -> tuple[int, int]:
    point, cell, cost, parent, expanded, table = graph
    queues = [[queue % 2] for queue in range(2 * levels)]
    count, expansions, deadline, best, meeting = 2, 0, np.inf, np.inf, 0
    quantum, bias = space.voxel / 64, 1 << (CELL_BITS - 1)
    while count + 64 * len(queues) < len(point) and expansions < deadline:
        busy = 0
        for turn in range(len(queues)):
            queue, level, end = queues[turn], turn // 2, turn % 2
            node = -1
            while node < 0 and len(queue) > 0:
                node = heapq.heappop(queue) & ((1 << NODE_BITS) - 1)
                if expanded[node, end] >> level & 1 or (
                    cost[node, end] + _weighted_distance(space, point, node, 1 - end) >= best
                ):
                    node = -1
            if node < 0:
                continue
            busy |= 1 << end
            expansions += 1
            expanded[node, end] |= 1 << level
            stride, here = 1 << level, (point[node, 0], point[node, 1], point[node, 2])
            # The two ends lie off the lattice, so they link to a wider block round them.
            width = 4 if node < 2 else 3
            if node < 2:
                for axis in range(3):
                    cell[node, axis] = np.floor((point[node, axis] - anchor[axis]) / space.voxel / stride) * stride
            for neighbour in range(width**3):
                i = cell[node, 0] + (neighbour // (width * width) - 1) * stride
                j = cell[node, 1] + (neighbour // width % width - 1) * stride
                k = cell[node, 2] + (neighbour % width - 1) * stride
                x, y, z = anchor[0] + i * space.voxel, anchor[1] + j * space.voxel, anchor[2] + k * space.voxel
                low, high = space.low, space.high
                if not (low[0] <= x <= high[0] and low[1] <= y <= high[1] and low[2] <= z <= high[2]):
                    continue
                key = ((i + bias << CELL_BITS) + j + bias << CELL_BITS) + k + bias
                slot = _slot(table, key)
                if table[slot, 0] == 0:
                    if slack_at(space, x, y, z) < space.least_slack:
                        continue
                    table[slot, 0], table[slot, 1] = key, count
                    point[count, 0], point[count, 1], point[count, 2] = x, y, z
                    cell[count, 0], cell[count, 1], cell[count, 2] = i, j, k
                    cost[count, 0], cost[count, 1] = np.inf, np.inf
                    count += 1
                other = table[slot, 1]
                step = _weighted_distance(space, point, node, other)
                if cost[node, end] + step >= cost[other, end] - quantum:
                    continue
                step += low_cost(space.floor, here, (x, y, z))
                if (x - point[0, 0]) * side[0] + (y - point[0, 1]) * side[1] + (z - point[0, 2]) * side[2] < 0:
                    step *= 1 + WRONG_SIDE_COST
                reached = cost[node, end] + step
                if reached >= cost[other, end] - quantum or not is_clear(space, here, (x, y, z), space.least_slack):
                    continue
                cost[other, end], parent[other, end] = reached, node
                if reached + cost[other, 1 - end] < best:
                    best, meeting = reached + cost[other, 1 - end], other
                    deadline = min(deadline, 1.5 * expansions + 100)  # a little longer, for a shorter way
                estimate = reached + GREED * _weighted_distance(space, point, other, 1 - end)
                entry = int(estimate / quantum) << NODE_BITS | other
                for coarser in range(levels):
                    if (i | j | k) & ((1 << coarser) - 1):
                        break
                    if not expanded[other, end] >> coarser & 1:
                        heapq.heappush(queues[2 * coarser + end], entry)
        if busy != 3:
            return (FOUND if best < np.inf else EXHAUSTED), meeting
    return (FOUND if best < np.inf else OUT_OF_NODES), meeting
