"""The features of a level of a voxel pyramid.

Roots, like logarithms, keep small counts and heights apart and large ones in range, and cost far less.
"""

import numpy as np

from uav_seg.ops.features.elevation import BINS, elevation_features
from uav_seg.ops.features.heights import SURFACES, height_features
from uav_seg.ops.features.shape import SHAPE_COLUMNS, SHAPE_FEATURES, shape_features
from uav_seg.ops.voxels.pyramid import Level
from uav_seg.runtime.simd import LANES

COARSE_FEATURES = len(SHAPE_FEATURES) + BINS
FINEST_FEATURES = COARSE_FEATURES + SURFACES
COARSE_COLUMNS = SHAPE_COLUMNS + LANES
# Where each feature lies in `feature_tables` side by side. The other columns hold finite numbers that mean nothing.
COLUMN_OF_FEATURE = np.r_[
    : len(SHAPE_FEATURES), COARSE_COLUMNS - BINS : COARSE_COLUMNS, COARSE_COLUMNS + 1 : COARSE_COLUMNS + 1 + SURFACES
]


def feature_tables(level: Level, finest_size_m: float) -> tuple[np.ndarray, ...]:
    """Shape, elevation and, for the finest level, heights. Each row is whole cache lines, which are written once."""
    tables = shape_features(level, finest_size_m), elevation_features(level, (finest_size_m / level.size_m) ** 2)
    if level.size_m == finest_size_m:
        return *tables, height_features(level.moments[:, 1:4], finest_size_m)
    return tables


def level_features(level: Level, finest_size_m: float) -> np.ndarray:
    """(V, FINEST_FEATURES or COARSE_FEATURES) float32."""
    shape, elevation, *heights = feature_tables(level, finest_size_m)
    return np.hstack([shape[:, : len(SHAPE_FEATURES)], elevation[:, -BINS:], *(table[:, 1:] for table in heights)])
