"""Chooses the path to fly now: out of a margin, along the route, round unseen space, or to a viewpoint."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from uav_seg.config import Config
from uav_seg.errors import Failure, PlanningError
from uav_seg.flight.route_keeper import MOVING_NODE_BITS, RouteKeeper
from uav_seg.flight.seen_space import SeenSpace, best_progress, best_viewpoint, in_view
from uav_seg.flight.sensing_limits import elevations_in_view, off_heading, pitch_to_accelerate
from uav_seg.flight.visibility import clear_prefix, has_room, hidden_cells, moved_to, narrow, standoff_along
from uav_seg.mapping.live_map import LiveMap
from uav_seg.planning.check import chord_slack, first_unseen, respects_margins
from uav_seg.planning.escape import DIRECTIONS, escape, exact_slack
from uav_seg.planning.polylines import arc_length, first_metres, remainder, subdivide
from uav_seg.planning.routing import AT_REST, candidate_routes, keeps_slack
from uav_seg.planning.seeding import seed_routes
from uav_seg.planning.space import Space, effort_along, slack_along
from uav_seg.planning.timing import Motion, braking_distance

HORIZON_M = 40.0
SEEN_BUFFER_M = 0.15  # a path keeps this much further from unseen cells than the check asks
STAND_OFF_M = 1.0  # stopping right at the edge of seen space would leave no room to look or turn
LIFT_M, NARROW_VIEW_LIFT_M = 1.0, 2.2  # a sensor that cannot look up must rise past the level that it will fly at
SPARE_M = 5.0  # with less seen route than this beyond the braking distance, other ways are weighed
WORTH_A_DETOUR_M = 1.0
DETOUR_PERIOD_S = 0.35
PATIENCE_S = 0.25  # silence frees space only after several scans
TRIES_A_PLACE, SAME_PLACE_M = 3, 0.5
SECOND_LOOKS, HOLD_BEFORE_LOOKING_S = 3, 3.0
DEPARTED_M = SEEN_BUFFER_M / 2
TURNING_BACK = -0.3  # the cosine of the turn
STEP_ASIDE_M = 1.5
CLEAR_OF_START_M = 6.0  # nearer, the only seen way out may lie at any height that the departure passed


@dataclass(frozen=True)
class Leg:
    """A path in seen free space."""

    path: np.ndarray  # (M, 3)
    look_at: np.ndarray | None = None  # what to face at its end
    is_for_view: bool = False
    left: float = 0.0  # the effort from its end to the goal


class Guidance:
    """The way to one goal."""

    def __init__(self, config: Config, map: LiveMap, mount: np.ndarray) -> None:
        self.config, self.map, self.mount = config, map, mount
        self.reach = config.drone.reach_m + SEEN_BUFFER_M
        self.standoff = narrow(self.reach)
        self.rng = np.random.default_rng(config.planner.seed)
        self.keeper = RouteKeeper(self.rng)
        self.departure: np.ndarray | None = None
        self.detour: Leg | None = None
        self._set_off: np.ndarray | None = None
        self._second_looks = 0
        self._viewpoints = deque([np.full(3, np.inf)], maxlen=64)
        self.weighed_at = self._active = -np.inf

    def forget_paths(self) -> None:
        self.keeper.route = self.departure = self.detour = None

    def seen_prefix(self, path: np.ndarray) -> int:
        """How many points of the path keep the drone's reach from unseen space."""
        return first_unseen(path, self.map, self.reach)

    def is_in_the_open(self, point: np.ndarray) -> bool:
        """Whether all the space within the drone's reach has been seen."""
        return has_room(self.map, point, narrow(self.reach - SEEN_BUFFER_M / 2))

    def next_leg(self, space: Space, motion: Motion, end: np.ndarray, now: float) -> Leg:
        """The leg to continue `motion` with, toward `end`. Raises PlanningError if there is no way."""
        head, speed = motion.head, float(np.linalg.norm(motion.head_velocity))
        if self._active == -np.inf or np.ptp(motion.carrot, axis=0).max() > 0.2 or np.ptp(motion.yaw) > 0.02:
            self._active = now
        waited = now - self._active >= PATIENCE_S
        braking = braking_distance(speed, self.config.limits)
        momentum = motion.head_velocity * braking / (2 * speed) if speed > 0.1 else AT_REST

        was_departing, self.departure = self.departure is not None, self._depart(space, head)
        self._move_standoff(head, sets_off=self.departure is not None and not was_departing)
        if self.departure is not None:
            self.detour = None
            return self._leave(space, self.departure, end, now)
        if self.detour is not None:
            self.detour = self._continue_detour(space, self.detour, head, waited)
        if self.detour is not None and (self.detour.is_for_view or now - self.weighed_at < DETOUR_PERIOD_S):
            return self.detour

        route = self.keeper.update(space, head, momentum, end, now)
        leg = self._seen_part(space, route, braking)
        # A detour may lead back the way that the drone came. To leave it then for the route would be to go in circles.
        is_no_worse = self.detour is None or leg.left < self.detour.left + WORTH_A_DETOUR_M
        if leg.look_at is None or (is_no_worse and arc_length(leg.path)[-1] >= braking + SPARE_M):
            self.detour = None
        elif now - self.weighed_at >= DETOUR_PERIOD_S:
            self.weighed_at = now
            local = SeenSpace.around(self.map, space, head, self.standoff, self.rng)
            self.detour = self._way_round(space, local, route, leg, head, momentum) or self.detour
            if self.detour is None and waited:
                self._active = now
                hidden = hidden_cells(self.map, first_metres(route, 2 * SPARE_M), self.standoff)
                self.detour = self._way_to_see(local, hidden, head, motion.yaw[-1]) or self._step_aside(space, head)
        return self.detour or leg

    def look_again(self, space: Space, motion: Motion, goal: np.ndarray, now: float) -> None:
        """Goes to see the cells whose wire margin covers the goal. Out of view, a mistake would stand for ever."""
        if self._second_looks >= SECOND_LOOKS or now - self._active < HOLD_BEFORE_LOOKING_S:
            return
        self._second_looks, self._active = self._second_looks + 1, now
        near = self.map.obstacles_near(goal, goal)
        covers = np.linalg.norm(np.clip(goal, near.low, near.high) - goal, axis=1) < near.margin + space.least_slack
        if (near.margin[covers] >= self.config.margins.wire_m).all():
            local = SeenSpace.around(self.map, space, motion.head, self.standoff, self.rng)
            self.detour = self._way_to_see(local, (near.low + near.high)[covers] / 2, motion.head, motion.yaw[-1])

    def _move_standoff(self, head: np.ndarray, sets_off: bool) -> None:
        if self._set_off is None or sets_off:
            self._set_off = head[None] if self.departure is None else self.departure
            self.standoff = standoff_along(self._set_off, self.reach, self.config, self.map, self.mount)
        self.standoff = moved_to(self.standoff, head, self.map, math.dist(head, self._set_off[-1]) > CLEAR_OF_START_M)

    def _seen_part(self, space: Space, route: np.ndarray, braking: float = 0.0) -> Leg:
        ahead = first_metres(route, HORIZON_M)
        seen = ahead[: max(self._open_prefix(ahead), 1)]
        if len(seen) == len(route):
            return Leg(seen)
        path = first_metres(seen, max(arc_length(seen)[-1] - STAND_OFF_M, braking))
        beyond = route[len(path) - 1 :]
        return Leg(path, first_metres(beyond, SPARE_M)[-1], left=effort_along(space, beyond)[-1])

    def _depart(self, space: Space, head: np.ndarray) -> np.ndarray | None:
        """The way clear of unseen space, such as the ground under a drone that is taking off, or out of a margin."""
        if self.departure is not None:
            rest = remainder(self.departure, head, within=3.0)
            if arc_length(rest)[-1] > DEPARTED_M:
                return rest
        if not self.is_in_the_open(head):
            _, upper = elevations_in_view(self.map.sensor, self.mount)
            rise = head + DIRECTIONS[:1] * (LIFT_M if upper > 0.6 else NARROW_VIEW_LIFT_M)
            if (path := self._hop(space, head, np.vstack([rise, head + LIFT_M * DIRECTIONS]))) is not None:
                return path
        if slack_along(space, head[None])[0] < space.least_slack and exact_slack(self.map, head, 0.0) < 0:
            path, _ = escape(self.map, space, head, self.seen_prefix)
            if len(path) == 1:
                raise PlanningError(Failure.START_OCCUPIED, "inside a margin, and every seen way out comes closer")
            return path
        return None

    def _hop(self, space: Space, head: np.ndarray, ends: np.ndarray) -> np.ndarray | None:
        """The first straight line to one of the ends that is safe, and leads into the open."""
        for end in np.clip(ends, space.low, space.high):
            path = subdivide(np.array([head, end]), space.voxel / 2)
            is_seen = self.seen_prefix(path) == len(path) and has_room(self.map, end, narrow(self.reach))
            if is_seen and respects_margins(chord_slack(path, self.map, 0.0)).all():
                return path
        return None

    def _step_aside(self, space: Space, head: np.ndarray) -> Leg | None:
        """Out of a nook of seen space that is too small for the search's lattice."""
        path = self._hop(space, head, head + STEP_ASIDE_M * self.rng.permutation(DIRECTIONS))
        return None if path is None else Leg(path, is_for_view=True)

    def _leave(self, space: Space, departure: np.ndarray, end: np.ndarray, now: float) -> Leg:
        if slack_along(space, departure[-1:])[0] < 0:
            return Leg(departure)
        onward = self._seen_part(space, self.keeper.update(space, departure[-1], AT_REST, end, now))
        out, on = departure[-1] - departure[-2], first_metres(onward.path, 1.0)[-1] - departure[-1]
        # On a way back along the departure, the drone would seem never to have reached its end.
        if out @ on < TURNING_BACK * np.linalg.norm(out) * np.linalg.norm(on):
            return Leg(departure)
        return Leg(subdivide(np.vstack([departure, onward.path]), space.voxel), onward.look_at)

    def _continue_detour(self, space: Space, detour: Leg, head: np.ndarray, waited: bool) -> Leg | None:
        path = remainder(detour.path, head, within=5.0)
        if not keeps_slack(space, path) or (len(path) == 1 and (waited or not detour.is_for_view)):
            return None
        return replace(detour, path=path)

    def _way_round(
        self, space: Space, local: SeenSpace, route: np.ndarray, leg: Leg, head: np.ndarray, momentum: np.ndarray
    ) -> Leg | None:
        """A path through seen space that gets further than `leg` does."""
        if not len(local.places):
            return None
        place, saved = best_progress(local, space, route)
        left = effort_along(space, route)[-1] - saved
        if left > leg.left - STAND_OFF_M - WORTH_A_DETOUR_M or (self.detour and left > self.detour.left + SPARE_M):
            return None
        path = self._path_within(local, head, place, momentum)
        return None if path is None else Leg(path, left=left)

    def _way_to_see(self, local: SeenSpace, hidden: np.ndarray, head: np.ndarray, yaw: float) -> Leg | None:
        """A turn on the spot, if that can show the hidden cells, or else a move to a better view."""
        if not len(hidden) or not len(local.places):
            return None
        visited = np.array(self._viewpoints)
        aside = hidden[off_heading(hidden - head, yaw) > np.radians(self.map.sensor.azimuth_span_deg / 2)]
        aside = aside[in_view(head[None], aside, self.map, self.mount)[0]]
        if len(aside) and _times_at(head, visited) < TRIES_A_PLACE:
            self._viewpoints.append(head)
            return Leg(head[None], aside[0], is_for_view=True)
        place, target = best_viewpoint(
            local.places, self.map, self.mount, pitch_to_accelerate(self.config.limits), hidden, head, visited
        )
        self._viewpoints.append(place)
        if _times_at(place, visited) >= TRIES_A_PLACE and (step := self._step_aside(local.space, head)):
            return step
        path = self._path_within(local, head, place, AT_REST)
        return None if path is None else Leg(path, target, is_for_view=True)

    def _path_within(
        self, local: SeenSpace, start: np.ndarray, end: np.ndarray, momentum: np.ndarray
    ) -> np.ndarray | None:
        try:
            seeds = seed_routes(local.space, start, end, MOVING_NODE_BITS)
        except PlanningError:
            return None
        paths = candidate_routes(local.space, seeds, self.rng, momentum)
        return next((path for path in paths if self._open_prefix(path) == len(path)), None)

    def _open_prefix(self, path: np.ndarray) -> int:
        return clear_prefix(self.map, path[: self.seen_prefix(path)], self.standoff._replace(reach=0.0))


def _times_at(place: np.ndarray, visited: np.ndarray) -> int:
    return int((np.linalg.norm(visited - place, axis=1) < SAME_PLACE_M).sum())
