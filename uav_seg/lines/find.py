"""From labelled points to the model of their lines."""

import numpy as np

from uav_seg.lines.catenary import Wire
from uav_seg.lines.groups import near, tree_of
from uav_seg.lines.hits import HIT, STEEL, Hits, steel, wire_hits
from uav_seg.lines.implied import line_height_m, with_implied
from uav_seg.lines.land import Land, land_cells
from uav_seg.lines.links import wireless
from uav_seg.lines.model import TALLEST_POLE_M, Lines, Outline, Span, longest_span_m
from uav_seg.lines.onward import Onward
from uav_seg.lines.span_grouping import LEAST_SPAN_M, in_order
from uav_seg.lines.spans import assembled, measured_spans
from uav_seg.lines.store import PointStore, Progress, inside, on_cores
from uav_seg.lines.structures import Structures
from uav_seg.lines.supports import measure
from uav_seg.lines.traces import Trace
from uav_seg.lines.tracing import strung
from uav_seg.lines.untraced import along_row, untraced_rows

_CONTEXT_M = 16.0
_LEAST_BLOCK_POINTS = 4
_ON_WIRE_M = 1.5
_STAYS_SHARE = 0.6  # of a support's height: how far from it its stays reach
_LONGEST_ARM_M = 8.0  # of a pole
_WIDTH_SHARE = 0.6  # of a line's height: how far it may reach past the part of it that was seen


