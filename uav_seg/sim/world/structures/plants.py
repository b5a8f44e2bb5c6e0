"""Trees, bushes and hedges. A crown is a cluster of porous lobes; each call grows a whole stand at once."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import BOX, CONE, SPHEROID, Shapes, capsules, join, solids, vectors
from uav_seg.sim.world.terrain import Ground, on_ground

Species = Literal["broadleaf", "dense", "conifer", "pine", "poplar", "bare", "bush", "spruce"]
SPECIES: tuple[Species, ...] = get_args(Species)[:-1]  # those of mixed stands
HEIGHTS_M = {
    "broadleaf": (6, 26),
    "dense": (4, 18),
    "conifer": (6, 30),
    "pine": (10, 28),
    "poplar": (9, 28),
    "bare": (6, 24),
    "bush": (0.8, 4),
    "spruce": (8, 26),
}


def usual_heights(rng: np.random.Generator, species: Species, count: int) -> np.ndarray:
    low, high = HEIGHTS_M[species]
    return low + (high - low) * rng.beta(1.6, 2.4, count)


def trees(
    rng: np.random.Generator,
    ground: Ground,
    xy: ArrayLike,
    species: Species | None = None,
    heights_m: ArrayLike | None = None,
    lobes: int = 40,
    spread: float = 1.0,
) -> Shapes:
    """Trees at (N, 2), by default of mixed species. Fewer `lobes` are cheaper; `spread` scales the crowns' width."""
    feet = on_ground(ground, np.reshape(xy, (-1, 2)))
    kinds = np.full(len(feet), species) if species else rng.choice(SPECIES, len(feet), p=rng.dirichlet(_MIXED))
    parts = []
    for kind in np.unique(kinds):
        chosen = kinds == kind
        usual = usual_heights(rng, kind, len(feet))
        heights = np.broadcast_to(usual if heights_m is None else heights_m, len(feet))[chosen]
        parts += _GROWERS[kind](_Stand(rng, feet[chosen, None], heights[:, None].astype(float), lobes, spread))
    return join(parts)


