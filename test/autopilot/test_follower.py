"""A drone that goes exactly where it is told, seen by an odometry and an autopilot whose frames differ."""

import contextlib
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.autopilot.alignment import Reading
from uav_seg.autopilot.follower import PERIOD_S, Follower, Phase
from uav_seg.cloud.poses import PoseBuffer
from uav_seg.cloud.trajectory import STEP_S, State, Trajectory
from uav_seg.config import Config
from uav_seg.errors import InputError

STILL, START, EAST = np.zeros(3), np.array([5.0, 0.0, 10.0]), np.array([1.0, 0.0, 0.0])
END, UP, LEVEL = START + 24 * EAST, np.array([0.0, 0.0, 1.0]), Rotation.identity()


def dash(time, start=START, yaw=0.0):
    """24 m along x in 6 s, at up to 8 m/s, turning left at 0.1 rad/s."""
    t = np.arange(121) * STEP_S
    phase = math.tau * t / 6
    along = 4 * t - 24 / math.tau * np.sin(phase), 4 * (1 - np.cos(phase)), 4 * math.tau / 6 * np.sin(phase)
    position, velocity, acceleration = (np.outer(values, EAST) for values in along)
    return Trajectory(time, start + position, velocity, acceleration, yaw + 0.1 * t)


class Drone:
    def __init__(self, turn_deg=90.0, shift=(100.0, 200.0, -5.0), body_turn_deg=0.0, odometry_lag_s=0.0, **errors):
        self.turn, self.shift = math.radians(turn_deg), np.array(shift)  # the world, as the autopilot has it
        self.body_turn, self.odometry_shift, self.lag = math.radians(body_turn_deg), STILL, odometry_lag_s
        self.follower, self.poses, self.late = Follower(Config()), PoseBuffer(), []
        self.truth, self.ticks, self.handed_over, self.cut = State(START, STILL, STILL, 0.0), 0, True, ""
        self.path, self.frame_tilt, self.body_tilt, self.clock_error_s = [], LEVEL, LEVEL, 0.0
        vars(self).update(errors)
        self.fly(0.5)

    @property
    def time(self):
        return 100.0 + self.ticks * PERIOD_S

    def fly(self, duration_s):
        for _ in range(round(duration_s / PERIOD_S)):
            self._tick()
        return self.order

    def dash(self, duration_s):
        self.follower.offer(dash(self.time, self.truth.position + self.odometry_shift, self.truth.yaw + self.body_turn))
        return self.fly(duration_s)

    def by_hand(self, duration_s, velocity=STILL, turn_deg_s=0.0):
        self.handed_over = False
        for _ in range(round(duration_s / PERIOD_S)):
            self.truth = replace(
                self.truth, velocity=velocity, yaw=self.truth.yaw + math.radians(turn_deg_s) * PERIOD_S
            )
            self._tick()
        self.handed_over, self.truth = True, replace(self.truth, velocity=STILL)
        return self.fly(2.0)

    def _tick(self):
        self.ticks += 1
        truth, turn = self.truth, Rotation.from_euler("z", self.turn)
        truth = self.truth = replace(truth, position=truth.position + truth.velocity * PERIOD_S)
        if self.cut != "mode":
            self.follower.add_mode(self.handed_over, self.time)
        if self.cut != "pose":
            position, velocity = turn.apply([truth.position, truth.velocity])
            reading = Reading(
                position + self.shift, velocity, Rotation.from_euler("z", truth.yaw + self.turn).as_matrix()
            )
            self.follower.add_reading(reading, self.time, self.time)
        if self.cut != "odometry" and self.ticks % 5 == 0:
            attitude = self.frame_tilt * Rotation.from_euler("z", truth.yaw + self.body_turn) * self.body_tilt
            self.late.append(
                (self.time, self.frame_tilt.apply(truth.position) + self.odometry_shift, attitude.as_quat())
            )
        while self.late and self.late[0][0] + self.lag <= self.time:
            stamp, *pose = self.late.pop(0)
            self.poses.add(stamp + self.clock_error_s, *pose)
        self.order = self.follower.step(self.poses, self.time)
        if self.order.engaged and self.handed_over:
            wanted = self.order.setpoint
            position, velocity = turn.apply([wanted.position - self.shift, wanted.velocity], inverse=True)
            self.truth = State(position, velocity, STILL, wanted.yaw - self.turn)
        self.path.append(self.truth.position)

    def strayed_m(self):
        return np.abs(np.array(self.path)[:, 1:] - START[1:]).max()


