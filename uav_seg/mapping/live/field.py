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
_REBUILT_BLOCKS = 12


class LiveField:
    """Places are in cells from the window's low corner."""

    def __init__(self, table: Table, voxel: float, margins: np.ndarray) -> None:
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
        budget = _REBUILT_BOXES
        for block in blocks[np.argsort(np.square((blocks + 0.5) * BLOCK - eye).sum(axis=1))[:_REBUILT_BLOCKS]]:
            reach = self._reach(stale[tuple(block)])
            budget -= self.rebuild(block * BLOCK - reach, (block + 1) * BLOCK + reach)
            stale[tuple(block)] = 0
            if budget <= 0:
                break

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
        if self.prior is None:
            return len(slots)
        known = self.prior(grid.origin + low * grid.voxel, grid.origin + high * grid.voxel)
        add_obstacles(grid, known, first, stop)
        return len(slots) + len(known)

    def _reach(self, margin: float) -> int:
        return int(np.ceil(margin / self.grid.voxel + CAP_CELLS))


class FieldUpdate:
    """Cells on their way into a field. It copies what it needs, so the table may change while it runs."""

    def __init__(self, field: DistanceField, templates: Templates, cells: np.ndarray, slots: np.ndarray) -> None:
        self._field, self._templates = field, templates
        self._packed, others = pack_cells(cells, slots, field.depth.shape, templates.margin)
        self._packed.sort()
        self._boxes = Obstacles(*boxes_of(cells, others, field.origin, field.voxel))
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
