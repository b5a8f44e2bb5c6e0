"""Point Transformer V3 against its plain transcription."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import plain_fusion as plain
import pytest
import torch

from uav_seg.models import ptv3
from uav_seg.models.fusion import Branch, Fusion, FusionSettings
from uav_seg.models.network import to_device
from uav_seg.ops import tables
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.tensors import VoxelTensors
from uav_seg.training.config import read_config

SMALL = FusionSettings(
    widths=(16, 32, 32),
    blocks=(1, 4, 1),
    up_widths=(32, 16),
    up_blocks=(1, 1),
    patch_voxels=(8, 16, 200),
    head_width=16,
)
VARIANTS = {
    "depthwise": SMALL,
    "published": replace(SMALL, depthwise=False, mlp_ratio=4),
    "with ED": replace(SMALL, elevation="histogram"),
}


def tile(seed, points=400):
    return voxelise(np.random.default_rng(seed).normal(0, (1.5, 1.5, 0.3), (points, 3)), 0.25)[0]


def branch_of(settings):
    torch.manual_seed(0)
    return Branch(settings).eval()


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_and_gradients_match_the_plain_network(variant, monkeypatch):
    branch = branch_of(VARIANTS[variant])
    stages, order = branch.describe([tile(0), tile(1, 1), tile(2, 90)])
    found, expected = branch(stages)[: len(order)], plain.branch(branch, stages)[: len(order)]
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    pull = torch.randn_like(found)
    gradients = (torch.autograd.grad(logits, list(branch.parameters()), pull) for logits in (found, expected))
    for ours, theirs in zip(*gradients, strict=True):
        assert (ours - theirs).norm() <= 0.02 * theirs.norm() + 1e-3  # rounding may swap a pooled maximum
    monkeypatch.setattr(ptv3, "CACHED_ROWS", 100)
    with torch.inference_mode():
        torch.testing.assert_close(branch(stages)[: len(order)], expected, atol=1e-3, rtol=0)


@torch.inference_mode()
def test_reduced_precision_on_any_device_stays_near_the_plain_network(torch_device):
    branch = branch_of(SMALL)
    stages, order = branch.describe([tile(0, 6000)])
    expected = plain.branch(branch, stages)[: len(order)]
    with torch.autocast(torch_device.type, torch.bfloat16):
        found = branch.to(torch_device)(to_device(stages, torch_device))[: len(order)]
    assert (found.cpu() - expected).abs().mean() < 0.05 * expected.std()


def test_the_full_encoding_is_a_dense_convolution():
    voxels = tile(0)
    branch = branch_of(VARIANTS["published"])
    stages, order = branch.describe([voxels])
    encoding, x = branch.backbone.encoders[0][0].position, torch.randn(len(stages[0].level.parent), 16)
    cells = tuple(torch.from_numpy(voxels.cells[order] - voxels.cells.min(axis=0)).T)
    grid = torch.zeros(*(axis.max() + 1 for axis in cells), 16).index_put(cells, x[: len(order)])
    kernel = encoding.taps.weight.view(16, 3, 3, 3, 16).permute(0, 4, 1, 2, 3)
    dense = torch.conv3d(grid.permute(3, 0, 1, 2), kernel, encoding.taps.bias, padding=1).permute(1, 2, 3, 0)[cells]
    found = encoding(x, stages[0].level.neighbours)[: len(order)]
    torch.testing.assert_close(found, encoding.norm(encoding.mix(dense)), atol=1e-4, rtol=0)


@torch.inference_mode()
def test_tiles_in_one_pass_do_not_see_each_other():
    branch, first, second = branch_of(SMALL), tile(0), tile(1)
    together = branch(branch.describe([first, second])[0])[len(first) : len(first) + len(second)]
    torch.testing.assert_close(together, branch(branch.describe([second])[0])[: len(second)], atol=1e-4, rtol=0)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_path_for_a_gpu_gives_the_cpus_logits_from_voxels_on(variant, monkeypatch, torch_device):
    branch, tiles = branch_of(VARIANTS[variant]), [tile(0), tile(1, 1)]
    stages, order = branch.describe(tiles)
    expected = branch(stages)[np.argsort(order)]
    monkeypatch.setattr(tables, "has_kernels", lambda tensor: False)
    monkeypatch.setattr(tables, "tables", None)  # so that no kernel can run
    stages, order = branch.to(torch_device).prepare([VoxelTensors.of(each, torch_device) for each in tiles])
    logits = branch(stages)
    logits.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in branch.parameters())
    torch.testing.assert_close(logits[order.argsort()].cpu(), expected, rtol=1e-2, atol=1e-2)


def test_the_published_config_has_the_size_of_ptv3(monkeypatch):
    monkeypatch.setenv("UAV_SEG_DATA", "unused")
    settings = read_config(Path(__file__).parents[2] / "config/train-fusion-published.yaml").network_settings()
    with torch.device("meta"):
        assert sum(weight.numel() for weight in Fusion(settings).scene.parameters()) == pytest.approx(46.2e6, rel=0.01)


@pytest.mark.parametrize(
    "wrong",
    [
        {"widths": (16, 32)},
        {"up_blocks": (1, 1, 1)},
        {"patch_voxels": (8, 0, 8)},
        {"widths": (16, 33, 32)},
        {"mlp_ratio": 0},
        {"elevation": "tall"},
        {"scene_stride": 0},
        {"sphere_voxels": 10},
    ],
)
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(ValueError, match="must"):
        replace(SMALL, **wrong)