def test_a_setpoint_on_known_values():
    order = Drone(turn_deg=90, shift=(100, 200, -5)).dash(3.0)  # the odometry's (17, 0, 10), at 8 m/s along its x
    assert order.setpoint.position == pytest.approx([100, 217, 5], abs=0.02)
    assert order.setpoint.velocity == pytest.approx([0, 8, 0], abs=0.02)
    assert (order.setpoint.yaw, order.yaw_rate) == pytest.approx((math.pi / 2 + 0.3, 0.1), abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_drone_flies_the_trajectory_in_any_frame_and_with_late_odometry(seed):
    rng = np.random.default_rng(seed)
    drone = Drone(rng.uniform(-180, 180), rng.uniform(-1e3, 1e3, 3), odometry_lag_s=rng.uniform(0, 0.3))
    assert drone.dash(7.0).phase is Phase.FOLLOWING
    assert math.dist(drone.truth.position, END) < 0.05
    assert drone.strayed_m() < 0.05


def test_a_drift_of_the_autopilots_estimate_does_not_move_the_drone():
    drone = Drone()
    drone.dash(6.0)
    for _ in range(500):
        drone.shift = drone.shift + 0.2 * PERIOD_S * EAST
        drone.fly(PERIOD_S)
    assert math.dist(drone.truth.position, END) < 0.15
    assert drone.order.reason == ""


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"cut": "odometry"}, "odometry has stopped"),
        ({"cut": "pose"}, "its position"),
        ({"odometry_shift": np.array([0.0, 5.0, 1.0])}, "odometry jumped"),
        ({"body_turn": 1.0}, "odometry jumped"),
        ({"shift": np.array([100.0, 200.8, -5.0])}, ""),
        ({"shift": np.array([130.0, 200.0, 2.0])}, ""),
        ({"turn": 0.0}, ""),
    ],
)
def test_whatever_fails_at_full_speed_the_drone_keeps_to_the_checked_line(event, reason):
    drone = Drone()
    drone.dash(3.0)
    vars(drone).update(event)
    order = drone.fly(0.7)
    assert reason in order.reason or "different ways" in order.reason
    assert bool(order.reason) == bool(reason)
    drone.fly(4.0)
    assert drone.strayed_m() < 0.1
    assert drone.truth.position[0] < END[0] + 0.1
    assert np.linalg.norm(drone.truth.velocity) < 1e-6


def test_no_new_trajectory_is_taken_until_the_input_is_back():
    drone = Drone()
    drone.cut = "odometry"
    drone.fly(1.0)
    assert drone.dash(1.0).phase is Phase.READY
    drone.cut = ""
    drone.fly(0.2)
    assert drone.dash(1.0).phase is Phase.FOLLOWING


def test_with_no_word_of_the_mode_it_finishes_the_trajectory_and_falls_silent():
    drone = Drone()
    drone.cut = "mode"
    assert "its mode" in drone.dash(4.0).reason
    assert drone.fly(3.0).setpoint is None
    assert math.dist(drone.truth.position, END) < 0.05


