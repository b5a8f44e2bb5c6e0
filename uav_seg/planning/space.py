"""The room that a route has: slack read from the distance field, inside a box."""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.mapping.distance_field import CAP_CELLS, STEPS_PER_CELL, DistanceField
from uav_seg.planning.floor import OPEN, TILE_M, Floor, low_cost_and_gradient

Vector = tuple[float, float, float]


class Pace(NamedTuple):
    """Makes cost a time, counted in metres of level flight. By default, cost is length."""

    climb: float = 0.0  # a metre up takes as long as this many level metres
    descent: float = 0.0
    turn_radius: float = 0.0  # of the tightest turn at full speed


class Recall(NamedTuple):
    """A coarse field of what the map has forgotten. It counts only away from a route's ends."""

    depth: np.ndarray
    origin: Vector
    voxel: float
    ends: tuple[Vector, Vector]
    sight: tuple[float, float]  # how far from each end


NO_RECALL = Recall(np.zeros((1, 1, 1), np.uint8), (0.0, 0.0, 0.0), 0.0, ((0.0, 0.0, 0.0),) * 2, (0.0, 0.0))
BY_LENGTH = Pace()


class Space(NamedTuple):
    """Flat, and with tuples for vectors, because kernels pass it on in their inner loops."""

    depth: np.ndarray  # as in DistanceField
    origin: Vector
    voxel: float
    low: Vector
    high: Vector
    least_slack: float  # covers the field's interpolation error
    inflation: float  # metres beyond the margins that a route keeps where there is room
    pace: Pace
    floor: Floor
    recall: Recall


def make_space(
    field: DistanceField,
    bounds: np.ndarray,
    inflation: float,
    pace: Pace = BY_LENGTH,
    floor: Floor = OPEN,
    recall: Recall = NO_RECALL,
) -> Space:
    origin, low, high = map(as_vector, (field.origin, *bounds))
    least_slack = 0.125 * field.voxel
    return Space(field.depth, origin, field.voxel, low, high, least_slack, float(inflation), pace, floor, recall)


def as_vector(point: np.ndarray) -> Vector:
    return float(point[0]), float(point[1]), float(point[2])


