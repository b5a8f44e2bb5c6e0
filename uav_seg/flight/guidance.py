"""Chooses the leg to fly now: the route as far as it has been seen, a turn to see it, or a way on through seen air."""

import math
from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.rotations import wrapped
from uav_seg.cloud.sensors import SensorModel
from uav_seg.flight.promise import Promise
from uav_seg.flight.steering import steer
from uav_seg.flight.visibility import BUFFER_M, Air, seen_prefix
from uav_seg.planning.polylines import arc_length, first_metres, interpolate, spline_points, subdivide
from uav_seg.planning.routing import keeps_slack
from uav_seg.planning.space import Space
from uav_seg.planning.timing import YAW_LEAD_M, Motion, braking_distance

HORIZON_M = 24.0
SPARE_M = 3.0  # of seen route beyond the braking distance; also how far past a leg's end the drone looks


@dataclass(frozen=True)
class Leg:
    """A path in seen air, from the carrot's head."""

    path: np.ndarray  # (M, 3)
    look_at: np.ndarray | None = None  # what to face at its end
    is_for_view: bool = False


class Guidance:
    def __init__(self) -> None:
        self.unseen: np.ndarray | None = None  # where the route was last cut short
        self._faced = np.full((2, 3), np.inf)  # from where it was last in view, and which point

    def next_leg(self, space: Space, air: Air, promise: Promise, sensor: SensorModel, route: np.ndarray, kept: Motion) -> Leg:
        needed = braking_distance(promise.limits.speed_m_s, promise.limits) + SPARE_M
        seen = seen_prefix(air, first_metres(route, max(HORIZON_M, needed)))
        leg, self.unseen = Leg(route), None
        if seen < len(route):
            leg = Leg(route[:seen], first_metres(route[seen:], SPARE_M)[-1])
        if leg.look_at is not None and arc_length(leg.path)[-1] < needed:
            self.unseen = route[seen]
            if self._must_turn(promise, sensor, kept, leg.look_at):
                return _in_view(Leg(leg.path, leg.look_at, is_for_view=True), promise, sensor, kept.yaw[-1])
            most = min(0.85 * sensor.wire_range_m, max(HORIZON_M, needed))
            lengths = np.array([min(needed, most), most])
            corners = steer(space, air, promise.limits, route, seen, kept.head_velocity, lengths)
            if corners is not None:
                closer = math.dist(corners[0], route[-1]) - math.dist(corners[-1], route[-1])
                leg = Leg(_rounded(space, air, corners), is_for_view=closer < arc_length(corners)[-1] / 4)
        return _in_view(leg, promise, sensor, kept.yaw[-1])

    def _must_turn(self, promise: Promise, sensor: SensorModel, kept: Motion, target: np.ndarray) -> bool:
        """Whether a turn on the spot would show the target, and has not been tried from here."""
        offset, now = target - kept.head, np.array([kept.head, target])
        if _off_heading(offset[None], kept.yaw[-1])[0] <= math.radians(sensor.azimuth_span_deg) / 4:
            self._faced = now
        is_level = promise.edges[0] < math.atan2(offset[2], math.hypot(*offset[:2])) < promise.edges[1]
        is_new = np.linalg.norm(now - self._faced, axis=1).max() > 2 * SPARE_M
        return bool(sensor.azimuth_span_deg < 360 and is_level and is_new)


def _rounded(space: Space, air: Air, corners: np.ndarray) -> np.ndarray:
    curve, lenient = spline_points(corners, 4), air.scaled(0.9)._replace(reach=air.reach - BUFFER_M / 2)
    curve = curve[: seen_prefix(lenient, curve)]
    return curve if len(curve) > 2 * len(corners) and keeps_slack(space, curve) else subdivide(corners, space.voxel)


def _in_view(leg: Leg, promise: Promise, sensor: SensorModel, yaw: float) -> Leg:
    """The part that the drone can fly while its yaw keeps the direction of travel in view."""
    path, arc, limits = leg.path, arc_length(leg.path), promise.limits
    if sensor.azimuth_span_deg >= 360 or arc[-1] < SPARE_M:
        return leg
    ahead = interpolate(path, arc, arc + YAW_LEAD_M) - path
    covered = np.radians(sensor.azimuth_span_deg / 2 + limits.yaw_rate_deg_s * arc / limits.speed_m_s)
    blind = (_off_heading(ahead, yaw) > covered) & (np.hypot(ahead[:, 0], ahead[:, 1]) > YAW_LEAD_M / 2)
    last = int(blind.argmax())
    return Leg(path[: last + 1], path[last] + ahead[last], leg.is_for_view) if blind.any() else leg


def _off_heading(directions: np.ndarray, yaw: float) -> np.ndarray:
    return np.abs(wrapped(np.arctan2(directions[:, 1], directions[:, 0]) - yaw))
