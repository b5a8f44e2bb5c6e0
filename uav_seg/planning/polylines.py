"""Polylines and B-splines. A route is a polyline of (M, 3) world points, close together."""

import numpy as np


def arc_length(points: np.ndarray) -> np.ndarray:
    """Distance along a polyline at each of its points."""
    steps = points[1:] - points[:-1]
    return np.concatenate([[0.0], np.sqrt(np.einsum("ij,ij->i", steps, steps)).cumsum()])


def interpolate(points: np.ndarray, positions: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(wanted, positions, axis) for axis in points.T])


def resample(points: np.ndarray, count: int) -> np.ndarray:
    """Evenly spaced points, with the same ends."""
    arc = arc_length(points)
    return interpolate(points, arc, np.linspace(0.0, arc[-1], count))


def subdivide(points: np.ndarray, spacing: float) -> np.ndarray:
    """The same polyline, corners kept, with no step longer than `spacing` and none of zero length."""
    pieces = np.ceil(np.diff(arc_length(points)) / spacing - 1e-9)
    positions = np.concatenate([[0.0], pieces.cumsum()])
    return interpolate(points, positions, np.arange(positions[-1] + 1))


def spline_basis(samples: int) -> np.ndarray:
    """(samples, 4): the weights of a uniform cubic B-spline's control points, evenly along one span."""
    t = np.arange(samples) / samples
    return np.column_stack([(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, -3 * t**3 + 3 * t**2 + 3 * t + 1, t**3]) / 6


def spline_points(control: np.ndarray, samples: int) -> np.ndarray:
    """Mirroring each end's neighbour makes the spline begin and end on its first and last control points."""
    padded = np.vstack([2 * control[0] - control[1], control, 2 * control[-1] - control[-2]])
    spans = np.lib.stride_tricks.sliding_window_view(padded, 4, axis=0)
    points = (spans @ spline_basis(samples).T).transpose(0, 2, 1).reshape(-1, 3)
    return np.ascontiguousarray(np.vstack([control[0], points[1:], control[-1]]))  # or kernels compile again


def remainder(route: np.ndarray, position: np.ndarray, within: float) -> np.ndarray:
    """The route from its point nearest to `position` on, sought in its first `within` metres."""
    if len(route) == 1:
        return route
    part = first_metres(route, within)
    steps, offsets = part[1:] - part[:-1], position - part[:-1]
    shares = np.clip((offsets * steps).sum(axis=1) / ((steps * steps).sum(axis=1) + 1e-18), 0, 1)
    i = int(((offsets - shares[:, None] * steps) ** 2).sum(axis=1).argmin())
    nearest = route[i] + shares[i] * steps[i]
    return route[i + 1 :] if np.abs(route[i + 1] - nearest).max() < 1e-4 else np.vstack([nearest, route[i + 1 :]])


def first_metres(route: np.ndarray, length: float) -> np.ndarray:
    return route[: np.searchsorted(arc_length(route), length) + 1]
