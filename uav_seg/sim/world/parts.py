"""Which shapes make up one thing: a wire from fixing to fixing, or a whole tower."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import Label
from uav_seg.sim.world.shapes import CAPSULE, Shapes

_TOWER_CELL_M = 1.5


def number_parts(shapes: Shapes) -> np.ndarray:
    """For each shape, the row of the first shape of its part. What is neither wire nor tower stands alone."""
    parts = np.arange(len(shapes))
    wire = (shapes.label == Label.WIRE) & (shapes.kind == CAPSULE)
    goes_on = wire[1:] & wire[:-1] & (shapes.a[1:] == shapes.b[:-1]).all(axis=1)
    parts[1:][goes_on] = 0
    parts = np.maximum.accumulate(parts)
    if len(rows := np.flatnonzero(shapes.label == Label.TOWER)):
        _, firsts, towers = np.unique(_towers(shapes[rows]), return_index=True, return_inverse=True)
        parts[rows] = rows[firsts][towers]
    return parts


def _towers(members: Shapes) -> np.ndarray:
    """Seen from above, a tower's members join up, and no two towers touch."""
    ends = np.floor(members.hulls[:, :4].reshape(-1, 2) / _TOWER_CELL_M)
    cells, cell_of_end = np.unique(ends, axis=0, return_inverse=True)
    spanned = cell_of_end.reshape(-1, 2)
    links = np.concatenate([spanned, cKDTree(cells).query_pairs(1.5, output_type="ndarray")])
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(len(cells), len(cells)))
    return connected_components(graph, directed=False)[1][spanned[:, 0]]
