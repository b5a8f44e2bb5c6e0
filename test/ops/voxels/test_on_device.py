"""The PyTorch operations that a GPU runs, against the CPU's kernels."""

import numpy as np
import pytest
import torch

from uav_seg.ops.features.description import level_features
from uav_seg.ops.voxels import on_device
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.pyramid import build_pyramid
from uav_seg.ops.voxels.tensors import distinct_rows, voxelise_tensor

RNG = np.random.default_rng(0)
CLOUDS = {
    "blob": RNG.normal((612_345, -6_700_000, 900), (9, 5, 6), (5000, 3)),
    "line": np.outer(np.arange(400) * 0.07, (1, 0.3, 0.1)),
    "mast": np.outer(np.arange(300) * 0.31, (0, 0, 1)),
    "on cell faces": RNG.integers(-3000, 3000, (500, 1)) * np.array([0.3, 0, 0]),
    "strays": np.vstack([RNG.normal(0, 2, (200, 3)), (0, 0, 5e6), (1, 1, -5e6)]),
    "one": np.ones((1, 3)),
}


@pytest.mark.parametrize("size_m", [0.5, 0.3])
@pytest.mark.parametrize("name", CLOUDS)
def test_voxels_pyramid_and_features_match_the_kernels(torch_device, name, size_m):
    voxels, voxel_of_point = voxelise(CLOUDS[name], size_m)
    tensors, found = voxelise_tensor(torch.tensor(CLOUDS[name], device=torch_device), size_m)
    cells, moments = tensors.cells, tensors.moments
    assert len(cells) == len(voxels)
    assert np.array_equal(cells[found].cpu(), voxels.cells[voxel_of_point])
    np.testing.assert_allclose(moments[found].cpu(), voxels.moments[voxel_of_point], atol=1e-6)

    levels, order = build_pyramid(voxels, 4)
    described, rows = on_device.describe(tensors, 4)
    assert np.array_equal(cells[rows].cpu(), voxels.cells[order])
    for level, (features, neighbours, parent, level_cells) in zip(levels, described, strict=True):
        assert {each.device.type for each in (features, neighbours, parent)} == {torch_device.type}
        assert np.array_equal(level_cells.cpu(), level.cells)
        assert np.array_equal(neighbours.cpu(), level.neighbours)
        assert np.array_equal(parent.cpu(), level.parent)
        np.testing.assert_allclose(features.cpu(), level_features(level, size_m), atol=2e-3)


@pytest.mark.parametrize("scale", [1, 10**12], ids=["near", "too far for one key"])
def test_distinct_rows_are_numpys(torch_device, scale):
    cells = np.random.default_rng(0).integers(-3, 3, (300, 3)) * scale
    distinct, place = distinct_rows(torch.tensor(cells, device=torch_device))
    assert np.array_equal(distinct.cpu(), np.unique(cells, axis=0))
    assert np.array_equal(distinct[place].cpu(), cells)
