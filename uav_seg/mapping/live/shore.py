"""Water returns nothing, just as the sky does. But it lies no higher than its shore."""

import numpy as np
from numba import njit

from uav_seg.mapping.live.cells import BLOCK, Table
from uav_seg.runtime.simd import lowest_bit

_BROAD_M2 = 2000.0  # more than most roofs
RISE_M = 4.0  # of ground over its lowest part
_OUTLIERS = 2  # columns of blocks
SHORE_QUANTILE = 0.75  # of the low ground; its very lowest returns are far ones that a tilt in the pose put too low


@njit(cache=True, nogil=True)
def shore_layer(table: Table, voxel: float) -> int:
    """The layer of cells in which the lowest ground in the window lies, if that is broad; else -1.

    So there is none high over unseen land, by a roof, or once a wall or a cliff has been seen to go on down.
    """
    blocks, lowest = table.blocks, np.zeros(table.state.shape[2], np.int64)
    for i in range(blocks.shape[0]):
        for j in range(blocks.shape[1]):
            for k in range(blocks.shape[2]):
                page, bits = blocks[i, j, k].page, 0
                for x in range(BLOCK if page else 0):
                    bits |= table.masks[page, x, 0]
                if bits:
                    for shift in (32, 16, 8):
                        bits |= bits >> shift & (1 << shift) - 1
                    lowest[k * BLOCK + np.int64(lowest_bit(bits & 255))] += 1
                    break
    layer = int(np.searchsorted(np.cumsum(lowest), _OUTLIERS + 1))
    low = np.cumsum(lowest[layer : layer + int(RISE_M / voxel) + 1])
    if not len(low) or low[-1] * (BLOCK * voxel) ** 2 < _BROAD_M2:
        return -1
    return layer + int(np.searchsorted(low, SHORE_QUANTILE * low[-1]))
