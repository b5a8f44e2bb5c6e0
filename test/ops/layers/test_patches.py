from itertools import product

import numpy as np
import pytest
import torch

from uav_seg.ops.layers import patches as module
from uav_seg.ops.layers import space_filling as curves
from uav_seg.ops.layers.patches import attend, cut_patches
from uav_seg.ops.layers.space_filling import CURVES

CUBE = np.random.default_rng(0).permutation(list(product(range(16), repeat=3))) + np.array([-5, 700, 3])


def some_cells(rng, count):
    return torch.from_numpy(CUBE[rng.choice(len(CUBE), count, replace=False)])


def curve_order(cells, curve):
    return curves.curve_order(torch.as_tensor(cells), curve).numpy()


def test_the_z_curve_interleaves_bits():
    def code(cell):
        return "".join(map("".join, zip(*(f"{value:04b}" for value in cell), strict=True)))

    codes = [code(cell) for cell in CUBE - CUBE.min(axis=0)]
    assert curve_order(CUBE, "z").tolist() == sorted(range(len(CUBE)), key=codes.__getitem__)


def test_the_hilbert_curve_never_jumps_and_fills_each_cube_before_it_leaves():
    line = CUBE[curve_order(CUBE, "hilbert")]
    assert (np.abs(np.diff(line, axis=0)).sum(axis=1) == 1).all()
    for side in (2, 4, 8):
        assert (np.ptp(line.reshape(-1, side**3, 3), axis=1) == side - 1).all()


@pytest.mark.parametrize("curve", ["z", "hilbert"])
def test_a_trans_curve_exchanges_x_and_y(curve):
    assert np.array_equal(curve_order(CUBE, f"{curve}-trans"), curve_order(CUBE[:, [1, 0, 2]].copy(), curve))


@pytest.mark.parametrize("curve", CURVES)
def test_curves_are_the_same_on_any_device(curve, torch_device):
    tiles = [some_cells(np.random.default_rng(0), count) * torch.tensor([1, 70, 3]) for count in (1, 2, 500)]
    expected = [curve_order(cells, curve).tolist() for cells in tiles]
    assert [curves.curve_order(cells.to(torch_device), curve).tolist() for cells in tiles] == expected


@pytest.mark.parametrize("curve", CURVES)
def test_patches_are_even_runs_of_each_tiles_curve(curve):
    rng = np.random.default_rng(1)
    tiles = [some_cells(rng, count) for count in (33, 1, 200, 16)]
    patches = cut_patches(tiles, curve, 16, 256)
    runs = [run for run in (rows[rows != 255].tolist() for rows in patches.rows) if run]
    expected = [start + curve_order(tile, curve) for tile, start in zip(tiles, (0, 33, 34, 234), strict=True)]
    assert np.array_equal(np.concatenate(runs), np.concatenate(expected))
    assert [len(run) for run in runs[:4]] == [11, 11, 11, 1] and len(runs[-1]) == 16
    x = torch.arange(256.0)[:, None]
    assert torch.equal(patches.scatter(patches.gather(x))[:250], x[:250])


@pytest.mark.parametrize("largest_multiplied", [128, 0], ids=["products", "PyTorch's kernel"])
def test_attention_and_its_gradient_follow_the_equation(monkeypatch, largest_multiplied):
    monkeypatch.setattr(module, "LARGEST_MULTIPLIED_PATCH", largest_multiplied)
    torch.manual_seed(0)
    rng = np.random.default_rng(2)
    patches = cut_patches([some_cells(rng, 19), some_cells(rng, 3)], "hilbert", 8, 30)
    qkv, pull = torch.randn(30, 3, 2, 4, requires_grad=True), torch.randn(22, 8)
    found = patches.scatter(attend(patches.gather(qkv.flatten(1)), patches.bias, 2))[:22]

    expected = torch.zeros(22, 2, 4)
    for i, head in product(range(22), range(2)):
        patch = [j for j in range(22) if patches.slots[j] // 8 == patches.slots[i] // 8]
        weights = [(qkv[i, 0, head] @ qkv[j, 1, head] / 4**0.5).exp() for j in patch]
        expected[i, head] = sum(w * qkv[j, 2, head] for w, j in zip(weights, patch, strict=True)) / sum(weights)
    torch.testing.assert_close(found, expected.flatten(1))
    torch.testing.assert_close(*(torch.autograd.grad(y, qkv, pull)[0] for y in (found, expected.flatten(1))))
