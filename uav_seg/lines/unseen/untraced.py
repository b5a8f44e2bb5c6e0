"""Rows of returns from wires that no conductor explains: a line too sparse, or too odd, to measure."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.lines.catenary import MAX_GAP_M
from uav_seg.lines.groups import chained, rows_of
from uav_seg.lines.measured.span_grouping import LEAST_SPAN_M
from uav_seg.lines.measured.supports import PEAK_SHARE
from uav_seg.lines.model import Envelope, offsets_from, to_the_right
from uav_seg.ops.voxels.grid import number_cells

_LEAST_RETURNS = 6
_PLACE_M, _LEAST_PLACES = 8.0, 6  # mislabelled tree tops come in clumps
_MOST_WIDTH_M, _LEAST_SLENDERNESS = 30.0, 3.0
_LEAST_HEIGHT_M, _MOST_HEIGHT_M = 5.0, 50.0
_STEP_M = 5.0
_WELL_SEEN_GAP_M = 0.5  # from a return to both its neighbours, on a wire so well seen that it hides no other


def untraced_rows(xyz: np.ndarray) -> list[np.ndarray]:
    """The rows of each group of (N, 3) returns that is as long as a span."""
    cell, firsts = number_cells(xyz * (1, 1, 0), _PLACE_M / 2)
    groups = rows_of(chained(xyz[firsts, :2], MAX_GAP_M)[cell]) if len(xyz) else []
    return [own for own in groups if len(own) >= _LEAST_RETURNS and np.ptp(xyz[own, :2], axis=0).max() > LEAST_SPAN_M]


def along_row(
    xyz: np.ndarray, heights: np.ndarray, tops: np.ndarray, clutter: cKDTree
) -> Iterator[tuple[Envelope, float, bool]]:
    """Round each straight part of a group that is high and strung out, with the height of the line that it may be,
    and whether it is so sparse that it may hide wires.

    `tops` are (T, 3), of the supports that may hold it. `clutter` is the plan of all such returns that are in no span.
    """
    if len(xyz) < _LEAST_RETURNS:
        return
    centre, heading = xyz[:, :2].mean(axis=0), np.linalg.eigh(np.cov(xyz[:, :2].T))[1][:, 1]
    along, right = offsets_from(centre, heading, xyz)
    if np.ptp(right) > min(_MOST_WIDTH_M, np.ptp(along) / _LEAST_SLENDERNESS):
        for half in (along < 0, along >= 0) if np.ptp(along) > _PLACE_M * _LEAST_PLACES else ():
            yield from along_row(xyz[half], heights[half], tops, clutter)
    elif len(np.unique(along // _PLACE_M)) >= _LEAST_PLACES and np.median(heights) > _LEAST_HEIGHT_M:
        around = clutter.data[clutter.query_ball_point(centre, np.abs(along).max() + _MOST_WIDTH_M)]
        level, beside = offsets_from(centre, heading, around)
        past = np.maximum(right.min() - beside, beside - right.max())[(level > along.min()) & (level < along.max())]
        if np.count_nonzero((past > 0.01) & (past < _MOST_WIDTH_M)) > len(xyz) / 2:  # tree tops line up by chance
            return
        height = min(float(heights.max()), _MOST_HEIGHT_M) if np.isfinite(heights).all() else 2 * _LEAST_HEIGHT_M
        stations = np.linspace(along.min() - _PLACE_M, along.max() + _PLACE_M, int(np.ptp(along) / _STEP_M) + 2)
        order = np.argsort(along)
        windows = np.searchsorted(along[order], stations[:, None] + (-2 * MAX_GAP_M, 2 * MAX_GAP_M))
        low, high = np.transpose([(z.min(), z.max()) for z in (xyz[order[slice(*own)], 2] for own in windows)])
        xy = centre + np.outer(stations, heading) + (right.min() + right.max()) / 2 * to_the_right(heading)
        half_width = np.full(len(xy), np.ptp(right) / 2 + 0.2 * height)
        ahead, aside = offsets_from(xy[0], heading, tops)
        in_line = (np.abs(aside) < half_width[0]) & (
            np.abs(ahead - np.ptp(stations) / 2) < np.ptp(stations) + MAX_GAP_M
        )
        is_sparse = bool(np.median(cKDTree(xyz).query(xyz, [3])[0]) > _WELL_SEEN_GAP_M)
        top = np.maximum(high + PEAK_SHARE * height, tops[in_line, 2].max(initial=-np.inf))
        yield Envelope(xy, half_width, low - PEAK_SHARE * height, top), height, is_sparse
