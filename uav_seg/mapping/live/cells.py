"""The occupied cells of a moving window: one record each, found through blocks of 8 x 8 x 8 cells.

Positions here are in cells from the window's low corner. Slot 0 and page 0 are never used: they mean "none".
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.runtime.simd import lowest_bit, prefetch_item

UNKNOWN, FREE, OCCUPIED = 0, 1, 2
# A cell's `form`, once the rays round it have been read: as they say; with a lid over it when last seen; leaning, with
# air to both sides, like a guy.
PLAIN, ROOFED, SLIM = 1, 2, 3
BLOCK = 8
BOX_STEPS = 5  # a cell's box grows in steps of this many to the cell, so that it seldom needs drawing again
_STEPS = BOX_STEPS - 1e-9
_MAX_OCCUPIED = 4_000_000
FIRST_SLICE = np.array([(bits & -bits).bit_length() - 1 for bits in range(1 << BOX_STEPS)])  # of a box, from its bits
STOP_SLICE = np.array([bits.bit_length() for bits in range(1 << BOX_STEPS)])
AHEAD = 16  # how many cells early a loop asks for what it will read

# For helpers that allocate nothing. Counting references to their arrays would take longer than their work.
leaf = njit(cache=True, _nrt=False)  # type: ignore[call-overload]

CELL = np.dtype(
    [
        ("hit", np.float32, 3),  # the latest return
        ("hit_time", np.float32),
        ("index", np.int32, 3),
        ("born", np.float32),
        ("missed_since", np.float32),
        ("strung_time", np.float32),  # when a fitted wire last ran through it
        ("margin", np.float32),  # as drawn in the field, in metres; 0 while it is no obstacle
        ("slices", np.uint32),  # bit 8 * axis + n: a return fell in slice n of BOX_STEPS; 0 in a slot not in use
        ("drawn", np.uint32),  # the same for every slice of the box that is in the field
        ("scans", np.uint8),  # how many scans hit it; 0 where a wire was only filled in
        ("suspended", np.int8),  # by how many scans "open space under it" leads "not so"
        ("misses", np.uint8),
        ("label", np.uint8),
        ("votes", np.uint8),  # by how much `label` leads the others
        ("trusted", np.uint8),  # the label that sets its margin
        ("alone", np.bool_),  # hangs clear of surfaces and foliage
        ("isolated", np.bool_),  # hit again and again, and far from everything
        ("strung", np.uint8),  # 0, or how well the wire through it is attested
        ("was", np.uint8),  # its state before it was occupied
        ("form", np.uint8),
        ("listed", np.uint8),  # its three bits in the table's `masks`
    ],
)
BLOCK_INFO = np.dtype(
    [
        ("page", np.int32),
        ("widest", np.float32),  # no cell in it has a larger margin
        ("stale", np.float32),  # the largest margin taken out of it and still in the field
        ("support", np.int32),  # for how many more judgements it counts as part of a pole or a tower
    ]
)


class Table(NamedTuple):
    state: np.ndarray  # (X, Y, Z) uint8
    blocks: np.ndarray  # (X, Y, Z) / BLOCK of BLOCK_INFO
    pages: np.ndarray  # (P, BLOCK ** 3) int32: the slot of each cell of a block
    masks: np.ndarray  # (P, BLOCK, 3) int64, bit 8 * y + z of each x: hit; that and grounded; that and not a wire's
    cells: np.ndarray  # (N,) CELL
    spare_pages: np.ndarray  # stacks of released numbers: [0] is the stack's height, [1] the highest number in use
    spare_slots: np.ndarray


def empty_table(shape: tuple[int, ...]) -> Table:
    """Room for the worst case. Memory that is never touched costs nothing."""
    blocks = np.zeros([side // BLOCK for side in shape], BLOCK_INFO)
    slots = min(blocks.size * BLOCK**3, _MAX_OCCUPIED)
    raw = np.zeros((slots + 2) * CELL.itemsize, np.uint8)
    skipped = -raw.ctypes.data % CELL.itemsize  # one record to a cache line
    return Table(
        np.zeros(shape, np.uint8),
        blocks,
        np.zeros((blocks.size + 1, BLOCK**3), np.int32),
        np.zeros((blocks.size + 1, BLOCK, 3), np.int64),
        raw[skipped : skipped + (slots + 1) * CELL.itemsize].view(CELL),
        np.zeros(blocks.size + 2, np.int32),
        np.zeros(slots + 2, np.int32),
    )


def obstacle_slots(table: Table) -> np.ndarray:
    return np.flatnonzero(table.cells["margin"][: table.spare_slots[1] + 1]).astype(np.int32)


def is_full(table: Table) -> bool:
    return bool(table.spare_slots[0] == 0 and table.spare_slots[1] == _MAX_OCCUPIED)


@leaf
def _take(stack: np.ndarray) -> int:
    if stack[0]:
        stack[0] -= 1
        return stack[stack[0] + 2]
    if stack[1] == len(stack) - 2:
        return 0
    stack[1] += 1
    return stack[1]


@leaf
def release(stack: np.ndarray, number: int) -> None:
    stack[stack[0] + 2] = number
    stack[0] += 1


@leaf
def _in_page(x: int, y: int, z: int) -> int:
    return (x & 7) << 6 | (y & 7) << 3 | z & 7


@leaf
def slot_at(blocks: np.ndarray, pages: np.ndarray, x: int, y: int, z: int) -> int:
    """The slot of a cell inside the window, or 0."""
    return pages[blocks[x >> 3, y >> 3, z >> 3].page, _in_page(x, y, z)]


@leaf
def is_inside(state: np.ndarray, x: float, y: float, z: float) -> bool:
    return (0 <= x < state.shape[0]) & (0 <= y < state.shape[1]) & (0 <= z < state.shape[2])


@leaf
def occupy(table: Table, x: int, y: int, z: int, now: float) -> int:
    """A new record with an empty box, or 0 if the table is full."""
    slot, block = _take(table.spare_slots), table.blocks[x >> 3, y >> 3, z >> 3]
    if slot:
        if not block.page:
            block.page = _take(table.spare_pages)
        table.pages[block.page, _in_page(x, y, z)] = slot
        table.cells[slot] = table.cells[0]
        cell = table.cells[slot]
        cell.index[0], cell.index[1], cell.index[2] = x, y, z
        cell.born, cell.was = now, table.state[x, y, z]
        table.state[x, y, z] = OCCUPIED
    return slot


@leaf
def slices_at(x: float, y: float, z: float) -> int:
    """The bits of `slices` for a point."""
    i, j, k = int((x - int(x)) * _STEPS), int((y - int(y)) * _STEPS), int((z - int(z)) * _STEPS)
    return 1 << i | 1 << 8 + j | 1 << 16 + k


@leaf
def relist(table: Table, cell: np.record) -> None:
    """Brings `masks` up to date. It must follow a change to `scans`, `form`, `suspended`, `alone` or `strung`."""
    solid = cell.scans > 0
    stands = (cell.suspended < 0) & (cell.form != SLIM)
    listed = (  # from far off, errors in the pose smear a wire with cells that are hit only once
        solid
        + 2 * (solid & stands & (cell.strung == 0))
        + 4 * ((cell.scans > 1) & (not cell.alone) & (cell.form != SLIM) & (cell.strung == 0))
    )
    if listed != cell.listed:
        x, y, z = cell.index[0], cell.index[1], cell.index[2]
        page = table.blocks[x >> 3, y >> 3, z >> 3].page
        for kind in range(3):
            table.masks[page, x & 7, kind] ^= ((listed ^ cell.listed) >> kind & 1) << _in_page(0, y, z)
        cell.listed = listed


@leaf
def vacate(table: Table, slot: int, state: int) -> None:
    cell = table.cells[slot]
    x, y, z = cell.index[0], cell.index[1], cell.index[2]
    block = table.blocks[x >> 3, y >> 3, z >> 3]
    block.stale, cell.scans = max(block.stale, cell.margin), 0
    relist(table, cell)
    table.pages[block.page, _in_page(x, y, z)] = 0
    table.state[x, y, z] = state
    table.cells[slot] = table.cells[0]
    release(table.spare_slots, slot)


@njit(cache=True, nogil=True)
def add_hits(
    table: Table, xyz: np.ndarray, origin: np.ndarray, voxel: float, now: float, create: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Enters world points, and lists the slots that had no return yet at `now`.

    Unless it may `create` cells, it also gives the points in the window that fell in none.
    """
    state, blocks, pages, cells = table.state, table.blocks, table.pages, table.cells
    # Short loops, with no branch on what they fetch, let the cache misses of many points overlap.
    slots, scale, (east, north, up) = np.zeros(len(xyz) + AHEAD, np.int32), 1 / voxel, origin
    places, (_, columns, layers) = np.zeros(len(xyz) + AHEAD, np.int64), state.shape
    for i in range(len(xyz)):
        x, y, z = (xyz[i, 0] - east) * scale, (xyz[i, 1] - north) * scale, (xyz[i, 2] - up) * scale
        if is_inside(state, x, y, z):
            slots[i] = blocks[int(x) >> 3, int(y) >> 3, int(z) >> 3].page * BLOCK**3 + _in_page(int(x), int(y), int(z))
            places[i] = (int(x) * columns + int(y)) * layers + int(z)
        else:
            places[i] = -1
    flat = pages.reshape(-1)
    for i in range(len(xyz)):
        slots[i] = flat[np.uint64(slots[i])]
    is_hit = np.zeros((table.spare_slots[1] + len(xyz)) // 64 + 1, np.int64)  # a bit for each slot
    left, left_count = np.empty((0 if create else len(xyz), 3)), 0
    for i in range(len(xyz)):
        prefetch_item(cells, slots[i + AHEAD])
        prefetch_item(state, places[i + AHEAD] * (create & (slots[i + AHEAD] == 0)))
        if places[i] >= 0:
            x, y, z = (xyz[i, 0] - east) * scale, (xyz[i, 1] - north) * scale, (xyz[i, 2] - up) * scale
            slot = slots[i]
            if create and not slot:
                slot = slot_at(blocks, pages, int(x), int(y), int(z)) or occupy(table, int(x), int(y), int(z), now)
            if not (slot or create):
                left[left_count, 0], left[left_count, 1], left[left_count, 2] = xyz[i, 0], xyz[i, 1], xyz[i, 2]
                left_count += 1
            elif slot:
                cell = cells[slot]
                is_first = np.int64((cell.hit_time != np.float32(now)) | (cell.scans == 0))
                is_hit[slot >> 6] |= is_first << (slot & 63)
                cell.slices |= slices_at(x, y, z)
                cell.hit[0], cell.hit[1], cell.hit[2] = x, y, z
                cell.hit_time, cell.misses, cell.scans = now, 0, min(cell.scans + is_first, 255)
    count = 0
    for word, bits in enumerate(is_hit):
        while bits:
            slots[count] = 64 * word + np.int64(lowest_bit(bits))
            bits, count = bits & bits - 1, count + 1
    return slots[:count], left[:left_count]
