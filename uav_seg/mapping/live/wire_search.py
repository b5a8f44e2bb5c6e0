"""Which hits lie on wires: those already known are followed, and a new one must be too straight for chance.

Hits are in world metres, each with a cell's form. A SLIM one counts only on a steep wire.
"""

from math import lgamma

import numpy as np
from numba import njit

from uav_seg.lines.catenary import Wire, fit_wire, hits_along, point_at, straightest_row, without_far_clump
from uav_seg.mapping.live.cells import FREE, ROOFED, SLIM, Table, is_inside
from uav_seg.mapping.live.surroundings import CLEAR_M, count_round, has_air, is_walled
from uav_seg.ops.neighbours.box_index import BoxIndex

TOLERANCE_M = 0.35
_MIN_PLACES, _PLACE_M = 3, 0.75  # hits closer together than this say no more than one
FIRM_PLACES = 12  # so many do not line up among twigs
_SPAN_M, _SAG_M = 25.0, 0.2  # a firm row like this is no chance; the test would take the rest of its bundle for clutter
_MIN_LENGTH_M = 3.0
_STEEP, _MAX_SLOPE = 1.0, 5.0  # guys lie between; trunks, poles and the legs of towers are steeper
_WIDE_GAP_M, _SIDE_PLACES = 8.0, 4  # it takes so many on each side to bridge one that is most of a wire
_MAX_CROWDED = 0.3  # of the length of one that is not firm
_MAX_ROOFED, _MAX_BULK = 0.85, 12.0  # the share of its hits under a lid; cells a metre nearby that are no wire's
_SAMPLES, _MIN_FREE = 9, 3  # places along it, and how many of them with free space over and under settle the doubt
_TUBES_M = (0.06, 0.12, 0.24, 2 * TOLERANCE_M)
_SURROUNDINGS_M = (CLEAR_M, 4 * CLEAR_M)
_FALSE_WIRES = 1e-4  # expected among all the loose hits


@njit(cache=True, nogil=True)
def follow(
    table: Table,
    corner: np.ndarray,
    voxel: float,
    xyz: np.ndarray,
    forms: np.ndarray,
    index: BoxIndex,
    owner: np.ndarray,
    wire: Wire,
) -> tuple[Wire, np.ndarray]:
    """Fits a wire again to the unowned hits along it, and gives them: none if they no longer make a wire."""
    rows = np.empty(0, np.int64)
    for _ in range(16):
        previous, rows = len(rows), hits_along(xyz, index, owner, wire, TOLERANCE_M).astype(np.int64)
        if len(rows) < _MIN_PLACES:
            return wire, rows[:0]
        wire = fit_wire(xyz, rows)
        if len(rows) <= previous:
            break
    if np.diff(np.sort(_stations(xyz, rows, wire))).max() > _WIDE_GAP_M:
        rows = without_far_clump(xyz, rows, wire, _SIDE_PLACES)[0]
        rows = _without_lone_ends(xyz, rows, wire)
    stations = _stations(xyz, rows, wire)
    first, last, is_open = _open_stretch(table, corner, voxel, wire, stations)
    rows = rows[(first <= stations) & (stations <= last) & ((forms[rows] != SLIM) | (abs(wire.slope) > _STEEP))]
    if len(rows) < _MIN_PLACES or not (is_open or places_on(xyz, rows, wire) >= FIRM_PLACES):
        return wire, rows[:0]
    wire = fit_wire(xyz, rows)
    is_wire = abs(wire.slope) <= _MAX_SLOPE and length_of(wire) >= _MIN_LENGTH_M
    is_wire = is_wire and _is_in_the_open(table, corner, voxel, wire, np.mean(forms[rows] == ROOFED))
    return wire, rows if is_wire and places_on(xyz, rows, wire) >= _MIN_PLACES else rows[:0]