class _Stand:
    """Trees of one species. Arrays are (trees, parts of a tree)."""

    def __init__(self, rng: np.random.Generator, feet: np.ndarray, heights: np.ndarray, lobes: int, spread: float):
        self.rng, self.feet, self.heights, self.lobes, self.spread = rng, feet, heights, lobes, spread
        self.girth = 0.03 + heights * self.draw(0.008, 0.015)
        self.axis = vectors(self.draw(-0.05, 0.05), self.draw(-0.05, 0.05), 1.0) * heights[..., None]

    def draw(self, low: float, high: float, parts: int = 1) -> np.ndarray:
        return self.rng.uniform(low, high, (len(self.feet), parts))

    def up(self, share: ArrayLike) -> np.ndarray:
        return self.feet + np.asarray(share)[..., None] * self.axis

    def directions(self, parts: int, lowest: float, highest: float = 1.0) -> np.ndarray:
        """Unit vectors that go round by the golden angle, as shoots do, with z between the given limits."""
        z = self.draw(lowest, highest, parts)
        angle = 2.4 * np.arange(parts) + self.draw(0, 2 * np.pi) + self.draw(-0.5, 0.5, parts)
        return vectors(np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z)

    def trunk(self, top: ArrayLike) -> Shapes:
        knots = self.up(np.asarray(top) * np.array([-0.03, 0.55, 1.0]))
        return capsules(knots[:, :-1], knots[:, 1:], self.girth * (1.0, 0.6), Fine.WOOD)

    def crown(self, base: np.ndarray, width: np.ndarray, density: np.ndarray, core: float, limbs: int) -> list[Shapes]:
        """Lobes round a core. `base` and `width` are shares of the height; `core` is a share of the crown."""
        radius = width * self.heights * self.spread / 2
        half = vectors(radius, radius, (1 - base) * self.heights / 2)
        centre = self.up((1 + base) / 2)
        size = self.draw(0.65, 1.25, self.lobes) * min(0.5, 1.45 / np.sqrt(self.lobes))
        out = (1 - size * 0.9) * self.draw(0.7, 1.1, self.lobes)
        places = centre + self.directions(self.lobes, -0.75) * out[..., None] * half
        lobes = vectors(size * radius, size * radius, size * np.sqrt(radius * half[..., 2]) * self.draw(0.65, 1.0))
        forks = self.up(base * self.draw(0.8, 1.2, min(limbs, self.lobes)))
        return [
            self.trunk((1 + base) / 2),
            capsules(forks, places[:, : forks.shape[1]], self.girth * 0.35, Fine.WOOD),
            solids(SPHEROID, centre, core * half, Fine.FOLIAGE, leaf_density=0.6 * density),
            solids(SPHEROID, places, lobes, Fine.FOLIAGE, leaf_density=density * self.draw(0.6, 1.4, self.lobes)),
        ]

    def broadleaf(self) -> list[Shapes]:
        width = self.draw(0.5, 0.95) * (12 / self.heights) ** 0.25
        return self.crown(self.draw(0.15, 0.45), width, self.draw(0.35, 1.3), 0.6, self.lobes // 4)

    def dense(self) -> list[Shapes]:
        """In full leaf, and so smooth and opaque that from above it could pass for a roof."""
        return self.crown(
            self.draw(0.08, 0.3), self.draw(0.6, 1.15), self.draw(2.5, 8.0), self.rng.uniform(0.7, 0.95), 0
        )

    def pine(self) -> list[Shapes]:
        return self.crown(self.draw(0.5, 0.72), self.draw(0.28, 0.5), self.draw(0.5, 1.5), 0.5, self.lobes // 4)

    def poplar(self) -> list[Shapes]:
        return self.crown(self.draw(0.05, 0.2), self.draw(0.16, 0.3), self.draw(0.8, 3.5), 0.9, 0)

    def bush(self) -> list[Shapes]:
        self.lobes = max(2, self.lobes // 4)
        return self.crown(self.draw(-0.3, 0.0), self.draw(0.9, 2.0), self.draw(1.0, 7.0), 0.8, 0)[2:]

    def conifer(self) -> list[Shapes]:
        """Overlapping skirts, with boughs that stick out of them."""
        tiers, boughs = max(3, self.lobes // 4), self.lobes // 2
        base, density = self.draw(0.06, 0.4), self.draw(0.6, 2.5)
        radius = (0.6 + self.heights * self.draw(0.09, 0.19)) * self.spread
        share = np.arange(tiers) / tiers
        wide = radius * (1 - share) ** 0.85 * self.draw(0.8, 1.05, tiers)
        tall = np.minimum(1.9 / tiers, 1 - share) * (1 - base) * self.heights
        skirts = solids(
            CONE, self.up(base + (1 - base) * share), vectors(wide, 0.05, tall), Fine.FOLIAGE, leaf_density=density
        )
        share = self.draw(0.0, 0.85, boughs)
        reach = radius * (1 - share)
        tips = self.up(base + (1 - base) * share) + 0.75 * reach[..., None] * self.directions(boughs, -0.2, 0.1)
        sizes = reach[..., None] * (0.42, 0.42, 0.18)
        return [self.trunk(0.9), skirts, solids(SPHEROID, tips, sizes, Fine.FOLIAGE, leaf_density=density)]

    def spruce(self) -> list[Shapes]:
        """A spire: a bare leader over whorls of drooping boughs, so slim and open that it can pass for a mast."""
        whorls, boughs = max(4, self.lobes // 3), self.lobes
        base, density = self.draw(0.05, 0.35), self.draw(0.5, 2.0)
        radius = (0.5 + self.heights * self.draw(0.04, 0.11)) * self.spread
        share = np.arange(whorls) / whorls
        wide = radius * (1 - share) ** self.draw(0.6, 1.1) * self.draw(0.55, 0.9, whorls)
        tall = np.minimum(1.6 / whorls, 1 - share) * (0.96 - base) * self.heights
        skirts = solids(
            CONE, self.up(base + (0.96 - base) * share), vectors(wide, 0.05, tall), Fine.FOLIAGE, leaf_density=density
        )
        share = self.draw(0.0, 0.95, boughs)
        roots = self.up(base + (0.96 - base) * share)
        tips = roots + (radius * (1 - share) ** 0.7)[..., None] * self.directions(boughs, -0.45, 0.0)
        leader = capsules(self.up(0.85 + 0 * base), self.up(1 + 0 * base), 0.04, Fine.WOOD)
        return [self.trunk(0.85), leader, skirts, capsules(roots, tips, 0.09, Fine.FOLIAGE)]

    def bare(self) -> list[Shapes]:
        """Limbs that fork twice, and a haze of twigs too fine to model one by one."""
        limbs = max(3, self.lobes // 4)
        roots = self.up(self.draw(0.25, 0.65, limbs))
        aim, length, girth = self.directions(limbs, 0.35, 0.95), 0.24 * self.heights, 0.42 * self.girth
        squeeze = np.array([self.spread, self.spread, 1.0])
        parts = [self.trunk(0.75)]
        for generation in range(3):
            tips = roots + aim * squeeze * (length * self.draw(0.7, 1.2, aim.shape[1]))[..., None]
            parts.append(capsules(roots, tips, np.maximum(girth, 0.012), Fine.WOOD))
            if generation == 1:
                haze = (0.13 * self.heights)[..., None] * squeeze * np.ones_like(tips)
                parts.append(solids(SPHEROID, tips, haze, Fine.WOOD, leaf_density=self.draw(0.06, 0.25)))
            roots, aim = np.repeat(tips, 2, axis=1), np.repeat(aim, 2, axis=1)
            aim = aim + 0.8 * self.directions(aim.shape[1], -0.3, 0.7)
            aim /= np.linalg.norm(aim, axis=-1, keepdims=True)
            length, girth = 0.62 * length, 0.5 * girth
        return parts


_GROWERS: dict[str, Callable[[_Stand], list[Shapes]]] = {name: getattr(_Stand, name) for name in get_args(Species)}
_MIXED = np.array([3.0, 2.5, 1.2, 0.7, 0.5, 1.0, 2.0])


def hedge(rng: np.random.Generator, ground: Ground, first: ArrayLike, last: ArrayLike) -> Shapes:
    """Between two points x, y: clipped square, or left to grow."""
    step = np.subtract(last, first)
    length, height, half_width = np.linalg.norm(step), rng.uniform(1.0, 2.1) ** 2, rng.uniform(0.4, 1.3)
    clipped = rng.random() < 0.55
    count = max(1, round(length / (3.0 if clipped else 1.3 * half_width + 0.4)))
    feet = on_ground(ground, np.asarray(first) + (np.arange(count)[:, None] + 0.5) / count * step)
    if clipped:
        sizes = vectors(length / count / 2 + 0.05, half_width, height / 2 + 0.2) * rng.uniform(0.97, 1.05, (count, 3))
        centres, yaw = feet + vectors(0, 0, height / 2 - 0.2), np.arctan2(step[1], step[0])
        return solids(BOX, centres, sizes, Fine.HEDGE, yaw=yaw, leaf_density=rng.uniform(3.0, 10.0))
    radius, tall = (half_width + 0.4) * rng.uniform(0.8, 1.3, count), height * rng.uniform(0.55, 0.85, count)
    centres = feet + vectors(rng.normal(0, 0.2, count), rng.normal(0, 0.2, count), 0.6 * tall)
    return solids(SPHEROID, centres, vectors(radius, radius, tall), Fine.HEDGE, leaf_density=rng.uniform(1.5, 7.0))