def lines_in(store: PointStore, progress: Progress = lambda *_: None) -> Lines:
    """Only the returns from wires and towers, and a coarse plan of the land, are held in memory all at once."""

    def in_block(box: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        patch = store.within(box, _CONTEXT_M)
        hits, parts, cells = wire_hits(patch), steel(patch), land_cells(patch)
        return hits[inside(hits["xyz"], box)], parts[inside(parts["xyz"], box)], cells[inside(cells, box)]

    found = on_cores(in_block, store.blocks(_LEAST_BLOCK_POINTS), progress, "Finding wires")
    nothing = np.empty(0, HIT), np.empty(0, STEEL), np.empty((0, 3))
    hits, parts, cells = map(np.concatenate, zip(nothing, *found, strict=True))
    land = Land(cells)
    structures, plan = Structures.among(parts, land), tree_of(hits["xyz"][:, :2])
    is_fitting = np.zeros(len(hits), bool)
    for structure in structures.all:
        rows = plan.query_ball_point(structure.centre, structure.height_m / 2 if structure.is_pylon else 0.0)
        is_fitting[rows] |= structure.in_fittings(hits["xyz"][rows])
    return _modelled(Hits.of(hits[~is_fitting]), structures, land)


def _modelled(hits: Hits, structures: Structures, land: Land) -> Lines:
    # What was measured.
    traces = strung(hits)
    drafts, spans, towers, structures = measured_spans(hits, traces, structures)
    curves = np.concatenate([hits.xyz[:0], *(one.curve(1.0) for span in spans for one in span.conductors)])
    is_loose = ~near(hits.xyz, curves, _ON_WIRE_M)
    in_a_row = np.isin(
        np.arange(len(is_loose)), np.concatenate([[], *(t.rows for t in traces if t.length_m > _LONGEST_ARM_M)])
    )

    # The supports that hold no measured wire, and the spans between them.
    arms = tree_of(hits.xyz[is_loose & hits.labelled & ~in_a_row])
    structures = Structures([s if n in towers else s.with_arms_among(arms) for n, s in enumerate(structures.all)])
    sure, possible = wireless(drafts, structures)
    if sure:
        spans, towers = assembled(hits, in_order(drafts + sure), structures)
    linked = {number: way for link in possible for number, way in link.held_ends}
    others = {}
    for number, shape in enumerate(structures.all):
        if number not in towers and shape.is_plain:
            heading = linked.get(number, np.array([1.0, 0.0])) if shape.heading is None else shape.heading
            tower = measure(shape, f"T{len(towers) + 1}", heading, np.empty((0, 3)))
            (towers if shape.is_pylon and shape.is_sure else others)[number] = tower
    outlines = [tower.outline for tower in others.values()]

    # What each span leaves in doubt.
    loose, is_stray = np.flatnonzero(is_loose & hits.in_open_air), np.zeros(len(is_loose), bool)
    plan, at = tree_of(hits.xyz[loose, :2]), {tower: [] for tower in towers.values()}  # type: ignore[var-annotated]
    for span in spans:
        for tower in filter(None, span.towers):
            at[tower].append(span)

    def completed(span: Span) -> Span:
        rows = loose[plan.query_ball_point(span.ends.mean(axis=0), span.length_m / 2 + 2 * _CONTEXT_M)]
        neighbours = [other for tower in span.towers for other in at.get(tower, ()) if other is not span]
        span, belongs = with_implied(span, neighbours, hits.xyz[rows], land)
        is_stray[rows[belongs]] = True
        return span

    spans = [completed(span) for span in spans]
    every = towers | others
    pairs = [(every[one], every[other]) for (one, _), (other, _) in (link.held_ends for link in possible)]
    unsure = [completed(Span("", pair, np.array([tower.position[:2] for tower in pair]), ())) for pair in pairs]
    # Where wires return at all, a doubtful shape that holds none is a tree.
    doubted = [] if len(curves) else [n for n in others if n in linked or structures.all[n].is_pylon]
    shapes = {every[n]: structures.all[n] for n in (*towers, *doubted)}
    tops = np.reshape([(*outline.foot[:2], outline.top) for outline in outlines], (-1, 3))
    further = Onward(land, np.vstack([tops, hits.xyz[loose[hits.labelled[loose]]]]))
    # A doubtful link between towers may be the wrong one, so their lines may also go elsewhere.
    of_poles = [span for span, pair in zip(unsure, pairs, strict=True) if pair[0].height_m < TALLEST_POLE_M]
    onward, maybe = [], [span.ceiling for span in unsure]
    for envelope in further.of_lines(spans + of_poles, shapes):
        is_named = towers and land.covers(envelope.xy).mean() * envelope.length_m > 1.5 * LEAST_SPAN_M
        (onward if is_named else maybe).append(envelope)

    # What no span explains.
    unexplained = loose[(hits.labelled | in_a_row)[loose]]
    for tower in towers.values():
        unexplained = unexplained[
            ~near(hits.xyz[unexplained, :2], tower.position[None, :2], _STAYS_SHARE * tower.height_m)
        ]
    untraced = [unexplained[own] for own in untraced_rows(hits.xyz[unexplained])]
    for rows in (own[~is_stray[own]] for own in untraced):
        for envelope, height in along_row(hits.xyz[rows], hits.heights[rows]):
            maybe += [envelope, *(further.past([envelope], end, height) for end in (0, 1))]
    return Lines(
        towers=tuple(towers.values()),
        spans=tuple(spans),
        untraced=tuple(hits.xyz[rows] for rows in untraced),
        onward=tuple(onward),
        possible=tuple(filter(None, maybe)),
        doubtful_wires=tuple(_run_on(trace, hits) for trace in traces if is_loose[trace.rows].mean() > 0.2),
        doubtful_supports=tuple(outlines),
        strays=hits.xyz[is_stray],
        cut=_cut_by_the_edge(spans, outlines, land),
    )


def _run_on(trace: Trace, hits: Hits) -> Wire:
    """A wire does not end at its last return."""
    gap = min(float(np.quantile(np.diff(np.sort(trace.wire.stations(hits.xyz[trace.rows]))), 0.9)), 10.0)
    return trace.wire._replace(first=trace.wire.first - gap, last=trace.wire.last + gap)


def _cut_by_the_edge(spans: list[Span], others: list[Outline], land: Land) -> np.ndarray:
    """Only a support with land on both sides shows how wide its line is."""
    discs = [
        (*one.foot[:2], longest_span_m(one.height_m))
        for one in others
        if one.height_m > TALLEST_POLE_M and not one.is_whole
    ]
    for span in spans:
        if span.ceiling and not any(t and t.outline.is_whole for t in span.towers):
            reach = span.ceiling.half_width_m + _WIDTH_SHARE * line_height_m(span, land)
            discs += np.column_stack([span.ceiling.xy, reach]).tolist()
    return np.reshape(discs, (-1, 3))
