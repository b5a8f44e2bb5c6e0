"""Streets on a grid, with poles along some: a city of blocks, or a suburb of houses, gardens and halls."""

from itertools import pairwise, product

import numpy as np

from uav_seg.sim.world.shapes import vectors
from uav_seg.sim.world.sites.plot import Plot, Site, square
from uav_seg.sim.world.structures.buildings import random_size
from uav_seg.sim.world.structures.design import random_design
from uav_seg.sim.world.structures.plants import SPECIES, Species, usual_heights
from uav_seg.sim.world.structures.traffic import parked, street_lamp
from uav_seg.sim.world.terrain import heading, hills, on_ground

_HALF_M = 50.0
_BUILT_HALF_M = 72.0  # the grid is turned, so it must reach the cube's corners


def city(rng: np.random.Generator) -> Site:
    return _town(rng, block_m=(34, 46), tall_share=0.75, trees_per_hectare=rng.uniform(10, 40), flown_m=(5, 30))


def suburb(rng: np.random.Generator) -> Site:
    return _town(rng, block_m=(48, 75), tall_share=0.04, trees_per_hectare=rng.uniform(40, 170), flown_m=(4, 12))


def _town(
    rng: np.random.Generator,
    block_m: tuple[float, float],
    tall_share: float,
    trees_per_hectare: float,
    flown_m: tuple[float, float],
) -> Site:
    plot, yaw = Plot(rng, hills(rng, square(180.0), rng.uniform(1, 10), rng.uniform(0, 0.35) ** 2)), rng.uniform(0, 7)
    axes, width = heading([yaw, yaw + np.pi / 2]), rng.uniform(11, 16)
    streets = [_street_offsets(rng, block_m) for _ in axes]
    for along, offsets in enumerate(streets[::-1]):
        inner = offsets[np.abs(offsets) < _HALF_M]
        wired = rng.choice(inner) if along == 0 or rng.random() < 0.5 else None
        for offset in inner:
            _add_street(plot, offset * axes[1 - along], yaw + along * np.pi / 2, width, offset == wired)
    for xs, ys in product(*map(pairwise, streets)):
        centre, size = np.mean([xs, ys], axis=1) @ axes, np.diff([xs, ys])[:, 0] - width
        if np.abs(centre).max() < _BUILT_HALF_M + 10:
            _add_block(plot, centre, yaw, size, tall_share)
    xy = plot.scatter(square(_BUILT_HALF_M), trees_per_hectare)
    kinds: list[Species] = ["dense", "broadleaf", "bush", *rng.choice(SPECIES, 2)]
    for species, places in zip(kinds, np.array_split(xy, len(kinds)), strict=True):
        plot.add_trees(places, species, usual_heights(rng, species, len(places)) * rng.uniform(0.6, 1.0), lobes=24)

    def hazards(count: int) -> tuple[np.ndarray, np.ndarray]:
        feet = on_ground(plot.terrain.height, rng.uniform(-25, 25, (count, 2)))
        return feet + vectors(0, 0, rng.uniform(*flown_m, count)), rng.uniform(0, 2 * np.pi, count)

    return Site(plot, square(_HALF_M), "buildings", hazards, highest_m=flown_m[1] + 10, cube=True)


def _street_offsets(rng: np.random.Generator, block_m: tuple[float, float]) -> np.ndarray:
    offsets = np.cumsum(rng.uniform(*block_m, 7))
    return offsets - offsets[3] + rng.uniform(-0.5, 0.5) * block_m[0]


def _add_street(plot: Plot, middle: np.ndarray, yaw: float, width: float, wired: bool) -> None:
    rng, ground, (along, across) = plot.rng, plot.terrain.height, heading([yaw, yaw + np.pi / 2])
    plot.add_road(middle, yaw, _BUILT_HALF_M)
    kerb = middle + (width / 2 - 1.5) * across
    for _ in range(3 * wired):
        design = random_design(rng, "pole")
        stops = (np.arange(-3, 3) + rng.random()) * min(design.span_m, 45.0)
        if plot.add_line(kerb + np.outer(stops, along), design):
            break
    else:
        stops = np.arange(rng.uniform(0, 25) - _BUILT_HALF_M, _BUILT_HALF_M, 30.0)
        plot.parts += [street_lamp(rng, ground, kerb + stop * along, yaw - np.pi / 2) for stop in stops]
    bays = np.arange(-_BUILT_HALF_M, _BUILT_HALF_M, 9.0)
    plot.parts += [
        parked(rng, ground, middle + bay * along - 3.6 * across, yaw) for bay in bays[rng.random(len(bays)) < 0.3]
    ]


def _add_block(plot: Plot, centre: np.ndarray, yaw: float, size: np.ndarray, tall_share: float) -> None:
    rng, axes = plot.rng, heading([yaw, yaw + np.pi / 2])
    if rng.random() < tall_share:
        plan = np.minimum(size * rng.uniform(0.6, 0.97, 2), 40.0)
        plot.add_building(centre, "block", yaw, np.append(plan, random_size(rng, "block")[2]))
    elif rng.random() < 0.2:
        plot.add_building(centre, "hall", yaw, np.append(size * rng.uniform(0.6, 0.95, 2), random_size(rng, "hall")[2]))
    else:
        counts = np.maximum(np.round(size / (rng.uniform(13, 24), rng.uniform(19, 28))), 1).astype(int)
        for cell in np.indices(tuple(counts)).reshape(2, -1).T:
            plot.add_homestead(centre + (((cell + 0.5) / counts - 0.5) * size) @ axes, yaw, size / counts)
