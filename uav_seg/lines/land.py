"""Where a survey has returns from the land, and how high its ground is, in coarse cells."""

import numpy as np

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.lines.groups import tree_of
from uav_seg.lines.patch import Patch
from uav_seg.ops.voxels.grid import first_in_cell

CELL_M = 4.0
_STEP_M = 2.0


def land_cells(patch: Patch) -> np.ndarray:
    """(C, 3): a return for each cell that has any. It is one from the ground, or else its height is NaN."""
    others = patch.xyz[~np.isin(patch.labels, (*HANGING, Label.GROUND))]
    xyz = np.concatenate([patch.ground_cells, others * (1, 1, np.nan)])
    return xyz[first_in_cell(np.pad(xyz[:, :2], ((0, 0), (0, 1))), CELL_M)]


class Land:
    def __init__(self, cells: np.ndarray) -> None:
        ground = cells[np.isfinite(cells[:, 2])]
        self._cells, self._ground, self._heights = tree_of(cells[:, :2]), tree_of(ground[:, :2]), ground[:, 2]

    def covers(self, xy: np.ndarray) -> np.ndarray:
        return np.isfinite(self._cells.query(xy, distance_upper_bound=1.5 * CELL_M)[0])

    def ends_near(self, place: np.ndarray, reach_m: float) -> bool:
        """A cut-out that shows no ground has no edge to go by."""
        angles = np.arange(8) * np.pi / 4
        ring = (reach_m + 1.75 * CELL_M) * np.column_stack([np.cos(angles), np.sin(angles)])
        return bool(self._ground.n and not self.covers(place + ring).all())

    def ground(self, xy: np.ndarray) -> np.ndarray:
        """The height of the nearest ground; NaN if the survey shows none."""
        return np.append(self._heights, np.nan)[self._ground.query(xy)[1]]

    def extent(self, start: np.ndarray, heading: np.ndarray, reach_m: float, half_width_m: np.ndarray) -> float:
        """How far the survey goes on along a strip, within reach. `half_width_m` is at its start and at that reach.

        A cut-out that shows no ground has no edge to go by.
        """
        if not self._ground.n:
            return reach_m
        stations = np.arange(0, reach_m, _STEP_M)
        distance = self._cells.query(start + np.outer(stations, heading))[0]
        return float(stations[distance < np.interp(stations, (0, reach_m), half_width_m) + CELL_M].max(initial=0.0))
