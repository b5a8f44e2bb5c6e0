"""The conductors of one span: each fitted from end to end, and measured against its returns."""

import numpy as np

from uav_seg.lines.catenary import Wire
from uav_seg.lines.measured.hits import Hits
from uav_seg.lines.measured.strands import POLE_HEAD_M, strands_of
from uav_seg.lines.measured.traces import POOL_M, Fit, Trace, fitted, misses, offsets, rows_along, shifted
from uav_seg.lines.model import Conductor

Plane = tuple[np.ndarray, np.ndarray]  # upright: a place and a normal, in plan

LEAST_REACH_M = 20.0  # a fit is trusted this far past its returns, or for twice as far as they stretch
_BUNDLE_RADIUS_M = 0.16  # returns that keep this far from the fit come from more than one strand
_CENTRE_RETURNS = 16
_COLUMN_M = 0.5  # wires that are nearer than this in plan hang one over another


def conductors(traces: list[Trace], heading: np.ndarray, ends: list[Plane], hits: Hits) -> tuple[Conductor, ...]:
    """`traces` come longest first. The conductors run along `heading`, and come from left to right."""
    fits = [(_between(trace.wire, heading, ends), hits.xyz[trace.rows]) for trace in traces]
    middles = np.array([trace.outline[2] for trace in traces])
    on_poles = np.ptp(offsets(traces[0].wire, middles), axis=0).max() < POLE_HEAD_M
    strands = strands_of(fits, hits) if on_poles else []
    fits = strands or [_gathered(*fit, hits) for fit in _distinct(fits)]
    fits = [(_between(wire, heading, ends), xyz) for wire, xyz in fits]
    order = _left_to_right([wire for wire, _ in fits], (ends[0][0] + ends[1][0]) / 2)
    return tuple(_measured(fits[row], not strands) for row in order)


def _left_to_right(wires: list[Wire], middle: np.ndarray) -> np.ndarray:
    """Their order at the middle of the span, so that another survey names them alike. A column counts upward."""
    xyz = np.concatenate([wire.at(wire.stations(middle[None])) for wire in wires])
    right = -offsets(wires[0], xyz)[:, 0]
    in_order = np.sort(right)
    columns = np.searchsorted(in_order[1:][np.diff(in_order) > _COLUMN_M], right, side="right")
    return np.lexsort((xyz[:, 2], columns))


def _between(wire: Wire, heading: np.ndarray, ends: list[Plane]) -> Wire:
    """The wire from one end of the span to the other, as far as it can be trusted."""
    if np.dot(wire[3:5], heading) < 0:
        wire = Wire(*wire[:3], -wire.east, -wire.north, -wire.slope, wire.curvature, -wire.last, -wire.first)
    first, last = (float((place - wire[:2]) @ normal / np.dot(wire[3:5], normal)) for place, normal in ends)
    reach = max(2 * (wire.last - wire.first), LEAST_REACH_M)
    first, last = np.clip(first, wire.first - reach, -1.0), np.clip(last, 1.0, wire.last + reach)
    return wire._replace(first=float(first), last=float(last))


def _distinct(fits: list[Fit]) -> list[Fit]:
    """Without the second image of a wire that swung between two passes, and without jumpers, which go their own way."""
    kept: list[Fit] = fits[:1]
    for wire, xyz in fits[1:]:
        length = np.ptp(wire.stations(xyz))
        strays = (
            length < 1.5 * LEAST_REACH_M and np.ptp(offsets(fits[0][0], xyz), axis=0).max() > POOL_M + 0.05 * length
        )
        if not strays and all(np.median(misses(other, xyz)) > POOL_M for other, _ in kept):
            kept.append((wire, xyz))
    return kept


def _gathered(wire: Wire, own: np.ndarray, hits: Hits) -> Fit:
    """Fitted again to all the returns along it, without the outliers among its own."""
    fit, ends = (wire, own), wire.at(np.array([wire.first, wire.last]))
    for _ in range(3):  # the first fit may hold only one side of a bundle
        usual, (first, last) = float(np.median(misses(*fit))), np.sort(fit[0].stations(ends))
        rows = rows_along(fit[0]._replace(first=first, last=last), min(usual + 0.5, 4 * usual + 0.05), hits)
        fit = fitted(hits.xyz[rows] if len(rows) >= max(len(own) / 2, 4) else own)
    return fit


def _bow(stations: np.ndarray, left: np.ndarray, wire: Wire) -> tuple[float, float, float]:
    """Wind swings the plane of a catenary about its chord, which bows it in plan. Zeros unless that clearly shows."""
    if len(stations) < 2 * _CENTRE_RETURNS or np.ptp(stations) < (wire.last - wire.first) / 2:
        return 0.0, 0.0, 0.0
    bow, covariance = np.polyfit(stations, left, 2, cov=True)
    return tuple(bow.tolist()) if 4 * np.sqrt(covariance[0, 0]) < abs(bow[0]) < wire.curvature / 2 else (0.0, 0.0, 0.0)


def _measured(fit: Fit, may_be_bundle: bool) -> Conductor:
    """A single wire's residual is that of its returns. A bundle's is that of its centre: the mean of each run."""
    wire, xyz = fit
    stations, section = wire.stations(xyz), offsets(wire, xyz)
    bow = _bow(stations, section[:, 0], wire)
    section[:, 0] -= np.polyval(bow, stations)
    section = section[np.argsort(stations)]
    radius = float(np.median(np.hypot(*section.T)))
    is_bundle = may_be_bundle and radius > _BUNDLE_RADIUS_M and len(xyz) > max(np.ptp(stations), 2 * _CENTRE_RETURNS)
    if is_bundle:  # upper strands shade lower ones, so its middle is between its outermost returns
        wire = shifted(wire, np.quantile(section, (0.04, 0.96), axis=0).mean(axis=0))
        section = section[: len(xyz) - len(xyz) % _CENTRE_RETURNS].reshape(-1, _CENTRE_RETURNS, 2).mean(axis=1)
    residual = float(np.sqrt((section**2).sum(axis=1).mean()))
    return Conductor("", wire, residual, radius * is_bundle, np.sort(stations), bow)
