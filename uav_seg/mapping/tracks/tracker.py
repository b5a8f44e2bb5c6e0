"""Finds what moves in the scans, and keeps it as tracks."""

import numpy as np
from numba import njit

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS, SensorModel
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.tracks.arrivals import (
    FIELDS,
    LONE_M,
    MEMORY_S,
    PIECE_M,
    RANGE,
    RETURNS,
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

COAST_S = 1.5
_SURE_SCANS = 8
_VIEWS, _VIEW_PERIOD_S = 4, 0.25
_ERROR_M = 0.4  # of a piece's place
_WIRE_M, _RUNS_ON_M = 2.0, 50.0  # nothing is hidden this near a known wire, or where it may go on
# Columns of the table of balls, after position and velocity.
_RADIUS, _DOUBT, _LIFE, _SURE, _FIELDS = range(6, 11)


class Tracker:
    def __init__(self) -> None:
        self.tracks = NO_TRACKS
        self._hits = empty_hits()
        self._views: dict[int, Views] = {}
        self._stamps: dict[int, float] = {}
        self._past, self._balls = np.empty((0, FIELDS)), np.empty((0, _FIELDS))
        self._stamp, self._clock = -np.inf, 0.0

    def add(self, scan: Scan, map: LiveMap) -> np.ndarray:
        """Call it just before `map.add_scan`. Marks the returns of sure movers, which the map should not enter."""
        mask = self._follow(scan, map.sensor)
        for wire in map.wires if mask.any() else ():
            xyz = scan.xyz[mask]
            nearest = wire.at(np.clip(wire.stations(xyz), wire.first - _RUNS_ON_M, wire.last + _RUNS_ON_M))
            mask[mask] = np.linalg.norm(xyz - nearest, axis=1) > _WIRE_M
        return mask

    def _follow(self, scan: Scan, sensor: SensorModel) -> np.ndarray:
        xyz = np.require(scan.xyz, np.float64, ["C", "W"])
        pose = np.vstack([scan.rotation, scan.origin])
        readable = xyz.shape[1:] == (3,) and np.isfinite(pose.sum() + scan.stamp)
        if not readable or scan.stamp == self._stamps.get(scan.lidar):
            return np.zeros(len(xyz), bool)
        now = self._advance(scan)
        if scan.lidar not in self._views:
            self._views[scan.lidar] = empty_views(_VIEWS)
        views = self._views[scan.lidar]
        pieces, owner = arrivals(xyz, pose, now, self._hits, views)
        self._past, self._balls, moving, hidden = _update(pieces, self._past, self._balls, self._hits, now)
        if now - views.times.max() >= _VIEW_PERIOD_S:
            add_view(views, xyz, _of_returns(moving, owner), pose, now)
            if scan.lidar == 0:
                widen(views.field, sensor)
        balls = self._balls
        columns = balls[:, :3], balls[:, 3:6], balls[:, _RADIUS], balls[:, _DOUBT]
        self.tracks = Tracks(self._stamp, *(column.copy() for column in columns))
        return _of_returns(hidden, owner)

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


@njit(cache=True, nogil=True)
def _update(
    found: np.ndarray, past: np.ndarray, balls: np.ndarray, hits: np.ndarray, now: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The new past and balls, which pieces move, and which of those to hide from the map."""
    order = np.argsort(found[:, RANGE])
    order = order[(found[:, RETURNS] * found[:, RANGE] >= LONE_M)[order]]
    pieces, past, balls = found[order], past[now - past[:, TIME] < MEMORY_S], balls[balls[:, _LIFE] > 0]
    gaps, hints = np.empty((len(pieces), len(balls))), np.zeros((len(pieces), 3))
    for i in range(len(pieces)):
        for j in range(len(balls)):
            x, y, z = pieces[i, 0] - balls[j, 0], pieces[i, 1] - balls[j, 1], pieces[i, 2] - balls[j, 2]
            gaps[i, j] = np.sqrt(x * x + y * y + z * z) - balls[j, _RADIUS]
        if len(balls) and gaps[i].min() < 0:
            hints[i] = balls[np.argmin(gaps[i]), 3:6]
    motion = motions(pieces, past, hints, hits, now)
    moving = np.flatnonzero(motion[:, 3])
    new, coasts = np.empty((len(moving), _FIELDS)), np.ones(len(balls), np.bool_)
    moves, hidden = np.zeros(len(found), np.bool_), np.zeros(len(found), np.bool_)
    moves[order[moving]] = True
    for n, i in enumerate(moving):
        velocity, sure, span = motion[i, :3], motion[i, 3] >= _SURE_SCANS, motion[i, 4]
        new[n, :3], new[n, 3:6] = pieces[i, :3] + velocity * (SWEEP_S / 2), velocity
        new[n, _RADIUS] = PIECE_M + np.sqrt((velocity**2).sum()) * (SWEEP_S / 2)
        new[n, _DOUBT], new[n, _LIFE], new[n, _SURE] = _ERROR_M / span, COAST_S if sure else span, sure
        pieces[i, TRACKED], foretold = 1, False
        for j in range(len(balls)):
            coasts[j] &= gaps[i, j] > 0
            foretold |= gaps[i, j] < 0 and balls[j, _SURE] > 0
        hidden[order[i]] = sure and foretold and _is_clear(hits, pieces[i], now)
    return np.concatenate((past, pieces)), np.concatenate((new, balls[coasts])), moves, hidden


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


def warm_up() -> None:
    """Compiles or loads every kernel."""
    Tracker()._follow(Scan(0.0, np.ones((1, 3)), np.zeros(3), np.eye(3)), SENSORS["os1"])
