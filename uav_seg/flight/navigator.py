"""Flight logic. What it sends ends at rest in space that the sensor has seen free. docs/design.md has its diagram."""

import math
from collections import deque
from dataclasses import dataclass
from enum import Enum

import numpy as np

from uav_seg.cloud.trajectory import State, Trajectory
from uav_seg.config import Config
from uav_seg.errors import Failure, InputError, PlanningError
from uav_seg.flight.commitment import MOVER, Commitment
from uav_seg.flight.guidance import Leg, Surroundings
from uav_seg.flight.journey import ARRIVED_M, Journey
from uav_seg.flight.launch import Launch
from uav_seg.flight.promise import Promise, promise_for
from uav_seg.flight.recovery import Recovery, Shunned
from uav_seg.flight.visibility import seen_air, seen_prefix
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.memory import Memory
from uav_seg.mapping.tracks.model import NO_TRACKS, Tracks
from uav_seg.planning.escape import escape, exact_slack
from uav_seg.planning.polylines import subdivide
from uav_seg.planning.space import make_space, slack_along
from uav_seg.planning.timing import HOVER_M_S, Motion

INFLATION_CELLS = 1.8
WAYS_OUT = 6  # of a margin, that are tested against the obstacles themselves
RANGE_M = 300.0  # of a route; one to a goal further off is planned toward it
UNBOUNDED = np.array([[-np.inf] * 3, [np.inf] * 3])


class Mode(str, Enum):
    IDLE = "idle"
    FLYING = "flying"
    LOOKING = "looking"  # moving or turning to see space that the route needs
    ARRIVED = "arrived"
    BLOCKED = "blocked"


@dataclass(frozen=True)
class Update:
    trajectory: Trajectory | None  # None: keep flying the last one, which ends in a safe stop
    route: np.ndarray | None  # (M, 3), the whole intended route
    mode: Mode
    reason: str = ""


