"""The trajectory that is published, and the one sampler that reads it."""

from dataclasses import dataclass

import numpy as np

STEP_S = 0.05


@dataclass(frozen=True)
class State:
    """Where a drone is, or should be, in world metres and SI units."""

    position: np.ndarray  # (3,)
    velocity: np.ndarray  # (3,)
    acceleration: np.ndarray  # (3,)
    yaw: float  # radians, anticlockwise from x

    def in_doubles(self) -> "State":
        """A caller's numbers may be of any real type, for each of which the kernels would be compiled again."""
        position, velocity, acceleration = np.array([self.position, self.velocity, self.acceleration], np.float64)
        return State(position, velocity, acceleration, float(self.yaw))


@dataclass(frozen=True)
class Trajectory:
    """Rows STEP_S apart with constant jerk between them. The last row is at rest."""

    start_time: float  # seconds, on the clock of the scans; 0 for a plan in a file
    position: np.ndarray  # (N, 3) float64
    velocity: np.ndarray  # (N, 3)
    acceleration: np.ndarray  # (N, 3)
    yaw: np.ndarray  # (N,) radians, unwrapped

    @property
    def time(self) -> np.ndarray:
        """Seconds from the start, for each row."""
        return np.arange(len(self.yaw)) * STEP_S

    @property
    def duration_s(self) -> float:
        return (len(self.yaw) - 1) * STEP_S

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.diff(self.position, axis=0), axis=1).sum())

    def sample(self, time: float) -> State:
        """The setpoint at a time on the clock of `start_time`. Past either end it holds that end."""
        elapsed = min(max(float(time) - self.start_time, 0.0), self.duration_s)
        row = int(elapsed / STEP_S)
        following = min(row + 1, len(self.yaw) - 1)
        t = elapsed - row * STEP_S
        position, velocity, acceleration = self.position[row], self.velocity[row], self.acceleration[row]
        jerk = (self.acceleration[following] - acceleration) / STEP_S
        return State(
            position + t * (velocity + t * (acceleration / 2 + t * jerk / 6)),
            velocity + t * (acceleration + t * jerk / 2),
            acceleration + t * jerk,
            float(self.yaw[row] + (self.yaw[following] - self.yaw[row]) * t / STEP_S),
        )
