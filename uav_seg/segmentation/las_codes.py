"""Labels as the classification codes of a LAS file."""

import numpy as np

from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.las_codes import SHIELD_WIRE_CODE
from uav_seg.ops.voxels.grid import first_in_cell, voxelise

LOW_VEGETATION_CODE = 3
VEGETATION_STEPS_M = (0.5, 1.5)  # low, medium, high: the steps of the French national survey


def codes_of(labels: np.ndarray, fine: np.ndarray | None, plant_heights_m: np.ndarray) -> np.ndarray:
    """(N,) uint8. `plant_heights_m` has a row for each point of vegetation, whose code is 3, 4 or 5 by it."""
    codes = LAS_CODES.take(labels)
    codes[labels == Label.VEGETATION] = LOW_VEGETATION_CODE + np.digitize(plant_heights_m, VEGETATION_STEPS_M)
    if fine is not None:
        codes[fine == Fine.SHIELD_WIRE] = SHIELD_WIRE_CODE
    return codes


def height_above(xyz: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Height over the ground point that is nearest in x and y, to half a metre; infinite where that is undefined."""
    from scipy.spatial import KDTree  # slow to import, and surveys do without it

    ground = ground[first_in_cell(ground * (1, 1, 0), 0.5)]
    columns, column_of_point = voxelise(xyz * (1, 1, 0), 0.5)
    if not len(ground) or not len(columns):
        return np.full(len(xyz), np.inf)
    tree = KDTree(ground[:, :2], balanced_tree=False, compact_nodes=False)
    _, nearest = tree.query((columns.cells[:, :2] + 0.5) * columns.size_m)
    return np.where(column_of_point < 0, np.inf, xyz[:, 2] - ground[nearest, 2][column_of_point])
