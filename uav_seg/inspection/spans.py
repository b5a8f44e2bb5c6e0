"""Traces gathered into spans between their towers, and spans put in order along each line."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from uav_seg.inspection.conductors import LEAST_REACH_M, conductors
from uav_seg.inspection.groups import near, rows_of, touching
from uav_seg.inspection.kinks import LEAST_KINK
from uav_seg.inspection.lines import Lines, Span, Tower
from uav_seg.inspection.towers import Structures, measure
from uav_seg.inspection.traces import Hits, Trace, misses, neighbours
from uav_seg.inspection.tracing import trace_wires

RUN_ON_M = 8.0  # past the last return of a span with no tower, since what stands inside the survey may be near that
_OVERSHOOT_M = 6.0
_BESIDE_M = 22.0  # between neighbouring wires of one span
_LEAST_SPAN_M = 18.0
_LEAST_LONE_HITS = 15
_OPPOSITE = np.cos(np.radians(155.0))
_LEAST_UNTRACED = 6
_STAYS_M = 18.0  # how far from a tower its stays reach


@dataclass(eq=False)
class _Draft:
    """A span in the making. Stations are along its first trace, which is its longest or best held."""

    traces: list[Trace]
    supports: list[int | None]  # numbers of structures, at its start and its end
    way: int = 1  # -1 if the line runs against its first trace

    @property
    def heading(self) -> np.ndarray:
        return self.way * self.traces[0].heading

    @property
    def held_ends(self) -> list[tuple[int, np.ndarray]]:
        """Each support that it has, with the direction in which it leaves that."""
        ends = zip(self.supports, (self.heading, -self.heading), strict=True)
        return [(support, way) for support, way in ends if support is not None]

    def turn(self) -> None:
        self.way, self.supports = -self.way, self.supports[::-1]


def build_lines(hits: Hits, structures: Structures) -> Lines:
    traces, structures = trace_wires(hits, structures, infer=True)
    lines, numbers = _assembled(hits, traces, structures)
    # The finished fits tell best which supports are trees, or chance: their wires run straight past.
    if idle := {numbers[tower] for tower in _passed_by(lines) if structures.all[numbers[tower]].may_be_false}:
        structures = Structures([structure for n, structure in enumerate(structures.all) if n not in idle])
        lines = _assembled(hits, *trace_wires(hits, structures, infer=False))[0]
    return replace(lines, untraced=_untraced(hits, lines))


def _passed_by(lines: Lines) -> list[Tower]:
    """The towers at which the wires of two spans meet with no kink."""
    outward: dict[Tower | None, list[np.ndarray]] = defaultdict(list)
    for span in lines.spans:
        for tower, (end, next_to) in zip(span.towers, ((0, 1), (-1, -2)), strict=True):
            steps = np.array([np.subtract(*conductor.curve(1.0)[[next_to, end]]) for conductor in span.conductors])
            outward[tower].append(np.median(steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0))
    return [t for t, ways in outward.items() if t and len(ways) == 2 and np.linalg.norm(sum(ways)) < LEAST_KINK]


def _assembled(hits: Hits, traces: list[Trace], structures: Structures) -> tuple[Lines, dict[Tower, int]]:
    """Also gives the number of each tower's structure."""
    traces = _cut_at_skipped(hits, _drafts(traces, structures), structures)
    drafts = _in_order(_real(_drafts(traces, structures), structures))
    at: dict[int, list[_Draft]] = defaultdict(list)
    for draft in drafts:
        for support, _ in draft.held_ends:
            at[support].append(draft)
    headings = {support: _mean_heading(held) for support, held in at.items()}
    towers = {}
    for number, (support, held) in enumerate(at.items(), 1):
        structure, wires = structures.all[support], [trace.wire for draft in held for trace in draft.traces]
        stations = [wire.stations(structure.centre[None]).clip(wire.first, wire.last) for wire in wires]
        highest = max(wire.at(station)[0, 2] for wire, station in zip(wires, stations, strict=True))
        towers[support] = measure(structure, f"T{number}", headings[support], highest)
    spans = [_span(f"S{n}", draft, towers, headings, hits) for n, draft in enumerate(drafts, 1)]
    return Lines(tuple(towers.values()), tuple(spans)), {tower: number for number, tower in towers.items()}


def _untraced(hits: Hits, lines: Lines) -> tuple[np.ndarray, ...]:
    """Rows of returns from wires that no conductor explains. Stays, jumpers and birds make no such rows."""
    xyz = hits.xyz[hits.in_open_air]
    xyz = xyz[~near(xyz, np.concatenate([xyz[:0], *(conductor.curve(1.0) for conductor in lines.conductors)]), 1.5)]
    feet = np.reshape([tower.position[:2] for tower in lines.towers], (-1, 2))
    xyz = xyz[~near(xyz[:, :2], feet, _STAYS_M)]
    groups = [xyz[rows] for rows in rows_of(touching(xyz * (1, 1, 0), _LEAST_SPAN_M)) if len(rows) >= _LEAST_UNTRACED]
    return tuple(group for group in groups if np.hypot(*np.ptp(group[:, :2], axis=0)) > _LEAST_SPAN_M)


