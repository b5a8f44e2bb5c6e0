"""Which occupied cells hang in the air, clear of everything, judged by geometry alone.

A ring of returns on far ground or on a far wall is as thin as a wire, but the rays under it stop no farther away.
"""

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.mapping.live.cells import AHEAD, BLOCK, FREE, Table, is_inside, leaf, relist
from uav_seg.mapping.live.range_image import SILENT, STEPS_PER_CELL, RangeImage, project_into
from uav_seg.runtime.simd import count_bits, prefetch_item

CLEAR_M = 1.5  # the room that a wire has round it
_MAX_GROUNDED = 2
_ISOLATED_M, _REPEATS = 2.5, 3  # it takes more to call a short piece a wire, or every branch would be one
_WIRE_CELLS, _BUNDLE_CELLS = 2, 9  # in cross-section, blurred by pose noise
_PROBE_M, _PROBE_RAD = 0.8, 0.045  # clear of a wire, and of the pixels that its returns fill
_PROBES = (1.0, 2.0, -1.0)  # under it; under a bundle; over it
_MAX_LEAD = 3
_CLOSE_M, _BELOW_M = 8.0, 1.5
_HEAD_M, _HEAD_CELLS, _HEAD_GROUNDED = 3.0, 12, 0.4  # the head of a pole, with its wires; a crown has more of both
_OTHER, _GROUND, _BUILDING = int(Label.OTHER), int(Label.GROUND), int(Label.BUILDING)
_EVERY_Y = 0x0101010101010101


@njit(cache=True, nogil=True)
def look_under(table: Table, slots: np.ndarray, image: RangeImage, voxel: float, near: float, far: float) -> np.ndarray:
    """Votes on whether the view is open under each cell just hit within `far`. Lists those that may hang alone."""
    cells, filled, visible, at, probes = table.cells, image.filled, image.visible, image.eye.position, len(_PROBES)
    asked, distances, count = np.empty(len(slots), np.int32), np.empty(len(slots)), 0
    aims = np.empty((3, probes * len(slots)), np.float32)
    for row, slot in enumerate(slots):
        prefetch_item(cells, slots[min(row + AHEAD, len(slots) - 1)])
        cell = cells[slot]
        relist(table, cell)
        if cell.suspended == -_MAX_LEAD and cell.scans & 3:  # most are plainly grounded: ask again only now and then
            continue
        x, y, z = cell.hit[0] - at[0], cell.hit[1] - at[1], cell.hit[2] - at[2]
        level, distance = np.sqrt(x * x + y * y) + 1e-6, np.sqrt(x * x + y * y + z * z) + 1e-6
        if distance <= far:
            dip = min(max(_PROBE_M / voxel / distance, _PROBE_RAD), 2 * _PROBE_RAD)
            for probe in range(probes):  # in world axes, however the sensor is mounted
                turn, column = dip * _PROBES[probe], count * probes + probe
                stretch = 1 + turn * z / level
                aims[0, column], aims[1, column], aims[2, column] = x * stretch, y * stretch, z - turn * level
            asked[count], distances[count] = slot, distance
            count += 1
    pixels, ranges, kept = np.empty(count * probes, np.uint32), np.empty(count * probes, np.float32), 0
    project_into(image.eye, aims[0], aims[1], aims[2], len(pixels), pixels, ranges)
    state, drop = table.state, int(CLEAR_M / voxel + 0.5)
    for i in range(count):
        prefetch_item(cells, asked[min(i + 2 * AHEAD, count - 1)])
        soon = cells[asked[min(i + AHEAD, count - 1)]].index
        prefetch_item(state, (soon[0] * state.shape[1] + soon[1]) * state.shape[2] + soon[2] - drop)
        cell, behind = cells[asked[i]], (distances[i] + CLEAR_M / voxel) * STEPS_PER_CELL
        under, lower, over = pixels[i * probes], pixels[i * probes + 1], pixels[i * probes + 2]
        if _is_over_free_space(state, cell, drop):  # rays under it may have ended on the next wire
            cell.suspended = min(cell.suspended + 1, _MAX_LEAD)
        elif not visible[under] and filled[over] > 2 * behind and distances[i] <= max(near, far / 2):
            cell.suspended += cell.suspended <= 0  # at the edge of the view, where ground would go on just over it
        elif visible[under] or filled[under] != SILENT:
            # Silence counts in view, and under something overhead, since that is toward the middle of the view.
            sighted = visible[lower] or filled[lower] != SILENT or cell.hit[2] > at[2]
            is_open = filled[under] > behind or (filled[lower] > behind and sighted)
            cell.suspended = min(max(cell.suspended + (1 if is_open else -1), -_MAX_LEAD), _MAX_LEAD)
        relist(table, cell)
        asked[kept] = asked[i]
        kept += cell.suspended > 0 or cell.alone
    return asked[:kept]


