"""Poles and lattice towers by their shape, for when labels are late or absent.

They are tall, narrow at every level, open to the sky, and can be seen through. A wall or a crown fills its outline,
a wood is wide, and a trunk has a crown over it. It is judged on whole blocks, which is cheap.
"""

import numpy as np
from numba import njit
from scipy import ndimage

from uav_seg.mapping.live.cells import BLOCK, Table
from uav_seg.runtime.simd import count_bits

_MIN_CELLS = 4  # in a block
_MIN_LAYERS = 5  # of a block with part of a pole; a wire takes fewer
_OPAQUE_CELLS, _MAX_OPAQUE = 52, 0.15  # of the 64 in a block's outline, seen from the side; the share of such blocks
_WIDEST_M2 = 400.0  # of one level, in whole blocks
_TOWER_M, _POLE_M = 20.0, 8.0  # the least heights, in whole blocks
_POLE_CELLS = 100  # in each level of blocks, with its arms and wires
_CROWN_CELLS = 100  # over a trunk, for each level of it; arms and wires have fewer
_HOLD = 3  # judgements, so that a margin does not flicker
_MOST_NEW = 32  # blocks at a time, nearest first
_LEVEL = np.pad(np.ones((3, 3, 1), bool), ((0, 0), (0, 0), (1, 1)))


def mark_supports(table: Table, eye: np.ndarray, voxel: float, within: float) -> np.ndarray:
    """Judges the blocks `within` so many cells of the eye, and lists the cells of those that changed."""
    standing, opaque, upright = _survey(table)
    places = np.argwhere(standing >= _MIN_CELLS)
    found = places[_are_supports(places, standing, opaque, upright, BLOCK * voxel)] if len(places) else places
    ranges = np.linalg.norm((found + 0.5) * BLOCK - eye, axis=1)
    return _mark(table, found[np.argsort(ranges)[: np.count_nonzero(ranges < within)]], standing, opaque, eye, within)


def _are_supports(
    places: np.ndarray, standing: np.ndarray, opaque: np.ndarray, upright: np.ndarray, side_m: float
) -> np.ndarray:
    at, used = tuple(places.T), standing >= _MIN_CELLS
    level = ndimage.label(used, _LEVEL)[0][at]
    sizes = np.bincount(level)
    is_open = ((sizes * side_m**2 <= _WIDEST_M2) & (np.bincount(level, opaque[at]) <= _MAX_OPAQUE * sizes))[level]
    narrow = np.zeros_like(used)
    narrow[at] = is_open
    pieces, count = ndimage.label(narrow, np.ones((3, 3, 3)))
    piece, low, high = pieces[at], np.full(count + 1, used.shape[2]), np.zeros(count + 1, int)
    np.minimum.at(low, piece, places[:, 2])
    np.maximum.at(high, piece, places[:, 2])
    over = places[:, 0], places[:, 1], np.minimum(places[:, 2] + 1, used.shape[2] - 1)
    lid = np.bincount(piece, standing[over] * (used[over] & ~narrow[over] & (places[:, 2] == high[piece])))
    levels, rising = high - low + 1, np.bincount(piece, standing[at] * upright[at])
    is_pole = (levels * side_m >= _POLE_M) & (lid == 0) & (np.bincount(piece, standing[at]) <= _POLE_CELLS * levels)
    is_tower = (levels * side_m >= _TOWER_M) & (lid <= _CROWN_CELLS * levels)
    return np.asarray(is_open & ((is_pole | is_tower) & (levels * _MIN_LAYERS <= rising))[piece])


@njit(cache=True, nogil=True)
def _survey(table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each block, how many of its cells stand on something, whether it fills its outline, and if they rise."""
    blocks, masks = table.blocks.reshape(-1), table.masks
    standing, opaque = np.zeros(len(blocks), np.int32), np.zeros(len(blocks), np.bool_)
    upright = np.zeros(len(blocks), np.bool_)
    for number in range(len(blocks)):
        page, along_x, along_y, layers = blocks[number].page, 0, 0, 0
        for x in range(BLOCK if page else 0):
            bits = masks[page, x, 0]
            along_x |= bits
            for shift in (32, 16, 8):
                bits |= bits >> shift & (1 << shift) - 1
            along_y += count_bits(bits & 255)
            standing[number] += count_bits(masks[page, x, 1])
            layers |= masks[page, x, 1]
        for shift in (32, 16, 8):
            layers |= layers >> shift & (1 << shift) - 1
        upright[number] = count_bits(layers & 255) >= _MIN_LAYERS
        opaque[number] = max(count_bits(along_x), along_y) >= _OPAQUE_CELLS
    return standing.reshape(table.blocks.shape), opaque.reshape(table.blocks.shape), upright.reshape(table.blocks.shape)


@njit(cache=True, nogil=True)
def _mark(
    table: Table, found: np.ndarray, standing: np.ndarray, opaque: np.ndarray, eye: np.ndarray, within: float
) -> np.ndarray:
    """Also marks the tips round each block that was `found`, and what is under it among trees, but not the ground."""
    blocks, wanted, new = table.blocks, np.zeros(table.blocks.shape, np.bool_), 0
    for x, y, z in found:
        new += not blocks[x, y, z].support
        if new > _MOST_NEW and not blocks[x, y, z].support:
            continue
        for i in range(max(x - 1, 0), min(x + 2, blocks.shape[0])):
            for j in range(max(y - 1, 0), min(y + 2, blocks.shape[1])):
                for k in range(z, min(z + 2, blocks.shape[2])):
                    wanted[i, j, k] |= standing[i, j, k] < _MIN_CELLS
        wanted[x, y, z] = True
        while z > 1 and standing[x, y, z - 2] and standing[x, y, z - 1] and not opaque[x, y, z - 1]:
            z -= 1
            wanted[x, y, z] = True
    slots, count = np.empty(table.spare_slots[1] + 1, np.int32), 0
    for x, y, z in np.ndindex(blocks.shape):
        block = blocks[x, y, z]
        if block.page and (block.support or wanted[x, y, z]):
            was = block.support > 0
            if wanted[x, y, z]:
                block.support = _HOLD
            elif np.square((np.array([x, y, z]) + 0.5) * BLOCK - eye).sum() < within**2:
                block.support -= 1
            for slot in table.pages[block.page, : BLOCK**3 * (was != (block.support > 0))]:
                slots[count] = slot
                count += slot > 0
    return slots[:count]
