"""Real crowns from one survey, planted in another. Few real files show trees and hedges hard against roofs."""

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.sim.world.terrain import heading
from uav_seg.training.data.augment import highest_in_column, thinned
from uav_seg.training.data.scenes import BUILDING, GROUND, VEGETATION, Points, Scene


def with_plants(rng: np.random.Generator, points: Points, density: float, donor: Scene) -> Points:
    """`density` is the crop's, in points a square metre."""
    ground, roofs = points.xyz[points.only(GROUND)], points.xyz[points.only(BUILDING)]
    if not len(ground):
        return points
    plants = points[np.zeros(0, int)]
    for _ in range(rng.integers(1, 6)):
        feet = ground[rng.integers(len(ground), size=12)]
        if len(roofs) and rng.random() < 0.7:  # the nearest to some roof comes first
            feet = feet[np.argsort(np.linalg.norm(feet - roofs[rng.integers(len(roofs))], axis=1))]
        plant = (_trees if rng.random() < 0.55 else _thicket)(rng, donor, density / donor.points_per_m2)
        plants += Points((plant.xyz + feet[0]).astype(np.float32), plant.targets)
    both = points + plants
    planted = np.arange(len(both)) >= len(points)
    under_roof = planted & (both.xyz[:, 2] < highest_in_column(both, both.only(BUILDING), 1.0) + 0.2)
    shaded = ~planted & (both.xyz[:, 2] < highest_in_column(both, planted & ~under_roof, 0.7))
    hidden = min(rng.uniform(0.4, 1.25), 1.0)
    return both[~under_roof & ~(shaded & (rng.random(len(both), np.float32) < hidden))]


def _trees(rng: np.random.Generator, donor: Scene, share: float) -> Points:
    radius, scale = rng.uniform(2, 7), rng.uniform(0.45, 1.1)
    stand = donor.square(donor.pick(rng, Label.VEGETATION), 2 * radius)
    soil = np.percentile(stand.xyz[:, 2], 2)
    stand = stand[stand.only(VEGETATION) & (np.hypot(stand.xyz[:, 0], stand.xyz[:, 1]) < radius)]
    stand = thinned(rng, stand, scale**2 * rng.uniform(0.4, 2.0) * share)
    return Points((stand.xyz - (0, 0, soil)) * scale, stand.targets)


def _thicket(rng: np.random.Generator, donor: Scene, share: float) -> Points:
    """A canopy pressed almost as flat as a roof, and cut to a hedge or to a mound of evergreens."""
    hedge = rng.random() < 0.55
    half = rng.uniform((3, 0.5), (12, 2.2)) if hedge else rng.uniform(1.5, 6.0) * rng.uniform(0.7, 1.0, 2)
    stand = donor.square(donor.pick(rng, Label.VEGETATION), 2 * half.max())
    yaw = rng.uniform(0, np.pi)
    out = np.abs(stand.xyz[:, :2] @ heading([yaw, yaw + np.pi / 2]).T / half)
    out = out.max(axis=1) if hedge else np.hypot(*out.T)  # 0 in the middle and 1 at the edge
    inside = stand.only(VEGETATION) & (out < 1)
    stand, out = stand[inside], out[inside]
    top = rng.uniform(1.3, 6.0) if hedge else rng.uniform(2.5, 12.0)
    z = stand.xyz[:, 2] - np.percentile(stand.xyz[:, 2], 85)
    z = z * rng.uniform(0.15, 0.7) / max(z.std(), 0.5) + rng.normal(0, 0.06, len(z))
    z += top * (1 - rng.uniform(0.0, 0.6) * out ** (6 if hedge else 3))
    stand = Points(np.column_stack([stand.xyz[:, :2], z]), stand.targets)[z > 0.5]
    return thinned(rng, stand, rng.uniform(0.6, 1.5) * share)
