import numpy as np
import pytest

from uav_seg.ops.voxels.grid import POINTS, first_in_cell, merge_voxels, voxelise


@pytest.mark.parametrize("origin", [(0, 0, 0), (-612_345.6, 6_735_000.2, 1_200.0)])
def test_moments_are_those_of_each_cells_points(origin):
    xyz = np.random.default_rng(0).normal(origin, 0.8, (3000, 3))
    voxels, voxel_of_point = voxelise(xyz, 0.5)
    assert len(np.unique(voxels.cells, axis=0)) == len(voxels)
    assert np.array_equal(voxels.cells[voxel_of_point], np.floor(xyz / 0.5))
    for voxel in range(0, len(voxels), 7):
        x, y, z = (xyz[voxel_of_point == voxel] / 0.5 - voxels.cells[voxel]).T
        means = [1, *(term.mean() for term in (x, y, z, x * x, y * y, z * z, x * y, x * z, y * z))]
        assert voxels.moments[voxel] == pytest.approx([*means, len(x)], abs=1e-6)


def test_points_with_no_position_have_no_voxel():
    xyz = np.array([[0, 0, 0], [np.nan, 0, 0], [0, np.inf, 0], [0, 0, -3.4e38], [0.1, 0.1, 0.1]])
    voxels, voxel_of_point = voxelise(xyz, 0.5)
    assert voxel_of_point.tolist() == [0, -1, -1, -1, 0]
    assert voxels.moments[:, POINTS].tolist() == [2]


def test_first_in_cell_matches_a_sort():
    xyz = np.random.default_rng(1).uniform(-3, 3, (5000, 3))
    _, first = np.unique(np.floor(xyz / 0.4), axis=0, return_index=True)
    assert np.array_equal(first_in_cell(xyz, 0.4), np.sort(first))
    assert len(first_in_cell(np.empty((0, 3)), 0.4)) == 0


@pytest.mark.parametrize("size_m", [0.5, 0.3])
def test_merged_parts_are_the_voxels_of_all_their_points(size_m):
    xyz = np.random.default_rng(2).normal((-6e5, 7e6, 0), 1.0, (4000, 3))
    parts = [voxelise(part, size_m)[0] for part in np.split(xyz, [1, 1500, 1500])]
    (merged, rows), whole = merge_voxels(parts), voxelise(xyz, size_m)[0]
    assert np.array_equal(merged.cells, whole.cells)
    assert np.array_equal(merged.cells[rows], np.vstack([part.cells for part in parts]))
    np.testing.assert_allclose(merged.moments, whole.moments, atol=1e-6)
