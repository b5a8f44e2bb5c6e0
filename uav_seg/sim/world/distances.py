"""Exact distances from points to shapes and to the ground. Inside either, the distance is 0."""

import math
from copy import copy

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from uav_seg.sim.world.shapes import BOX, CAPSULE, KIND, RADIUS, ROOF, SPHEROID, TILT, YAW, A, B, Shapes
from uav_seg.sim.world.terrain import Terrain

Vector = tuple[float, float, float]
_GROUP = 48


class ShapeIndex:
    """Shapes in small groups of neighbours, so that most are ruled out a group at a time."""

    def __init__(self, shapes: Shapes) -> None:
        order = self._order = cKDTree(shapes.boxes.mean(axis=1)).indices
        self._table, self._boxes = shapes.table[order], shapes.boxes[order]
        firsts = np.arange(0, len(order), _GROUP)
        corners = np.minimum.reduceat(self._boxes[:, 0], firsts), np.maximum.reduceat(self._boxes[:, 1], firsts)
        self._groups = np.stack(corners, axis=1)
        self._all = np.ones(len(order), bool)

    def distances(
        self, xyz: np.ndarray, limits: np.ndarray | float = np.inf, among: np.ndarray | None = None
    ) -> np.ndarray:
        """To the nearest shape from points (N, 3), or the limit if that is less. `among` marks those that count."""
        result, counted = np.full(len(xyz), limits, float), self._all if among is None else among[self._order]
        if counted.any():
            _nearest(self._table, self._boxes, self._groups, counted, np.ascontiguousarray(xyz, float), result)
        return result

    def moved(self, shapes: Shapes) -> "ShapeIndex":
        """For the same shapes, elsewhere within the same boxes."""
        index = copy(self)
        index._table = shapes.table[self._order]
        return index


def ground_distances(terrain: Terrain, xyz: np.ndarray, limits: np.ndarray | float = np.inf) -> np.ndarray:
    result = np.minimum((xyz[:, 2] - terrain.height(xyz[:, :2])).clip(0), limits)
    _nearest_ground(terrain.heights, terrain.cell_m, np.ascontiguousarray(xyz - np.append(terrain.origin, 0)), result)
    return result