def test_it_yields_to_the_pilot_and_starts_again_from_where_the_drone_is():
    drone = Drone()
    drone.dash(2.0)
    old = dash(drone.time - 2.0)
    drone.handed_over, drone.truth = False, replace(drone.truth, velocity=np.array([0.0, 2.0, 0.0]))
    order = drone.fly(2.0)
    assert (order.phase, order.setpoint.velocity.any()) == (Phase.STANDBY, False)
    drone.handed_over, there = True, drone.truth.position
    drone.follower.offer(old)
    assert drone.fly(2.0).phase is Phase.READY
    assert drone.truth.position - there == pytest.approx([0, 0.5, 0], abs=0.1)  # braked at 4 m/s²
    assert drone.dash(1.0).phase is Phase.FOLLOWING


def test_a_drone_that_is_far_from_its_setpoint_is_stopped_and_not_pulled_back():
    drone = Drone()
    drone.dash(2.0)
    drone.follower.add_mode = lambda _, now: Follower.add_mode(drone.follower, True, now)  # the switch goes unreported
    drone.handed_over, drone.truth = False, replace(drone.truth, velocity=drone.truth.velocity * 0.5)
    order = drone.fly(0.6)
    assert (order.phase, "from its setpoint" in order.reason) == (Phase.STOPPED, True)


def test_an_odometry_whose_body_faces_sideways_is_found_out_at_once():
    drone = Drone(body_turn_deg=90)
    order = drone.dash(7.0)
    assert (order.phase, "different ways" in order.reason) == (Phase.STOPPED, True)
    assert math.dist(drone.truth.position, START) < 1.5
    assert drone.dash(2.0).phase is Phase.STOPPED


@pytest.mark.parametrize("sign", [1, -1])
def test_an_odometry_that_runs_away_in_height_does_not_take_the_drone_along(sign):
    drone = Drone()
    drone.dash(6.5)
    for _ in range(500):
        drone.odometry_shift = drone.odometry_shift + sign * PERIOD_S * UP
        drone.fly(PERIOD_S)
    assert "different ways" in drone.order.reason
    assert math.dist(drone.truth.position, END) < 1.5


@pytest.mark.parametrize("roll_pitch", [(0, 20), (-25, 0), (180, 0)])
@pytest.mark.parametrize("motion", [{"velocity": 1.5 * UP}, {"turn_deg_s": -30.0}])
def test_fast_lio_on_a_tilted_mount_is_found_out_by_a_climb_or_a_turn(roll_pitch, motion):
    mount = Rotation.from_euler("xy", roll_pitch, degrees=True)
    drone = Drone(frame_tilt=mount.inv(), body_tilt=mount)  # so its first attitude is level, as the autopilot's is
    assert drone.order.reason == ""
    drone.by_hand(3.0, **motion)
    assert "from up" in drone.by_hand(3.0, 2 * EAST).reason
    drone.follower.offer(dash(drone.time, mount.inv().apply(drone.truth.position)))
    assert drone.fly(0.5).phase is Phase.READY


@pytest.mark.parametrize(("frame_deg", "body_deg"), [(0, 0), (0, 30), (0, 180), (3, 0), (12, 0)])
def test_a_turn_measures_the_frames_tilt_whatever_the_bodys(frame_deg, body_deg):
    frame, body = Rotation.from_euler("y", frame_deg, degrees=True), Rotation.from_euler("x", body_deg, degrees=True)
    drone = Drone(frame_tilt=frame, body_tilt=body)
    drone.by_hand(4.0, 1.5 * UP)
    assert bool(drone.by_hand(2.0, turn_deg_s=45.0).reason) == (frame_deg > 7)
    assert drone.follower.alignment.tilt.measured_deg == pytest.approx(frame_deg, abs=0.1)
    drone.frame_tilt = LEVEL
    drone.by_hand(2.0, 2 * EAST)
    assert drone.by_hand(5.0, turn_deg_s=45.0).reason == ""


