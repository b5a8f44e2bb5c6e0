"""One plan, from rest to rest, in a map that is already known."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.trajectory import State, Trajectory
from uav_seg.config import Config, Limits
from uav_seg.errors import Failure, InputError, PlanningError
from uav_seg.mapping.obstacles import Map
from uav_seg.mapping.survey_map import SurveyMap
from uav_seg.planning.check import START_TOLERANCE_M, check
from uav_seg.planning.escape import escape, exact_slack
from uav_seg.planning.polylines import subdivide
from uav_seg.planning.routing import candidate_routes
from uav_seg.planning.seeding import seed_routes
from uav_seg.planning.space import Space, make_space, slack_along
from uav_seg.planning.timing import Motion, follow

CAUTIONS = (1.0, 4.0, 16.0)
MAX_ROUTE_CELLS = 100_000
MAX_FLIGHT_H = 6.0


@dataclass(frozen=True)
class Plan:
    trajectory: Trajectory
    route: np.ndarray  # (M, 3), the shape that the trajectory follows
    plan_ms: float


def plan(map: Map, start: np.ndarray, goal: np.ndarray, config: Config, bounds: np.ndarray | None = None) -> Plan:
    """A trajectory that has passed the check, or a PlanningError. `bounds` is the (2, 3) box to stay inside."""
    began = time.perf_counter()
    start, goal, field = np.array(start, float), np.array(goal, float), map.field
    if bounds is None:
        whole_grid = field.origin, field.origin + field.voxel * np.array(field.depth.shape)
        bounds = np.reshape(config.planner.bounds or whole_grid, (2, 3))
    inset = np.minimum(0.05, (bounds[1] - bounds[0]) / 4)  # room for the carrot's overshoot at corners
    space = make_space(field, bounds + np.array([inset, -inset]), inflation=max(0.6 * field.voxel, 0.15))
    refuse_outside(start, goal, bounds)
    _refuse_too_long(goal - start, field.voxel, config.limits)
    _refuse_occupied(map, start, goal, config.margins.clearance_m)

    (departure, slack), (arrival, _) = escape(map, space, start), escape(map, space, goal)
    if slack < 0:
        raise PlanningError(Failure.START_OCCUPIED, "every way out of the start's margin comes closer to an obstacle")
    seeds = seed_routes(space, departure[-1], arrival[-1])
    cause = ""
    for middle in candidate_routes(space, seeds, np.random.default_rng(config.planner.seed)):
        route = subdivide(np.vstack([departure, middle, arrival[::-1]]), field.voxel)
        for caution in CAUTIONS:
            trajectory = _from_rest(space, route, config.limits, caution)
            violation = check(trajectory, map, config.limits, bounds)
            if violation is None:
                return Plan(trajectory, route, 1000 * (time.perf_counter() - began))
            cause = violation.cause
    raise PlanningError(Failure.CHECK_FAILED, f"every route found is too tight: the last {cause}")


def warm_up() -> None:
    """Loads or compiles the kernels, by planning round one point."""
    config = Config()
    survey = SurveyMap(np.zeros((1, 3)), None, config)
    plan(survey, np.array([-3.0, 0, 0]), np.array([3.0, 0, 0]), config, np.array([[-4.0] * 3, [4.0] * 3]))


def _in_metres(point: np.ndarray) -> str:
    return "{:.2f} {:.2f} {:.2f}".format(*point)


def refuse_outside(
    start: np.ndarray, goal: np.ndarray, bounds: np.ndarray, in_words: Callable[[np.ndarray], str] = _in_metres
) -> None:
    for name, point, failure in (("start", start, Failure.START_OUTSIDE_MAP), ("goal", goal, Failure.GOAL_OUTSIDE_MAP)):
        if point.shape != (3,) or not np.isfinite(point).all():
            raise InputError(f"the {name} must be three finite numbers, not {point.tolist()}")
        if (point < bounds[0]).any() or (point > bounds[1]).any():
            low, high = map(in_words, bounds)
            raise PlanningError(failure, f"the {name} is outside the bounds, {low} to {high}")


def _refuse_too_long(leg: np.ndarray, voxel: float, limits: Limits) -> None:
    if (length := float(np.linalg.norm(leg))) > MAX_ROUTE_CELLS * voxel:
        raise InputError(
            f"the goal is over {MAX_ROUTE_CELLS * voxel:,.0f} m from the start, the limit at {voxel:g} m cells"
        )
    least_s = max(length / limits.speed_m_s, leg[2] / limits.climb_m_s, -leg[2] / limits.descent_m_s)
    if least_s > 3600 * MAX_FLIGHT_H:
        raise InputError(
            f"at these speeds the flight takes {least_s / 3600:,.1f} h, and the limit is {MAX_FLIGHT_H:g} h"
        )


def _refuse_occupied(map: Map, start: np.ndarray, goal: np.ndarray, clearance_m: float) -> None:
    near = map.obstacles_near(start, start)
    sunk = min(map.field.voxel, clearance_m)  # a box may stand this far over rough ground
    if ((near.low <= start) & (start <= near.high - (0, 0, sunk))).all(axis=1).any():
        raise PlanningError(Failure.START_OCCUPIED, "the start is inside an obstacle")
    if (slack := exact_slack(map, goal, 0.0)) < START_TOLERANCE_M:
        where = f"{-slack:.2f} m inside" if slack < -START_TOLERANCE_M else "on the very edge of"
        raise PlanningError(Failure.GOAL_OCCUPIED, f"the goal is {where} an obstacle's margin")


def _from_rest(space: Space, route: np.ndarray, limits: Limits, caution: float) -> Trajectory:
    away = route[:, :2] - route[0, :2]
    x, y = away[np.argmax(np.hypot(*away.T) > 0.5)]
    rest = Motion.from_state(State(route[0], np.zeros(3), np.zeros(3), float(np.arctan2(y, x))), 0.0, limits)
    return follow(rest, route, slack_along(space, route), limits, caution=caution).trajectory()
