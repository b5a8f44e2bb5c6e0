"""Parallel lines on long spans over hills, in a lane cut through conifers. It is for surveys, not for flights."""

from dataclasses import replace

import numpy as np

from uav_seg.sim.world.sites.corridor import transmission_design
from uav_seg.sim.world.sites.plot import Plot
from uav_seg.sim.world.structures.design import Design
from uav_seg.sim.world.structures.plants import Species, usual_heights
from uav_seg.sim.world.terrain import hills

_HALF_WIDTH_M = 100.0
_LEAST_CLEARANCE_M = 8.0
_LANE_M = 14.0  # beside the outer wires


def right_of_way(rng: np.random.Generator) -> tuple[Plot, np.ndarray]:
    """The plot, and the (2, 2) region along x in which it is complete. Each line has two or three towers there."""
    while True:
        design = _long_span_design(rng)
        region = np.outer((-1, 1), (1.1 * design.span_m, _HALF_WIDTH_M))
        land = region + np.outer((-1, 1), (1.5 * design.span_m, 60.0))
        plot = Plot(rng, hills(rng, land, rng.uniform(10, 45), rng.uniform(0, 0.25)))
        stations = design.span_m * (np.arange(-2, 3) + rng.uniform(-0.08, 0.08, 5) + rng.uniform(-0.3, 0.3))
        skew, apart = rng.uniform(-0.015, 0.015), rng.uniform(45, 70)
        for side in (-0.5, 0.5):
            x = stations + rng.uniform(-40, 40, len(stations))
            plot.add_line(np.column_stack([x, side * apart + skew * x]), design)
        phases = np.concatenate([span.reshape(-1, 3) for line in plot.lines for span in line.spans])
        if len(plot.lines) == 2 and (phases[:, 2] - plot.terrain.height(phases[:, :2])).min() > _LEAST_CLEARANCE_M:
            break
    xy = plot.scatter(region, 120.0)
    xy = xy[np.isinf(plot.headroom(xy, _LANE_M)) | (rng.random(len(xy)) < 0.05)]
    species: tuple[Species, ...] = ("spruce", "spruce", "conifer")
    for kind, places in zip(species, np.array_split(xy, len(species)), strict=True):
        plot.add_trees(places, kind, usual_heights(rng, kind, len(places)), lobes=12)
    return plot, region


def _long_span_design(rng: np.random.Generator) -> Design:
    while (design := transmission_design(rng)).string_m < 3.0:
        pass
    span = rng.uniform(400, 700)
    return replace(design, span_m=span, catenary_m=rng.uniform(2.8, 3.6) * span)
