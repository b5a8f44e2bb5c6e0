"""The way to one waypoint: its route, the leg to fly along it, and what to try when that gets nowhere."""

import math

import numpy as np

from uav_seg.config import Config
from uav_seg.errors import Failure, PlanningError
from uav_seg.flight.guidance import Guidance, Leg, Surroundings
from uav_seg.flight.recovery import PATIENCE_S, Progress, Recovery, Shunned
from uav_seg.flight.route_keeper import RouteKeeper, nearest_safe_point
from uav_seg.flight.visibility import seen_prefix
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.memory import Memory
from uav_seg.planning.floor import OPEN, floor_around
from uav_seg.planning.polylines import arc_length
from uav_seg.planning.space import NO_RECALL, Recall, Space, as_vector, effort_along, slack_along
from uav_seg.planning.timing import braking_distance

ARRIVED_M = 0.5
RETRY_S = 2.0
FLOOR_PERIOD_S = 0.9
SIGHT_M = (30.0, 6.0)  # from the drone and from the goal, within which the memory is too coarse to go by
SECOND_LOOKS = 3


class Journey:
    def __init__(self, config: Config, map: LiveMap, goal: np.ndarray, shunned: Shunned) -> None:
        self.config, self.map, self.goal, self._shunned = config, map, goal, shunned
        self.blocked = ""  # why it is not getting there
        self.begun: Recovery | None = None  # at this step
        self._rng = np.random.default_rng(config.planner.seed)
        self._keeper, self._guidance, self._progress = RouteKeeper(self._rng), Guidance(), Progress()
        self._floor, self._floor_time = OPEN, -math.inf
        self._wait_until = self._back_until = -math.inf
        self._back: np.ndarray | None = None  # where it backs off to
        self._held: np.ndarray | None = None  # the safe point that has been reached, short of a goal in a margin
        self._recalls, self._looks = True, 0

    @property
    def route(self) -> np.ndarray | None:
        return self._keeper.route

    @property
    def trying(self) -> str:
        tries = self._progress.tries
        return list(Recovery)[(tries - 1) % len(Recovery)].value if tries else "the way ahead has not been seen"

    def next_leg(self, around: Surroundings, memory: Memory) -> Leg | None:
        """None while it waits to try again."""
        now, kept, promise, *_ = around
        self.begun = None
        if now < self._wait_until:
            return None
        space = self.space = self._space(around, memory)
        target = np.clip(self.goal, space.low, space.high)
        if (target != self.goal).any():
            target = kept.head + (self.goal - kept.head) * self._share_in_range(space, kept.head)
        end = nearest_safe_point(self.map, space, target, kept.head, self._held)
        is_held = end is not target and math.dist(kept.head, end) < ARRIVED_M
        self._held = end if is_held else self._held
        if self._back is not None and (now > self._back_until or math.dist(kept.head, self._back) < 2 * ARRIVED_M):
            self._back = self._keeper.route = None
        speed = float(np.linalg.norm(kept.head_velocity))
        momentum = kept.head_velocity * braking_distance(speed, promise.limits) / max(2 * speed, 1e-6)
        try:
            route = self._keeper.update(space, kept.head, momentum, end if self._back is None else self._back, now)
        except PlanningError as error:
            self._fail(str(error), space, now)
            return None

        self.blocked = Recovery.WAIT.value if self._progress.tries >= len(Recovery) else ""
        if is_held and math.dist(end, self.goal) > ARRIVED_M:
            self.blocked = f"{Failure.GOAL_OCCUPIED.value}: holding at the nearest safe point"
        if self._keeper.is_new:
            self._progress.restart()
        if self._back is None and (route[-1] == end).all():
            left = effort_along(space._replace(floor=OPEN), route)[-1]
            if (recovery := self._progress.recovery(left, kept.head, promise, now)) and is_held:
                self._look_again(around)
            elif recovery:
                self._recover(recovery, around)
        leg = self._guidance.next_leg(around._replace(space=space), route)
        return leg if self._back is None else Leg(leg.path, leg.look_at, is_for_view=True)

    def _recover(self, recovery: Recovery, around: Surroundings) -> None:
        head, unseen = around.kept.head, self._guidance.unseen
        self._keeper.route, self.begun = None, recovery
        if recovery is Recovery.BACK_OFF:
            self._back_off(around)
        elif recovery is Recovery.SHUN and unseen is not None:
            room = min(math.dist(unseen, head), math.dist(unseen, self.goal))
            self._shunned.add(unseen, max(room - around.space.inflation, 0.0), around.now)
        elif recovery is Recovery.WAIT:
            self._wait_until, self.blocked = around.now + RETRY_S, recovery.value

    def _look_again(self, around: Surroundings) -> None:
        """At what covers the goal. Out of view, a mistaken wire or a thing that has left would stand for ever."""
        near = self.map.obstacles_near(self.goal, self.goal)
        covers = np.linalg.norm(np.clip(self.goal, near.low, near.high) - self.goal, axis=1) < near.margin
        offsets, (lower, upper) = near.low[covers] - around.kept.head, around.promise.edges
        elevations = np.arctan2(offsets[:, 2], np.hypot(offsets[:, 0], offsets[:, 1]))
        is_plain = (lower < elevations) & (elevations < upper) & (near.margin[covers] < self.config.margins.wire_m)
        if self._looks < SECOND_LOOKS and covers.any() and not is_plain.any():
            self._looks += 1
            # From beside it and level with its underside, which even a sensor that sees little below can do.
            nearest = np.linalg.norm(near.low[covers] - self.goal, axis=1).argmin()
            turns, radius = self._rng.uniform(0, math.tau, 24), 0.55 * around.promise.sensor.wire_range_m
            radius = min(radius, 2 * self.config.margins.wire_m)
            places = near.low[covers][nearest] + radius * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
            places[:, 2] = np.maximum(places[:, 2], self.space.low[2] + self.space.inflation)  # it may be a shore
            inside = ((places >= around.space.low) & (places <= around.space.high)).all(axis=1)
            places = places[inside & (slack_along(around.space, places) > around.space.inflation)]
            if len(places):
                self._go_back_to(places[np.linalg.norm(places - around.kept.head, axis=1).argmin()], around.now)

    def _back_off(self, around: Surroundings) -> None:
        """As far as it has seen, along the best of some level lines."""
        head, reach = around.kept.head, 0.8 * self.map.sensor.wire_range_m
        lines = []
        for turn in self._rng.uniform(0, math.tau, 12):
            line = np.linspace(head, head + reach * np.array([math.cos(turn), math.sin(turn), 0]), 40)
            inside = ((line >= around.space.low) & (line <= around.space.high)).all(axis=1)
            is_open = np.logical_and.accumulate(inside & (slack_along(around.space, line) >= 0))
            lines.append(line[: max(min(seen_prefix(around.air.scaled(0.0), line), int(is_open.sum())) - 1, 1)])
        self._go_back_to(max(lines, key=lambda line: arc_length(line)[-1])[-1], around.now)

    def _go_back_to(self, place: np.ndarray, now: float) -> None:
        self._back, self._back_until, self._keeper.route = place, now + 2 * PATIENCE_S, None

    def _fail(self, reason: str, space: Space, now: float) -> None:
        """The coarse memory closes gaps that are open, so the next try is without it."""
        self._back, self.blocked = None, reason
        if space.recall is NO_RECALL:
            self._wait_until = now + RETRY_S
        self._recalls = space.recall is NO_RECALL

    def _share_in_range(self, space: Space, head: np.ndarray) -> float:
        """Of the way to a goal that lies beyond the space."""
        room = np.where(self.goal > head, space.high - head, head - space.low)
        return float((0.8 * room / np.maximum(np.abs(self.goal - head), 1e-9))[np.abs(self.goal - head) > room].min())

    def _space(self, around: Surroundings, memory: Memory) -> Space:
        """It goes no lower than its ends or the known ground: what has not answered from there may be water."""
        space, head, coarse = around.space, around.kept.head, memory.field
        if around.now - self._floor_time >= FLOOR_PERIOD_S:
            self._floor, self._floor_time = floor_around(self.map, head, self.goal), around.now
        over_water = self._floor.lowest + self.config.margins.clearance_m
        lowest = float(max(min(over_water, self.goal[2] - space.voxel, head[2] - space.voxel), space.low[2]))
        space = space._replace(floor=self._floor, low=(space.low[0], space.low[1], lowest))
        if coarse is None or not self._recalls:
            return space
        ends = as_vector(head), as_vector(self.goal)
        return space._replace(recall=Recall(coarse.depth, as_vector(coarse.origin), coarse.voxel, ends, SIGHT_M))
