"""A multirotor that follows trajectories by its own odometry, in gusty wind."""

import math

import numpy as np

from uav_seg.cloud.trajectory import State, Trajectory
from uav_seg.sim.vehicle import airframe
from uav_seg.sim.vehicle.controller import TAKE_OFF_HEIGHT_M, Command, Controller
from uav_seg.sim.vehicle.odometry import Estimator, Odometry, Wander

MAX_MEAN_WIND_M_S = 5.0
GUST_M_S = (1.5, 1.5, 0.7)  # standard deviations
GUST_MEMORY_S = 4.0


class Vehicle:
    """It rests, if `landed`, or else hovers, until it is given a trajectory or a setpoint."""

    def __init__(
        self,
        position: np.ndarray,
        yaw: float,
        landed: bool,
        seed: int,
        time: float = 0.0,
        wind_m_s: float | None = None,
    ) -> None:
        weather, sensing = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
        heading, drawn = weather.uniform(0, math.tau), weather.uniform(0, MAX_MEAN_WIND_M_S)
        self._wind = (drawn if wind_m_s is None else wind_m_s) * np.array([math.cos(heading), math.sin(heading), 0.0])
        self._gusts = Wander(weather, np.array(GUST_M_S), GUST_MEMORY_S)
        self._thrusts = np.full(4, airframe.MASS_KG * airframe.GRAVITY_M_S2 / 4)
        self._controller = Controller(airframe.ROTOR_DRAG_PER_S)

        self.landed = landed
        self.trajectory: Trajectory | None = None
        self.ordered: State | None = None  # a follower's setpoint, in place of a trajectory
        level = np.array([0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)])
        self.truth = Odometry(time, np.array(position, float), level, np.zeros(3), np.zeros(3))
        self._start = self.truth.state()
        self._estimator = Estimator(self.truth, sensing)
        self.odometry = self._estimator.measure(self.truth)

    @property
    def setpoint(self) -> State:
        return self.trajectory.sample(self.truth.stamp) if self.trajectory else self.ordered or self._start

    @property
    def tracking_error_m(self) -> float:
        """From the setpoint to where the drone really is. Drift is left out: the map drifts with the drone."""
        return math.dist(self.truth.position + self._estimator.drift, self.setpoint.position)

    def advance(self, time: float) -> None:
        """One step of the controller, up to `time`. On the ground the drone can neither slide nor turn."""
        setpoint, dt = self.setpoint, time - self.truth.stamp
        self.landed = self.landed and setpoint.position[2] < self._start.position[2] + TAKE_OFF_HEIGHT_M
        command = None if self.landed else self._controller.command(setpoint, self.odometry.state(), dt)
        self.truth = self._move(command, time)
        self.odometry = self._estimator.measure(self.truth)

    def _move(self, command: Command | None, time: float) -> Odometry:
        was, dt = self.truth, time - self.truth.stamp
        motion = was.position.copy(), was.velocity.copy(), was.quaternion.copy(), was.angular_velocity.copy()
        if command:
            wind = self._wind + self._gusts.step(dt)
            airframe.integrate(*motion, self._thrusts, command.acceleration, command.yaw, command.yaw_rate, wind, dt)
        position, velocity, quaternion, rates = motion
        return Odometry(time, position, quaternion, velocity, rates)
