"""Decides what the autopilot is told. Whatever fails, the last checked trajectory is flown to its stop if it can be."""

import math
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from uav_seg.autopilot.alignment import IN_PLACE, Alignment, Placement, Reading
from uav_seg.cloud.motion_limits import MAX_ACCELERATION_M_S2
from uav_seg.cloud.poses import PoseBuffer
from uav_seg.cloud.trajectory import STEP_S, State, Trajectory
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.sensing.locator import MAX_SPEED_M_S, OTHER_CLOCK_S, STALE_POSE_S
from uav_seg.sensing.messages import MAX_COORDINATE_M

PERIOD_S = 0.02
STALE_MODE_S = 2.5  # MAVROS reports the mode once a second, and PX4 twice
SETTLE_S = 1.0
EARLY_S = 0.15  # nothing is measured in the future, so a stamp further ahead is on another clock
JOIN_ERRORS, LOST_ERRORS = 2.0, 5.0  # times the tracking error; the planner starts again at 3
JOIN_M_S = 1.5
SPEED_STEP_M_S = 3.0
OVER_LIMITS = 1.25  # the planner keeps the limits; this is against any other publisher, or a damaged message
STILL = np.zeros(3)


class Phase(str, Enum):
    WAITING = "waiting"  # for an input; nothing is sent, so PX4 refuses or leaves Offboard
    STANDBY = "standby"  # the pilot has the drone
    READY = "ready"  # handed over, with no trajectory yet
    FOLLOWING = "following"  # a trajectory, or holding at its end
    STOPPED = "stopped"  # the trajectory was given up: braking in a straight line, then holding


@dataclass(frozen=True)
class Order:
    """In the autopilot's local frame, with z up."""

    phase: Phase
    setpoint: State | None = None
    yaw_rate: float = 0.0
    reason: str = ""

    @property
    def engaged(self) -> bool:
        return self.phase not in (Phase.WAITING, Phase.STANDBY)


@dataclass(frozen=True)
class Flight:
    phase: Phase
    trajectory: Trajectory
    placement: Placement  # from the trajectory's frame to the autopilot's
    in_odometry: bool = False  # its frame is the odometry's as it is now, so its placement follows the drift
    reason: str = ""

    def sample(self, time: float) -> State:
        return self.placement.state(self.trajectory.sample(time))

    def is_over(self, time: float) -> bool:
        return time >= self.trajectory.start_time + self.trajectory.duration_s


