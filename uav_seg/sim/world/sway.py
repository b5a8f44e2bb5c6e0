"""Wires that swing sideways in the wind, each span as a pendulum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import A, B, Shapes

_MOST_OF_SAG = 0.5  # a swing of 30°, so a taut wire hardly moves
_LEAST_SAG_M = 0.01
_GRAVITY_M_S2 = 9.81


@dataclass(frozen=True, eq=False)
class _Swung(Shapes):
    """Its hulls hold the whole swing, so that they are worked out only once."""

    swept: np.ndarray

    @cached_property
    def hulls(self) -> np.ndarray:
        return self.swept


class Sway:
    """`wires` are capsules, and `parts` is the same for the neighbouring rows that make up a span."""

    def __init__(self, wires: Shapes, parts: np.ndarray, amplitude_m: float) -> None:
        _, firsts, span, counts = np.unique(parts, return_index=True, return_inverse=True, return_counts=True)
        first = wires.a[firsts][span]
        chord = wires.b[firsts + counts - 1][span] - first
        run = np.maximum(np.hypot(chord[:, 0], chord[:, 1]), 1e-6)[:, None]
        ends = np.stack([wires.a, wires.b], axis=1) - first[:, None]
        droop = (np.hypot(ends[..., 0], ends[..., 1]) / run * chord[:, 2:] - ends[..., 2]).clip(0)
        sag = np.maximum.reduceat(droop.max(axis=1), firsts)[span].clip(_LEAST_SAG_M)
        reach = droop * np.minimum(amplitude_m / sag, _MOST_OF_SAG)[:, None]
        across = np.column_stack([-chord[:, 1], chord[:, 0]]) / run
        self._swing = reach[..., None] * across[:, None]  # (N, 2, 2): of each end, in x and y
        self._rate = np.sqrt(_GRAVITY_M_S2 / (0.8 * sag))  # a parabola's mean droop, weighted by itself

        spacer, conductor = wires.fine == Fine.SPACER, np.flatnonzero(wires.fine == Fine.CONDUCTOR)
        if spacer.any():
            held = conductor[cKDTree(wires.a[conductor]).query(wires.a[spacer])[1]]
            self._swing[spacer], self._rate[spacer] = self._swing[held, :1], self._rate[held]
        self._table, self._swept = wires.table, wires.hulls.copy()
        self._swept[:, 4] += np.linalg.norm(self._swing, axis=2).max(axis=1)

    def at(self, time: float) -> Shapes:
        table, shift = self._table.copy(), self._swing * np.sin(self._rate * time)[:, None, None]
        table[:, A : A + 2] += shift[:, 0]
        table[:, B : B + 2] += shift[:, 1]
        return _Swung(table, self._swept)
