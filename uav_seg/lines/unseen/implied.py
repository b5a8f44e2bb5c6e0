"""The wires of one span that left too few returns to measure, from what its supports are built to hold."""

from dataclasses import dataclass, replace

import numpy as np

from uav_seg.lines.groups import chained, near, rows_of
from uav_seg.lines.land import Land
from uav_seg.lines.measured.supports import PEAK_SHARE
from uav_seg.lines.model import STRING_SHARE, Conductor, Envelope, Outline, Span

SURE_M = 2.0  # a fit that is more doubtful than this anywhere in its span explains nothing
_STEP_M = 5.0
_SAME_WIRE_M = 1.5
_LEAST_HALF_WIDTH_M = 0.5
_EVIDENT_RETURNS = 20  # where every wire gave as many, any other would have shown
_THIN_SHARE = 0.7  # a shield wire returns less often than this share of a phase's rate
_UNSEEN_ARM_SHARE = 0.25  # of a support's height: how far past the measured wires an unseen arm may hold another
_OFF_THE_BODY_SHARE = 0.08  # of its height: a wire that is nearer its axis hangs from its body, and has no twin
_FITTINGS_M = 8.0  # returns this near a support may be of jumpers or stays
_MOST_HEIGHT_M = 50.0  # a wire that is higher hangs over a valley, which says nothing of its supports
# These are shares of the sag: how far two wires of one span can differ in it, and how far wind blows one aside.
_SAG_SHARE, _SWING_SHARE = 0.3, 0.1


@dataclass(frozen=True)
class _Course:
    """How the wires of a span run: the best measured one, or else the line between the tops of its supports."""

    span: Span
    stations: np.ndarray  # (K,)
    right: np.ndarray  # (K,)
    z: np.ndarray  # (K,)
    sag: np.ndarray  # (K,) under the chord between its supports, seen or likely
    doubt: np.ndarray  # (K,)

    def offsets(self, xyz: np.ndarray) -> np.ndarray:
        """(N, 2): to its right, and over it."""
        along, right = self.span.offsets(xyz)
        own = (np.interp(along, self.stations, values) for values in (self.right, self.z))
        return np.column_stack([right, xyz[:, 2]]) - np.column_stack([*own])

    def envelope(self, offsets: np.ndarray, under: np.ndarray | float, over: np.ndarray | float) -> Envelope:
        """Round wires that run alongside it at these (N, 2) offsets."""
        low, high = offsets.min(axis=0), offsets.max(axis=0)
        xy = self.span.places(self.stations, self.right + (low[0] + high[0]) / 2)
        half_width = (high[0] - low[0]) / 2 + _LEAST_HALF_WIDTH_M + _SWING_SHARE * self.sag + self.doubt / 2
        bottom = self.z + low[1] - under - _SAG_SHARE * self.sag - self.doubt
        return Envelope(xy, half_width, bottom, self.z + high[1] + over + self.doubt)


def with_implied(span: Span, neighbours: list[Span], loose: np.ndarray, land: Land) -> tuple[Span, np.ndarray]:
    """The span with all that it leaves in doubt, and which of the (N, 3) `loose` returns belong to it.

    `neighbours` are the spans that share a support with it.
    """
    stations = np.linspace(0, span.length_m, int(span.length_m / _STEP_M) + 2)
    runs = [_run_on(conductor, span, stations) for conductor in span.conductors]
    sure = [conductor for conductor, run in zip(span.conductors, runs, strict=True) if run.half_width_m.max() < SURE_M]
    height = line_height_m(span, land)
    course = _course(span, stations, sure, height)
    whole = [tower.outline for tower in span.towers if tower and tower.outline.is_whole]
    wires = np.vstack(
        [
            np.zeros((0 if sure else 1, 2)),
            *(course.offsets(conductor.at(conductor.stations[[0, -1]])) for conductor in sure),
        ]
    )

    # Each support that was seen whole gives its own list. The longer one names the implied wires.
    unexplained = [_unexplained(outline, sure, span, neighbours) for outline in whole]
    lists = [
        [_hung_from(place, course, outline, len(whole)) for place in places]
        for outline, places in zip(whole, unexplained, strict=True)
    ]
    implied, *others = sorted(lists, key=len, reverse=True) or [[]]

    heads = np.vstack([wires, *(course.offsets(np.vstack([outline.arms, outline.peaks])) for outline in whole)])
    belongs = _in_corridor(course, loose, heads, height)
    glimpsed = [conductor.at(conductor.stations) for conductor in span.conductors if conductor not in sure]
    known = np.vstack([wires[: 2 * len(sure)], *(course.offsets(places) for places in unexplained)])
    rows = _rows_among(course, np.vstack([loose[belongs], *glimpsed]), known)
    implied += [course.envelope(row, 0.0, _SAG_SHARE * course.sag) for row in rows]

    # Only thin wires that returned well show that no other is there: a cable leaves no sign on a support.
    has_shield = bool(sure) and _has_shield(sure, wires[:, 1].reshape(len(sure), -1).mean(axis=1))
    is_evident = bool(sure and not implied and min(c.returns for c in span.conductors) >= _EVIDENT_RETURNS)
    if not whole:  # with no arms to count, only an even cross-section shows that no phase is missing
        mirrored = wires * (-1, 1) + (wires[:, 0].min() + wires[:, 0].max(), 0)
        is_evident &= len(sure) > 2 and bool(near(mirrored, wires, _SAME_WIRE_M).all())
    peak = 0.0 if whole or has_shield else PEAK_SHARE * height
    top = max([0.0, *(outline.doubt_m for outline in whole)]) + peak + course.sag
    doubt = [run for run, conductor in zip(runs, span.conductors, strict=True) if conductor in sure]
    doubt += [envelope for other in others for envelope in other]
    everything = course.envelope(heads, _cable_drop_m(height) if sure else height, top)
    wider = min((outline.doubt_m / 2 for outline in whole), default=_UNSEEN_ARM_SHARE * height * (not is_evident))
    everything = replace(everything, half_width_m=everything.half_width_m + wider)
    if not is_evident:
        doubt.append(everything)
    elif not has_shield:
        doubt.append(course.envelope(wires, _cable_drop_m(height), top * bool(peak)))
    return replace(span, implied=tuple(implied), doubt=tuple(doubt), ceiling=everything), belongs


