"""Where the odometry's frame lies in the autopilot's. Both must have z up, and both see the same drone."""

import math
from dataclasses import dataclass

import numpy as np

from uav_seg.autopilot.tilt import MAX_TILT_DEG, TiltWatch
from uav_seg.cloud.motion_limits import MAX_ACCELERATION_M_S2, MAX_TURN_DEG_S
from uav_seg.cloud.poses import PoseBuffer, heading
from uav_seg.cloud.rotations import quaternion_of, wrapped
from uav_seg.cloud.trajectory import State

SHIFT_MEMORY_S = 0.3  # short, because a compass error moves the shift in step with the drone's speed
TURN_MEMORY_S = 2.0
LONGEST_STEP_S = 0.1
RESET_M, RESET_DEG = 0.5, 10.0  # a step in the autopilot's own estimate, beyond what motion explains
BREAK_M, BREAK_DEG = 1.0, 30.0  # between the two estimates
JUMP_LASTS_S, JUMPS_APART_S = 0.25, 1.5  # a second break in between is no jump: the two keep parting
TRAVEL_M, TRAVEL_WITHIN_S = 1.5, 2.0  # slower than that may be drift
MISMATCH_M, MISMATCH_SHARE = 0.6, 0.3  # of the way travelled, by which the two may differ
ORIGIN = np.zeros(3)


@dataclass(frozen=True)
class Reading:
    """The autopilot's own estimate, in its local frame with z up."""

    position: np.ndarray
    velocity: np.ndarray
    attitude: np.ndarray  # (3, 3), from the body's forward, left and up

    @property
    def yaw(self) -> float:
        return heading(self.attitude)


@dataclass(frozen=True)
class Placement:
    """Turns about the vertical through `source`, and moves that point to `target`."""

    source: np.ndarray
    target: np.ndarray
    turn: float

    def vector(self, vector: np.ndarray) -> np.ndarray:
        (x, y, z), cos, sin = vector, math.cos(self.turn), math.sin(self.turn)
        return np.array([cos * x - sin * y, sin * x + cos * y, z])

    def point(self, point: np.ndarray) -> np.ndarray:
        return self.target + self.vector(point - self.source)

    def state(self, state: State) -> State:
        motion = self.vector(state.velocity), self.vector(state.acceleration)
        return State(self.point(state.position), *motion, wrapped(state.yaw + self.turn))

    def then(self, other: "Placement") -> "Placement":
        return Placement(self.source, other.point(self.target), self.turn + other.turn)


IN_PLACE = Placement(ORIGIN, ORIGIN, 0.0)


class Alignment:
    """Compares the two estimates at equal times, and follows their slow drift apart."""

    def __init__(self) -> None:
        self.placement: Placement | None = None  # from the odometry's frame to the autopilot's
        self.stamp = -math.inf  # of the last comparison
        self.tilt = TiltWatch()
        self.reading: Reading | None = None  # the newest
        self.read_at = -math.inf
        self._crossed = False  # the two last saw the drone travel different ways
        self._jumped_at = -math.inf
        self._poses = PoseBuffer(keep_s=2.0)
        self._mark: tuple[float, np.ndarray, np.ndarray] | None = None

    @property
    def disagreement(self) -> str:
        """Why no placement can be right."""
        if self.tilt.degrees > MAX_TILT_DEG:
            return (
                f"the odometry's z is {self.tilt.degrees:.0f}° or more from up: start it with the LiDAR level and "
                "upright, or have it level its frame by gravity, and then turn the drone by 90°"
            )
        if self._crossed:
            return (
                "the odometry and the autopilot see the drone travel different ways: one of them is lost, or the x "
                "axis of the odometry's body does not point forward"
            )
        return ""

    def add_reading(self, reading: Reading, stamp: float) -> Placement | None:
        """Takes the autopilot's estimate. If its estimator has been reset, returns how its frame moved."""
        reset = self._reset_by(reading, stamp)
        if reset is not None:
            self._poses.clear()
            self.tilt.forget_motion()
            self.placement, self._mark = self.placement and self.placement.then(reset), None
        self._poses.add(stamp, reading.position, quaternion_of(reading.attitude))
        self.reading, self.read_at = reading, stamp
        return reset

    def compare(self, odometry: PoseBuffer) -> bool:
        """Brings the placement up to date. Returns whether the odometry broke away, so that it had to start anew."""
        stamp = min(odometry.newest, self._poses.newest)
        if stamp == self.stamp or stamp < max(odometry.oldest, self._poses.oldest):
            return False
        ours, theirs = odometry.at(stamp)[0], self._poses.at(stamp)[0]
        source, target = ours[:3, 3], theirs[:3, 3]
        old, self.placement = self.placement, Placement(source, target, heading(theirs) - heading(ours))
        step, self.stamp = min(abs(stamp - self.stamp), LONGEST_STEP_S), stamp
        if old is None:
            return False
        shift, turn = target - old.point(source), wrapped(self.placement.turn - old.turn)
        is_break = np.linalg.norm(shift) > BREAK_M or abs(math.degrees(turn)) > BREAK_DEG
        if is_break or self._crossed:
            self.tilt.doubt(stamp)
        self.tilt.add(stamp, ours, theirs, self.placement.turn)
        if is_break:
            if abs(stamp - self._jumped_at) > JUMPS_APART_S:
                self._jumped_at = stamp
            self._crossed |= stamp - self._jumped_at > JUMP_LASTS_S
            self._mark = None
            return True
        smoothed = target - shift * math.exp(-step / SHIFT_MEMORY_S)
        self.placement = Placement(source, smoothed, old.turn - turn * math.expm1(-step / TURN_MEMORY_S))
        self._check_travel(self.placement, target)
        return False

    def _reset_by(self, reading: Reading, stamp: float) -> Placement | None:
        if self.reading is None:
            return None
        elapsed = stamp - self.read_at
        expected = self.reading.position + self.reading.velocity * elapsed
        turn = wrapped(reading.yaw - self.reading.yaw)
        moved = math.dist(reading.position, expected) > RESET_M + MAX_ACCELERATION_M_S2 * elapsed**2 / 2
        turned = abs(math.degrees(turn)) > RESET_DEG + MAX_TURN_DEG_S * abs(elapsed)
        return Placement(expected, reading.position, turn * turned) if moved or turned else None

    def _check_travel(self, placement: Placement, target: np.ndarray) -> None:
        """Shows an odometry that runs away, or whose body faces another way than the autopilot's."""
        if self._mark is not None and abs(self.stamp - self._mark[0]) < TRAVEL_WITHIN_S:
            by_odometry, by_autopilot = placement.vector(placement.source - self._mark[1]), target - self._mark[2]
            distance = max(np.linalg.norm(by_odometry), np.linalg.norm(by_autopilot))
            crossed = math.dist(by_odometry, by_autopilot) > MISMATCH_M + MISMATCH_SHARE * float(distance)
            if distance < TRAVEL_M and not crossed:
                return
            self._crossed = crossed
        self._mark = self.stamp, placement.source, target