class Follower:
    """All times are on one clock, the odometry's. It never asks for a mode, or for arming."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.alignment = Alignment()
        self._flight: Flight | None = None  # None while the pilot has the drone
        self._offered: Trajectory | None = None
        self._is_handed_over, self._mode_at = False, -math.inf
        self._last_velocity = STILL, -math.inf  # by the autopilot, and when
        self._engaged_at = self._broken_at = -math.inf

    def add_mode(self, is_handed_over: bool, now: float) -> None:
        """Whether the autopilot is armed and in the mode that takes setpoints."""
        self._is_handed_over, self._mode_at = is_handed_over, now

    def add_reading(self, reading: Reading, stamp: float, now: float) -> None:
        """The autopilot's own estimate. A stamp that is not on our clock gives way to the time of arrival."""
        is_on_earth = (np.abs(reading.position) < MAX_COORDINATE_M).all()
        if not (is_on_earth and (np.abs(reading.velocity) < MAX_SPEED_M_S).all()):
            raise InputError("the autopilot has no valid estimate of its position and velocity")
        if STALE_POSE_S < now - stamp < OTHER_CLOCK_S:
            raise InputError(f"the autopilot's position is {now - stamp:.1f} s old: its link lags, or its clock is off")
        (before, then), self._last_velocity = self._last_velocity, (reading.velocity, now)
        gain = np.linalg.norm(reading.velocity) - np.linalg.norm(before)
        if gain > SPEED_STEP_M_S + MAX_ACCELERATION_M_S2 * abs(now - then):
            reading = replace(reading, velocity=before)  # until the next one agrees, as a stop would start at it
        reset = self.alignment.add_reading(reading, stamp if -EARLY_S < now - stamp <= STALE_POSE_S else now)
        if reset is not None and self._flight is not None:
            self._flight = replace(self._flight, placement=self._flight.placement.then(reset))

    def offer(self, trajectory: Trajectory) -> None:
        """The next step takes it if it is fresh and passes through the drone."""
        position, velocity, acceleration = trajectory.position, trajectory.velocity, trajectory.acceleration
        limits = self._config.limits
        for name, values, limit in (
            ("speed_m_s", np.hypot.reduce(velocity, axis=1), limits.speed_m_s),
            ("climb_m_s", velocity[:, 2], limits.climb_m_s),
            ("descent_m_s", -velocity[:, 2], limits.descent_m_s),
            (
                "acceleration_m_s2",
                np.hypot.reduce(acceleration, axis=1) / limits.emergency_factor,
                limits.acceleration_m_s2,
            ),
            ("yaw_rate_deg_s", np.degrees(np.abs(np.diff(trajectory.yaw))) / STEP_S, limits.yaw_rate_deg_s),
        ):
            if not (most := values.max(initial=0.0)) <= OVER_LIMITS * limit:
                raise InputError(f"a trajectory is refused: it reaches {most:.3g}, and limits.{name} is {limit:g}")
        gaps = [
            np.diff(value, axis=0) - (rate[1:] + rate[:-1]) * STEP_S / 2
            for value, rate in ((position, velocity), (velocity, acceleration))
        ]
        at_rest = np.abs([velocity[-1], acceleration[-1]]).max() < 1e-3
        if not (at_rest and np.abs(gaps).max(initial=0.0) < 0.05):
            raise InputError("a trajectory must end at rest, with velocities and accelerations that fit its positions")
        self._offered = trajectory

    def step(self, odometry: PoseBuffer, now: float) -> Order:
        if self.alignment.compare(odometry):
            self._broken_at = now
            self._flight = self._flight and replace(self._flight, in_odometry=False)
        drone, fault = self._drone(now), self._fault(odometry, now)
        offered, self._offered = self._offered, None
        flight = self._flight = self._next_flight(drone, None if fault else offered, now)
        if flight is not None:
            yaw_rate = (flight.trajectory.sample(now + PERIOD_S).yaw - flight.trajectory.sample(now).yaw) / PERIOD_S
            return Order(flight.phase, flight.sample(now), yaw_rate, fault or flight.reason)
        if fault or drone is None:
            return Order(Phase.WAITING, reason=fault)
        return Order(Phase.STANDBY, replace(drone, velocity=STILL))

    def _next_flight(self, drone: State | None, offered: Trajectory | None, now: float) -> Flight | None:
        flight, placement, hears_mode = self._flight, self.alignment.placement, self._hears_mode(now)
        if not self._is_handed_over or (not hears_mode and (flight is None or flight.is_over(now))):
            return None
        if drone is None:
            return flight
        if flight is None:
            self._engaged_at = now
            return self._brake(drone, now, Phase.READY)
        if placement is not None and offered is not None:
            new = Flight(Phase.FOLLOWING, offered, placement, in_odometry=True)
            flight = new if self._joins(new, flight, drone, now) else flight
        if placement is not None and flight.in_odometry:
            flight = replace(flight, placement=placement)
        away = math.dist(flight.sample(now).position, drone.position)
        if flight.phase is Phase.FOLLOWING and self.alignment.disagreement:
            return self._brake(drone, now, Phase.STOPPED)
        if away <= LOST_ERRORS * self._config.drone.tracking_error_m:
            return flight
        if not hears_mode:  # most likely the pilot has it
            return None
        if flight.phase is Phase.READY:  # as in ArduPilot's own take-off
            return self._brake(drone, now, Phase.READY)
        return self._brake(drone, now, Phase.STOPPED, f"the drone was {away:.1f} m from its setpoint")

    def _joins(self, new: Flight, old: Flight, drone: State, now: float) -> bool:
        start, wanted, error = new.trajectory.start_time, new.sample(now), self._config.drone.tracking_error_m
        if not self._engaged_at - STEP_S <= start <= now + EARLY_S:
            return False
        away = math.dist(wanted.position, drone.position)
        if old.in_odometry:
            return away <= LOST_ERRORS * error
        return away <= JOIN_ERRORS * error and math.dist(wanted.velocity, drone.velocity) <= JOIN_M_S

    def _brake(self, drone: State, now: float, phase: Phase, reason: str = "") -> Flight:
        steps = max(math.ceil(np.linalg.norm(drone.velocity) / self._config.limits.acceleration_m_s2 / STEP_S), 1)
        time = np.arange(steps + 1)[:, None] * STEP_S
        velocity = drone.velocity * (1 - time / time[-1])
        position = drone.position + (drone.velocity + velocity) / 2 * time
        acceleration = -drone.velocity / time[-1] * (time < time[-1])
        stop = Trajectory(now, position, velocity, acceleration, np.full(steps + 1, drone.yaw))
        return Flight(phase, stop, IN_PLACE, reason=reason)

    def _drone(self, now: float) -> State | None:
        """Where the autopilot has it now."""
        reading, age = self.alignment.reading, now - self.alignment.read_at
        if reading is None or abs(age) > STALE_POSE_S:
            return None
        return State(reading.position + reading.velocity * age, reading.velocity, STILL, reading.yaw)

    def _hears_mode(self, now: float) -> bool:
        return abs(now - self._mode_at) <= STALE_MODE_S

    def _fault(self, odometry: PoseBuffer, now: float) -> str:
        """Why no new trajectory can be taken."""
        if not self._hears_mode(now):
            return "the autopilot does not report its mode"
        if abs(now - self.alignment.read_at) > STALE_POSE_S:
            return "the autopilot does not report its position"
        if not odometry:
            return "no odometry yet"
        if not -EARLY_S <= now - odometry.newest <= STALE_POSE_S:
            stamps = f"its newest pose is stamped {odometry.newest:.3f} s and this node's clock reads {now:.3f} s"
            return f"the odometry has stopped, or is on another clock: {stamps}"
        if abs(now - self.alignment.stamp) > 2 * STALE_POSE_S:
            return "the odometry and the autopilot have no poses for the same time yet"
        if self.alignment.disagreement:
            return self.alignment.disagreement
        if abs(now - self._broken_at) < SETTLE_S:
            return "the odometry jumped away from the autopilot's estimate"
        return ""