def nodes_near(shapes: Shapes, reach_m: np.ndarray, low: np.ndarray, step_m: float, near: np.ndarray) -> None:
    """Marks the nodes of a lattice that lie within each shape's own reach of it."""
    first = np.ceil((shapes.boxes[:, 0] - reach_m[:, None] - low) / step_m).clip(0)
    last = np.minimum((shapes.boxes[:, 1] + reach_m[:, None] - low) // step_m + 1, near.shape)
    _stamp(shapes.table, reach_m, np.column_stack([first, last]).astype(np.int64), low, step_m, near)


@njit(cache=True)
def _nearest(
    table: np.ndarray, boxes: np.ndarray, groups: np.ndarray, counted: np.ndarray, xyz: np.ndarray, best: np.ndarray
) -> None:
    winner = int(np.argmax(counted))  # the last point's nearest shape is a good first guess for the next
    for n in range(len(xyz)):
        p = (xyz[n, 0], xyz[n, 1], xyz[n, 2])
        least = min(best[n], _to_shape(table, winner, p))
        for group in range(len(groups)):
            if _to_bounds_squared(groups, group, p) < least * least:
                for s in range(group * _GROUP, min((group + 1) * _GROUP, len(table))):
                    if counted[s] and _to_bounds_squared(boxes, s, p) < least * least:
                        distance = _to_shape(table, s, p)
                        if distance < least:
                            least, winner = distance, s
        best[n] = least


@njit(cache=True)
def _stamp(
    table: np.ndarray, reach: np.ndarray, cover: np.ndarray, low: np.ndarray, step: float, near: np.ndarray
) -> None:
    for s in range(len(table)):
        for i in range(cover[s, 0], cover[s, 3]):
            for j in range(cover[s, 1], cover[s, 4]):
                for k in range(cover[s, 2], cover[s, 5]):
                    if not near[i, j, k]:
                        p = (low[0] + i * step, low[1] + j * step, low[2] + k * step)
                        near[i, j, k] = _to_shape(table, s, p) < reach[s]


@njit(cache=True)
def _nearest_ground(heights: np.ndarray, cell: float, xyz: np.ndarray, best: np.ndarray) -> None:
    for n in range(len(xyz)):
        p, least = (xyz[n, 0], xyz[n, 1], xyz[n, 2]), best[n]
        for i in range(math.floor((p[0] - least) / cell), math.floor((p[0] + least) / cell) + 1):
            for j in range(math.floor((p[1] - least) / cell), math.floor((p[1] + least) / cell) + 1):
                a, b = _vertex(heights, cell, i, j), _vertex(heights, cell, i + 1, j)
                c, d = _vertex(heights, cell, i + 1, j + 1), _vertex(heights, cell, i, j + 1)
                dx, dy = max(a[0] - p[0], p[0] - c[0], 0.0), max(a[1] - p[1], p[1] - c[1], 0.0)
                if dx**2 + dy**2 + max(p[2] - max(a[2], b[2], c[2], d[2]), 0.0) ** 2 < least * least:
                    least = min(least, _to_triangle(p, a, b, c), _to_triangle(p, a, c, d))
        best[n] = least


@njit(cache=True, inline="always")
def _vertex(heights: np.ndarray, cell: float, i: int, j: int) -> Vector:
    return i * cell, j * cell, heights[min(max(i, 0), heights.shape[0] - 1), min(max(j, 0), heights.shape[1] - 1)]


@njit(cache=True, inline="always")
def _to_bounds_squared(boxes: np.ndarray, n: int, p: Vector) -> float:
    x = max(boxes[n, 0, 0] - p[0], p[0] - boxes[n, 1, 0], 0.0)
    y = max(boxes[n, 0, 1] - p[1], p[1] - boxes[n, 1, 1], 0.0)
    z = max(boxes[n, 0, 2] - p[2], p[2] - boxes[n, 1, 2], 0.0)
    return x * x + y * y + z * z


@njit(cache=True)
def _to_shape(table: np.ndarray, s: int, p: Vector) -> float:
    a, b = (table[s, A], table[s, A + 1], table[s, A + 2]), (table[s, B], table[s, B + 1], table[s, B + 2])
    kind = table[s, KIND]
    if kind == CAPSULE:
        return max(_to_segment(p, a, b) - table[s, RADIUS], 0.0)
    x, y, z = _minus(p, a)
    if kind in (BOX, ROOF):
        cos, sin = math.cos(table[s, YAW]), math.sin(table[s, YAW])
        x, y = cos * x + sin * y, cos * y - sin * x
        if kind == ROOF:
            return _to_roof((abs(x), abs(y), z), b, table[s, RADIUS])
        cos, sin = math.cos(table[s, TILT]), math.sin(table[s, TILT])
        y, z = cos * y + sin * z, cos * z - sin * y
        return math.sqrt(max(abs(x) - b[0], 0.0) ** 2 + max(abs(y) - b[1], 0.0) ** 2 + max(abs(z) - b[2], 0.0) ** 2)
    out = math.sqrt(x * x + y * y)
    if kind == SPHEROID:
        return _to_ellipse(out, abs(z), b[0], b[2])
    if 0 <= z <= b[2] and out <= b[0] + (b[1] - b[0]) * z / b[2]:
        return 0.0
    p, rim, top = (out, 0.0, z), (b[0], 0.0, 0.0), (b[1], 0.0, b[2])
    return min(_to_segment(p, (0.0, 0.0, 0.0), rim), _to_segment(p, rim, top), _to_segment(p, top, (0.0, 0.0, b[2])))


@njit(cache=True)
def _to_roof(p: Vector, size: Vector, ridge: float) -> float:
    """For a point folded into the quarter where x and y are positive."""
    if p[2] <= 0:
        return math.sqrt(max(p[0] - size[0], 0.0) ** 2 + max(p[1] - size[1], 0.0) ** 2 + p[2] ** 2)
    share = p[2] / size[2]
    if p[1] <= size[1] * (1 - share) and p[0] <= size[0] + (ridge - size[0]) * share:
        return 0.0
    corner, ridge_end, eave = (size[0], size[1], 0.0), (ridge, 0.0, size[2]), (0.0, size[1], 0.0)
    side = min(_to_triangle(p, eave, corner, ridge_end), _to_triangle(p, eave, ridge_end, (0.0, 0.0, size[2])))
    return min(side, _to_triangle(p, corner, (size[0], 0.0, 0.0), ridge_end))


@njit(cache=True)
def _to_ellipse(x: float, y: float, a: float, b: float) -> float:
    """Newton's method on the Lagrange multiplier. The function is convex, so from below it never overshoots."""
    if (x / a) ** 2 + (y / b) ** 2 <= 1:
        return 0.0
    t = max(a * x - a * a, b * y - b * b, 0.0)
    for _ in range(40):
        u, v = (a * x / (t + a * a)) ** 2, (b * y / (t + b * b)) ** 2
        if u + v < 1 + 1e-10:
            break
        t += (u + v - 1) / (2 * (u / (t + a * a) + v / (t + b * b)))
    return t * math.sqrt((x / (t + a * a)) ** 2 + (y / (t + b * b)) ** 2)


@njit(cache=True)
def _to_triangle(p: Vector, a: Vector, b: Vector, c: Vector) -> float:
    u, v, w = _minus(b, a), _minus(c, a), _minus(p, a)
    uu, uv, vv, wu, wv = _dot(u, u), _dot(u, v), _dot(v, v), _dot(w, u), _dot(w, v)
    area, s, t = uu * vv - uv * uv, vv * wu - uv * wv, uu * wv - uv * wu
    if area > 1e-9 and s >= 0 and t >= 0 and s + t <= area:
        return math.sqrt(max(_dot(w, w) - (s * wu + t * wv) / area, 0.0))
    return min(_to_segment(p, a, b), _to_segment(p, b, c), _to_segment(p, c, a))


@njit(cache=True)
def _to_segment(p: Vector, a: Vector, b: Vector) -> float:
    u, w = _minus(b, a), _minus(p, a)
    s = min(max(_dot(w, u) / max(_dot(u, u), 1e-18), 0.0), 1.0)
    return math.sqrt((w[0] - s * u[0]) ** 2 + (w[1] - s * u[1]) ** 2 + (w[2] - s * u[2]) ** 2)


@njit(cache=True)
def _minus(p: Vector, q: Vector) -> Vector:
    return p[0] - q[0], p[1] - q[1], p[2] - q[2]


@njit(cache=True)
def _dot(p: Vector, q: Vector) -> float:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]
