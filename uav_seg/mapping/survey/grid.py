"""A survey's distance field: how fine its grid is, and where it lies."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.mapping.distance_field import CAP_CELLS, DistanceField, add_obstacles, empty_field
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.runtime.allocator import give_back_freed_memory
from uav_seg.runtime.threads import alongside

FINE_CELLS = 8_000_000
MAX_CELLS = 600_000_000  # a byte each
MAX_WRITES = 100_000_000_000  # to cells, by all the boxes together; it takes tens of seconds
_SHARED_WRITES = 1e8
_FINEST_M = 1e-3
_RIM_IN_FIELD_M = 300.0  # so that one absurd goal does not coarsen the grid; higher up only the check sees the rim


@dataclass(frozen=True)
class Grids:
    """The grids, one for each voxel, over the part of the flight box in which anything can lower the slack."""

    box: np.ndarray  # (2, 3) round the points and what was filled in over them
    bounds: np.ndarray  # (2, 3) of the flight, unless the settings have their own
    widest: float  # margin
    config: Config
    point_size_m: float
    has_rim: bool

    def first_voxel(self) -> float:
        """The user's, or the one that suits the clearance and the size of the job."""
        voxel, clearance = self.config.map.voxel_m, self.config.margins.clearance_m
        if voxel is None:
            voxel = next((clearance / n for n in (5, 4, 3) if self._cells(clearance / n) <= FINE_CELLS), clearance / 2)
            voxel = max(voxel, _FINEST_M)
            if self.point_size_m > voxel:
                voxel = self.point_size_m / np.ceil(self.point_size_m / voxel - 1e-6)
        while (cells := self._cells(voxel)) > MAX_CELLS:
            voxel = self._coarser(voxel, f"makes {cells:.3g} cells, and the limit is {MAX_CELLS:.3g}")
        return voxel

    def field_of(self, obstacles: Obstacles, voxel: float) -> DistanceField:
        while (writes := self._writes(obstacles, voxel)) > MAX_WRITES:
            voxel = self._coarser(
                voxel, f"takes {writes:.3g} writes to draw the margins, and the limit is {MAX_WRITES:.3g}"
            )
        origin, shape = self._grid(voxel)
        if shape.prod() > FINE_CELLS:
            give_back_freed_memory()
        field = empty_field(origin, tuple(shape.astype(int)), voxel)
        # Each half of the grid gets a core, and about half of the obstacles.
        middle = int(np.clip((np.median(obstacles.low[:, 0]) - origin[0]) / voxel, 0, shape[0]))
        first, stop = np.array([(0, 0, 0), (middle, 0, 0)]), np.array([(middle, *shape[1:]), shape], np.int64)
        with alongside(partial(add_obstacles, field, obstacles, first[0], stop[0]), writes > _SHARED_WRITES):
            add_obstacles(field, obstacles, first[1], stop[1])
        return field

    def _coarser(self, voxel: float, fault: str) -> float:
        if self.config.map.voxel_m is not None:
            raise InputError(f"a voxel of {voxel:g} m {fault}: use a larger voxel or smaller bounds")
        return voxel * (2 if 2 * voxel <= self.point_size_m else 1.25)

    def _cells(self, voxel: float) -> float:
        return float(self._grid(voxel)[1].prod())

    def _writes(self, obstacles: Obstacles, voxel: float) -> float:
        (origin, shape), reach = self._grid(voxel), obstacles.margin[:, None] + CAP_CELLS * voxel
        sides = np.minimum(obstacles.high + reach, origin + shape * voxel) - np.maximum(obstacles.low - reach, origin)
        x, y, z = np.maximum(sides / voxel, 0).T
        return float((x * y * z).sum())

    def _grid(self, voxel: float) -> tuple[np.ndarray, np.ndarray]:
        """The origin and the shape."""
        given = self.config.planner.bounds
        fence = self.bounds if given is None else np.reshape(given, (2, 3))
        reach = self.widest + (CAP_CELLS + 1) * voxel
        low, high = self.box[0] - reach, self.box[1] + reach
        if self.has_rim:  # which has no top
            high[2] = np.clip(fence[1, 2] + voxel, high[2], high[2] + _RIM_IN_FIELD_M)
        if given is not None:
            low, high = np.clip(fence + np.array([[-2 * voxel], [2 * voxel]]), low, high)
        # Cell centres fall on the lowest point, so that the centres of solid cubes and of their gaps are sampled.
        origin = self.box[0] + (np.floor((low - self.box[0]) / voxel) - 0.5) * voxel
        return origin, np.maximum(np.ceil((high - origin) / voxel), 2)
