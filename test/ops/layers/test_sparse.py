"""The CPU kernels against the batched PyTorch that a GPU runs, and that against a dense convolution."""

import numpy as np
import pytest
import torch

from uav_seg.ops.layers.sparse import EPSILON, convolve, convolve_batched, max_pool
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.pyramid import build_pyramid


@pytest.fixture(scope="module")
def level():
    return build_pyramid(voxelise(np.random.default_rng(0).normal(0, 1.2, (900, 3)), 0.5)[0], 2)[0][0]


def leaves(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator, requires_grad=True) for shape in shapes]


def assert_same_with_gradients(first, second, inputs):
    torch.testing.assert_close(first, second, atol=1e-4, rtol=1e-4)
    pull = leaves(first.shape)[0].detach().flip(0)
    gradients = [torch.autograd.grad(result, inputs, pull) for result in (first, second)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("width", [16, 48])
def test_convolution_kernel(level, width):
    x, weight, bias = inputs = leaves((len(level.cells), width), (27, width), (width,))
    table = torch.from_numpy(level.neighbours)
    assert_same_with_gradients(convolve(x, table, weight, bias), convolve_batched(x, table, weight, bias), inputs)


def test_pooling_takes_the_greatest_child_or_zero(level):
    (x,) = leaves((len(level.cells), 16))
    parent, parents = torch.from_numpy(level.parent), int(level.parent[-1]) + 3
    pooled = max_pool(x, parent, parents)
    assert torch.equal(pooled[5], x[parent == 5].amax(0))
    assert not pooled[-2:].any()


@torch.no_grad()
def test_convolution_is_a_dense_one_read_at_the_occupied_cells(level):
    x, weight, bias = leaves((len(level.cells), 16), (27, 16), (16,))
    i, j, k = (level.cells - level.cells.min(axis=0)).T
    grid = torch.zeros(16, i.max() + 1, j.max() + 1, k.max() + 1)
    grid[:, i, j, k] = x.T
    dense = torch.conv3d(grid, weight.T.reshape(16, 1, 3, 3, 3), bias, padding=1, groups=16)[:, i, j, k].T
    expected = torch.nn.functional.rms_norm(dense, (16,), eps=EPSILON)
    table = torch.from_numpy(level.neighbours)
    torch.testing.assert_close(convolve_batched(x, table, weight, bias), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(convolve(x, table[40:90], weight, bias), expected[40:90], atol=1e-4, rtol=1e-4)


def test_the_kernel_takes_bfloat16(level):
    x, weight, bias = inputs = leaves((len(level.cells), 32), (27, 32), (32,))
    table = torch.from_numpy(level.neighbours)
    rough, exact = convolve(x.bfloat16(), table, weight, bias), convolve(x, table, weight, bias)
    assert rough.dtype == torch.bfloat16
    results = [(y.float(), *torch.autograd.grad(y.float(), inputs, x.detach().flip(0))) for y in (rough, exact)]
    assert all((first - second).norm() < 0.02 * second.norm() for first, second in zip(*results, strict=True))
