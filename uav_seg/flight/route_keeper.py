"""Keeps a route to the goal up to date as the map grows, with one small search a scan at most.

The route may cross unknown space.
"""

import numpy as np

from uav_seg.errors import Failure, PlanningError
from uav_seg.flight.visibility import is_free
from uav_seg.mapping.live_map import LiveMap
from uav_seg.planning.escape import exact_slack
from uav_seg.planning.polylines import arc_length, first_metres, remainder, subdivide
from uav_seg.planning.routing import candidate_routes, keeps_slack, smooth
from uav_seg.planning.search import FOUND, find_route
from uav_seg.planning.seeding import first_seed, sides_of, tighten
from uav_seg.planning.space import Space, as_vector, duration, effort_along, is_clear, slack_along

NODE_BITS = (13, 14, 15, 15, 17)  # of the searches on scan after scan; the drone has stopped by the last
RETHINK_PERIOD_S = 0.3
WORTH_CHANGING_M = 6.0  # a new way round must save this much effort, or the drone would dither between equals
REJOIN_M = 20.0
SAFE_POINT_CELLS = 20
WORTH_MOVING_M = 1.5


class RouteKeeper:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.route: np.ndarray | None = None
        self.is_new = False  # whether the last update had to search
        self._failures = self._rethinks = 0
        self._thought_at = -np.inf

    def update(self, space: Space, start: np.ndarray, momentum: np.ndarray, end: np.ndarray, now: float) -> np.ndarray:
        """The route from `start` to `end`. While a search goes on, it is what is still clear of the last one."""
        self.is_new = False
        route = None if self.route is None else _rejoined(space, self.route, start, end)
        if route is not None and not self._failures:
            is_clear = keeps_slack(space, route, space.least_slack / 2)
            if is_clear and (now - self._thought_at < RETHINK_PERIOD_S or arc_length(route)[-1] < 4 * space.voxel):
                return self._keep(route)
            self._thought_at = now
            if is_clear and (seed := self._better_seed(space, route)) is not None:
                return self._keep(next(candidate_routes(space, [seed, route], self.rng, momentum)))
            polished = smooth(space, route, momentum)
            if keeps_slack(space, polished, space.least_slack / 2):
                return self._keep(polished)
            if is_clear:
                return self._keep(route)
        try:
            seed = first_seed(space, start, end, NODE_BITS[self._failures :][:1])
        except PlanningError as error:
            self._failures = (self._failures + 1) % len(NODE_BITS) * (error.failure is Failure.SEARCH_LIMIT)
            if not self._failures:
                self.route = None
                raise
            return start[None] if route is None else route[: max(int(np.argmax(slack_along(space, route) < 0)), 1)]
        self._failures, self._thought_at, self.is_new = 0, now, True
        return self._keep(next(candidate_routes(space, [seed], self.rng, momentum)))

    def _keep(self, route: np.ndarray) -> np.ndarray:
        self.route = route
        return route

    def _better_seed(self, space: Space, route: np.ndarray) -> np.ndarray | None:
        """A way that is worth leaving an open route for. Each call prefers another side."""
        to_beat, line = effort_along(space, route)[-1] - WORTH_CHANGING_M, route[-1] - route[0]
        if to_beat < duration(space.pace, *as_vector(line)):
            return None
        self._rethinks += 1
        side = [np.zeros(3), *sides_of(line)][self._rethinks % 5]
        outcome, seed = find_route(space, route[0].copy(), route[-1].copy(), NODE_BITS[0], side)
        seed = tighten(space, seed) if outcome == FOUND else route
        return seed if effort_along(space, seed)[-1] < to_beat else None


def _rejoined(space: Space, route: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The rest of the route, from a start that may have left it to an end that may have moved."""
    route = remainder(route, start, REJOIN_M)
    if (route[-1] != end).any():
        route = np.vstack([route[:-1], subdivide(np.array([route[-1], end]), space.voxel)])
    if (off := float(np.linalg.norm(route[0] - start))) < space.voxel / 4:
        return route
    join = len(first_metres(route, min(10 * off, REJOIN_M))) - 1
    while join and not is_clear(space, as_vector(start), as_vector(route[join]), space.inflation / 2):
        join //= 2
    return np.vstack([subdivide(np.array([start, route[join]]), space.voxel), route[join + 1 :]])


def nearest_safe_point(
    map: LiveMap, space: Space, goal: np.ndarray, drone: np.ndarray, held: np.ndarray | None
) -> np.ndarray:
    """The goal if it is outside every margin. Else a point near it that is, in seen space if there is any.

    The point `held` stays while it is safe and nearly as good, or the drone would follow each flicker of the map.
    """
    if exact_slack(map, goal, space.least_slack) >= 0:
        return goal
    centre = np.floor((goal - space.origin) / space.voxel).astype(int)
    cells = centre + np.mgrid[(slice(-SAFE_POINT_CELLS, SAFE_POINT_CELLS + 1, 2),) * 3].reshape(3, -1).T
    points = np.ascontiguousarray(space.origin + (cells + 0.5) * space.voxel)
    inside = ((points >= space.low) & (points <= space.high)).all(axis=1)
    safe = inside & (slack_along(space, points) >= space.inflation / 2)
    if not safe.any():
        return drone
    points = points[safe]
    # Unseen space next to a wall is as likely to be the inside of the building.
    doubt = ~is_free(map, points) * SAFE_POINT_CELLS * space.voxel / 2
    misses = np.linalg.norm(points - goal, axis=1) + doubt
    if held is None or np.linalg.norm(held - goal) > misses.min() + WORTH_MOVING_M or exact_slack(map, held, 0.0) < 0:
        return points[misses.argmin()]
    return held
