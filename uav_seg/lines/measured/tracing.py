"""Strings returns from wires into one trace for each wire or bundle of each span."""

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.lines.catenary import find_wires
from uav_seg.lines.groups import linked, members, rows_of, tree_of
from uav_seg.lines.measured.hidden_supports import held_places, runs_past
from uav_seg.lines.measured.hits import MOST_ROOM_M, TOLERANCE_M, Hits
from uav_seg.lines.measured.structures import Structures
from uav_seg.lines.measured.traces import (
    LEAST_HITS,
    LEAST_LENGTH_M,
    POOL_M,
    Trace,
    misses,
    neighbours,
    offsets,
    rows_along,
)

_MOST_EXPLAINED = 0.7  # of a row's hits, by other things than a wire of its own
_MOST_SLOPE = 0.9  # stays are steeper
_JOIN_M = 0.25  # how far two pieces of one wire may lie from the catenary through both
_MOST_GAP_M = 200.0
_ABUTTING_M = 10.0
_LEAP = 8.0  # times a wire's usual gap


def strung(hits: Hits) -> list[Trace]:
    """Every row of hits that may be a wire. It is the one search for wires in a survey."""
    wires, owner = find_wires(hits.xyz, TOLERANCE_M, LEAST_HITS)
    traces = [Trace(*found) for found in zip(wires, members(owner, len(wires)), strict=True)]
    loose = tree_of(hits.xyz[owner < 0])
    return [
        trace
        for trace in traces
        if 2 * hits.labelled[trace.rows].sum() > len(trace.rows) or _stands_out(trace, hits, loose)
    ]


def _stands_out(trace: Trace, hits: Hits, loose: cKDTree) -> bool:
    """Tree tops and birds that line up by chance have as many more beside and above the row."""
    reach = np.clip(trace.length_m / len(trace.rows), 3 * TOLERANCE_M, MOST_ROOM_M)
    beside = loose.query_ball_point(trace.wire.at(np.arange(trace.wire.first, trace.wire.last, reach)), reach)
    strays = loose.data[list({row for rows in beside for row in rows})]
    others = np.count_nonzero(misses(trace.wire, strays) > 2 * TOLERANCE_M) + np.sum(hits.room_m[trace.rows] < reach)
    return bool(2 * others < len(trace.rows) - LEAST_HITS)


def trace_wires(hits: Hits, rows: list[Trace], structures: Structures, infer: bool) -> tuple[list[Trace], Structures]:
    """Also gives the structures; with `infer`, they gain the supports that only a kink in their wires shows."""
    traces = _pooled(hits, _without_echoes(hits, _cut(hits, rows, structures)), structures)
    for _ in range(3 * infer):  # a trace may run over several unseen poles
        if not len(kinks := held_places(hits, traces)):
            break
        structures = structures.with_inferred(kinks, hits.heights[hits.tree.query(kinks)[1]])
        traces = _cut(hits, traces, structures)
    if len(joined := _joined(hits, traces, structures)) < len(traces):  # longer pieces reach further
        traces = _joined(hits, joined, structures)
    else:
        traces = joined
    return _without_echoes(hits, traces), structures


def _cut(hits: Hits, traces: list[Trace], structures: Structures) -> list[Trace]:
    """At structures, and at odd gaps: past a support, the search can leap to a wire of the next span."""
    pieces = []
    for trace in traces:
        stations = trace.wire.stations(hits.xyz[trace.rows])
        gaps = np.diff(ordered := np.sort(stations))
        leaps = (ordered[:-1] + gaps / 2)[gaps > max(_ABUTTING_M, _LEAP * np.quantile(gaps, 0.8))]
        cuts = sorted([*leaps, *(station for station, _ in structures.along(trace.wire, hits.xyz[trace.rows]))])
        pieces += trace.pieces(hits, cuts)
    return [piece for piece in pieces if abs(piece.wire.slope) < _MOST_SLOPE]


