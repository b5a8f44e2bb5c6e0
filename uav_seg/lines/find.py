"""From labelled points to the model of their lines: what was measured, then all that it leaves in doubt."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from uav_seg.lines.groups import tree_of
from uav_seg.lines.land import Land, land_cells
from uav_seg.lines.measured.hits import HIT, STEEL, Hits, relabel_rows_of_steel, steel, wire_hits
from uav_seg.lines.measured.links import wireless
from uav_seg.lines.measured.span_grouping import LEAST_SPAN_M, Draft, in_order
from uav_seg.lines.measured.spans import Towers, assembled, measured_spans
from uav_seg.lines.measured.structures import Structure, Structures
from uav_seg.lines.measured.supports import measure
from uav_seg.lines.measured.tracing import strung
from uav_seg.lines.model import LEAST_PYLON_M, TALLEST_POLE_M, Envelope, Lines, Outline, Span, Tower
from uav_seg.lines.store import PointStore, Progress, inside, on_cores
from uav_seg.lines.unseen.edges import cut_lines
from uav_seg.lines.unseen.implied import line_height_m, with_implied
from uav_seg.lines.unseen.loose import Loose
from uav_seg.lines.unseen.onward import Onward
from uav_seg.lines.unseen.stays import REACH_SHARE, stays
from uav_seg.lines.unseen.untraced import along_row

_CONTEXT_M = 16.0
_LEAST_BLOCK_POINTS = 4
_LESSER_SHARE = 0.7  # beside a line, what holds no wire and is so much lower than its towers is likelier two conifers


@dataclass(frozen=True)
class _Supports:
    towers: list[Tower]  # that a report asserts
    doubtful: list[Outline]
    doubtful_spans: list[Span]
    leading_on: dict[Tower, Structure]  # those from which a line may go on


def lines_in(store: PointStore, progress: Progress = lambda *_: None) -> Lines:
    """Only the returns from wires and towers, and a coarse plan of the land, are held in memory all at once."""
    hits, structures, land = _gathered(store, progress)
    rows = strung(hits)
    drafts, spans, towers, structures = measured_spans(hits, rows, structures)
    loose = Loose(hits, rows, spans)

    structures = Structures([s if n in towers else s.with_arms_among(loose.arms) for n, s in enumerate(structures.all)])
    sure, possible = wireless(drafts, structures)
    if sure:
        spans, towers = assembled(hits, in_order(drafts + sure), structures)
    supports = _supports(towers, structures, possible, any_measured=bool(drafts))

    spans, doubtful_spans = (_with_implied(own, spans, loose, land) for own in (spans, supports.doubtful_spans))
    tops = np.reshape([(*outline.foot[:2], outline.top) for outline in supports.doubtful], (-1, 3))
    further = Onward(land, np.vstack([tops, loose.labelled]))
    # A doubtful link between towers may be the wrong one, so their lines may also go elsewhere.
    of_poles = [span for span in doubtful_spans if line_height_m(span, land) < TALLEST_POLE_M]
    going_on = list(further.of_lines(spans + of_poles, supports.leading_on))
    onward = [
        one for one in going_on if supports.towers and land.covers(one.xy).mean() * one.length_m > 1.5 * LEAST_SPAN_M
    ]

    maybe: list[Envelope] = [one for one in going_on if one not in onward]
    maybe += filter(None, (span.ceiling for span in doubtful_spans))
    for outline in (*(tower.outline for tower in supports.towers if tower.seen), *supports.doubtful):
        maybe += stays(outline, loose.around(outline.foot[:2], REACH_SHARE * outline.height_m))
    untraced = loose.untraced(supports.towers)
    groups = [group[~loose.is_stray[group]] for group in untraced]
    clutter = tree_of(hits.xyz[np.concatenate([np.empty(0, int), *groups]), :2])
    for own in groups:
        for envelope, height, is_sparse in along_row(hits.xyz[own], hits.heights[own], tops, clutter):
            maybe += [envelope] * is_sparse + [further.past([envelope], end, height) for end in (0, 1)]
    return Lines(
        towers=tuple(supports.towers),
        spans=tuple(spans),
        untraced=tuple(hits.xyz[group] for group in untraced),
        onward=tuple(onward),
        possible=tuple(maybe),
        doubtful_wires=loose.wires,
        doubtful_supports=tuple(supports.doubtful),
        strays=hits.xyz[loose.is_stray],
        cut=tuple(cut_lines(spans, supports.doubtful, loose.labelled, land)),
    )


def _gathered(store: PointStore, progress: Progress) -> tuple[Hits, Structures, Land]:
    def in_block(box: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        patch = store.within(box, _CONTEXT_M)
        relabel_rows_of_steel(patch)
        hits, parts, cells = wire_hits(patch), steel(patch), land_cells(patch)
        return hits[inside(hits["xyz"], box)], parts[inside(parts["xyz"], box)], cells[inside(cells, box)]

    found = on_cores(in_block, store.blocks(_LEAST_BLOCK_POINTS), progress, "Finding wires")
    nothing = np.empty(0, HIT), np.empty(0, STEEL), np.empty((0, 3))
    hits, parts, cells = map(np.concatenate, zip(nothing, *found, strict=True))
    structures = Structures.among(parts, land := Land(cells))
    plan, is_fitting = tree_of(hits["xyz"][:, :2]), np.zeros(len(hits), bool)
    for pylon in (structure for structure in structures.all if structure.is_pylon):
        rows = plan.query_ball_point(pylon.centre, pylon.height_m / 2)
        is_fitting[rows] |= pylon.in_fittings(hits["xyz"][rows])
    return Hits.of(hits[~is_fitting]), structures, land


def _supports(of_spans: Towers, structures: Structures, links: list[Draft], any_measured: bool) -> _Supports:
    """Adds those that are in no span: a pylon is a tower by its shape alone, and the rest are doubtful."""
    towers: Towers = dict(of_spans)
    others: Towers = {}
    linked = {number: way for link in links for number, way in link.held_ends}
    least_m = _LESSER_SHARE * max((tower.height_m for tower in towers.values()), default=0.0)
    for number, shape in enumerate(structures.all):
        if number not in towers and shape.is_plain:
            heading = linked.get(number, np.array([1.0, 0.0])) if shape.heading is None else shape.heading
            is_tower = shape.is_pylon and shape.is_sure and shape.height_m > least_m
            (towers if is_tower else others)[number] = measure(shape, f"T{len(towers) + 1}", heading, np.empty((0, 3)))
    every = towers | others
    pairs = [(every[one], every[other]) for (one, _), (other, _) in (link.held_ends for link in links)]
    # Where wires return at all, a doubtful shape that holds none is a tree, unless it is in a row of poles.
    poles = [n for n in others if n in linked and structures.all[n].is_slim and others[n].height_m < LEAST_PYLON_M]
    unsure = poles if any_measured else [n for n in others if n in linked or structures.all[n].is_pylon]
    return _Supports(
        towers=list(towers.values()),
        doubtful=[tower.outline for tower in others.values()],
        doubtful_spans=[Span("", pair, np.array([tower.position[:2] for tower in pair]), ()) for pair in pairs],
        leading_on={every[number]: structures.all[number] for number in (*towers, *unsure)},
    )


def _with_implied(spans: list[Span], asserted: list[Span], loose: Loose, land: Land) -> list[Span]:
    at: dict[Tower | None, list[Span]] = defaultdict(list)
    for span in asserted:
        for tower in filter(None, span.towers):
            at[tower].append(span)
    completed = []
    for span in spans:
        rows = loose.rows_around(span.ends.mean(axis=0), span.length_m / 2 + 2 * _CONTEXT_M)
        neighbours = [other for tower in span.towers for other in at[tower] if other is not span]
        whole, belongs = with_implied(span, neighbours, loose.xyz[rows], land)
        loose.is_stray[rows[belongs]] = True
        completed.append(whole)
    return completed
