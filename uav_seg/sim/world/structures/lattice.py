"""Steelwork: four chords between two quadrilaterals, with bracing on each face."""

import numpy as np

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import Shapes, capsules, join

_ROUND = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], float)
_NEXT = [1, 2, 3, 0]
_SLIM_M = 0.45  # panels stop shrinking with the width here, or a pointed arm would need endless ones


def level(y: float, z: float, half_x: float, half_y: float) -> np.ndarray:
    """The corners (4, 3) of a horizontal section."""
    return np.column_stack([_ROUND[:, 0] * half_x, y + _ROUND[:, 1] * half_y, np.full(4, z)])


def upright(y: float, z: float, half_x: float, depth: float) -> np.ndarray:
    """The corners (4, 3) of a section across an arm whose underside is at z."""
    return np.column_stack([_ROUND[:, 0] * half_x, np.full(4, y), z + (_ROUND[:, 1] + 1) / 2 * depth])


class Steelwork:
    """Collects trusses that share one way of bracing."""

    def __init__(self, rng: np.random.Generator, brace_radius_m: float) -> None:
        self.radius = brace_radius_m
        self.panel_aspect = rng.uniform(0.8, 1.4)
        self.body_bracing = rng.choice(["cross", "cross", "cross", "k", "zigzag"])
        self.horizontals = rng.random() < 0.6
        self.parts: list[Shapes] = []

    def bars(self, a: np.ndarray, b: np.ndarray, weight: float = 1.0) -> None:
        self.parts.append(capsules(a, b, weight * self.radius, Fine.LATTICE))

    def truss(self, first: np.ndarray, last: np.ndarray, chord_weight: float = 1.5) -> None:
        length = np.linalg.norm((last - first).mean(axis=0))
        wide, narrow = (max(np.linalg.norm(end[2] - end[0]) / np.sqrt(2), _SLIM_M) for end in (first, last))
        panels = max(1, round(2 * length / ((wide + narrow) * self.panel_aspect)))
        # Each panel is as long as it is wide, so they shorten geometrically along a taper.
        steps = np.cumsum(np.r_[0.0, np.geomspace(wide, (narrow + 0.3 * wide) / 1.3, panels)])
        rings = first + (steps / steps[-1])[:, None, None] * (last - first)
        low, high = rings[:-1], rings[1:]
        low_next, high_next = low[:, _NEXT], high[:, _NEXT]
        bracing = self.body_bracing if wide > 1.3 else "zigzag"
        self.bars(low, high, chord_weight)
        self.bars(last, last[_NEXT])
        if self.horizontals or bracing == "k":
            self.bars(high[:-1], high_next[:-1])
        if bracing == "zigzag":
            self.bars(low[::2], high_next[::2])
            self.bars(low_next[1::2], high[1::2])
            return
        big = np.linalg.norm(low[:, 0] - low[:, 1], axis=1) > 3.5
        for foot, top, other_top in ((low, high, high_next), (low_next, high_next, high)):
            meeting = (top + other_top) / 2 if bracing == "k" else other_top
            self.bars(foot, meeting)
            # Big panels have light members that stop the leg and the diagonal from buckling.
            for share in (0.3, 0.55):
                on_diagonal = (foot + share * (meeting - foot))[big]
                self.bars(on_diagonal, (foot + (share + 0.2) * (top - foot))[big], 0.7)
        self.diaphragm(high[big][::2])

    def diaphragm(self, rings: np.ndarray) -> None:
        middles = (rings + rings[:, _NEXT]) / 2
        self.bars(rings, rings[:, _NEXT])
        self.bars(middles, middles[:, _NEXT], 0.8)

    def shapes(self) -> Shapes:
        return join(self.parts)
