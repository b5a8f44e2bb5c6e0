"""Which occupied cells hang in the air, clear of everything, judged by geometry alone."""

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.mapping.live.cells import AHEAD, OCCUPIED, PLAIN, ROOFED, SLIM, Table, is_inside, leaf, relist
from uav_seg.mapping.live.clearing import FIRM
from uav_seg.mapping.live.probes import LIDDED, OPEN_AT_SIDES, PERHAPS, UNSEEN, judge
from uav_seg.mapping.live.range_image import RangeImage
from uav_seg.mapping.live.surroundings import CLEAR_M, WIRE_CELLS, count_round, has_air, is_crowded, may_be_wire
from uav_seg.runtime.simd import prefetch_item

_ISOLATED_M, _REPEATS = 2.5, 3  # it takes more to call a short piece a wire, or every branch would be one
_MAX_LEAD = 3
_SLIM_CELLS = 5  # in each layer: a leaning wire crosses more than a level one has in section
_CLOSE_M, _BELOW_M = 8.0, 1.5
_HEAD_M, _HEAD_CELLS, _HEAD_GROUNDED = 3.0, 12, 0.4  # the head of a pole, with its wires; a crown has more of both
_OTHER, _GROUND, _BUILDING, _WIRE = map(int, (Label.OTHER, Label.GROUND, Label.BUILDING, Label.WIRE))


@njit(cache=True, nogil=True)
def look_round(table: Table, slots: np.ndarray, image: RangeImage, voxel: float, sure: float, far: float) -> np.ndarray:
    """Votes on whether each cell just hit within `far` hangs in the air. Lists those that may hang alone."""
    cells, at = table.cells, image.eye.position
    asked, places, count = np.empty(len(slots), np.int32), np.empty((len(slots), 3)), 0
    for row, slot in enumerate(slots):
        prefetch_item(cells, slots[min(row + AHEAD, len(slots) - 1)])
        cell = cells[slot]
        relist(table, cell)
        if cell.suspended == -_MAX_LEAD and cell.scans & 3:  # most are plainly grounded: ask again only now and then
            continue
        asked[count], places[count, 0], places[count, 1], places[count, 2] = slot, cell.hit[0], cell.hit[1], cell.hit[2]
        count += (cell.hit[0] - at[0]) ** 2 + (cell.hit[1] - at[1]) ** 2 + (cell.hit[2] - at[2]) ** 2 <= far**2
    verdicts, kept = judge(table.state, places[:count], image, voxel, sure), 0
    for i in range(count):
        prefetch_item(cells, asked[min(i + AHEAD, count - 1)])
        cell, verdict = cells[asked[i]], verdicts[i]
        if verdict == PERHAPS:
            cell.suspended += cell.suspended <= 0
        elif verdict != UNSEEN:
            cell.suspended = min(max(cell.suspended + (1 if verdict >= LIDDED else -1), -_MAX_LEAD), _MAX_LEAD)
        if verdict != UNSEEN and cell.form != SLIM:
            is_slim = verdict == OPEN_AT_SIDES and _is_slim(table, cell, voxel)
            was_open = cell.form == PLAIN and cell.suspended == _MAX_LEAD  # all seem lidded as they leave the view
            cell.form = SLIM if is_slim else ROOFED if verdict == LIDDED and not was_open else PLAIN
        relist(table, cell)
        asked[kept] = asked[i]
        kept += cell.suspended > 0 or cell.alone or cell.form == SLIM
    return asked[:kept]


@leaf
def _is_slim(table: Table, cell: np.record, voxel: float) -> bool:
    """The rays under a steep wire end on the wire itself. Unlike a pole's, its cells are not over one another."""
    x, y, z, reach = cell.index[0], cell.index[1], cell.index[2], max(int(CLEAR_M / voxel + 0.5), 1)
    for way in (-1, 1):
        plumb = 0
        for layer in range(z + way * (reach + 1), z + way * (2 * reach + 2), way):
            plumb += is_inside(table.state, x, y, layer) and table.state[x, y, layer] == OCCUPIED
        if plumb > 1:
            return False
    return count_round(table, x, y, z, reach)[0] <= _SLIM_CELLS * (2 * reach + 1)


@njit(cache=True, nogil=True)
def mark_alone(table: Table, slots: np.ndarray, eye: np.ndarray, voxel: float) -> None:
    """Marks the cells that hang alone, and as isolated those of them that get the wire's margin with no fit."""
    for slot in slots:
        cell = table.cells[slot]
        x, y, z = cell.index[0], cell.index[1], cell.index[2]
        hangs = cell.suspended > 0 and not is_brow(cell)
        if cell.strung == FIRM and cell.alone and hangs:
            cell.isolated = False
            continue
        cell.alone = hangs and has_air(table, x, y, z, voxel)
        if cell.trusted == _WIRE and not may_be_wire(table, cell, voxel):
            cell.trusted = 0
        if cell.form == SLIM and not _is_slim(table, cell, voxel):
            cell.form = PLAIN
        relist(table, cell)
        if cell.strung:
            cell.isolated = False
        elif is_glimpsed(cell, eye, voxel):
            cell.isolated = cell.alone or _is_mostly_suspended(table, x, y, z, int(_HEAD_M / voxel + 0.5))
        else:
            repeated = cell.alone and cell.scans >= _REPEATS and cell.form != ROOFED
            cell.isolated = repeated and not is_crowded(table, x, y, z, _ISOLATED_M / voxel, WIRE_CELLS, 0, 0.0)


@leaf
def is_brow(cell: np.record) -> bool:
    """Ground that falls away from a take-off wins one vote as suspended, so a cell labelled ground needs two."""
    return (cell.trusted == _GROUND) & (cell.suspended < 2)


@leaf
def is_glimpsed(cell: np.record, eye: np.ndarray, voxel: float) -> bool:
    """Suspended and close below: a drone that comes down on it loses sight of it before it knows its shape.

    A few returns from a wire are easily taken for the edge of a roof, so that label does not settle it.
    """
    x, y, z = cell.hit[0] - eye[0], cell.hit[1] - eye[1], cell.hit[2] - eye[2]
    is_close_below = (z < -_BELOW_M / voxel) & (x * x + y * y + z * z < (_CLOSE_M / voxel) ** 2)
    is_in_doubt = (cell.trusted == 0) | (cell.trusted == _BUILDING) | (cell.trusted == _OTHER)
    return (cell.suspended > 0) & (cell.scans > 1) & is_in_doubt & (is_close_below | cell.isolated)


@leaf
def _is_mostly_suspended(table: Table, x: int, y: int, z: int, reach: int) -> bool:
    solid, grounded, _ = count_round(table, x, y, z, reach)
    return solid <= _HEAD_CELLS * (2 * reach + 1) and grounded <= _HEAD_GROUNDED * solid
