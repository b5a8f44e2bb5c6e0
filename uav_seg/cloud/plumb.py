"""The directions along which a cloud's points line up. Poles, towers, trunks and walls' corners make a peak at plumb.

A plane makes none, since its points line up along all of its own directions."""

import numpy as np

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
        from scipy.spatial import KDTree  # slow to import, and most surveys do without it

        near_m, far_m = np.multiply(REACH_CELLS, cell_m)
        chosen = points[np.random.default_rng(0).permutation(len(points))[:QUERIES]]
        few, every = (KDTree(each, balanced_tree=False) for each in (chosen, points))
        pairs = few.sparse_distance_matrix(every, far_m, output_type="ndarray")
        pairs, basis = pairs[pairs["v"] > near_m], basis_of(about)
        steps = (points[pairs["j"]] - chosen[pairs["i"]]) @ basis.T / pairs["v"][:, None]
        steps[steps[:, 2] < 0] *= -1
        x, y = (steps[:, :2] * np.sqrt(2 / (1 + steps[:, 2:])) / BIN + SIDE / 2).astype(int).T
        counts = np.bincount(x * SIDE + y, minlength=SIDE**2).reshape(SIDE, SIDE)
        offsets = np.mgrid[-RING_BINS : RING_BINS + 1, -RING_BINS : RING_BINS + 1].reshape(2, -1).T
        reach = np.linalg.norm(offsets, axis=1)
        counts = np.sum([np.roll(counts, offset, (0, 1)) for offset in offsets[reach < 2]], axis=0)
        ring = [np.roll(counts, offset, (0, 1)) for offset in offsets[np.abs(reach - RING_BINS) < 1]]
        plane = (np.indices((SIDE, SIDE)).reshape(2, -1).T + 0.5 - SIDE / 2) * BIN
        squared = (plane**2).sum(axis=1, keepdims=True).clip(max=4)
        self._directions = np.hstack([plane * np.sqrt(1 - squared / 4), 1 - squared / 2]) @ basis
        self._steps, self._counts, self._rivals = steps @ basis, counts.ravel(), np.max(ring, axis=0).ravel()

    def most(self, direction: np.ndarray, degrees: float) -> int:
        """The highest count so near that direction."""
        return int(self._counts[self._near(direction, degrees)].max(initial=0))

    def peak(self, direction: np.ndarray, degrees: float, prominence: float, rival: int = 0) -> np.ndarray | None:
        """The best direction so near that one, if its count is `prominence` times those round it, and `rival`."""
        excess = self._counts - prominence * np.maximum(self._rivals, rival)
        best = np.argmax(np.where(self._near(direction, degrees), excess, -np.inf))
        if excess[best] < LEAST_PAIRS:
            return None
        mean = self._steps[self._steps @ self._directions[best] > np.cos(3 * BIN)].mean(axis=0)
        return mean / np.linalg.norm(mean)

    def _near(self, direction: np.ndarray, degrees: float) -> np.ndarray:
        return self._directions @ direction > np.cos(np.radians(degrees))


def basis_of(axis: np.ndarray) -> np.ndarray:
    """(3, 3): rows at right angles, of which the last is `axis`."""
    first = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(axis, first), axis])
