"""Nearest neighbours, farthest point sampling and vertical columns, on whichever device the points are."""

import math
from typing import Any, Protocol

from torch import Tensor

from uav_seg.ops import tables
from uav_seg.ops.neighbours.kd_tree import KdTree
from uav_seg.ops.neighbours.point_blocks import PointBlocks


class PointIndex(Protocol):
    """Every search is exact. Points at exactly the same distance may come in either order."""

    xyz: Tensor

    def nearest(self, queries: Any, count: int, radius: float = math.inf) -> Tensor:
        """(Q, count) int32: the points nearest to each point of the index `queries`, nearest first.

        Where fewer are within `radius`, the nearest is repeated. Where there is none, the row is -1.
        """

    def farthest(self, count: int) -> Tensor:
        """(min(count, N),) int64: point 0, and then always the point that is farthest from those before it."""

    def columns(self, radius: float, bins: int, bin_height: float) -> tuple[Tensor, Tensor]:
        """The other points in an upright cylinder of `bins` layers that is centred on each point.

        Gives their number in each layer (N, bins), from the lowest, and the sum of their heights above the point (N,).
        """


def index_points(xyz: Tensor) -> PointIndex:
    """xyz is (N, 3) float32, finite, with at least one point."""
    return KdTree(xyz) if tables.has_kernels(xyz) else PointBlocks(xyz)
