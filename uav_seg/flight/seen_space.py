"""Where to go when the route runs into unseen space: round by what has been seen, or to a place with a view of it."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import ndimage

from uav_seg.flight.sensing_limits import elevations_in_view
from uav_seg.flight.visibility import Standoff, standoffs_of
from uav_seg.mapping.distance_field import CAP_CELLS, STEPS_PER_CELL, DistanceField, add_obstacles
from uav_seg.mapping.live_map import OCCUPIED, UNKNOWN, LiveMap
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.planning.polylines import first_metres, resample
from uav_seg.planning.space import Space, effort, effort_along, is_clear, make_space, slack_along

HALF_EXTENT_CELLS = np.array([44, 44, 20])
WIDE_BUFFER_M = 0.2  # covers the cells between those that stand for the wide standoff
PLACES = 1200
REJOIN_M = 40.0
OFF_ROUTE_COST = 1.1
ELBOW_ROOM = 2.0  # for each metre of slack: what lies just out of view may be a wire
ROOM_TO_FLY = 0.1  # for each metre away: a far place lets the drone keep its speed
VIEW_TARGETS = 32
VIEW_SHARE_PER_METRE = 0.015  # a view must show this much more of the hidden cells to be worth another metre
VIEW_CLIMB_COST = 5.0  # metres, for each metre up or down: that is slow, and what is low may move
REVISIT_M = 1.5
RUN_UP_M, RUN_UP_WORTH = 8.0, 0.7  # setting off toward hidden cells dips the nose, which may show them


@dataclass(frozen=True)
class SeenSpace:
    """The map near the drone with unseen cells as obstacles, so that the same planner works inside it."""

    space: Space
    places: np.ndarray  # (K, 3), a sample of the points that the drone can reach in it

    @classmethod
    def around(
        cls, map: LiveMap, whole: Space, position: np.ndarray, standoff: Standoff, rng: np.random.Generator
    ) -> "SeenSpace":
        field, voxel = map.field, map.field.voxel
        centre = np.floor((position - field.origin) / voxel).astype(int)
        first, stop = np.maximum(centre - HALF_EXTENT_CELLS, 0), np.minimum(centre + HALF_EXTENT_CELLS, map.state.shape)
        crop = tuple(slice(a, b) for a, b in zip(first, stop, strict=True))
        unseen = map.state[crop] == UNKNOWN
        local = DistanceField(np.where(unseen, np.uint8(255), field.depth[crop]), field.origin + first * voxel, voxel)
        corners, is_wide = _frontier(unseen, field.depth[crop])
        corners, reach = local.origin + corners * voxel, standoff.reach
        margins = np.maximum(reach, is_wide * standoffs_of(standoff.wider(WIDE_BUFFER_M), corners[:, 2], voxel))
        add_obstacles(local, Obstacles(corners, corners + voxel, np.zeros(len(corners), np.uint8), margins))
        low = np.maximum(local.origin + np.maximum(reach, (0, 0, standoff.below)) + voxel, whole.low)
        high = np.minimum(field.origin + stop * voxel - np.maximum(reach, (0, 0, standoff.above)) - voxel, whole.high)
        space = make_space(local, np.array([low, high]), whole.inflation, whole.vertical_weight, whole.floor)

        regions, _ = ndimage.label(local.depth < (CAP_CELLS - space.least_slack / voxel) * STEPS_PER_CELL)
        here = regions[tuple(slice(max(i - 1, 0), i + 2) for i in centre - first)]
        cells = np.flatnonzero(np.isin(regions, here[here > 0], kind="table"))
        cells = rng.choice(cells, min(len(cells), PLACES), replace=False)
        places = local.origin + (np.column_stack(np.unravel_index(cells, regions.shape)) + 0.5) * voxel
        return cls(space, places[((places >= low) & (places <= high)).all(axis=1)])


def best_progress(local: SeenSpace, whole: Space, route: np.ndarray) -> tuple[np.ndarray, float]:
    """The place from which least of the route is left, and how many metres of the route it saves."""
    places, ahead = local.places, resample(first_metres(route, REJOIN_M), 20)
    saved = _metres_saved(whole, places, ahead, effort_along(whole, ahead))
    best = int(
        np.argmax(
            saved
            + ROOM_TO_FLY * np.linalg.norm(places - route[0], axis=1)
            + ELBOW_ROOM * slack_along(local.space, places)
        )
    )
    return places[best], float(saved[best])


def in_view(places: np.ndarray, targets: np.ndarray, map: LiveMap, mount: np.ndarray, dip: float = 0.0) -> np.ndarray:
    """(places, targets): whether a drone at the place, facing the target, could see it free."""
    sensor, (_, origin, voxel) = map.sensor, map.field
    near, far = (sensor.min_range_m + voxel / 2) / voxel, 0.9 * sensor.wire_range_m / voxel
    lower, upper = elevations_in_view(sensor, mount, dip)
    return _in_view(map.state, (places - origin) / voxel, (targets - origin) / voxel, lower, upper, near, far)


def best_viewpoint(
    places: np.ndarray,
    map: LiveMap,
    mount: np.ndarray,
    dip: float,
    hidden: np.ndarray,
    position: np.ndarray,
    visited: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The place that shows most of the hidden cells for the least travel, away from those tried; and what to face."""
    targets = hidden[(np.linspace(0, 1, VIEW_TARGETS) ** 2 * (len(hidden) - 1)).astype(int)]  # the first count most
    shown = in_view(places, targets, map, mount).mean(axis=1)
    has_run_up = np.linalg.norm(places[:, :2] - targets[0, :2], axis=1) > RUN_UP_M
    shown = np.maximum(shown, RUN_UP_WORTH * has_run_up * in_view(places, targets, map, mount, dip).mean(axis=1))
    tried = (np.linalg.norm(places[:, None] - np.vstack([visited, position]), axis=2) < REVISIT_M).sum(axis=1)
    travel = np.linalg.norm((places - position) * (1, 1, VIEW_CLIMB_COST), axis=1)
    best = np.argmax(shown + 0.5 * (shown > 0) - VIEW_SHARE_PER_METRE * travel - 0.5 * tried)
    return places[best], targets.mean(axis=0)


