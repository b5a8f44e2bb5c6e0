"""Where "no finding" does not mean "clear"."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from uav_seg.cloud.frame import Frame
from uav_seg.inspection.findings import Threats
from uav_seg.io.datums import datum_is_unknown
from uav_seg.lines.model import Lines, Span, Tower
from uav_seg.lines.store import PointStore

_POOR_FIT_M = 0.3
_FEW_RETURNS = 10
_SHORT_M = 3.0
_ONWARD_M, _AROUND_M = 10.0, 2.0  # where, past an open end, to look for more of the survey
_SPARSE_M = 2.5  # between a wire's returns; at this, the thinner wires of a real line began to be lost
_SIDE_PLACES = 5


def cautions(store: PointStore, lines: Lines, threats: Threats, clearance_m: float, frame: Frame) -> Iterator[str]:
    if not lines.spans:
        yield "No power line was found, so nothing was checked."
    elif datum_is_unknown(frame):
        yield "The survey's datum has no known shift to WGS 84: longitudes and latitudes may be 100 m or more off."
    for xyz in lines.untraced:
        x, y, _ = frame.from_metres(xyz[np.linalg.norm(xyz - xyz.mean(axis=0), axis=1).argmin()])
        digits = 5 if frame.in_degrees else 0
        yield f"{len(xyz)} returns from wires round {x:.{digits}f}, {y:.{digits}f} fit no conductor: not checked."
    if inferred := [tower.name for tower in lines.towers if not tower.seen]:
        yield f"{', '.join(inferred)}: known only from kinks in the wires. Unclassified returns there count as steel."
    held: dict[Tower | None, list[Span]] = defaultdict(list)
    for span in lines.spans:
        for tower in span.towers:
            held[tower].append(span)
    for tower in lines.towers:
        if len(spans := held[tower]) == 2 and len(spans[0].conductors) != len(spans[1].conductors):
            counts = " and ".join(f"{len(span.conductors)} in {span.name}" for span in spans)
            yield f"The wires at {tower.name} number {counts}. If one was lost, it was not checked."
    for span in lines.spans:
        ends = [t for end, t in enumerate(span.towers) if (not t or len(held[t]) == 1) and _goes_on(store, span, end)]
        if places := " and ".join(dict.fromkeys(f"at {tower.name}" if tower else "with no tower" for tower in ends)):
            yield f"{span.name} ends inside the survey {places}. If its wires go on, they were not checked."
        if _is_narrow(store, span, clearance_m):
            yield f"{span.name}: the survey ends within the clearance beside it. What stands there was not checked."
        if np.median([c.length_m / c.returns for c in span.conductors]) > _SPARSE_M:
            yield f"{span.name}: its wires return less than once in {_SPARSE_M:g} m, so thinner ones may be missing."
        if all(np.isnan(threats.ground_clearance_m[conductor]) for conductor in span.conductors):
            yield f"{span.name} has no ground under it in the survey: ground clearance and falling trees are unknown."
        for what, doubted in (
            ("seen for only part of the span", [c.length_m < 0.9 * span.length_m - _SHORT_M for c in span.conductors]),
            (f"fitted to fewer than {_FEW_RETURNS} returns", [c.returns < _FEW_RETURNS for c in span.conductors]),
            (f"residual over {_POOR_FIT_M} m", [c.residual_m > _POOR_FIT_M for c in span.conductors]),
        ):
            if names := [conductor.name for conductor, bad in zip(span.conductors, doubted, strict=True) if bad]:
                yield f"{span.name} {', '.join(names)}: {what}."


def _goes_on(store: PointStore, span: Span, end: int) -> bool:
    """Whether the survey does, past the span's start (0) or its end (1)."""
    return _is_surveyed(store, span.ends[end] + (span.ends[end] - span.ends[1 - end]) / span.length_m * _ONWARD_M)


def _is_narrow(store: PointStore, span: Span, clearance_m: float) -> bool:
    """Whether, on either side, most of the land at the edge of the clearance has no returns."""
    way = span.ends[1] - span.ends[0]
    middles = span.ends[0] + np.outer((np.arange(_SIDE_PLACES) + 0.5) / _SIDE_PLACES, way)
    aside = span.offsets(np.concatenate([conductor.curve(conductor.length_m) for conductor in span.conductors]))[1]
    sides = np.outer([aside.min() - clearance_m, aside.max() + clearance_m], (way[1], -way[0])) / span.length_m
    return any(np.mean([_is_surveyed(store, place) for place in middles + side]) < 0.5 for side in sides)


def _is_surveyed(store: PointStore, place: np.ndarray) -> bool:
    return len(store.within(np.array([place, place]), _AROUND_M).xyz) > 0
