"""Returns from places that were empty a moment ago, gathered into pieces about a metre across."""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.cloud.sensors import SensorModel
from uav_seg.mapping.live.cells import leaf

MEMORY_S = 1.25  # motion is judged over this long, and a place that is hit for longer holds something that stands
PIECE_M = 0.8
LONE_M = 10.0  # a real thing gives several returns nearer than this, where false ones are dense
ROWS, COLUMNS = 116, 256  # of a picture, whose pixels are 1° high and about 1.4° wide
# Columns of a table of pieces, after x, y and z. LOW and HIGH are sines of elevation in the sensor's axes.
# THICK is 1 if its returns do not lie on a line, and TRACKED if it was found to move.
TIME, RANGE, RETURNS, LOW, HIGH, THICK, TRACKED, FIELDS = range(3, 11)

_RANGE_M, _HEIGHT_M = 50.0, 30.0  # so that the grid of hits, which wraps round, does not overlap itself
_FORGET_S = 3.0
_BEYOND_M = 0.5
_THICK_M = 0.06  # the scatter of returns about a line; twice the worst range noise
_DWELL_S = 0.7  # a mover has left a place after this long
_DRAWN, _MAX_FRESH, _MAX_PIECES = 20_000, 3000, 256  # bounds on the work: returns drawn and tested, and pieces


class Views(NamedTuple):
    """Earlier scans of one LiDAR."""

    nearest: np.ndarray  # (V, ROWS, COLUMNS) float32: the range of each pixel's nearest return
    poses: np.ndarray  # (V, 4, 3): the sensor's rotation, then its position
    times: np.ndarray  # (V,)
    field: np.ndarray  # (4,) its first and last row and column


def empty_hits() -> np.ndarray:
    """For each cubic metre: its first and last hit, the weight of its returns, and the last that was no arrival."""
    return np.full((128, 128, 64, 4), -np.inf, np.float32)


def empty_views(count: int) -> Views:
    nearest = np.zeros((count, ROWS, COLUMNS), np.float32)
    return Views(nearest, np.zeros((count, 4, 3)), np.full(count, -np.inf), np.array([ROWS, 0, COLUMNS, 0]))


def widen(field: np.ndarray, sensor: SensorModel) -> None:
    """Takes in what a sensor is known to see, since the sky gives no returns to show it."""
    azimuth = np.radians(sensor.azimuth_span_deg / 2)
    for side, elevation in ((-1, sensor.min_elevation_deg), (1, sensor.max_elevation_deg)):
        row, column, _ = _pixel(np.cos(azimuth), side * np.sin(azimuth), np.tan(np.radians(elevation)))
        field[:] = min(field[0], row), max(field[1], row), min(field[2], column), max(field[3], column)


@leaf
def hit_span(hits: np.ndarray, x: float, y: float, z: float, now: float) -> tuple[float, float]:
    """The first and last hit at a place; the first is after the last if there was none of late."""
    i, j, k = _cell(x, y, z)
    is_real = now - hits[i, j, k, 1] < _FORGET_S and hits[i, j, k, 2] >= 1
    return (hits[i, j, k, 0], hits[i, j, k, 1]) if is_real else (np.inf, -np.inf)


@leaf
def crowd(hits: np.ndarray, piece: np.ndarray, now: float) -> int:
    """How many cubic metres round a piece have of late given returns that were no arrivals."""
    x, y, z = _cell(piece[0], piece[1], piece[2])
    count = 0
    for i in range(x - 2, x + 3):
        for j in range(y - 2, y + 3):
            for k in range(z - 2, z + 3):
                count += now - hits[i & 127, j & 127, k & 63, 3] < _DWELL_S and hits[i & 127, j & 127, k & 63, 2] >= 1
    return count


@njit(cache=True, inline="always")
def _cell(x: float, y: float, z: float) -> tuple[int, int, int]:
    return int(np.floor(x)) & 127, int(np.floor(y)) & 127, int(np.floor(z)) & 63