@njit(cache=True, fastmath=True, forceinline=True)
def slack_and_gradient(space: Space, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    found, recall = _read(space.depth, space.origin, space.voxel, x, y, z), space.recall
    if recall.voxel:
        for n in range(2):
            end = recall.ends[n]
            if (x - end[0]) ** 2 + (y - end[1]) ** 2 + (z - end[2]) ** 2 < recall.sight[n] ** 2:
                return found
        recalled = _read(recall.depth, recall.origin, recall.voxel, x, y, z)
        if recalled[0] < found[0]:
            return recalled
    return found


@njit(cache=True, fastmath=True, forceinline=True)
def _read(
    depth: np.ndarray, origin: Vector, voxel: float, x: float, y: float, z: float
) -> tuple[float, float, float, float]:
    """Trilinear between cell centres. The outer half cell repeats the edge; beyond it, space is open."""
    scale = 1.0 / voxel
    u, v, w = (x - origin[0]) * scale, (y - origin[1]) * scale, (z - origin[2]) * scale
    nx, ny, nz = depth.shape
    if not (0.0 <= u <= nx and 0.0 <= v <= ny and 0.0 <= w <= nz):
        return CAP_CELLS * voxel, 0.0, 0.0, 0.0
    u, v, w = max(u - 0.5, 0.0), max(v - 0.5, 0.0), max(w - 0.5, 0.0)
    i, j, k = int(u), int(v), int(w)
    i1, j1, k1 = min(i + 1, nx - 1), min(j + 1, ny - 1), min(k + 1, nz - 1)
    u, v, w = u - i, v - j, w - k
    d00, d01 = np.float64(depth[i, j, k]), np.float64(depth[i, j1, k])
    d10, d11 = np.float64(depth[i1, j, k]), np.float64(depth[i1, j1, k])
    z00, z01, z10, z11 = depth[i, j, k1] - d00, depth[i, j1, k1] - d01, depth[i1, j, k1] - d10, depth[i1, j1, k1] - d11
    d00, d01, d10, d11 = d00 + w * z00, d01 + w * z01, d10 + w * z10, d11 + w * z11
    d0, d1 = d00 + v * (d01 - d00), d10 + v * (d11 - d10)
    along_y = (d01 - d00) * (1 - u) + (d11 - d10) * u
    along_z = (z00 + v * (z01 - z00)) * (1 - u) + (z10 + v * (z11 - z10)) * u
    unit = -1.0 / STEPS_PER_CELL
    return (CAP_CELLS + unit * (d0 + u * (d1 - d0))) * voxel, unit * (d1 - d0), unit * along_y, unit * along_z


@njit(cache=True, fastmath=True)
def slack_at(space: Space, x: float, y: float, z: float) -> float:
    return slack_and_gradient(space, x, y, z)[0]


@njit(cache=True)
def slack_along(space: Space, points: np.ndarray) -> np.ndarray:
    slack = np.empty(len(points))
    for i in range(len(points)):
        slack[i] = slack_at(space, points[i, 0], points[i, 1], points[i, 2])
    return slack


@njit(cache=True, fastmath=True)
def is_clear(space: Space, a: Vector, b: Vector, wanted: float) -> bool:
    """Whether the line from a to b keeps the wanted slack, or as much as its ends have."""
    dx, dy, dz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    length = np.sqrt(dx * dx + dy * dy + dz * dz)
    slack, last = slack_at(space, a[0], a[1], a[2]), slack_at(space, b[0], b[1], b[2])
    wanted = min(wanted, slack, last) - 1e-6
    travelled = 0.0
    while True:
        travelled += max(slack - wanted, 0.35 * space.voxel)
        if travelled >= length - (last - wanted):
            return True
        t = travelled / length
        slack = slack_at(space, a[0] + t * dx, a[1] + t * dy, a[2] + t * dz)
        if slack < wanted:
            return False


@njit(cache=True, fastmath=True, forceinline=True)
def distance(a: Vector, b: Vector) -> float:
    return np.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)


@njit(cache=True, fastmath=True, forceinline=True)
def duration(pace: Pace, dx: float, dy: float, dz: float) -> float:
    """The longer of a step's times at full speed and at its rate of climb or descent. A 4-norm keeps that smooth."""
    square, rise = dx * dx + dy * dy + dz * dz, dz * (pace.climb if dz > 0 else pace.descent)
    return np.sqrt(np.sqrt(square * square + (rise * rise) ** 2))


@njit(cache=True, fastmath=True, forceinline=True)
def low_cost(floor: Floor, a: Vector, b: Vector) -> float:
    """What a line costs extra for flying under the floor."""
    if len(floor.height) == 1:
        return 0.0
    dx, dy, dz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    extra, samples = 0.0, int(np.sqrt(dx * dx + dy * dy) / (2 * TILE_M)) + 1
    for sample in range(samples):
        t = (sample + 0.5) / samples
        extra += low_cost_and_gradient(floor, a[0] + t * dx, a[1] + t * dy, a[2] + t * dz)[0] / samples
    return extra * np.sqrt(dx * dx + dy * dy + dz * dz)


@njit(cache=True, fastmath=True)
def effort(space: Space, a: Vector, b: Vector) -> float:
    return duration(space.pace, b[0] - a[0], b[1] - a[1], b[2] - a[2]) + low_cost(space.floor, a, b)


@njit(cache=True)
def effort_along(space: Space, points: np.ndarray) -> np.ndarray:
    """The effort up to each point of a polyline."""
    total = np.zeros(len(points))
    for i in range(1, len(points)):
        a, b = points[i - 1], points[i]
        total[i] = total[i - 1] + effort(space, (a[0], a[1], a[2]), (b[0], b[1], b[2]))
    return total