def _supports(trace: Trace, structures: Structures) -> list[int | None]:
    """The numbers of the nearest structures before its start and past its end."""
    wire, reach = trace.wire, max(trace.length_m, LEAST_REACH_M)
    met = structures.between(wire, wire.first - reach, wire.last + reach)
    overshoot = min(_OVERSHOOT_M, trace.length_m / 3)
    before = [number for station, number in met if station < wire.first + overshoot]
    after = [number for station, number in met if station > wire.last - overshoot]
    return [before[-1] if before else None, after[0] if after else None]


def _drafts(traces: list[Trace], structures: Structures) -> list[_Draft]:
    supports = {trace: _supports(trace, structures) for trace in traces}
    traces = sorted(traces, key=lambda trace: -trace.length_m)
    drafts: dict[Trace, _Draft] = {}
    for trace, others in zip(traces, neighbours(traces), strict=True):
        options = [drafts[other] for other in others if other in drafts]
        misfits = [_misfit(trace, supports[trace], draft, structures) for draft in options]
        if min(misfits, default=np.inf) < _BESIDE_M:
            draft = drafts[trace] = options[int(np.argmin(misfits))]
            draft.traces.append(trace)
            own = supports[trace][:: 1 if trace.heading @ draft.heading > 0 else -1]
            draft.supports = [new if old is None else old for old, new in zip(draft.supports, own, strict=True)]
        else:
            drafts[trace] = _Draft([trace], supports[trace])
    return list(dict.fromkeys(drafts.values()))


def _cut_at_skipped(hits: Hits, drafts: list[_Draft], structures: Structures) -> list[Trace]:
    """A wire that seems to run past a pole hangs from it all the same, if the other wires from its own support do."""
    linked, traces = {frozenset(draft.supports) for draft in drafts if None not in draft.supports}, []
    for draft in drafts:
        for trace in draft.traces:
            passed = structures.between(trace.wire, trace.wire.first, trace.wire.last)
            passed = [(station, number) for station, number in passed if number not in draft.supports]
            cuts = [station for station, number in passed if any({number, own} in linked for own in draft.supports)]
            traces += trace.pieces(hits, cuts) if cuts else [trace]
    return traces


def _misfit(trace: Trace, supports: list[int | None], draft: _Draft, structures: Structures) -> float:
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


def _real(drafts: list[_Draft], structures: Structures) -> list[_Draft]:
    """Short rows of returns are jumpers, eaves and twigs, unless they carry a line on past its last tower."""
    across: dict[int | None, float] = defaultdict(float)  # a tree top that passes for a pole cuts a span in two
    for draft in drafts:
        for support, _ in draft.held_ends:
            if structures.all[support].may_be_false:
                across[support] += draft.traces[0].length_m
    long = {d for d in drafts if max(d.traces[0].length_m, *(across[s] for s in d.supports)) >= _LEAST_SPAN_M}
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


def _in_order(drafts: list[_Draft]) -> list[_Draft]:
    """Walks each line from one of its ends, straight on at junctions, and turns each span the way of the walk."""
    at: dict[int | None, list[_Draft]] = defaultdict(list)
    for draft in drafts:
        for support in set(draft.supports) - {None}:
            at[support].append(draft)
    walked: set[_Draft] = set()

    def walk_on(line: list[_Draft]) -> None:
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
    lines.sort(key=lambda line: -sum(trace.length_m for draft in line for trace in draft.traces))
    return [draft for line in lines for draft in line]


def _mean_heading(drafts: list[_Draft]) -> np.ndarray:
    """Square to a tower's arms, which halve the angle by which the line turns there."""
    total = sum(draft.heading * np.sign(draft.heading @ drafts[0].heading + 1e-9) for draft in drafts[:2])
    return total / np.linalg.norm(total)


def _span(name: str, draft: _Draft, towers: dict[int, Tower], headings: dict[int, np.ndarray], hits: Hits) -> Span:
    seen, heading = np.concatenate([trace.outline for trace in draft.traces])[:, :2], draft.heading
    along, left = seen @ heading, np.array([-heading[1], heading[0]])
    centre_line = left * ((seen @ left).min() + (seen @ left).max()) / 2
    open_ends = centre_line + np.outer([along.min() - RUN_ON_M, along.max() + RUN_ON_M], heading)
    planes = [
        (end, heading) if support is None else (towers[support].position[:2], headings[support])
        for end, support in zip(open_ends, draft.supports, strict=True)
    ]
    ends = centre_line + np.outer([place @ heading for place, _ in planes], heading)
    start, end = (None if support is None else towers[support] for support in draft.supports)
    return Span(name, (start, end), ends, conductors(draft.traces, heading, planes, hits))
