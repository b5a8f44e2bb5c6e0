"""Decides what may be published. It reads the obstacles themselves, and shares no code with the cost or the timing."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.cloud.trajectory import STEP_S, Trajectory
from uav_seg.config import Limits
from uav_seg.mapping.live_map import UNKNOWN, LiveMap
from uav_seg.mapping.obstacles import ObstacleSource
from uav_seg.mapping.tracks.model import Tracks

ROWS_A_LOOKUP = 64
ROWS_A_CULL = 8
MAX_MARGINS = 2 * len(Label)
START_TOLERANCE_M = 0.005
LEAVING_TOLERANCE_M = 0.1
PREDICTED_S = 3.0


@dataclass(frozen=True)
class Violation:
    cause: str
    row: int


def check(trajectory: Trajectory, map: ObstacleSource, limits: Limits, bounds: np.ndarray) -> Violation | None:
    """The first rule that the trajectory breaks anywhere on its curve, or None."""
    return check_limits(trajectory, limits) or check_bounds(trajectory, bounds) or check_margins(trajectory, map)


def check_limits(trajectory: Trajectory, limits: Limits) -> Violation | None:
    position, velocity, acceleration = trajectory.position, trajectory.velocity, trajectory.acceleration
    jerk = np.diff(acceleration, axis=0) / STEP_S
    # Velocity between two rows is a parabola inside the triangle of theirs and this one.
    hull = np.stack([velocity, velocity + acceleration * STEP_S / 2])
    moved = STEP_S * (velocity[:-1] + STEP_S * (acceleration[:-1] / 2 + STEP_S * jerk / 6))
    gained = STEP_S * (acceleration[:-1] + STEP_S * jerk / 2)
    at_end = np.arange(len(position)) == len(position) - 1
    for name, values, limit in (
        ("speed", _norm(hull).max(axis=0), limits.speed_m_s),
        ("climb rate", hull[..., 2].max(axis=0), limits.climb_m_s),
        ("descent rate", -hull[..., 2].min(axis=0), limits.descent_m_s),
        ("acceleration", _norm(acceleration), limits.acceleration_m_s2),
        ("jerk", _norm(jerk), limits.jerk_m_s3),
        ("yaw rate", np.degrees(np.abs(np.diff(trajectory.yaw))) / STEP_S, limits.yaw_rate_deg_s),
        ("jump in position", _norm(np.diff(position, axis=0) - moved), 1e-5),
        ("jump in velocity", _norm(np.diff(velocity, axis=0) - gained), 1e-5),
        ("motion at the end", at_end * (_norm(velocity) + _norm(acceleration)), 1e-5),
    ):
        within = values <= limit  # false for NaN
        if not within.all():
            row = int(within.argmin())
            return Violation(f"{name} of {values[row]:.3g} is over {limit:g}", row)
    return None


def check_bounds(trajectory: Trajectory, bounds: np.ndarray) -> Violation | None:
    """A start outside the bounds may come back, but not stray further."""
    position = trajectory.position
    low, high = np.minimum(bounds[0], position[0]), np.maximum(bounds[1], position[0])
    # The curve lies within the hull of its Bézier points.
    handle = np.abs(trajectory.velocity) * STEP_S / 3
    outside = ((position - handle < low - 1e-6) | (position + handle > high + 1e-6))[1:].any(axis=1)
    return Violation("leaves the bounds", int(outside.argmax()) + 1) if outside.any() else None


def check_margins(trajectory: Trajectory, map: ObstacleSource) -> Violation | None:
    bow = _norm(trajectory.acceleration).max() * STEP_S**2 / 8  # how far the curve strays from a chord between rows
    slack = chord_slack(trajectory.position, map, bow) - bow
    broken = ~respects_margins(slack)
    if not broken.any():
        return None
    row = int(broken.argmax())
    return Violation(f"comes {-slack[row].min():.2f} m inside a margin", row)


def respects_margins(slack: np.ndarray) -> np.ndarray:
    """For each row of `chord_slack`: outside every margin, or leaving one that it began in without getting closer."""
    best = np.maximum.accumulate(slack, axis=0)
    allowed = np.maximum(slack[0] - START_TOLERANCE_M, best - LEAVING_TOLERANCE_M)
    return np.asarray((slack >= np.where(slack[0] < 0, np.minimum(allowed, 0), 0)).all(axis=1))


def chord_slack(points: np.ndarray, map: ObstacleSource, reach: float) -> np.ndarray:
    """(N, margins): a lower bound on the slack over the chord into each point, for each size of margin.

    Values are capped at a little over `reach`. Inside a box, distance counts as minus the depth under its top.
    """
    reach += 2 * LEAVING_TOLERANCE_M
    slack, margins = np.full((len(points), MAX_MARGINS), reach), np.zeros(MAX_MARGINS)
    chords = np.vstack([points[:1], points])
    for first in range(0, len(points), ROWS_A_LOOKUP):
        part = chords[first : first + ROWS_A_LOOKUP + 1]
        near = map.obstacles_near(part.min(axis=0) - reach, part.max(axis=0) + reach)
        _lower_slack(part, near.low, near.high, near.margin, reach, margins, slack[first:])
    return slack[:, : max(np.count_nonzero(margins), 1)]


def track_slack(trajectory: Trajectory, tracks: Tracks, clearance: float) -> np.ndarray:
    """How far outside every moving thing's clearance each row is, as they are predicted. The last row stays put."""
    time = np.arange(0.0, PREDICTED_S, STEP_S)
    position = trajectory.position.take(np.arange(len(time)), axis=0, mode="clip")
    ahead = np.maximum(time + trajectory.start_time - tracks.time, 0.0)[:, None]
    distance = _norm(tracks.position + ahead[..., None] * tracks.velocity - position[:, None])
    return np.asarray((distance - tracks.radius - ahead * tracks.doubt).min(axis=1, initial=np.inf) - clearance)


