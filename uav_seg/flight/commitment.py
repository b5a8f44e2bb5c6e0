"""The motion that the drone has been given. It is replaced by one that passes the check, or else by the safest."""

import math
from collections.abc import Iterator

import numpy as np

from uav_seg.cloud.trajectory import STEP_S, State, Trajectory
from uav_seg.config import Config, Limits
from uav_seg.flight.guidance import Leg
from uav_seg.flight.visibility import Air, seen_prefix
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.tracks.model import NO_TRACKS
from uav_seg.planning.check import Violation, check, check_bounds, chord_slack, first_unseen, track_slack
from uav_seg.planning.escape import DIRECTIONS, Nearby, exact_slack
from uav_seg.planning.polylines import first_metres, subdivide
from uav_seg.planning.space import Space, slack_along
from uav_seg.planning.timing import KEPT_ROWS, Motion, braking_distance, chase, emergency, follow

LAG_FACTOR = 3.0  # times the tracking error
CHECKED_SHARE = 0.75  # of the standoffs that a leg was planned with; the trajectory rounds its changes of slope
TRACK_BUFFER_M = 0.5  # a new trajectory keeps this much further from a track, whose prediction wavers
DODGES = np.vstack([2.5 * DIRECTIONS[::8], 6.0 * DIRECTIONS[3::6]])  # from where the drone could stop
MOVER = "meets something that moves"


