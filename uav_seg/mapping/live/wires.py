"""Wires in the drone's own map: catenaries through the cells that hang alone, laid back into the map."""

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.lines.catenary import Wire, find_wires
from uav_seg.mapping.live.cells import Table, is_inside, occupy, relist, slices_at, slot_at, vacate
from uav_seg.mapping.live.clearing import FIRM, LOOSE
from uav_seg.mapping.live.strays import CLOSE_RETURNS
from uav_seg.mapping.live.wire_candidates import CLEAR_M, is_brow, is_glimpsed, mark_alone, share_crowded

_TOLERANCE_M = 0.35
_MIN_PLACES = 5
_FIRM_PLACES = 10
_RUN_ON_M = 5.0  # a wire does not end at its last return
_MAX_CROWDED = 0.2  # of the length of a wire with few hits
_HOLD_S = 1.0  # a fit that flickers does not take its margin with it
_MOST_BY_LABEL = 600  # new cells that only a label calls wire; simulated lines give under 200 at a time
_WIRE = int(Label.WIRE)


def string_wires(table: Table, eye: np.ndarray, voxel: float, now: float) -> tuple[list[Wire], np.ndarray]:
    """Fits wires afresh, in metres from the window's corner, and lists the cells that this may have changed."""
    suspects, earlier = _candidates(table.cells, table.spare_slots[1], eye, voxel)
    mark_alone(table, suspects[table.cells["strung"][suspects] < FIRM], eye, voxel)  # a tree may fill in round one
    slots = _to_fit(table.cells, suspects, eye)
    hits = table.cells["hit"][slots].astype(np.float64) * voxel
    found, owner = find_wires(hits, _TOLERANCE_M, _MIN_PLACES)
    wires, changed, loose = [], [suspects, earlier], hits[owner < 0]
    for number, wire in enumerate(found):
        own = owner == number
        places = len(np.unique(np.round(wire.stations(hits[own]))))
        firm = places >= _FIRM_PLACES
        if not firm and _is_chance(table, voxel, wire, places, loose):
            continue
        run_on = min(_RUN_ON_M, (wire.last - wire.first) / 2)
        wires.append(wire._replace(first=wire.first - run_on, last=wire.last + run_on))
        curve = wire.at(np.arange(wires[-1].first, wires[-1].last, voxel / 2)) / voxel
        changed.append(_lay(table, curve, slots[own], FIRM if firm else LOOSE, now))
    _drop_unconfirmed(table, earlier, now)
    return wires, np.concatenate(changed)


def _to_fit(cells: np.ndarray, suspects: np.ndarray, eye: np.ndarray) -> np.ndarray:
    """A wood that is labelled wire would hold up the scan for seconds, so the nearest labels go first."""
    alone, labelled = cells["alone"][suspects], cells["trusted"][suspects] == _WIRE
    new = np.flatnonzero(labelled & ~alone & (cells["strung"][suspects] == 0))
    by_distance = np.linalg.norm(cells["hit"][suspects[new]] - eye, axis=1).argsort()
    labelled[new[by_distance[_MOST_BY_LABEL:]]] = False
    return suspects[alone | labelled]


def _is_chance(table: Table, voxel: float, wire: Wire, places: int, loose: np.ndarray) -> bool:
    """Whether a few returns line up only as rain, dust and twigs do. `places` counts the metres that were hit."""
    beside = np.linalg.norm(loose - wire.at(np.clip(wire.stations(loose), wire.first, wire.last)), axis=1)
    if (beside < 2 * CLEAR_M).sum() >= places - 2:
        return True
    return share_crowded(table, wire.at(np.linspace(wire.first, wire.last, 16)) / voxel, voxel) > _MAX_CROWDED


@njit(cache=True, nogil=True)
def _candidates(cells: np.ndarray, last: int, eye: np.ndarray, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """The cells that may be hits on a wire or need its margin, and those that are on one now."""
    slots, strung = np.empty(last + 1, np.int32), np.empty(last + 1, np.int32)
    count = strung_count = 0
    for slot in range(1, last + 1):
        cell = cells[slot]
        slots[count], strung[strung_count] = slot, slot
        labelled = (cell.trusted == _WIRE) & (cell.suspended >= 0)  # a wrong label on the ground must not span the sky
        suspect = (cell.alone | cell.isolated | labelled | is_glimpsed(cell, eye, voxel)) & (not is_brow(cell))
        count += (cell.scans > 0) & (cell.doubted < CLOSE_RETURNS) & suspect
        strung_count += cell.strung > 0
    return slots[:count], strung[:strung_count]


@njit(cache=True, nogil=True)
def _lay(table: Table, curve: np.ndarray, hits: np.ndarray, strength: int, now: float) -> np.ndarray:
    """Marks a wire's hits and the cells along it, occupying those that no return has."""
    state, blocks, pages, cells = table.state, table.blocks, table.pages, table.cells
    slots, count = np.empty(len(curve) + len(hits), np.int32), 0
    latest = 0.0
    for slot in hits:
        latest = max(latest, cells[slot].hit_time)
        slots[count] = slot
        count += 1
    for i in range(len(curve)):
        x, y, z = curve[i, 0], curve[i, 1], curve[i, 2]
        if is_inside(state, x, y, z):
            slot = slot_at(blocks, pages, int(x), int(y), int(z))
            if not slot:
                slot = occupy(table, int(x), int(y), int(z), now)
            if slot:
                if not cells[slot].scans:
                    cells[slot].slices |= slices_at(x, y, z)
                slots[count] = slot
                count += 1
    for i in range(count):
        cell = cells[slots[i]]
        cell.strung, cell.strung_time = strength, now
        relist(table, cell)
        if latest >= cell.missed_since:  # a return anywhere on a wire speaks for all of it
            cell.misses = 0
    return slots[:count]


@njit(cache=True, nogil=True)
def _drop_unconfirmed(table: Table, slots: np.ndarray, now: float) -> None:
    for slot in slots:
        cell = table.cells[slot]
        if now - cell.strung_time > _HOLD_S:
            cell.strung = 0
            if not cell.scans:
                vacate(table, slot, cell.was)
