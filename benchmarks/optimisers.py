"""What IGWO-WF adds: against plain GWO, PSO and the polish alone, from the same seeds, in the same time.

    python benchmarks/optimisers.py

Each swarm's iterations are set so that it takes as long as IGWO-WF does on that query. The polish alone gets that time
as extra steps, and stops early when it has converged.
"""

import time
from collections import defaultdict
from itertools import chain

import numpy as np
from planning import world_maps
from scipy.spatial import cKDTree

from uav_seg.errors import PlanningError
from uav_seg.planning.escape import escape
from uav_seg.planning.igwo import Costs, igwo_wf
from uav_seg.planning.planner import warm_up
from uav_seg.planning.polylines import arc_length, resample
from uav_seg.planning.routing import AT_REST, ITERATIONS, POLISH_STEPS, SplineProblem, keeps_slack
from uav_seg.planning.seeding import seed_routes
from uav_seg.planning.space import make_space


def gwo(
    costs_of: Costs, pack: np.ndarray, low: np.ndarray, high: np.ndarray, iterations: int, rng: np.random.Generator
) -> np.ndarray:
    """Mirjalili et al., 2014. Its C multiplies a position, so positions are taken from the best seed."""
    costs = costs_of(pack)
    leaders, leading = pack[costs.argsort()[:3]], np.sort(costs)[:3]
    centre = leaders[0]
    for a in np.linspace(2, 0, iterations, endpoint=False):
        r_a, r_c = rng.random((2, 3, *pack.shape))
        guided = leaders[:, None] - a * (2 * r_a - 1) * np.abs(2 * r_c * (leaders[:, None] - centre) - (pack - centre))
        pack = np.clip(guided.mean(axis=0), low, high)
        costs = np.concatenate([leading, costs_of(pack)])
        leaders, leading = np.vstack([leaders, pack])[costs.argsort()[:3]], np.sort(costs)[:3]
    return leaders[0]


def pso(
    costs_of: Costs, pack: np.ndarray, low: np.ndarray, high: np.ndarray, iterations: int, rng: np.random.Generator
) -> np.ndarray:
    """With Clerc's constriction coefficients."""
    best, best_costs, velocity = pack, costs_of(pack), np.zeros_like(pack)
    for _ in range(iterations):
        own, social = 1.496 * rng.random((2, *pack.shape))
        velocity = 0.7298 * velocity + own * (best - pack) + social * (best[best_costs.argmin()] - pack)
        pack = np.clip(pack + velocity, low, high)
        costs = costs_of(pack)
        best, best_costs = np.where((costs < best_costs)[:, None], pack, best), np.minimum(costs, best_costs)
    return best[best_costs.argmin()]


def hunt(optimiser, problem: SplineProblem, seeds: list[np.ndarray], iterations: int) -> tuple[np.ndarray, float]:
    began, rng = time.process_time(), np.random.default_rng(0)
    wolf = optimiser(problem.costs, problem.pack(seeds, rng), *problem.limits, iterations, rng)
    return wolf, time.process_time() - began


def contestants(problem: SplineProblem, seeds: list[np.ndarray]) -> dict[str, np.ndarray]:
    found = {}
    found["IGWO-WF"], budget = hunt(igwo_wf, problem, seeds, ITERATIONS)
    for name, optimiser in (("GWO", gwo), ("PSO", pso)):
        _, fixed = hunt(optimiser, problem, seeds, 0)
        _, trial = hunt(optimiser, problem, seeds, 20)
        found[name], _ = hunt(optimiser, problem, seeds, max(round(20 * (budget - fixed) / (trial - fixed)), 1))
    found |= {f"{name}, polished": problem.polish(wolf) for name, wolf in found.items()}
    polished = np.array([problem.polish(problem.fit(seed), 3 * POLISH_STEPS) for seed in seeds])
    return found | {
        "shortest seed, polished": polished[0],
        "every seed polished": polished[problem.costs(polished).argmin()],
    }


def main() -> None:
    warm_up()
    rows = defaultdict(list)
    for case in chain(*(world_maps(name, range(21_000, 21_020)) for name in ("city", "corridor", "forest"))):
        space = make_space(case.map.field, np.reshape(case.config.planner.bounds, (2, 3)), 0.3)
        start, goal = (escape(case.map, space, end)[0][-1] for end in case.queries[0].reshape(2, 3))
        try:
            seeds = seed_routes(space, start, goal)
        except PlanningError:
            continue
        problem, tree = SplineProblem.along(space, seeds[0], AT_REST), cKDTree(case.xyz)
        for name, wolf in contestants(problem, seeds).items():
            route = problem.route(wolf)
            length = arc_length(route)[-1]
            bending = (np.diff(resample(route, int(length)), 2, axis=0) ** 2).sum()
            cost = problem.costs(wolf[None])[0]
            rows[name].append((keeps_slack(space, route), cost, length, tree.query(route)[0].min(), bending))
    print("| Method | Clear | Median J | Length, m | Least distance, m | ∫κ² ds, 1/m |")
    print("| --- " * 6 + "|")
    for name, values in rows.items():
        clear, _, *means = np.mean(values, axis=0)
        means.insert(0, np.median(values, axis=0)[1])
        print(f"| {name} | {clear * len(values):.0f} of {len(values)} |", " | ".join(f"{x:.2f}" for x in means), "|")


if __name__ == "__main__":
    main()
