"""Where "no finding" does not mean "clear"."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from uav_seg.cloud.frame import Frame
from uav_seg.inspection.coverage import Coverage
from uav_seg.inspection.report.implied_wires import implied_wires, starts_at
from uav_seg.inspection.threats.findings import Threats
from uav_seg.io.datums import datum_is_unknown
from uav_seg.lines.model import Lines, Span, Tower

_POOR_FIT_M = 0.3
_FEW_RETURNS = 10
_SHORT_M = 3.0
_HIDDEN_M = 20.0  # of ground; less is one roof or crown
_SPARSE_M = 2.5  # between a wire's returns; at this, the thinner wires of a real line began to be lost
_LEAST_PAIRED, _WIDEST_PAIR_M, _PAIR_ERROR_M = 6, 0.7, 0.12


def cautions(
    lines: Lines, threats: Threats, coverage: dict[Span, Coverage], clearance_m: float, frame: Frame
) -> Iterator[str]:
    if not (lines.spans or lines.towers):
        yield "No power line was found, so nothing was checked."
    else:
        if not lines.conductors:
            yield "No wire was measured, so nothing was checked: the survey shows supports, but not their wires."
        if datum_is_unknown(frame):
            yield "The survey's datum has no known shift to WGS 84: longitudes and latitudes may be 100 m or more off."
    for xyz in lines.untraced:
        middle = xyz[np.linalg.norm(xyz - xyz.mean(axis=0), axis=1).argmin()]
        yield f"{len(xyz)} returns from wires round {_place(middle, frame)} fit no conductor: not checked."
    if inferred := [tower.name for tower in lines.towers if not tower.seen]:
        yield f"{', '.join(inferred)}: known only from kinks in the wires. Unclassified returns there count as steel."
    held: dict[Tower | None, list[Span]] = defaultdict(list)
    for span in lines.spans:
        for tower in span.towers:
            held[tower].append(span)
    if lone := [tower.name for tower in lines.towers if not held[tower]]:
        yield f"{', '.join(lone)}: no span was found there, so nothing round it was checked."
    for tower in lines.towers:
        if len(spans := held[tower]) == 2 and len(spans[0].conductors) != len(spans[1].conductors):
            counts = " and ".join(f"{len(span.conductors)} in {span.name}" for span in spans)
            yield f"The wires at {tower.name} number {counts}. If one was lost, it was not checked."

    names: dict[Span, list[str]] = defaultdict(list)
    for wire in implied_wires(lines):
        if wire.span:
            names[wire.span].append(wire.name)
            continue
        first, last = (_place(np.append(xy, 0.0), frame) for xy in wire.envelope.xy[[0, -1]])
        yield (
            f"{wire.name}: the line may go on past {wire.tower.name if wire.tower else first}, for "
            f"{wire.envelope.length_m:.0f} m toward {last}. No wire was measured there, so nothing was checked."
        )
    for span in lines.spans:
        if implied := names[span]:
            what = "an implied wire" if len(implied) == 1 else "implied wires"
            yield f"{span.name} has {what} ({', '.join(implied)}), not measured: what comes near was not checked."
        elif not span.conductors:
            yield f"{span.name} has no measured wire, so it was not checked."
        ends = [
            tower
            for tower, place, goes_on in zip(span.towers, span.ends, coverage[span].goes_on, strict=True)
            if goes_on and (not tower or len(held[tower]) == 1) and not any(starts_at(e, place) for e in lines.onward)
        ]
        if places := " and ".join(dict.fromkeys(f"at {tower.name}" if tower else "with no tower" for tower in ends)):
            yield f"{span.name} ends inside the survey {places}. If its wires go on, they were not checked."
        if span.conductors:
            yield from _of_land(span, coverage[span], threats, clearance_m)
            yield from _of_wires(span)


def _of_land(span: Span, covered: Coverage, threats: Threats, clearance_m: float) -> Iterator[str]:
    if covered.unsurveyed_m > _SHORT_M:
        yield (
            f"{span.name}: for {covered.unsurveyed_m:.0f} m of its length, land under a wire or within "
            f"{clearance_m:g} m beside it has no returns. What stands there was not checked."
        )
    if all(np.isnan(threats.ground_clearance_m[conductor]) for conductor in span.conductors):
        yield f"{span.name} has no ground under it in the survey: ground clearance and falling trees are unknown."
    elif covered.groundless_m > _HIDDEN_M:
        yield f"{span.name}: the ground under {covered.groundless_m:.0f} m of it is hidden, and may be nearer a wire."


def _of_wires(span: Span) -> Iterator[str]:
    if (offset := _pair_offset(span)) is not None:
        yield (
            f"{span.name}: its {len(span.conductors)} wires come in pairs {np.hypot(*offset):.2f} m apart "
            f"({offset[0]:.2f} m across, {offset[1]:.2f} m in height). Unless they are twin bundles, that is a "
            "mismatch between flight strips: each wire counts twice, and distances may be off by as much."
        )
    if np.median([c.length_m / c.returns for c in span.conductors]) > _SPARSE_M:
        yield f"{span.name}: its wires return less than once in {_SPARSE_M:g} m, so thinner ones may be missing."
    for what, doubted in (
        ("seen for only part of the span", [c.length_m < 0.9 * span.length_m - _SHORT_M for c in span.conductors]),
        (f"fitted to fewer than {_FEW_RETURNS} returns", [c.returns < _FEW_RETURNS for c in span.conductors]),
        (f"residual over {_POOR_FIT_M} m", [c.residual_m > _POOR_FIT_M for c in span.conductors]),
    ):
        if names := [conductor.name for conductor, bad in zip(span.conductors, doubted, strict=True) if bad]:
            yield f"{span.name} {', '.join(names)}: {what}."


def _pair_offset(span: Span) -> np.ndarray | None:
    """The size, across and up, of the one small step that takes half of a span's wires onto the other half."""
    if len(span.conductors) < _LEAST_PAIRED:
        return None
    curves = [(*span.offsets(xyz), xyz[:, 2]) for xyz in (conductor.curve(2.0) for conductor in span.conductors)]
    middle = (max(along[0] for along, *_ in curves) + min(along[-1] for along, *_ in curves)) / 2
    section = np.array([[np.interp(middle, along, values) for values in rest] for along, *rest in curves])
    steps = section - section[:, None]
    for step in steps[0, 1:][np.hypot(*steps[0, 1:].T) < _WIDEST_PAIR_M]:
        is_pair = (np.linalg.norm(steps - step, axis=2) < _PAIR_ERROR_M) & (steps @ step > 0)
        if (is_pair.sum(axis=0) + is_pair.sum(axis=1) == 1).all():
            return np.abs(steps[is_pair].mean(axis=0))
    return None


def _place(xyz: np.ndarray, frame: Frame) -> str:
    x, y, _ = frame.from_metres(xyz)
    digits = 5 if frame.in_degrees else 0
    return f"{x:.{digits}f}, {y:.{digits}f}"
