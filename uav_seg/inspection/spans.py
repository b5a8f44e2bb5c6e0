"""From hits and structures to the named towers and spans of a survey."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from uav_seg.inspection.conductors import conductors
from uav_seg.inspection.drafts import LEAST_SPAN_M, Draft, draft_spans
from uav_seg.inspection.groups import near, rows_of, touching
from uav_seg.inspection.kinks import LEAST_KINK
from uav_seg.inspection.lines import Lines, Span, Tower
from uav_seg.inspection.towers import Structures, measure
from uav_seg.inspection.traces import Hits, Trace
from uav_seg.inspection.tracing import trace_wires

_RUN_ON_M = 8.0  # past the last return of a span with no tower, since what stands inside the survey may be near that
_LEAST_UNTRACED = 6
_STAYS_M = 18.0  # how far from a tower its stays reach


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
    drafts = draft_spans(hits, traces, structures)
    at: dict[int, list[Draft]] = defaultdict(list)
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
    groups = [xyz[rows] for rows in rows_of(touching(xyz * (1, 1, 0), LEAST_SPAN_M)) if len(rows) >= _LEAST_UNTRACED]
    return tuple(group for group in groups if np.hypot(*np.ptp(group[:, :2], axis=0)) > LEAST_SPAN_M)


def _mean_heading(drafts: list[Draft]) -> np.ndarray:
    """Square to a tower's arms, which halve the angle by which the line turns there."""
    total = sum(draft.heading * np.sign(draft.heading @ drafts[0].heading + 1e-9) for draft in drafts[:2])
    return total / np.linalg.norm(total)


def _span(name: str, draft: Draft, towers: dict[int, Tower], headings: dict[int, np.ndarray], hits: Hits) -> Span:
    seen, heading = np.concatenate([trace.outline for trace in draft.traces])[:, :2], draft.heading
    along, left = seen @ heading, np.array([-heading[1], heading[0]])
    centre_line = left * ((seen @ left).min() + (seen @ left).max()) / 2
    open_ends = centre_line + np.outer([along.min() - _RUN_ON_M, along.max() + _RUN_ON_M], heading)
    planes = [
        (end, heading) if support is None else (towers[support].position[:2], headings[support])
        for end, support in zip(open_ends, draft.supports, strict=True)
    ]
    ends = centre_line + np.outer([place @ heading for place, _ in planes], heading)
    start, end = (None if support is None else towers[support] for support in draft.supports)
    return Span(name, (start, end), ends, conductors(draft.traces, heading, planes, hits))