@njit(cache=True, nogil=True)
def _frontier(unseen: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unseen cells that touch a seen one, but for those so deep in a margin that they change nothing.

    Also, marked as wide, every other column's cells at the edge of unseen open air: a wide standoff is slow to draw.
    """
    cells, is_wide, count = np.empty((unseen.size, 3)), np.empty(unseen.size, np.bool_), 0
    for i in range(2, unseen.shape[0] - 2):
        for j in range(2, unseen.shape[1] - 2):
            for k in range(1, unseen.shape[2] - 1):
                if unseen[i, j, k] and depth[i, j, k] < (CAP_CELLS + 1.9) * STEPS_PER_CELL:
                    buried = unseen[i - 1, j, k] & unseen[i + 1, j, k] & unseen[i, j - 1, k] & unseen[i, j + 1, k]
                    wide = False
                    if not (depth[i, j, k] or (i | j) & 1):
                        for a, b, c in (
                            (i - 2, j, k),
                            (i + 2, j, k),
                            (i, j - 2, k),
                            (i, j + 2, k),
                            (i, j, k - 1),
                            (i, j, k + 1),
                        ):
                            wide |= not unseen[a, b, c] or depth[a, b, c] > 0
                    if wide or not (buried & unseen[i, j, k - 1] & unseen[i, j, k + 1]):
                        cells[count, 0], cells[count, 1], cells[count, 2], is_wide[count] = i, j, k, wide
                        count += 1
    return cells[:count], is_wide[:count]


@njit(cache=True, nogil=True)
def _metres_saved(space: Space, places: np.ndarray, route: np.ndarray, arc: np.ndarray) -> np.ndarray:
    saved = np.full(len(places), -np.inf)
    for n in range(len(places)):
        x, y, z = places[n, 0], places[n, 1], places[n, 2]
        for m in range(len(route) - 1, -1, -1):
            there = (route[m, 0], route[m, 1], route[m, 2])
            gain = arc[m] - OFF_ROUTE_COST * effort(space, (x, y, z), there)
            if gain > max(saved[n], 0.0) and is_clear(space, (x, y, z), there, 0.0):
                saved[n] = gain
    return saved


@njit(cache=True, nogil=True)
def _in_view(
    state: np.ndarray, places: np.ndarray, targets: np.ndarray, lower: float, upper: float, near: float, far: float
) -> np.ndarray:
    shown = np.zeros((len(places), len(targets)), np.bool_)
    for n in range(len(places)):
        x, y, z = places[n, 0], places[n, 1], places[n, 2]
        for m in range(len(targets)):
            dx, dy, dz = targets[m, 0] - x, targets[m, 1] - y, targets[m, 2] - z
            distance = np.sqrt(dx * dx + dy * dy + dz * dz)
            if not (near < distance < far and lower * distance < dz < upper * distance):
                continue
            for step in range(1, int(distance)):
                t = step / distance
                if state[int(x + t * dx), int(y + t * dy), int(z + t * dz)] == OCCUPIED:
                    break
            else:
                shown[n, m] = True
    return shown
