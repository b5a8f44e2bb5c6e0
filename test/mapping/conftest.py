import numpy as np
import pytest
from scipy.spatial import cKDTree

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.mapping.live_map import LiveMap


class Rig:
    """A live map fed by a noiseless ring scanner in a world of boxes, independent of the simulator."""

    def __init__(self, sensor="os1", preset=True, window_m=(96.0, 96.0, 48.0)):
        self.sensor = SENSORS[sensor]
        self.map = LiveMap(Config(map=MapSettings(window_m=window_m)), self.sensor if preset else None)
        self.stamp = 0.0
        half = self.sensor.azimuth_span_deg / 2
        azimuth, elevation = np.meshgrid(
            np.radians(np.arange(-half, half, 0.6)),
            np.radians(np.linspace(self.sensor.min_elevation_deg, self.sensor.max_elevation_deg, 48)),
        )
        level = np.cos(elevation)
        self.rays = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1).reshape(-1, 3)

    def returns(self, boxes, origin, rotation):
        rays, ranges = self.rays @ rotation.T + 1e-12, np.full(len(self.rays), np.inf)
        for box in boxes:
            one, other = (np.array(box, float)[:, None] - origin) / rays
            enter, leave = np.minimum(one, other).max(axis=1), np.maximum(one, other).min(axis=1)
            ranges = np.minimum(ranges, np.where((enter > 0) & (enter <= leave), enter, np.inf))
        real = (ranges >= self.sensor.min_range_m) & (ranges <= self.sensor.max_range_m)
        return origin + rays[real] * ranges[real, None]

    def scan(self, boxes, origin=(0.0, 0.0, 5.0), extra=(), times=1, rotation=None):
        """Scans the boxes, with `extra` returns added."""
        origin, rotation = np.array(origin, float), np.eye(3) if rotation is None else rotation
        xyz = np.vstack([self.returns(boxes, origin, rotation), np.reshape(extra, (-1, 3))])
        for _ in range(times):
            self.stamp += 0.1
            self.map.add_scan(Scan(self.stamp, xyz, origin, rotation))
        return xyz

    def state_at(self, xyz):
        cells = np.floor((np.reshape(xyz, (-1, 3)) - self.map.field.origin) / self.map.field.voxel).astype(int)
        return self.map.state[tuple(cells.T)]

    def distance_to_occupied(self, xyz):
        return cKDTree(self.map.occupied()[0]).query(xyz)[0]


@pytest.fixture
def rig():
    return Rig


@pytest.fixture(scope="session")
def slack():
    """By brute force: the distance from each point to the nearest box, less that box's margin."""

    def slack(obstacles, xyz):
        def one(point):
            gaps = np.maximum(np.maximum(obstacles.low - point, point - obstacles.high), 0)
            return (np.sqrt(np.square(gaps).sum(axis=1)) - obstacles.margin).min(initial=np.inf)

        return np.array([one(point) for point in np.reshape(xyz, (-1, 3))])

    return slack


@pytest.fixture(scope="session")
def slack_near(slack):
    """The same for a map, through its own index. Zero or less means that a point is inside a margin."""

    def slack_near(map, xyz):
        xyz = np.reshape(xyz, (-1, 3))
        return slack(map.obstacles_near(xyz.min(axis=0) - 2, xyz.max(axis=0) + 2), xyz)

    return slack_near
