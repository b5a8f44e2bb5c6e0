"""Where wires are held up. A kink shows a support that has no label, and the lack of one a support that is false."""

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.lines.measured.hits import MOST_ROOM_M, Hits
from uav_seg.lines.measured.structures import Structure, Structures
from uav_seg.lines.measured.traces import LEAST_HITS, POOL_M, Trace, misses, neighbours
from uav_seg.lines.model import TALLEST_POLE_M

LEAST_KINK = 0.025  # the change of slope at a support
_KINK_ERRORS = 6.0  # how many standard errors a kink must be
_KINK_ROOM_M = 12.0  # nearer an end, insulators and jumpers look like a kink
_SAME_LINE_M = 8.0
_MOST_GAP_M = 50.0  # between the ends of two spans, where a strip of the survey is missing
_MOST_PLACES, _MOST_HITS = 150, 600  # of one trace, that are tried as kinks and that judge them


def held_places(hits: Hits, traces: list[Trace]) -> np.ndarray:
    """(K, 3): where wires are held up, within a trace or where two meet."""
    places = np.vstack([hits.xyz[_kinks(hits, traces)], *_corners(traces)])
    # A pole can hide, but not a tower where its wires returned: there the scan itself is bent.
    distance, row = hits.tree.query(places)
    is_high = (hits.heights[row] > TALLEST_POLE_M) & np.isfinite(hits.heights[row])
    return places[~(is_high & (distance < POOL_M) & (hits.room_m[row] >= MOST_ROOM_M))]


def is_of_one_span(row: Trace, structures: Structures) -> bool:
    """A straight row can be picked from the wires of several pole spans. Then it runs through a true support."""
    met = structures.between(row.wire, row.wire.first + _KINK_ROOM_M, row.wire.last - _KINK_ROOM_M)
    return all(structures.all[number].may_be_false(row.wire.at(np.array([at]))[0, 2]) for at, number in met)


def is_passed_over(structure: Structure, hits: Hits, traces: list[Trace]) -> bool:
    """What the wires pass over unbent is a tree. `traces` are those near it, not yet cut at any support."""
    passing, held, highest = 0, 0, -np.inf
    for trace in traces:
        station = trace.wire.stations(structure.centre[None])
        room = min(station[0] - trace.wire.first, trace.wire.last - station[0])
        if room > _KINK_ROOM_M / 2 and runs_past(hits, trace, station):
            passing, highest = passing + len(trace.rows), max(highest, trace.wire.at(station)[0, 2])
        else:
            held += len(trace.rows)
    return passing > held and structure.may_be_false(highest)


def _kinks(hits: Hits, traces: list[Trace]) -> np.ndarray:
    """A support holds all its wires, so none close by may run straight on."""
    kinks = []
    for trace, others in zip(traces, neighbours(traces), strict=True):
        if (row := _kink(hits, trace)) is not None:
            place = hits.xyz[row : row + 1]
            close = [other for other in others if misses(other.wire, place)[0] < _SAME_LINE_M]
            kinks += [] if any(runs_past(hits, other, other.wire.stations(place)) for other in close) else [row]
    return np.array(kinks, int)


def _corners(traces: list[Trace]) -> list[np.ndarray]:
    """Where two wires that end near each other would meet, run on, at an angle."""
    ends = [
        (trace.wire, station, way)
        for trace in traces
        if trace.length_m > _KINK_ROOM_M and len(trace.rows) > 2 * LEAST_HITS
        for station, way in ((trace.wire.first, -1), (trace.wire.last, 1))
    ]
    steps = np.arange(-_KINK_ROOM_M / 2, _MOST_GAP_M, 0.5)
    runs = np.reshape([wire.at(station + way * steps) for wire, station, way in ends], (len(ends), len(steps), 3))
    outward, corners = 2 * (runs[:, 1] - runs[:, 0]), []
    for one, other in cKDTree(runs[:, steps == 0].reshape(-1, 3)).query_pairs(_MOST_GAP_M):
        if outward[one] @ outward[other] < 0 and outward[one, 2] + outward[other, 2] > 4 * LEAST_KINK:
            (wire, station, way), trusted = (
                ends[other],
                [min(w.last - w.first, _MOST_GAP_M) for w, *_ in (ends[one], ends[other])],
            )
            run_on = way * (wire.stations(runs[one]) - station)
            apart = np.where(
                (steps < trusted[0]) & (steps[0] < run_on) & (run_on < trusted[1]), misses(wire, runs[one]), np.inf
            )
            if apart.min() < POOL_M:
                corners.append(runs[one, apart.argmin()])
    return corners


def runs_past(hits: Hits, trace: Trace, stations: np.ndarray) -> bool:
    """Whether the trace surely has no kink at any of these stations."""
    drops, errors = _slope_drops(hits, trace, stations)
    return bool((np.abs(drops) + 2 * errors < LEAST_KINK).all())


def _kink(hits: Hits, trace: Trace) -> int | None:
    """The row of the hit at which the trace is clearly held up, if there is one."""
    stations = trace.wire.stations(hits.xyz[trace.rows])
    inner = np.argsort(stations)[2 * LEAST_HITS : -2 * LEAST_HITS]
    inner = inner[np.minimum(stations[inner] - trace.wire.first, trace.wire.last - stations[inner]) > _KINK_ROOM_M]
    if not len(inner := inner[:: len(inner) // _MOST_PLACES + 1]):
        return None
    drops, errors = _slope_drops(hits, trace, stations[inner])
    best = (drops / errors).argmax()
    return int(trace.rows[inner[best]]) if drops[best] > max(LEAST_KINK, _KINK_ERRORS * errors[best]) else None


def _slope_drops(hits: Hits, trace: Trace, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By how much the slope would drop at each station, were the trace held up there, and the standard errors."""
    xyz = hits.xyz[trace.rows[:: len(trace.rows) // _MOST_HITS + 1]]
    stations = trace.wire.stations(xyz)
    basis = np.linalg.qr(np.vander(stations, 3))[0]
    columns = np.column_stack([xyz[:, 2] - trace.wire.z, np.abs(stations[:, None] - places) / 2])
    columns -= basis @ (basis.T @ columns)  # what a parabola does not explain
    left, peaks = columns[:, 0], columns[:, 1:]
    sizes = (peaks**2).sum(axis=0) + 1e-9
    drops = -(left @ peaks) / sizes
    return drops, np.sqrt((((left[:, None] + drops * peaks) ** 2).mean(axis=0) + 1e-4) / sizes)