def first_unseen(points: np.ndarray, map: LiveMap, reach: float) -> int:
    """The first point that comes within `reach` of an unseen cell, and nearer than the start is; else their count."""
    return _first_unseen((points - map.field.origin) / map.field.voxel, map.state, reach / map.field.voxel)


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


@njit(cache=True, forceinline=True)
def _squared_gap(a_low: np.ndarray, a_high: np.ndarray, a: int, b_low: np.ndarray, b_high: np.ndarray, b: int) -> float:
    total = 0.0
    for axis in range(3):
        total += max(a_low[a, axis] - b_high[b, axis], b_low[b, axis] - a_high[a, axis], 0.0) ** 2
    return total


@njit(cache=True, nogil=True)
def _lower_slack(
    points: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    margin: np.ndarray,
    reach: float,
    margins: np.ndarray,
    slack: np.ndarray,
) -> None:
    part_low, part_high = np.empty((1, 3)), np.empty((1, 3))
    for first in range(0, len(points) - 1, ROWS_A_CULL):
        stop = min(first + ROWS_A_CULL, len(points) - 1)
        for axis in range(3):
            part_low[0, axis] = part_high[0, axis] = points[stop, axis]
            for i in range(first, stop):
                part_low[0, axis] = min(part_low[0, axis], points[i, axis])
                part_high[0, axis] = max(part_high[0, axis], points[i, axis])
        for box in range(len(margin)):
            if _squared_gap(part_low, part_high, 0, low, high, box) > (margin[box] + reach) ** 2:
                continue
            column = 0
            while margins[column] != margin[box] and margins[column] != 0 and column < len(margins) - 1:
                column += 1
            margins[column] = margin[box]
            for i in range(first, stop):
                before = _squared_gap(points, points, i, low, high, box)
                after = _squared_gap(points, points, i + 1, low, high, box)
                chord = _squared_gap(points, points, i, points, points, i + 1) + 1e-18
                # Squared distance to a box bends no more than that to a point, which gives this parabola under it.
                t = min(max(0.5 + (before - after) / (2 * chord), 0.0), 1.0)
                squared = before + t * (after - before) - chord * t * (1 - t)
                under_top = min(points[i, 2], points[i + 1, 2]) - high[box, 2]
                distance = np.sqrt(squared) if squared > 0 else min(under_top, 0.0)
                slack[i, column] = min(slack[i, column], max(distance, under_top) - margin[box])


@njit(cache=True, forceinline=True)
def _squared_to_cell(points: np.ndarray, n: int, i: int, j: int, k: int) -> float:
    x, y, z = abs(points[n, 0] - i - 0.5), abs(points[n, 1] - j - 0.5), abs(points[n, 2] - k - 0.5)
    return max(x - 0.5, 0.0) ** 2 + max(y - 0.5, 0.0) ** 2 + max(z - 0.5, 0.0) ** 2


@njit(cache=True, nogil=True)
def _first_unseen(points: np.ndarray, state: np.ndarray, reach: float) -> int:
    nx, ny, nz = state.shape
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        for i in range(int(np.floor(x - reach)), int(np.floor(x + reach)) + 1):
            for j in range(int(np.floor(y - reach)), int(np.floor(y + reach)) + 1):
                for k in range(int(np.floor(z - reach)), int(np.floor(z + reach)) + 1):
                    if 0 <= i < nx and 0 <= j < ny and 0 <= k < nz and state[i, j, k] != UNKNOWN:
                        continue
                    squared = _squared_to_cell(points, n, i, j, k)
                    if squared < reach * reach and squared < _squared_to_cell(points, 0, i, j, k) - 0.01:
                        return n
    return len(points)
