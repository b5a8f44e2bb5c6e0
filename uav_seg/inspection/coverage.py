"""How much of a span had surveyed land under and beside its wires, and so could be checked."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.lines.groups import tree_of
from uav_seg.lines.measured.span_grouping import LEAST_SPAN_M
from uav_seg.lines.model import Span
from uav_seg.lines.patch import Patch
from uav_seg.lines.store import PointStore

_CELL_M = 1.0
_PIECE_M = 100.0  # of a span is read at a time
_LEAST_GAP_M, _GAP_SPACINGS = 4.0, 4.5  # chance leaves no square this wide without a return
_DENSITY_CELLS = 8  # along the side of the squares in which returns are counted
_GROUND_GAP_M = 3.0  # farther from a return of the ground, its height is a guess
_STRIP_M = 6.0  # either side of the centre line, for the ground under it
_ROOM_M, _ROOM_SHARE, _LEAST_SHOWN_M = LEAST_SPAN_M + 2 * _CELL_M, 0.03, 110.0  # past the ends, for the drawings too
_IS_LAND = ~np.isin(np.arange(len(Label)), HANGING)


@dataclass(frozen=True, eq=False)
class Coverage:
    stations: np.ndarray  # (K,) along the centre line, from before the span's start to past its end
    unsurveyed: np.ndarray  # (K,) bool: land is missing under a wire, or within the clearance beside it
    ground: np.ndarray  # (K,) its height under the centre line; NaN where it was not seen
    unsurveyed_m: float  # of the span's length
    groundless_m: float  # of the rest: crowns or roofs hide the ground
    checked_share: float  # of the span's length, averaged over its measured wires; 0 if it has none
    goes_on: tuple[bool, bool]  # the survey has room for another span, past this one's start and past its end


def coverage(store: PointStore, span: Span, clearance_m: float) -> Coverage:
    count = max(round(span.length_m / _CELL_M), 1)
    step = span.length_m / count
    room = int(max(_ROOM_M, _ROOM_SHARE * span.length_m, (_LEAST_SHOWN_M - span.length_m) / 2) / _CELL_M)
    stations, own = (np.arange(-room, count + room) + 0.5) * step, slice(room, room + count)

    # A wire's strip runs on straight past its last return: the land there is the span's too.
    wires = [span.offsets(conductor.curve(10.0)) for conductor in span.conductors]
    tracks = [*wires, *(span.offsets(envelope.xy) for envelope in span.implied)] or [span.offsets(span.ends)]
    aside = np.array([np.interp(stations, np.sort(along), right[np.argsort(along)]) for along, right in tracks])
    half = int((np.abs(aside).max() + clearance_m + _STRIP_M) / _CELL_M) + 1

    hit, strips = np.zeros((len(stations), 2 * half), bool), []
    for box in boxes_along(span, stations):
        patch = store.within(box, half * _CELL_M + step)
        along, right = span.offsets(patch.xyz)
        row, column = np.floor(along / step).astype(int) + room, np.floor(right / _CELL_M).astype(int) + half
        kept = (row >= 0) & (row < len(stations)) & (column >= 0) & (column < 2 * half) & _IS_LAND[patch.labels]
        kept &= ~patch.noise
        hit[row[kept], column[kept]] = True
        strips.append(patch.xyz[kept & (patch.labels == Label.GROUND) & (np.abs(right) < _STRIP_M)])
    land, across = surveyed(hit, _CELL_M), (np.arange(-half, half) + 0.5) * _CELL_M
    reach = max(clearance_m, _CELL_M / 2)
    is_whole = np.array([(land | (np.abs(across - right[:, None]) > reach)).all(axis=1) for right in aside])
    checked = [
        (whole & (stations >= along.min()) & (stations <= along.max()))[own].mean()
        for whole, (along, _) in zip(is_whole, wires, strict=False)
    ]

    xyz = np.concatenate(strips)
    strip = Patch(xyz, np.full(len(xyz), Label.GROUND, np.uint8), np.zeros(len(xyz), bool))
    ground = np.where(land[:, half], seen_ground(strip, span.places(stations)), np.nan)
    unsurveyed = np.logical_or.reduce(~is_whole)
    before, after = land[np.searchsorted(stations[:-1], (-LEAST_SPAN_M, span.length_m + LEAST_SPAN_M)), half].tolist()
    return Coverage(
        stations=stations,
        unsurveyed=unsurveyed,
        ground=ground,
        unsurveyed_m=float(unsurveyed[own].sum() * step),
        groundless_m=float((np.isnan(ground) & ~unsurveyed)[own].sum() * step),
        checked_share=float(np.mean(checked)) if checked else 0.0,
        goes_on=(before, after),
    )


def surveyed(hit: np.ndarray, cell_m: float) -> np.ndarray:
    """Which cells of a plan the survey covered, given those with returns: all but gaps too wide to be chance."""
    side = _DENSITY_CELLS
    padded = np.pad(hit, [(0, -size % side) for size in hit.shape]).view(np.uint8)
    counts = padded.reshape(-1, side, padded.shape[1]).sum(axis=1, dtype=np.uint8).reshape(-1, side).sum(axis=1)
    if not counts.any():
        return hit
    spacing = side / np.sqrt(np.median(counts[counts > 0]))
    width = int(max(_LEAST_GAP_M / cell_m, _GAP_SPACINGS * spacing)) | 1
    return ndimage.minimum_filter(ndimage.maximum_filter(hit, width), width)


def seen_ground(patch: Patch, xyz: np.ndarray) -> np.ndarray:
    """The ground's height under each point; NaN where none of it returned nearby."""
    gap = tree_of(patch.ground_cells[:, :2]).query(xyz[:, :2], distance_upper_bound=_GROUND_GAP_M)[0]
    return np.where(np.isfinite(gap), patch.ground(xyz), np.nan)


def boxes_along(span: Span, stations: np.ndarray) -> list[np.ndarray]:
    """(2, 2) boxes round pieces of the centre line, so that a long span is read a little at a time."""
    pieces = np.array_split(span.places(stations), int(span.length_m / _PIECE_M) + 1)
    return [np.array([piece.min(axis=0), piece.max(axis=0)]) for piece in pieces]
