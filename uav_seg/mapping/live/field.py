"""A live map's distance field, kept in step with its cells and its prior."""

from collections.abc import Callable
from functools import partial

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.mapping.distance_field import CAP_CELLS, DistanceField, add_obstacles, empty_field
from uav_seg.mapping.live.cell_margins import boxes_of, slots_reaching
from uav_seg.mapping.live.cells import BLOCK, Table
from uav_seg.mapping.live.field_templates import Templates, apply_templates, make_templates, pack_cells
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.runtime.threads import alongside

ObstaclesNear = Callable[[np.ndarray, np.ndarray], Obstacles]

_THREAD_TEMPLATES = 4000  # fewer are not worth a second thread
_CELLS_PER_TEMPLATE = 2000  # of the field, that a box with no template deepens in the time that one template takes
_REBUILT_BOXES = 2000  # a scan; the field only overstates danger until its turn comes
_BOXES_PER_REBUILD = 400  # what one costs before it draws any


class LiveField:
    """Places are in cells from the window's low corner."""

    def __init__(self, table: Table, voxel: float, margins: np.ndarray, run_ons: ObstaclesNear) -> None:
        self._run_ons = run_ons
        self.grid = empty_field(np.zeros(3), table.state.shape, voxel)
        self.prior: ObstaclesNear | None = None
        self._table, self._shape, self._widest = table, np.array(table.state.shape), margins.max()
        self._templates = make_templates(margins[Label.UNLABELLED], voxel)

    def update_for(self, slots: np.ndarray) -> "FieldUpdate":
        return FieldUpdate(self.grid, self._templates, self._table.cells, slots)

    def slots_reaching(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The occupied cells whose margins reach into a box."""
        return slots_reaching(self._table, low, high, self.grid.voxel, self._widest)

    def rebuild_all(self) -> None:
        self.rebuild(np.zeros(3, np.int64), self._shape)

    def rebuild_stale(self, eye: np.ndarray) -> None:
        """Takes out some of what has gone, nearest first."""
        stale = self._table.blocks["stale"]
        blocks = np.column_stack(np.unravel_index(np.flatnonzero(stale.reshape(-1) > 0), stale.shape))
        blocks, budget = blocks[np.argsort(np.square((blocks + 0.5) * BLOCK - eye).sum(axis=1))], _REBUILT_BOXES
        while len(blocks) and budget > 0:
            # Wide margins overlap, so it costs little more to take out their neighbours too.
            together = np.abs(blocks - blocks[0]).max(axis=1) <= self._reach(stale[tuple(blocks[0])]) // BLOCK + 1
            group, blocks = blocks[together], blocks[~together]
            reach, stale[tuple(group.T)] = self._reach(stale[tuple(group.T)].max()), 0
            first, stop = group.min(axis=0) * BLOCK - reach, (group.max(axis=0) + 1) * BLOCK + reach
            budget -= self.rebuild(first, stop) + _BOXES_PER_REBUILD

    def rebuild_ends(self, shift: np.ndarray) -> None:
        """After a move, margins reach into the slab that came in, and those left behind reach into the other end."""
        reach = self._reach(self._widest)
        for axis in np.flatnonzero(shift):
            side, width = self._shape[axis], shift[axis]
            for ends in ((side - width, side), (0, reach)) if width > 0 else ((0, -width), (side - reach, side)):
                first, stop = np.zeros(3, np.int64), self._shape.copy()
                first[axis], stop[axis] = ends
                self.rebuild(first, stop)

    def rebuild(self, first: np.ndarray, stop: np.ndarray) -> int:
        """Recomputes cells `first` to `stop` (exclusive), and counts the obstacles that this took."""
        grid, low, high = self.grid, first - CAP_CELLS, stop + CAP_CELLS
        slots, first, stop = self.slots_reaching(low, high), np.maximum(first, 0), np.clip(stop, 0, self._shape)
        self.update_for(slots).replace(first, stop)
        others = self.others_near(grid.origin + low * grid.voxel, grid.origin + high * grid.voxel)
        for boxes in others:
            add_obstacles(grid, boxes, first, stop)
        return len(slots) + sum(map(len, others))

    def others_near(self, low: np.ndarray, high: np.ndarray) -> list[Obstacles]:
        """The obstacles that are not cells, whose margins reach into a box in world metres."""
        return [boxes for source in (self._run_ons, self.prior) if source and len(boxes := source(low, high))]

    def take_out(self, gone: Obstacles) -> None:
        """Leaves boxes that are not cells to `rebuild_stale`."""
        stale, last = self._table.blocks["stale"], np.array(self._table.blocks.shape) - 1
        places = ((gone.low + gone.high) / 2 - self.grid.origin) / (BLOCK * self.grid.voxel)
        reaches = gone.margin + (gone.high - gone.low).max(axis=1) / 2
        np.maximum.at(stale, tuple(np.clip(places, 0, last).astype(int).T), reaches)

    def _reach(self, margin: float) -> int:
        return int(np.ceil(margin / self.grid.voxel + CAP_CELLS))


class FieldUpdate:
    """Cells on their way into a field. It copies what it needs, so the table may change while it runs."""

    def __init__(self, field: DistanceField, templates: Templates, cells: np.ndarray, slots: np.ndarray) -> None:
        self._field, self._templates = field, templates
        self._packed, others = pack_cells(cells, slots, field.depth.shape, templates.margin)
        self._packed.sort()
        self._boxes = Obstacles(*boxes_of(cells, others, field.origin, field.voxel, np.inf))
        deepened = ((2 * (self._boxes.margin / field.voxel + CAP_CELLS)) ** 3).sum()
        self.is_long = len(self._packed) + deepened / _CELLS_PER_TEMPLATE > _THREAD_TEMPLATES
        self._middle = int(np.median(cells["index"][slots[:: len(slots) // 64 + 1], 0])) if self.is_long else 0
        self._whole = np.zeros(3, np.int64), np.array(field.depth.shape)

    def run(self) -> None:
        """On the calling thread alone."""
        self._within(*self._whole)

    def run_shared(self) -> None:
        """On two threads, if that is worth it."""
        self._shared(*self._whole)

    def replace(self, first: np.ndarray, stop: np.ndarray) -> None:
        """Makes these the only obstacles in the field's cells `first` to `stop` (exclusive)."""
        self._field.depth[first[0] : stop[0], first[1] : stop[1], first[2] : stop[2]] = 0
        self._shared(first, stop)

    def _shared(self, first: np.ndarray, stop: np.ndarray) -> None:
        if self.is_long:
            middle = min(max(self._middle, first[0]), stop[0])
            with alongside(partial(self._within, first, np.append(middle, stop[1:]))):
                self._within(np.append(middle, first[1:]), stop)
        else:
            self._within(first, stop)

    def _within(self, first: np.ndarray, stop: np.ndarray) -> None:
        apply_templates(self._field.depth, self._templates, self._packed, first, stop)
        add_obstacles(self._field, self._boxes, first, stop)
