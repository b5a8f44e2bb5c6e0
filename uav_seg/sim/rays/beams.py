"""Laser pulses as beams with a width and a finite strength, and what each surface sends back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uav_seg.cloud.fine_classes import Fine

# Columns of Pulses.rays.
ORIGIN, DIRECTION, THRESHOLD, RAY_COLUMNS = 0, 3, 6, 7
FWHM_IN_SIGMAS = 2.355

_FADING = 0.5  # the standard deviation of the logarithm of an echo's strength: speckle, dirt and sunlight
_NINE_IN_TEN = 1.28  # data sheets give the range at which about 90% of pulses return
LEAST_THRESHOLD = float(np.exp(-_FADING * (_NINE_IN_TEN + 2.5)))

_REFLECTANCES = {
    Fine.GROUND: 0.3,
    Fine.WOOD: 0.3,
    Fine.FOLIAGE: 0.2,  # leaves are bright in the infrared, but tilted, and seldom fill the beam
    Fine.HEDGE: 0.25,
    Fine.WALL: 0.4,
    Fine.CONDUCTOR: 0.12,  # weathered, and round
    Fine.JUMPER: 0.12,
    Fine.SHIELD_WIRE: 0.12,
    Fine.GUY_WIRE: 0.12,
    Fine.OPTICAL_CABLE: 0.08,
    Fine.STRAIN_INSULATOR: 0.15,
    Fine.LINE_INSULATOR: 0.15,
    Fine.V_INSULATOR: 0.15,
}
REFLECTANCE = np.array([_REFLECTANCES.get(fine, 0.2) for fine in Fine])  # indexed by Fine


class Beam(NamedTuple):
    """A Gaussian beam. An echo is `brightness / 0.1 * (dark_range_m / range)²`, to be compared with a threshold."""

    exit_m: float  # full width at half maximum, like the divergence
    divergence_rad: float
    dark_range_m: float  # how far a wall of 10% reflectance is seen


@dataclass(frozen=True)
class Pulses:
    """Rays sorted into a grid of bins, column by column, with what each has struck so far."""

    centre: np.ndarray  # (3,) float64: origins are measured from here, which lets them be float32
    rays: np.ndarray  # (N, RAY_COLUMNS) float32
    starts: np.ndarray  # (columns * rows + 1,) int32: each bin's first ray
    rows: int
    ranges: np.ndarray  # (N,) float32
    fine: np.ndarray  # (N,) uint8, NONE until something is struck
    brightness: np.ndarray  # (N,) float32: reflectance, times the cosine of incidence and the share of the beam
    struck: np.ndarray  # (N,) int32: the identity of the shape, unless the ground or dust came before it

    @classmethod
    def fired(cls, centre: np.ndarray, rays: np.ndarray, starts: np.ndarray, rows: int, reach_m: float) -> "Pulses":
        count = len(rays)
        ranges = np.full(count, reach_m, np.float32)
        fine, brightness, struck = np.zeros(count, np.uint8), np.zeros(count, np.float32), np.zeros(count, np.int32)
        return cls(centre, rays, starts, rows, ranges, fine, brightness, struck)


def thresholds(rng: np.random.Generator, count: int) -> np.ndarray:
    """The weakest echo that each pulse would register."""
    return np.maximum(np.exp(_FADING * (rng.standard_normal(count, np.float32) - _NINE_IN_TEN)), LEAST_THRESHOLD)
