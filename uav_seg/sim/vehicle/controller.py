"""The position loop of an autopilot: setpoints in, a wanted acceleration out."""

import math
from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.trajectory import State
from uav_seg.sim.vehicle.airframe import GRAVITY_M_S2

CONTROL_STEP_S = 0.02
POSITION_GAIN_PER_S2 = 7.0
VELOCITY_GAIN_PER_S = 4.5
INTEGRAL_GAIN_PER_S3 = 4.0
MAX_INTEGRAL_M_S2 = 4.0
MAX_TILT_DEG = 45.0
MAX_VERTICAL_M_S2 = 6.0
TAKE_OFF_HEIGHT_M = 0.02  # of the setpoint above where the drone rests


@dataclass(frozen=True)
class Command:
    acceleration: np.ndarray  # (3,) in the odometry's frame, without gravity
    yaw: float
    yaw_rate: float


class Controller:
    """PID with the setpoint's acceleration and a rough guess of drag fed forward. It does not know the wind."""

    def __init__(self, drag_per_s: float) -> None:
        self.drag_per_s = drag_per_s
        self._integral = np.zeros(3)
        self._last_yaw: float | None = None

    def command(self, setpoint: State, measured: State, dt: float) -> Command:
        error = setpoint.position - measured.position
        integral = self._integral + INTEGRAL_GAIN_PER_S3 * dt * error
        self._integral = integral.clip(-MAX_INTEGRAL_M_S2, MAX_INTEGRAL_M_S2)
        acceleration = (
            setpoint.acceleration
            + self.drag_per_s * setpoint.velocity
            + POSITION_GAIN_PER_S2 * error
            + VELOCITY_GAIN_PER_S * (setpoint.velocity - measured.velocity)
            + self._integral
        )
        acceleration[2] = min(max(acceleration[2], -MAX_VERTICAL_M_S2), MAX_VERTICAL_M_S2)
        most_sideways = (GRAVITY_M_S2 + acceleration[2]) * math.tan(math.radians(MAX_TILT_DEG))
        acceleration[:2] *= most_sideways / max(math.hypot(acceleration[0], acceleration[1]), most_sideways)

        turned = 0.0 if self._last_yaw is None else math.remainder(setpoint.yaw - self._last_yaw, math.tau)
        self._last_yaw = setpoint.yaw
        return Command(acceleration, setpoint.yaw, min(max(turned / dt, -math.pi), math.pi))
