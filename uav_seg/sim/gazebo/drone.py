"""The simulated drone, with Gazebo's physics and LiDAR in place of our own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.rotations import wrapped
from uav_seg.sim.drone import SimulatedDrone, start_yaw
from uav_seg.sim.gazebo import sdf
from uav_seg.sim.gazebo.server import Server
from uav_seg.sim.lidar import Sweep
from uav_seg.sim.vehicle.controller import CONTROL_STEP_S, Command
from uav_seg.sim.vehicle.odometry import Odometry
from uav_seg.sim.vehicle.quadrotor import Vehicle
from uav_seg.sim.world.conditions import Conditions
from uav_seg.sim.world.model import World

YAW_GAIN_PER_S = 3.0
SETTLING_S = 5 * sdf.LIDAR_PERIOD_S  # in the air, the drone drops a little while its rotors spin up


class GazeboVehicle(Vehicle):
    """Our position loop, and the same noise on the odometry, over Gazebo's velocity controller and rotors."""

    def __init__(self, server: Server, world: World, seed: int, time: float) -> None:
        if not world.starts_on_ground:
            server.command(np.zeros(3), 0.0)
        position, _ = server.advance(round(SETTLING_S / sdf.PHYSICS_STEP_S))
        super().__init__(position, start_yaw(world), world.starts_on_ground, seed, time)
        self._server = server

    def _move(self, command: Command | None, time: float) -> Odometry:
        was, dt = self.truth, time - self.truth.stamp
        attitude = Rotation.from_quat(was.quaternion)
        if command:
            # Gazebo's controller accelerates in proportion to its velocity error, so ask for that error.
            velocity = was.velocity + command.acceleration / sdf.VELOCITY_GAIN_PER_S
            yaw_error = wrapped(command.yaw - self.odometry.state().yaw)
            self._server.command(attitude.inv().apply(velocity), command.yaw_rate + YAW_GAIN_PER_S * yaw_error)
        position, quaternion = self._server.advance(round(CONTROL_STEP_S / sdf.PHYSICS_STEP_S))
        turned = (attitude.inv() * Rotation.from_quat(quaternion)).as_rotvec()
        return Odometry(time, position, quaternion, (position - was.position) / dt, turned / dt)


class GazeboDrone(SimulatedDrone):
    """Exports the world into `folder` and starts a server on it, which `close` ends."""

    def __init__(
        self, world: World, sensor: str, seed: int, folder: Path, radius_m: float, start_time: float = 0.0
    ) -> None:
        super().__init__(replace(world, movers=(), conditions=Conditions()), sensor, seed, start_time)
        self.server = Server(sdf.export_world(self.world, self.lidar.sensor, radius_m, folder))
        try:
            self.server.wait_until_listening()
            self.vehicle = GazeboVehicle(self.server, world, seed, start_time)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.server.close()

    def _sweep(self, elapsed_s: float, sensor_poses: np.ndarray) -> Sweep:
        """Gazebo takes all of a scan at the period's end, and knows nothing of rings, intensity or classes."""
        xyz = self.server.points()
        zeros = np.zeros(len(xyz), np.uint8)
        at_the_end = np.full(len(xyz), sdf.LIDAR_PERIOD_S, np.float32)
        return Sweep(xyz=xyz, time=at_the_end, ring=zeros, intensity=zeros, labels=zeros, fine=zeros)
