"""Distinct coarse routes for the pack: over and under a wire, left and right of a tower."""

import numpy as np
from numba import njit

from uav_seg.errors import Failure, PlanningError
from uav_seg.planning.floor import OPEN
from uav_seg.planning.polylines import resample, subdivide
from uav_seg.planning.search import EXHAUSTED, FOUND, NODE_BITS, find_route
from uav_seg.planning.space import Space, effort, effort_along, is_clear

FIRST_NODE_BITS = 14
DISTINCT_CELLS = 4.0


def seed_routes(space: Space, start: np.ndarray, goal: np.ndarray, node_bits: int = NODE_BITS) -> list[np.ndarray]:
    """Polylines that keep the least slack, best first. `node_bits` bounds the search's work, and so its time."""
    line = np.array([start, goal])
    is_direct = is_clear(space, tuple(start), tuple(goal), space.least_slack)
    if is_direct and effort_along(space, line)[-1] < 1.1 * effort_along(space._replace(floor=OPEN), line)[-1] + 1:
        return [line]
    for bits in (*range(FIRST_NODE_BITS, node_bits, 2), node_bits):
        outcome, route = find_route(space, start, goal, bits)
        if outcome == FOUND:
            break
        if is_direct:
            return [line]
        if outcome == EXHAUSTED:
            raise PlanningError(Failure.NO_PATH, "no gap between the start and the goal keeps the margins")
    else:
        raise PlanningError(Failure.SEARCH_LIMIT, f"no route found among {1 << node_bits:,} places searched")
    seeds = [tighten(space, route)]
    for side in _sides(goal - start):
        outcome, route = find_route(space, start, goal, FIRST_NODE_BITS, side)
        if outcome == FOUND:
            route = tighten(space, route)
            if all(_gap(route, seed) > DISTINCT_CELLS * space.voxel for seed in seeds):
                seeds.append(route)
    return sorted(seeds, key=lambda seed: effort_along(space, seed)[-1])


def tighten(space: Space, route: np.ndarray) -> np.ndarray:
    """Pulls the route taut, from one end and then from the other."""
    for _ in range(2):
        route = subdivide(route[::-1], 2 * space.voxel)
        route = route[_corners(space, route, effort_along(space, route))]
    return route


def _sides(direction: np.ndarray) -> list[np.ndarray]:
    left = np.array([-direction[1], direction[0], 0.0]) if direction[:2].any() else np.array([1.0, 0.0, 0.0])
    up = np.cross(direction, left)
    return [left, -left, up, -up]


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(resample(a, 16) - resample(b, 16)).max())


@njit(cache=True, nogil=True)
def _corners(space: Space, route: np.ndarray, spent: np.ndarray) -> np.ndarray:
    keep = np.zeros(len(route), np.bool_)
    keep[0] = True
    corner = 0
    while corner < len(route) - 1:
        here = (route[corner, 0], route[corner, 1], route[corner, 2])
        # Strides double while the view is open, and halve when it closes.
        seen, stride = corner + 1, 1
        while stride > 0 and seen < len(route) - 1:
            ahead = min(seen + stride, len(route) - 1)
            there = (route[ahead, 0], route[ahead, 1], route[ahead, 2])
            is_shorter = effort(space, here, there) < spent[ahead] - spent[corner] + space.voxel
            if is_shorter and is_clear(space, here, there, 2 * space.least_slack):
                seen, stride = ahead, 2 * stride
            else:
                stride //= 2
        keep[seen], corner = True, seen
    return keep
