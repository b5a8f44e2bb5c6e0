"""What lies round a place, counted from the table's bit masks. Places are in cells."""

import numpy as np

from uav_seg.mapping.live.cells import BLOCK, FREE, PLAIN, ROOFED, SLIM, Table, is_inside, leaf
from uav_seg.runtime.simd import count_bits

CLEAR_M = 1.5  # the room that a wire has round it
WIRE_CELLS, _BUNDLE_CELLS = 2, 20  # in cross-section, blurred by pose noise and by sway
_MAX_GROUNDED, _GROUNDED_SHARE = 2, 0.1  # of a thick bundle, some cells hide the air under others
_SURFACE_M = 1.0
_SHEET_CELLS = 5  # of the nine or more that one has among 3 x 3 x 3
_EVERY_Y = 0x0101010101010101


@leaf
def has_air(table: Table, x: int, y: int, z: int, voxel: float) -> bool:
    """Whether a wire, or a bundle of them, could hang here."""
    return not is_crowded(table, x, y, z, CLEAR_M / voxel, _BUNDLE_CELLS, _MAX_GROUNDED, _GROUNDED_SHARE)


@leaf
def may_be_wire(table: Table, cell: np.record, voxel: float) -> bool:
    """Whether to believe a wire's label: on what hangs alone or by a tower, or is thin and has room."""
    x, y, z, reach = cell.index[0], cell.index[1], cell.index[2], max(int(_SURFACE_M / voxel + 0.5), 1)
    if cell.strung or (cell.alone and cell.suspended > 1 and cell.form == PLAIN):
        return True
    if table.blocks[x >> 3, y >> 3, z >> 3].support and cell.suspended > 0:  # a jumper or an insulator
        return True
    if cell.form == 0 or cell.form == ROOFED or _is_thicker(table, x, y, z, reach, WIRE_CELLS):
        return False
    if z > reach and (table.state[x, y, z - reach] == FREE or table.state[x, y, z - reach - 1] == FREE):
        return True
    return (cell.suspended > 0 or cell.form == SLIM) and not _is_thicker(table, x, y, z, 3 * reach, 2 * WIRE_CELLS)


@leaf
def _is_thicker(table: Table, x: int, y: int, z: int, reach: int, section: int) -> bool:
    return count_round(table, x, y, z, reach)[0] > section * (2 * reach + 1)


@leaf
def is_walled(table: Table, x: int, y: int, z: int, voxel: float) -> bool:
    """Whether an upright sheet passes right by a place. Rays ground the cells of a wire over another, but no sheet."""
    room = max(int(CLEAR_M / voxel + 0.5), 1)
    for layer in (z, z + room, z - room):  # noqa: SIM110, a kernel takes no generator
        if count_round(table, x, y, layer, 1)[1] <= _SHEET_CELLS:
            return False
    return True


@leaf
def could_end_a_wire(table: Table, x: int, y: int, z: int, voxel: float) -> bool:
    """Whether a place is by something that is bulky, or stands on something, and so is not just the next wire."""
    room = max(int(CLEAR_M / voxel + 0.5), 1)
    grounded = count_round(table, x, y, z, room)[1]
    if grounded <= _MAX_GROUNDED:
        return False
    if grounded > (2 * room + 1) ** 2 - 2 * room or table.blocks[x >> 3, y >> 3, z >> 3].support:
        return True
    return (
        min(count_round(table, x, y, z - room, room)[1], count_round(table, x, y, z - 3 * room, room)[1])
        > _MAX_GROUNDED
    )


@leaf
def is_crowded(table: Table, x: int, y: int, z: int, radius: float, section: int, few: int, share: float) -> bool:
    """Whether a place has more cells round it than a tube of `section` cells, or too many that stand on something.

    A `few` may, or a `share` of them.
    """
    reach = max(int(radius + 0.5), 1)
    most = section * (2 * reach + 1)
    if is_inside(table.state, x, y, z):  # its own block mostly settles it
        page = table.blocks[x >> 3, y >> 3, z >> 3].page
        if _count_within(table.masks, page, x & 7, y & 7, z & 7, reach)[1] > max(few, share * most):
            return True
    solid, grounded, _ = count_round(table, x, y, z, reach)
    return solid > most or grounded > max(few, share * solid)


@leaf
def count_round(table: Table, x: int, y: int, z: int, reach: int) -> tuple[int, int, int]:
    """The cells within `reach` of a place: those hit, those grounded, and those that could be no wire's."""
    blocks, masks, solid, grounded, bulk = table.blocks, table.masks, 0, 0, 0
    for i in range(max(x - reach >> 3, 0), min((x + reach >> 3) + 1, blocks.shape[0])):
        for j in range(max(y - reach >> 3, 0), min((y + reach >> 3) + 1, blocks.shape[1])):
            for k in range(max(z - reach >> 3, 0), min((z + reach >> 3) + 1, blocks.shape[2])):
                page = blocks[i, j, k].page
                if page:
                    counts = _count_within(masks, page, x - i * BLOCK, y - j * BLOCK, z - k * BLOCK, reach)
                    solid, grounded, bulk = solid + counts[0], grounded + counts[1], bulk + counts[2]
    return solid, grounded, bulk


@leaf
def _count_within(masks: np.ndarray, page: int, x: int, y: int, z: int, reach: int) -> tuple[int, int, int]:
    """The same for one block. The place is given from its corner."""
    rows = (-1 << 8 * max(y - reach, 0)) & ~(-256 << 8 * min(y + reach, 7))
    wanted = rows & ((2 << min(z + reach, 7)) - (1 << max(z - reach, 0))) * _EVERY_Y
    solid = grounded = bulk = 0
    for i in range(BLOCK):
        within = wanted * (abs(i - x) <= reach)
        solid += count_bits(masks[np.uint64(page), i, 0] & within)
        grounded += count_bits(masks[np.uint64(page), i, 1] & within)
        bulk += count_bits(masks[np.uint64(page), i, 2] & within)
    return solid, grounded, bulk
