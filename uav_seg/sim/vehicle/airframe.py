"""A 2.5 kg quadrotor as a rigid body with four lagging, limited rotors, under an attitude controller."""

import math

import numpy as np
from numba import njit

from uav_seg.cloud.rotations import wrapped

GRAVITY_M_S2 = 9.80665
MASS_KG = 2.5
INERTIA_KG_M2 = (0.04, 0.04, 0.07)
ROTOR_OFFSET_M = 0.18  # along both x and y
ROTORS = ((1.0, -1.0, 1.0), (-1.0, 1.0, 1.0), (1.0, 1.0, -1.0), (-1.0, -1.0, -1.0))  # x, y, 1 if it spins anticlockwise
MAX_THRUST_N = MASS_KG * GRAVITY_M_S2 / 2  # of one rotor: it hovers at half thrust
TORQUE_PER_THRUST_M = 0.025
MOTOR_LAG_S = 0.03
ROTOR_DRAG_PER_S = 0.15  # deceleration per unit of airspeed
BODY_DRAG_PER_M = 0.012  # and per unit of its square

ATTITUDE_GAINS_PER_S = (9.0, 9.0, 5.0)
RATE_GAINS_PER_S = (24.0, 24.0, 15.0)
MAX_YAW_TORQUE_N_M = 0.35  # leaves the rotors room to keep the drone upright
PHYSICS_STEP_S = 0.002

_wrapped = njit(wrapped)


@njit(cache=True)
def integrate(
    position: np.ndarray,
    velocity: np.ndarray,
    quaternion: np.ndarray,
    rates: np.ndarray,
    thrusts: np.ndarray,
    wanted_acceleration: np.ndarray,
    wanted_yaw: float,
    wanted_yaw_rate: float,
    wind: np.ndarray,
    duration_s: float,
) -> None:
    """Advance the first five arrays in place. `rates` is in the body frame and `quaternion` is x y z w."""
    force = (wanted_acceleration[0], wanted_acceleration[1], wanted_acceleration[2] + GRAVITY_M_S2)
    steps = max(round(duration_s / PHYSICS_STEP_S), 1)
    dt = duration_s / steps
    for _ in range(steps):
        x, y, z, w = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
        forward = (1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w))
        left = (2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w))
        up = (2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y))

        # Turn the rotors' axis toward the force, and the nose toward the yaw.
        size = math.sqrt(_dot(force, force))
        yaw_error = _wrapped(wanted_yaw - math.atan2(forward[1], forward[0]))
        errors = (-_dot(force, left) / size, _dot(force, forward) / size, yaw_error)
        turning = (wanted_yaw_rate * forward[2], wanted_yaw_rate * left[2], wanted_yaw_rate * up[2])
        roll = _torque(0, errors, turning, rates)
        pitch = _torque(1, errors, turning, rates)
        yaw = min(max(_torque(2, errors, turning, rates), -MAX_YAW_TORQUE_N_M), MAX_YAW_TORQUE_N_M)
        collective = MASS_KG * force[2] / max(up[2], 0.5)  # holds the height while the tilt lags

        total = torque_x = torque_y = torque_z = 0.0
        for i in range(4):
            ahead, leftward, spin = ROTORS[i]
            share = collective + (leftward * roll - ahead * pitch) / ROTOR_OFFSET_M - spin * yaw / TORQUE_PER_THRUST_M
            thrusts[i] += (min(max(share / 4, 0.0), MAX_THRUST_N) - thrusts[i]) * dt / MOTOR_LAG_S
            total += thrusts[i]
            torque_x += leftward * ROTOR_OFFSET_M * thrusts[i]
            torque_y -= ahead * ROTOR_OFFSET_M * thrusts[i]
            torque_z -= spin * TORQUE_PER_THRUST_M * thrusts[i]

        air = (velocity[0] - wind[0], velocity[1] - wind[1], velocity[2] - wind[2])
        drag = ROTOR_DRAG_PER_S + BODY_DRAG_PER_M * math.sqrt(_dot(air, air))
        for axis in range(3):
            gravity = GRAVITY_M_S2 if axis == 2 else 0.0
            velocity[axis] += (up[axis] * total / MASS_KG - drag * air[axis] - gravity) * dt
            position[axis] += velocity[axis] * dt

        p, q, r = rates[0], rates[1], rates[2]
        ixx, iyy, izz = INERTIA_KG_M2
        rates[0] += (torque_x + (iyy - izz) * q * r) / ixx * dt
        rates[1] += (torque_y + (izz - ixx) * r * p) / iyy * dt
        rates[2] += (torque_z + (ixx - iyy) * p * q) / izz * dt
        turn = (w * p + y * r - z * q, w * q + z * p - x * r, w * r + x * q - y * p, -x * p - y * q - z * r)
        norm = math.sqrt(1 + (p * p + q * q + r * r) * dt * dt / 4)
        for i in range(4):
            quaternion[i] = (quaternion[i] + turn[i] * dt / 2) / norm


@njit(cache=True)
def _torque(axis: int, errors: tuple[float, ...], turning: tuple[float, ...], rates: np.ndarray) -> float:
    wanted_rate = ATTITUDE_GAINS_PER_S[axis] * errors[axis] + turning[axis]
    return INERTIA_KG_M2[axis] * RATE_GAINS_PER_S[axis] * (wanted_rate - rates[axis])


@njit(cache=True)
def _dot(a: tuple[float, ...], b: tuple[float, ...]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