def _pooled(hits: Hits, pieces: list[Trace], structures: Structures) -> list[Trace]:
    """The strands of a bundle become one trace. So, for now, do the wires of a pole line, which the search mixes up."""
    number = {piece: n for n, piece in enumerate(pieces)}
    pairs = [
        (number[piece], number[other])
        for piece, others in zip(pieces, neighbours(pieces, _ABUTTING_M), strict=True)
        for other in others
        if other.length_m <= piece.length_m and _touch(piece, other, structures)
    ]
    pools = rows_of(linked(np.reshape(pairs, (-1, 2)), len(pieces)))
    return [Trace.through(hits, np.concatenate([pieces[n].rows for n in pool])) for pool in pools]


def _touch(long: Trace, short: Trace, structures: Structures) -> bool:
    """Whether they run side by side, or one takes over from the other with no support between."""
    if (gap := long.gap_to(short)) > _ABUTTING_M:
        return False
    stations = long.wire.stations(short.outline).clip(long.wire.first, long.wire.last)
    places = long.wire.at(np.linspace(stations.min(), stations.max(), 5))
    if misses(short.wire, places).max() > POOL_M:
        return False
    around = stations.min() - _ABUTTING_M, stations.max() + _ABUTTING_M
    return gap < -short.length_m / 2 or not structures.between(long.wire, *around)


def _without_echoes(hits: Hits, traces: list[Trace]) -> list[Trace]:
    """Returns can line up by chance. Those of such a row nearly all lie on fuller rows, or on trees and towers."""
    curves = [trace.wire.at(np.arange(trace.wire.first, trace.wire.last, 0.5)) for trace in traces]
    fullness = [len(trace.rows) / trace.length_m for trace in traces]
    tree, along = cKDTree(np.concatenate([hits.xyz[:0], *curves])), np.repeat(fullness, [len(c) for c in curves])
    along = np.append(along, 0.0)

    def is_echo(trace: Trace, own: float) -> bool:
        rows = trace.rows[:: len(trace.rows) // 50 + 1]
        beside = tree.query(hits.xyz[rows], 16, distance_upper_bound=POOL_M)[1]
        return bool(((along[beside] > 1.5 * own).any(axis=1) | ~hits.in_open_air[rows]).mean() > _MOST_EXPLAINED)

    return [trace for trace, own in zip(traces, fullness, strict=True) if not is_echo(trace, own)]


def _joined(hits: Hits, pieces: list[Trace], structures: Structures) -> list[Trace]:
    """Pieces of one wire become one trace, across gaps and past structures that do not hold it."""
    pieces = sorted(pieces, key=lambda piece: -piece.length_m)
    taken, traces = set(), []
    for piece, others in zip(pieces, neighbours(pieces, _MOST_GAP_M), strict=True):
        if piece in taken:
            continue
        taken.add(piece)
        for other in others:
            if other not in taken and (both := _as_one(hits, piece, other, structures)):
                taken.add(other)
                piece = both
        traces.append(piece)
    return traces


def _as_one(hits: Hits, long: Trace, short: Trace, structures: Structures) -> Trace | None:
    gap, aside = long.gap_to(short), offsets(long.wire, short.outline)
    if np.abs(aside[:, 0]).min() > POOL_M or gap > min(_MOST_GAP_M, 2 * (long.length_m + short.length_m)):
        return None
    both = Trace.through(hits, np.append(long.rows, short.rows))
    if gap < -short.length_m / 2:
        return both if np.hypot(*aside.T)[1:-1].max() < POOL_M else None
    if misses(both.wire, np.concatenate([long.outline, short.outline])).max() > _JOIN_M:
        return None
    # A wire that surely runs straight on past a structure does not hang from it.
    passed = structures.between(both.wire, both.wire.first, both.wire.last)
    passed = [(s, number) for s, number in passed if min(s - both.wire.first, both.wire.last - s) > LEAST_LENGTH_M / 2]
    if any(structures.all[number].is_pylon for _, number in passed):  # no other line comes so near one
        return None
    inner = [station for station, _ in passed]
    # All the returns round it must say so: a straight row can be picked from the wires of two pole spans.
    around = Trace(both.wire, np.union1d(both.rows, rows_along(both.wire, POOL_M, hits))) if inner else None
    return both if around is None or runs_past(hits, around, np.array(inner)) else None
