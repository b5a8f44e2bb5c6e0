"""Distinct coarse routes for the pack: over and under a wire, left and right of a tower."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from uav_seg.errors import Failure, PlanningError
from uav_seg.planning.polylines import resample, subdivide
from uav_seg.planning.search import EXHAUSTED, FOUND, NODE_BITS, find_route
from uav_seg.planning.space import Space, as_vector, effort, effort_along, is_clear

FIRST_NODE_BITS = 14
DISTINCT_CELLS = 4.0


def seed_routes(space: Space, start: np.ndarray, goal: np.ndarray) -> list[np.ndarray]:
    """Polylines that keep the least slack, best first."""
    seeds = [first_seed(space, start, goal, range(FIRST_NODE_BITS, NODE_BITS + 1, 2))]
    if len(seeds[0]) == 2:
        return seeds
    for side in sides_of(goal - start):
        outcome, route = find_route(space, start, goal, FIRST_NODE_BITS, side)
        if outcome == FOUND:
            route = tighten(space, route)
            if all(_gap(route, seed) > DISTINCT_CELLS * space.voxel for seed in seeds):
                seeds.append(route)
    return sorted(seeds, key=lambda seed: effort_along(space, seed)[-1])


def first_seed(space: Space, start: np.ndarray, goal: np.ndarray, node_bits: Sequence[int]) -> np.ndarray:
    """The straight line, or else the first route that searches of these sizes find."""
    if is_clear(space, as_vector(start), as_vector(goal), space.least_slack):
        return np.array([start, goal])
    for bits in node_bits:
        outcome, route = find_route(space, start, goal, bits)
        if outcome == FOUND:
            return tighten(space, route)
        if outcome == EXHAUSTED:
            raise PlanningError(Failure.NO_PATH, "no gap between the start and the goal keeps the margins")
    raise PlanningError(Failure.SEARCH_LIMIT, f"no route found among {1 << node_bits[-1]:,} places searched")


def tighten(space: Space, route: np.ndarray) -> np.ndarray:
    """Pulls the route taut, from one end and then from the other."""
    for _ in range(2):
        route = subdivide(route[::-1], 2 * space.voxel)
        route = route[_corners(space, route, effort_along(space, route))]
    return route


def sides_of(direction: np.ndarray) -> list[np.ndarray]:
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
