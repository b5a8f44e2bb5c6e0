"""The directions along which a cloud's points line up. Poles, towers, trunks and walls' corners make a peak at plumb.

A plane makes none, since its points line up along all of its own directions."""

import numpy as np
from numba import njit

QUERIES = 2000
REACH_CELLS = (5, 14)  # between the two points of a pair
BIN = np.radians(2.0)
SIDE = 86  # bins, which hold the half sphere
RING_BINS = 7  # from a peak to the directions that it must stand over
LEAST_PAIRS = 40


class Alignments:
    """Counts of pairs of neighbours, by their direction. Lambert's projection gives the bins equal areas."""

    def __init__(self, points: np.ndarray, cell_m: float, about: np.ndarray) -> None:
        """`points` has one in each cell; directions far from `about` are distorted."""
        turned = points @ (basis := basis_of(about)).T
        chosen = turned[np.random.default_rng(0).permutation(len(points))[:QUERIES]]
        counts = _count_pairs(chosen, turned[np.argsort(turned[:, 0])], *np.multiply(REACH_CELLS, cell_m))
        self._own = counts.ravel()
        offsets = np.mgrid[-RING_BINS : RING_BINS + 1, -RING_BINS : RING_BINS + 1].reshape(2, -1).T
        reach = np.linalg.norm(offsets, axis=1)
        counts = np.sum([np.roll(counts, offset, (0, 1)) for offset in offsets[reach < 2]], axis=0)
        ring = [np.roll(counts, offset, (0, 1)) for offset in offsets[np.abs(reach - RING_BINS) < 1]]
        plane = (np.indices((SIDE, SIDE)).reshape(2, -1).T + 0.5 - SIDE / 2) * BIN
        squared = (plane**2).sum(axis=1, keepdims=True).clip(max=4)
        self._directions = np.hstack([plane * np.sqrt(1 - squared / 4), 1 - squared / 2]) @ basis
        self._counts, self._rivals = counts.ravel(), np.max(ring, axis=0).ravel()

    def most(self, direction: np.ndarray, degrees: float) -> int:
        """The highest count so near that direction."""
        return int(self._counts[self._near(direction, degrees)].max(initial=0))

    def peak(self, direction: np.ndarray, degrees: float, prominence: float, rival: int = 0) -> np.ndarray | None:
        """The best direction so near that one, if its count is `prominence` times those round it, and `rival`."""
        excess = self._counts - prominence * np.maximum(self._rivals, rival)
        best = np.argmax(np.where(self._near(direction, degrees), excess, -np.inf))
        if excess[best] < LEAST_PAIRS:
            return None
        mean = (self._own * self._near(self._directions[best], 3 * np.degrees(BIN))) @ self._directions
        return mean / np.linalg.norm(mean)

    def _near(self, direction: np.ndarray, degrees: float) -> np.ndarray:
        return self._directions @ direction > np.cos(np.radians(degrees))


def basis_of(axis: np.ndarray) -> np.ndarray:
    """(3, 3): rows at right angles, of which the last is `axis`."""
    first = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(axis, first), axis])


@njit(cache=True, nogil=True)
def _count_pairs(chosen: np.ndarray, points: np.ndarray, near: float, far: float) -> np.ndarray:
    """(SIDE, SIDE). `points` are sorted by x."""
    counts, xs = np.zeros((SIDE, SIDE), np.int64), points[:, 0].copy()
    for point in chosen:
        for j in range(np.searchsorted(xs, point[0] - far), np.searchsorted(xs, point[0] + far)):
            x, y, z = points[j, 0] - point[0], points[j, 1] - point[1], points[j, 2] - point[2]
            squared = x * x + y * y + z * z
            if near * near < squared < far * far:
                length = np.sqrt(squared)
                scale = np.sqrt(2 / (1 + abs(z) / length)) / (length if z >= 0 else -length) / BIN
                counts[int(x * scale + SIDE / 2), int(y * scale + SIDE / 2)] += 1
    return counts
