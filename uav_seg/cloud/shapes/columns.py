"""Points gathered into upright columns, with each column's lowest and highest point and its neighbours."""

from dataclasses import dataclass

import numpy as np

from uav_seg.ops.voxels.grid import number_cells


@dataclass(frozen=True)
class Columns:
    width: float
    of_point: np.ndarray  # (N,)
    low: np.ndarray  # (C,) z
    high: np.ndarray  # (C,)
    around: np.ndarray  # (C, 4) the columns on either side in x and then in y; where there is none, itself

    @property
    def inner(self) -> np.ndarray:
        """(C,) bool: it has all four neighbours."""
        return (self.around != np.arange(len(self.low))[:, None]).all(axis=1)

    def least(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(C,): the least of the `values` of the points `rows` in each column, or infinity."""
        return _least(self.of_point[rows], values, len(self.low))


def columns_of(xyz: np.ndarray, narrowest: float, points: int) -> Columns:
    """Wide enough to hold that many of the (N, 3) points on average, if there are so many."""
    flat, width = xyz * (1, 1, 0), narrowest
    while (fill := len(xyz) / len((numbered := number_cells(flat, width))[1])) < points and len(numbered[1]) > 4:
        width *= max(1.2, (points / fill) ** 0.5)
    of_point, first = numbered
    keys = np.floor(flat[first, :2] / width) @ (1, 1j)  # complex numbers sort by x and then y
    order, wanted = np.argsort(keys), keys[:, None] + (1, -1, 1j, -1j)
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    around = np.where(keys[found] == wanted, found, np.arange(len(keys))[:, None])
    low, high = (sign * _least(of_point, sign * xyz[:, 2], len(keys)) for sign in (1, -1))
    return Columns(width, of_point, low, high, around)


def _least(column: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    least = np.full(count, np.inf)
    np.minimum.at(least, column, values)
    return least
