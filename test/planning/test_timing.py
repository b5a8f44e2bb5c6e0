import numpy as np
import pytest

from uav_seg.cloud.trajectory import STEP_S, State
from uav_seg.config import Limits
from uav_seg.planning.check import check_limits
from uav_seg.planning.polylines import subdivide
from uav_seg.planning.timing import KEPT_ROWS, Motion, chase, emergency, follow


def along(motion, corners, limits):
    route = subdivide(np.vstack([motion.head, corners]), 0.25)
    return follow(motion, route, np.ones(len(route)), limits)


def at(velocity, limits):
    return Motion.from_state(State(np.zeros(3), np.array(velocity, float), np.zeros(3), 0.0), 100.0, limits)


@pytest.mark.parametrize("seed", range(20))
def test_any_change_of_route_is_seamless_and_within_limits(seed):
    rng = np.random.default_rng(seed)
    limits = Limits(speed_m_s=rng.uniform(1, 15), acceleration_m_s2=rng.uniform(1, 8), jerk_m_s3=rng.uniform(2, 40))
    motion, now = along(at(rng.normal(0, 6, 3), limits), [(30, 0, 0)], limits), 100.0
    for _ in range(8):
        now += rng.uniform(0, 4)
        corners = rng.normal(0, rng.choice([0.1, 3, 30]), (3, 3))
        before, motion = motion.trajectory(), along(motion.rows_from(now, KEPT_ROWS + 1), corners, limits)
        after = motion.trajectory()
        assert check_limits(after, limits) is None
        assert np.allclose(after.position[-1], corners[-1], atol=1e-5)
        for time in (now, now + 0.1):
            for name in ("position", "velocity", "acceleration", "yaw"):
                assert np.allclose(getattr(after.sample(time), name), getattr(before.sample(time), name), atol=1e-6)


def test_a_straight_leg_takes_little_more_than_the_least_time():
    limits = Limits()
    least = 100 / 8 + 8 / 4 + 4 / 8
    assert least < along(at((0, 0, 0), limits), [(100, 0, 0)], limits).trajectory().duration_s < least + 0.4


def test_an_emergency_stop_is_short_and_within_what_the_vehicle_can_do():
    limits = Limits()
    moving = at((7.9, 0, 0), limits)
    stop = chase(moving, moving.head[None] + (5.3, 0, 0), emergency(limits)).trajectory()
    assert check_limits(stop, emergency(limits)) is None and check_limits(stop, limits) is not None
    assert stop.position[:, 0].max() < 0.3 * 7.9 + 7.9**2 / 12


def test_a_restart_begins_at_the_measured_state():
    trajectory = along(at((3, 4, 0), Limits()), [(30, 0, 0)], Limits()).trajectory()
    assert np.allclose(trajectory.position[0], 0) and np.allclose(trajectory.velocity[0], (3, 4, 0))


def test_yaw_turns_before_the_corner():
    trajectory = along(at((0, 0, 0), Limits()), [(20, 0, 0), (20, 20, 0)], Limits()).trajectory()
    corner = np.argmax(trajectory.position[:, 1] > 0.2) * STEP_S
    assert trajectory.sample(100 + corner).yaw > np.radians(70)
