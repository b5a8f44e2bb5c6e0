"""The paper's cost, J = α·length + β·clearance + γ·smoothness, over a B-spline's control points, in metres.

In flight, the length is a time, and smoothness is the time that turns lose.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.planning.floor import low_cost_and_gradient
from uav_seg.planning.polylines import spline_basis
from uav_seg.planning.space import Space, duration, slack_and_gradient

MARGIN_FACTOR = 30.0  # how much more steeply the clearance term rises inside a margin
BEND_SHARE = 0.17  # of the turn radius at full speed: γ is its square, which prices bends of a few metres rightly


class Weights(NamedTuple):
    length: float  # α
    clearance: float  # β
    smoothness: float  # γ, m²
    spacing: float  # nominal distance between control points
    momentum: tuple[float, float, float]  # the direction of flight at the start, scaled by the cost of ignoring it
    basis: np.ndarray  # (samples, 4), where each span's clearance is read


def make_weights(space: Space, spacing: float, momentum: np.ndarray) -> Weights:
    x, y, z = momentum.tolist()
    samples = max(2, int(np.ceil(1.2 * spacing / space.voxel)))
    stiffness = min(max(4 * space.voxel, BEND_SHARE * space.pace.turn_radius), 2 * spacing)
    return Weights(1.0, 1.0, stiffness**2, spacing, (x, y, z), spline_basis(samples))


@njit(cache=True, fastmath=True, nogil=True)
def route_cost(space: Space, weights: Weights, control: np.ndarray, gradient: np.ndarray) -> float:
    """J, with its gradient written to `gradient`. The two ends are fixed, so theirs is zero."""
    last = len(control) - 1
    gradient.fill(0.0)
    total = _length(space, weights, control, gradient)
    total += _clearance(space, weights, control, gradient) + _smoothness(weights, control, gradient)
    for axis in range(3):
        gradient[0, axis] = gradient[last, axis] = 0.0
    return total


@njit(cache=True, nogil=True)
def pack_costs(space: Space, weights: Weights, pack: np.ndarray) -> np.ndarray:
    costs, gradient = np.empty(len(pack)), np.empty(pack.shape[1:])
    for wolf in range(len(pack)):
        costs[wolf] = route_cost(space, weights, pack[wolf], gradient)
    return costs


@njit(cache=True, fastmath=True)
def _length(space: Space, weights: Weights, control: np.ndarray, gradient: np.ndarray) -> float:
    total = 0.0
    for i in range(len(control) - 1):
        dx, dy = control[i + 1, 0] - control[i, 0], control[i + 1, 1] - control[i, 1]
        dz = control[i + 1, 2] - control[i, 2]
        length, plain = duration(space.pace, dx, dy, dz) + 1e-6, np.sqrt(dx * dx + dy * dy + dz * dz + 1e-12)
        level = plain * plain / length**3
        upright = level + (space.pace.climb if dz > 0 else space.pace.descent) ** 4 * dz * dz / length**3
        low, gx, gy, gz = low_cost_and_gradient(
            space.floor, control[i, 0] + dx / 2, control[i, 1] + dy / 2, control[i, 2] + dz / 2
        )
        total += length + low * plain
        for axis, (step, factor, slope) in enumerate(((dx, level, gx), (dy, level, gy), (dz, upright, gz))):
            pull, lift = step * (factor + low / plain), slope * plain / 2
            gradient[i + 1, axis] += weights.length * (lift + pull)
            gradient[i, axis] += weights.length * (lift - pull)
    return weights.length * total


@njit(cache=True, fastmath=True)
def _smoothness(weights: Weights, control: np.ndarray, gradient: np.ndarray) -> float:
    """The integral of curvature squared, and the turn away from the present direction of flight."""
    total, scale = 0.0, weights.smoothness / weights.spacing**3
    for i in range(1, len(control) - 1):
        for axis in range(3):
            bend = control[i - 1, axis] - 2 * control[i, axis] + control[i + 1, axis]
            total += scale * bend * bend
            gradient[i - 1, axis] += 2 * scale * bend
            gradient[i, axis] -= 4 * scale * bend
            gradient[i + 1, axis] += 2 * scale * bend
    momentum = weights.momentum
    inertia = np.sqrt(momentum[0] ** 2 + momentum[1] ** 2 + momentum[2] ** 2)
    if inertia > 0:
        for axis in range(3):
            turn = (control[1, axis] - control[0, axis]) / weights.spacing - momentum[axis] / inertia
            total += inertia * turn * turn
            gradient[1, axis] += 2 * inertia * turn / weights.spacing
    return total


@njit(cache=True, fastmath=True)
def _clearance(space: Space, weights: Weights, control: np.ndarray, gradient: np.ndarray) -> float:
    total, last, basis = 0.0, len(control) - 1, weights.basis
    scale = weights.clearance * weights.spacing / len(basis) / space.inflation**2
    for span in range(last):
        a, b, c, d = max(span - 1, 0), span, span + 1, min(span + 2, last)
        for sample in range(len(basis)):
            wa, wb, wc, wd = basis[sample, 0], basis[sample, 1], basis[sample, 2], basis[sample, 3]
            # The mirrored control points beyond the ends fold back onto real ones.
            if span == 0:
                wa, wc = 2 * wa, wc - wa
            if span == last - 1:
                wb, wd = wb - wd, 2 * wd
            x = wa * control[a, 0] + wb * control[b, 0] + wc * control[c, 0] + wd * control[d, 0]
            y = wa * control[a, 1] + wb * control[b, 1] + wc * control[c, 1] + wd * control[d, 1]
            z = wa * control[a, 2] + wb * control[b, 2] + wc * control[c, 2] + wd * control[d, 2]
            slack, gx, gy, gz = slack_and_gradient(space, x, y, z)
            if slack >= space.inflation:
                continue
            near, inside = space.inflation - slack, max(space.least_slack - slack, 0.0)
            total += scale * (near * near + MARGIN_FACTOR * inside * inside)
            push = -2 * scale * (near + MARGIN_FACTOR * inside)
            for axis, slope in enumerate((gx, gy, gz)):
                gradient[a, axis] += wa * push * slope
                gradient[b, axis] += wb * push * slope
                gradient[c, axis] += wc * push * slope
                gradient[d, axis] += wd * push * slope
    return total
