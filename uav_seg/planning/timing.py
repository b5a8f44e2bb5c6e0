"""Gives a route times within the limits, continuous with the motion being flown.

A virtual target, the carrot, runs along the route within the speed and acceleration limits. The trajectory is the
carrot's moving average over 2·acceleration/jerk seconds, which keeps those limits and bounds the jerk by construction.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from uav_seg.cloud.rotations import wrapped
from uav_seg.cloud.trajectory import STEP_S, State, Trajectory
from uav_seg.config import Limits
from uav_seg.planning.polylines import arc_length, interpolate

HEADROOM = 0.995  # keeps rounded output within the limits
ALONG_SHARE = 0.9  # of the acceleration limit; the rest lets the carrot rejoin a route that it starts beside
ACROSS_SHARE = 0.7
YAW_LEAD_M = 2.0
HOVER_M_S = 0.3  # a measured speed under this is noise
KEPT_ROWS = 3  # a new trajectory repeats this much of the old, which covers its delivery


def usable_acceleration(limits: Limits) -> float:
    """More would need an average over more than a second, and lose more time than it gains."""
    return min(limits.acceleration_m_s2, limits.jerk_m_s3 / 2)


def window_steps(limits: Limits) -> int:
    return int(np.ceil(2 * usable_acceleration(limits) / limits.jerk_m_s3 / STEP_S - 1e-9))


@dataclass(frozen=True)
class Motion:
    """A trajectory in the form that can be continued. Row i averages the carrot's steps i to i + window + 1."""

    start_time: float
    carrot: np.ndarray  # (N + window + 1, 3) positions, STEP_S apart
    yaw: np.ndarray  # (N,)

    @classmethod
    def from_state(cls, state: State, time: float, limits: Limits) -> "Motion":
        """One row, at the state's position and velocity."""
        window = window_steps(limits)
        x, y, z = state.velocity.astype(float).tolist()
        velocity: np.ndarray = np.array(list(_limit_velocity(x, y, z, _speeds(limits))))
        velocity *= np.linalg.norm(velocity) > HOVER_M_S
        offsets = (np.arange(window + 2) - (window + 1) / 2) * STEP_S
        return cls(time, state.position + offsets[:, None] * velocity, np.array([state.yaw], float))

    @property
    def head(self) -> np.ndarray:
        """Where the carrot is: the first place from which the motion can change."""
        return self.carrot[-1]

    @property
    def head_velocity(self) -> np.ndarray:
        return (self.carrot[-1] - self.carrot[-2]) / STEP_S

    def rows_from(self, time: float, count: int | None = None) -> "Motion":
        """`count` rows from `time` on, or all that are left; at rest once it has ended."""
        first = max(int((time - self.start_time) / STEP_S + 1e-6), 0)
        rows = max(len(self.yaw) - first, 1) if count is None else count
        steps = first + np.arange(rows + len(self.carrot) - len(self.yaw))
        carrot, yaw = self.carrot.take(steps, axis=0, mode="clip"), self.yaw.take(steps[:rows], mode="clip")
        return Motion(self.start_time + first * STEP_S, carrot, yaw)

    def trajectory(self) -> Trajectory:
        window = len(self.carrot) - len(self.yaw) - 1
        moves = (self.carrot[window:] - self.carrot[:-window]) / window
        first = self.carrot[0] + (self.carrot[:window] - self.carrot[0]).mean(axis=0)
        control = first + moves[:-1].cumsum(axis=0)
        bend = moves[1:] - moves[:-1]
        velocity = (moves[1:] + moves[:-1]) / (2 * STEP_S)
        return Trajectory(self.start_time, control + bend / 6, velocity, bend / STEP_S**2, self.yaw)


def braking_distance(speed: float, limits: Limits) -> float:
    """From the carrot's position."""
    return speed**2 / (2 * ALONG_SHARE * usable_acceleration(limits))


