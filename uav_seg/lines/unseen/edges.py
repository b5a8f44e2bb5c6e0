"""Where wires may hang just past the survey's edge."""

from collections.abc import Iterator, Sequence

import numpy as np

from uav_seg.lines.groups import near, rows_of, touching
from uav_seg.lines.land import Land
from uav_seg.lines.measured.spans import RUN_ON_M
from uav_seg.lines.model import LEAST_PYLON_M, Outline, Sector, Span, longest_span_m
from uav_seg.lines.unseen.implied import line_height_m

_WIDTH_SHARE = 0.6  # of a line's height: how far it may reach past the part of it that was seen
_SHARPEST_TURN = np.radians(60.0)
_TOWER_M, _LEAST_RETURNS = 20.0, 3  # so many returns so close together may be the tips of a tower's arms
_ANY_WAY = np.array([1.0, 0.0])


def cut_lines(spans: Sequence[Span], doubtful: Sequence[Outline], loose: np.ndarray, land: Land) -> Iterator[Sector]:
    """`loose` is (N, 3): returns from wires that no conductor explains."""
    for span in spans:
        height, whole = line_height_m(span, land), [bool(t and t.outline.is_whole) for t in span.towers]
        if span.ceiling and not any(whole):  # only a support with land on both sides shows how wide its line is
            for place, half_width in zip(span.ceiling.xy, span.ceiling.half_width_m, strict=True):
                yield Sector(place, half_width + _WIDTH_SHARE * height, _ANY_WAY, np.pi)
        for place, way, is_whole in zip(span.ends, (-span.heading, span.heading), whole, strict=True):
            if not is_whole and height > LEAST_PYLON_M:  # it may turn there, and run along the edge
                yield Sector(place - RUN_ON_M * way, longest_span_m(height), way, _SHARPEST_TURN)
    for outline in doubtful:
        if outline.height_m > LEAST_PYLON_M and not outline.is_whole:
            yield Sector(outline.foot[:2], longest_span_m(outline.height_m), _ANY_WAY, np.pi)
    heights = loose[:, 2] - land.ground(loose[:, :2])
    ends = np.reshape([span.ends for span in spans], (-1, 2))
    high = np.flatnonzero((heights > LEAST_PYLON_M) & ~near(loose[:, :2], ends, 2 * _TOWER_M))
    for rows in (high[own] for own in rows_of(touching(loose[high] * (1, 1, 0), _TOWER_M / 2))):
        place = loose[rows, :2].mean(axis=0)
        if (
            len(rows) >= _LEAST_RETURNS
            and np.ptp(loose[rows, :2], axis=0).max() < _TOWER_M
            and land.ends_near(place, 0)
        ):
            yield Sector(place, longest_span_m(heights[rows].max()), _ANY_WAY, np.pi)
