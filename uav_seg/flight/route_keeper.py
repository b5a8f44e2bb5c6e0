"""Keeps a route to the goal up to date as the map grows. The route may cross unknown space."""

from contextlib import suppress

import numpy as np

from uav_seg.errors import PlanningError
from uav_seg.mapping.live_map import FREE, LiveMap
from uav_seg.planning.escape import exact_slack
from uav_seg.planning.polylines import arc_length, remainder, subdivide
from uav_seg.planning.routing import candidate_routes, keeps_slack, smooth
from uav_seg.planning.seeding import FIRST_NODE_BITS, seed_routes
from uav_seg.planning.space import Space, effort_along, slack_along

MOVING_NODE_BITS = 16  # a search in flight must not outlast a scan
RESTING_NODE_BITS = 18
OFF_ROUTE_M = 1.0
POLISH_PERIOD_S = 0.5
RETHINK_PERIOD_S = 1.0
WORTH_CHANGING_M = 8.0  # a new way round must save this much effort, or the drone would dither between equals
SAFE_POINT_CELLS = 20
WORTH_MOVING_M = 1.5


class RouteKeeper:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.route: np.ndarray | None = None
        self.searched_at = self._polished = -np.inf

    def update(self, space: Space, start: np.ndarray, momentum: np.ndarray, end: np.ndarray, now: float) -> np.ndarray:
        """The route from `start` to `end`: the last one, repaired by gradient steps if it can be, or a new one."""
        self.route = self._repaired(space, start, momentum, end, now)
        if self.route is None:
            self.searched_at = now
            seeds = seed_routes(space, start, end, MOVING_NODE_BITS if momentum.any() else RESTING_NODE_BITS)
        elif now - self.searched_at < RETHINK_PERIOD_S or not (seeds := self._better_seeds(space, self.route, now)):
            return self.route
        self.route, self._polished = next(candidate_routes(space, seeds, self.rng, momentum)), now
        return self.route

    def _better_seeds(self, space: Space, route: np.ndarray, now: float) -> list[np.ndarray]:
        """Seeds of a way that is worth leaving an open route for, or none."""
        self.searched_at, to_beat = now, effort_along(space, route)[-1] - WORTH_CHANGING_M
        if to_beat > np.linalg.norm(route[-1] - route[0]):
            with suppress(PlanningError):
                seeds = seed_routes(space, route[0], route[-1], FIRST_NODE_BITS)
                return seeds if effort_along(space, seeds[0])[-1] < to_beat else []
        return []

    def _repaired(
        self, space: Space, start: np.ndarray, momentum: np.ndarray, end: np.ndarray, now: float
    ) -> np.ndarray | None:
        if self.route is None:
            return None
        route = remainder(self.route, start, within=20.0)
        if np.linalg.norm(route[0] - start) > OFF_ROUTE_M:
            return None
        if (route[-1] != end).any():
            route = subdivide(np.vstack([route, end]), space.voxel)
        clear = keeps_slack(space, route, space.least_slack / 2)
        if clear and (now - self._polished < POLISH_PERIOD_S or arc_length(route)[-1] < 4 * space.voxel):
            return route
        self._polished = now
        polished = smooth(space, np.vstack([start, route[1:], end]), momentum)
        if keeps_slack(space, polished, space.least_slack / 2):
            return polished
        return route if clear else None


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
    points = space.origin + (cells + 0.5) * space.voxel
    inside = ((points >= space.low) & (points <= space.high)).all(axis=1)
    safe = inside & (slack_along(space, points) >= space.inflation / 2)
    if not safe.any():
        return drone
    cells, points = np.clip(cells[safe], 0, np.array(map.state.shape) - 1), points[safe]
    # Unseen space next to a wall is as likely to be the inside of the building.
    doubt = (map.state[tuple(cells.T)] != FREE) * SAFE_POINT_CELLS * space.voxel / 2
    misses = np.linalg.norm(points - goal, axis=1) + doubt
    if held is None or np.linalg.norm(held - goal) > misses.min() + WORTH_MOVING_M or exact_slack(map, held, 0.0) < 0:
        return points[misses.argmin()]
    return held
