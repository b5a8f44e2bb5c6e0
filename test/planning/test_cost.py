import numpy as np
import pytest
from scipy.interpolate import BSpline

from uav_seg.config import Config
from uav_seg.mapping.survey_map import SurveyMap
from uav_seg.planning.cost import MARGIN_FACTOR, make_weights, route_cost
from uav_seg.planning.floor import Floor
from uav_seg.planning.polylines import spline_points
from uav_seg.planning.space import Pace, make_space, slack_along


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    points = rng.uniform(-6, 6, (150, 3))
    space = make_space(SurveyMap(points, None, Config()).field, np.array([[-9] * 3, [9] * 3]), 0.4, Pace(2.0, 5.0))
    control = np.linspace(-5, 5, 9)[:, None] + rng.normal(0, 0.5, (9, 3))
    return points, space, make_weights(space, 2.0, np.array([3.0, 0, 4.0])), control


def test_slack_is_the_distance_less_the_margin(problem):
    points, space, _, _ = problem
    probes = np.random.default_rng(1).uniform(-6, 6, (2000, 3))
    exact = np.linalg.norm(probes[:, None] - points, axis=2).min(axis=1) - 1
    error = (slack_along(space, probes) - exact)[np.abs(exact) < space.voxel]
    assert -space.voxel < error.min() and error.max() < space.least_slack


def test_spline_matches_scipy(problem):
    control = problem[3]
    padded = np.vstack([2 * control[0] - control[1], control, 2 * control[-1] - control[-2]])
    assert np.allclose(spline_points(control, 5), BSpline(np.arange(-3, 12), padded, 3)(np.linspace(0, 8, 41)))


def test_cost_is_the_sum_of_its_terms(problem):
    _, space, weights, control = problem
    slack = slack_along(space, spline_points(control, len(weights.basis))[:-1])
    near, inside = np.maximum(space.inflation - slack, 0), np.maximum(space.least_slack - slack, 0)
    clearance = (near**2 + MARGIN_FACTOR * inside**2).sum() / space.inflation**2 * 2 / len(weights.basis)
    steps = np.diff(control, axis=0)
    times = np.linalg.norm(steps, axis=1), np.maximum(2 * steps[:, 2], -5 * steps[:, 2])
    length = np.linalg.norm(times, 4, axis=0).sum()
    smoothness = (np.diff(control, 2, axis=0) ** 2).sum() / 2**3
    turn = 5 * (((control[1] - control[0]) / 2 - (0.6, 0, 0.8)) ** 2).sum()
    expected = weights.length * length + weights.clearance * clearance + weights.smoothness * smoothness + turn
    assert inside.any()
    assert route_cost(space, weights, control, np.empty_like(control)) == pytest.approx(expected)


def test_gradient_matches_finite_differences(problem):
    _, space, weights, control = problem
    space = space._replace(floor=Floor(np.random.default_rng(2).uniform(-4, 8, (9, 9)), -8.0, -8.0))
    gradient, scratch = np.empty_like(control), np.empty_like(control)
    route_cost(space, weights, control, gradient)
    for nudge in 1e-6 * np.eye(control.size).reshape(-1, *control.shape)[3:-3]:
        change = route_cost(space, weights, control + nudge, scratch) - route_cost(
            space, weights, control - nudge, scratch
        )
        assert change / 2e-6 == pytest.approx((gradient * nudge).sum() / 1e-6, abs=1e-3)
