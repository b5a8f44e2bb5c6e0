import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.bags.serial import build
from uav_seg.bags.writer import write_bag

T0 = 1_760_000_000.0
YARD = np.array(  # ground, a wall, a shed and a pillar
    [
        [(-30, -30, -1), (30, 30, 0)],
        [(14.1, -10, 0), (15, 8, 8)],
        [(-10, 6.1, 0), (-4.1, 12, 5)],
        [(3.1, -9, 0), (4.4, -7.6, 9)],
    ],
    float,
)


class Scripted:
    """A noiseless spinning LiDAR on a scripted path through boxes, independent of the simulator."""

    T0, YARD = T0, YARD

    def __init__(self, speed=1.0, turn_deg_s=10.0, mount=(0.1, 0, 0.1, 0, 0, 0), boxes=YARD, rings=24):
        self.speed, self.turn_deg_s, self.boxes = speed, turn_deg_s, boxes
        self.offset, self.turn = np.array(mount[:3], float), Rotation.from_euler("xyz", mount[3:], degrees=True)
        azimuth, elevation = np.meshgrid(np.radians(np.arange(0, 360, 1.0)), np.radians(np.linspace(-21, 21, rings)))
        level = np.cos(elevation)
        self.rays = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1).reshape(-1, 3)
        self.times = azimuth.ravel() / (2 * np.pi) * 0.1

    def body(self, time):
        time = np.asarray(time, float)[..., None]
        return time * (self.speed, 0, 0) + (0, 0, 4), Rotation.from_rotvec(time * (0, 0, np.radians(self.turn_deg_s)))

    def sweep(self, start):
        position, turn = self.body(start + self.times)
        origins, rays = position + turn.apply(self.offset), turn.apply(self.turn.apply(self.rays)) + 1e-12
        ranges = np.full(len(rays), np.inf)
        for box in self.boxes:
            one, other = (box[:, None] - origins) / rays
            enter, leave = np.minimum(one, other).max(axis=1), np.maximum(one, other).min(axis=1)
            ranges = np.minimum(ranges, np.where((enter > 0) & (enter <= leave), enter, np.inf))
        xyz = self.rays * np.where(np.isfinite(ranges), ranges, np.nan)[:, None]
        return np.rec.fromarrays([*xyz.T.astype("f4"), self.times.astype("f4")], names="x,y,z,time")

    def messages(self, scans=6, topic="/points", frame="lidar", poses="odometry", static=True, clock=T0, frames=None):
        """(topic, message, time) in order."""
        (world, body), messages = frames or ("odom", "base_link"), []
        if static:
            messages.append(
                ("/tf_static", build.tf(build.header(T0, body), frame, self.offset, self.turn.as_quat()), T0)
            )
        for time in np.arange(scans * 5 + 1 if poses else 0) * 0.02:
            (position, turn), head = self.body(time), build.header(T0 + time, world)
            kind = build.tf if poses == "tf" else build.odometry
            messages.append((f"/{poses}", kind(head, body, position, turn.as_quat()), T0 + time))
        for start in np.arange(scans) * 0.1:
            messages.append(
                (topic, build.cloud(self.sweep(start), build.header(clock + start, frame)), T0 + start + 0.101)
            )
        return messages

    @staticmethod
    def write(path, messages):
        with write_bag(path) as write:
            for message in sorted(messages, key=lambda message: message[2]):
                write(*message)
        return path

    def bag(self, path, **options):
        return self.write(path, self.messages(**options))

    def off_surface(self, xyz):
        gaps = [np.linalg.norm(xyz - np.clip(xyz, *box), axis=1) for box in self.boxes]
        return np.min(gaps, axis=0)


@pytest.fixture(scope="session")
def scripted():
    return Scripted


@pytest.fixture(scope="session")
def play():
    """Replays a bag with no outputs, and gives the player and its steps."""
    from uav_seg.bags.inputs import choose_inputs
    from uav_seg.bags.reader import Bag
    from uav_seg.cloud.sensors import SENSORS
    from uav_seg.config import Config, MapSettings
    from uav_seg.replay.player import Player

    def play(path, sensors=("os1",), goal=None, prior=None, window_m=(96, 96, 48), model="none", **options):
        inputs, config = choose_inputs(Bag(path), **options), Config(map=MapSettings(window_m=window_m))
        waypoints = None if goal is None else np.array([goal], float)
        player = Player(inputs, config, [SENSORS.get(name) for name in sensors], model, waypoints, prior)
        return player, list(player)

    return play
