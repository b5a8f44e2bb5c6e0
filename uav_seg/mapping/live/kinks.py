"""Where one span's wire meets the next span's. A support is there, seen or not, and neither wire runs on past it."""

import numpy as np
from numba import njit

_MEET_M = 1.5
_AHEAD_M, _BEHIND_M = 25.0, 12.0  # from the other wire's last return; a fit may take in a jumper's and overshoot
_LEAST_KINK, _MOST_KINK = np.cos(np.radians([3.0, 75.0]))


@njit(cache=True, nogil=True)
def metres_to_kink(ends: np.ndarray, outward: np.ndarray, is_firm: np.ndarray) -> np.ndarray:
    """For each of (N, 3) ends of wires, how far its line runs until it meets that of a firm one. Else infinity."""
    metres = np.full(len(ends), np.inf)
    for a in range(len(ends)):
        for b in np.flatnonzero(is_firm):
            cosine = along_a = along_b = square = 0.0
            for axis in range(3):
                offset = ends[b, axis] - ends[a, axis]
                cosine, square = cosine + outward[a, axis] * outward[b, axis], square + offset * offset
                along_a, along_b = along_a + offset * outward[a, axis], along_b + offset * outward[b, axis]
            if a // 2 == b // 2 or not _MOST_KINK < -cosine < _LEAST_KINK:
                continue
            s, t = (along_a - cosine * along_b) / (1 - cosine**2), (cosine * along_a - along_b) / (1 - cosine**2)
            if square - s * along_a + t * along_b < _MEET_M**2 and s > -_BEHIND_M and -_BEHIND_M < t < _AHEAD_M:
                metres[a] = min(metres[a], max(s, 0.0))
    return metres
