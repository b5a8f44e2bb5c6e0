"""Boxes round points."""

import numpy as np
from numba import njit

from uav_seg.mapping.obstacles import Obstacles

_RUN_LOSS_CELLS = 0.1  # how much wider than its thinnest cell a vertical run may be


def joined(*parts: Obstacles) -> Obstacles:
    return Obstacles(
        np.concatenate([part.low for part in parts]),
        np.concatenate([part.high for part in parts]),
        np.concatenate([part.label for part in parts]),
        np.concatenate([part.margin for part in parts]),
    )


def chosen(obstacles: Obstacles, rows: np.ndarray) -> Obstacles:
    return Obstacles(obstacles.low[rows], obstacles.high[rows], obstacles.label[rows], obstacles.margin[rows])


def cell_keys(xyz: np.ndarray, voxel: float) -> np.ndarray:
    """One integer for each cubic cell, rising with z first."""
    cells = ((xyz - xyz.min(axis=0)) / voxel + 0.5).astype(np.int64)
    return np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 2)


def point_boxes(xyz: np.ndarray, labels: np.ndarray, margins: np.ndarray, voxel: float) -> Obstacles:
    """The tight bounds of each cell's points, with the largest of their margins. Upright runs become one box."""
    if not len(xyz):
        return Obstacles(xyz, xyz, labels, margins[labels])
    keys = cell_keys(xyz, voxel)
    order = np.argsort(keys)
    low, high, label = _bounds_of_runs(keys[order], xyz[order], labels[order], margins, _RUN_LOSS_CELLS * voxel)
    return Obstacles(low, high, label, margins[label])


@njit(cache=True)
def _bounds_of_runs(
    keys: np.ndarray, xyz: np.ndarray, labels: np.ndarray, margins: np.ndarray, loss: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    low, high, label = np.empty_like(xyz), np.empty_like(xyz), np.empty_like(labels)
    thinnest = np.empty(2)
    count, point = 0, 0
    while point < len(keys):
        first = point
        label[count] = labels[first]
        for axis in range(3):
            low[count, axis] = high[count, axis] = xyz[first, axis]
        while point < len(keys) and keys[point] == keys[first]:
            for axis in range(3):
                low[count, axis] = min(low[count, axis], xyz[point, axis])
                high[count, axis] = max(high[count, axis], xyz[point, axis])
            if (margins[labels[point]], labels[point]) > (margins[label[count]], label[count]):
                label[count] = labels[point]
            point += 1
        below = count - 1
        merges = first > 0 and keys[first - 1] + 1 == keys[first] and label[below] == label[count]
        for axis in range(2):
            width = high[count, axis] - low[count, axis]
            if merges:
                thinnest[axis] = min(thinnest[axis], width)
                union = max(high[below, axis], high[count, axis]) - min(low[below, axis], low[count, axis])
                merges = union <= thinnest[axis] + loss
        for axis in range(3):
            if merges:
                low[below, axis] = min(low[below, axis], low[count, axis])
                high[below, axis] = max(high[below, axis], high[count, axis])
            elif axis < 2:
                thinnest[axis] = high[count, axis] - low[count, axis]
        count += not merges
    return low[:count].copy(), high[:count].copy(), label[:count].copy()
