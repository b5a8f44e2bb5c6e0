"""Which returns may come from wires or supports, by their label or by their shape alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.lines.groups import chained, near, rows_of, tree_of
from uav_seg.lines.patch import Patch
from uav_seg.ops.voxels.grid import first_in_cell, number_cells

LOWEST_WIRE_M = 2.5  # anything lower is a fence or a hedge
TOLERANCE_M = 0.5  # of a wire's returns from its curve; it takes a bundle as one wire
MOST_ROOM_M = 8.0
_THINNING_M, _CROWD_CELL_M = 0.2, 1.0
_ALONE_M, _ALONE_SPACINGS = 3.0, 3.0  # a crown has other returns within both
# The most cells of a row in the open air round a point, and its width. Noise has no class, and may be a whole bundle.
_WIRE_ROW, _BUNDLE_ROW = (10, TOLERANCE_M), (24, 2 * TOLERANCE_M)
_OPEN_AIR_M, _OPEN_AIR_SPACINGS, _CROWD = 1.5, 2.0, 3  # with this many others so near, it may be a twig or an eave
_LONGEST_ARM_M = 15.0
_FITTING_M = 1.0  # this near a tower, it may be a jumper, a stay or steel
_CROWN_M, _CROWN_SPACINGS, _LEAVES = 2.5, 3.5, 8  # a return labelled tower with so many of plants near may be a tree

HIT = np.dtype([("xyz", "f8", 3), ("height", "f8"), ("in_open_air", "?"), ("labelled", "?"), ("room", "f8")])
STEEL = np.dtype([("xyz", "f8", 3), ("height", "f8"), ("is_bare", "?")])


@dataclass(frozen=True, eq=False)
class Hits:
    """Returns that may come from wires."""

    xyz: np.ndarray  # (H, 3)
    heights: np.ndarray  # (H,) over the ground; infinite where none was seen
    in_open_air: np.ndarray  # (H,) bool; the rest may be twigs, eaves or steel
    labelled: np.ndarray  # (H,) bool: as wire; the rest only hang alone
    room_m: np.ndarray  # (H,) to the nearest return of something else that is beside or over it

    @staticmethod
    def of(records: np.ndarray) -> "Hits":
        """The labelled ones go first, so that no stray can start a wire through them."""
        records = records[np.argsort(~records["labelled"], kind="stable")]
        return Hits(*(np.ascontiguousarray(records[name]) for name in HIT.names or ()))

    @cached_property
    def tree(self) -> cKDTree:
        return tree_of(self.xyz)


def relabel_rows_of_steel(patch: Patch) -> None:
    """A long, thin, level row of returns is a wire, even if it is labelled tower."""
    rows = np.flatnonzero((patch.labels == Label.TOWER) & (patch.heights > LOWEST_WIRE_M))
    cell, firsts = number_cells(patch.xyz[rows], _CROWD_CELL_M)
    cells, is_wire = patch.xyz[rows[firsts]], np.zeros(len(firsts), bool)
    thin = np.flatnonzero(_hang_alone(cells, tree_of(cells), _ALONE_M, *_BUNDLE_ROW)) if len(cells) else firsts
    for own in rows_of(chained(cells[thin], _ALONE_M)) if len(thin) else ():
        is_wire[thin[own]] = np.ptp(cells[thin[own], :2], axis=0).max() > _LONGEST_ARM_M
    patch.labels[rows[is_wire[cell]]] = Label.WIRE


def wire_hits(patch: Patch) -> np.ndarray:
    """HIT records of what is labelled wire, and of what hangs alone in the air under any other label."""
    raised = (patch.heights > LOWEST_WIRE_M / 2) | (patch.labels == Label.BUILDING)  # so that eaves have their roof
    labelled = _thinned(patch, raised & (patch.labels == Label.WIRE), _THINNING_M)
    others = _thinned(patch, raised & ~np.isin(patch.labels, HANGING), _CROWD_CELL_M)
    alone = patch.heights[others] > LOWEST_WIRE_M
    alone_m = max(_ALONE_M, _ALONE_SPACINGS * patch.spacing_m)
    cells, classless = tree_of(patch.xyz[others]), patch.labels[others] <= Label.OTHER
    for own, row in ((alone & ~classless, _WIRE_ROW), (alone & classless, _BUNDLE_ROW)):
        alone[own] = _hang_alone(patch.xyz[others[own]], cells, alone_m, *row)
    rows = np.append(labelled, others[alone])
    hits = np.zeros(len(rows), HIT)
    if len(rows):
        xyz, crowd = patch.xyz[rows], tree_of(patch.xyz[others[~alone]])
        hits["xyz"], hits["height"], hits["labelled"][: len(labelled)] = xyz, patch.heights[rows], True
        distance, nearest = crowd.query(xyz, 2 * _CROWD, distance_upper_bound=max(MOST_ROOM_M, alone_m))
        is_beside = np.append(crowd.data[:, 2], -np.inf)[nearest] > xyz[:, 2:] - LOWEST_WIRE_M
        hits["room"] = distance.min(axis=1, where=is_beside, initial=MOST_ROOM_M)
        crowded = distance[:, _CROWD - 1] < max(_OPEN_AIR_M, _OPEN_AIR_SPACINGS * patch.spacing_m)
        crowded |= near(xyz, patch.xyz[patch.labels == Label.TOWER], _FITTING_M) | patch.in_sliver(xyz)
        hits["in_open_air"] = ~crowded & (hits["height"] > LOWEST_WIRE_M)
    return hits


def steel(patch: Patch) -> np.ndarray:
    """STEEL records of what is labelled tower or insulator."""
    rows = _thinned(patch, (patch.labels == Label.TOWER) | (patch.labels == Label.INSULATOR), _THINNING_M)
    records = np.zeros(len(rows), STEEL)
    if len(rows):
        records["xyz"], records["height"] = patch.xyz[rows], patch.heights[rows]
        crowns = patch.xyz[(patch.labels == Label.VEGETATION) & (patch.heights > LOWEST_WIRE_M)]
        records["is_bare"] = ~near(records["xyz"], crowns, max(_CROWN_M, _CROWN_SPACINGS * patch.spacing_m), _LEAVES)
    return records


def _thinned(patch: Patch, wanted: np.ndarray, cell_m: float) -> np.ndarray:
    """The row of one wanted point in each cell."""
    rows = np.flatnonzero(wanted)
    return rows[first_in_cell(patch.xyz.take(rows, axis=0), cell_m)]


def _hang_alone(xyz: np.ndarray, crowd: cKDTree, air_m: float, most: int, width_m: float) -> np.ndarray:
    """Which points have nothing within `air_m`, but for a row that they are part of and that is not steep."""
    alone = np.isinf(crowd.query(xyz, [most + 1], distance_upper_bound=air_m)[0][:, 0])
    if crowd.n:
        distance, nearest = crowd.query(xyz[alone], most, distance_upper_bound=air_m)
        offsets = (crowd.data[nearest % crowd.n] - xyz[alone, None]) * np.isfinite(distance)[..., None]
        lengths = np.linalg.norm(offsets, axis=2, keepdims=True)
        ways = offsets / np.maximum(lengths, _CROWD_CELL_M)
        way = np.take_along_axis(ways, lengths.argmax(axis=1)[:, None], axis=1)
        in_row = np.linalg.norm(np.cross(offsets, way), axis=2).max(axis=1) < width_m
        alone[alone] = in_row & (np.abs(way[:, 0, 2]) < np.sqrt(0.5))
    return alone
