"""Spans that no wire shows: a line runs on to the next support ahead, and between supports that face each other."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from uav_seg.lines.measured.hits import Hits
from uav_seg.lines.measured.span_grouping import LEAST_SPAN_M, Draft
from uav_seg.lines.measured.structures import Structure, Structures
from uav_seg.lines.model import TALLEST_POLE_M, longest_span_m, offsets_from

_MOST_HALF_TURN = np.radians(35.0)  # between a span and the square to its support's arms
_STRAIGHT = np.radians(6.0)
_LEAST_TURN_COSINE = 0.3  # two spans leave a support more nearly opposite than this
_LEAST_POLE_M = 6.0
MOST_UNLIKE = 2.0  # the heights of neighbouring supports, as a ratio
_RIVAL = 1.6  # a link that costs less than so many times the best may be the true one


def close_open_ends(drafts: list[Draft], structures: Structures, hits: Hits) -> list[Draft]:
    """Gives each open end the nearest support ahead of it, and merges the drafts that then share both."""
    merged: dict[object, Draft] = {}
    of_line = {support for draft in drafts for support, _ in draft.held_ends}
    for draft in drafts:
        rows = np.concatenate([trace.rows for trace in draft.traces])
        origin = hits.xyz[rows[0], :2]
        along, right = offsets_from(origin, draft.heading, hits.xyz[rows])
        height = float(np.median(np.minimum(hits.heights[rows], 2 * TALLEST_POLE_M)))
        for end, way in enumerate((-1, 1)):
            last = origin + draft.heading * (along.max() if end else along.min())
            ahead = []
            for number in structures.centres.query_ball_point(last, longest_span_m(2 * height)):
                structure = structures.all[number]
                distance, aside = np.ravel(offsets_from(last, draft.heading, structure.centre[None])) * (way, 1)
                room = 3.0 + 0.15 * structure.height_m + 0.01 * distance
                is_support = number in of_line or structure.heading is not None
                is_support |= structure.is_plain and (structure.is_slim or structure.height_m > 1.3 * height)
                in_reach = 0 < distance < longest_span_m(structure.height_m) and structure.height_m > 0.8 * height
                if is_support and in_reach and right.min() - room < aside < right.max() + room:
                    ahead.append((distance, number))
            if draft.supports[end] is None and ahead and min(ahead)[1] not in draft.supports:
                draft.supports[end] = min(ahead)[1]
        key = draft if None in draft.supports else frozenset(draft.supports)
        if merged.setdefault(key, draft) is not draft:
            merged[key].traces += draft.traces
    return list(merged.values())


def wireless(drafts: list[Draft], structures: Structures) -> tuple[list[Draft], list[Draft]]:
    """The spans between supports that are sure enough to report, and those that a flight must allow for."""
    leaving: dict[int, list[tuple[np.ndarray, float]]] = defaultdict(list)  # each span's direction, and its cost
    for draft in drafts:
        for support, way in draft.held_ends:
            leaving[support].append((way, 0.0))
    of_line = set(leaving)
    sure: list[Draft] = []
    possible: list[Draft] = []
    for cost, link in sorted(_candidates(structures, leaving), key=lambda candidate: candidate[0]):
        rivals = [own for n, out in link.held_ends for way, own in leaving[n] if way @ out > -_LEAST_TURN_COSINE]
        if not rivals:
            is_sure = all(n in of_line or structures.all[n].is_sure for n, _ in link.held_ends)
            (sure if is_sure else possible).append(link)
            for support, way in link.held_ends:
                leaving[support].append((way, cost))
        elif cost < _RIVAL * min(rivals):
            possible.append(link)
    return sure, possible


def _candidates(
    structures: Structures, leaving: dict[int, list[tuple[np.ndarray, float]]]
) -> Iterator[tuple[float, Draft]]:
    """Pairs of like supports that could hold a span. A short one that needs no turn costs least."""
    may_hold = {n for n, s in enumerate(structures.all) if n in leaving or (s.is_plain and s.height_m > _LEAST_POLE_M)}
    for one in sorted(may_hold):
        first = structures.all[one]
        for other in structures.centres.query_ball_point(first.centre, longest_span_m(first.height_m)):
            second = structures.all[other]
            length, heights = float(np.hypot(*(second.centre - first.centre))), (first.height_m, second.height_m)
            is_like = other > one and other in may_hold and max(heights) < MOST_UNLIKE * min(heights)
            if is_like and LEAST_SPAN_M < length < longest_span_m(min(heights)):
                link = Draft([], [one, other], (second.centre - first.centre) / length, length)
                turns = [_half_turn(structures.all[n], way, leaving.get(n)) for n, way in link.held_ends]
                known = [turn for turn in turns if turn is not None]
                if max(known) < _MOST_HALF_TURN if known else _in_a_row(first, second, structures, may_hold):
                    yield length * (1 + (sum(known) / _STRAIGHT + 2 - len(known)) / 2), link


def _half_turn(structure: Structure, way: np.ndarray, leaving: list[tuple[np.ndarray, float]] | None) -> float | None:
    """How far a span that leaves a support this way is from what its arms, or else its other span, suggest."""
    if structure.heading is not None:
        return float(np.arccos(min(abs(structure.heading @ way), 1.0)))
    return float(np.arccos(np.clip(-leaving[0][0] @ way, -1, 1))) / 2 if leaving else None


def _in_a_row(first: Structure, second: Structure, structures: Structures, may_hold: set[int]) -> bool:
    """Whether two bare poles or masts have a third in line with them, about as far on."""
    step = second.centre - first.centre
    length = float(np.hypot(*step))
    if not all(one.is_slim or one.height_m > TALLEST_POLE_M for one in (first, second)):
        return False
    for origin, way in ((second.centre, step / length), (first.centre, -step / length)):
        others = [n for n in structures.centres.query_ball_point(origin + way * length, length / 2) if n in may_hold]
        along, right = offsets_from(origin, way, structures.centres.data[others])
        if (np.abs(right) < _STRAIGHT / 2 * along).any():
            return True
    return False