@leaf
def _is_over_free_space(state: np.ndarray, cell: np.record, drop: int) -> bool:
    """Whether a level patch of 3 x 3 cells, `drop` cells under a cell, has been seen to be empty."""
    x, y, z = cell.index[0], cell.index[1], cell.index[2] - drop
    if not (is_inside(state, x - 1, y - 1, z) and is_inside(state, x + 1, y + 1, z) and state[x, y, z] == FREE):
        return False
    free = 0
    for i in range(x - 1, x + 2):
        for j in range(y - 1, y + 2):
            free += state[i, j, z] == FREE
    return free == 9


@njit(cache=True, nogil=True)
def mark_alone(table: Table, slots: np.ndarray, eye: np.ndarray, voxel: float) -> None:
    """Marks the cells that hang alone, and as isolated those of them that get the wire's margin with no fit."""
    for slot in slots:
        cell = table.cells[slot]
        x, y, z = cell.index[0], cell.index[1], cell.index[2]
        hangs = cell.suspended > 0 and not is_brow(cell)
        cell.alone = hangs and not _is_crowded(table, x, y, z, CLEAR_M / voxel, _BUNDLE_CELLS, _MAX_GROUNDED)
        if cell.strung:
            cell.isolated = False
        elif is_glimpsed(cell, eye, voxel):
            cell.isolated = cell.alone or _is_mostly_suspended(table, x, y, z, int(_HEAD_M / voxel + 0.5))
        else:
            repeated = cell.alone and cell.scans >= _REPEATS
            cell.isolated = repeated and not _is_crowded(table, x, y, z, _ISOLATED_M / voxel, _WIRE_CELLS, 0)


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


@njit(cache=True, nogil=True)
def share_crowded(table: Table, curve: np.ndarray, voxel: float) -> float:
    crowded = 0
    for i in range(len(curve)):
        x, y, z = np.int32(curve[i, 0]), np.int32(curve[i, 1]), np.int32(curve[i, 2])
        crowded += _is_crowded(table, x, y, z, CLEAR_M / voxel, _BUNDLE_CELLS, _MAX_GROUNDED)
    return crowded / len(curve)


@leaf
def _is_crowded(table: Table, x: int, y: int, z: int, radius: float, section: int, most_grounded: int) -> bool:
    """Whether a place has more cells round it than a tube of `section` cells, or some that stand on something."""
    reach = max(int(radius + 0.5), 1)
    if is_inside(table.state, x, y, z):  # its own block mostly settles it
        page = table.blocks[x >> 3, y >> 3, z >> 3].page
        if _count_within(table.masks, page, x & 7, y & 7, z & 7, reach)[1] > most_grounded:
            return True
    solid, grounded = _count_round(table, x, y, z, reach)
    return solid > section * (2 * reach + 1) or grounded > most_grounded


@leaf
def _is_mostly_suspended(table: Table, x: int, y: int, z: int, reach: int) -> bool:
    solid, grounded = _count_round(table, x, y, z, reach)
    return solid <= _HEAD_CELLS * (2 * reach + 1) and grounded <= _HEAD_GROUNDED * solid


@leaf
def _count_round(table: Table, x: int, y: int, z: int, reach: int) -> tuple[int, int]:
    """The solid and the grounded cells within `reach` of a place."""
    blocks, masks, solid, grounded = table.blocks, table.masks, 0, 0
    for i in range(max(x - reach >> 3, 0), min((x + reach >> 3) + 1, blocks.shape[0])):
        for j in range(max(y - reach >> 3, 0), min((y + reach >> 3) + 1, blocks.shape[1])):
            for k in range(max(z - reach >> 3, 0), min((z + reach >> 3) + 1, blocks.shape[2])):
                counts = _count_within(masks, blocks[i, j, k].page, x - i * BLOCK, y - j * BLOCK, z - k * BLOCK, reach)
                solid, grounded = solid + counts[0], grounded + counts[1]
    return solid, grounded


@leaf
def _count_within(masks: np.ndarray, page: int, x: int, y: int, z: int, reach: int) -> tuple[int, int]:
    """A block's solid and grounded cells within `reach` of a place, which is given from the block's corner."""
    rows = (-1 << 8 * max(y - reach, 0)) & ~(-256 << 8 * min(y + reach, 7))
    wanted = rows & ((2 << min(z + reach, 7)) - (1 << max(z - reach, 0))) * _EVERY_Y
    solid = grounded = 0
    for i in range(BLOCK):
        within = wanted * (abs(i - x) <= reach)
        solid += count_bits(masks[np.uint64(page), i, 0] & within)
        grounded += count_bits(masks[np.uint64(page), i, 1] & within)
    return solid, grounded
