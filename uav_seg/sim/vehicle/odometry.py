"""What the drone believes about its own motion."""

import math
from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.trajectory import State

# Standard deviations per axis, of the size that LiDAR-inertial odometry gives.
POSITION_NOISE_M = 0.01
ATTITUDE_NOISE_DEG = 0.05
NOISE_MEMORY_S = 0.3
VELOCITY_NOISE_M_S = 0.03
DRIFT_PER_M = 0.001  # steady, in one direction for the whole flight
DRIFT_M_PER_ROOT_M = 0.005
YAW_DRIFT_DEG_PER_ROOT_M = 0.01


@dataclass(frozen=True)
class Odometry:
    stamp: float
    position: np.ndarray  # (3,)
    quaternion: np.ndarray  # (4,) x y z w
    velocity: np.ndarray  # (3,) in the same frame as the position
    angular_velocity: np.ndarray  # (3,) in the body frame

    def state(self) -> State:
        """Odometry measures no acceleration, so that is zero."""
        x, y, z, w = self.quaternion
        return State(
            self.position, self.velocity, np.zeros(3), math.atan2(2 * (x * y + z * w), 1 - 2 * (y * y + z * z))
        )


class Wander:
    """Gaussian noise that forgets its value over `memory_s`: an Ornstein-Uhlenbeck process."""

    def __init__(self, rng: np.random.Generator, deviation: np.ndarray, memory_s: float) -> None:
        self._rng, self._deviation, self._memory_s = rng, deviation, memory_s
        self._value = rng.standard_normal(len(deviation))

    def step(self, dt: float) -> np.ndarray:
        kept = math.exp(-dt / self._memory_s)
        self._value = kept * self._value + math.sqrt(1 - kept**2) * self._rng.standard_normal(len(self._value))
        return self._value * self._deviation


class Estimator:
    """Adds noise, and drift that grows with the distance flown. Its frame is the world's at the start."""

    def __init__(self, start: Odometry, rng: np.random.Generator) -> None:
        self._rng = rng
        self._last = start
        self._noise = Wander(rng, np.repeat([POSITION_NOISE_M, math.radians(ATTITUDE_NOISE_DEG)], 3), NOISE_MEMORY_S)
        self._steady_drift = rng.normal(0.0, DRIFT_PER_M, 3)
        self._yaw_drift = 0.0
        self.drift = np.zeros(3)  # believed position less true position, without the noise

    def measure(self, truth: Odometry) -> Odometry:
        moved = truth.position - self._last.position
        noise = self._noise.step(truth.stamp - self._last.stamp)
        self._last = truth
        distance = math.sqrt(moved @ moved)
        draws = self._rng.standard_normal(7)
        self._yaw_drift += math.radians(YAW_DRIFT_DEG_PER_ROOT_M) * math.sqrt(distance) * draws[0]
        turned = self._yaw_drift * np.array([-moved[1], moved[0], 0.0])
        self.drift += turned + self._steady_drift * distance + DRIFT_M_PER_ROOT_M * math.sqrt(distance) * draws[1:4]

        a, b, c = noise[3] / 2, noise[4] / 2, (noise[5] + self._yaw_drift) / 2  # a small turn, as a quaternion
        quaternion = np.array([[1, -c, b, a], [c, 1, -a, b], [-b, a, 1, c], [-a, -b, -c, 1]]) @ truth.quaternion
        return Odometry(
            truth.stamp,
            truth.position + self.drift + noise[:3],
            quaternion / math.sqrt(quaternion @ quaternion),
            truth.velocity + VELOCITY_NOISE_M_S * draws[4:],
            truth.angular_velocity,
        )