class Navigator:
    def __init__(self, config: Config, map: LiveMap, mount_rotation: np.ndarray) -> None:
        config.check_clearance()
        config.check_window()
        self.config, self.map, self.mount_rotation = config, map, mount_rotation
        self.fence = UNBOUNDED if config.planner.bounds is None else np.reshape(config.planner.bounds, (2, 3))
        inset = np.minimum(config.drone.reach_m, (self.fence[1] - self.fence[0]) / 4)
        self._room = self.fence + np.array([inset, -inset])  # keeps the whole drone inside the fence
        self._promise = promise_for(map.sensor, mount_rotation, config)
        self._memory, self._shunned = Memory(), Shunned(map)
        self._commitment: Commitment | None = None
        self._launch: Launch | None = None
        self._set_off = self._stopped = np.zeros(3)  # from where the standoffs from unseen air open out
        self._relocated = self._has_been_clear = False
        self.cancel()

    def set_waypoints(self, waypoints: np.ndarray) -> None:
        waypoints = np.array(waypoints, float).reshape(-1, 3)
        if not np.isfinite(waypoints).all():
            raise InputError("a waypoint is not finite")
        outside = ((waypoints < self.fence[0]) | (waypoints > self.fence[1])).any(axis=1)
        if outside.any():
            raise PlanningError(Failure.GOAL_OUTSIDE_MAP, f"{waypoints[outside][0].tolist()} is outside the fence")
        self._waypoints, self._at_rest = deque(np.clip(waypoints, *self._room)), Mode.IDLE
        self._dropped = ""  # why the last waypoints were given up
        self._journey: Journey | None = None

    def cancel(self) -> None:
        self.set_waypoints(np.empty((0, 3)))

    def relocate(self, keep_waypoints: bool = True) -> None:
        """The frame or the clock has jumped, so nothing that was planned still holds."""
        self._relocated, self._journey = self._commitment is not None, None
        if not self.map.scans:
            self._memory = Memory()
        if not self.map.state.any():  # an empty map is a new start
            self._launch = None
        if self._waypoints and not keep_waypoints:
            self.cancel()
            self._dropped = "the odometry has a new frame, so the goal was dropped: check the fence and send it again"

    @property
    def promise(self) -> Promise:
        if (sensor := self.map.sensor) != self._promise.sensor:  # a view that is inferred widens
            self._promise = promise_for(sensor, self.mount_rotation, self.config)
        return self._promise

    @property
    def committed(self) -> Motion | None:
        """What the drone does if it hears nothing more. None while it is not ours to fly."""
        return None if self._commitment is None else self._commitment.motion

    def step(self, state: State, now: float, hold: str | None = None, tracks: Tracks = NO_TRACKS) -> Update:
        """Call once a scan. `hold` is a reason to stop and stay. The first state that applies is the one flown."""
        self._memory.add(self.map.take_forgotten(), state.position)
        self._shunned.expire(now)
        commitment = self._commitment = self._commitment_for(state, now)
        if commitment is None:
            return self._resting(None, hold)
        commitment.tracks = tracks
        self.map.mark_free(state.position - self.config.drone.radius_m, state.position + self.config.drone.radius_m)
        self._pass_waypoints(state, commitment.motion, now)
        if hold := hold or (self.promise.refusal if self._waypoints else None):
            return self._resting(commitment.stop(now), hold)
        around = self._surroundings(commitment.kept(now), now)
        return (
            self._take_off(commitment, around)
            or self._leave_margin(commitment, around)
            or self._travel(commitment, around)
            or self._resting(commitment.stop(now), None)
        )

    def _take_off(self, commitment: Commitment, around: Surroundings) -> Update | None:
        head = around.kept.head
        if not self._waypoints:
            return None
        if self._launch is None:
            self._launch = Launch(self.map, head, self.config.drone.reach_m)
            self._set_off = self._launch.top
        if not self._launch.is_rising(head):
            self._launch.open_view(around.promise, head)
            return None
        top = np.append(head[:2], min(self._launch.top[2], self._room[1, 2]))
        leg = Leg(subdivide(np.array([head, top]), around.space.voxel / 2))
        trajectory, violation, _ = commitment.fly(around.space, None, around.promise.limits, leg, around.now)
        is_still = np.linalg.norm(around.kept.head_velocity) < 1e-3
        if is_still and (violation or top[2] - head[2] < 0.01):  # it cannot rise, so it sets off from where it is
            self._launch.top = self._set_off = head
        return Update(trajectory, None, Mode.FLYING, "taking off")

    def _leave_margin(self, commitment: Commitment, around: Surroundings) -> Update | None:
        """Also a hovering drone moves away from what is recognised beside it. One that never took off stays down."""
        head, space = around.kept.head, around.space
        is_clear = slack_along(space, head[None])[0] >= space.least_slack or exact_slack(self.map, head, 0.0) >= 0
        self._has_been_clear |= is_clear and self._launch is not None and not self._launch.is_rising(head)
        if is_clear or not (self._waypoints or self._has_been_clear):
            return None
        air, self._set_off = around.air.scaled(0.0), head
        if commitment.is_leaving(around.now):
            return Update(None, None, Mode.FLYING, "leaving a margin")
        path, _ = escape(self.map, space, head, lambda ray: seen_prefix(air, ray), WAYS_OUT)
        if len(path) == 1:
            reason = f"{Failure.START_OCCUPIED.value}: inside a margin, and every seen way out comes closer"
            return self._resting(commitment.stop(around.now), reason)
        trajectory, *_ = commitment.fly(space, None, around.promise.limits, Leg(path), around.now)
        return Update(trajectory, None, Mode.FLYING, "leaving a margin")

    def _travel(self, commitment: Commitment, around: Surroundings) -> Update | None:
        if not self._waypoints:
            return None
        now, kept = around.now, around.kept
        self._journey = journey = self._journey or Journey(self.config, self.map, self._waypoints[0], self._shunned)
        leg = journey.next_leg(around, self._memory)
        if leg is None:
            return self._resting(commitment.stop(now), journey.blocked)
        trajectory, violation, place = commitment.fly(journey.space, around.air, around.promise.limits, leg, now)
        is_still = np.linalg.norm(kept.head_velocity) < HOVER_M_S
        if commitment.is_emergency or journey.begun is Recovery.EDGE_ON:
            self._set_off = kept.head
        if violation and violation.cause != MOVER and is_still:  # or the same would be proposed again
            self._shunned.add(place, min(math.dist(place, kept.head) / 2, around.space.voxel), now)
        if journey.blocked:
            return Update(trajectory, journey.route, Mode.BLOCKED, journey.blocked)
        if violation:
            return Update(trajectory, journey.route, Mode.FLYING, f"slowing: the next trajectory {violation.cause}")
        if leg.is_for_view or (len(leg.path) == 1 and leg.look_at is not None):
            return Update(trajectory, journey.route, Mode.LOOKING, journey.trying)
        if self.config.margins.wire_m >= around.promise.sensor.wire_range_m:
            reason = "creeping: the wire margin is beyond the range at which this sensor sees wires"
            return Update(trajectory, journey.route, Mode.FLYING, reason)
        return Update(trajectory, journey.route, Mode.FLYING)

    def _resting(self, stop: Trajectory | None, reason: str | None) -> Update:
        reason = reason or self._dropped
        return Update(stop, None, Mode.BLOCKED if reason else self._at_rest, reason)

    def _commitment_for(self, state: State, now: float) -> Commitment | None:
        """The one being flown; a new one from where the drone is; or none, while the drone is not ours to fly."""
        if self._commitment is not None and not self._relocated and not self._commitment.is_lost_by(state, now):
            return self._commitment
        if not (self._waypoints or self._relocated):
            self._launch, self._has_been_clear = None, False  # the pilot has it
            return None
        self._relocated, self._set_off, self._stopped = False, state.position, state.position
        return Commitment(self.config, self.map, self.fence, state, now)

    def _pass_waypoints(self, state: State, motion: Motion, now: float) -> None:
        here = np.array([state.position, motion.head])
        while self._waypoints and np.linalg.norm(here - self._waypoints[0], axis=1).max() < ARRIVED_M:
            if len(self._waypoints) == 1 and np.ptp(motion.rows_from(now).carrot, axis=0).max() > 0.05:
                return
            self._waypoints.popleft()
            self._at_rest, self._journey = Mode.ARRIVED, None

    def _surroundings(self, kept: Motion, now: float) -> Surroundings:
        """The space reaches out to a drone that is beyond the fence, so that it can come back."""
        head, promise = kept.head, self.promise
        if np.linalg.norm(kept.head_velocity) < HOVER_M_S:
            self._stopped = head
        bounds = np.array([np.clip(self._room[0], head - RANGE_M, head), np.clip(self._room[1], head, head + RANGE_M)])
        space = make_space(self.map.field, bounds, INFLATION_CELLS * self.map.field.voxel, promise.pace)
        air = seen_air(self.map, promise, self.config.drone.reach_m, self._set_off, self._stopped)
        return Surroundings(now, kept, promise, space, air)
