"""IGWO-WF: the improved grey wolf optimiser with weighting functions. docs/design.md has the equations."""

from collections.abc import Callable

import numpy as np

Costs = Callable[[np.ndarray], np.ndarray]  # (wolves, D) positions to (wolves,) costs, all positive


def igwo_wf(
    costs_of: Costs, pack: np.ndarray, low: np.ndarray, high: np.ndarray, iterations: int, rng: np.random.Generator
) -> np.ndarray:
    """The best wolf found from a (wolves, D) pack. A wolf moves only to a better place, so no seed is lost to noise."""
    costs = costs_of(pack)
    wolves = np.arange(len(pack))
    for iteration in range(iterations):
        hunting = _hunt(pack, costs, iteration / iterations, (high - low) / 10, rng)
        candidates = np.clip([hunting, _learn_from_neighbours(pack, hunting, rng)], low, high)
        trial_costs = costs_of(candidates.reshape(-1, pack.shape[1])).reshape(2, -1)
        chosen = trial_costs.argmin(axis=0)
        improved = trial_costs[chosen, wolves] < costs
        pack = np.where(improved[:, None], candidates[chosen, wolves], pack)
        costs = np.where(improved, trial_costs[chosen, wolves], costs)
    return pack[costs.argmin()]


def convergence_factors(progress: float) -> np.ndarray:
    """a for the leaders α, β and δ."""
    alpha, delta = 2.2 * (0.02 / 2.2) ** (progress ** np.array([2.0, 3.0]))
    return np.array([alpha, (alpha + delta) / 2, delta])


def inertia_weights(costs: np.ndarray) -> np.ndarray:
    """ω for each wolf: the worse it is, the further it ranges."""
    h = -1.5 * costs / costs.mean()
    return np.clip(0.65 + 0.25 * np.tan(2.2) * h / np.sqrt(1 + h * h), 0.4, 0.9)


def _hunt(
    pack: np.ndarray, costs: np.ndarray, progress: float, max_step: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    leaders = pack[costs.argsort()[:3], None]
    r_a, r_c, r = rng.random((3, 3, *pack.shape))
    a, c = convergence_factors(progress)[:, None, None] * (2 * r_a - 1), 2 * r_c
    guided = leaders - a * np.abs(c * (leaders - pack))
    centre = guided.mean(axis=0)
    step = inertia_weights(costs)[:, None] * (c * r * (guided - centre)).sum(axis=0)
    return centre + np.clip(step, -max_step, max_step)


def _learn_from_neighbours(pack: np.ndarray, hunting: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Dimension-learning hunting: each coordinate moves by a neighbour's less a random wolf's."""
    apart = ((pack[:, None] - pack) ** 2).sum(axis=2)
    neighbours = (apart <= ((hunting - pack) ** 2).sum(axis=1, keepdims=True)).sum(axis=1, keepdims=True)
    r_neighbour, r_wolf, r = rng.random((3, *pack.shape))
    neighbour = np.take_along_axis(apart.argsort(axis=1), (r_neighbour * neighbours).astype(int), axis=1)
    coordinates = np.arange(pack.shape[1])
    return pack + r * (pack[neighbour, coordinates] - pack[(r_wolf * len(pack)).astype(int), coordinates])