def line_height_m(span: Span, land: Land) -> float:
    """Of its supports; if it has none, of its highest wire."""
    if heights := [tower.height_m for tower in span.towers if tower]:
        return max(heights)
    xyz = np.concatenate([conductor.curve(_STEP_M) for conductor in span.conductors])
    return float(np.clip(np.nan_to_num(xyz[:, 2] - land.ground(xyz[:, :2]), nan=10.0).max(), 5.0, _MOST_HEIGHT_M))


def _cable_drop_m(height_m: float) -> float:
    """How far under the lowest phase a cable may be slung: a string's length, and the gap that the voltage needs."""
    return STRING_SHARE * height_m + 1.5


def _deepest_sag_m(length_m: float) -> float:
    """Of a slack wire on poles, or of a hot one on towers."""
    return min(length_m**2 / 1600, length_m / 13)


def _run_on(conductor: Conductor, span: Span, stations: np.ndarray) -> Envelope:
    """A measured wire from end to end of its span, through any gap."""
    own = conductor.wire.stations(span.places(stations))
    xyz, doubt = conductor.at(own), conductor.doubt_m(own) + conductor.radius_m
    return Envelope(xyz[:, :2], doubt, xyz[:, 2] - doubt, xyz[:, 2] + doubt)


def _course(span: Span, stations: np.ndarray, sure: list[Conductor], height_m: float) -> _Course:
    length, (start, end) = span.length_m, span.towers
    if start and end and not sure:
        first, last = (
            tower.outline.peaks[0, 2] + (not tower.outline.is_whole) * tower.outline.doubt_m for tower in (start, end)
        )
        sag = 4 * _deepest_sag_m(length) / (1 + _SAG_SHARE) * stations / length * (1 - stations / length)
        return _Course(span, stations, 0 * sag, np.interp(stations, (0, length), (first, last)) - sag, sag, 0 * sag)
    runs = {conductor: _run_on(conductor, span, stations) for conductor in sure or span.conductors}
    best = min(runs, key=lambda conductor: runs[conductor].half_width_m.max() - conductor.radius_m)
    run, curvature = runs[best], best.wire.curvature * np.hypot(1, best.wire.slope)
    # An unseen support may be well past the survey's edge.
    beyond = max(0.3 * length, 10 * height_m - length) / (1 if start or end else 2)
    whole_m = length + beyond * span.towers.count(None)
    sag = (
        min(curvature, 8 * _deepest_sag_m(whole_m) / whole_m**2)
        / 2
        * (stations + beyond * (not start))
        * (length + beyond * (not end) - stations)
    )
    doubt = np.minimum(run.half_width_m - best.radius_m, height_m / 3)
    return _Course(span, stations, span.offsets(run.xy)[1], (run.bottom + run.top) / 2, sag, doubt)


def _held(outline: Outline, conductors: list[Conductor] | tuple[Conductor, ...]) -> np.ndarray:
    """(W, 3): where these wires meet a support."""
    return np.reshape([c.at(c.wire.stations(outline.foot[None]))[0] for c in conductors], (-1, 3))