@pytest.mark.parametrize(("frame_deg", "is_found"), [(0, False), (5, False), (11, True), (-11, True)])
def test_level_flight_shows_a_tilt_before_any_turn(frame_deg, is_found):
    drone = Drone(frame_tilt=Rotation.from_euler("y", frame_deg, degrees=True))
    assert ("from up" in drone.by_hand(5.0, 4 * EAST).reason) == is_found


def test_a_jump_in_height_is_no_tilt_and_has_the_tilt_measured_again():
    drone = Drone()
    drone.by_hand(2.0, turn_deg_s=45.0)
    drone.by_hand(2.0, 2 * EAST)
    drone.odometry_shift = 3 * UP
    assert drone.by_hand(2.0, 2 * EAST).reason == ""
    assert drone.follower.alignment.tilt.measured_deg is None


def test_a_position_that_the_link_has_delayed_is_not_taken_for_the_present():
    follower, reading = Follower(Config()), Reading(START, STILL, np.eye(3))
    with pytest.raises(InputError, match=r"2\.0 s old"):
        follower.add_reading(reading, 98.0, 100.0)
    follower.add_reading(reading, 12.0, 100.0)  # the autopilot's own clock
    assert follower.alignment.read_at == 100.0


@pytest.mark.parametrize("limit", ["speed_m_s", "acceleration_m_s2", "yaw_rate_deg_s"])
def test_a_trajectory_beyond_the_limits_is_refused(limit):
    with pytest.raises(InputError, match=limit):
        Follower(Config(limits={limit: 2.0})).offer(dash(0.0))


def test_one_absurd_velocity_starts_no_stop_at_that_speed():
    follower = Follower(Config())
    follower.add_reading(Reading(START, STILL, np.eye(3)), 100.0, 100.0)
    follower.add_reading(Reading(START, 90 * EAST, np.eye(3)), 100.05, 100.05)
    follower.add_mode(True, 100.05)
    assert not follower.step(PoseBuffer(), 100.06).setpoint.velocity.any()


def test_poses_from_the_future_are_on_another_clock():
    order = Drone(clock_error_s=0.35).dash(0.5)
    assert (order.phase, "another clock" in order.reason) == (Phase.READY, True)


@pytest.mark.parametrize(("age_s", "away_m"), [(5.0, 0.0), (-0.4, 0.0), (0.0, 1.0)])
def test_a_trajectory_that_is_old_early_or_elsewhere_is_not_taken(age_s, away_m):
    drone = Drone()
    drone.follower.offer(dash(drone.time - age_s, START + away_m * EAST))
    assert drone.fly(1.0).phase is Phase.READY


def test_unsound_input_is_refused():
    follower, good = Follower(Config()), dash(0.0)
    cut_short = Trajectory(0.0, good.position[:60], good.velocity[:60], good.acceleration[:60], good.yaw[:60])
    for bad in (cut_short, replace(good, velocity=-good.velocity), replace(good, acceleration=-good.acceleration)):
        with pytest.raises(InputError, match="end at rest"):
            follower.offer(bad)
    with pytest.raises(InputError, match="no valid estimate"):
        follower.add_reading(Reading(np.full(3, np.nan), STILL, np.eye(3)), 0.0, 0.0)
    assert follower.step(PoseBuffer(), 0.0).setpoint is None


@pytest.mark.parametrize("seed", range(5))
def test_absurd_readings_in_flight_give_no_absurd_setpoint(seed):
    rng, drone = np.random.default_rng(seed), Drone()
    drone.dash(1.0)
    for _ in range(40):
        numbers = rng.choice([0.0, 1.0, -3.0, 90.0, 9e3, -4e7, 1e300, np.nan], (2, 3), p=[0.4, 0.3, *[0.05] * 6])
        stamp = rng.choice([0.0, drone.time, 4e9])
        with contextlib.suppress(InputError):
            drone.follower.add_reading(Reading(*numbers, np.eye(3)), stamp, drone.time)
        drone.fly(0.1)
    assert np.linalg.norm(np.diff(drone.path, axis=0), axis=1).max() < 2.0
