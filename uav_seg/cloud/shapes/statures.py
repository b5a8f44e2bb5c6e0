"""How high a cloud's trees and wires stand, from their shapes alone. Heights that no site has show a wrong unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uav_seg.cloud.shapes.columns import Columns, columns_of
from uav_seg.ops.voxels.grid import first_in_cell

NARROWEST_COLUMN_M, COLUMN_POINTS = 6.0, 12
STEEPEST = 0.5  # of the ground under a column that is measured
RAISED_M = 3.0
NEIGHBOURS, QUERIES = 10, 6000
THIN, BULKY, LEVEL = 0.15, 0.25, 0.5  # a line's width and a crown's depth over their length; a wire's steepest sine

# In metres, what is too high by itself and what is so together with the other. Crowns are judged by their upper
# quartile, and clearances under wires by their lower one: a line is built to clear 6 to 25 m.
TALLEST_CROWNS_M, TALL_CROWNS_M = 55.0, 30.0
HIGHEST_WIRES_M, HIGH_WIRES_M = 38.0, 28.0
SPAN_M, SHORT_SPAN_M = 400.0, 150.0  # a shorter piece may lie all beside a tall tower; the second, where trees agree
LEAST_COLUMNS, FEW_COLUMNS = 20, 4  # the few do for trees that only bear out the wires
OPEN_SHARE = 0.25  # of the points are low, where land is open. Trees in a closed forest can be giants
NO_TREE_M = 300.0


@dataclass(frozen=True)
class Excess:
    metres: float  # as the cloud is read
    evidence: str
    is_sure: bool  # one sign alone may be giant trees, high-rise buildings, or a line that is strung over a river


class _Statures(NamedTuple):
    """With a value for each column of ground that has such a thing."""

    crowns: np.ndarray  # the heights of trees, away from wires and so from towers
    clearances: np.ndarray  # from the lowest wire down to whatever is under it
    ground: np.ndarray  # its z under those wires
    lengths: np.ndarray  # of the line in each sample
    heights: np.ndarray  # of a sample of all points
    widths: np.ndarray  # of each sample's columns


def excess_of(samples: Sequence[np.ndarray]) -> Excess | None:
    """What stands too high, if anything. Each sample is the (N, 3) finite points of one stretch of a survey."""
    gathered = [(xyz, columns_of(xyz, NARROWEST_COLUMN_M, COLUMN_POINTS)) for xyz in samples if len(xyz)]
    if sum(_high_columns(*each) for each in gathered) < LEAST_COLUMNS:
        return None
    found = _Statures(*map(np.concatenate, zip(*(_measure(*each) for each in gathered), strict=True)))
    crowns_m = wires_m = 0.0
    if len(found.crowns) >= FEW_COLUMNS:
        crowns_m = float(np.quantile(found.crowns, 0.75))
        is_open = np.mean(found.heights < crowns_m / 10) > OPEN_SHARE
        if crowns_m < found.widths.max() or not (is_open or crowns_m > NO_TREE_M):  # the first may be the land's own
            crowns_m = 0.0
    if len(found.clearances) >= LEAST_COLUMNS:
        wires_m = float(np.quantile(found.clearances, 0.25))
        if np.ptp(np.quantile(found.ground, (0.05, 0.95))) > wires_m:  # a span over a valley hangs as high as it likes
            wires_m = 0.0
    trees, wires = f"its trees would be {crowns_m:,.0f} m tall", f"its lowest wires would hang {wires_m:,.0f} m up"
    if crowns_m > TALL_CROWNS_M and wires_m > HIGH_WIRES_M:
        return Excess(max(crowns_m, wires_m), f"{trees} and {wires}", bool(found.lengths.max() > SHORT_SPAN_M))
    if wires_m > HIGHEST_WIRES_M and found.lengths.max() > SPAN_M:
        return Excess(wires_m, wires, wires_m > NO_TREE_M)
    if crowns_m > TALLEST_CROWNS_M and len(found.crowns) >= LEAST_COLUMNS:
        return Excess(crowns_m, trees, crowns_m > NO_TREE_M)
    return None


def _ground(columns: Columns) -> np.ndarray:
    """(C,): the second highest bottom round each column, so that a slope or a stray below adds no height. Infinite
    where the ground is steep."""
    around = np.sort(np.column_stack([columns.low, columns.low[columns.around]]), axis=1)
    return np.where(columns.inner & (around[:, 3] - around[:, 1] < STEEPEST * columns.width), around[:, 3], np.inf)


def _high_columns(xyz: np.ndarray, columns: Columns) -> int:
    """How many could hold too tall a tree, or too high a wire. Most surveys have few, and are spared the rest."""
    ground = _ground(columns)
    heights, tops = xyz[:, 2] - ground[columns.of_point], columns.high - ground
    between = columns.of_point[(heights > HIGH_WIRES_M / 2) & (heights < HIGH_WIRES_M)]
    has_gap = np.bincount(between, minlength=len(ground)) == 0
    return int((tops > np.where(has_gap, HIGH_WIRES_M, 1.5 * HIGH_WIRES_M)).sum())


def _measure(xyz: np.ndarray, columns: Columns) -> _Statures:
    from scipy.spatial import KDTree  # slow to import, and most surveys do without it

    ground, z = _ground(columns), xyz[:, 2]
    raised = np.flatnonzero(z - ground[columns.of_point] > RAISED_M)
    raised = raised[first_in_cell(xyz[raised], columns.width / 8)]  # or a dense scan's wire would be a thick one
    if len(raised) < NEIGHBOURS:
        return _Statures(*[np.empty(0)] * 6)
    asked = np.random.default_rng(0).permutation(raised)[:QUERIES]
    near = xyz[raised[KDTree(xyz[raised], balanced_tree=False).query(xyz[asked], NEIGHBOURS)[1]]]
    depth, width, length, rise = _spread(near)
    _, own_width, own_length, own_rise = _spread(near[:, : NEIGHBOURS // 2])  # more may reach the next wire
    is_wire = ((width < THIN * length) & (rise < LEVEL)) | ((own_width < THIN / 2 * own_length) & (own_rise < LEVEL))
    wires, leaves = asked[is_wire], asked[(depth > BULKY * length) & ~is_wire]
    lowest = columns.least(z[wires], wires)
    strung = np.isfinite(lowest)
    others = asked[~is_wire & (z[asked] < lowest[columns.of_point[asked]] - RAISED_M)]
    under = np.maximum(ground, -columns.least(-z[others], others))
    counts = [np.bincount(columns.of_point[rows], minlength=len(ground)) for rows in (leaves, asked)]
    wooded = (2 * counts[0] > counts[1]) & ~strung & ~strung[columns.around].any(axis=1)
    crowns = -columns.least(-z[leaves], leaves)[wooded] - ground[wooded]
    heights = (z - columns.low[columns.of_point])[:: len(z) // QUERIES + 1]
    line_m = np.hypot(*np.ptp(xyz[wires, :2], axis=0)) if len(wires) else 0.0
    clearances = lowest[strung] - under[strung]
    return _Statures(crowns, clearances, ground[strung], np.array([line_m]), heights, np.array([columns.width]))


def _spread(groups: np.ndarray) -> np.ndarray:
    """(4, G) for (G, K, 3) points: each group's depth, width and length, and the sine of its length's slope."""
    centred = groups - groups.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
    return np.vstack([np.sqrt(variances.clip(min=0)).T, np.abs(axes[:, 2, 2])])
