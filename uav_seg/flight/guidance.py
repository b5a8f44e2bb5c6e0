"""Chooses the leg to fly now: the route as far as it has been seen, a turn to see it, or a way on through seen air."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uav_seg.cloud.rotations import wrapped
from uav_seg.flight.promise import Promise
from uav_seg.flight.steering import steer
from uav_seg.flight.visibility import BUFFER_M, Air, seen_prefix
from uav_seg.planning.polylines import (
    arc_length,
    first_metres,
    interpolate,
    remainder,
    resample,
    spline_points,
    subdivide,
)
from uav_seg.planning.routing import keeps_slack
from uav_seg.planning.space import Space
from uav_seg.planning.timing import YAW_LEAD_M, Motion, braking_distance

HORIZON_M = 24.0
STEER_PERIOD_S = 0.25
SPARE_M = 3.0  # of seen route beyond the braking distance; also how far past a leg's end the drone looks


class Surroundings(NamedTuple):
    """All that one scan's decision goes by."""

    now: float
    kept: Motion
    promise: Promise
    space: Space
    air: Air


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
        self._steered: Leg | None = None
        self._steered_at = -math.inf

    def next_leg(self, around: Surroundings, route: np.ndarray) -> Leg:
        promise, kept = around.promise, around.kept
        needed = braking_distance(promise.limits.speed_m_s, promise.limits) + SPARE_M
        seen = seen_prefix(around.air, first_metres(route, max(HORIZON_M, needed)))
        leg = Leg(route[:seen], first_metres(route[seen:], SPARE_M)[-1] if seen < len(route) else None)
        if leg.look_at is None or arc_length(leg.path)[-1] >= needed:
            self.unseen = self._steered = None
        elif self._must_turn(promise, kept, leg.look_at):
            self._steered, leg = None, Leg(leg.path, leg.look_at, is_for_view=True)
        else:
            self.unseen, self._steered = route[seen], self._steer(around, route, seen, needed)
        return _in_view(self._steered or leg, promise, kept.yaw[-1])

    def _steer(self, around: Surroundings, route: np.ndarray, seen: int, needed: float) -> Leg | None:
        """A leg that gains little is flown to its end, since braking lifts the nose and shows what lies above."""
        now, kept, promise, space, air = around
        last = self._steered and replace(self._steered, path=remainder(self._steered.path, kept.head, SPARE_M))
        if last and (
            np.linalg.norm(kept.head_velocity) < 1e-3
            or arc_length(last.path)[-1] < space.voxel
            or not keeps_slack(space, last.path)
        ):
            last = None
        if last and 0 <= now - self._steered_at < STEER_PERIOD_S:
            return last
        most, self._steered_at = min(0.85 * promise.sensor.wire_range_m, max(HORIZON_M, needed)), now
        lengths = np.array([min(needed, most), most])
        corners, saved = steer(space, air, promise.limits, route, seen, kept.head_velocity, lengths)
        is_for_view = bool(saved < arc_length(corners)[-1] / 2)
        if len(corners) == 1:
            return None
        return last if last and is_for_view else Leg(_rounded(space, air, corners), is_for_view=is_for_view)

    def _must_turn(self, promise: Promise, kept: Motion, target: np.ndarray) -> bool:
        """Whether a turn on the spot would show the target, and has not been tried from here."""
        offset, now = target - kept.head, np.array([kept.head, target])
        if _off_heading(offset[None], kept.yaw[-1])[0] <= math.radians(promise.sensor.azimuth_span_deg) / 4:
            self._faced = now
        is_level = promise.edges[0] < math.atan2(offset[2], math.hypot(*offset[:2])) < promise.edges[1]
        is_new = np.linalg.norm(now - self._faced, axis=1).max() > 2 * SPARE_M
        return bool(promise.sensor.azimuth_span_deg < 360 and is_level and is_new)


def _rounded(space: Space, air: Air, corners: np.ndarray) -> np.ndarray:
    """The smoothest curve near the corners that can be flown, since every bend costs speed."""
    lenient = air.scaled(0.85)._replace(reach=air.reach - BUFFER_M / 2)
    for count in sorted({min(count, len(corners)) for count in (3, 4, 6, len(corners))}):
        curve = spline_points(resample(corners, count), 40 // count)
        curve = curve[: seen_prefix(lenient, curve)]
        if arc_length(curve)[-1] > 0.85 * arc_length(corners)[-1] and keeps_slack(space, curve, space.least_slack):
            return curve
    return subdivide(corners, space.voxel)


def _in_view(leg: Leg, promise: Promise, yaw: float) -> Leg:
    """The part that the drone can fly while its yaw keeps the direction of travel in view."""
    path, arc, limits = leg.path, arc_length(leg.path), promise.limits
    if promise.sensor.azimuth_span_deg >= 360 or arc[-1] < SPARE_M:
        return leg
    ahead = interpolate(path, arc, arc + YAW_LEAD_M) - path
    covered = np.radians(promise.sensor.azimuth_span_deg / 2 + limits.yaw_rate_deg_s * arc / limits.speed_m_s)
    blind = (_off_heading(ahead, yaw) > covered) & (np.hypot(ahead[:, 0], ahead[:, 1]) > YAW_LEAD_M / 2)
    last = int(blind.argmax())
    return Leg(path[: last + 1], path[last] + ahead[last], leg.is_for_view) if blind.any() else leg


def _off_heading(directions: np.ndarray, yaw: float) -> np.ndarray:
    return np.abs(wrapped(np.arctan2(directions[:, 1], directions[:, 0]) - yaw))
