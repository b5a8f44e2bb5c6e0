"""Distances to the fitted conductors."""

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.lines.model import Lines

_STEP_M = 0.5  # between the samples of a conductor's curve
_LEAST_SCATTER_M = 0.35 / 3
_STRIP_ERROR_M = 0.03  # between a survey's flight strips, which no number of returns averages out


class Curves:
    """Samples along every conductor."""

    def __init__(self, lines: Lines) -> None:
        self.owners = [(span, conductor) for span in lines.spans for conductor in span.conductors]
        curves = [conductor.curve(_STEP_M) for _, conductor in self.owners]
        self.xyz, self.owner = np.concatenate(curves), np.repeat(np.arange(len(curves)), [len(c) for c in curves])
        self._last = np.append(np.diff(self.owner) > 0, True)
        self.plan = cKDTree(self.xyz[:, :2], balanced_tree=False)
        self._tree = cKDTree(self.xyz, balanced_tree=False)
        radius, residual, returns = np.transpose([(c.bundle_radius_m, c.residual_m, c.returns) for _, c in self.owners])
        scatter = np.maximum(residual, _LEAST_SCATTER_M)
        # For each sample: how near most of its wire's own returns lie, how near all do, and the error of the fit.
        self.core_m, self.blur_m = (radius + 2 * scatter)[self.owner], (radius + 3 * scatter)[self.owner]
        self.error_m = (_STRIP_ERROR_M + 2 * residual / np.sqrt(returns))[self.owner]

    def nearest(self, xyz: np.ndarray, reach_m: float) -> tuple[np.ndarray, np.ndarray]:
        """The distance to the nearest conductor, or infinity past the reach, and the nearest sample."""
        distance, sample = self._tree.query(xyz, distance_upper_bound=reach_m + _STEP_M)
        found = np.isfinite(distance)
        distance[found] = np.linalg.norm(xyz[found] - self.feet(xyz[found], sample[found]), axis=1)
        return distance, np.where(found, sample, 0)

    def feet(self, xyz: np.ndarray, sample: np.ndarray) -> np.ndarray:
        """The nearest point of the curve, near each sample."""
        first = sample - self._last[sample]
        start, step = self.xyz[first], self.xyz[first + 1] - self.xyz[first]
        share = ((xyz - start) * step).sum(axis=1) / (step**2).sum(axis=1)
        return start + share.clip(np.where(self._last[first - 1], 0, -1), 1)[:, None] * step
