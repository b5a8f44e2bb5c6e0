import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.mapping.live_map import LiveMap
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.world.model import World
from uav_seg.sim.world.shapes import join
from uav_seg.sim.world.terrain import Terrain

FLAT = Terrain(np.full(2, -400.0), 400.0, np.zeros((3, 3)))


class Pass:
    """A live map fed by a simulated LiDAR that faces +x over flat ground, with 5 cm of pose noise and some rocking."""

    def __init__(self, sensor, *shapes, seed=0, window_m=(160, 96, 64)):
        self.world = World("pass", seed, FLAT, join(shapes), np.zeros(3), np.zeros(3), np.zeros((2, 3)))
        self.map = LiveMap(Config(map=MapSettings(window_m=window_m)), SENSORS[sensor])
        self.lidar, self.rng, self.time = Lidar(sensor, seed), np.random.default_rng(seed), 0.0

    def scan(self, position, nose_down_deg=15.0, stray_ranges=()):
        self.time, pose = self.time + 0.1, np.eye(4)
        angles = np.radians(nose_down_deg) + 0.02 * np.sin(2 * self.time), 0.03 * np.sin(3 * self.time)
        pose[:3, :3], pose[:3, 3] = Rotation.from_euler("YX", angles).as_matrix(), position
        xyz = self.lidar.sweep(self.world, self.time, np.stack([pose, pose])).xyz
        if len(stray_ranges):
            rays = self.rng.integers(len(xyz), size=len(stray_ranges))
            xyz[rays] = self.lidar.pattern.directions(self.time)[rays] * np.reshape(stray_ranges, (-1, 1))
        origin = position + self.rng.normal(0, 0.05, 3)
        self.map.add_scan(Scan(self.time, xyz[np.isfinite(xyz[:, 0])] @ pose[:3, :3].T + origin, origin, pose[:3, :3]))

    def fly(self, start, end, nose_down_deg=15.0, speed=7.0):
        for position in np.linspace(start, end, int(10 * np.linalg.norm(np.subtract(end, start)) / speed) + 1):
            self.scan(position, nose_down_deg)
        return self.map


@pytest.fixture
def new_pass():
    return Pass