@njit(cache=True, nogil=True, error_model="numpy")
def arrivals(
    xyz: np.ndarray, pose: np.ndarray, now: float, hits: np.ndarray, views: Views
) -> tuple[np.ndarray, np.ndarray]:
    """Enters a scan in `hits`. Gives its pieces, and each return's piece or -1."""
    nearest, poses, times, field = views
    pieces, owner, count = np.zeros((_MAX_PIECES, FIELDS)), np.full(len(xyz), -1, np.int16), 0
    scatter = np.zeros((_MAX_PIECES, 3, 3))
    for i in _enter(xyz, pose[3], now, hits):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        if not _was_empty(nearest, poses, times, field, x, y, z, now):
            hits[_cell(x, y, z)][3] = now
            continue
        n = count - 1
        while n >= 0 and (x - pieces[n, 0]) ** 2 + (y - pieces[n, 1]) ** 2 + (z - pieces[n, 2]) ** 2 > PIECE_M**2:
            n -= 1
        if n < 0:
            if count == _MAX_PIECES:
                break
            n, count = count, count + 1
            pieces[n, TIME], pieces[n, LOW], pieces[n, HIGH] = now, 1.0, -1.0
        owner[i] = n
        pieces[n, RETURNS] += 1
        offset, share = (x - pieces[n, 0], y - pieces[n, 1], z - pieces[n, 2]), 1 / pieces[n, RETURNS]
        for axis in range(3):
            pieces[n, axis] += offset[axis] * share
            for other in range(3):
                scatter[n, axis, other] += offset[axis] * offset[other] * (1 - share)
        x, y, z = x - pose[3, 0], y - pose[3, 1], z - pose[3, 2]
        pieces[n, RANGE] = np.sqrt(x * x + y * y + z * z)
        sine = (x * pose[0, 2] + y * pose[1, 2] + z * pose[2, 2]) / pieces[n, RANGE]
        pieces[n, LOW], pieces[n, HIGH] = min(pieces[n, LOW], sine), max(pieces[n, HIGH], sine)
    for n in range(count):
        total = scatter[n, 0, 0] + scatter[n, 1, 1] + scatter[n, 2, 2]
        across = (total**2 - (scatter[n] ** 2).sum()) / (2 * total + 1e-9)  # about the two lesser eigenvalues
        pieces[n, THICK] = across > pieces[n, RETURNS] * _THICK_M**2
    return pieces[:count], owner


