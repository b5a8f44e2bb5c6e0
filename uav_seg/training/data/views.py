"""Simulated worlds as the flight code's segmenter is given them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.scan import Scan
from uav_seg.segmentation.recent import RecentPoints
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.rays.patterns import PATTERNS
from uav_seg.sim.world.model import World

LEAST_CLEARANCE_M = 1.0

Route = Callable[[np.random.Generator, World, np.ndarray], np.ndarray]  # the sensor's positions at the given times


@dataclass(frozen=True)
class View:
    xyz: np.ndarray  # (N, 3)
    fine: np.ndarray  # (N,) uint8, the true Fine
    origin: np.ndarray  # (3,) the sensor's latest position


def drone_views(
    rng: np.random.Generator, world: World, after: Sequence[int] | None = None, route: Route | None = None
) -> list[View]:
    """A short flight with some LiDAR, and its recent points `after` each number of sweeps.

    By default that is after the first sweeps, after a second, and once the window is full.
    """
    lidar = Lidar(str(rng.choice(sorted(PATTERNS))), int(rng.integers(2**31)))
    recent = RecentPoints()
    count = max(after) if after else round(recent.window_s / lidar.period_s)
    route = route or (_take_off if world.starts_on_ground and rng.random() < 0.25 else _fly_past)
    path = route(rng, world, lidar.period_s * np.arange(count + 1))
    attitudes = _attitudes(rng, path)
    pose_error = rng.uniform(0, (0.05, 0.005)) * rng.random()  # metres and radians
    xyz, fine, views = [], [], []
    after = after or (int(rng.integers(1, 4)), int(rng.integers(7, 17)), count)
    for n in range(count):
        poses = np.tile(np.eye(4), (2, 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = attitudes[n], path[n : n + 2]
        sweep = lidar.sweep(world, n * lidar.period_s, poses)
        hit = np.flatnonzero(np.isfinite(sweep.xyz[:, 0]))
        believed = Rotation.from_rotvec(rng.normal(0, pose_error[1], 3)).as_matrix() @ attitudes[n]
        moved = np.outer(sweep.time[hit] / lidar.period_s, path[n + 1] - path[n])
        xyz.append(sweep.xyz.take(hit, axis=0) @ believed.T + moved + (path[n] + rng.normal(0, pose_error[0], 3)))
        fine.append(sweep.fine[hit])
        recent.add(Scan((n + 1) * lidar.period_s, xyz[-1], path[n + 1], believed))
        if n + 1 in after and len(kept := recent.xyz()):
            views.append(View(kept, _classes_of(kept, xyz, fine), path[n + 1]))
    return views


def _take_off(rng: np.random.Generator, world: World, times: np.ndarray) -> np.ndarray:
    climbed = rng.uniform(0.3, 1.0) * (times - rng.uniform(0.5, 3.0)).clip(0) ** 2
    return world.start + np.outer(climbed, (0, 0, 1)) + (0, 0, 0.1)


def _fly_past(rng: np.random.Generator, world: World, times: np.ndarray) -> np.ndarray:
    """A straight leg clear of everything: beside a wire or a tower, or anywhere at a drone's usual heights."""
    shapes = world.shapes.within(world.bounds)
    for _ in range(100):
        sights = shapes.a[shapes.label == rng.choice([Label.WIRE, Label.TOWER])]
        if len(sights) and rng.random() < 0.6:
            middle = sights[rng.integers(len(sights))] + rng.normal(0, (12, 12, 6))
        else:
            middle = rng.uniform(*world.bounds)
            middle[2] = world.terrain.height(middle[:2]) + np.exp(rng.uniform(np.log(1.5), np.log(50)))
        direction = rng.normal(0, (1, 1, 0.15))
        velocity = direction / np.linalg.norm(direction) * max(rng.uniform(-1, 8), 0)
        path = middle + np.outer(times - times.mean(), velocity)
        if world.distances(path, times)[0].min() > LEAST_CLEARANCE_M:
            return path
    return _take_off(rng, world, times)


def _attitudes(rng: np.random.Generator, path: np.ndarray) -> np.ndarray:
    """(K, 3, 3): facing ahead, leaning and swaying, and sometimes with the sensor mounted at a tilt."""
    ahead = path[-1] - path[0]
    yaw = np.arctan2(ahead[1], ahead[0]) if ahead[:2].any() else rng.uniform(0, 2 * np.pi)
    tilt = rng.uniform(0, 0.7) * (rng.random() < 0.15)
    flying = ahead[:2].any() | (path[:, 2:] != path[0, 2])
    sway = np.cumsum(rng.normal(0, 0.03 * rng.random(), (len(path), 3)) * flying, axis=0)
    return Rotation.from_euler("ZYX", (yaw, tilt, 0) + rng.normal(0, 0.07, 3) * flying[0] + sway).as_matrix()


def _classes_of(kept: np.ndarray, xyz: list[np.ndarray], fine: list[np.ndarray]) -> np.ndarray:
    """The kept points are exact copies, and noise makes x unique among them."""
    x = np.concatenate([points[:, 0] for points in xyz])
    order = np.argsort(x)
    return np.concatenate(fine)[order[np.searchsorted(x[order], kept[:, 0])]]
