"""The motion that the drone has been given. It is replaced only by one that passes the check, or by a stop."""

import numpy as np

from uav_seg.cloud.trajectory import STEP_S, State, Trajectory
from uav_seg.config import Config
from uav_seg.flight.guidance import Leg
from uav_seg.flight.sensing_limits import in_view_prefix, safe_speed
from uav_seg.mapping.live_map import LiveMap
from uav_seg.planning.check import Violation, check, chord_slack, first_unseen
from uav_seg.planning.polylines import first_metres, subdivide
from uav_seg.planning.space import Space, slack_along
from uav_seg.planning.timing import KEPT_ROWS, YAW_LEAD_M, Motion, braking_distance, follow

LAG_FACTOR = 3.0  # times the tracking error


class Commitment:
    """Begins at a measured state, from which `fly` or `stop` must then make the first trajectory."""

    def __init__(self, config: Config, map: LiveMap, fence: np.ndarray, state: State, now: float) -> None:
        self.config, self.map, self.fence = config, map, fence
        self.motion = Motion.from_state(state, now, config.limits)
        self._is_sent = False

    def kept(self, now: float) -> Motion:
        """The part that can no longer change."""
        return self.motion.rows_from(now, KEPT_ROWS + 1 if self._is_sent else 1)

    def is_lost_by(self, state: State, now: float) -> bool:
        expected = self.motion.rows_from(now, 2).trajectory().sample(now).position
        return bool(np.linalg.norm(state.position - expected) > LAG_FACTOR * self.config.drone.tracking_error_m)

    def fly(self, space: Space, leg: Leg, now: float) -> tuple[Trajectory | None, Violation | None]:
        """The trajectory along the leg. If that fails the check: why, and a stop if the old one now fails too."""
        sensor, kept = self.map.sensor, self.kept(now)
        limits = self.config.limits.model_copy(update={"speed_m_s": safe_speed(sensor, self.config)})
        count = in_view_prefix(leg.path, kept.yaw[-1], sensor, limits)
        path, look_at = leg.path[:count], leg.look_at
        if count < len(leg.path):
            look_at = first_metres(leg.path[count - 1 :], YAW_LEAD_M)[-1]
        slack = np.abs(slack_along(space, path))
        for caution in (1.0, 4.0):
            motion = follow(kept, path, slack, limits, look_at, caution)
            trajectory = motion.trajectory()
            if (violation := self._violation(trajectory)) is None:
                self._commit(motion)
                return trajectory, None
        is_safe = self._is_sent and self._violation(self.motion.rows_from(now).trajectory()) is None
        return None if is_safe else self.stop(now), violation

    def stop(self, now: float) -> Trajectory | None:
        """Brakes along the path being flown, or straight ahead. If no stop keeps the margins, the one furthest out."""
        limits, kept, flown = self.config.limits, self.kept(now), self.motion.rows_from(now)
        speed = float(np.linalg.norm(kept.head_velocity))
        if self._is_sent and speed < 1e-6 and np.abs(flown.head - kept.head).max() < 1e-6:
            return None
        distance = braking_distance(speed, limits)
        paths = [np.array([kept.head, kept.head + kept.head_velocity * distance / max(speed, 1e-9)])]
        if self._is_sent:
            paths.insert(0, first_metres(np.vstack([kept.head, flown.carrot[len(kept.carrot) :]]), distance))
        paths = [subdivide(path, self.map.field.voxel) for path in paths]
        stops = [follow(kept, path, np.full(len(path), np.inf), limits) for path in paths] + [flown] * self._is_sent
        passing = (stop for stop in stops if self._violation(stop.trajectory()) is None)
        self._commit(next(passing, None) or max(stops, key=self._safety))
        return self.motion.trajectory()

    def _commit(self, motion: Motion) -> None:
        self.motion, self._is_sent = motion, True

    def _violation(self, trajectory: Trajectory) -> Violation | None:
        half_step = self.config.limits.speed_m_s * STEP_S / 2
        row = first_unseen(trajectory.position, self.map, float(np.hypot(self.config.drone.reach_m, half_step)))
        if row < len(trajectory.position):
            return Violation("enters unseen space", row)
        return check(trajectory, self.map, self.config.limits, self.fence)

    def _safety(self, motion: Motion) -> tuple[bool, float]:
        position = motion.trajectory().position
        seen = first_unseen(position, self.map, self.config.drone.reach_m) == len(position)
        return seen, float(chord_slack(position, self.map, 0.0).min())
