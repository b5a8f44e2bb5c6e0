"""A LiDAR on a moving drone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numba import njit

from uav_seg.cloud.fine_classes import LABEL_OF_FINE, Fine
from uav_seg.cloud.sensors import SENSORS
from uav_seg.errors import InputError
from uav_seg.sim.rays.beams import THRESHOLD, thresholds
from uav_seg.sim.rays.casting import strike
from uav_seg.sim.rays.patterns import PATTERNS, PERIOD_S
from uav_seg.sim.rays.sighting import covers, fire, strike_ground
from uav_seg.sim.world.conditions import Conditions, FalseReturn
from uav_seg.sim.world.model import World

_FURTHEST_STRAY_M = 40.0  # they start at 1 m, and are commonest near by, as echoes from dust are
_FURTHEST_DUST_M = 15.0
_STRAY_BRIGHTNESS = 0.1
_STRAY, _GROUND = int(Fine.STRAY), int(Fine.GROUND)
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
    # The identities in `World.layers` of the shapes that returned, once for each return.
    struck: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))


class Lidar:
    period_s = PERIOD_S

    def __init__(self, preset: str, seed: int, conditions: Conditions | None = None) -> None:
        """`sensor` stays as its preset says, however weak the conditions make the beam."""
        if preset not in PATTERNS:
            raise InputError(f"unknown sensor {preset!r}: choose from {', '.join(PATTERNS)}")
        self.sensor, self.pattern, self._rng = SENSORS[preset], PATTERNS[preset], np.random.default_rng(seed)
        conditions, beam = conditions or Conditions(), self.pattern.beam
        beam = beam._replace(dark_range_m=beam.dark_range_m * (conditions.sensor_strength or 1.0))
        dropouts = self.pattern.dropout_share if conditions.dropout_share is None else conditions.dropout_share
        self.pattern = replace(self.pattern, beam=beam, dropout_share=dropouts)
        self._dust_per_scan = conditions.dust_per_scan
        self._given: set[FalseReturn] = set()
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
        for shapes, identities in world.layers(start_time + PERIOD_S / 2):
            if len(shapes):
                strike(pulses, shapes, covers(pulses, view, shapes, pattern.beam), pattern.beam, rng, 1.0, identities)
        strike_ground(pulses, view, world.terrain)

        strays, ranges = self._strays()
        strays, ranges = strays[ranges < pulses.ranges[strays]], ranges[ranges < pulses.ranges[strays]]
        pulses.ranges[strays], pulses.fine[strays], pulses.brightness[strays] = ranges, Fine.STRAY, _STRAY_BRIGHTNESS
        pulses.fine[rng.integers(count, size=rng.binomial(count, pattern.dropout_share))] = Fine.NONE

        echoes = pulses.rays, pulses.ranges, pulses.fine, pulses.brightness, pulses.struck
        errors, dark_range = self._window(self._errors), pattern.beam.dark_range_m
        xyz, intensity, labels, fine, struck = _returns(
            directions, places, *echoes, errors, sensor.min_range_m, dark_range
        )
        for n, point in enumerate(self._false_returns(world, poses[-1]), 1):  # by the last pulses, whose pose that is
            xyz[-n], intensity[-n], labels[-n], fine[-n] = point, 100 * _STRAY_BRIGHTNESS, LABEL_OF_FINE[_STRAY], _STRAY
        return Sweep(xyz, self._time, self._ring, intensity, labels, fine, struck)

    def _strays(self) -> tuple[np.ndarray, np.ndarray]:
        """The pulses that echo from nothing, and their ranges."""
        rng, count = self._rng, len(self._time)
        if self._dust_per_scan is None:
            strays = rng.integers(count, size=rng.binomial(count, self.pattern.stray_share))
            return strays, _FURTHEST_STRAY_M ** rng.random(len(strays))
        strays = rng.integers(count, size=rng.poisson(self._dust_per_scan))
        return strays, rng.uniform(1.0, _FURTHEST_DUST_M, len(strays))

    def _false_returns(self, world: World, pose: np.ndarray) -> Iterator[np.ndarray]:
        sensor = self.sensor
        for false in world.false_returns:
            x, y, z = point = (false.at - pose[:3, 3]) @ pose[:3, :3]
            azimuth, elevation = np.degrees(np.arctan2([y, z], [x, np.hypot(x, y)]))
            if (
                false not in self._given
                and sensor.min_range_m <= np.linalg.norm(point) <= false.within_m
                and abs(azimuth) <= sensor.azimuth_span_deg / 2
                and sensor.min_elevation_deg <= elevation <= sensor.max_elevation_deg
            ):
                self._given.add(false)
                yield point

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
    identities: np.ndarray,
    errors: np.ndarray,
    blind_m: float,
    dark_range_m: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(places)
    shapes, found = np.empty(count, np.int32), 0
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
            if struck[i] != _STRAY and struck[i] != _GROUND:
                shapes[found] = identities[i]
                found += 1
        for axis in range(3):
            xyz[n, axis] = measured * directions[n, axis]
    return xyz, intensity, labels, fine, shapes[:found]
