"""Where each LiDAR points, and when, and how strong its beam is. Fields of view are in cloud/sensors.py."""

from collections.abc import Callable
from dataclasses import dataclass
from math import radians

import numpy as np

from uav_seg.sim.rays.beams import Beam

PERIOD_S = 0.1

# Azimuths and elevations in degrees, which broadcast to (firings, lasers), for firing times (firings, 1).
Aim = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Pattern:
    firings: int  # in a sweep
    lasers: int
    aim: Aim
    repeats: bool  # every sweep has the same directions
    beam: Beam  # an oblong beam is given by its vertical size, which is what decides whether a wire is hit
    range_noise_m: float
    stray_share: float = 2e-5
    dropout_share: float = 0.005

    def directions(self, start_time: float) -> np.ndarray:
        """Unit vectors (firings * lasers, 3) float32, in the order of firing."""
        angles = self.aim(start_time + PERIOD_S / self.firings * np.arange(self.firings)[:, None])
        azimuth, elevation = (np.radians(angle).astype(np.float32) for angle in angles)
        result, level = np.empty((self.firings, self.lasers, 3), np.float32), np.cos(elevation)
        result[..., 0], result[..., 1] = level * np.cos(azimuth), level * np.sin(azimuth)
        result[..., 2] = np.sin(elevation)
        return result.reshape(-1, 3)


def _spinning(first_azimuth_deg: float, elevations_deg: np.ndarray, stagger_deg: np.ndarray | float = 0.0) -> Aim:
    """Fixed lasers on a head that turns clockwise, seen from above."""
    return lambda time: (first_azimuth_deg - 360.0 * (time / PERIOD_S % 1) + stagger_deg, elevations_deg[None])


def _turn(time: np.ndarray, hertz: float) -> np.ndarray:
    return (2 * np.pi * (hertz * time % 1)).astype(np.float32)


def _mid360(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Four lasers trace a tilted circle that precesses about once a sweep, and never quite repeats."""
    return -np.degrees(_turn(time, 181.37)), 22.5 + 26.65 * np.sin(_turn(time, 171.61)) + np.linspace(-2.85, 2.85, 4)


def _avia(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Six lasers in a column, through two prisms that turn opposite ways: a rosette, densest in the middle."""
    first, second = _turn(time, 121.57), -_turn(time, 77.73)
    up = 17.6 * (np.sin(first) + np.sin(second))
    return 17.6 * (np.cos(first) + np.cos(second)), up + np.linspace(-3.4, 3.4, 6)


_OS1 = _spinning(180.0, np.linspace(21.2, -21.2, 64), np.tile([4.2, -1.4], 32))
_VLP16 = _spinning(0.0, np.linspace(-15.0, 15.0, 16))
_XT32 = _spinning(90.0, np.linspace(15.0, -16.0, 32))

PATTERNS = {
    "os1": Pattern(1024, 64, _OS1, True, Beam(0.0095, radians(0.18), 90.0), 0.02),
    "mid360": Pattern(5000, 4, _mid360, False, Beam(0.008, radians(0.28), 40.0), 0.02),
    "avia": Pattern(4000, 6, _avia, False, Beam(0.015, radians(0.28), 190.0), 0.02, stray_share=3e-6),
    "vlp16": Pattern(1808, 16, _VLP16, True, Beam(0.0095, 0.0015, 50.0), 0.03),
    "xt32": Pattern(2000, 32, _XT32, True, Beam(0.008, radians(0.098), 80.0), 0.01),
}
