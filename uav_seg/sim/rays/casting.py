"""Beams against shapes. Each shape is tested only against the rays in a rectangle of bins that covers it."""

import math

import numpy as np
from numba import njit

from uav_seg.sim.rays.beams import DIRECTION, FWHM_IN_SIGMAS, ORIGIN, REFLECTANCE, THRESHOLD, Beam, Pulses
from uav_seg.sim.world.shapes import (
    BOX,
    CAPSULE,
    CONE,
    FINE,
    KIND,
    LEAF_DENSITY,
    OWN_REFLECTANCE,
    RADIUS,
    ROOF,
    TILT,
    YAW,
    A,
    B,
    Shapes,
)

Vector = tuple[float, float, float]
Span = tuple[float, float, float]  # where a ray enters, where it leaves, and the cosine of incidence as it enters

BEAM_EDGE_SIGMAS = 3.0
_FAR = 1e9
_OPAQUE_SHARE = 0.7  # a rod that takes this much of a beam hides what is behind it, even if its echo is too weak


def strike(
    pulses: Pulses,
    shapes: Shapes,
    covers: np.ndarray,
    beam: Beam,
    rng: np.random.Generator,
    stopping: float = 1.0,
    identities: np.ndarray | None = None,
) -> None:
    """Shortens the pulses that meet a shape.

    `covers` is (M, 6) int32, best sorted near to far: a shape's row, its first and last column (which may wrap round),
    its first and last row of bins, and a range in centimetres within which it cannot be met.
    `stopping` scales the chance that leaves and grazed rods give the echo: below 1, it is a later echo of the pulse.
    `identities` (N,) int32 are what the pulses record of the shapes: by default, their rows.
    """
    luck = np.uint64(rng.integers(2**63))
    identities = np.arange(len(shapes), dtype=np.int32) if identities is None else identities
    results = pulses.ranges, pulses.fine, pulses.brightness, pulses.struck
    _strike(
        pulses.rays,
        pulses.starts,
        pulses.rows,
        pulses.centre,
        shapes.table,
        identities,
        covers,
        beam,
        stopping,
        luck,
        *results,
    )


