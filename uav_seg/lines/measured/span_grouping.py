"""Traces gathered into spans between their supports, and spans put in order along each line."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from uav_seg.lines.measured.conductors import LEAST_REACH_M
from uav_seg.lines.measured.hits import Hits
from uav_seg.lines.measured.structures import Structures
from uav_seg.lines.measured.traces import Trace, misses, neighbours

LEAST_SPAN_M = 18.0
_OVERSHOOT_M = 6.0  # of a trace past its support
_BESIDE_M = 22.0  # between neighbouring wires of one span
_LEAST_LONE_HITS = 15  # of a span with no support
_OPPOSITE = np.cos(np.radians(155.0))


@dataclass(eq=False)
class Draft:
    """A span in the making. Its first trace is its longest. It has none if only its supports were seen."""

    traces: list[Trace]
    supports: list[int | None]  # numbers of structures, at its start and its end
    heading: np.ndarray  # (2,) from its start to its end
    length_m: float  # of its first trace

    @property
    def held_ends(self) -> list[tuple[int, np.ndarray]]:
        """Each support that it has, with the direction in which it leaves that."""
        ends = zip(self.supports, (self.heading, -self.heading), strict=True)
        return [(support, way) for support, way in ends if support is not None]

    def turn(self) -> None:
        self.heading, self.supports = -self.heading, self.supports[::-1]


def draft_spans(hits: Hits, traces: list[Trace], structures: Structures) -> list[Draft]:
    traces = _cut_at_skipped(hits, _drafts(traces, structures), structures)
    return _real(_drafts(traces, structures), structures)


def _supports(trace: Trace, structures: Structures) -> list[int | None]:
    """The numbers of the nearest structures before its start and past its end."""
    wire, reach = trace.wire, max(trace.length_m, LEAST_REACH_M)
    met = structures.between(wire, wire.first - reach, wire.last + reach)
    overshoot = min(_OVERSHOOT_M, trace.length_m / 3)
    before = [number for station, number in met if station < wire.first + overshoot]
    after = [number for station, number in met if station > wire.last - overshoot]
    return [before[-1] if before else None, after[0] if after else None]


def _drafts(traces: list[Trace], structures: Structures) -> list[Draft]:
    supports = {trace: _supports(trace, structures) for trace in traces}
    traces = sorted(traces, key=lambda trace: -trace.length_m)
    drafts: dict[Trace, Draft] = {}
    for trace, others in zip(traces, neighbours(traces), strict=True):
        options = [drafts[other] for other in others if other in drafts]
        misfits = [_misfit(trace, supports[trace], draft, structures) for draft in options]
        if min(misfits, default=np.inf) < _BESIDE_M:
            draft = drafts[trace] = options[int(np.argmin(misfits))]
            draft.traces.append(trace)
            own = supports[trace][:: 1 if trace.heading @ draft.heading > 0 else -1]
            draft.supports = [new if old is None else old for old, new in zip(draft.supports, own, strict=True)]
        else:
            drafts[trace] = Draft([trace], supports[trace], trace.heading, trace.length_m)
    return list(dict.fromkeys(drafts.values()))


def _cut_at_skipped(hits: Hits, drafts: list[Draft], structures: Structures) -> list[Trace]:
    """A wire that seems to run past a pole hangs from it all the same, if the other wires from its own support do."""
    linked, traces = {frozenset(draft.supports) for draft in drafts if None not in draft.supports}, []
    for draft in drafts:
        for trace in draft.traces:
            passed = structures.between(trace.wire, trace.wire.first, trace.wire.last)
            passed = [(station, number) for station, number in passed if number not in draft.supports]
            cuts = [station for station, number in passed if any({number, own} in linked for own in draft.supports)]
            traces += trace.pieces(hits, cuts) if cuts else [trace]
    return traces


def _misfit(trace: Trace, supports: list[int | None], draft: Draft, structures: Structures) -> float:
    """How far the trace is from the draft's wires: nothing if they share a tower, infinity if it cannot be one."""
    lead = draft.traces[0].wire
    own = supports[:: 1 if trace.heading @ draft.heading > 0 else -1]
    held = [(one, other) for one, other in zip(own, draft.supports, strict=True) if None not in (one, other)]
    ends = [
        end if support is None else lead.stations(structures.all[support].centre[None])[0]
        for end, support in zip((lead.first, lead.last), draft.supports, strict=True)
    ]
    stations = lead.stations(trace.outline)
    overlap = min(stations.max(), ends[1]) - max(stations.min(), ends[0])
    if overlap < trace.length_m / 4 or any(one != other for one, other in held):
        return np.inf
    return 0.0 if held else min(misses(other.wire, trace.outline)[2] for other in draft.traces)


