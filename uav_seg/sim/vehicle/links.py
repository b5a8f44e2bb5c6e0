"""What lies between the flight software and the vehicle: odometry that comes late, and the follower."""

from collections import deque
from dataclasses import replace

from uav_seg.autopilot.alignment import Reading
from uav_seg.autopilot.follower import Follower, Phase
from uav_seg.cloud.poses import PoseBuffer
from uav_seg.cloud.rotations import rotation_matrix
from uav_seg.cloud.trajectory import State, Trajectory
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.sim.vehicle.odometry import Odometry

READING_PERIOD_S = 0.04  # autopilots report their estimate at 25 to 50 Hz


class LateOdometry:
    """The poses that have reached the flight software. The autopilot has its own at once."""

    def __init__(self, first: Odometry, delay_s: float) -> None:
        self.poses, self._delay_s, self._newest = PoseBuffer(), delay_s, first
        self.poses.add(first.stamp, first.position, first.quaternion)
        self._on_the_way: deque[Odometry] = deque()

    def add(self, measured: Odometry) -> None:
        self._on_the_way.append(measured)
        while self._on_the_way and self._on_the_way[0].stamp + self._delay_s <= measured.stamp + 1e-9:
            pose = self._newest = self._on_the_way.popleft()
            self.poses.add(pose.stamp, pose.position, pose.quaternion)

    def state(self, now: float) -> State:
        """The newest pose, carried on to `now`, as the nodes do it."""
        state = self._newest.state()
        return replace(state, position=state.position + state.velocity * (now - self._newest.stamp))


class Offboard:
    """The real follower, with an autopilot that is armed and handed over from the start."""

    def __init__(self, config: Config) -> None:
        self._follower = Follower(config)
        self._read_at = -READING_PERIOD_S
        self.refusals = 0
        self.complaint = ""  # the last reason for refusing a trajectory or giving one up

    def offer(self, trajectory: Trajectory) -> None:
        try:
            self._follower.offer(trajectory)
        except InputError as error:
            self.refusals, self.complaint = self.refusals + 1, str(error)

    def setpoint(self, estimate: Odometry, poses: PoseBuffer) -> State | None:
        now = estimate.stamp
        if now - self._read_at >= READING_PERIOD_S - 1e-6:
            attitude, self._read_at = rotation_matrix(estimate.quaternion[None])[0], now
            self._follower.add_mode(True, now)
            self._follower.add_reading(Reading(estimate.position, estimate.velocity, attitude), now, now)
        order = self._follower.step(poses, now)
        if order.phase in (Phase.FOLLOWING, Phase.STOPPED):
            self.complaint = order.reason or self.complaint
        return order.setpoint if order.engaged else None
