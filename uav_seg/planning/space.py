"""The room that a route has: slack read from the distance field, inside a box."""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.mapping.distance_field import CAP_CELLS, STEPS_PER_CELL, DistanceField
from uav_seg.planning.floor import OPEN, TILE_M, Floor, low_cost_and_gradient


class Space(NamedTuple):
    """Flat, and with tuples for vectors, because kernels pass it on in their inner loops."""

    depth: np.ndarray  # as in DistanceField
    origin: tuple[float, float, float]
    voxel: float
    low: tuple[float, float, float]
    high: tuple[float, float, float]
    least_slack: float  # covers the field's interpolation error
    inflation: float  # metres beyond the margins that a route keeps where there is room
    vertical_weight: float  # a metre up or down counts as this many level metres
    floor: Floor


def make_space(
    field: DistanceField, bounds: np.ndarray, inflation: float, vertical_weight: float = 1.0, floor: Floor = OPEN
) -> Space:
    origin, low, high = ((float(x), float(y), float(z)) for x, y, z in (field.origin, *bounds))
    return Space(
        field.depth, origin, field.voxel, low, high, 0.125 * field.voxel, float(inflation), vertical_weight, floor
    )


@njit(cache=True, fastmath=True, forceinline=True)
def slack_and_gradient(space: Space, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """Trilinear between cell centres. The outer half cell repeats the edge; beyond it, space is open."""
    depth, scale = space.depth, 1.0 / space.voxel
    u, v, w = (x - space.origin[0]) * scale, (y - space.origin[1]) * scale, (z - space.origin[2]) * scale
    nx, ny, nz = depth.shape
    if not (0.0 <= u <= nx and 0.0 <= v <= ny and 0.0 <= w <= nz):
        return CAP_CELLS * space.voxel, 0.0, 0.0, 0.0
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
    return (CAP_CELLS + unit * (d0 + u * (d1 - d0))) * space.voxel, unit * (d1 - d0), unit * along_y, unit * along_z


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
def is_clear(space: Space, a: tuple[float, float, float], b: tuple[float, float, float], wanted: float) -> bool:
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


@njit(cache=True, fastmath=True)
def effort(space: Space, a: tuple[float, float, float], b: tuple[float, float, float]) -> float:
    """The length of a line, with climbs, descents and flight under the floor counted extra."""
    dx, dy, dz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    level, extra = dx * dx + dy * dy, 0.0
    if len(space.floor.height) > 1:
        samples = int(np.sqrt(level) / (2 * TILE_M)) + 1
        for sample in range(samples):
            t = (sample + 0.5) / samples
            extra += low_cost_and_gradient(space.floor, a[0] + t * dx, a[1] + t * dy, a[2] + t * dz)[0] / samples
    return np.sqrt(level + (space.vertical_weight * dz) ** 2) + extra * np.sqrt(level + dz * dz)


@njit(cache=True)
def effort_along(space: Space, points: np.ndarray) -> np.ndarray:
    """The effort up to each point of a polyline."""
    total = np.zeros(len(points))
    for i in range(1, len(points)):
        a, b = points[i - 1], points[i]
        total[i] = total[i - 1] + effort(space, (a[0], a[1], a[2]), (b[0], b[1], b[2]))
    return total
