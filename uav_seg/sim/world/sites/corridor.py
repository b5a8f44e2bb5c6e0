"""A transmission line through farmland or wooded hills, with other lines beside it and under it."""

import numpy as np

from uav_seg.sim.world.shapes import vectors
from uav_seg.sim.world.sites.plot import Plot, Site, square
from uav_seg.sim.world.structures.design import Design, random_design
from uav_seg.sim.world.structures.lines import Line, route_through
from uav_seg.sim.world.structures.plants import SPECIES, hedge, usual_heights
from uav_seg.sim.world.terrain import heading, hills

_HALF_M, _TERRAIN_HALF_M = 140.0, 260.0


def corridor(rng: np.random.Generator) -> Site:
    open_land = bool(rng.random() < 0.3)
    rugged = not open_land and rng.random() < 0.45
    relief, slope = (
        (rng.uniform(15, 40), rng.uniform(0.1, 0.45)) if rugged else (rng.uniform(1, 12), rng.uniform(0, 0.06))
    )
    cliff = rng.uniform(8, 20) * (rugged and rng.random() < 0.3)
    plot, yaw = Plot(rng, hills(rng, square(_TERRAIN_HALF_M), relief, slope, cliff)), rng.uniform(0, 2 * np.pi)
    design, tower = transmission_design(rng), rng.uniform(-45, 45) * heading(yaw)
    plot.add_line(route_through(rng, tower, yaw, design.span_m, 200.0), design)
    for _ in range(0 if open_land and rng.random() < 0.5 else rng.integers(1, 3)):
        any(_add_neighbour(plot, tower, yaw) for _ in range(3))
    _add_farms(plot, 1 if open_land else int(rng.integers(1, 6)))
    _add_woods(plot, 0.02 if open_land else rng.uniform(0.1, 0.6))
    mission = str(rng.choice(["cross", "follow", "tower"], p=[0.55, 0.3, 0.15]))
    return Site(plot, square(_HALF_M), mission, lambda n: _hazards(rng, plot.lines[0], mission, n), open_land=open_land)


def transmission_design(rng: np.random.Generator) -> Design:
    while (design := random_design(rng)).family == "pole":
        pass
    return design


def _add_neighbour(plot: Plot, tower: np.ndarray, yaw: float) -> bool:
    """A line alongside, a big one across, or poles that pass under the wires near the tower, where they are high."""
    rng, luck, side = plot.rng, plot.rng.random(), plot.rng.choice([-1, 1])
    design = transmission_design(rng) if luck < 0.5 else random_design(rng, "pole")
    if luck < 0.35:
        place = tower + side * rng.uniform(35, 70) * heading(yaw + np.pi / 2) + rng.uniform(-50, 50) * heading(yaw)
    else:
        crossing, yaw = tower + side * rng.uniform(25, 80) * heading(yaw), yaw + rng.uniform(0.8, np.pi - 0.8)
        place = crossing + rng.uniform(0.25, 0.5) * design.span_m * heading(yaw)
    added = plot.add_line(route_through(rng, place, yaw, design.span_m, 200.0), design)
    if added and design.family == "pole":
        plot.add_road(place + 6.0 * heading(yaw + np.pi / 2), yaw, _HALF_M)
    return added


def _add_farms(plot: Plot, count: int) -> None:
    rng = plot.rng
    if not plot.roads:
        plot.add_road(rng.uniform(-60, 60, 2), rng.uniform(0, np.pi), _HALF_M)
    for xy in rng.uniform(-110, 110, (count, 1, 2)):
        if not plot.vacant(xy, 18.0)[0] or np.isfinite(plot.headroom(xy, 28.0)[0]):
            continue
        if rng.random() < 0.3:
            plot.add_building(xy[0], "hall", rng.uniform(0, np.pi), rng.uniform((18, 10, 4), (36, 20, 8)))
        else:
            plot.add_homestead(xy[0], rng.uniform(0, np.pi), rng.uniform(20, 32, 2))
    for first in rng.uniform(-110, 110, (count + 1, 2)):
        plot.parts.append(
            hedge(rng, plot.terrain.height, first, first + rng.uniform(20, 90) * heading(rng.uniform(0, 7)))
        )


def _add_woods(plot: Plot, cover: float) -> None:
    """Patches of trees over that share of the land, a few lone ones, and scrub round the supports."""
    rng = plot.rng
    xy = plot.scatter(square(_HALF_M), 110.0)
    waves = np.sin(xy @ rng.normal(0, 0.03, (2, 5)) + rng.uniform(0, 7, 5)).sum(axis=1)
    xy = xy[(waves > np.quantile(waves, 1 - cover)) | (rng.random(len(xy)) < 0.02)]
    for species, places in zip(rng.choice(SPECIES, 4), np.array_split(xy, 4), strict=True):
        plot.add_trees(places, species, usual_heights(rng, species, len(places)), lobes=14)
    feet = np.concatenate([line.feet[:, :2] for line in plot.lines])
    xy = np.repeat(feet, rng.integers(0, 7, len(feet)), axis=0)
    plot.add_trees(xy + rng.normal(0, 4.0, xy.shape), "bush", rng.uniform(1.0, 5.0, len(xy)), lobes=20)


def _hazards(rng: np.random.Generator, line: Line, mission: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    points = np.concatenate([span[:, :-1].reshape(-1, 3) for span in line.spans])
    steps = np.concatenate([np.diff(span, axis=1).reshape(-1, 3) for span in line.spans])
    to_tower = np.linalg.norm(points[:, None, :2] - line.feet[:, :2], axis=-1).min(axis=1)
    near = (np.abs(points[:, :2]).max(axis=1) < 70.0) & (
        to_tower < {"cross": np.inf, "follow": 50, "tower": 16}[mission]
    )
    chosen = rng.choice(np.flatnonzero(near), count)
    off_line = rng.uniform(
        *{"cross": (0.7, np.pi / 2), "follow": (0.1, 0.35), "tower": (0.4, np.pi / 2)}[mission], count
    )
    headings = np.arctan2(steps[chosen, 1], steps[chosen, 0]) + off_line * rng.choice([-1, 1], count)
    return points[chosen] + vectors(0, 0, rng.uniform(-1.5, 1.5, count)), headings + np.pi * rng.integers(0, 2, count)
