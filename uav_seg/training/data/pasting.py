"""Generated lines, houses and trees, set in real terrain or alone."""

from dataclasses import replace
from typing import Literal

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.segmentation.las_codes import height_above
from uav_seg.sim.rays.beams import Beam
from uav_seg.sim.survey import AIRCRAFT, DRONE, Scanner, shadowed, survey_shapes
from uav_seg.sim.world.shapes import Shapes, join
from uav_seg.sim.world.structures.buildings import Use, building, random_size
from uav_seg.sim.world.structures.design import random_design
from uav_seg.sim.world.structures.lines import power_line, route_through
from uav_seg.sim.world.structures.plants import hedge, trees
from uav_seg.sim.world.structures.traffic import fence, parked, street_lamp
from uav_seg.sim.world.terrain import Ground, Terrain, heading, hills
from uav_seg.training.data.augment import highest_in_column, thinned
from uav_seg.training.data.clutter import clutter, line_fittings
from uav_seg.training.data.scenes import BUILDING, GROUND, POWER, Points, Scene

SIDE_M = 80.0
MOST_POINTS_PER_M2 = 30.0


def pasted_scene(rng: np.random.Generator, hosts: list[Scene]) -> Scene:
    """A piece of a real survey with a line over it, gardens in it, or both."""
    weights = np.array([min(host.points_per_m2, 4.0) for host in hosts])
    host = hosts[rng.choice(len(hosts), p=weights / weights.sum())]
    density = min(host.points_per_m2, MOST_POINTS_PER_M2)
    centre = host.pick(rng, Label.GROUND)
    land = thinned(rng, host.square(centre, SIDE_M), density / host.points_per_m2)
    ground = _terrain_under(land).height
    gardens = rng.random() < 0.6
    if gardens:
        shapes = _gardens(rng, ground)
        land = land[~shadowed(shapes, land.xyz.astype(float), _seed(rng))] + _on(
            land, _scan(rng, shapes, ground, density)
        )
    if not gardens or rng.random() < 0.3:
        line = _line(rng, ground, "pole" if gardens and rng.random() < 0.7 else None)
        land += _on(land, _scan(rng, line, ground, density * np.exp(rng.uniform(-0.7, 1.0))))
    return Scene.of(land)


def tower_scene(rng: np.random.Generator) -> Scene:
    """One support and its wires, from a few points to a drone's dense scan, on a wooded hill or on open land."""
    region = _square(56.0)
    terrain = hills(rng, _square(900.0), rng.uniform(0, 40) * rng.random(), 0.7 * rng.random() ** 3)
    density = np.exp(rng.uniform(np.log(12), np.log(300)))
    line = _scan(rng, _line(rng, terrain.height), terrain.height, density, 56.0, DRONE if density > 40 else AIRCRAFT)
    wood = trees(rng, terrain.height, rng.uniform(region[0], region[1], (int(50 * rng.random() ** 2), 2)), lobes=12)
    xyz, _, fine = survey_shapes(wood, region, min(density, rng.uniform(4, 16)), _seed(rng), terrain)
    return Scene.of(line + Points.of(xyz, fine))


def random_scanner(rng: np.random.Generator, scanner: Scanner) -> Scanner:
    wider, keener = np.exp(rng.uniform((-0.7, -0.2), (0.9, 0.8)))
    beam = Beam(scanner.beam.exit_m, wider * scanner.beam.divergence_rad, keener * scanner.beam.dark_range_m)
    angle = scanner.max_angle_deg * rng.uniform(0.4, 1.2)
    passes = int(rng.integers(1, scanner.passes + 1)) + (scanner.passes > 3)
    return replace(scanner, beam=beam, max_angle_deg=angle, passes=passes, range_noise_m=rng.uniform(0.01, 0.05))