def follow(
    motion: Motion,
    route: np.ndarray,
    slack: np.ndarray,
    limits: Limits,
    look_at: np.ndarray | None = None,
    caution: float = 1.0,
) -> Motion:
    """Continues the motion along the route, to rest at its end, facing ahead and at last toward `look_at`.

    The average cuts inside a bend, so bends are taken slowly where `slack` is small; `caution` slows them further.
    """
    window = window_steps(limits)
    acceleration = HEADROOM * usable_acceleration(limits)
    across = np.clip(12 * slack / (window * STEP_S) ** 2, 0.05 * acceleration, ACROSS_SHARE * acceleration) / caution
    route, arc, speeds = np.ascontiguousarray(route), arc_length(route), _speeds(limits)
    speed = _speed_profile(route, across, motion.head_velocity, speeds, acceleration / caution)
    reference = interpolate(route, arc, _progress(arc, speed))
    steps = _chase(reference, motion.head, motion.head_velocity, speeds, acceleration)
    carrot = np.vstack([motion.carrot, steps, np.tile(steps[-1], (window + 1, 1))])
    rows = len(carrot) - window - 1

    flown = carrot[len(motion.yaw) + window // 2 : rows + window // 2]
    sights = flown if look_at is None else np.vstack([flown, look_at])
    along = arc_length(sights)
    ahead = interpolate(sights, along, along[: len(flown)] + YAW_LEAD_M) - flown
    yaw = np.concatenate([motion.yaw, _turn(ahead, motion.yaw[-1], HEADROOM * np.radians(limits.yaw_rate_deg_s))])
    return Motion(motion.start_time, np.vstack([carrot, np.tile(carrot[-1], (len(yaw) - rows, 1))]), yaw)


def _speeds(limits: Limits) -> tuple[float, float, float]:
    return HEADROOM * limits.speed_m_s, HEADROOM * limits.climb_m_s, HEADROOM * limits.descent_m_s


@njit(cache=True)
def _limit_velocity(x: float, y: float, z: float, speeds: tuple[float, float, float]) -> tuple[float, float, float]:
    excess = max(1.0, np.sqrt(x * x + y * y + z * z) / speeds[0], z / speeds[1], -z / speeds[2])
    return x / excess, y / excess, z / excess


@njit(cache=True)
def _speed_profile(
    route: np.ndarray, across: np.ndarray, velocity: np.ndarray, speeds: tuple[float, float, float], acceleration: float
) -> np.ndarray:
    """The fastest speed at each point of the route, ending at rest."""
    last = len(route) - 1
    speed, step, curvature = np.zeros(last + 1), np.zeros(last + 1), np.zeros(last + 1)
    px = py = pz = entry = 0.0
    for i in range(last):
        x, y, z = route[i + 1, 0] - route[i, 0], route[i + 1, 1] - route[i, 1], route[i + 1, 2] - route[i, 2]
        step[i] = max(np.sqrt(x * x + y * y + z * z), 1e-12)
        x, y, z = x / step[i], y / step[i], z / step[i]
        speed[i] = 1 / max(1 / speeds[0], max(z, pz) / speeds[1], -min(z, pz) / speeds[2])
        if i == 0:
            entry = max(x * velocity[0] + y * velocity[1] + z * velocity[2], 0.0)
        else:
            turn = np.sqrt((x - px) ** 2 + (y - py) ** 2 + (z - pz) ** 2) + 1e-12
            curvature[i] = 2 * turn / (step[i] + step[i - 1])
            speed[i] = min(speed[i], np.sqrt(across[i] / curvature[i]), 2 * acceleration * STEP_S / turn)
        px, py, pz = x, y, z
    half_step = acceleration * STEP_S / 2  # the entry speed is the mean over the last step, not that at its end
    speed[0] = min(speed[0], entry + ALONG_SHARE * half_step)
    grip = (ALONG_SHARE * acceleration) ** 2
    for sweep in range(2 * last):
        i, known = (sweep + 1, sweep) if sweep < last else (2 * last - 1 - sweep, 2 * last - sweep)
        along = np.sqrt(max(grip - (speed[known] ** 2 * curvature[known]) ** 2, 0.1 * grip))
        speed[i] = min(speed[i], np.sqrt(speed[known] ** 2 + 2 * along * step[min(i, known)]))
    # A carrot that enters too fast for the route can only brake.
    squared = max(entry - half_step, 0.0) ** 2
    for i in range(last):
        speed[i] = max(speed[i], np.sqrt(max(squared, 0.0)))
        squared -= 2 * acceleration * step[i]
    return speed


def _progress(arc: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """Distance along the route at each step in time."""
    if len(arc) < 3:
        return np.array([0.0, arc[-1]])
    durations = 2 * np.diff(arc) / np.maximum(speed[1:] + speed[:-1], 1e-3) + 1e-12
    passed = np.concatenate([[0.0], durations.cumsum()])
    time = np.minimum(np.arange(int(passed[-1] / STEP_S) + 2) * STEP_S, passed[-1])
    i = np.minimum(np.searchsorted(passed, time, side="right") - 1, len(durations) - 1)
    t = time - passed[i]
    return np.minimum(arc[i] + t * (speed[i] + (speed[i + 1] - speed[i]) * t / (2 * durations[i])), arc[-1])


@njit(cache=True)
def _chase(
    reference: np.ndarray,
    start: np.ndarray,
    velocity: np.ndarray,
    speeds: tuple[float, float, float],
    acceleration: float,
) -> np.ndarray:
    """The carrot's steps: exactly the reference where that is within the limits, and back onto it where not."""
    x, y, z, vx, vy, vz = start[0], start[1], start[2], velocity[0], velocity[1], velocity[2]
    steps, last = [(x, y, z)], len(reference) - 1
    while True:
        now, then = reference[min(len(steps) - 1, last)], reference[min(len(steps), last)]
        ex, ey, ez = now[0] - x, now[1] - y, now[2] - z
        error = np.sqrt(ex * ex + ey * ey + ez * ez) + 1e-12
        # Closes a gap no faster than it can be braked for.
        gain = min(1.0, STEP_S * np.sqrt(0.5 * acceleration / error))
        wx, wy, wz = _limit_velocity(
            (then[0] - now[0] + gain * ex) / STEP_S,
            (then[1] - now[1] + gain * ey) / STEP_S,
            (then[2] - now[2] + gain * ez) / STEP_S,
            speeds,
        )
        change = np.sqrt((wx - vx) ** 2 + (wy - vy) ** 2 + (wz - vz) ** 2) + 1e-12
        share = min(1.0, acceleration * STEP_S / change)
        vx, vy, vz = vx + share * (wx - vx), vy + share * (wy - vy), vz + share * (wz - vz)
        x, y, z = x + vx * STEP_S, y + vy * STEP_S, z + vz * STEP_S
        steps.append((x, y, z))
        if len(steps) > last + 1 and error < 1e-6 and share == 1.0:
            break
    carrot = np.empty((len(steps) - 1, 3))
    for i in range(len(carrot)):
        carrot[i, 0], carrot[i, 1], carrot[i, 2] = steps[i + 1]
    return carrot


_wrapped = njit(wrapped)


@njit(cache=True)
def _turn(ahead: np.ndarray, yaw: float, rate: float) -> np.ndarray:
    """Yaw that turns toward each direction in turn, with more rows if the last turn needs them."""
    rows = np.empty(len(ahead) + int(np.pi / (rate * STEP_S)) + 2)
    heading = yaw
    for i in range(len(rows)):
        if i < len(ahead) and np.hypot(ahead[i, 0], ahead[i, 1]) > 0.2:  # straight up or down has no heading
            heading = np.arctan2(ahead[i, 1], ahead[i, 0])
        error = _wrapped(heading - yaw)
        if i >= len(ahead) and abs(error) < 1e-9:
            return rows[:i]
        yaw += min(max(error, -rate * STEP_S), rate * STEP_S)
        rows[i] = yaw
    return rows
