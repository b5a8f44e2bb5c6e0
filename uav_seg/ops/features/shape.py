"""The shape of the points in a voxel and its 26 neighbours: a line, a plane or a volume, and how it lies."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from uav_seg.ops.voxels.grid import MOMENTS, POINTS, WEIGHT
from uav_seg.ops.voxels.pyramid import Level
from uav_seg.runtime.simd import (
    DOUBLES,
    LANES,
    aligned_empty,
    larger,
    load,
    load_column,
    lowest_bit,
    prefetch,
    present_bits,
    smaller,
    spread,
    sqrt,
    store,
    store_column,
)

SHAPE_FEATURES = (
    *("fill", "own_fill", "sparseness", "own_sparseness"),
    *("length", "width", "thickness", "linearity", "flatness"),
    *("line_xx_less_yy", "line_zz", "line_xy", "line_xz", "line_yz"),
    *("normal_zz", "normal_xz", "normal_yz"),
    *("offset_x", "offset_y", "offset_z", "above_plane", "off_line"),
    *("own_x", "own_y", "own_z", "own_size", "own_height", "own_thickness", "own_off_line"),
)
SHAPE_COLUMNS = 32  # whole vectors
VARIANCE_FLOOR = 2e-4  # in cells squared; gives a lone point or an exact plane a defined shape

# Its numbers are vectors of voxels in a kernel, and tensors on a GPU. A symmetric matrix is xx, yy, zz, xy, xz, yz.
Symmetric = tuple[Any, Any, Any, Any, Any, Any]
_helper = register_jitable(forceinline=True)


def shape_features(level: Level, finest_size_m: float) -> np.ndarray:
    """(V, SHAPE_COLUMNS) float32: SHAPE_FEATURES, each of order one, and then zeros. Lengths are in cells."""
    out = aligned_empty(len(level.cells), SHAPE_COLUMNS)
    _describe(level.cells, level.moments, level.neighbours, finest_size_m / level.size_m, out)
    return out


@njit(cache=True, nogil=True)
def _describe(cells: np.ndarray, moments: np.ndarray, neighbours: np.ndarray, scale: float, out: np.ndarray) -> None:
    around, end = np.empty((DOUBLES, MOMENTS)), MOMENTS - DOUBLES  # two vectors, which overlap, cover a row
    zeros = spread(0.0)
    for start in range(0, len(cells), DOUBLES):
        for lane in range(DOUBLES):
            i = min(start + lane, len(cells) - 1)
            for column in (0, LANES):
                prefetch(moments, i + 512, column // 2)  # most of a voxel's neighbours lie within so many rows
                prefetch(neighbours, i + 64, column)
                prefetch(out, i + 64, column)
            prefetch(cells, i + 64, 0)
            store(out, i, SHAPE_COLUMNS - LANES, zeros)
            left, right = load(moments, i, 0), load(moments, i, end)
            present = present_bits(neighbours, i) & ~(1 << 13)
            while present:
                j = neighbours[np.uint64(i), lowest_bit(present)]
                left, right = left + load(moments, j, 0), right + load(moments, j, end)
                present &= present - 1
            store(around, lane, 0, left)
            store(around, lane, end, right)
        cell = load_column(cells, start, 0), load_column(cells, start, 1), load_column(cells, start, 2)
        features = shape_of(_columns(around, 0), _columns(moments, start), cell, scale)
        for column in range(len(features)):
            store_column(out, start, column, features[column])


@_helper
def _columns(m: np.ndarray, i: int) -> tuple:
    first = load_column(m, i, 0), load_column(m, i, 1), load_column(m, i, 2), load_column(m, i, 3)
    second = load_column(m, i, 4), load_column(m, i, 5), load_column(m, i, 6), load_column(m, i, 7)
    return (*first, *second, load_column(m, i, 8), load_column(m, i, 9), load_column(m, i, 10))


@_helper
def shape_of(around: Any, moments: Any, cell: Any, scale: Any) -> tuple:
    """SHAPE_FEATURES, from the columns of the neighbourhood's moments, of the voxel's own and of its cell."""
    centre, covariance = _mean_and_covariance(around, scale)
    own_centre, own = _mean_and_covariance(moments, scale)
    large, middle, small = _eigenvalues(covariance)

    # Smooth stand-ins for the outer products of the main direction and of the normal. Eigenvectors would jump about
    # where two eigenvalues meet.
    line, normal = _unit_trace(covariance), _unit_trace(_adjugate(covariance))
    x, y, z = own_centre[0] - centre[0], own_centre[1] - centre[1], own_centre[2] - centre[2]
    offset = (x * x, y * y, z * z, x * y, x * z, y * z)
    own_size = own[0] + own[1] + own[2]
    return (
        _fourth_root(around[WEIGHT] * scale * scale) - 1.5,
        _fourth_root(moments[WEIGHT] * scale * scale) - 1.0,
        2 * sqrt(around[WEIGHT] / around[POINTS]) - 1.0,
        2 * sqrt(moments[WEIGHT] / moments[POINTS]) - 1.0,
        3 * sqrt(large) - 2.0,
        3 * sqrt(middle) - 1.5,
        4 * _fourth_root(small) - 1.5,
        1.0 - 2 * sqrt(middle / large),
        1.0 - 3 * sqrt(small / middle),
        2 * (line[0] - line[1]),
        3 * sqrt(line[2]) - 1.0,
        4 * line[3],
        4 * line[4],
        4 * line[5],
        2 * normal[2] - 1.0,
        3 * normal[4],
        3 * normal[5],
        2 * x,
        2 * y,
        2 * z,
        6 * (normal[4] * x + normal[5] * y + normal[2] * z),
        2 * sqrt(larger(x * x + y * y + z * z - _dot(line, offset), 0.0)),
        2 * (own_centre[0] - cell[0]) - 1.0,
        2 * (own_centre[1] - cell[1]) - 1.0,
        2 * (own_centre[2] - cell[2]) - 1.0,
        4 * sqrt(own_size) - 1.0,
        4 * _fourth_root(own[2]) - 1.0,
        4 * _fourth_root(_dot(normal, own)) - 1.0,
        4 * _fourth_root(own_size - _dot(line, own)) - 1.0,
    )


@_helper
def _mean_and_covariance(m: Any, scale: float) -> tuple[tuple, Symmetric]:
    first = scale / m[WEIGHT]
    second = scale * first
    x, y, z = m[1] * first, m[2] * first, m[3] * first
    return (x, y, z), (
        larger(m[4] * second - x * x, 0.0) + VARIANCE_FLOOR,
        larger(m[5] * second - y * y, 0.0) + VARIANCE_FLOOR,
        larger(m[6] * second - z * z, 0.0) + VARIANCE_FLOOR,
        m[7] * second - x * y,
        m[8] * second - x * z,
        m[9] * second - y * z,
    )


@_helper
def _eigenvalues(m: Symmetric) -> tuple:
    """Falling, by the trigonometric solution of the characteristic cubic."""
    mean = (m[0] + m[1] + m[2]) / 3
    centred = (m[0] - mean, m[1] - mean, m[2] - mean, m[3], m[4], m[5])
    radius = sqrt(_dot(centred, centred) / 6) + 1e-12
    determinant = _dot(centred, _adjugate(centred)) / 3
    cosine = _cosine_of_third(smaller(larger(determinant / (2 * radius * radius * radius), -1.0), 1.0))
    side = sqrt(larger(3 * (1 - cosine * cosine), 0.0))
    floor = VARIANCE_FLOOR / 2
    return (
        mean + 2 * radius * cosine,
        larger(mean - radius * (cosine - side), floor),
        larger(mean - radius * (cosine + side), floor),
    )


@_helper
def _cosine_of_third(cosine: Any) -> Any:
    """cos(acos(cosine) / 3) to eight digits. Newton's method on half the angle meets no double root."""
    half = sqrt(0.5 + 0.5 * cosine)
    sixth = 0.866 + 0.134 * half
    for _ in range(2):
        sixth = (8 * sixth * sixth * sixth + half) / (12 * sixth * sixth - 3)
    return 2 * sixth * sixth - 1


@_helper
def _adjugate(m: Symmetric) -> Symmetric:
    xx, yy, zz, xy, xz, yz = m
    return (
        yy * zz - yz * yz,
        xx * zz - xz * xz,
        xx * yy - xy * xy,
        xz * yz - xy * zz,
        xy * yz - xz * yy,
        xy * xz - xx * yz,
    )


@_helper
def _unit_trace(m: Symmetric) -> Symmetric:
    by = 1 / larger(m[0] + m[1] + m[2], VARIANCE_FLOOR * VARIANCE_FLOOR)
    return m[0] * by, m[1] * by, m[2] * by, m[3] * by, m[4] * by, m[5] * by


@_helper
def _dot(a: Symmetric, b: Symmetric) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + 2 * (a[3] * b[3] + a[4] * b[4] + a[5] * b[5])


@_helper
def _fourth_root(value: Any) -> Any:
    return sqrt(sqrt(larger(value, 0.0)))
