"""Mixed woodland with glades, undergrowth, a track and sometimes a line of poles."""

import numpy as np

from uav_seg.sim.world.shapes import vectors
from uav_seg.sim.world.sites.plot import Plot, Site, square
from uav_seg.sim.world.structures.design import random_design
from uav_seg.sim.world.structures.lines import route_through
from uav_seg.sim.world.structures.plants import Species
from uav_seg.sim.world.terrain import heading, hills, on_ground

_HALF_M = 110.0


def forest(rng: np.random.Generator) -> Site:
    plot = Plot(rng, hills(rng, square(200.0), rng.uniform(3, 22), rng.uniform(0, 0.5) ** 2))
    track, yaw = rng.uniform(-50, 50, 2), rng.uniform(0, np.pi)
    plot.add_road(track, yaw, _HALF_M)
    if rng.random() < 0.25:
        design = random_design(rng, "pole")
        plot.add_line(route_through(rng, track + 4.5 * heading(yaw + np.pi / 2), yaw, design.span_m, 130.0), design)

    xy = plot.scatter(square(_HALF_M), rng.uniform(70, 170))
    glades = rng.uniform(-_HALF_M, _HALF_M, (5, 2))
    xy = xy[(np.linalg.norm(xy[:, None] - glades, axis=-1) > rng.uniform(6, 14, len(glades))).all(axis=1)]
    species: tuple[Species, ...] = ("broadleaf", "conifer", "pine", "bare", "dense", "poplar")
    cuts = (np.cumsum(rng.dirichlet([2.0, 1.5, 1.5, 1.0, 0.4, 0.3]))[:-1] * len(xy)).astype(int)
    canopy = rng.uniform(17, 28)
    for kind, places in zip(species, np.split(xy, cuts), strict=True):
        heights = canopy * (1.15 - 0.8 * rng.random(len(places)) ** 2) * (0.6 if kind == "dense" else 1.0)
        plot.add_trees(places, kind, heights, lobes=12, spread=0.75)  # trees in a stand are slimmer than in the open
    scrub = plot.scatter(square(_HALF_M), rng.uniform(10, 60))
    plot.add_trees(scrub, "bush", rng.uniform(0.8, 3.0, len(scrub)), lobes=8)

    def hazards(count: int) -> tuple[np.ndarray, np.ndarray]:
        feet = on_ground(plot.terrain.height, rng.uniform(-25, 25, (count, 2)))
        return feet + vectors(0, 0, rng.uniform(3, 11, count)), rng.uniform(0, 2 * np.pi, count)

    return Site(plot, square(_HALF_M), "trees", hazards, highest_m=0.55 * canopy, low_ceiling=True)
