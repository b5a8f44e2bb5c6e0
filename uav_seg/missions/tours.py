"""Strings a line's photographs into missions, each within a battery's time and the autopilots' limits."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from uav_seg.config import Config
from uav_seg.errors import Failure, PlanningError
from uav_seg.missions.airspace import STEP_M, Airspace
from uav_seg.missions.home import can_return_level
from uav_seg.missions.legs import OVER_M, ways
from uav_seg.missions.mission import Mission, Waypoint
from uav_seg.missions.viewpoints import Shot, raised, viewpoints
from uav_seg.planning.polylines import subdivide
from uav_seg.segmentation.survey import Progress

log = logging.getLogger(__name__)

MAX_WAYPOINTS = 80  # at up to six MAVLink items each, within the 500 that the smallest PX4 boards hold
LEAST_RETURN_HEIGHT_M = 20.0  # DJI takes no less
SHORTEST_LEG_M = 0.6  # DJI refuses waypoints under 0.5 m apart
RETURN_SPACING_M = 8.0  # between the ways home that are checked; less than twice the margin of unsurveyed land

TOO_FAR = "too far from every take-off point for the flight time"
NO_PLACE = "no place in view of it keeps the stand-off and is over surveyed land"
UNDER_STRAYS = "lone returns hang in the air at the height of the way home; if they are noise, remove them"
NO_RETURN = "the straight way home crosses land that the survey did not cover; add a take-off point nearer to it"


@dataclass(frozen=True, eq=False)
class Missed:
    shot: Shot
    reason: str


@dataclass(frozen=True, eq=False)
class _Tour:
    """A mission without its way out and its way home."""

    pad: np.ndarray
    stops: tuple[Waypoint, ...]
    lowest: float  # these two heights bound the air that is clear between the pad and any point of the legs
    highest: float

    @property
    def return_height(self) -> float:
        """A whole number of metres over the pad."""
        return self.pad[2] + np.ceil(max(self.lowest + OVER_M - self.pad[2], LEAST_RETURN_HEIGHT_M))


def plan_missions(
    shots: Sequence[Shot],
    pads: np.ndarray,
    airspace: Airspace,
    config: Config,
    most_s: float,
    progress: Progress,
) -> tuple[list[Mission], list[Missed]]:
    """Each shot is flown from the nearest of the (N, 3) `pads` that it can return to, or else is `Missed`."""

    def fault(tour: _Tour) -> str | None:
        if tour.return_height + OVER_M > tour.highest:
            return UNDER_STRAYS
        mission = _closed(tour, config)
        return TOO_FAR if len(mission.waypoints) > MAX_WAYPOINTS or mission.duration_s > most_s else None

    tours: list[_Tour] = []
    missed = []
    for number, shot in enumerate(shots):
        progress(number, len(shots), "Planning")
        alone = _alone(shot, pads, airspace, most_s * config.limits.speed_m_s / 2)
        if isinstance(alone, str):
            missed.append(Missed(shot, alone))
            continue
        if reason := fault(alone):
            missed.append(Missed(shot, reason))
            continue
        same_pad = tours and np.array_equal(tours[-1].pad, alone.pad)
        longer = _extended(tours[-1], shot, alone.stops[0], airspace, config) if same_pad else None
        if longer is not None and not fault(longer):
            tours[-1] = longer
        else:
            tours.append(alone)
            if len(tours) > 1:  # now, while its tiles are still mapped
                _check(_closed(tours[-2], config), airspace)
    missions = [_closed(tour, config) for tour in tours]
    if missions:
        _check(missions[-1], airspace)
    for number, tour in enumerate(tours, 1):
        if np.isfinite(tour.highest):
            most = tour.highest - tour.pad[2]
            log.warning("mission %d stays under lone returns in the air: set no return height over %d m", number, most)
    return missions, missed


def _alone(shot: Shot, pads: np.ndarray, airspace: Airspace, range_m: float) -> _Tour | str:
    """A tour of this one shot, or why there is none."""
    distances = np.linalg.norm(pads[:, :2] - shot.aim[:2], axis=1)
    if distances.min() > range_m:
        return TOO_FAR
    reason = NO_PLACE
    for stop in viewpoints(shot, airspace):
        reason = NO_RETURN
        for pad in pads[np.argsort(distances)[: np.count_nonzero(distances <= range_m)]]:
            if airspace.is_surveyed(stop.position, pad):
                lowest, highest = airspace.open_layer(np.array([pad, stop.position]))
                while stop.position[2] < lowest and not can_return_level(stop.position[None], pad, airspace):
                    stop = raised(stop, shot, STEP_M)
                return _Tour(pad, (stop,), max(lowest, stop.position[2]), highest)
    return reason


def _extended(tour: _Tour, shot: Shot, stop: Waypoint, airspace: Airspace, config: Config) -> _Tour | None:
    last = tour.stops[-1].position
    if np.linalg.norm(stop.position - last) < SHORTEST_LEG_M:
        stop = raised(stop, shot, 2 * SHORTEST_LEG_M)
    for way in ways(airspace, np.array([last, stop.position]), tour.pad, config):
        if (
            np.linalg.norm(np.diff(way, axis=0), axis=1).min() >= SHORTEST_LEG_M
            and all(airspace.is_surveyed(place, tour.pad) for place in subdivide(way, RETURN_SPACING_M)[1:-1])
            and can_return_level(way, tour.pad, airspace)
        ):
            lowest, highest = airspace.open_layer(np.vstack([tour.pad, way]), tour.lowest)
            stops = (*tour.stops, *(_passing(corner, stop) for corner in way[1:-1]), stop)
            return _Tour(tour.pad, stops, lowest, min(highest, tour.highest))
    return None


def _closed(tour: _Tour, config: Config) -> Mission:
    """Adds the way out and the way home: straight up, level at the return height, and straight down.

    Autopilots differ in how they reach a first waypoint, but not if it is straight above them.
    """
    height = tour.return_height

    def overhead(stop: Waypoint) -> list[Waypoint]:
        apart = np.linalg.norm((stop.position - tour.pad)[:2]) >= SHORTEST_LEG_M
        return [_passing(np.array([*place[:2], height]), stop) for place in (tour.pad, stop.position)[: 1 + apart]]

    return Mission(tour.pad, (*overhead(tour.stops[0]), *tour.stops, *overhead(tour.stops[-1])[::-1]), config.limits)


def _passing(position: np.ndarray, photo: Waypoint) -> Waypoint:
    return replace(photo, position=position, target="")


def _check(mission: Mission, airspace: Airspace) -> None:
    """The mission as it will be written, and the return home from each waypoint. `pad_at` checked the climb."""
    corners = mission.path[1:-1]
    returns = (np.array([corner, [*corner[:2], corners[0, 2]], corners[0]]) for corner in corners)
    is_clear = all(airspace.is_clear(way, spare_m=0.0) for way in (corners, *returns))
    if not (is_clear and can_return_level(corners, mission.take_off, airspace)):
        raise PlanningError(Failure.CHECK_FAILED, "a leg of a mission, or a way home from it, is inside a margin")