class Commitment:
    """Begins at a measured state, from which `fly` or `stop` must then make the first trajectory."""

    def __init__(self, config: Config, map: LiveMap, fence: np.ndarray, state: State, now: float) -> None:
        self.config, self.map, self.fence, self.tracks = config, map, fence, NO_TRACKS
        self.motion = Motion.from_state(state, now, config.limits)
        self.is_emergency = False  # whether the motion goes beyond the usual limits
        self._emergency_at = -np.inf
        self._is_sent = False

    def kept(self, now: float) -> Motion:
        """The part that can no longer change."""
        return self.motion.rows_from(now, KEPT_ROWS + 1 if self._is_sent else 1)

    def is_lost_by(self, state: State, now: float) -> bool:
        expected = self.motion.rows_from(now, 2).trajectory().sample(now).position
        return bool(np.linalg.norm(state.position - expected) > LAG_FACTOR * self.config.drone.tracking_error_m)

    def is_leaving(self, now: float) -> bool:
        """Whether what is being flown ends outside every margin, and still passes the check."""
        flown = self.motion.rows_from(now).trajectory()
        return exact_slack(self.map, flown.position[-1], 0.0) >= 0 and self._violation(flown, now) is None

    def fly(
        self, space: Space, air: Air | None, limits: Limits, leg: Leg, now: float
    ) -> tuple[Trajectory | None, Violation | None, np.ndarray]:
        """The trajectory along the leg. If it fails the check: a stop if the old one fails too, why, and where."""
        kept, slack = self.kept(now), np.abs(slack_along(space, leg.path))
        for caution in (1.0, 3.0):
            motion = follow(kept, leg.path, slack, limits, leg.look_at, caution)
            if leg.look_at is None and self._arrives_sooner(motion, limits, now):
                return None, None, leg.path[-1]
            trajectory = motion.trajectory()
            if (violation := self._violation(trajectory, now, TRACK_BUFFER_M) or _blind(trajectory, air)) is None:
                return self._commit(motion, False, now), None, leg.path[-1]
            if violation.cause == MOVER:
                break
        assert violation is not None
        is_safe = self._is_sent and self._violation(self.motion.rows_from(now).trajectory(), now) is None
        place = trajectory.position.take(violation.row, axis=0, mode="clip")
        return None if is_safe else self.stop(now, leg.path[-1]), violation, place

    def stop(self, now: float, toward: np.ndarray | None = None) -> Trajectory | None:
        """Comes to rest by the gentlest means that pass the check: braking, braking hard, or dodging `toward` a place.

        If none passes, it takes the one that keeps furthest out.
        """
        kept, flown = self.kept(now), self.motion.rows_from(now)
        ends_now = self._is_sent and np.abs([kept.head_velocity, flown.head - kept.head]).max() < 1e-6
        if (ends_now or self.is_emergency) and self._violation(flown.trajectory(), now) is None:
            return None
        tried = [(flown, self.is_emergency)] * self._is_sent
        for motion, is_emergency in self._stops(kept, flown, kept.head if toward is None else toward):
            if self._violation(motion.trajectory(), now, TRACK_BUFFER_M, is_emergency) is None:
                return self._commit(motion, is_emergency, now)
            tried.append((motion, is_emergency))
        places = np.vstack([motion.carrot for motion, _ in tried])
        nearby = Nearby(self.map.obstacles_near(places.min(axis=0), places.max(axis=0)))
        return self._commit(*max(tried, key=lambda option: self._safety(option[0].trajectory(), nearby)), now)

    def _arrives_sooner(self, motion: Motion, limits: Limits, now: float) -> bool:
        """Whether what is being flown is the better last approach. Planned anew at each scan, one could circle."""
        flown = self.motion.rows_from(now)
        return (
            self._is_sent
            and math.dist(flown.head, motion.head) < 1e-3
            and math.dist(flown.carrot[0], flown.head) < braking_distance(limits.speed_m_s, limits)
            and len(flown.yaw) <= len(motion.yaw)
            and self._violation(flown.trajectory(), now, TRACK_BUFFER_M) is None
        )

    def _stops(self, kept: Motion, flown: Motion, toward: np.ndarray) -> Iterator[tuple[Motion, bool]]:
        speed, hard = float(np.linalg.norm(kept.head_velocity)), emergency(self.config.limits)
        for limits in (self.config.limits, hard):
            distance = braking_distance(speed, limits)
            rest = kept.head + kept.head_velocity * distance / max(speed, 1e-9)
            along = first_metres(np.vstack([kept.head, flown.carrot[len(kept.carrot) :]]), distance)
            for corners in [along] * self._is_sent + [np.array([kept.head, rest])]:
                path = subdivide(corners, self.map.field.voxel)
                yield follow(kept, path, np.full(len(path), np.inf), limits), limits is hard
        ends = rest + DODGES
        for end in ends[np.linalg.norm(ends - toward, axis=1).argsort()]:
            yield chase(kept, end[None], hard), True

    def _commit(self, motion: Motion, is_emergency: bool, now: float) -> Trajectory:
        self._emergency_at = now if self.is_emergency else self._emergency_at
        self.motion, self.is_emergency, self._is_sent = motion, is_emergency, True
        return motion.trajectory()

    def _violation(
        self, trajectory: Trajectory, now: float, buffer: float = 0.0, is_emergency: bool = False
    ) -> Violation | None:
        limits, drone = self.config.limits, self.config.drone
        if len(self.tracks.radius) and (meets := self._track_slack(trajectory) < buffer).any():
            return Violation(MOVER, int(meets.argmax()))
        row = first_unseen(trajectory.position, self.map, float(np.hypot(drone.reach_m, limits.speed_m_s * STEP_S / 2)))
        if row < len(trajectory.position):
            return Violation("enters unseen space", row)
        lingers = now - self._emergency_at <= (KEPT_ROWS + self.motion.window + 2) * STEP_S  # in the average
        limits = emergency(limits) if is_emergency or self.is_emergency or lingers else limits
        return check(trajectory, self.map, limits, self.fence)

    def _track_slack(self, trajectory: Trajectory) -> np.ndarray:
        return track_slack(
            trajectory, self.tracks, self.config.margins.clearance_m + self.config.drone.tracking_error_m
        )

    def _safety(self, trajectory: Trajectory, nearby: Nearby) -> tuple[bool, bool, float]:
        """Never into unseen air or through the fence. Then the least intrusion, which must gain a little to count.

        Each size of margin and the tracks add their own, so that being deep in a wire's does not hide a collision.
        """
        position = trajectory.position
        seen = first_unseen(position, self.map, self.config.drone.reach_m) == len(position)
        slacks = np.append(chord_slack(position, nearby, 0.0).min(axis=0), self._track_slack(trajectory).min())
        slack = np.minimum(slacks, 0.0).sum()
        return seen, check_bounds(trajectory, self.fence) is None, float(slack) - 0.005 * trajectory.length_m


def _blind(trajectory: Trajectory, air: Air | None) -> Violation | None:
    if air is None:
        return None
    position = trajectory.position[KEPT_ROWS:]
    row = (
        seen_prefix(air.scaled(CHECKED_SHARE)._replace(reach=0.0, descending=CHECKED_SHARE * air.below), position)
        if len(position)
        else 0
    )
    return Violation("comes near unseen air", KEPT_ROWS + row) if row < len(position) else None
