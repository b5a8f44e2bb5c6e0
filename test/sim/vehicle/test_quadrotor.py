import numpy as np
import pytest

from uav_seg.cloud.trajectory import STEP_S, Trajectory
from uav_seg.sim.vehicle import airframe
from uav_seg.sim.vehicle.quadrotor import Vehicle


def hard_flight():
    """A take-off, then a dash, a turn and a stop, at the default limits of acceleration, jerk and yaw rate."""
    jerk = np.zeros((300, 3))
    for row, held, axis, size in [(0, 10, 2, 4), (40, 10, 2, -4), (60, 40, 0, 8), (140, 40, 0, -8), (160, 30, 1, 8)]:
        jerk[row : row + 10, axis] += size
        jerk[row + held : row + held + 10, axis] -= size
    jerk[210:220, 1], jerk[240:250, 1] = -8, 8

    def integral(rows):
        return np.vstack([np.zeros(3), np.cumsum(rows, axis=0)[:-1] * STEP_S])

    acceleration = integral(jerk)
    velocity = integral(acceleration + jerk * STEP_S / 2)
    position = integral(velocity + acceleration * STEP_S / 2 + jerk * STEP_S**2 / 6)
    yaw = np.clip(np.arange(300) - 120, 0, 60) * STEP_S * np.pi / 2
    return Trajectory(0.0, position, velocity, acceleration, yaw)


def flown(seed, trajectory, seconds=16.0, landed=True):
    vehicle = Vehicle(np.zeros(3), 0.0, landed, seed)
    vehicle.trajectory = trajectory
    for time in np.arange(0.02, seconds, 0.02):
        vehicle.advance(time)
        yield vehicle


@pytest.mark.parametrize("seed", range(6))
def test_tracks_a_flight_at_the_limits_in_gusts(seed):
    rows = [
        (v.tracking_error_m, np.angle(np.exp(1j * (v.truth.state().yaw - v.setpoint.yaw))), *v.truth.quaternion[:2])
        for v in flown(seed, hard_flight())
    ]
    error, yaw_error, x, y = np.abs(rows).T
    assert 0.03 < error.max() < 0.3
    assert np.degrees(yaw_error.max()) < 20
    assert 20 < np.degrees(2 * np.arcsin(np.hypot(x, y).max())) < 47  # it has to lean to do so


def test_rests_on_the_ground_and_hovers_in_the_air():
    assert not any(v.truth.position.any() for v in flown(0, None, 3.0))
    assert 0.01 < max(np.linalg.norm(v.truth.position) for v in flown(0, None, 10.0, landed=False)) < 0.3


def test_a_seed_repeats_exactly_and_another_differs():
    first, again, other = ([v.odometry.position for v in flown(seed, hard_flight(), 2.0)] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_odometry_drifts_by_a_fraction_of_a_percent():
    *_, vehicle = flown(3, hard_flight())
    drift = np.linalg.norm(vehicle.odometry.position - vehicle.truth.position)
    assert 0.0003 < drift / hard_flight().length_m < 0.01


@pytest.mark.parametrize(("asked", "most"), [(100.0, 1.0), (-9.0, -0.92)])
def test_thrust_lags_and_is_limited(asked, most):
    def climb_after(seconds):
        velocity, hover = np.zeros(3), np.full(4, airframe.MAX_THRUST_N / 2)
        still = np.zeros(3), velocity, np.array([0.0, 0, 0, 1]), np.zeros(3), hover
        airframe.integrate(*still, np.array([0, 0, asked]), 0.0, 0.0, np.zeros(3), seconds)
        return velocity[2] / seconds / airframe.GRAVITY_M_S2 / most

    assert 0 < climb_after(0.02) < 0.4
    assert 0.85 < climb_after(0.5) < 1.0
