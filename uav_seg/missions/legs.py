"""A few straight legs between two clear places."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from uav_seg.config import Config
from uav_seg.errors import PlanningError
from uav_seg.missions.airspace import STEP_M, Airspace
from uav_seg.planning import planner
from uav_seg.planning.polylines import arc_length, resample

PLANNED_WITHIN_M = 150.0  # between places further apart the way is over the top
ROOM_M = 30.0  # round both, for the planner's detours
OVER_M = 1.0


def ways(airspace: Airspace, ends: np.ndarray, pad: np.ndarray, config: Config) -> Iterator[np.ndarray]:
    """The (N, 3) corners of each way between two ends, the shortest first. Every leg has passed the check."""
    start, goal = ends
    if is_direct := airspace.is_clear(ends):
        yield ends
    lowest = airspace.open_layer(ends)[0] + OVER_M
    if not is_direct and np.linalg.norm(goal - start) < PLANNED_WITHIN_M:
        box = np.array([ends.min(axis=0) - ROOM_M, [*ends[:, :2].max(axis=0) + ROOM_M, lowest + ROOM_M]])
        corners = []
        with suppress(PlanningError):
            route = planner.plan(airspace.local_map(box), start, goal, config, box).route
            corners = _straightened(airspace, resample(route, int(arc_length(route)[-1] / STEP_M) + 1))
        if corners:
            yield np.array([start, *corners, goal])
    # Over what stands between them, and then over what stands between them and home as well.
    for height in (lowest, airspace.open_layer(np.vstack([pad, ends]))[0] + OVER_M):
        if airspace.is_clear(way := np.array([start, [*start[:2], height], [*goal[:2], height], goal])):
            yield way


def _straightened(airspace: Airspace, route: np.ndarray) -> list[np.ndarray]:
    """Each corner costs a stop, so each is as far along the route as can be seen from the one before."""
    corners, here = [], 0
    while not airspace.is_clear(route[[here, -1]]):
        seen, hidden = here, len(route) - 1
        while hidden - seen > 1:
            middle = (seen + hidden) // 2
            seen, hidden = (middle, hidden) if airspace.is_clear(route[[here, middle]]) else (seen, middle)
        if seen == here:
            return []
        corners.append(route[here := seen])
    return corners
