"""A vehicle with a LiDAR in a world: all that the flight software sees, and takes orders from it."""

import math
from collections import deque
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.rotations import mount_matrix
from uav_seg.cloud.trajectory import Trajectory
from uav_seg.sim.lidar import Lidar, Sweep
from uav_seg.sim.vehicle.controller import CONTROL_STEP_S
from uav_seg.sim.vehicle.links import LateOdometry, Offboard
from uav_seg.sim.vehicle.odometry import Odometry
from uav_seg.sim.vehicle.quadrotor import Vehicle
from uav_seg.sim.world.model import World

LIDAR_HEIGHT_M = 0.1  # above the body's centre


@dataclass(frozen=True)
class Frame:
    """One period of the LiDAR."""

    stamp: float  # the start of the sweep
    sweep: Sweep
    odometry: list[Odometry]  # after `stamp`, up to the end of the sweep
    true_positions: np.ndarray  # (K, 3), at the odometry's stamps
    tracking_error_m: float  # the largest in the period


def start_yaw(world: World) -> float:
    """A pilot sets the drone down facing the goal."""
    return math.atan2(world.goal[1] - world.start[1], world.goal[0] - world.start[0])


class SimulatedDrone:
    def __init__(
        self, world: World, sensor: str, seed: int, start_time: float = 0.0, offboard: Offboard | None = None
    ) -> None:
        """Without `offboard`, the vehicle takes trajectories as they are."""
        self.world = replace(world, movers=tuple(map(copy, world.movers)))  # they react to this drone
        conditions, self._offboard = world.conditions, offboard
        self.lidar = Lidar(sensor, seed, conditions)
        self.vehicle = Vehicle(
            world.start, start_yaw(world), world.starts_on_ground, seed, start_time, conditions.wind_m_s
        )
        self.heard = LateOdometry(self.vehicle.odometry, conditions.odometry_delay_s or 0.0)
        self.mount = mount_matrix([0, 0, LIDAR_HEIGHT_M, 0, conditions.mount_pitch_deg or 0.0, 0])  # on the body
        self._start_time = start_time
        self._sweeps = 0
        self._on_the_way: deque[tuple[float, Trajectory]] = deque()

    @property
    def time(self) -> float:
        return self.vehicle.truth.stamp

    def follow(self, trajectory: Trajectory, delay_s: float = 0.0) -> None:
        self._on_the_way.append((self.time + delay_s - CONTROL_STEP_S / 2, trajectory))

    def step(self) -> Frame:
        """Fly for one period of the LiDAR, which sweeps from the true, moving pose."""
        stamp, vehicle, period_s = self.time, self.vehicle, self.lidar.period_s
        self._sweeps += 1
        half_view = math.radians(self.lidar.sensor.azimuth_span_deg) / 2
        for mover in self.world.movers:
            mover.notice(stamp - self._start_time, vehicle.truth.position, vehicle.truth.velocity, half_view)
        truths, odometry, error = [vehicle.truth], [], 0.0
        times = np.linspace(stamp, self._start_time + self._sweeps * period_s, round(period_s / CONTROL_STEP_S) + 1)
        for time in times[1:].tolist():
            self._advance(time)
            truths.append(vehicle.truth)
            odometry.append(vehicle.odometry)
            error = max(error, vehicle.tracking_error_m)

        poses = np.tile(np.eye(4), (len(truths), 1, 1))
        poses[:, :3, :3] = Rotation.from_quat([truth.quaternion for truth in truths]).as_matrix()
        poses[:, :3, 3] = [truth.position for truth in truths]
        sweep = self._sweep(stamp - self._start_time, poses @ self.mount)
        return Frame(stamp, sweep, odometry, poses[1:, :3, 3], error)

    def _advance(self, time: float) -> None:
        vehicle, offboard = self.vehicle, self._offboard
        if offboard is None:
            vehicle.trajectory = self._arrived() or vehicle.trajectory
        vehicle.advance(time)
        self.heard.add(vehicle.odometry)
        if offboard is not None:
            if trajectory := self._arrived():
                offboard.offer(trajectory)
            vehicle.ordered = offboard.setpoint(vehicle.odometry, self.heard.poses) or vehicle.ordered

    def _arrived(self) -> Trajectory | None:
        newest = None
        while self._on_the_way and self._on_the_way[0][0] <= self.time:
            newest = self._on_the_way.popleft()[1]
        return newest

    def _sweep(self, elapsed_s: float, sensor_poses: np.ndarray) -> Sweep:
        return self.lidar.sweep(self.world, elapsed_s, sensor_poses)
