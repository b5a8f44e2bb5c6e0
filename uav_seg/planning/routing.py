"""Seeds → IGWO-WF → polish: the shape of a route, before it has times."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uav_seg.planning.cost import Weights, make_weights, pack_costs
from uav_seg.planning.igwo import igwo_wf
from uav_seg.planning.polish import polish
from uav_seg.planning.polylines import arc_length, resample, spline_points, subdivide
from uav_seg.planning.space import Space, slack_along

WOLVES = 12
ITERATIONS = 10
CONTROL_SPACING_CELLS = 4.0
SETTLE_STEPS = 20  # so that a seed is judged by its way round, not by the corners that its spline cuts
POLISH_STEPS = 120
AT_REST = np.zeros(3)


@dataclass(frozen=True)
class SplineProblem:
    """The cost of splines with one number of control points between two fixed ends. A wolf is the inner points."""

    space: Space
    weights: Weights
    ends: np.ndarray  # (2, 3)
    count: int

    @classmethod
    def along(cls, space: Space, route: np.ndarray, momentum: np.ndarray, fineness: int = 1) -> "SplineProblem":
        length = max(arc_length(route)[-1], 1e-6)
        count = max(4, int(fineness * length / (CONTROL_SPACING_CELLS * space.voxel)) + 2)
        return cls(space, make_weights(space, length / (count - 1), momentum), route[[0, -1]], count)

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        return np.tile(self.space.low, self.count - 2), np.tile(self.space.high, self.count - 2)

    def controls(self, pack: np.ndarray) -> np.ndarray:
        controls = np.empty((len(pack), self.count, 3))
        controls[:, [0, -1]], controls[:, 1:-1] = self.ends, pack.reshape(len(pack), -1, 3)
        return controls

    def costs(self, pack: np.ndarray) -> np.ndarray:
        return pack_costs(self.space, self.weights, self.controls(pack))

    def fit(self, route: np.ndarray) -> np.ndarray:
        return resample(route, self.count)[1:-1].ravel()

    def polish(self, wolf: np.ndarray, steps: int = POLISH_STEPS) -> np.ndarray:
        return polish(self.space, self.weights, self.controls(wolf[None])[0], steps)[1:-1].ravel()

    def route(self, wolf: np.ndarray) -> np.ndarray:
        return spline_points(self.controls(wolf[None])[0], 2 * len(self.weights.basis))

    def pack(self, seeds: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """The seeds themselves, and copies of them bowed a little at random."""
        settled = np.array([self.polish(self.fit(seed), SETTLE_STEPS) for seed in seeds])
        waves = np.sin(np.pi * np.outer(np.linspace(0, 1, self.count)[1:-1], np.arange(1, 5)))
        bows = (waves @ rng.normal(0, self.space.voxel / 2, (WOLVES, 4, 3))).reshape(WOLVES, -1)
        bows[: len(seeds)] = 0
        return np.clip(settled[np.arange(WOLVES) % len(seeds)] + bows, *self.limits)


def candidate_routes(
    space: Space, seeds: list[np.ndarray], rng: np.random.Generator, momentum: np.ndarray = AT_REST
) -> Iterator[np.ndarray]:
    """Routes that the field finds clear, best first. Later ones, made on demand, follow tight passages more closely."""
    problem = SplineProblem.along(space, seeds[0], momentum)
    alpha = igwo_wf(problem.costs, problem.pack(seeds, rng), *problem.limits, ITERATIONS, rng)
    route = problem.route(problem.polish(alpha))
    if keeps_slack(space, route):
        yield route
    for guide, fineness in ((route, 2), (seeds[0], 2), (seeds[0], 4)):
        route = smooth(space, guide, momentum, fineness)
        if keeps_slack(space, route):
            yield route
    for seed in seeds:
        yield subdivide(seed, space.voxel / 2)


def smooth(space: Space, route: np.ndarray, momentum: np.ndarray, fineness: int = 1) -> np.ndarray:
    """The nearest local optimum: gradient steps alone, with no search and no pack."""
    problem = SplineProblem.along(space, route, momentum, fineness)
    return problem.route(problem.polish(problem.fit(route)))


def keeps_slack(space: Space, route: np.ndarray, wanted: float = 0.0) -> bool:
    """Ends that have less than the wanted slack excuse their own surroundings."""
    slack = slack_along(space, route)
    if slack.min() >= wanted:
        return True
    arc, near = arc_length(route), 4 * space.voxel
    allowed = np.minimum(np.where(arc < near, slack[0], wanted), np.where(arc > arc[-1] - near, slack[-1], wanted))
    return bool((slack >= np.minimum(allowed - space.least_slack / 4, wanted)).all())