def _line(rng: np.random.Generator, ground: Ground, family: Literal["pole"] | None = None) -> Shapes:
    design = random_design(rng, family)
    route = route_through(rng, rng.uniform(-6, 6, 2), rng.uniform(0, np.pi), design.span_m, 70.0)
    shapes = power_line(rng, ground, route, design).shapes
    return join([shapes, line_fittings(rng, shapes.within(_square(SIDE_M)))])


def _gardens(rng: np.random.Generator, ground: Ground) -> Shapes:
    """Buildings with trees and hedges hard against them, where labels go wrong most."""
    parts, yaw = [], rng.uniform(0, np.pi)
    axes = heading(yaw + np.array([0, np.pi / 2]))
    plots = (np.indices((4, 4)).reshape(2, -1).T - 1.5) * rng.uniform(17, 25) @ axes
    if rng.random() < 0.2:
        large: Use = "hall" if rng.random() < 0.7 else "block"
        size = random_size(rng, large)
        parts.append(building(rng, ground, (0, 0), large, yaw, size))
        plots = plots[(np.abs(plots @ axes.T) > size[:2] / 2 + 3).any(axis=1)]
    leafy = rng.uniform(0.5, 4)
    for plot in plots[rng.random(len(plots)) < rng.uniform(0.4, 1)] + rng.uniform(-3, 3, 2):
        use: Use = "house" if rng.random() < 0.8 else "shed"
        size = random_size(rng, use)
        parts.append(building(rng, ground, plot, use, yaw + rng.normal(0, 0.1), size))
        beside = plot + (heading(rng.uniform(0, 2 * np.pi, 8)) * (0.6 * size[:2] + rng.uniform(0, 5, (8, 1)))) @ axes
        parts.append(trees(rng, ground, beside[: min(rng.poisson(leafy), 5)], "dense" if rng.random() < 0.4 else None))
        along = rng.uniform(4, 12) * axes[rng.integers(2)]
        parts.append((hedge if rng.random() < 0.75 else fence)(rng, ground, beside[5] - along, beside[5] + along))
        if rng.random() < 0.4:
            parts.append(building(rng, ground, beside[6], "shed", yaw))
        if rng.random() < 0.5:
            parts.append((parked if rng.random() < 0.7 else street_lamp)(rng, ground, beside[7], yaw))
    return join([*parts, clutter(rng, ground, rng.uniform(-40, 40, (rng.integers(15), 2)))])


def _scan(
    rng: np.random.Generator,
    shapes: Shapes,
    ground: Ground,
    density: float,
    side_m: float = SIDE_M,
    scanner: Scanner = AIRCRAFT,
) -> Points:
    region = _square(side_m)
    xyz, _, fine = survey_shapes(shapes.within(region), region, density, _seed(rng), None, random_scanner(rng, scanner))
    return Points.of(xyz, fine)[xyz[:, 2] > ground(xyz[:, :2])]


def _on(land: Points, added: Points) -> Points:
    """Those added points that are not inside a building and, but for a line, not beyond the land's edge."""
    both = land + added
    covered = np.isfinite(highest_in_column(both, np.arange(len(both)) < len(land), 4.0))
    indoors = both.xyz[:, 2] < highest_in_column(both, both.only(BUILDING) & (np.arange(len(both)) < len(land)), 1.0)
    return added[((covered | both.only(POWER)) & ~indoors)[len(land) :]]


def _terrain_under(land: Points) -> Terrain:
    count = int(SIDE_M / 2) + 1
    nodes = np.pad(np.indices((count, count)).reshape(2, -1).T * 2.0 - SIDE_M / 2, ((0, 0), (0, 1)))
    soil = land.xyz[land.targets & GROUND != 0]
    heights = -height_above(nodes, soil) if len(soil) else np.zeros(len(nodes))
    return Terrain(nodes[0, :2], 2.0, heights.reshape(count, count))


def _square(side_m: float) -> np.ndarray:
    return np.array([[-1, -1], [1, 1]]) * side_m / 2


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
