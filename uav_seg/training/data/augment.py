"""Changes to a crop that leave its labels true, so that the network meets other land and other scanners."""

import numpy as np

from uav_seg.cloud.fine_classes import Fine
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.sim.world.terrain import heading
from uav_seg.training.data.scenes import INSULATOR, POWER, TOWER, VEGETATION, Points


def thinned(rng: np.random.Generator, points: Points, share: float) -> Points:
    return points if share >= 1 else points[rng.random(len(points), np.float32) < share]


def patchy(rng: np.random.Generator, points: Points) -> Points:
    """Density that changes from place to place, as under overlapping strips, on dark roofs and along faint wires."""
    waves = np.sin(points.xyz @ rng.normal(0, 0.5 * rng.random(), (3, 2)).astype(np.float32) + 7 * rng.random())
    return points[rng.random(len(points), np.float32) < np.exp(rng.uniform(0.3, 1.8) * (waves.sum(axis=1) - 0.5))]


def sliver(rng: np.random.Generator, points: Points) -> Points:
    """What is left along the edge of a tile or a survey, where a strip of roof or ground is as thin as a bundle."""
    across = (points.xyz[:, :2] - points.xyz[rng.integers(len(points)), :2]) @ heading(rng.uniform(0, np.pi))
    return points[np.abs(across) < np.exp(rng.uniform(np.log(0.2), np.log(2.5)))]


def reshaped(rng: np.random.Generator, points: Points) -> Points:
    """Turned, mirrored, scaled, stretched, and put on a slope or a hill. Upright things stay upright."""
    angle, mirror, scale = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1]), np.exp(rng.uniform(-0.25, 0.25))
    mirror = mirror * np.exp(rng.normal(0, 0.08))
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    slope = rng.uniform(-0.35, 0.35, 2) * rng.random() * (rng.random() < 0.4)
    matrix = [[cos, sin, slope[0]], [-mirror * sin, mirror * cos, slope[1]], [0, 0, scale * rng.uniform(0.85, 1.18)]]
    xyz = points.xyz @ np.array(matrix, np.float32)
    if rng.random() < 0.2:
        wave = rng.normal(0, 0.08, (2, 3)).astype(np.float32)
        xyz[:, 2] += np.sin(xyz[:, :2] @ wave + rng.random(3, np.float32) * 7) @ rng.random(3, np.float32) * 1.5
    xyz += rng.random(3, np.float32) * 16  # anywhere within the pyramid's cells
    return Points(xyz, points.targets)


def blurred(rng: np.random.Generator, points: Points) -> Points:
    """Range noise, and now and then two flight strips that do not quite meet."""
    xyz = points.xyz
    if rng.random() < 0.5:
        xyz = xyz + (rng.random(xyz.shape, np.float32) - 0.5) * np.float32(0.2 * rng.random() ** 2)
    if rng.random() < 0.15:
        second_strip = rng.random((len(xyz), 1), np.float32) < 0.5
        xyz = xyz + second_strip * rng.normal(0, (0.12, 0.12, 0.06)).astype(np.float32)
    return Points(xyz, points.targets)


def with_strays(rng: np.random.Generator, points: Points) -> Points:
    """False returns, under the ground and in the air."""
    count = 1 + int(min(60, len(points) / 100) * rng.random() ** 2)
    xyz = points.xyz[rng.integers(len(points), size=count)] + rng.normal(0, 1.0, (count, 3))
    if rng.random() < 0.7:
        xyz[:, 2] -= rng.exponential(rng.choice([1.0, 4.0, 20.0]), count)
    else:
        xyz += rng.normal((0, 0, 15), (4, 4, 10), (count, 3))
    return points + Points.of(xyz, np.full(count, Fine.STRAY))


def canopy_only(rng: np.random.Generator, points: Points) -> Points:
    """As a scanner that keeps first returns sees trees in full leaf: almost nothing beneath their tops."""
    top = highest_in_column(points, points.only(VEGETATION), rng.uniform(0.5, 1.0))
    hidden = (points.xyz[:, 2] < top - rng.uniform(0.4, 2.0)) & (points.targets & POWER == 0)
    return points[~hidden | (rng.random(len(points), np.float32) < 0.15 * rng.random() ** 3)]


def with_hole(rng: np.random.Generator, points: Points) -> Points:
    """Water, which returns nothing from under a line, or land that was not scanned."""
    away = (points.xyz[:, :2] - points.xyz[rng.integers(len(points)), :2]) @ rng.normal(0, 0.12, (2, 2))
    outside = np.einsum("ij,ij->i", away, away) > 1
    return points[outside | (points.targets & POWER != 0)]


def cut_out(rng: np.random.Generator, points: Points) -> Points:
    """The line alone, with its wires perhaps cut short and its feet lost in the undergrowth."""
    points = points[points.only(POWER)]
    if not len(points):
        return points
    near = np.hypot(points.xyz[:, 0], points.xyz[:, 1]) < rng.uniform(6, 40)
    high = points.xyz[:, 2] > points.xyz[:, 2].min() + rng.uniform(-4, 6)
    points = points[(near | points.only(TOWER | INSULATOR)) & high]
    scatter_m = 0.1 * rng.random() ** 3  # the cheapest drone scanners draw a wire as thick as an arm
    xyz = points.xyz + scatter_m * rng.standard_normal(points.xyz.shape, np.float32)
    return Points(xyz * np.float32(np.exp(rng.normal(0, 0.12))), points.targets)


def highest_in_column(points: Points, among: np.ndarray, width_m: float) -> np.ndarray:
    """(N,): the height of the highest of the points `among` in each point's column, or -inf."""
    columns, column_of_point = voxelise(points.xyz * (1, 1, 0), width_m)
    top = np.full(len(columns), -np.inf, np.float32)
    np.maximum.at(top, column_of_point[among], points.xyz[among, 2])
    return top[column_of_point]
