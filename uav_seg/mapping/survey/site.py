"""Which points of a cloud make the site to be mapped. The rest are obstacles still, but stretch no grid."""

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.lines.catenary import find_wires
from uav_seg.lines.measured.hits import TOLERANCE_M
from uav_seg.ops.voxels.grid import first_in_cell

FAR_M = 1000.0  # points beyond an empty stretch this wide are another site
_STRAY_HEIGHT_M = 25.0
_STRAY_SHARE = 1e-3
_WIRE_PLACES = 5


@njit(cache=True, nogil=True)
def bounding_box(xyz: np.ndarray) -> np.ndarray:
    """(2, 3). NumPy takes ten times as long over rows this short."""
    box = np.empty((2, 3))
    box[0], box[1] = np.inf, -np.inf
    for i in range(len(xyz)):
        for axis in range(3):
            box[0, axis], box[1, axis] = min(box[0, axis], xyz[i, axis]), max(box[1, axis], xyz[i, axis])
    return box


def on_site(
    xyz: np.ndarray, labels: np.ndarray | None, keep: np.ndarray, fence: tuple[float, ...] | None
) -> np.ndarray:
    """Leaves out sites with fewer of `keep`, what lies far outside the fence, and with `labels` a survey's strays."""
    inside, extent = np.ones(len(xyz), bool), np.ptp(bounding_box(xyz), axis=0)
    for axis in np.flatnonzero(extent > FAR_M):
        values = np.ascontiguousarray(xyz[:, axis])
        if fence is not None:
            near = inside & (fence[axis] - FAR_M / 4 <= values) & (values <= fence[axis + 3] + FAR_M / 4)
            inside = near if near.any() else inside
        starts, stops, counts = _stretches(*binned(values[inside], FAR_M), FAR_M)
        asked = np.searchsorted(np.sort(keep[:, axis]), stops, "right") - np.searchsorted(
            np.sort(keep[:, axis]), starts
        )
        site = np.lexsort((counts, asked))[-1]
        inside &= (starts[site] <= values) & (values <= stops[site])
    if labels is not None and extent[2] > 4 * _STRAY_HEIGHT_M:
        z = np.ascontiguousarray(xyz[:, 2])
        low, high = range_without_strays(*binned(z[inside], _STRAY_HEIGHT_M), _STRAY_HEIGHT_M)
        overhead = np.flatnonzero(inside & (z > high) & (labels == Label.WIRE))
        inside &= (low <= z) & (z <= high)
        overhead = overhead[first_in_cell(xyz[overhead], TOLERANCE_M)]  # a span over a gorge is as high and as sparse
        inside[overhead[find_wires(xyz[overhead], TOLERANCE_M, _WIRE_PLACES)[1] >= 0]] = True
    return inside


def binned(values: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """The bins, `gap` wide, that hold any of the numbers, and how many each holds."""
    bins = np.floor(values / gap)
    runs = np.flatnonzero(np.append(True, bins[1:] != bins[:-1]))  # neighbours mostly share a bin, so few are sorted
    bins, run_bin = np.unique(bins[runs], return_inverse=True)
    return bins, np.bincount(run_bin, np.diff(runs, append=len(values)))


def range_without_strays(bins: np.ndarray, sizes: np.ndarray, gap: float) -> tuple[float, float]:
    """Of `binned` numbers. Strays are few, and lie beyond an empty stretch."""
    starts, stops, counts = _stretches(bins, sizes, gap)
    real = counts >= min(max(_STRAY_SHARE * counts.sum(), 2), counts.max())
    return starts[real][0], stops[real][-1]


def _stretches(bins: np.ndarray, sizes: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Splits `binned` numbers at empty stretches of at least `gap`: where each group starts and stops, and its size."""
    bins, rows = np.unique(bins, return_inverse=True)  # those of several chunks may repeat
    counts, firsts = np.bincount(rows, sizes), np.flatnonzero(np.diff(bins, prepend=-np.inf) > 1)
    return (bins[firsts] - 0.5) * gap, (np.maximum.reduceat(bins, firsts) + 1.5) * gap, np.add.reduceat(counts, firsts)
