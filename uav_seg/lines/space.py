"""The space that a line takes, as boxes: its measured wires, all that is implied, and the hulls of its supports."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numba import njit

from uav_seg.lines.model import Envelope, Lines, Outline, Span, offsets_from

Boxes = np.ndarray  # (B, 2, 3): low and high corners

_WIRE_STEP_M = 0.5
# A space is filled with thin upright columns, and their margins close the gaps between them.
WIDEST_GAP_M, _GAP_SHARE = 2.0, 0.4  # of the margin
_MOST_ACROSS = 24  # a wider envelope gets stouter columns
_OVERLAP_M = 2.0  # past the ends of a span: at a bend, its outer wires are longer than its centre line


def measured_boxes(lines: Lines) -> Boxes:
    """A chain along each fitted wire, asserted or not."""
    curves = [(one.curve(_WIRE_STEP_M), one.radius_m) for one in lines.conductors]
    for wire in lines.doubtful_wires:
        curves.append(
            (wire.at(np.linspace(wire.first, wire.last, int((wire.last - wire.first) / _WIRE_STEP_M) + 2)), 0)
        )
    chains = [np.stack([np.minimum(c[:-1], c[1:]) - r, np.maximum(c[:-1], c[1:]) + r], axis=1) for c, r in curves]
    return _joined([*chains, np.stack([lines.strays] * 2, axis=1)])


def implied_boxes(lines: Lines, margin_m: float, to_the_tops: bool = False) -> Boxes:
    """Between the wires of each span, and wherever an unseen one may be. `to_the_tops` closes each to its ceiling."""
    sections: list[Sequence[Envelope]] = [[envelope] for envelope in (*lines.onward, *lines.possible)]
    for span in lines.spans:
        sections.append([*span.implied, *span.doubt, *filter(None, [span.ceiling] * to_the_tops)])
        sections += ([head] for head in _fittings(span))
    return _joined([_swept(section, margin_m) for section in sections if section])


def hull_boxes(lines: Lines, margin_m: float) -> Boxes:
    """Each support is solid down to the ground, whatever its legs were labelled."""
    outlines = *(tower.outline for tower in lines.towers), *lines.doubtful_supports
    return _joined([_hull(outline, margin_m) for outline in outlines])


def _joined(parts: list[Boxes]) -> Boxes:
    return np.concatenate([np.empty((0, 2, 3)), *parts])


def _fittings(span: Span) -> Iterator[Envelope]:
    """Strings and jumpers are live too, and often pass for steel."""
    for end, tower in enumerate(span.towers):
        if tower and (section := [*span.implied, *span.doubt]):
            outline, string = tower.outline, tower.outline.string_m
            right = np.append(
                span.offsets(np.array([one.xy[-end] for one in section]))[1], span.offsets(outline.arms)[1]
            )
            bottom, top = min(one.bottom[-end] for one in section) - string, max(one.top[-end] for one in section)
            xy = span.places(end * span.length_m + np.array([-string, string]), (right.min() + right.max()) / 2)
            yield Envelope(xy, *(np.full(2, value) for value in (np.ptp(right) / 2, bottom, top)))


def _swept(section: Sequence[Envelope], margin_m: float) -> Boxes:
    """Upright columns that fill the convex hull of envelopes that run side by side."""
    origin, heading = section[0].xy[0], section[0].heading
    gap = _gap_m(margin_m)
    step = max(gap, 2 * max(one.half_width_m.max() for one in section) / _MOST_ACROSS)
    if step > gap and len(section) == 1 and len(section[0].xy) > 4:  # a fan is narrow where it starts
        (one,), half = section, len(section[0].xy) // 2
        parts = (replace(one, **{k: v[own] for k, v in vars(one).items()}) for own in (np.s_[: half + 1], np.s_[half:]))
        if one.half_width_m[0] < one.half_width_m[-1] / 2:
            return _joined([_swept([part], margin_m) for part in parts])
    length = section[0].length_m
    stations = np.linspace(-_OVERLAP_M, length + _OVERLAP_M, int((length + 2 * _OVERLAP_M) / step) + 2)
    sides = []
    for one in section:
        along, right = offsets_from(origin, heading, one.xy)
        for side in (-1, 1):
            sides.append(
                [np.interp(stations, along, v) for v in (right + side * one.half_width_m, one.bottom, one.top)]
            )
    row, right, bottom, top = _columns(np.ascontiguousarray(np.transpose(sides, (2, 0, 1))), step).T
    xy = origin + np.outer(stations[row.astype(int)], heading) + np.outer(right, (heading[1], -heading[0]))
    return _boxes(xy, 0.7 * (step - gap), bottom, top, margin_m)


@njit(cache=True, nogil=True)
def _columns(sides: np.ndarray, step: float) -> np.ndarray:
    """Rows of station, right, bottom and top, from (stations, sides, 3) upright strokes: right, bottom and top."""
    columns = [(0.0, 0.0, 0.0, 0.0) for _ in range(0)]
    for station in range(len(sides)):
        own = sides[station]
        left, width = own[:, 0].min(), own[:, 0].max() - own[:, 0].min()
        count = int(np.ceil(width / step))
        for column in range(count + 1):
            right, bottom, top = min(left + width * column / max(count, 1), own[:, 0].max()), np.inf, -np.inf
            for i in range(len(own)):
                for j in range(len(own) if own[i, 0] <= right else 0):
                    if own[j, 0] >= right:
                        share = (right - own[i, 0]) / max(own[j, 0] - own[i, 0], 1e-9)
                        bottom = min(bottom, own[i, 1] + share * (own[j, 1] - own[i, 1]))
                        top = max(top, own[i, 2] + share * (own[j, 2] - own[i, 2]))
            columns.append((float(station), right, bottom, top))
    return np.array(columns)


def _hull(outline: Outline, margin_m: float) -> Boxes:
    """As wide at each height as anything over it, and at least as a tapered body of its height."""
    (along, right), z = outline.offsets(outline.xyz), outline.xyz[:, 2] + outline.doubt_m
    foot, pad = outline.foot[2], min(outline.doubt_m / 2, 0.08 * outline.height_m)
    levels = np.linspace(foot, outline.top, 16)
    body = outline.half_width_m(levels)
    grids, tops = [], []
    for out in (along, right):
        reach, heights = np.concatenate([out - pad, out + pad, body, -body]), np.concatenate([z, z, levels, levels])
        grid = np.linspace(reach.min(), reach.max(), int(np.ptp(reach) / _gap_m(margin_m)) + 2)
        grids.append(grid)
        beyond = reach * np.sign(grid)[:, None] >= np.abs(grid)[:, None] - _gap_m(margin_m)
        tops.append(np.where(beyond, heights, foot).max(axis=1))
    along, right = (grid.ravel() for grid in np.meshgrid(*grids, indexing="ij"))
    xy = (
        outline.foot[:2] + np.outer(along, outline.heading) + np.outer(right, (outline.heading[1], -outline.heading[0]))
    )
    bottom = np.full(len(xy), foot - 0.3 * outline.height_m)
    return _boxes(xy, 0.0, bottom, np.minimum.outer(*tops).ravel(), margin_m)


def _gap_m(margin_m: float) -> float:
    return min(_GAP_SHARE * margin_m, WIDEST_GAP_M)


def _boxes(xy: np.ndarray, half_side: float, bottom: np.ndarray, top: np.ndarray, margin_m: float) -> Boxes:
    """Each is larger by as much as a margin dips between four of them."""
    dip = margin_m - np.sqrt(margin_m**2 - _gap_m(margin_m) ** 2 / 2)
    return np.stack(
        [np.column_stack([xy - half_side, bottom]) - dip, np.column_stack([xy + half_side, top]) + dip], axis=1
    )
