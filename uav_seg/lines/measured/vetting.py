"""What a report may assert of a fit. A wire is thin, has air on all sides, sags, and is held up at its ends."""

from dataclasses import replace

import numpy as np

from uav_seg.lines.groups import tree_of
from uav_seg.lines.measured.hits import Hits
from uav_seg.lines.measured.structures import Structure
from uav_seg.lines.model import Conductor, Span, Tower

_LEAST_RETURNS, _LEAST_SPAN_RETURNS = 5, 20
_BLUR_M = 0.25
_AIR_M = 0.6, 2.0  # round a wire, the more the sparser it is: a sparse row may be picked from tree tops
_MEETS_M = 2.0
_LEAST_THIN_SHARE, _LEAST_SPAN_THIN_SHARE = 0.45, 0.7  # of the hits round a wire, that are on the span's wires
_WIDEST_BUNDLE_M, _LONGEST_JIB_M = 0.7, 80.0
_CLEAN_M = 0.1  # of a fit's residual
_LEAST_COVERED_SHARES = 0.25, 0.75  # of its length: for a clean fit or one with few drop-outs, and for any other
_MOST_DROP_OUTS = 3
_LEAST_AIR_SHARE = 0.3
_LEAST_CURVATURE = 1 / 6000  # per metre; no wire is strung tighter
_MOST_DOUBT_M = 1.0
_RUN_ON_GAPS, _RUN_ON_M = 6.0, (1.0, 8.0)  # how far a wire may be taken past its last return, with no support there
_SAMPLES = 100


def asserted(span: Span, hits: Hits) -> Span:
    """With only the conductors that were measured, each as far as it can be vouched for, and named."""
    enough = [conductor for conductor in span.conductors if conductor.returns >= _LEAST_RETURNS]
    enough = [one for one in enough if _covers(one, np.ptp(one.stations)) and one.bundle_radius_m < _WIDEST_BUNDLE_M]
    if len(enough) > 3:  # the wires of one span fit alike, bar a sparse bundle, which returns more than a wire
        residual, rate = np.median([(one.residual_m, one.returns_per_m) for one in enough], axis=0)
        enough = [one for one in enough if one.residual_m < _CLEAN_M + 2 * residual or one.returns_per_m > rate]
    kept = [
        _trimmed(conductor, span)
        for conductor, thin in zip(enough, _thin_shares(enough, hits), strict=True)
        if thin > _LEAST_THIN_SHARE and hits.in_open_air[_rows(conductor, hits)].mean() > _LEAST_AIR_SHARE
    ]
    return replace(span, conductors=tuple(replace(one, name=f"W{number}") for number, one in enumerate(kept, 1)))


def is_line(span: Span, supports: list[Structure], hits: Hits, carries_on: bool = False) -> bool:
    """A pylon vouches for its wires. Without one they must tell themselves from rails, jibs, ridges and tree tops.

    A span that `carries_on` a line from one of that line's supports is held, though it be too short to show its sag.
    """
    if not span.conductors or any(support.is_pylon for support in supports):
        return bool(span.conductors)
    returns = np.array([conductor.returns for conductor in span.conductors])
    labelled = np.mean(hits.labelled[np.concatenate([_rows(conductor, hits) for conductor in span.conductors])])
    curvature, error = np.transpose([_curvature(conductor, hits) for conductor in span.conductors])
    sagging, straight = (
        (curvature - 3 * error > _LEAST_CURVATURE).sum(),
        (curvature + 3 * error < _LEAST_CURVATURE).sum(),
    )
    is_held = carries_on or sum(support.is_plain or not support.seen for support in supports) == 2
    return bool(
        np.average(_thin_shares(list(span.conductors), hits), weights=returns) > _LEAST_SPAN_THIN_SHARE
        and (is_held or (returns.sum() >= _LEAST_SPAN_RETURNS and (labelled > 0.5 or supports)))
        and sagging + is_held > straight
    )


def _covers(conductor: Conductor, length_m: float) -> bool:
    """A row that was picked by chance has its returns in clumps, where it crosses things."""
    is_short = np.ptp(conductor.stations) < _LONGEST_JIB_M
    is_clumped = np.count_nonzero(np.diff(conductor.stations) > 2 * conductor.longest_gap_m) > _MOST_DROP_OUTS
    is_doubtful = conductor.residual_m > _CLEAN_M and (is_short or is_clumped)
    return conductor.covered_m > _LEAST_COVERED_SHARES[int(is_doubtful)] * length_m


def _rows(conductor: Conductor, hits: Hits) -> np.ndarray:
    return hits.tree.query(conductor.at(conductor.stations))[1]


def _thin_shares(conductors: list[Conductor], hits: Hits) -> list[float]:
    """For each, the share of the hits round it that are on one of these."""
    if not conductors:
        return []
    # A sparse bundle looks like one wire with a poor fit. So does a crane's jib, but that is short.
    blurs = [min(one.residual_m, _WIDEST_BUNDLE_M) for one in conductors if np.ptp(one.stations) > _LONGEST_JIB_M]
    blur = _BLUR_M + max([*blurs, *(one.bundle_radius_m for one in conductors)])
    curves, shares = tree_of(np.concatenate([conductor.curve(_BLUR_M) for conductor in conductors])), []
    for one in conductors:
        air = np.clip(np.ptp(one.stations) / one.returns, *_AIR_M)
        around = hits.tree.query_ball_point(one.at(one.stations[:: one.returns // _SAMPLES + 1]), blur + air)
        xyz = hits.xyz[np.unique(np.concatenate(around)).astype(int)]
        shares.append(float(np.isfinite(curves.query(xyz, distance_upper_bound=blur)[0]).sum() / max(len(xyz), 1)))
    return shares


def _curvature(conductor: Conductor, hits: Hits) -> tuple[float, float]:
    """From its returns alone, with its standard error. The fit itself leans to the usual sag."""
    xyz = hits.xyz[_rows(conductor, hits)]
    stations = conductor.wire.stations(xyz)
    powers = np.vander(stations - stations.mean(), 3) * (0.5, 1, 1)
    inverse = np.linalg.pinv(powers)
    fit = inverse @ (xyz[:, 2] - conductor.wire.z)
    scatter = np.linalg.norm(powers @ fit + conductor.wire.z - xyz[:, 2]) / np.sqrt(len(xyz) - 3)
    return float(fit[0]), float(max(scatter, 0.02) * np.linalg.norm(inverse[0]))


def _trimmed(conductor: Conductor, span: Span) -> Conductor:
    """It runs on through a gap only to a support that it meets, and only while the fit is sure."""
    run_on, ends = np.clip(_RUN_ON_GAPS / conductor.returns_per_m, *_RUN_ON_M), []
    is_covered = _covers(conductor, conductor.length_m)
    for end, tower, seen in zip(conductor.wire[-2:], span.towers, conductor.stations[[0, -1]], strict=True):
        at = np.array([end])
        is_held = is_covered and tower and _meets(conductor.at(at), tower) and conductor.doubt_m(at)[0] < _MOST_DOUBT_M
        ends.append(float(end if is_held else np.clip(end, seen - run_on, seen + run_on)))
    return replace(conductor, wire=conductor.wire._replace(first=ends[0], last=ends[1]))


def _meets(place: np.ndarray, tower: Tower) -> bool:
    (along,), (right,) = tower.outline.offsets(place)
    reach = np.abs(tower.outline.offsets(tower.outline.xyz)[1]).max() + _MEETS_M
    return bool(abs(along) < _MEETS_M and abs(right) < reach and place[0, 2] < tower.outline.peaks[0, 2] + _MEETS_M)
