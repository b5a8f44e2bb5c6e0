"""Rays from a moving sensor, binned by direction, so that each shape meets only the rays that point its way.

A column of bins is a range of azimuth, and a row a range of the sine of elevation. The rays do not share one origin,
so every shape is widened by the distance that the sensor strays from the middle of its path.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.rays.beams import (
    DIRECTION,
    FWHM_IN_SIGMAS,
    LEAST_THRESHOLD,
    ORIGIN,
    RAY_COLUMNS,
    REFLECTANCE,
    THRESHOLD,
    Beam,
    Pulses,
)
from uav_seg.sim.rays.casting import BEAM_EDGE_SIGMAS, reflectance_of, sort_into_bins
from uav_seg.sim.world.shapes import CAPSULE, KIND, RADIUS, Shapes
from uav_seg.sim.world.terrain import Terrain, ground_range, height_in_cells

COLUMNS, ROWS = 320, 48
REACH_M = 200.0  # no ray is followed further
_RING_M = 2.0
_GROUND = int(Fine.GROUND)


class View(NamedTuple):
    lowest: float  # the sine of elevation at the foot of the first row
    rows_per_sine: float
    sway_m: float  # how far an origin lies from the centre, sideways
    heave_m: float  # and vertically
    reach_m: float


def fire(
    directions: np.ndarray, poses: np.ndarray, thresholds: np.ndarray, lasers: int, reach_m: float
) -> tuple[Pulses, View, np.ndarray]:
    """Pulses along sensor-frame directions, fired evenly over poses (K, 4, 4), and each one's place among them."""
    centre = (poses[:, :3, 3].min(axis=0) + poses[:, :3, 3].max(axis=0)) / 2
    frames = np.concatenate([poses[:, :3, :3], (poses[:, :3, 3] - centre)[..., None]], axis=2).astype(np.float32)
    frames = np.repeat(frames, 2, axis=0) if len(frames) == 1 else frames
    aims, origins = np.empty((3, len(directions)), np.float32), np.empty((len(directions) // lasers, 3), np.float32)
    _aim(directions, frames, aims, origins)
    sway, heave = np.hypot(frames[:, 0, 3], frames[:, 1, 3]).max(), np.abs(frames[:, 2, 3]).max()
    lowest, highest = float(aims[2].min()) - 1e-4, float(aims[2].max()) + 1e-4
    view = View(lowest, ROWS / (highest - lowest), float(sway) + 0.01, float(heave) + 0.01, min(reach_m, REACH_M))
    places, starts = sort_into_bins(_bins(aims[0], aims[1], aims[2], view), COLUMNS * ROWS)
    return Pulses.fired(centre, _rays(aims, origins, thresholds, places), starts, ROWS, view.reach_m), view, places


def covers(pulses: Pulses, view: View, shapes: Shapes, beam: Beam) -> np.ndarray:
    """The rectangle of bins for each shape that can be seen, near to far, as `casting.strike` takes them."""
    found = _covers(shapes.table, shapes.hulls, pulses.centre, pulses.starts, view, beam)
    places, _ = sort_into_bins(found[:, 5] >> 7, int(REACH_M))
    ordered = np.empty_like(found)
    ordered[places] = found
    return ordered


def strike_ground(pulses: Pulses, view: View, terrain: Terrain) -> None:
    centre = pulses.centre - np.append(terrain.origin, 0.0)
    results = pulses.ranges, pulses.fine, pulses.brightness
    _strike_ground(terrain.heights, terrain.slopes, terrain.cell_m, centre, view, pulses.rays, pulses.starts, *results)


@njit(cache=True, fastmath=True, error_model="numpy")
def _aim(directions: np.ndarray, frames: np.ndarray, aims: np.ndarray, origins: np.ndarray) -> None:
    lasers, m = len(directions) // len(origins), np.empty((3, 4), np.float32)
    for firing in range(len(origins)):
        position = firing * (len(frames) - 1) / len(origins)
        k, share = int(position), np.float32(position - int(position))
        for row in range(3):
            for column in range(4):
                m[row, column] = frames[k, row, column] + share * (frames[k + 1, row, column] - frames[k, row, column])
            origins[firing, row] = m[row, 3]
        for n in range(np.uint32(firing * lasers), np.uint32((firing + 1) * lasers)):
            u, v, w = directions[n, 0], directions[n, 1], directions[n, 2]
            x = m[0, 0] * u + m[0, 1] * v + m[0, 2] * w
            y = m[1, 0] * u + m[1, 1] * v + m[1, 2] * w
            z = m[2, 0] * u + m[2, 1] * v + m[2, 2] * w
            scale = np.float32(1) / np.sqrt(x * x + y * y + z * z)  # blending two rotations shortens vectors a little
            aims[0, n], aims[1, n], aims[2, n] = x * scale, y * scale, z * scale


@njit(cache=True, fastmath=True, error_model="numpy")
def _bearing(x: float, y: float) -> float:
    """A cheap stand-in for azimuth: it runs from 0 to 4 round a diamond, and never changes faster than the angle."""
    share = x / (abs(x) + abs(y) + 1e-20)
    return 1 - share if y >= 0 else 3 + share


@njit(cache=True, fastmath=True, error_model="numpy")
def _bins(x: np.ndarray, y: np.ndarray, z: np.ndarray, view: View) -> np.ndarray:
    bins = np.empty(len(x), np.int32)
    for n in range(len(x)):
        column = min(np.int32(_bearing(x[n], y[n]) * (COLUMNS / 4)), np.int32(COLUMNS - 1))
        bins[n] = column * np.int32(ROWS) + np.int32((z[n] - view.lowest) * view.rows_per_sine)
    return bins


@njit(cache=True)
def _rays(aims: np.ndarray, origins: np.ndarray, thresholds: np.ndarray, places: np.ndarray) -> np.ndarray:
    rays, lasers = np.empty((len(places), RAY_COLUMNS), np.float32), len(places) // len(origins)
    for firing in range(len(origins)):
        for n in range(np.uint32(firing * lasers), np.uint32((firing + 1) * lasers)):
            place = np.uint32(places[n])
            for axis in range(3):
                rays[place, ORIGIN + axis], rays[place, DIRECTION + axis] = origins[firing, axis], aims[axis, n]
            rays[place, THRESHOLD] = thresholds[place]
    return rays


@njit(cache=True, fastmath=True, error_model="numpy")
def _highest_sine(height: float, nearest: float, furthest: float) -> float:
    out = nearest if height > 0 else furthest
    return height / math.sqrt(height * height + out * out + 1e-12)


@njit(cache=True, fastmath=True, error_model="numpy")
def _covers(
    table: np.ndarray, hulls: np.ndarray, centre: np.ndarray, starts: np.ndarray, view: View, beam: Beam
) -> np.ndarray:
    found, count = np.empty((len(table), 6), np.int32), 0
    for s in range(len(table)):
        x0, y0, x1, y1 = (
            hulls[s, 0] - centre[0],
            hulls[s, 1] - centre[1],
            hulls[s, 2] - centre[0],
            hulls[s, 3] - centre[1],
        )
        low, high = hulls[s, 5] - centre[2] - view.heave_m, hulls[s, 6] - centre[2] + view.heave_m
        dx, dy = x1 - x0, y1 - y0
        share = min(max(-(x0 * dx + y0 * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
        to_axis = math.sqrt((x0 + share * dx) ** 2 + (y0 + share * dy) ** 2)
        furthest, reach = math.sqrt(max(x0 * x0 + y0 * y0, x1 * x1 + y1 * y1)), hulls[s, 4] + view.sway_m
        if table[s, KIND] == CAPSULE:
            halo = (
                BEAM_EDGE_SIGMAS / FWHM_IN_SIGMAS * (beam.exit_m + beam.divergence_rad * (furthest + max(high, -low)))
            )
            reach, low, high = reach + halo, low - halo, high + halo
        nearest, furthest = max(to_axis - reach, 0.0), furthest + reach
        near = math.sqrt(nearest**2 + max(low, -high, 0.0) ** 2)
        if near >= view.reach_m or (
            table[s, KIND] == CAPSULE and _too_faint(table[s, RADIUS], reflectance_of(table, s), near, beam)
        ):
            continue
        first_row = (-_highest_sine(-low, nearest, furthest) - view.lowest) * view.rows_per_sine
        last_row = (_highest_sine(high, nearest, furthest) - view.lowest) * view.rows_per_sine
        if last_row < 0 or first_row >= ROWS:
            continue
        first, last = 0, COLUMNS - 1
        if reach < 0.95 * to_axis:
            bearing, widening = _bearing(x0, y0), reach / math.sqrt(to_axis**2 - reach**2)
            turn = _bearing(x1, y1) - bearing
            turn += 4.0 if turn < -2 else -4.0 if turn > 2 else 0.0
            first = int((bearing + min(turn, 0.0) - widening + 8) * (COLUMNS / 4))
            across = min(int((bearing + max(turn, 0.0) + widening + 8) * (COLUMNS / 4)) - first, COLUMNS - 1)
            first, last = first % COLUMNS, first % COLUMNS + across
            if last < COLUMNS and starts[first * ROWS] == starts[(last + 1) * ROWS]:
                continue
        found[count, 0], found[count, 1], found[count, 2] = s, first, last
        found[count, 3], found[count, 4], found[count, 5] = max(first_row, 0.0), min(last_row, ROWS - 1.0), 100 * near
        count += 1
    return found[:count]


@njit(cache=True, fastmath=True, error_model="numpy")
def _too_faint(radius: float, reflectance: float, distance: float, beam: Beam) -> bool:
    """Whether a rod is too thin to echo, or to cast a shadow, even when it is hit squarely."""
    share = 2 * radius * FWHM_IN_SIGMAS / (math.sqrt(2 * math.pi) * (beam.exit_m + beam.divergence_rad * distance))
    return share < 0.7 and reflectance * share * beam.dark_range_m**2 < 0.1 * LEAST_THRESHOLD * distance**2


@njit(cache=True, fastmath=True, error_model="numpy")
def _strike_ground(
    heights: np.ndarray,
    slopes: np.ndarray,
    cell: float,
    centre: np.ndarray,
    view: View,
    rays: np.ndarray,
    starts: np.ndarray,
    ranges: np.ndarray,
    fines: np.ndarray,
    brightness: np.ndarray,
) -> None:
    """For each column, a bound on the skyline ring by ring tells each ray where the ground can first be."""
    rings, per_cell = int(view.reach_m / _RING_M) + 1, 1 / cell
    skyline = np.empty(rings)  # the highest sine of elevation that the ground can have, up to each ring
    for column in range(COLUMNS):
        if starts[column * ROWS] == starts[(column + 1) * ROWS]:
            continue
        bearing = (column + 0.5) * (4 / COLUMNS)
        x = 1 - bearing if bearing < 2 else bearing - 3
        y = (1 - abs(x)) * (1.0 if bearing < 2 else -1.0)
        length, highest = math.sqrt(x * x + y * y), -1.0
        x, y, half_angle = x / length, y / length, 2.05 / (COLUMNS * length * length)
        for ring in range(rings):
            out = (ring + 0.5) * _RING_M
            u, v = (centre[0] + out * x) * per_cell, (centre[1] + out * y) * per_cell
            slope = slopes[min(max(int(u), 0), slopes.shape[0] - 1), min(max(int(v), 0), slopes.shape[1] - 1)]
            doubt = slope * (_RING_M / 2 + out * half_angle + view.sway_m) + view.heave_m
            top = height_in_cells(heights, u, v) + doubt - centre[2]
            highest = max(highest, _highest_sine(top, out - _RING_M / 2, out + _RING_M / 2))
            skyline[ring] = highest
        row_ring = 0
        for row in range(ROWS):
            while row_ring < rings and skyline[row_ring] < view.lowest + row / view.rows_per_sine - 1e-6:
                row_ring += 1
            if row_ring == rings:
                break
            for i in range(np.uint32(starts[column * ROWS + row]), np.uint32(starts[column * ROWS + row + 1])):
                dz, ring = np.float64(rays[i, DIRECTION + 2]), row_ring
                if dz > highest or ranges[i] < ring * _RING_M:
                    continue
                while skyline[ring] < dz:
                    ring += 1
                first, last = ring * _RING_M / math.sqrt(1.0 - dz * dz + 1e-6), np.float64(ranges[i])
                if first < last:
                    u, v = (centre[0] + rays[i, ORIGIN]) * per_cell, (centre[1] + rays[i, ORIGIN + 1]) * per_cell
                    rate = (rays[i, DIRECTION] * per_cell, rays[i, DIRECTION + 1] * per_cell, dz)
                    t, closing = ground_range(heights, (u, v, centre[2] + rays[i, ORIGIN + 2]), rate, first, last)
                    if t < last:  # soil and grass are rough, so even a grazing beam finds facets that face it
                        ranges[i], fines[i], brightness[i] = t, _GROUND, REFLECTANCE[_GROUND] * min(closing + 0.2, 1.0)
