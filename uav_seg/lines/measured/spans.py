"""From hits and structures to the named towers and measured spans of a survey."""

from collections import defaultdict

import numpy as np

from uav_seg.lines.measured.conductors import conductors
from uav_seg.lines.measured.hidden_supports import LEAST_KINK, is_of_one_span, is_passed_over
from uav_seg.lines.measured.hits import Hits
from uav_seg.lines.measured.links import MOST_UNLIKE, close_open_ends
from uav_seg.lines.measured.span_grouping import Draft, draft_spans, in_order
from uav_seg.lines.measured.structures import Structure, Structures
from uav_seg.lines.measured.supports import measure
from uav_seg.lines.measured.traces import Trace
from uav_seg.lines.measured.tracing import trace_wires
from uav_seg.lines.measured.vetting import asserted, is_line
from uav_seg.lines.model import Span, Tower

Towers = dict[int, Tower]  # by the numbers of their structures

RUN_ON_M = 8.0  # past the last return of a span with no tower, since what stands inside the survey may be near that
_HELD_M = 6.0
_UNSEEN_SHARE = 0.25  # of a support's height: as much of its top may have left no return
_AT_SUPPORT_M = 15.0  # a short trace that ends further from a support says little of where it meets that


def measured_spans(
    hits: Hits, rows: list[Trace], structures: Structures
) -> tuple[list[Draft], list[Span], Towers, Structures]:
    """The structures gain those that only kinks show, and lose the trees."""
    nearby: dict[int, list[Trace]] = defaultdict(list)
    for row in (row for row in rows if is_of_one_span(row, structures)):
        for _, number in structures.between(row.wire, row.wire.first - _HELD_M, row.wire.last + _HELD_M):
            nearby[number].append(row)
    structures = Structures([s for n, s in enumerate(structures.all) if not is_passed_over(s, hits, nearby[n])])
    for infer in (True, False):
        traces, structures = trace_wires(hits, rows, structures, infer)
        drafts = in_order(close_open_ends(draft_spans(hits, traces, structures), structures, hits))
        spans, towers = assembled(hits, drafts, structures)
        idle = _idle(spans, towers, structures) if infer else set()
        if not idle:
            break
        structures = Structures([structure for n, structure in enumerate(structures.all) if n not in idle])
    if len(real := _of_lines(drafts, spans, structures, hits)) < len(drafts):
        spans, towers = assembled(hits, drafts := in_order(real), structures)
    return drafts, spans, towers, structures


def _of_lines(drafts: list[Draft], spans: list[Span], structures: Structures, hits: Hits) -> list[Draft]:
    """Those that are lines by themselves, and those that carry one of them on."""
    span_of = dict(zip(drafts, spans, strict=True))

    def passes(draft: Draft, carries_on: bool) -> bool:
        return is_line(span_of[draft], [structures.all[n] for n, _ in draft.held_ends], hits, carries_on)

    sure = {draft for draft in drafts if passes(draft, False)}
    of_line = {support for draft in sure for support, _ in draft.held_ends}
    return [d for d in drafts if d in sure or (not of_line.isdisjoint(d.supports) and passes(d, True))]


def assembled(hits: Hits, drafts: list[Draft], structures: Structures) -> tuple[list[Span], Towers]:
    at: dict[int, list[Draft]] = defaultdict(list)
    for draft in drafts:
        for support, _ in draft.held_ends:
            at[support].append(draft)
    towers = {}
    for number, (support, own) in enumerate(at.items(), 1):
        structure, held = structures.all[support], [np.empty((0, 3))]
        for wire in (trace.wire for draft in own for trace in draft.traces):
            station = wire.stations(structure.centre[None])
            if max(wire.first - station[0], station[0] - wire.last) < max(_AT_SUPPORT_M, (wire.last - wire.first) / 3):
                held.append(wire.at(station))
        towers[support] = measure(structure, f"T{number}", _mean_heading(own), np.concatenate(held))
    return [_span(f"S{n}", draft, towers, hits) for n, draft in enumerate(drafts, 1)], towers


def _idle(spans: list[Span], towers: Towers, structures: Structures) -> set[int]:
    """The finished fits tell best which supports are trees: wires run straight past them, or end far over them.

    Nor does a line hang from a shapeless thing that is far lower than the next support."""
    outward: dict[Tower | None, list[np.ndarray]] = defaultdict(list)
    highest: dict[Tower | None, float] = defaultdict(lambda: -np.inf)
    tallest: dict[Tower | None, float] = defaultdict(float)  # of its spans' supports
    for span in (span for span in spans if span.conductors):
        for tower, (end, next_to) in zip(span.towers, ((0, 1), (-1, -2)), strict=True):
            ends = np.array([conductor.curve(1.0)[[next_to, end]] for conductor in span.conductors])
            steps = ends[:, 0] - ends[:, 1]
            outward[tower].append(np.median(steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0))
            highest[tower] = max(highest[tower], ends[:, 1, 2].max())
            tallest[tower] = max([tallest[tower], *(one.height_m for one in span.towers if one)])

    def is_idle(tower: Tower, structure: Structure) -> bool:
        if structure.seen and not structure.is_plain and MOST_UNLIKE * tower.height_m < tallest[tower]:
            return True
        if len(ways := outward[tower]) == 1:
            return highest[tower] - structure.top > max(_HELD_M / 2, _UNSEEN_SHARE * tower.height_m)
        return (
            len(ways) == 2 and bool(np.linalg.norm(sum(ways)) < LEAST_KINK) and structure.may_be_false(highest[tower])
        )

    return {number for number, tower in towers.items() if is_idle(tower, structures.all[number])}


def _mean_heading(drafts: list[Draft]) -> np.ndarray:
    """Square to a tower's arms, which halve the angle by which the line turns there."""
    total = sum(draft.heading * np.sign(draft.heading @ drafts[0].heading + 1e-9) for draft in drafts[:2])
    return total / np.linalg.norm(total)


def _span(name: str, draft: Draft, towers: Towers, hits: Hits) -> Span:
    start, end = (None if support is None else towers[support] for support in draft.supports)
    if start and end and not draft.traces:
        return Span(name, (start, end), np.array([start.position[:2], end.position[:2]]), ())
    seen, heading = np.concatenate([trace.outline for trace in draft.traces])[:, :2], draft.heading
    along, left = seen @ heading, np.array([-heading[1], heading[0]])
    centre_line = left * ((seen @ left).min() + (seen @ left).max()) / 2
    open_ends = centre_line + np.outer([along.min() - RUN_ON_M, along.max() + RUN_ON_M], heading)
    planes = [
        (tower.position[:2], tower.outline.heading) if tower else (place, heading)
        for place, tower in zip(open_ends, (start, end), strict=True)
    ]
    ends = centre_line + np.outer([place @ heading for place, _ in planes], heading)
    return asserted(Span(name, (start, end), ends, conductors(draft.traces, heading, planes, hits)), hits)
