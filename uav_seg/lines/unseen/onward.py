"""Where a line may go on unseen: past its last support or its last return, as far as the survey's edge."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from uav_seg.lines.groups import tree_of
from uav_seg.lines.land import Land
from uav_seg.lines.measured.spans import RUN_ON_M
from uav_seg.lines.measured.structures import Structure
from uav_seg.lines.model import TALLEST_POLE_M, Envelope, Span, Tower, longest_span_m, offsets_from, to_the_right
from uav_seg.lines.unseen.implied import line_height_m

_PAST_THE_EDGE_M = 12.0
_STEP_M = 5.0
# How fast the doubt of a line's direction widens it: along measured wires, and where it may turn by any usual angle.
_STRAIGHT, _POLES_TURN, _TOWERS_TURN = 0.035, 0.15, 0.47
_TALLER = 1.35  # the next support, than this one
_UNSEEN_SLOPE = 0.06  # of the land past the edge
_ACROSS_ITS_ARMS = np.cos(np.radians(40.0))  # a span that is further from square to them is another line's
_LEAST_SIGNS = 6
_STEEPEST = 0.35  # of a chord, more than the wires' own slope or the land's


@dataclass(frozen=True)
class _Start:
    """The cross-section that a line leaves from."""

    xy: np.ndarray  # (2,)
    heading: np.ndarray  # (2,)
    half_width_m: float
    bottom: float
    top: float
    slope: float  # of its steepest wire
    height_m: float  # of the line's supports


class Onward:
    """`signs` are (N, 3) places that such a line would have to reach: loose returns, and doubtful supports' tops."""

    def __init__(self, land: Land, signs: np.ndarray) -> None:
        self._land, self._signs, self._plan = land, signs, tree_of(signs[:, :2])

    def of_lines(self, spans: Sequence[Span], shapes: dict[Tower, Structure]) -> Iterator[Envelope]:
        """From each open end, and from each of these supports that has no span on one side."""
        leaving: dict[Tower, list[tuple[Span, np.ndarray]]] = defaultdict(list)
        for span in spans:
            for end, (tower, way) in enumerate(zip(span.towers, (span.heading, -span.heading), strict=True)):
                if tower:
                    leaving[tower].append((span, way))
                else:
                    yield self.past([*span.implied, *span.doubt], end, line_height_m(span, self._land))
        for tower, shape in shapes.items():
            reach, own = longest_span_m(tower.height_m), leaving[tower]
            square = tower.outline.heading if shape.heading is None else shape.heading
            if not own or (shape.is_pylon and all(abs(way @ square) < _ACROSS_ITS_ARMS for _, way in own)):
                for way in (square, -square):
                    yield self._from(tower, way, _TOWERS_TURN + _heading_doubt(shape), reach)
            if own and all(way @ own[0][1] > 0.7 for _, way in own):
                span, back = own[0]
                reach = min(reach, 2.5 * span.length_m) if span.complete else reach
                way, spread = (-back, _STRAIGHT) if self._runs_on(span, tower, -back) else _next_heading(-back, shape)
                yield self._from(tower, way, spread, reach)

    def _runs_on(self, span: Span, tower: Tower, heading: np.ndarray) -> bool:
        """Whether loose returns well past a support show that its line goes straight on."""
        signs = self._signs[self._plan.query_ball_point(tower.position[:2], longest_span_m(tower.height_m))]
        along, right = offsets_from(tower.position[:2], heading, signs)
        half_width = np.abs(tower.outline.offsets(tower.outline.xyz)[1]).max() + 1.0
        is_high = signs[:, 2] - np.nan_to_num(self._land.ground(signs[:, :2])) > tower.height_m / 4
        return bool(
            span.conductors
            and np.sum(is_high & (along > 4 * half_width) & (np.abs(right) < half_width)) >= _LEAST_SIGNS
        )

    def past(self, section: Sequence[Envelope], end: int, height_m: float) -> Envelope:
        """On from the start (0) or the end (1) of envelopes that run side by side."""
        row, before, heading = -end, 1 - 3 * end, (2 * end - 1) * section[0].heading
        right = offsets_from(section[0].xy[row], heading, np.array([one.xy[row] for one in section]))[1]
        widths = np.array([one.half_width_m[row] for one in section])
        left, right = (right - widths).min(), (right + widths).max()
        xy = section[0].xy[row] + (left + right) / 2 * to_the_right(heading)
        slope = max((one.top[row] - one.top[before]) / np.hypot(*(one.xy[row] - one.xy[before])) for one in section)
        bottom, top = min(one.bottom[row] for one in section), max(one.top[row] for one in section)
        if self._land.covers(xy + _PAST_THE_EDGE_M * heading):  # then a support may stand at the last return
            xy, bottom = xy - RUN_ON_M * heading, -np.inf
        start = _Start(xy, heading, (right - left) / 2, bottom, top, slope, height_m)
        return self._envelope(start, _STRAIGHT, longest_span_m(height_m))

    def _from(self, tower: Tower, heading: np.ndarray, spread: float, reach_m: float) -> Envelope:
        outline = tower.outline
        half_width = np.abs(outline.offsets(outline.xyz)[1]).max() + outline.doubt_m / 2
        start = _Start(outline.foot[:2], heading, half_width, -np.inf, outline.top, 0.0, outline.top - outline.foot[2])
        return self._envelope(start, spread, reach_m)

    def _envelope(self, start: _Start, spread: float, reach_m: float) -> Envelope:
        """No wire is over the chord to the next support, wherever that stands. Any may sag to near the ground."""
        widths = start.half_width_m + np.array([0, spread * reach_m])
        length = self._land.extent(start.xy, start.heading, reach_m, widths) + _PAST_THE_EDGE_M
        stations = np.linspace(0, length, int(length / _STEP_M) + 2)
        xy, half_width = start.xy + np.outer(stations, start.heading), start.half_width_m + spread * stations
        across = np.outer(half_width, to_the_right(start.heading))
        ground = np.array([self._land.ground(xy + side * across) for side in (-1, -0.5, 0, 0.5, 1)])
        ground = np.nan_to_num(ground, nan=start.top - start.height_m)
        tops = np.maximum(ground.max(axis=0) + _TALLER * start.height_m + _UNSEEN_SLOPE * stations, start.top)
        signs = self._signs[self._plan.query_ball_point(start.xy, length)]
        along, right = offsets_from(start.xy, start.heading, signs)
        within = (along > 0) & (np.abs(right) < start.half_width_m + spread * along)
        np.maximum.at(tops, np.searchsorted(stations, along[within]), signs[within, 2])
        top = _taut(stations, np.append(start.top, tops[1:]))
        rise = (ground.max(axis=0) - ground[:, 0].max()) / np.maximum(stations, start.height_m)
        top = np.minimum(top, start.top + (max(start.slope, rise.max()) + _STEEPEST) * stations)
        bottom = np.maximum(ground.min(axis=0), start.bottom - 2 * _STEEPEST * stations)
        return Envelope(xy, half_width, np.minimum(bottom, top), top)


def _next_heading(heading: np.ndarray, shape: Structure) -> tuple[np.ndarray, float]:
    """A support's arms halve the angle by which its line turns. Also gives the doubt of that, as a slope."""
    if shape.heading is None:  # a kink is seen only where its wires go on
        return heading, _TOWERS_TURN if shape.seen and shape.height_m > TALLEST_POLE_M else _POLES_TURN
    square = shape.heading * np.sign(shape.heading @ heading)
    half_turn = np.arccos(min(square @ heading, 1.0))
    return square, float(np.tan(min(half_turn + _STRAIGHT + _heading_doubt(shape), 1.0)))


def _heading_doubt(shape: Structure) -> float:
    """Of the square to its arms, in radians."""
    return 2 / np.sqrt(len(shape.xyz))


def _taut(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A string drawn tight over these points."""
    knots = [0]
    while (last := knots[-1]) < len(x) - 1:
        knots.append(last + 1 + int(((y[last + 1 :] - y[last]) / (x[last + 1 :] - x[last])).argmax()))
    return np.interp(x, x[knots], y[knots])
