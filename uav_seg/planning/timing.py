"""Gives a route times within the limits, continuous with the motion being flown.

A virtual target, the carrot, runs along the route within the speed and acceleration limits. The trajectory is the
carrot's moving average over acceleration/jerk seconds, which keeps those limits. Its jerk is the change of the carrot's
acceleration across that window, so the carrot coasts for one window between speeding up and braking.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from uav_seg.cloud.rotations import wrapped
from uav_seg.cloud.trajectory import STEP_S, State, Trajectory
from uav_seg.config import Limits
from uav_seg.planning.polylines import arc_length, interpolate

HEADROOM = 0.995  # keeps rounded output within the limits
ALONG_SHARE = 0.95  # of the acceleration limit; the rest lets the carrot rejoin a route that it starts beside
ACROSS_SHARE = 0.7
YAW_LEAD_M = 2.0
HOVER_M_S = 0.3  # a measured speed under this is noise
KEPT_ROWS = 3  # a new trajectory repeats this much of the old, which covers its delivery


def usable_acceleration(limits: Limits) -> float:
    """More would need an average over more than a second, and lose more time than it gains."""
    return min(limits.acceleration_m_s2, limits.jerk_m_s3)


def window_steps(limits: Limits) -> int:
    return int(np.ceil(usable_acceleration(limits) / limits.jerk_m_s3 / STEP_S - 1e-9))


def emergency(limits: Limits) -> Limits:
    """What the vehicle can do: more acceleration, reached sooner."""
    acceleration = limits.emergency_factor * usable_acceleration(limits)
    jerk = limits.emergency_factor**2 * limits.jerk_m_s3
    return limits.model_copy(update={"acceleration_m_s2": acceleration, "jerk_m_s3": jerk})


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

    @property
    def window(self) -> int:
        return len(self.carrot) - len(self.yaw) - 1

    @property
    def last_accelerations(self) -> np.ndarray:
        """The carrot's, over one window."""
        return np.diff(self.carrot[-self.window - 2 :], 2, axis=0) / STEP_S**2

    def rows_from(self, time: float, count: int | None = None) -> "Motion":
        """`count` rows from `time` on, or all that are left; at rest once it has ended."""
        first = max(int((time - self.start_time) / STEP_S + 1e-6), 0)
        rows = max(len(self.yaw) - first, 1) if count is None else count
        steps = first + np.arange(rows + len(self.carrot) - len(self.yaw))
        carrot, yaw = self.carrot.take(steps, axis=0, mode="clip"), self.yaw.take(steps[:rows], mode="clip")
        return Motion(self.start_time + first * STEP_S, carrot, yaw)

    def trajectory(self) -> Trajectory:
        window = self.window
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
    window_s, acceleration = motion.window * STEP_S, HEADROOM * usable_acceleration(limits)
    across = np.clip(12 * slack / window_s**2, 0.05 * acceleration, ACROSS_SHARE * acceleration) / caution
    route, arc = np.ascontiguousarray(route), arc_length(route)
    fastest, grip = _speed_limits(route, across, _speeds(limits), acceleration / caution)
    ahead = (route[min(1, len(route) - 1)] - route[0]) / max(arc[min(1, len(arc) - 1)], 1e-12)
    entry, earlier = max(float(motion.head_velocity @ ahead), 0.0), motion.last_accelerations @ ahead
    progress = _progress(arc, fastest, grip, entry, earlier, acceleration, _change(motion, limits))
    return chase(motion, interpolate(route, arc, progress), limits, look_at)