@njit(cache=True)
def sort_into_bins(bins: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each item's place after a stable sort by bin, and each bin's first place."""
    starts, places = np.zeros(count + 1, np.int32), np.empty(len(bins), np.int32)
    for n in range(len(bins)):
        places[n] = starts[bins[n] + 1]
        starts[bins[n] + 1] += 1
    for n in range(count):
        starts[n + 1] += starts[n]
    for n in range(len(bins)):
        places[n] += starts[bins[n]]
    return places, starts


@njit(cache=True, fastmath=True, error_model="numpy")
def _strike(
    rays: np.ndarray,
    starts: np.ndarray,
    rows: int,
    centre: np.ndarray,
    table: np.ndarray,
    identities: np.ndarray,
    covers: np.ndarray,
    beam: Beam,
    stopping: float,
    luck: np.uint64,
    ranges: np.ndarray,
    fines: np.ndarray,
    brightness: np.ndarray,
    struck: np.ndarray,
) -> None:
    columns = (len(starts) - 1) // rows
    for n in range(len(covers)):
        s, near = covers[n, 0], 0.01 * covers[n, 5]
        kind, fine, radius = int(table[s, KIND]), int(table[s, FINE]), table[s, RADIUS]
        a = (table[s, A] - centre[0], table[s, A + 1] - centre[1], table[s, A + 2] - centre[2])
        b = (table[s, B], table[s, B + 1], table[s, B + 2])
        leaves, reflectance = table[s, LEAF_DENSITY] * stopping, reflectance_of(table, s)
        yaw, tilt, length, widest = (1.0, 0.0), (1.0, 0.0), 0.0, 0.0
        if kind == CAPSULE:
            b = (b[0] - table[s, A], b[1] - table[s, A + 1], b[2] - table[s, A + 2])
            length = math.sqrt(_dot(b, b))
            b = (b[0] / length, b[1] / length, b[2] / length) if length > 0 else (0.0, 0.0, 1.0)
            widest = radius + BEAM_EDGE_SIGMAS * _sigma(beam, max(near, math.sqrt(_dot(a, a))) + length + 5.0)
        elif kind in (BOX, ROOF):
            yaw, tilt = (
                (math.cos(table[s, YAW]), math.sin(table[s, YAW])),
                (math.cos(table[s, TILT]), math.sin(table[s, TILT])),
            )
        for column in range(covers[n, 1], covers[n, 2] + 1):
            first = (column - columns if column >= columns else column) * rows
            for i in range(np.uint32(starts[first + covers[n, 3]]), np.uint32(starts[first + covers[n, 4] + 1])):
                if ranges[i] <= near:
                    continue
                o = (rays[i, ORIGIN] - a[0], rays[i, ORIGIN + 1] - a[1], rays[i, ORIGIN + 2] - a[2])
                d: Vector = (
                    np.float64(rays[i, DIRECTION]),
                    np.float64(rays[i, DIRECTION + 1]),
                    np.float64(rays[i, DIRECTION + 2]),
                )
                if kind == CAPSULE:
                    normal = (d[1] * b[2] - d[2] * b[1], d[2] * b[0] - d[0] * b[2], d[0] * b[1] - d[1] * b[0])
                    if _dot(o, normal) ** 2 > widest**2 * _dot(normal, normal):
                        continue
                    t, share, cosine = _graze_capsule(o, d, b, length, radius, beam)
                    bright = reflectance * share * cosine
                    if share < _OPAQUE_SHARE:
                        luck, chance = _draw(luck)
                        if chance > stopping or bright * beam.dark_range_m**2 <= 0.1 * rays[i, THRESHOLD] * t * t:
                            continue
                else:
                    if kind in (BOX, ROOF):
                        o, d = _unturn(o, yaw, tilt), _unturn(d, yaw, tilt)
                        t, leave, cosine = _through_box(o, d, b) if kind == BOX else _through_roof(o, d, b, radius)
                    else:
                        t, leave, cosine = _through_cone(o, d, b) if kind == CONE else _through_spheroid(o, d, b)
                    if t >= leave or t >= ranges[i]:
                        continue
                    if leaves > 0:
                        luck, chance = _draw(luck)
                        t, cosine = t - math.log(chance) / leaves, 1.0
                        if t >= leave:
                            continue
                    bright = reflectance * cosine
                if t < ranges[i]:
                    ranges[i], fines[i], brightness[i], struck[i] = t, fine, bright, identities[s]


@njit(cache=True, inline="always")
def reflectance_of(table: np.ndarray, s: int) -> float:
    return table[s, OWN_REFLECTANCE] if table[s, OWN_REFLECTANCE] >= 0 else REFLECTANCE[int(table[s, FINE])]


@njit(cache=True)
def _draw(luck: np.uint64) -> tuple[np.uint64, float]:
    """The next state of a linear congruential generator, and a number between 0 and 1."""
    luck = luck * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return luck, (int(luck >> np.uint64(40)) + 0.5) / 2**24


@njit(cache=True, fastmath=True)
def _dot(p: Vector, q: Vector) -> float:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]


@njit(cache=True, fastmath=True)
def _sigma(beam: Beam, distance: float) -> float:
    return (beam.exit_m + beam.divergence_rad * distance) * (1 / FWHM_IN_SIGMAS)


@njit(cache=True, fastmath=True)
def _unturn(p: Vector, yaw: tuple[float, float], tilt: tuple[float, float]) -> Vector:
    y = yaw[0] * p[1] - yaw[1] * p[0]
    return yaw[0] * p[0] + yaw[1] * p[1], tilt[0] * y + tilt[1] * p[2], tilt[0] * p[2] - tilt[1] * y


@njit(cache=True, fastmath=True, error_model="numpy")
def _graze_capsule(o: Vector, d: Vector, axis: Vector, length: float, radius: float, beam: Beam) -> Vector:
    """The range, the share of the beam that falls on the capsule, and the cosine of incidence."""
    along, o_axis, o_d, o_o = _dot(d, axis), _dot(o, axis), _dot(o, d), _dot(o, o)
    sine2 = max(1.0 - along * along, 1e-9)
    s = min(max((o_axis - along * o_d) / sine2, 0.0), length)
    t = s * along - o_d
    miss = math.sqrt(max(o_o - 2 * s * o_axis + s * s - t * t, 0.0))
    sigma = _sigma(beam, t)
    if t <= 0 or miss > radius + BEAM_EDGE_SIGMAS * sigma:
        return _FAR, 0.0, 0.0
    scale = 1 / (math.sqrt(2.0) * sigma)
    share = (math.erf((radius - miss) * scale) + math.erf((radius + miss) * scale)) / 2
    if miss < radius:
        middle = (o_axis * along - o_d) / sine2
        t = middle - math.sqrt(max(middle**2 - (o_o - o_axis**2 - radius**2) / sine2, 0.0))
        s = o_axis + t * along
        if not 0 <= s <= length:  # it enters through a cap
            s = min(max(s, 0.0), length)
            middle = s * along - o_d
            t = middle - math.sqrt(max(middle**2 - (o_o - 2 * s * o_axis + s * s - radius**2), 0.0))
    return max(t, 0.0), share, math.sqrt(sine2)


@njit(cache=True, fastmath=True, error_model="numpy")
def _behind_plane(span: Span, height: float, rate: float) -> Span:
    """What is left of a span behind a plane, for a ray that starts `height` in front of it and rises at `rate`."""
    if abs(rate) < 1e-12:
        return span if height <= 0 else (_FAR, 0.0, 0.0)
    t = -height / rate
    if rate > 0:
        return span[0], min(span[1], t), span[2]
    return (t, span[1], -rate) if t > span[0] else span


@njit(cache=True, fastmath=True)
def _between(span: Span, start: float, rate: float, low: float, high: float) -> Span:
    return _behind_plane(_behind_plane(span, start - high, rate), low - start, -rate)


@njit(cache=True, fastmath=True)
def _through_box(o: Vector, d: Vector, half: Vector) -> Span:
    span = _between((0.0, _FAR, 0.0), o[0], d[0], -half[0], half[0])
    return _between(_between(span, o[1], d[1], -half[1], half[1]), o[2], d[2], -half[2], half[2])


@njit(cache=True, fastmath=True, error_model="numpy")
def _through_roof(o: Vector, d: Vector, size: Vector, ridge: float) -> Span:
    span = _behind_plane((0.0, _FAR, 0.0), -o[2], -d[2])
    for start, rate, edge, run in ((o[0], d[0], size[0], size[0] - ridge), (o[1], d[1], size[1], size[1])):
        scale = 1 / math.sqrt(run**2 + size[2] ** 2)
        out, up = size[2] * scale, run * scale
        for side in (-1.0, 1.0):
            span = _behind_plane(span, out * (side * start - edge) + up * o[2], out * side * rate + up * d[2])
    return span


@njit(cache=True, fastmath=True, error_model="numpy")
def _through_spheroid(o: Vector, d: Vector, radii: Vector) -> Span:
    squash = radii[0] / radii[2]
    o, d = (o[0], o[1], o[2] * squash), (d[0], d[1], d[2] * squash)
    square, half = _dot(d, d), _dot(o, d)
    root = half * half - square * (_dot(o, o) - radii[0] ** 2)
    if root <= 0:
        return _FAR, 0.0, 0.0
    root = math.sqrt(root)
    return max((-half - root) / square, 0.0), (root - half) / square, 0.7


@njit(cache=True, fastmath=True, error_model="numpy")
def _through_cone(o: Vector, d: Vector, size: Vector) -> Span:
    taper = (size[1] - size[0]) / size[2]
    radius, growth = size[0] + taper * o[2], taper * d[2]
    square, half = d[0] ** 2 + d[1] ** 2 - growth**2 + 1e-12, o[0] * d[0] + o[1] * d[1] - radius * growth
    root = half * half - square * (o[0] ** 2 + o[1] ** 2 - radius**2)
    if root <= 0:
        return _FAR, 0.0, 0.0
    root = math.sqrt(root)
    enter, leave = (-half - root) / square, (root - half) / square
    if square < 0:  # steeper than the side: the ray crosses it once, and the other root is on the mirrored cone
        enter, leave = (enter, _FAR) if growth > 0 else (0.0, leave)
    return _between((max(enter, 0.0), leave, 0.7), o[2], d[2], 0.0, size[2])