def _real(drafts: list[Draft], structures: Structures) -> list[Draft]:
    """Short rows of returns are jumpers, eaves and twigs, unless several leave a pylon or they carry a line on."""
    long = {d for d in drafts if d.length_m >= LEAST_SPAN_M} | _long_together(drafts)
    long |= {d for d in drafts if len(d.traces) > 2 and any(structures.all[n].is_pylon for n, _ in d.held_ends)}
    long = {d for d in long if d.supports != [None, None] or sum(len(t.rows) for t in d.traces) >= _LEAST_LONE_HITS}
    leaving: dict[int, list[np.ndarray]] = defaultdict(list)  # the directions of the spans at each support

    def carries_on(support: int, way: np.ndarray) -> bool:
        return len(ways := leaving[support]) == 1 or (bool(ways) and all(way @ other < _OPPOSITE for other in ways))

    kept = set()
    for draft in sorted(drafts, key=lambda draft: draft not in long):
        if draft in long or any(carries_on(*end) for end in draft.held_ends):
            kept.add(draft)
            for support, way in draft.held_ends:
                leaving[support].append(way)
    return [draft for draft in drafts if draft in kept]


def _long_together(drafts: list[Draft]) -> set[Draft]:
    """The longest on each side of a support, if the two make a span's length. A scan of one tower has only such
    stubs, and so has a short span that is cut in two by a tree top that passes for a pole."""
    sides: dict[int, list[tuple[Draft, np.ndarray]]] = defaultdict(list)
    for draft in sorted(drafts, key=lambda draft: -draft.length_m):
        for support, way in draft.held_ends:
            if not (known := sides[support]) or (len(known) == 1 and way @ known[0][1] < 0):
                known.append((draft, way))
    pairs = ([draft for draft, _ in known] for known in sides.values())
    return {draft for pair in pairs if sum(one.length_m for one in pair) >= LEAST_SPAN_M for draft in pair}


def in_order(drafts: list[Draft]) -> list[Draft]:
    """Line by line, the longest first. Each is walked from one end, straight on at junctions, and turned that way."""
    at: dict[int | None, list[Draft]] = defaultdict(list)
    for draft in drafts:
        for support in set(draft.supports) - {None}:
            at[support].append(draft)
    walked: set[Draft] = set()

    def walk_on(line: list[Draft]) -> None:
        while onward := [draft for draft in at[line[-1].supports[1]] if draft not in walked]:
            for draft in onward:
                if draft.supports[0] != line[-1].supports[1]:
                    draft.turn()
            line.append(max(onward, key=lambda draft: float(draft.heading @ line[-1].heading)))
            walked.add(line[-1])

    lines = []
    for draft in drafts:
        if draft not in walked:
            walked.add(draft)
            lines.append(line := [draft])
            for _ in range(2):
                line.reverse()
                for part in line:
                    part.turn()
                walk_on(line)
    lines.sort(key=lambda line: -sum(draft.length_m * max(len(draft.traces), 1) for draft in line))
    return [draft for line in lines for draft in line]
