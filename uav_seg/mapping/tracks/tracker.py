"""Finds what moves in the scans, and keeps it as tracks."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS, SensorModel
from uav_seg.lines.catenary import Wire
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.tracks.arrivals import (
    FIELDS,
    LONE_M,
    MEMORY_S,
    PIECE_M,
    RANGE,
    RETURNS,
    THICK,
    TIME,
    TRACKED,
    Views,
    add_view,
    arrivals,
    crowd,
    empty_hits,
    empty_views,
    hit_span,
    widen,
)
from uav_seg.mapping.tracks.model import NO_TRACKS, Tracks
from uav_seg.mapping.tracks.motion import SWEEP_S, motions

COAST_S, _SURE_COAST_S = 1.5, 2.5  # braking tilts a mover out of view, and puts off the meeting
_SURE_SCANS = 8
_VIEWS, _VIEW_PERIOD_S = 4, 0.25
_ERROR_M = 0.4  # of a piece's place
_MOST_DOUBT_M_S = 1.2  # more comes of leaves that pass for a mover, and would fill the sky
_WIRE_M, _RUNS_ON_M = 2.0, 20.0  # how near a known wire counts as crossing it, and how far past its ends
_SOLID_SCANS = 3  # so often a track must have been thicker than a wire before it is hidden
_LAG = 0.15  # a velocity is the mean of the last second; one that trails it as much again shows a turn
# Columns of the table of balls, after position and velocity.
_RADIUS, _DOUBT, _LIFE, _SOLID, _TRAILING, _FIELDS = 6, 7, 8, 9, 10, 13


class Tracker:
    def __init__(self) -> None:
        self.tracks = NO_TRACKS
        self.sure = NO_TRACKS  # those of them that are solid, and that the last scan bore out
        self._hits = empty_hits()
        self._views: dict[int, Views] = {}
        self._stamps: dict[int, float] = {}
        self._past, self._balls = np.empty((0, FIELDS)), np.empty((0, _FIELDS))
        self._stamp, self._clock = -np.inf, 0.0

    def add(self, scan: Scan, map: LiveMap) -> np.ndarray:
        """Call it just before `map.add_scan`. Marks the returns of sure movers, which the map should not enter."""
        return self._follow(scan, map.sensor, map.wires)

    def _follow(self, scan: Scan, sensor: SensorModel, wires: Sequence[Wire]) -> np.ndarray:
        xyz = np.require(scan.xyz, np.float64, ["C", "W"])
        pose = np.ascontiguousarray(np.vstack([scan.rotation, scan.origin]))
        readable = xyz.shape[1:] == (3,) and np.isfinite(pose.sum() + scan.stamp)
        if not readable or scan.stamp == self._stamps.get(scan.lidar):
            return np.zeros(len(xyz), bool)
        now = self._advance(scan)
        if scan.lidar not in self._views:
            self._views[scan.lidar] = empty_views(_VIEWS)
        views = self._views[scan.lidar]
        pieces, owner = arrivals(xyz, pose, now, self._hits, views)
        self._past, self._balls, ball_of, hidden = _update(pieces, self._past, self._balls, self._hits, now)
        for wire in wires if hidden.any() else ():
            _spare(hidden, self._balls, ball_of, Wire(*map(float, wire)))
        if now - views.times.max() >= _VIEW_PERIOD_S:
            add_view(views, xyz, _of_returns(ball_of >= 0, owner), pose, now)
            if scan.lidar == 0:
                widen(views.field, sensor)
        self.tracks, self.sure = self._as_tracks(self._balls), self._as_tracks(self._balls[_is_sure(self._balls)])
        return _of_returns(hidden, owner)

    def _as_tracks(self, balls: np.ndarray) -> Tracks:
        columns = balls[:, :3], balls[:, 3:6], balls[:, _RADIUS], balls[:, _DOUBT]
        return Tracks(float(self._stamp), *(column.copy() for column in columns))

    def _advance(self, scan: Scan) -> float:
        """Moves the balls on, and gives the time by a clock that never runs back."""
        elapsed, self._stamps[scan.lidar] = scan.stamp - self._stamp, scan.stamp
        if not -2 * SWEEP_S < elapsed < COAST_S:
            elapsed, self._stamp = 4 * MEMORY_S, scan.stamp  # long enough to forget everything
        elapsed, self._stamp = max(elapsed, 0.0), max(scan.stamp, self._stamp)
        self._clock += elapsed
        balls = self._balls
        balls[:, :3] += balls[:, 3:6] * elapsed
        balls[:, _RADIUS] += balls[:, _DOUBT] * elapsed
        balls[:, _LIFE] -= elapsed
        return self._clock


def _is_sure(balls: np.ndarray) -> np.ndarray:
    return (balls[:, _LIFE] == _SURE_COAST_S) & (balls[:, _SOLID] >= _SOLID_SCANS)


@njit(cache=True, nogil=True)
def _update(
    found: np.ndarray, past: np.ndarray, balls: np.ndarray, hits: np.ndarray, now: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The new past and balls, each piece's ball or -1, and which pieces to hide from the map."""
    order = np.argsort(found[:, RANGE])
    order = order[(found[:, RETURNS] * found[:, RANGE] >= LONE_M)[order]]
    pieces, past, balls = found[order], past[now - past[:, TIME] < MEMORY_S], balls[balls[:, _LIFE] > 0]
    gaps, hints = np.empty((len(pieces), len(balls))), np.zeros((len(pieces), 3))
    heirs = np.full(len(pieces), -1)  # the ball that each piece continues
    for i in range(len(pieces)):
        for j in range(len(balls)):
            x, y, z = pieces[i, 0] - balls[j, 0], pieces[i, 1] - balls[j, 1], pieces[i, 2] - balls[j, 2]
            gaps[i, j] = np.sqrt(x * x + y * y + z * z) - balls[j, _RADIUS]
            if gaps[i, j] < (0 if heirs[i] < 0 else gaps[i, heirs[i]]):
                heirs[i] = j
                hints[i, 0], hints[i, 1], hints[i, 2] = balls[j, 3], balls[j, 4], balls[j, 5]
    motion = motions(pieces, past, hints, hits, now)
    moving = np.flatnonzero(motion[:, 3])
    new, coasts = np.empty((len(moving), _FIELDS)), np.ones(len(balls), np.bool_)
    ball_of, hidden = np.full(len(found), -1), np.zeros(len(found), np.bool_)
    for n in range(len(moving)):
        i = int(moving[n])
        ball, sure, span, before = new[n], motion[i, 3] >= _SURE_SCANS, motion[i, 4], heirs[i]
        speed = change = 0.0
        for axis in range(3):
            velocity = motion[i, axis]
            lag = (1 - _LAG) * (balls[before, _TRAILING + axis] - velocity) if before >= 0 else 0.0
            ball[axis], ball[3 + axis] = pieces[i, axis] + velocity * (SWEEP_S / 2), velocity
            ball[_TRAILING + axis], speed, change = velocity + lag, speed + velocity**2, change + lag**2
        ball[_RADIUS], ball[_DOUBT] = (
            PIECE_M + np.sqrt(speed) * (SWEEP_S / 2),
            min(_ERROR_M / span + np.sqrt(change), _MOST_DOUBT_M_S),
        )
        left = balls[before, _LIFE] if before >= 0 else 0.0  # a doubtful track earns its time
        ball[_LIFE] = _SURE_COAST_S if sure else max(left, min(left + COAST_S / 3, COAST_S))
        ball[_SOLID] = pieces[i, THICK] + (balls[before, _SOLID] if before >= 0 else 0.0)
        for j in range(len(balls)):
            coasts[j] &= gaps[i, j] >= 0
        pieces[i, TRACKED], ball_of[order[i]] = 1, n
        hidden[order[i]] = sure and ball[_SOLID] >= _SOLID_SCANS and _is_clear(hits, pieces[i], now)
    return np.concatenate((past, pieces)), np.concatenate((new, balls[coasts])), ball_of, hidden


