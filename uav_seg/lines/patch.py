"""The points of one box of the ground plan, and the ground under them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.ops.voxels.grid import first_in_cell, number_cells

_GROUND_CELL_M, _GROUND_CELLS, _GROUND_REACH_M = 1.0, 5, 40.0
_SLIVER_CELL_M, _SLIVER_CELLS = 2.0, 4
_SLIVER_M = 0.15  # the root mean square distance of those cells' returns from a line in plan


@dataclass(frozen=True, eq=False)
class Patch:
    xyz: np.ndarray  # (N, 3) metres
    labels: np.ndarray  # (N,) uint8 Label
    noise: np.ndarray  # (N,) bool; these are OTHER. They may be a wire, but are never a finding

    def ground(self, xyz: np.ndarray) -> np.ndarray:
        """The ground's height under each point, or NaN. It is a median, so one wrong label does not move it."""
        tree, heights = self._ground
        if not tree.n:
            return np.full(len(xyz), np.nan)
        nearest = tree.query(xyz[:, :2], _GROUND_CELLS, distance_upper_bound=_GROUND_REACH_M)[1]
        return np.where(nearest[:, -1] < tree.n, np.sort(heights[nearest], axis=1)[:, _GROUND_CELLS // 2], np.nan)

    @cached_property
    def heights(self) -> np.ndarray:
        """(N,) over the ground; infinite where none was seen."""
        heights, raised = np.zeros(len(self.xyz)), np.flatnonzero(self.labels != Label.GROUND)
        column, firsts = number_cells(self._plan.take(raised, axis=0), _GROUND_CELL_M / 2)
        ground = self.ground(self.xyz[raised[firsts]])[column]
        heights[raised] = np.nan_to_num(self.xyz[raised, 2] - ground, nan=np.inf)
        return heights

    @cached_property
    def spacing_m(self) -> float:
        """Between returns, in plan."""
        return 4.0 * float(np.sqrt(len(first_in_cell(self._plan, 4.0)) / max(len(self.xyz), 1)))

    def in_sliver(self, xyz: np.ndarray) -> np.ndarray:
        """Where the survey is only centimetres wide, as at the edge of a tile. Anything there looks like a wire."""
        land = self._plan.compress(~np.isin(self.labels, HANGING), axis=0)
        land = land[first_in_cell(land, _SLIVER_CELL_M), :2]
        tree = cKDTree(land, balanced_tree=False, compact_nodes=False)
        nearest = tree.query(xyz[:, :2], _SLIVER_CELLS, distance_upper_bound=_GROUND_REACH_M)[1]
        hit, rank = np.nonzero(nearest < tree.n)
        steps, count = np.zeros((*nearest.shape, 2)), np.bincount(hit, minlength=len(xyz))
        steps[hit, rank] = land[nearest[hit, rank]] - xyz[hit, :2]
        return (count == _SLIVER_CELLS) & (
            np.linalg.eigvalsh(steps.transpose(0, 2, 1) @ steps)[:, 0] < count * _SLIVER_M**2
        )

    @cached_property
    def _plan(self) -> np.ndarray:
        plan = self.xyz.copy()
        plan[:, 2] = 0
        return plan

    @cached_property
    def ground_cells(self) -> np.ndarray:
        """(G, 3): a return from each small cell of the ground."""
        rows = np.flatnonzero(self.labels == Label.GROUND)
        return self.xyz[rows[first_in_cell(self._plan.take(rows, axis=0), _GROUND_CELL_M)]]

    @cached_property
    def _ground(self) -> tuple[cKDTree, np.ndarray]:
        ground = self.ground_cells
        return cKDTree(ground[:, :2], balanced_tree=False, compact_nodes=False), np.append(ground[:, 2], np.nan)