def chase(motion: Motion, reference: np.ndarray, limits: Limits, look_at: np.ndarray | None = None) -> Motion:
    """Continues the motion after places that are STEP_S apart, or straight to rest at a single one."""
    window, bounds = motion.window, (HEADROOM * usable_acceleration(limits), _change(motion, limits))
    steps = _chase(reference, motion.head, motion.head_velocity, motion.last_accelerations, _speeds(limits), *bounds)
    carrot = np.vstack([motion.carrot, steps, np.tile(steps[-1], (window + 1, 1))])
    rows = len(carrot) - window - 1

    flown = carrot[len(motion.yaw) + window // 2 : rows + window // 2]
    sights = flown if look_at is None else np.vstack([flown, look_at])
    along = arc_length(sights)
    ahead = interpolate(sights, along, along[: len(flown)] + YAW_LEAD_M) - flown
    yaw = np.concatenate([motion.yaw, _turn(ahead, motion.yaw[-1], HEADROOM * np.radians(limits.yaw_rate_deg_s))])
    return Motion(motion.start_time, np.vstack([carrot, np.tile(carrot[-1], (len(yaw) - rows, 1))]), yaw)


def _change(motion: Motion, limits: Limits) -> float:
    """By how much the carrot's acceleration may differ from what it was one window before."""
    return (1 + HEADROOM) / 2 * limits.jerk_m_s3 * motion.window * STEP_S


def _speeds(limits: Limits) -> tuple[float, float, float]:
    return HEADROOM * limits.speed_m_s, HEADROOM * limits.climb_m_s, HEADROOM * limits.descent_m_s


@njit(cache=True)
def _limit_velocity(x: float, y: float, z: float, speeds: tuple[float, float, float]) -> tuple[float, float, float]:
    excess = max(1.0, np.sqrt(x * x + y * y + z * z) / speeds[0], z / speeds[1], -z / speeds[2])
    return x / excess, y / excess, z / excess


@njit(cache=True)
def _speed_limits(
    route: np.ndarray, across: np.ndarray, speeds: tuple[float, float, float], acceleration: float
) -> tuple[np.ndarray, np.ndarray]:
    """At each point of the route: the fastest speed from which the rest can be flown, and the acceleration to spare."""
    last = len(route) - 1
    speed, step, curvature = np.zeros(last + 1), np.zeros(last + 1), np.zeros(last + 1)
    px = py = pz = 0.0
    for i in range(last):
        x, y, z = route[i + 1, 0] - route[i, 0], route[i + 1, 1] - route[i, 1], route[i + 1, 2] - route[i, 2]
        step[i] = max(np.sqrt(x * x + y * y + z * z), 1e-12)
        x, y, z = x / step[i], y / step[i], z / step[i]
        speed[i] = 1 / max(1 / speeds[0], max(z, pz) / speeds[1], -min(z, pz) / speeds[2])
        if i > 0:
            turn = np.sqrt((x - px) ** 2 + (y - py) ** 2 + (z - pz) ** 2) + 1e-12
            curvature[i] = 2 * turn / (step[i] + step[i - 1])
            speed[i] = min(speed[i], np.sqrt(across[i] / curvature[i]), 2 * acceleration * STEP_S / turn)
        px, py, pz = x, y, z
    whole = (ALONG_SHARE * acceleration) ** 2
    grip = np.full(last + 1, np.sqrt(whole))
    for i in range(last - 1, -1, -1):
        grip[i] = np.sqrt(max(whole - (speed[i + 1] ** 2 * curvature[i + 1]) ** 2, 0.1 * whole))
        speed[i] = min(speed[i], np.sqrt(speed[i + 1] ** 2 + 2 * grip[i] * step[i]))
    return speed, grip


@njit(cache=True)
def _progress(
    arc: np.ndarray,
    fastest: np.ndarray,
    grip: np.ndarray,
    speed: float,
    earlier: np.ndarray,
    acceleration: float,
    change: float,
) -> np.ndarray:
    """Distance along the route at each step in time. `earlier` holds the accelerations of the last window."""
    places, rates, window, i, last = [0.0], list(earlier), len(earlier), 0, len(arc) - 1
    while places[-1] < arc[-1] - 1e-3 and last > 1:
        while arc[i + 1] <= places[-1]:
            i += 1
        before = min(max(rates[-window], -acceleration), acceleration)
        wanted = speed + min(grip[i], before + ALONG_SHARE * change) * STEP_S
        # It speeds up only if it can then coast for a window.
        reach, j = places[-1] + wanted * (window + 1) * STEP_S, i + 1
        coasting = _fastest_at(arc, fastest, grip, reach)
        while j < last and arc[j] < reach:
            coasting, j = min(coasting, fastest[j]), j + 1
        crawl = grip[i] * STEP_S / 2
        wanted = min(wanted, max(coasting, speed, crawl))
        wanted = min(wanted, max(_fastest_at(arc, fastest, grip, places[-1] + wanted * STEP_S / 2), crawl))
        wanted = max(wanted, speed + max(-acceleration, before - change) * STEP_S)  # too fast, it can only brake
        rates.append((wanted - speed) / STEP_S)
        speed = wanted
        places.append(min(places[-1] + speed * STEP_S, arc[-1]))
    places.append(arc[-1])
    return np.array(places)


@njit(cache=True)
def _fastest_at(arc: np.ndarray, fastest: np.ndarray, grip: np.ndarray, place: float) -> float:
    i = int(np.searchsorted(arc, place))
    if i >= len(arc):
        return 0.0
    i = max(i, 1)
    braking = np.sqrt(fastest[i] ** 2 + 2 * grip[i - 1] * (arc[i] - place))
    return min(braking, max(fastest[i - 1], fastest[i]))


@njit(cache=True)
def _chase(
    reference: np.ndarray,
    start: np.ndarray,
    velocity: np.ndarray,
    earlier: np.ndarray,
    speeds: tuple[float, float, float],
    acceleration: float,
    change: float,
) -> np.ndarray:
    """The carrot's steps: exactly the reference where that is within the limits, and back onto it where not."""
    x, y, z, vx, vy, vz = start[0], start[1], start[2], velocity[0], velocity[1], velocity[2]
    steps, last, rates = [(x, y, z)], len(reference) - 1, earlier.copy()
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
        ax, ay, az, old = (wx - vx) / STEP_S, (wy - vy) / STEP_S, (wz - vz) / STEP_S, rates[len(steps) % len(rates) - 1]
        size = np.sqrt(ax * ax + ay * ay + az * az) + 1e-12
        along = (ax * old[0] + ay * old[1] + az * old[2]) / size
        spare = max(change**2 - old[0] ** 2 - old[1] ** 2 - old[2] ** 2, 0.0)
        share = min(size, acceleration, along + np.sqrt(along * along + spare)) / size
        old[0], old[1], old[2] = share * ax, share * ay, share * az
        vx, vy, vz = vx + old[0] * STEP_S, vy + old[1] * STEP_S, vz + old[2] * STEP_S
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