@njit(cache=True, nogil=True)
def add_view(views: Views, xyz: np.ndarray, moving: np.ndarray, pose: np.ndarray, now: float) -> None:
    """Draws a scan over the oldest view, without what moves: a thing that recedes would hide its own path."""
    view, field = np.argmin(views.times), views.field
    picture = views.nearest[view]
    picture[:], views.poses[view], views.times[view] = np.inf, pose, now
    for i in range(0, len(xyz), len(xyz) // _DRAWN | 1):  # odd, to take every ring in turn
        if not moving[i] and abs(xyz[i, 0]) + abs(xyz[i, 1]) + abs(xyz[i, 2]) < 1e9:
            row, column, distance = _seen_from(pose, xyz[i, 0], xyz[i, 1], xyz[i, 2])
            picture[row, column] = min(picture[row, column], distance)
            field[0], field[1] = min(field[0], row), max(field[1], row)
            field[2], field[3] = min(field[2], column), max(field[3], column)


@njit(cache=True, nogil=True)
def _enter(xyz: np.ndarray, origin: np.ndarray, now: float, hits: np.ndarray) -> np.ndarray:
    """Lists the returns from places first hit of late: if they are too many, a share, but one from each place."""
    fresh, leads, count = np.empty(len(xyz), np.uint32), np.empty(len(xyz), np.bool_), 0
    east, north, up = origin
    for n in range(len(xyz)):
        x, y, z = xyz[n, 0], xyz[n, 1], xyz[n, 2]
        squared = (x - east) ** 2 + (y - north) ** 2 + (z - up) ** 2
        if 0 < squared < _RANGE_M**2 and abs(z - up) < _HEIGHT_M:
            i, j, k = _cell(x, y, z)
            first, last, weight = hits[i, j, k, 0], hits[i, j, k, 1], hits[i, j, k, 2]
            if last == np.float32(now) and now - first >= MEMORY_S:
                continue
            if now - last >= _FORGET_S or (weight < 1 and now - first >= MEMORY_S):
                first, weight = np.float32(now), np.float32(0)
            hits[i, j, k, 0], hits[i, j, k, 1], hits[i, j, k, 2] = first, now, weight + squared * (1 / LONE_M**2)
            if now - first < MEMORY_S:
                fresh[count], leads[count], count = n, last != np.float32(now), count + 1
            else:
                hits[i, j, k, 3] = now
    kept, stride = 0, count // _MAX_FRESH | 1
    for n in range(count):
        fresh[kept] = fresh[n]
        kept += leads[n] or n % stride == 0
    return fresh[:kept]


@leaf
def _was_empty(
    nearest: np.ndarray,
    poses: np.ndarray,
    times: np.ndarray,
    field: np.ndarray,
    x: float,
    y: float,
    z: float,
    now: float,
) -> bool:
    """Whether the rays round a place went beyond it in some view, and none ended there in an old one."""
    all_round, empty = field[2] == 0 and field[3] == COLUMNS - 1, False
    for view in range(len(times)):
        age = now - times[view]
        if age > 2 * MEMORY_S or (empty and age < _DWELL_S):
            continue
        row, column, distance = _seen_from(poses[view], x, y, z)
        if not (field[0] + 1 < row < field[1] - 1 and (all_round or field[2] + 1 < column < field[3] - 1)):
            continue
        least = np.inf
        for i in (row, row - 1, row - 2, row + 1):
            if i == row - 2 and least < np.inf:  # it is needed only in the gap between two rings
                continue
            for j in range(column - 1, column + 2):
                seen = nearest[view, i, j & COLUMNS - 1]
                if abs(seen - distance) < _BEYOND_M and age >= _DWELL_S:
                    return False
                least = min(least, seen)
        empty = (
            empty
            or least > distance + _BEYOND_M
            or (least < distance - _BEYOND_M and _is_clear_round(nearest[view], row, column, distance))
        )
    return empty


@leaf
def _is_clear_round(picture: np.ndarray, row: int, column: int, distance: float) -> bool:
    """Whether what hid a place was a speck, such as the same thing a moment before."""
    for i in range(max(row - 4, 0), min(row + 5, ROWS)):
        for j in range(column - 4, column + 5):
            if max(abs(i - row), abs(j - column)) > 2 and picture[i, j & COLUMNS - 1] < distance + _BEYOND_M:
                return False
    return True


@njit(cache=True, inline="always")
def _seen_from(pose: np.ndarray, x: float, y: float, z: float) -> tuple[int, int, float]:
    x, y, z = x - pose[3, 0], y - pose[3, 1], z - pose[3, 2]
    return _pixel(
        x * pose[0, 0] + y * pose[1, 0] + z * pose[2, 0],
        x * pose[0, 1] + y * pose[1, 1] + z * pose[2, 1],
        x * pose[0, 2] + y * pose[1, 2] + z * pose[2, 2],
    )


@njit(cache=True, inline="always", error_model="numpy")
def _pixel(x: float, y: float, z: float) -> tuple[int, int, float]:
    """Row, column and range. Columns divide the diamond angle, and rows the sine of the elevation."""
    distance = np.sqrt(x * x + y * y + z * z) + 1e-9
    turn = COLUMNS / 4 * (1 - x / (abs(x) + abs(y) + 1e-9))
    return int((ROWS / 2 - 1e-6) * (1 + z / distance)), int(COLUMNS / 2 + np.copysign(turn, y)) % COLUMNS, distance
