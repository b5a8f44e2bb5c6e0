"""A class for each occupied cell, from labels that are sometimes wrong."""

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.mapping.live.cells import OCCUPIED, Table, is_inside, leaf, slot_at
from uav_seg.mapping.live.surroundings import may_be_wire

_FULL_VOTE = 50
_MAX_LEAD = 200  # so that a long-held label can still be overturned
_LEAD = 20  # enough where neighbours agree
_LONE_LEAD = 75  # where they do not, it takes two confident rounds, on a cell that was hit more than once
_ALLIES = 2
_ALLY_CELLS = 2
_WIRE = int(Label.WIRE)


@njit(cache=True, nogil=True)
def vote(table: Table, xyz: np.ndarray, labels: np.ndarray, confidence: np.ndarray, voxel: float) -> np.ndarray:
    """A running majority, weighted by confidence, of points given in cells. Lists the cells that got a vote."""
    state, blocks, pages, cells = table.state, table.blocks, table.pages, table.cells
    voted = np.zeros(table.spare_slots[1] + 1, np.bool_)
    for i in range(len(xyz)):
        if not (labels[i] and confidence[i] > 0 and is_inside(state, xyz[i, 0], xyz[i, 1], xyz[i, 2])):
            continue
        slot = slot_at(blocks, pages, int(xyz[i, 0]), int(xyz[i, 1]), int(xyz[i, 2]))
        cell, weight = cells[slot], int(min(confidence[i], 1.0) * _FULL_VOTE)
        if not cell.scans:
            continue
        lead = np.int64(cell.votes) + (weight if labels[i] == cell.label else -weight)
        if lead < 0:
            cell.label = labels[i]
        cell.votes = min(abs(lead), _MAX_LEAD)
        voted[slot] = True
    slots = np.nonzero(voted)[0].astype(np.int32)
    for slot in slots:
        cell = cells[slot]
        if cell.label == cell.trusted or cell.votes < _LEAD:
            continue
        if cell.label == _WIRE and not may_be_wire(table, cell, voxel):
            continue
        if (cell.votes >= _LONE_LEAD and cell.scans > 1) or _has_allies(table, cell):
            cell.trusted = cell.label
    return slots


@leaf
def _has_allies(table: Table, cell: np.record) -> bool:
    """Whether cells nearby have the same label, and they are not a small minority there."""
    state, blocks, pages, cells = table.state, table.blocks, table.pages, table.cells
    x, y, z, allies, others = cell.index[0], cell.index[1], cell.index[2], -1, 0
    for i in range(max(x - _ALLY_CELLS, 0), min(x + _ALLY_CELLS + 1, state.shape[0])):
        for j in range(max(y - _ALLY_CELLS, 0), min(y + _ALLY_CELLS + 1, state.shape[1])):
            for k in range(max(z - _ALLY_CELLS, 0), min(z + _ALLY_CELLS + 1, state.shape[2])):
                if state[i, j, k] == OCCUPIED:
                    label = cells[slot_at(blocks, pages, i, j, k)].label
                    allies += label == cell.label
                    others += label != cell.label and label != 0
    return allies >= _ALLIES and 2 * allies >= others