def _unexplained(outline: Outline, sure: list[Conductor], span: Span, neighbours: list[Span]) -> np.ndarray:
    """(U, 3): the places on a support from which a wire should leave into this span, and no measured one does."""
    held = _held(outline, sure)
    wires, arms, peaks = (
        np.column_stack([outline.offsets(p)[1], p[:, 2]]) for p in (held, outline.arms, outline.peaks)
    )

    # A shield wire is clamped a little under its peak. A phase that is as near the top leaves no room for one.
    most = max((conductor.returns_per_m for conductor in sure), default=0.0)
    reach = np.array([0.05 * outline.height_m + 0.5 if c.returns_per_m < _THIN_SHARE * most else 1.2 for c in sure])
    on_top = wires[wires[:, 1] > outline.top - reach]
    free_peaks = ~near(peaks[:, :1], on_top[:, :1], 0.06 * outline.height_m + _SAME_WIRE_M)

    # A phase hangs from the nearest arm over it, on its own side.
    drop = arms[:, None, 1] - wires[:, 1]
    can_hold = (drop > -1.0) & (drop < outline.string_m + 1.5) & (wires[:, 0] / arms[:, None, 0] > 0.3)
    drop = np.where(can_hold, drop, np.inf)
    free_arms = ~(can_hold & (drop == drop.min(axis=0, initial=np.inf))).any(axis=1)

    # An arm that holds two phases has a twin that does, and a wire that reaches a support goes on from it.
    mirrored = held - np.outer(2 * wires[:, 0], (outline.heading[1], -outline.heading[0], 0))
    steel = np.column_stack([outline.offsets(outline.xyz)[1], outline.xyz[:, 2]])[:, None]
    has_arm = (steel[..., 1] > wires[:, 1] - 1.0) & (steel[..., 1] < wires[:, 1] + outline.string_m / 2 + 1.0)
    has_arm &= -steel[..., 0] * np.sign(wires[:, 0]) > 0.9 * np.abs(wires[:, 0])
    mirrored = mirrored[has_arm.any(axis=0) & (np.abs(wires[:, 0]) > _OFF_THE_BODY_SHARE * outline.height_m + 0.5)]
    going_on = [other for other in neighbours if any(tower and tower.outline is outline for tower in other.towers)]
    arriving = _held(outline, going_on[0].conductors) if len(going_on) == 1 else held[:0]
    if len(arriving) <= len(span.conductors):
        arriving = held[:0]
    expected = np.vstack([arriving, mirrored])
    expected = expected[~near(expected, held, _SAME_WIRE_M + 0.02 * outline.height_m)]

    found = held[:0]
    for place in np.vstack([outline.peaks[free_peaks], outline.arms[free_arms], expected]):
        beside, over = np.hypot(*(found - place)[:, :2].T), found[:, 2] - place[2]
        same = (beside < 0.1 * outline.height_m) & (over > -1.0) & (over < 0.1 * outline.height_m)
        found = found if same.any() else np.vstack([found, place])
    return found


def _hung_from(place: np.ndarray, course: _Course, outline: Outline, whole_supports: int) -> Envelope:
    """From the chord down to the deepest likely sag. A support that was not seen may hold the wire otherwise."""
    distance = np.abs(course.stations - course.span.offsets(outline.foot[None])[0])
    other = outline.string_m * distance / distance.max() * (whole_supports < 2)
    string = 0.0 if place[2] >= outline.peaks[0, 2] else outline.string_m
    envelope = course.envelope(course.offsets(place[None]), string + other + 1.0, course.sag + other + outline.doubt_m)
    return replace(envelope, half_width_m=envelope.half_width_m + (outline.doubt_m + other) / 2)


def _has_shield(sure: list[Conductor], heights: np.ndarray) -> bool:
    """Whether a thin wire that returned well hangs over all the thick ones. `heights` has one for each."""
    rates = np.array([conductor.returns_per_m for conductor in sure])
    over_phases = heights > heights[rates >= _THIN_SHARE * rates.max()].max() + _SAME_WIRE_M
    return any(sure[row].returns >= _EVIDENT_RETURNS for row in np.flatnonzero(over_phases))


def _in_corridor(course: _Course, xyz: np.ndarray, heads: np.ndarray, height_m: float) -> np.ndarray:
    """Which returns are among, over or just beside the span's wires, where one is likelier a wire than a bird."""
    along, section = course.span.offsets(xyz)[0], course.offsets(xyz)
    low = heads.min(axis=0) - (_UNSEEN_ARM_SHARE * height_m, _cable_drop_m(height_m))
    high = heads.max(axis=0) + np.array([_UNSEEN_ARM_SHARE, PEAK_SHARE]) * height_m
    return (along > 0) & (along < course.span.length_m) & ((low < section) & (section < high)).all(axis=1)


def _rows_among(course: _Course, xyz: np.ndarray, known: np.ndarray) -> list[np.ndarray]:
    """The offsets of returns that run alongside the span, and not where the (N, 2) `known` wires do."""
    along, section = course.span.offsets(xyz)[0], course.offsets(xyz)
    first, last = (_FITTINGS_M * bool(tower) for tower in course.span.towers)
    kept = (along > first) & (along < course.span.length_m - last) & ~near(section, known, _SAME_WIRE_M)
    along, section = along[kept], section[kept]
    rows = rows_of(chained(section * (1.5, 1), _SAME_WIRE_M)) if len(along) else []
    # A wire that crosses the span runs far across it too.
    return [section[own] for own in rows if np.ptp(along[own]) > _FITTINGS_M + 8 * np.ptp(section[own, 0])]
