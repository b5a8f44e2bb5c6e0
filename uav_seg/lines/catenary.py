"""Wires as catenaries: one fit, and a search that strings sparse hits together."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from uav_seg.ops.neighbours.box_index import BoxIndex, index_boxes, overlapping

MAX_GAP_M = 40.0  # the longest stretch with no hit that is bridged
MIN_LENGTH_M = 4.0
_SEED_RADIUS_M = 25.0
_SEED_DIRECTIONS = 32
_PARTNER_SPREAD = 1.12  # of squared distances, so that the directions tried do not all come from one clump
_MIN_BASELINE_M = 1.5  # two hits nearer than this give no direction
_MAX_SLOPE = 2.0  # guy wires are steep; trunks and poles are steeper
USUAL_CURVATURE = 1 / 1200  # per metre; holds the fit of a stretch too short to show its sag
_CURVATURE_WEIGHT = 400.0  # (noise of a hit / spread of curvatures) squared
_CURVATURES = (1e-6, 0.05)


class Wire(NamedTuple):
    """A catenary in an upright plane. Its station s is level metres from (x, y, z) along (east, north)."""

    x: float
    y: float
    z: float
    east: float
    north: float
    slope: float  # at station 0
    curvature: float  # at the lowest point: weight per metre over level tension
    first: float  # the stations of its ends
    last: float

    def at(self, stations: np.ndarray) -> np.ndarray:
        """World points, (N, 3)."""
        rise = _rise.py_func(self.slope, self.curvature, stations)
        return np.column_stack([self.x + self.east * stations, self.y + self.north * stations, self.z + rise])

    def stations(self, xyz: np.ndarray) -> np.ndarray:
        """How far along the wire each of (N, 3) points is."""
        return (xyz[:, 0] - self.x) * self.east + (xyz[:, 1] - self.y) * self.north


@njit(cache=True)
def _rise(slope: float, curvature: float, station: Any) -> Any:
    angle = np.arcsinh(slope)
    return (np.cosh(angle + curvature * station) - np.cosh(angle)) / curvature


@njit(cache=True)
def point_at(wire: Wire, station: float) -> tuple[float, float, float]:
    rise = _rise(wire.slope, wire.curvature, station)
    return wire.x + wire.east * station, wire.y + wire.north * station, wire.z + rise


@njit(cache=True)
def fit_wire(xyz: np.ndarray, rows: np.ndarray) -> Wire:
    """The least-squares catenary through xyz[rows], which must not all lie on one plumb line."""
    x = y = xx = xy = yy = 0.0
    for row in rows:
        x += xyz[row, 0] / len(rows)
        y += xyz[row, 1] / len(rows)
    for row in rows:
        dx, dy = xyz[row, 0] - x, xyz[row, 1] - y
        xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    heading = np.arctan2(2 * xy, xx - yy) / 2
    east, north = np.cos(heading), np.sin(heading)
    z, slope, curvature, bend, first, last = 0.0, 0.0, _CURVATURES[0], 0.0, 0.0, 0.0
    for turn in range(5):  # a parabola, then the same with the catenary's higher terms taken off the heights
        h0 = h1 = h2 = s2 = s3 = s4 = 0.0
        for row in rows:
            s = (xyz[row, 0] - x) * east + (xyz[row, 1] - y) * north
            first, last = min(first, s), max(last, s)
            h = xyz[row, 2] - (_rise(slope, curvature, s) - s * (slope + bend * s / 2) if turn else 0.0)
            q = s * s / 2
            h0, h1, h2, s2, s3, s4 = h0 + h, h1 + h * s, h2 + h * q, s2 + s * s, s3 + s * q, s4 + q * q
        s2 = max(s2, 1e-9)
        mean_q = s2 / 2 / len(rows)
        bend = (h2 - mean_q * h0 - s3 * h1 / s2 + _CURVATURE_WEIGHT * USUAL_CURVATURE) / (
            s4 - mean_q * s2 / 2 - s3 * s3 / s2 + _CURVATURE_WEIGHT
        )
        bend = min(max(bend, _CURVATURES[0]), _CURVATURES[1])
        z, slope = h0 / len(rows) - bend * mean_q, (h1 - bend * s3) / s2
        curvature = bend / np.sqrt(1 + slope * slope)
    return Wire(x, y, z, east, north, slope, curvature, first, last)


def find_wires(xyz: np.ndarray, tolerance_m: float, min_places: int) -> tuple[list[Wire], np.ndarray]:
    """The wires through hits thinned to about one a cell, and for each hit its wire's number, or -1.

    A wire needs hits in `min_places` different metres of its length.
    """
    index, owner = index_boxes(xyz, xyz), np.full(len(xyz), -1)
    table = _string_hits(xyz, index, tolerance_m, min_places, owner)
    return [Wire(*row) for row in table.tolist()], owner


@njit(cache=True, nogil=True)
def _string_hits(xyz: np.ndarray, index: BoxIndex, tolerance: float, min_places: int, owner: np.ndarray) -> np.ndarray:
    table, count = np.empty((len(xyz) // min_places + 1, 9)), 0
    for seed in range(len(xyz)):
        if owner[seed] >= 0:
            continue
        rows = straightest_row(xyz, index, owner, seed, tolerance, _MAX_SLOPE)
        if len(rows) < 3:
            continue
        wire = fit_wire(xyz, rows)
        for _ in range(64):
            previous = len(rows)
            rows = hits_along(xyz, index, owner, wire, tolerance)
            if len(rows) < 3:
                break
            wire = fit_wire(xyz, rows)
            if len(rows) <= previous:
                break
        if len(rows) < min_places:
            continue
        rows, places = without_far_clump(xyz, rows, wire, min_places)
        wire = fit_wire(xyz, rows)
        if places >= min_places and wire.last - wire.first >= MIN_LENGTH_M and abs(wire.slope) <= _MAX_SLOPE:
            for row in rows:
                owner[row] = count
            for column in range(9):
                table[count, column] = wire[column]
            count += 1
    return table[:count]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def straightest_row(
    xyz: np.ndarray, index: BoxIndex, owner: np.ndarray, seed: int, tolerance: float, max_slope: float
) -> np.ndarray:
    """The unowned hits on the best-supported line from the seed through one of its nearest neighbours."""
    low, high = np.empty(3), np.empty(3)
    for axis in range(3):
        low[axis], high[axis] = xyz[seed, axis] - _SEED_RADIUS_M, xyz[seed, axis] + _SEED_RADIUS_M
    rows, count = overlapping(index, low, high), 0
    x, y, z, squares = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows))
    for row in rows:
        if owner[row] < 0:
            rows[count] = row
            x[count], y[count] = xyz[row, 0] - xyz[seed, 0], xyz[row, 1] - xyz[seed, 1]
            z[count] = xyz[row, 2] - xyz[seed, 2]
            squares[count] = x[count] ** 2 + y[count] ** 2 + z[count] ** 2
            count += 1
    best, most, passed = -1, 0, _MIN_BASELINE_M**2
    for _ in range(_SEED_DIRECTIONS):
        partner, nearest = -1, 1e30
        for i in range(count):
            if passed < squares[i] < nearest:
                partner, nearest = i, squares[i]
        if partner < 0:
            break
        passed = nearest * _PARTNER_SPREAD
        if z[partner] ** 2 > max_slope**2 * (nearest - z[partner] ** 2):
            continue
        dx, dy, dz, metres, support = x[partner], y[partner], z[partner], np.uint64(0), 0
        for i in range(count):  # a bit for each metre of the line, so that a clump counts once
            along = (x[i] * dx + y[i] * dy + z[i] * dz) / np.sqrt(nearest)
            metres |= np.uint64(squares[i] - tolerance**2 < along**2) << np.uint64(min(max(along + 32, 0), 63))
        for bit in range(64):
            support += int(metres >> np.uint64(bit) & np.uint64(1))
        if support > most:
            best, most = partner, support
    kept = 0
    for i in range(count if best >= 0 else 0):
        if (squares[i] - tolerance**2) * squares[best] < (x[i] * x[best] + y[i] * y[best] + z[i] * z[best]) ** 2:
            rows[kept] = rows[i]
            kept += 1
    return rows[:kept]


@njit(cache=True, nogil=True)
def without_far_clump(xyz: np.ndarray, rows: np.ndarray, wire: Wire, min_places: int) -> tuple[np.ndarray, int]:
    """Any two clumps make a line, so a gap that is most of a wire is bridged only if each side is a wire by itself.

    Gives the hits that remain, and how many different metres they fall in.
    """
    metres, hit = np.empty(len(rows), np.int64), np.zeros(int(wire.last - wire.first) + 1, np.bool_)
    for i, row in enumerate(rows):
        station = (xyz[row, 0] - wire.x) * wire.east + (xyz[row, 1] - wire.y) * wire.north
        metres[i] = min(max(int(station - wire.first), 0), len(hit) - 1)
        hit[metres[i]] = True
    places = previous = widest = split = before = 0
    for metre in range(len(hit)):
        if hit[metre]:
            if metre - previous > widest:
                widest, split, before = metre - previous, metre, places
            places, previous = places + 1, metre
    if 2 * widest <= len(hit) or min(before, places - before) >= min_places:
        return rows, places
    kept = 0
    for i in range(len(rows)):
        rows[kept] = rows[i]
        kept += (metres[i] < split) == (2 * before > places)
    return rows[:kept], max(before, places - before)


@njit(cache=True, nogil=True)
def hits_along(xyz: np.ndarray, index: BoxIndex, owner: np.ndarray, wire: Wire, tolerance: float) -> np.ndarray:
    """The unowned hits on the wire and on its continuation, which is trusted for twice the length already known."""
    reach = min(2 * (wire.last - wire.first), MAX_GAP_M)
    first, last = wire.first - reach, wire.last + reach
    low, high = np.full(3, -np.inf), np.full(3, np.inf)
    for axis in range(2):
        one, other = wire[axis] + wire[3 + axis] * first, wire[axis] + wire[3 + axis] * last
        low[axis], high[axis] = min(one, other) - 2 * tolerance, max(one, other) + 2 * tolerance
    rows, kept = overlapping(index, low, high), 0
    for row in rows:
        dx, dy = xyz[row, 0] - wire.x, xyz[row, 1] - wire.y
        station, aside = dx * wire.east + dy * wire.north, dy * wire.east - dx * wire.north
        if owner[row] < 0 and first <= station <= last and abs(aside) < 2 * tolerance:
            above = xyz[row, 2] - wire.z - _rise(wire.slope, wire.curvature, station)
            allowed = tolerance * (1 + max(wire.first - station, station - wire.last, 0.0) / MAX_GAP_M)
            if aside**2 + above**2 / (1 + wire.slope**2) < allowed**2:
                rows[kept] = row
                kept += 1
    return rows[:kept]
