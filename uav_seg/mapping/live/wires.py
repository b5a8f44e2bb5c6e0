"""Wires in the drone's own map: catenaries through what hangs alone, laid back into the map and run on past it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.lines.catenary import Wire, hits_along
from uav_seg.mapping.distance_field import DistanceField
from uav_seg.mapping.live import run_ons
from uav_seg.mapping.live.cells import (
    PLAIN,
    SLIM,
    Table,
    add_hits,
    is_inside,
    occupy,
    relist,
    slices_at,
    slot_at,
    vacate,
)
from uav_seg.mapping.live.clearing import FIRM, LOOSE
from uav_seg.mapping.live.kinks import metres_to_kink
from uav_seg.mapping.live.range_image import RangeImage
from uav_seg.mapping.live.strays import Strays
from uav_seg.mapping.live.wire_candidates import is_brow, is_glimpsed, mark_alone
from uav_seg.mapping.live.wire_search import FIRM_PLACES, TOLERANCE_M, follow, length_of, places_on, search
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.ops.neighbours.box_index import index_boxes

_HOLD_S = 1.0  # a fit that flickers does not take its margin with it
_MOST_BY_LABEL = 600  # new cells that only a label calls wire; simulated lines give under 200 at a time
_SEEDS, _MOST_NEW = 12, 6  # tried, and wires taken up, in one scan
_NEAR_SHARE = 2 / 3  # silence is believed within this share of the wire range, and of the range that a wire was seen at
_WIRE = int(Label.WIRE)
_WAITING, _FITTED = 0, 1  # a hit's owner; it is negative for none
_NO_BOXES = np.empty((0, 2, 3))


@dataclass
class _Known:
    fit: Wire
    stations: np.ndarray = field(default_factory=lambda: np.empty(0))  # of its hits
    reach: float = 0.0  # of its run-ons
    to_kinks: np.ndarray = field(default_factory=lambda: np.full(2, np.inf))  # from each end
    seen_from: float = 0.0  # the longest range of a return
    fitted_at: float = 0.0
    ring: np.ndarray = field(default_factory=lambda: np.zeros(run_ons.PIECES, run_ons.PIECE))

    def __post_init__(self) -> None:
        self.axis = int(np.abs([self.fit.east, self.fit.north, self.fit.slope]).argmax())


class Changes(NamedTuple):
    slots: np.ndarray  # cells whose margin may have changed
    added: np.ndarray  # (N, 2, 3) boxes of run-ons, in world metres
    removed: np.ndarray


class Wires:
    """Fits are in world metres. `grid` gives the window's place."""

    def __init__(self, table: Table, strays: Strays, margin: float) -> None:
        self._table, self._strays, self._margin = table, strays, margin
        self._known: list[_Known] = []
        self._loose = np.empty(0, np.int32)  # cells that may be hits on a wire, and are on none
        self._boxes = _NO_BOXES
        self._rng = np.random.default_rng(0)

    @property
    def fits(self) -> list[Wire]:
        return [known.fit for known in self._known]

    def run_ons_near(self, low: np.ndarray, high: np.ndarray) -> Obstacles:
        return self.obstacles(_reaching(self._boxes, low - self._margin, high + self._margin))

    def obstacles(self, boxes: np.ndarray) -> Obstacles:
        count = len(boxes)
        return Obstacles(boxes[:, 0], boxes[:, 1], np.full(count, _WIRE, np.uint8), np.full(count, self._margin))

    def update(
        self, grid: DistanceField, image: RangeImage, hit: np.ndarray, wire_range: float, now: float, refit: bool
    ) -> Changes:
        """Looks for new wires through this scan's strays and the cells `hit`. With `refit`, follows the known ones."""
        table, strays, voxel, eye = self._table, self._strays, grid.voxel, image.eye.position
        changed, earlier = [hit[:0]], hit[:0]
        if refit:
            suspects, earlier = _suspects(table.cells, table.spare_slots[1], eye, voxel)
            mark_alone(table, suspects, eye, voxel)  # a tree may fill in round one
            changed += [suspects, earlier]
        else:
            suspects = np.union1d(self._loose, hit)
        slots, xyz, forms, times = _hits(table.cells, suspects, refit, eye, grid.origin, voxel)
        in_air = np.flatnonzero(strays.held["form"])
        lone = strays.held[in_air]
        xyz, times = np.vstack([xyz, lone["xyz"]]), np.append(times, lone["born"].astype(np.float32))
        forms, owner = np.append(forms, lone["form"]), np.full(len(xyz), -1)
        ranges, fresh = np.linalg.norm(xyz - (grid.origin + eye * voxel), axis=1), times >= np.float32(now)
        found = self._fit(grid, xyz, forms, owner, ranges, fresh, refit) if len(xyz) and (refit or fresh.any()) else []

        self._loose, borne_out = slots[owner[: len(slots)] < 0], owner[len(slots) :] == _FITTED
        if borne_out.any():
            changed.append(_hang(table, add_hits(table, lone["xyz"][borne_out], grid.origin, voxel, now, True)[0]))
            strays.held = np.delete(strays.held, in_air[borne_out])
        for known, rows in found:
            wire = known.fit
            known.stations, known.fitted_at = wire.stations(xyz[rows]), now
            known.reach = max(known.reach, min(run_ons.TIMES_MEASURED * length_of(wire), run_ons.LONGEST_M))
            known.seen_from = max(known.seen_from, ranges[rows[fresh[rows]]].max(initial=0))
            stations = np.linspace(wire.first, wire.last, int(2 * length_of(wire) / voxel) + 2)
            places = (np.vstack([xyz[rows], wire.at(stations)]) - grid.origin) / voxel
            strength = FIRM if places_on(xyz, rows, wire) >= FIRM_PLACES else LOOSE
            changed.append(_lay(table, places, strength, times[rows].max(), now))
        _drop_unconfirmed(table, earlier, now)
        if self._known and (refit or found):
            self._find_kinks()
        laid = self._known if refit else [known for known, _ in found]
        return Changes(np.concatenate(changed), *self._run_on(laid, grid, image, wire_range, now))

    def _fit(
        self,
        grid: DistanceField,
        xyz: np.ndarray,
        forms: np.ndarray,
        owner: np.ndarray,
        ranges: np.ndarray,
        fresh: np.ndarray,
        refit: bool,
    ) -> list[tuple[_Known, np.ndarray]]:
        """The wires that were fitted, with their rows of `xyz`, which they now own."""
        index, found = index_boxes(xyz, xyz), []
        given = self._table, grid.origin, grid.voxel, xyz, forms, index, owner
        for known in sorted(self._known, key=lambda known: -len(known.stations)):  # of two on one wire, one starves
            if not refit:  # its new hits wait for the next fit, and must not begin a second wire
                owner[hits_along(xyz, index, owner, known.fit, TOLERANCE_M)] = _WAITING
                continue
            wire, rows = follow(*given, known.fit)
            if len(rows):
                known.fit, owner[rows] = wire, _FITTED
                found.append((known, rows))
        loose = np.flatnonzero((owner < 0) & (fresh | refit))
        turn = ranges[loose] * np.where(fresh[loose], 1, 4) * self._rng.random(len(loose))  # the near and new, mostly
        seeds = loose[np.argsort(turn)[:_SEEDS]]
        for _ in range(_MOST_NEW):
            wire, rows, tried = search(*given, seeds)
            if not len(rows):
                break
            self._known.append(_Known(wire))
            found.append((self._known[-1], rows))
            owner[hits_along(xyz, index, owner, wire, TOLERANCE_M)] = _WAITING
            owner[rows], seeds = _FITTED, seeds[tried:]
        return found

    def _find_kinks(self) -> None:
        ends, outward = _ends(np.array(self.fits))
        is_firm = np.repeat([len(known.stations) >= FIRM_PLACES for known in self._known], 2)
        for known, metres in zip(self._known, metres_to_kink(ends, outward, is_firm).reshape(-1, 2), strict=True):
            known.to_kinks = metres

    def _run_on(
        self, wires: list[_Known], grid: DistanceField, image: RangeImage, wire_range: float, now: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The boxes laid and those taken away. A wire that has lost its hits goes, unless the window left them."""
        added, removed, gone = [_NO_BOXES], [_NO_BOXES], set()
        eye = grid.origin + image.eye.position * grid.voxel
        for known in wires:
            wanted = run_ons.envelope(
                known.fit, known.stations, np.minimum(known.reach, known.to_kinks), known.axis, eye
            )
            if now - known.fitted_at > _HOLD_S:
                ends = (wanted[:, 0, 1:4] - grid.origin) / grid.voxel
                if ((ends >= 0) & (ends < grid.depth.shape)).all() or not known.ring["laid"].any():
                    wanted = wanted[:0]
                    gone.add(id(known))
            near = _NEAR_SHARE * min(wire_range, known.seen_from or wire_range)
            new, old = run_ons.lay(self._table, image, grid.origin, grid.voxel, wanted, known.ring, near)
            added.append(new)
            removed.append(old)
        self._known = [known for known in self._known if id(known) not in gone]
        new, old = np.concatenate(added), np.concatenate(removed)
        if len(new) or len(old):
            self._boxes = np.concatenate([_NO_BOXES, *(run_ons.laid_boxes(known.ring) for known in self._known)])
        return new, old


def _ends(fits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both ends of each row of a table of wires, and the unit vectors that lead on from them."""
    x, y, z, east, north, slope, curvature = fits[:, :7].repeat(2, axis=0).T
    stations, start = fits[:, 7:].ravel(), np.arcsinh(slope)
    angle = start + curvature * stations
    ends = np.column_stack(
        [x + east * stations, y + north * stations, z + (np.cosh(angle) - np.cosh(start)) / curvature]
    )
    return ends, np.column_stack([east, north, np.sinh(angle)]) * (np.tile([-1, 1], len(fits)) / np.cosh(angle))[
        :, None
    ]


@njit(cache=True, nogil=True)
def _reaching(boxes: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    wanted = np.ones(len(boxes), np.bool_)
    for row in range(len(boxes)):
        for axis in range(3):
            wanted[row] &= (boxes[row, 1, axis] >= low[axis]) & (boxes[row, 0, axis] <= high[axis])
    return boxes[wanted]


@njit(cache=True, nogil=True)
def _suspects(cells: np.ndarray, last: int, eye: np.ndarray, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """The cells that may be hits on a wire or need its margin, and those that are on one now."""
    slots, strung = np.empty(last + 1, np.int32), np.empty(last + 1, np.int32)
    count = strung_count = 0
    for slot in range(1, last + 1):
        cell = cells[slot]
        slots[count], strung[strung_count] = slot, slot
        may_be = (cell.form == SLIM) | (cell.trusted == _WIRE) | is_glimpsed(cell, eye, voxel)
        count += (cell.scans > 0) & (cell.alone | cell.isolated | (may_be & (not is_brow(cell))))
        strung_count += cell.strung > 0
    return slots[:count], strung[:strung_count]


@njit(cache=True, nogil=True)
def _hits(
    cells: np.ndarray, suspects: np.ndarray, strung: bool, eye: np.ndarray, corner: np.ndarray, voxel: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The slots to fit wires to, their returns in world metres, their forms, and when they were hit.

    A wood that is labelled wire would hold up the scan, so the nearest labels go first.
    """
    wanted, by_label = np.zeros(len(suspects), np.bool_), np.full(len(suspects), np.inf)
    for row, slot in enumerate(suspects):
        cell = cells[slot]
        if cell.scans and (strung or not cell.strung) and not is_brow(cell):
            labelled = (
                cell.trusted == _WIRE and cell.suspended >= 0
            )  # a wrong label on the ground must not span the sky
            wanted[row] = cell.alone or cell.form == SLIM or (labelled and cell.strung > 0)
            if labelled and not wanted[row]:
                by_label[row] = (cell.hit[0] - eye[0]) ** 2 + (cell.hit[1] - eye[1]) ** 2 + (cell.hit[2] - eye[2]) ** 2
    rows = np.flatnonzero(np.isfinite(by_label))
    wanted[rows[np.argsort(by_label[rows])[:_MOST_BY_LABEL]]] = True
    slots = suspects[wanted]
    xyz, forms, times = np.empty((len(slots), 3)), np.empty(len(slots), np.int64), np.empty(len(slots))
    for row, slot in enumerate(slots):
        cell = cells[slot]
        forms[row], times[row] = PLAIN if cell.alone and cell.form == SLIM else cell.form, cell.hit_time
        for axis in range(3):
            xyz[row, axis] = corner[axis] + cell.hit[axis] * voxel
    return slots, xyz, forms, times


@njit(cache=True, nogil=True)
def _hang(table: Table, slots: np.ndarray) -> np.ndarray:
    """Strays that a wire bears out may have left the view, where no ray can vouch for them."""
    for slot in slots:
        cell = table.cells[slot]
        cell.alone, cell.suspended = True, max(cell.suspended, 1)
        relist(table, cell)
    return slots


@njit(cache=True, nogil=True)
def _lay(table: Table, places: np.ndarray, strength: int, latest: float, now: float) -> np.ndarray:
    """Marks the cells of a wire's hits and of its curve, occupying those that no return has."""
    state, blocks, pages, cells = table.state, table.blocks, table.pages, table.cells
    slots, count = np.empty(len(places), np.int32), 0
    for i in range(len(places)):
        x, y, z = places[i, 0], places[i, 1], places[i, 2]
        if is_inside(state, x, y, z):
            slot = slot_at(blocks, pages, int(x), int(y), int(z)) or occupy(table, int(x), int(y), int(z), now)
            if slot:
                cell = cells[slot]
                if not cell.scans:
                    cell.slices |= slices_at(x, y, z)
                cell.strung, cell.strung_time = strength, now
                relist(table, cell)
                if latest >= cell.missed_since:  # a return anywhere on a wire speaks for all of it
                    cell.misses = 0
                slots[count], count = slot, count + 1
    return slots[:count]


@njit(cache=True, nogil=True)
def _drop_unconfirmed(table: Table, slots: np.ndarray, now: float) -> None:
    for slot in slots:
        cell = table.cells[slot]
        if now - cell.strung_time > _HOLD_S:
            cell.strung = 0
            if not cell.scans:
                vacate(table, slot, cell.was)
