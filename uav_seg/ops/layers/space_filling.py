"""Space-filling curves, which put voxels in a line so that near ones mostly stay near."""

import numpy as np
import torch
from torch import Tensor

from uav_seg.ops import tables

CURVES = ("z", "z-trans", "hilbert", "hilbert-trans")  # the `trans` ones have x and y exchanged


def curve_order(cells: Tensor, curve: str) -> Tensor:
    """(V,) int64: the rows of cells (V, 3) in the order that the curve meets them. They may span 2**21 cells."""
    kind, first_axis = curve.removesuffix("-trans"), int(curve.endswith("-trans"))
    steps = _STEPS[kind].beside(cells)
    cells = cells - cells.amin(0)
    bits = torch.arange(int(cells.max()).bit_length() - 1, -1, -1, device=cells.device)
    digits = cells.T[:, None] >> bits[:, None] & 1
    code = state = torch.zeros_like(cells[:, 0])
    for octant in digits[2].add(digits[1 - first_axis], alpha=2).add_(digits[first_axis], alpha=4):
        place, state = steps[state, octant].T
        code = place.add(code, alpha=8)
    return code.argsort()


def _hilbert_steps() -> np.ndarray:
    """The curve enters a cube at one of 8 corners and leaves along one of 3 axes: a state is 3 * corner + axis."""

    def turned(bits: int, by: int) -> int:
        return (bits << by % 3 | bits >> 3 - by % 3) & 7

    gray = [place ^ place >> 1 for place in range(8)]
    entries, exits = (0, 0, 0, 3, 3, 6, 6, 5), (0, 1, 1, 2, 2, 1, 1, 0)  # of the eight small cubes, in the first state
    steps = np.empty((24, 8, 2), np.int64)
    for corner, axis, place in np.ndindex(8, 3, 8):
        state = 3 * (corner ^ turned(entries[place], axis + 1)) + (axis + exits[place] + 1) % 3
        steps[3 * corner + axis, corner ^ turned(gray[place], axis + 1)] = place, state
    return steps


# By state and octant: the octant's place along the curve, and the state within it.
_STEPS = {
    "z": tables.Constant(np.array([[(octant, 0) for octant in range(8)]], np.int64)),
    "hilbert": tables.Constant(_hilbert_steps()),
}