@njit(cache=True, nogil=True)
def search(
    table: Table,
    corner: np.ndarray,
    voxel: float,
    xyz: np.ndarray,
    forms: np.ndarray,
    index: BoxIndex,
    owner: np.ndarray,
    seeds: np.ndarray,
) -> tuple[Wire, np.ndarray, int]:
    """The first new wire through one of `seeds`, its hits, and how many seeds that took. No hits: there is none."""
    wire, loose = Wire(0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0), xyz[owner < 0]
    tried = np.zeros(len(xyz), np.bool_)
    for number, seed in enumerate(seeds):
        if owner[seed] >= 0 or tried[seed]:
            continue
        rows = straightest_row(xyz, index, owner, seed, TOLERANCE_M, _MAX_SLOPE).astype(np.int64)
        if len(rows) < _MIN_PLACES:
            continue
        wire, rows = follow(table, corner, voxel, xyz, forms, index, owner, fit_wire(xyz, rows))
        tried[rows] = True
        is_span = length_of(wire) >= _SPAN_M and places_on(xyz, rows, wire) >= FIRM_PLACES and _sags(wire, loose)
        if is_span or (len(rows) and chance(xyz, rows, wire, loose) * len(loose) < _FALSE_WIRES):
            return wire, rows, number + 1
    return wire, np.empty(0, np.int64), len(seeds)


@njit(cache=True, nogil=True)
def _without_lone_ends(xyz: np.ndarray, rows: np.ndarray, wire: Wire) -> np.ndarray:
    """A firm wire runs on anyway, and one speck of dust far along its line must not make a measured stretch of that."""
    if places_on(xyz, rows, wire) < FIRM_PLACES:
        return rows
    stations = _stations(xyz, rows, wire)
    ordered = np.sort(stations)
    return rows[(ordered[1] - _WIDE_GAP_M < stations) & (stations < ordered[-2] + _WIDE_GAP_M)]


@njit(cache=True, nogil=True)
def _sags(wire: Wire, loose: np.ndarray) -> bool:
    """Whether all the hits round a row sag with it, as a bundle's do. Some curve can be drawn on any band of wall."""
    whole = fit_wire(loose, np.flatnonzero(_distances(loose, wire) < 3 * TOLERANCE_M))
    return min(wire.curvature, whole.curvature) * (wire.last - wire.first) ** 2 / 8 >= _SAG_M


@njit(cache=True, nogil=True)
def chance(xyz: np.ndarray, rows: np.ndarray, wire: Wire, loose: np.ndarray) -> float:
    """How many such rows one hit would begin, if hits fell at random as thickly as the `loose` ones round this row."""
    length, apart, around, density = length_of(wire), _distances(xyz[rows], wire), _distances(loose, wire), 0.0
    for radius in _SURROUNDINGS_M:
        others = np.count_nonzero((around > TOLERANCE_M) & (around < radius)) + (radius == _SURROUNDINGS_M[-1]) / 2
        density = max(density, others / (np.pi * radius**2 * (length + 4 * radius / 3)))
    partners, least = density * 4 / 3 * np.pi * length**3, np.inf
    for tube in _TUBES_M:
        places = places_on(xyz, rows[apart < tube], wire)
        if places >= _MIN_PLACES:
            between, room = places - 2, max(length / _PLACE_M - 1, places - 2)  # any two make a line
            width = tube * places / (places - 1)  # the fit leans toward its own hits
            each = -np.expm1(-density * np.pi * width**2 * _PLACE_M)
            ways = lgamma(room + 1) - lgamma(between + 1) - lgamma(room - between + 1)
            least = min(least, partners * np.exp(ways + between * np.log(each)))
    return least


@njit(cache=True, nogil=True)
def places_on(xyz: np.ndarray, rows: np.ndarray, wire: Wire) -> int:
    count, latest = 0, -np.inf
    for along in np.sort(_stations(xyz, rows, wire)) * np.hypot(1, wire.slope):
        if along - latest >= _PLACE_M:
            count, latest = count + 1, along
    return count