@njit(cache=True, nogil=True)
def _of_returns(of_pieces: np.ndarray, owner: np.ndarray) -> np.ndarray:
    result = np.zeros(len(owner), np.bool_)
    for i in range(len(owner) if of_pieces.any() else 0):
        result[i] = owner[i] >= 0 and of_pieces[owner[i]]
    return result


@njit(cache=True)
def _is_clear(hits: np.ndarray, piece: np.ndarray, now: float) -> bool:
    """Whether nothing stands within a metre, whose returns the piece may have taken in."""
    for i, j, k in np.ndindex(3, 3, 3):
        first, last = hit_span(hits, piece[0] + i - 1, piece[1] + j - 1, piece[2] + k - 1, now)
        if last - first > MEMORY_S:
            return False
    return crowd(hits, piece, now) == 0


@njit(cache=True, error_model="numpy")
def _spare(hidden: np.ndarray, balls: np.ndarray, ball_of: np.ndarray, wire: Wire) -> None:
    """Hides nothing that crosses a wire. One that a solid thing runs along is its trail, from before it was sure."""
    for piece in np.flatnonzero(hidden):
        x, y, z, vx, vy, vz = balls[ball_of[piece], :6]
        station = (x - wire.x) * wire.east + (y - wire.y) * wire.north
        aside = (y - wire.y) * wire.east - (x - wire.x) * wire.north
        start = np.arcsinh(wire.slope)
        angle = start + wire.curvature * station
        above = (z - wire.z - (np.cosh(angle) - np.cosh(start)) / wire.curvature) / np.cosh(angle)
        along = (vx * wire.east + vy * wire.north + vz * np.sinh(angle)) / np.cosh(angle)
        if wire.first - _RUNS_ON_M < station < wire.last + _RUNS_ON_M and np.hypot(aside, above) < _WIRE_M:
            hidden[piece] = along**2 > 0.9 * (vx * vx + vy * vy + vz * vz)


def warm_up() -> None:
    """Compiles or loads every kernel."""
    Tracker()._follow(Scan(0.0, np.ones((1, 3)), np.zeros(3), np.eye(3)), SENSORS["os1"], ())
    _spare(np.zeros(0, bool), np.empty((0, _FIELDS)), np.zeros(0, np.int64), Wire(*[1.0] * len(Wire._fields)))
