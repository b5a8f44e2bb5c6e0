import numpy as np
import pytest
import torch

from uav_seg.ops import tables
from uav_seg.ops.neighbours.spheres import cut_spheres
from uav_seg.ops.voxels.coarsening import coarsen
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.tensors import VoxelTensors


@pytest.mark.parametrize("seed", range(4))
def test_each_wanted_cell_has_one_sphere_with_all_that_is_near_it(seed, torch_device):
    rng = np.random.default_rng(seed)
    cells = np.unique(rng.integers(0, rng.integers(20, 200, 3), (1500, 3)), axis=0) + 10**8
    cells[0, 2] -= seed * 10**9  # a stray
    wanted = cells[:, 0] < np.quantile(cells[:, 0], 0.8)
    near = np.linalg.norm(cells[:, None] - cells, axis=2) < 4.999
    owners = np.zeros(len(cells), int)
    for sphere in cut_spheres(*(torch.tensor(each, device=torch_device) for each in (cells, wanted)), 300, 5.0):
        own = sphere.rows[sphere.own].tolist()
        owners[own] += 1
        assert len(sphere.rows) <= 300
        assert np.isin(np.flatnonzero(near[own].any(axis=0)), sphere.rows.tolist()).all()
    assert np.array_equal(owners, wanted)


def test_a_cloud_too_dense_for_any_sphere_is_still_covered():
    cells, every = torch.ones(6, 6, 6).nonzero(), torch.ones(216, dtype=torch.bool)
    assert sum(sphere.own.sum() for sphere in cut_spheres(cells, every, 1, 3.0)) == 216
    assert not list(cut_spheres(cells, ~every, 1, 3.0))


@pytest.mark.parametrize("kernels", [True, False], ids=["kernels", "batched"])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_coarsening_gives_the_voxels_of_the_points_themselves(stride, kernels, monkeypatch):
    monkeypatch.setattr(tables, "has_kernels", lambda tensor: kernels)
    xyz = np.random.default_rng(0).normal(0, 1, (3000, 3)) + np.array([-6e5, 5e6, 0])
    small, small_of_point = voxelise(xyz, 0.25)
    expected, expected_of_point = voxelise(xyz, 0.25 * stride)
    large, parent = coarsen(VoxelTensors.of(small), stride)
    assert (len(large), large.size_m) == (len(expected), expected.size_m)
    of_point = large[parent[small_of_point]]
    assert np.array_equal(of_point.cells, expected.cells[expected_of_point])
    np.testing.assert_allclose(of_point.moments, expected.moments[expected_of_point], atol=1e-5)
