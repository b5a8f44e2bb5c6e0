"""The pyramid, and the features that are read from it, against brute force."""

import numpy as np
import pytest

from uav_seg.ops.features.elevation import BIN_EDGES, BINS, elevation_features
from uav_seg.ops.features.shape import SHAPE_FEATURES, VARIANCE_FLOOR, shape_features
from uav_seg.ops.voxels.grid import POINTS, WEIGHT, voxelise
from uav_seg.ops.voxels.pyramid import OFFSETS, build_pyramid


def pyramid(xyz, depth=4):
    voxels, voxel_of_point = voxelise(xyz, 0.5)
    levels, order = build_pyramid(voxels, depth)
    return levels, np.argsort(order)[voxel_of_point]


def named(level):
    return dict(zip(SHAPE_FEATURES, shape_features(level, 0.5).T, strict=False))


@pytest.fixture(params=range(3))
def xyz(request):
    rng = np.random.default_rng(request.param)
    return rng.normal(0, (1.5, 1.0, 5.0), (1500, 3)) + rng.uniform(-1e6, 1e6, 3) * request.param


def test_neighbours(xyz):
    for level in pyramid(xyz)[0]:
        row_of = {tuple(cell): row for row, cell in enumerate(level.cells)}
        expected = [[row_of.get(tuple(cell + offset), -1) for offset in OFFSETS] for cell in level.cells]
        assert np.array_equal(level.neighbours, expected)


def test_a_parent_holds_its_children_on_the_frames_own_grid(xyz):
    levels, row = pyramid(xyz)
    for level in levels:
        assert len(np.unique(np.floor(xyz / level.size_m) - level.cells[row], axis=0)) == 1
        assert np.array_equal(level.moments[:, POINTS], np.bincount(row))
        assert (np.diff(level.parent) >= 0).all()
        row = level.parent[row]


def test_elevation_histogram(xyz):
    for level in pyramid(xyz)[0]:
        roots = elevation_features(level, 1.0)
        for cell, counts in zip(level.cells, np.round(roots[:, -BINS:] ** 4), strict=True):
            column = (level.cells[:, :2] == cell[:2]).all(axis=1)
            rise, weights = level.cells[column, 2] - cell[2], level.moments[column, WEIGHT]
            assert np.array_equal(counts, np.histogram(rise, BIN_EDGES, weights=weights)[0])


def test_shape_follows_the_eigenvalues_of_the_27_cells(xyz):
    levels, row = pyramid(xyz)
    weights = 1 / np.bincount(row)[row]
    for level in levels:
        features = named(level)
        for voxel in range(0, len(level.cells), 11):
            near = np.isin(row, level.neighbours[voxel])
            points = (xyz[near] - xyz[0]) / level.size_m
            covariance = np.cov(points.T, aweights=weights[near], bias=True) if near.sum() > 1 else np.zeros((3, 3))
            small, middle, large = np.linalg.eigvalsh(covariance) + VARIANCE_FLOOR
            found = [features[name][voxel] for name in ("length", "width", "thickness")]
            assert found == pytest.approx([3 * large**0.5 - 2, 3 * middle**0.5 - 1.5, 4 * small**0.25 - 1.5], abs=2e-3)
        row = level.parent[row]


def test_a_line_a_floor_and_a_wall_are_told_apart():
    u, v = np.random.default_rng(0).uniform(0, 10, (2, 20_000))
    line, floor, wall = (
        named(pyramid(np.column_stack(axes))[0][0]) for axes in ((u, u / 3, 0 * u), (u, v, 0 * u), (u, 0 * u, v))
    )
    assert line["linearity"].min() > 0.8 > 0 > np.median(floor["linearity"])
    assert floor["flatness"].min() > 0.8
    assert floor["normal_zz"].min() > 0.95
    assert wall["normal_zz"].max() < -0.95


@pytest.mark.parametrize("far", [0, 1e3, 5e6, -5e9])
def test_a_point_far_above_or_below_changes_no_other_shape(xyz, far):
    levels, row = pyramid(xyz)
    more_levels, more_row = pyramid(np.vstack([xyz, xyz[0] + (0, 0, far + 100)]))
    features = shape_features(more_levels[0], 0.5)
    assert np.isfinite(features).all()
    assert np.allclose(features[more_row[:-1]], shape_features(levels[0], 0.5)[row], atol=1e-3)