@njit(cache=True, nogil=True)
def length_of(wire: Wire) -> float:
    return (wire.last - wire.first) * np.hypot(1, wire.slope)


@njit(cache=True, nogil=True)
def _stations(xyz: np.ndarray, rows: np.ndarray, wire: Wire) -> np.ndarray:
    stations = np.empty(len(rows))
    for i, row in enumerate(rows):
        stations[i] = (xyz[row, 0] - wire.x) * wire.east + (xyz[row, 1] - wire.y) * wire.north
    return stations


@njit(cache=True, nogil=True, fastmath=True)
def _distances(xyz: np.ndarray, wire: Wire) -> np.ndarray:
    """To the measured stretch, taken as a parabola."""
    distances, stretch = np.empty(len(xyz)), 1 + wire.slope**2
    bend = wire.curvature * np.sqrt(stretch)
    for i in range(len(xyz)):
        dx, dy, dz = xyz[i, 0] - wire.x, xyz[i, 1] - wire.y, xyz[i, 2] - wire.z
        level, aside = dx * wire.east + dy * wire.north, dy * wire.east - dx * wire.north
        station = min(max((level + wire.slope * (dz - bend * level**2 / 2)) / stretch, wire.first), wire.last)
        above = dz - station * (wire.slope + bend * station / 2)
        distances[i] = np.sqrt((level - station) ** 2 + aside**2 + above**2)
    return distances


@njit(cache=True, nogil=True)
def _open_stretch(
    table: Table, corner: np.ndarray, voxel: float, wire: Wire, hits: np.ndarray
) -> tuple[float, float, bool]:
    """The stations of the stretch between walls that has the most `hits`, and whether it has air round it."""
    count = int(length_of(wire)) + 2
    step, best, most = (wire.last - wire.first) / (count - 1), (0.0, 0.0, False), 0
    begin = crowded = 0
    for i in range(count + 1):
        x, y, z = _cell_at(wire, wire.first + i * step, corner, voxel)
        if i < count and has_air(table, x, y, z, voxel):
            continue
        if i < count and not is_walled(table, x, y, z, voxel):
            crowded += 1
            continue
        first, last = wire.first + (begin - 0.5) * step, wire.first + (i - 0.5) * step
        held = int(np.count_nonzero((first <= hits) & (hits <= last))) if i > begin else 0
        if held > most:
            best, most = (first, last, crowded <= _MAX_CROWDED * (i - begin)), held
        begin, crowded = i + 1, 0
    return best


@njit(cache=True, nogil=True)
def _is_in_the_open(table: Table, corner: np.ndarray, voxel: float, wire: Wire, roofed: float) -> bool:
    """A beam or an eave is as straight as a wire, but has a lid over it or a building by it.

    So may a wire, under other wires or along a street. Then it counts once the air over and under it has been seen.
    """
    room, state = max(int(CLEAR_M / voxel + 0.5), 1), table.state
    bulk, free = np.empty(_SAMPLES), 0
    for i, station in enumerate(np.linspace(wire.first, wire.last, _SAMPLES)):
        x, y, z = _cell_at(wire, station, corner, voxel)
        bulk[i] = count_round(table, x, y, z, 2 * room)[2] / ((4 * room + 1) * voxel)
        if is_inside(state, x, y, z - room) and is_inside(state, x, y, z + room):
            free += state[x, y, z + room] == FREE and FREE in (state[x, y, z - room], state[x, y, z - room + 1])
    return free >= _MIN_FREE or roofed / _MAX_ROOFED + np.sort(bulk)[_SAMPLES // 2] / _MAX_BULK <= 1


@njit(cache=True, nogil=True)
def _cell_at(wire: Wire, station: float, corner: np.ndarray, voxel: float) -> tuple[int, int, int]:
    x, y, z = point_at(wire, station)
    return int((x - corner[0]) / voxel), int((y - corner[1]) / voxel), int((z - corner[2]) / voxel)
