"""Flight logic. What it sends ends at rest in space that the sensor has seen free."""

from collections import deque
from dataclasses import dataclass
from enum import Enum

import numpy as np

from uav_seg.cloud.trajectory import State, Trajectory
from uav_seg.config import Config
from uav_seg.errors import Failure, InputError, PlanningError
from uav_seg.flight.commitment import Commitment
from uav_seg.flight.guidance import Guidance, Leg
from uav_seg.flight.progress import ProgressChecker
from uav_seg.flight.route_keeper import nearest_safe_point
from uav_seg.mapping.live_map import LiveMap
from uav_seg.planning.escape import escape, exact_slack
from uav_seg.planning.floor import OPEN, floor_around
from uav_seg.planning.space import Space, make_space
from uav_seg.planning.timing import Motion

INFLATION_CELLS = 1.8
VERTICAL_WEIGHT = 2.0  # climbs and descents are slow, and lead out of the field of view
LAUNCH_BOX_M = np.array([[-1.25, -1.25, 0.0], [1.25, 1.25, 3.5]])  # taken as free round the start; nothing below is
ARRIVED_M = 0.5
RETRY_S = (0.5, 1.0, 2.0, 4.0)  # a search that fails is the most costly kind
FLOOR_PERIOD_S = 0.45
STUCK_M, STUCK_S = 2.0, 10.0
CIRCLING_WINDOWS = 2.0  # the map's sides that may be flown without getting nearer to the goal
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
        self._commitment: Commitment | None = None
        self._launched = self._relocated = self._has_been_clear = False
        self._failure, self._failures, self._retry_at = "", 0, -np.inf
        self._floor, self._floor_time = OPEN, -np.inf
        self._place, self._place_time, self._fresh_start_time = np.full(3, np.inf), 0.0, -np.inf
        self._held: np.ndarray | None = None  # the safe point that has been reached, short of a goal in a margin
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
        self._start_guidance()

    def cancel(self) -> None:
        self.set_waypoints(np.empty((0, 3)))

    def relocate(self, keep_waypoints: bool = True) -> None:
        """The frame or the clock has jumped, so nothing that was planned still holds."""
        self._relocated = self._commitment is not None
        self._launched = self._launched and bool(self.map.state.any())  # an empty map is a new start
        if self._waypoints and not keep_waypoints:
            self.cancel()
            self._dropped = "the odometry has a new frame, so the goal was dropped: check the fence and send it again"
        self._start_guidance()

    @property
    def committed(self) -> Motion | None:
        """What the drone does if it hears nothing more. None while it is not ours to fly."""
        return None if self._commitment is None else self._commitment.motion

    def step(self, state: State, now: float, hold: str | None = None) -> Update:
        """Call once a scan. `hold` is a reason to stop and stay."""
        commitment = self._commitment = self._commitment_for(state, now)
        if commitment is None:
            return self._resting(None, hold)
        self._mark_free(state.position)
        self._pass_waypoints(state, commitment.motion, now)
        if not (hold or self._waypoints or now < self._retry_at):
            hold = self._stay_out_of_margins(commitment.motion.head, now)
        if hold or not self._waypoints:
            return self._resting(commitment.stop(now), hold or (self._failure if now < self._retry_at else None))
        if now >= self._retry_at:
            try:
                return self._advance(commitment, now)
            except PlanningError as error:
                self._fail(str(error), now)
        return self._resting(self._stop_outside_margins(commitment, now), self._failure)

    def _resting(self, stop: Trajectory | None, reason: str | None) -> Update:
        reason = reason or self._dropped
        return Update(stop, None, Mode.BLOCKED if reason else self._at_rest, reason)

    def _commitment_for(self, state: State, now: float) -> Commitment | None:
        """The one being flown; a new one from where the drone is; or none, while the drone is not ours to fly."""
        if self._commitment is not None and not self._relocated and not self._commitment.is_lost_by(state, now):
            return self._commitment
        if not (self._waypoints or self._relocated):
            self._launched = self._has_been_clear = False  # the pilot has it
            return None
        self._relocated = False
        self._guidance.forget_paths()
        return Commitment(self.config, self.map, self.fence, state, now)

    def _advance(self, commitment: Commitment, now: float) -> Update:
        goal, kept = self._waypoints[0], commitment.kept(now)
        if now - self._floor_time >= FLOOR_PERIOD_S:
            self._floor, self._floor_time = floor_around(self.map, kept.head, goal), now
            self._has_been_clear = self._has_been_clear or self._is_airborne_and_clear(kept.head)
        if now - max(self._place_time, self._fresh_start_time) > STUCK_S:  # whatever it has been trying does not work
            self._fresh_start_time = now
            self._guidance.forget_paths()
        space = self._space(kept.head)
        target = _within_reach(goal, kept.head, self.config.map.window_m)
        end = nearest_safe_point(self.map, space, target, kept.head, self._held)
        leg = self._guidance.next_leg(space, kept, end, now)
        if end is not target and np.linalg.norm(kept.head - end) < ARRIVED_M:
            self._held = end
            self._guidance.look_again(space, kept, target, now)
        route = self._guidance.keeper.route
        if route is not None:
            self._failures = 0
        mode, reason = self._status(leg, kept.head, end, target is goal, now)
        trajectory, violation = commitment.fly(space, leg, now)
        if violation:
            self._guidance.forget_paths()
            reason = f"slowing: the next trajectory {violation.cause}"
        return Update(trajectory, route, mode, reason)

    def _status(self, leg: Leg, head: np.ndarray, end: np.ndarray, is_last: bool, now: float) -> tuple[Mode, str]:
        if np.linalg.norm(head - self._place) > STUCK_M:
            self._place, self._place_time = head, now
        if is_last and np.linalg.norm(end - self._waypoints[0]) > ARRIVED_M > np.linalg.norm(head - end):
            self._place_time = now
            return Mode.BLOCKED, f"{Failure.GOAL_OCCUPIED.value}: holding at the nearest safe point"
        if now - self._place_time > STUCK_S:
            return Mode.BLOCKED, "no way on has been seen: the drone needs room to climb, or a wider field of view"
        if self._progress.fruitless_m(head, self._waypoints[0]) > CIRCLING_WINDOWS * max(self.config.map.window_m):
            return Mode.BLOCKED, "getting no nearer: the way round may be larger than the map; give waypoints along it"
        if leg.is_for_view or (len(leg.path) == 1 and leg.look_at is not None):
            return Mode.LOOKING, "the way ahead has not been seen"
        if self.config.margins.wire_m >= self.map.sensor.wire_range_m:
            return Mode.FLYING, "creeping: the wire margin is beyond the range at which this sensor sees wires"
        return Mode.FLYING, ""

    def _stay_out_of_margins(self, position: np.ndarray, now: float) -> str | None:
        """A hovering drone moves away from what is recognised beside it."""
        if (path := self._way_out(position)) is None:
            return None
        if np.linalg.norm(path[-1] - position) < ARRIVED_M:
            return self._fail("inside a margin, and every seen way out comes closer", now)
        self._waypoints.append(path[-1])
        return None

    def _stop_outside_margins(self, commitment: Commitment, now: float) -> Trajectory | None:
        """So does one that waits for a route."""
        head = commitment.kept(now).head
        if (path := self._way_out(head)) is None or len(path) == 1:
            return commitment.stop(now)
        return commitment.fly(self._space(head), Leg(path), now)[0]

    def _way_out(self, position: np.ndarray) -> np.ndarray | None:
        """None outside every margin, and for a drone that never took off, which stays down."""
        if not self._has_been_clear or exact_slack(self.map, position, 0.0) >= 0:
            return None
        return escape(self.map, self._space(position), position, self._guidance.seen_prefix)[0]

    def _is_airborne_and_clear(self, position: np.ndarray) -> bool:
        return self._guidance.is_in_the_open(position) and exact_slack(self.map, position, 0.0) >= 0

    def _fail(self, reason: str, now: float) -> str:
        self._failure, self._retry_at = reason, now + RETRY_S[min(self._failures, len(RETRY_S) - 1)]
        self._failures += 1
        return reason

    def _mark_free(self, position: np.ndarray) -> None:
        """A drone never sees the place where it is."""
        if not self._launched:
            self.map.mark_free(*(position + LAUNCH_BOX_M))
            self._launched = True
        self.map.mark_free(position - self.config.drone.radius_m, position + self.config.drone.radius_m)

    def _pass_waypoints(self, state: State, motion: Motion, now: float) -> None:
        here = np.array([state.position, motion.head])
        while self._waypoints and np.linalg.norm(here - self._waypoints[0], axis=1).max() < ARRIVED_M:
            if len(self._waypoints) == 1 and np.ptp(motion.rows_from(now).carrot, axis=0).max() > 0.05:
                return
            self._waypoints.popleft()
            self._at_rest = Mode.ARRIVED
            self._start_guidance()

    def _start_guidance(self) -> None:
        self._guidance = Guidance(self.config, self.map, self.mount_rotation)
        self._retry_at = self._floor_time = self._fresh_start_time = -np.inf
        self._place = np.full(3, np.inf)
        self._held, self._progress = None, ProgressChecker()

    def _space(self, head: np.ndarray) -> Space:
        """Reaches out to a drone that is beyond the fence, so that it can come back."""
        window = np.array(self.config.map.window_m)
        bounds = np.array([np.clip(self._room[0], head - window, head), np.clip(self._room[1], head, head + window)])
        return make_space(self.map.field, bounds, INFLATION_CELLS * self.map.field.voxel, VERTICAL_WEIGHT, self._floor)


def _within_reach(goal: np.ndarray, head: np.ndarray, window: tuple[float, float, float]) -> np.ndarray:
    """The goal, or a point on the way to it that lies beyond the map."""
    excess = np.abs((goal - head) / window).max() / 0.9
    return goal if excess <= 1 else head + (goal - head) / excess
