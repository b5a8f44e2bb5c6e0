"""A LiDAR on a moving drone."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from uav_seg.cloud.fine_classes import LABEL_OF_FINE, Fine
from uav_seg.cloud.sensors import SENSORS
from uav_seg.errors import InputError
from uav_seg.sim.rays.beams import THRESHOLD, thresholds
from uav_seg.sim.rays.casting import strike
from uav_seg.sim.rays.patterns import PATTERNS, PERIOD_S
from uav_seg.sim.rays.sighting import covers, fire, strike_ground
from uav_seg.sim.world.model import World

_FURTHEST_STRAY_M = 40.0  # they start at 1 m, and are commonest near by, as echoes from dust are
_POOL_SWEEPS = 3  # each sweep takes its noise from a random window of a pool, which is far cheaper than drawing it


@dataclass(frozen=True)
class Sweep:
    """Every pulse of one period, in the order of firing."""

    xyz: np.ndarray  # (N, 3) float32, in the sensor's frame at each point's own time; NaN for no return
    time: np.ndarray  # (N,) float32, seconds after the start of the sweep
    ring: np.ndarray  # (N,) uint16, the laser, numbered as its driver does
    intensity: np.ndarray  # (N,) float32, apparent reflectance in percent
    labels: np.ndarray  # (N,) uint8 Label, UNLABELLED for no return
    fine: np.ndarray  # (N,) uint8 Fine


class Lidar:
    period_s = PERIOD_S

    def __init__(self, preset: str, seed: int) -> None:
        if preset not in PATTERNS:
            raise InputError(f"unknown sensor {preset!r}: choose from {', '.join(PATTERNS)}")
        self.sensor, self.pattern, self._rng = SENSORS[preset], PATTERNS[preset], np.random.default_rng(seed)
        firings, lasers = self.pattern.firings, self.pattern.lasers
        self._directions = self.pattern.directions(0.0)
        self._time = np.repeat(np.arange(firings) * (PERIOD_S / firings), lasers).astype(np.float32)
        self._ring = np.tile(np.arange(lasers, dtype=np.uint16), firings)
        self._thresholds = thresholds(self._rng, _POOL_SWEEPS * firings * lasers)
        self._errors = self.pattern.range_noise_m * self._rng.standard_normal(len(self._thresholds), np.float32)

    def sweep(self, world: World, start_time: float, poses: np.ndarray) -> Sweep:
        """`poses` (K, 4, 4) take the sensor's frame to the world's, evenly from the start of the period to its end."""
        if not np.isfinite(poses).all():
            raise InputError("the sensor's poses must be finite")
        pattern, sensor, rng, count = self.pattern, self.sensor, self._rng, len(self._time)
        directions = self._directions if pattern.repeats else pattern.directions(start_time)
        pulses, view, places = fire(
            directions, poses, self._window(self._thresholds), pattern.lasers, sensor.max_range_m
        )
        for shapes in (world.moving_shapes(start_time + PERIOD_S / 2), world.shapes):
            if len(shapes):
                strike(pulses, shapes, covers(pulses, view, shapes, pattern.beam), pattern.beam, rng)
        strike_ground(pulses, view, world.terrain)

        strays = rng.integers(count, size=rng.binomial(count, pattern.stray_share))
        ranges = _FURTHEST_STRAY_M ** rng.random(len(strays))
        strays, ranges = strays[ranges < pulses.ranges[strays]], ranges[ranges < pulses.ranges[strays]]
        pulses.ranges[strays], pulses.fine[strays], pulses.brightness[strays] = ranges, Fine.STRAY, 0.1
        pulses.fine[rng.integers(count, size=rng.binomial(count, pattern.dropout_share))] = Fine.NONE

        echoes = pulses.rays, pulses.ranges, pulses.fine, pulses.brightness
        errors, dark_range = self._window(self._errors), pattern.beam.dark_range_m
        xyz, intensity, labels, fine = _returns(directions, places, *echoes, errors, sensor.min_range_m, dark_range)
        return Sweep(xyz, self._time, self._ring, intensity, labels, fine)

    def _window(self, pool: np.ndarray) -> np.ndarray:
        first = self._rng.integers(len(pool) - len(self._time))
        return pool[first : first + len(self._time)]


@njit(cache=True)
def _returns(
    directions: np.ndarray,
    places: np.ndarray,
    rays: np.ndarray,
    ranges: np.ndarray,
    struck: np.ndarray,
    brightness: np.ndarray,
    errors: np.ndarray,
    blind_m: float,
    dark_range_m: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(places)
    xyz, intensity = np.empty((count, 3), np.float32), np.zeros(count, np.float32)
    labels, fine = np.zeros(count, np.uint8), np.zeros(count, np.uint8)
    for n in range(count):
        i, measured = np.uint32(places[n]), np.float32(np.nan)
        t = ranges[i]
        if (
            struck[i]
            and t + min(errors[n], 0) >= blind_m
            and brightness[i] * dark_range_m**2 > 0.1 * rays[i, THRESHOLD] * t * t
        ):
            measured, intensity[n], labels[n], fine[n] = (
                t + errors[n],
                100 * brightness[i],
                LABEL_OF_FINE[struck[i]],
                struck[i],
            )
        for axis in range(3):
            xyz[n, axis] = measured * directions[n, axis]
    return xyz, intensity, labels, fine
