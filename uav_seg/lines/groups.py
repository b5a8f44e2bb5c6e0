"""Things that belong together because they touch."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from uav_seg.ops.voxels.grid import voxelise

_CHAIN_LINKS = 24  # bounds the memory, however dense the points


def tree_of(points: np.ndarray) -> cKDTree:
    """Quick to build, since most of these trees are asked little."""
    return cKDTree(points, balanced_tree=False, compact_nodes=False)


def members(owner: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of `count` owners, its rows."""
    order = np.argsort(owner, kind="stable")
    return np.split(order, np.searchsorted(owner[order], np.arange(count)))[1:]


def touching(xyz: np.ndarray, cell_m: float) -> np.ndarray:
    """Each point's group, from 0. Points in cells that touch, if only at a corner, share one."""
    voxels, voxel = voxelise(xyz, cell_m)
    pairs = cKDTree(voxels.cells, balanced_tree=False).query_pairs(1.8, output_type="ndarray")
    return linked(pairs, len(voxels))[voxel]


def chained(xyz: np.ndarray, reach_m: float) -> np.ndarray:
    """Each point's group, from 0. A point shares one with its nearest few within reach."""
    nearest = cKDTree(xyz, balanced_tree=False).query(xyz, _CHAIN_LINKS, distance_upper_bound=reach_m)[1]
    found = nearest < len(xyz)
    return linked(np.column_stack([found.nonzero()[0], nearest[found]]), len(xyz))


def linked(pairs: np.ndarray, count: int) -> np.ndarray:
    """The group, from 0, of each of `count` things, of which (P, 2) pairs share one."""
    links = coo_matrix((np.ones(len(pairs), bool), tuple(pairs.astype(int).T)), (count, count))
    return connected_components(links, directed=False)[1]


def rows_of(group: np.ndarray) -> list[np.ndarray]:
    return members(group, group.max(initial=-1) + 1)


def near(xyz: np.ndarray, others: np.ndarray, reach_m: float, count: int = 1) -> np.ndarray:
    """Which points have at least `count` of `others` within reach."""
    return np.isfinite(tree_of(others).query(xyz, [count], distance_upper_bound=reach_m)[0][:, 0])
