from dataclasses import replace

import numpy as np
import pytest

from uav_seg.cloud.trajectory import State
from uav_seg.config import Config, Limits
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.mapping.survey_map import SurveyMap
from uav_seg.planning.check import check, check_bounds, check_limits, check_margins, chord_slack
from uav_seg.planning.polylines import subdivide
from uav_seg.planning.timing import Motion, follow


class Boxes:
    def __init__(self, low, high, margin):
        self.obstacles = Obstacles(*(np.array(x, float) for x in (low, high)), np.zeros(len(low)), np.array(margin))

    def obstacles_near(self, low, high):
        return self.obstacles


def through(*corners):
    route = subdivide(np.array(corners, float), 0.25)
    rest = Motion.from_state(State(route[0], np.zeros(3), np.zeros(3), 0.0), 0.0, Limits())
    return follow(rest, route, np.ones(len(route)), Limits()).trajectory()


STRAIGHT = through((0, 0, 0), (40, 0, 0))


@pytest.mark.parametrize("seed", range(10))
def test_chord_slack_is_a_tight_lower_bound(seed):
    rng = np.random.default_rng(seed)
    low = rng.uniform(-4, 4, (20, 3))
    high = low + rng.uniform(0, 1, (20, 3)) * (rng.random((20, 1)) < 0.7)
    points = np.cumsum(rng.uniform(-0.25, 0.25, (150, 3)), axis=0)
    slack = chord_slack(points, Boxes(low, high, np.ones(20)), 10.0)[1:, 0]
    dense = points[:-1, None] + np.linspace(0, 1, 101)[:, None] * np.diff(points, axis=0)[:, None]
    gaps = np.maximum(np.maximum(low - dense[:, :, None], dense[:, :, None] - high), 0)
    exact = np.linalg.norm(gaps, axis=3).min(axis=(1, 2)) - 1
    assert (slack <= exact + 1e-9).all()
    assert (slack > exact - 0.05)[exact > -0.5].all()


def test_an_obstacle_between_two_rows_is_caught():
    row = STRAIGHT.velocity[:, 0].argmax()
    point = STRAIGHT.position[row : row + 2].mean(axis=0) + np.array([0, 0.99, 0])
    assert np.linalg.norm(STRAIGHT.position - point, axis=1).min() > 1
    assert check_margins(STRAIGHT, Boxes([point], [point], [1.0])).row == row + 1
    assert check_margins(STRAIGHT, Boxes([point], [point], [0.98])) is None


def test_the_check_does_not_trust_the_field():
    survey = SurveyMap(np.array([[20.0, 0.5, 0]]), None, Config())
    survey.field.depth[:] = 0
    assert "margin" in check(STRAIGHT, survey, Limits(), np.array([[-99.0] * 3, [99.0] * 3])).cause


def test_a_start_in_one_margin_excuses_no_other_and_no_return():
    wire = ([-2, -50, 0], [-2, 50, 0], 5.0)
    assert check_margins(STRAIGHT, Boxes(*zip(wire, strict=True))) is None
    assert check_margins(STRAIGHT, Boxes(*zip(wire, ([1.5, 0.8, 0], [1.5, 0.8, 0], 1.0), strict=True)))
    assert check_margins(STRAIGHT, Boxes(*zip(wire, ([30, -50, 4], [30, 50, 4], 5.0), strict=True)))
    assert check_margins(through((0, 0, 0), (-0.5, 0, 0), (9, 0, 0)), Boxes(*zip(wire, strict=True)))


@pytest.mark.parametrize(
    ("trajectory", "setting", "cause"),
    [
        (STRAIGHT, {"speed_m_s": 7.5}, "speed"),
        (STRAIGHT, {"acceleration_m_s2": 3}, "acceleration"),
        (STRAIGHT, {"jerk_m_s3": 3}, "jerk"),
        (through((0, 0, 0), (0, 0, 20)), {"climb_m_s": 2.5}, "climb"),
        (through((0, 0, 0), (0, 0, -20)), {"descent_m_s": 1.2}, "descent"),
        (through((0, 0, 0), (0, 20, 0)), {"yaw_rate_deg_s": 60}, "yaw"),
    ],
)
def test_each_limit_is_enforced(trajectory, setting, cause):
    assert check_limits(trajectory, Limits()) is None
    assert cause in check_limits(trajectory, Limits(**setting)).cause


def test_jumps_nans_and_a_missing_stop_fail():
    for value in (0.01, np.nan):
        position = STRAIGHT.position.copy()
        position[30, 1] = value
        assert "position" in check_limits(replace(STRAIGHT, position=position), Limits()).cause
    rows = {name: getattr(STRAIGHT, name)[:60] for name in ("position", "velocity", "acceleration", "yaw")}
    assert "end" in check_limits(replace(STRAIGHT, **rows), Limits()).cause


def test_bounds():
    assert check_bounds(STRAIGHT, np.array([[-1, -1, -1], [39.9, 1, 1]]))
    assert check_bounds(STRAIGHT, np.array([[0, 0, 0], [40, 1, 1]])) is None
    assert check_bounds(STRAIGHT, np.array([[5, -1, -1], [41, 1, 1]])) is None  # coming back in
