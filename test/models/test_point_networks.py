"""EMPower-Net and PHAM-PointNet++ against the plain transcription of their equations."""

import copy
from dataclasses import replace

import numpy as np
import plain_networks as plain
import pytest
import torch

from uav_seg.models import pham
from uav_seg.models.elevation_module import ElevationModule
from uav_seg.models.empower import Empower, EmpowerSettings
from uav_seg.models.pham import Pham, PhamSettings
from uav_seg.ops import tables
from uav_seg.ops.neighbours.search import index_points
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.tensors import VoxelTensors

SMALL_EMPOWER = EmpowerSettings(widths=(16, 32), level_widths=(32, 48), elevation_widths=(32, 16), elevation_dropout=0)
SMALL_PHAM = PhamSettings(voxel_m=1, neighbours=8, widths=(32, 64), up_widths=(16, 32), elevation_dropout=0)
VARIANTS = {
    "empower": SMALL_EMPOWER,
    "no ED": replace(SMALL_EMPOWER, elevation="none"),
    "no MR, Z": replace(SMALL_EMPOWER, multi_resolution=False, elevation="z"),
    "Z+, descriptors": replace(SMALL_EMPOWER, elevation="z+", descriptor_levels=3),
    "pham": SMALL_PHAM,
    "cbam with ED": replace(SMALL_PHAM, attention="cbam", elevation="histogram", bins=10, layers=2),
    "plain PointNet++": replace(SMALL_PHAM, attention="none", layers=1),
}


@pytest.fixture(params=["kernels", "batched"])
def path(request, monkeypatch):
    """`batched` is the code that a GPU runs."""
    if request.param == "batched":
        monkeypatch.setattr(tables, "has_kernels", lambda tensor: False)


def build(settings):
    torch.manual_seed(0)
    network = (Empower if isinstance(settings, EmpowerSettings) else Pham)(settings)
    for name, tensor in network.state_dict().items():
        if tensor.dim() == 1:  # norms and biases, which would otherwise be ones and zeros
            tensor += 0.3 * (torch.rand_like(tensor) if "running_var" in name else torch.randn_like(tensor))
    return network


def tile(count, seed=0):
    rng = np.random.default_rng(seed)
    voxels = voxelise(rng.random((4 * count, 3)) ** (1, 1, 3) * (40, 10, 12), 1.0)[0]
    return voxels[np.arange(count)]


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_match_the_equations(variant, path):
    network = build(VARIANTS[variant]).eval()
    inputs = network.describe([tile(256)])[0]  # a round number at every level, so that there is no padding
    with torch.no_grad():
        exact = replace(inputs, xyz=inputs.xyz.double())
        found = as_float32(plain.search(network, exact))
        torch.testing.assert_close(network(inputs), plain.classify(network, inputs, found), rtol=1e-3, atol=1e-3)


def as_float32(value):
    if isinstance(value, torch.Tensor):
        return value.float() if value.is_floating_point() else value
    if isinstance(value, list):
        return [as_float32(item) for item in value]
    return value and replace(value, **{key: as_float32(item) for key, item in vars(value).items()})


@pytest.mark.parametrize("variant", VARIANTS)
def test_gradients_and_running_statistics_match_the_equations(variant, path):
    fast = build(VARIANTS[variant]).train()
    slow = copy.deepcopy(fast)
    inputs = fast.describe([tile(150), tile(90, 1)])[0]
    found, pull = fast.search(inputs), torch.randn(len(inputs.xyz), len(fast.scheme))
    (fast.classify(inputs, found) * pull).sum().backward()
    (plain.classify(slow, inputs, found) * pull).sum().backward()
    for (name, ours), theirs in zip(fast.named_parameters(), slow.parameters(), strict=True):
        assert (ours.grad - theirs.grad).norm() <= 0.02 * theirs.grad.norm() + 1e-3, name
    for (name, ours), theirs in zip(fast.named_buffers(), slow.buffers(), strict=True):
        if "running" in name:
            torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("variant", ["Z+, descriptors", "pham"])
def test_bfloat16_stays_close_in_both_directions(variant, path):
    exact = build(VARIANTS[variant]).eval()
    rounded = copy.deepcopy(exact)
    inputs = exact.describe([tile(200)])[0]
    with torch.autocast("cpu", torch.bfloat16):
        rough = rounded(inputs).float()
    logits = exact(inputs)
    assert (rough - logits).norm() < 0.05 * logits.norm()
    (logits.square().sum() + rough.square().sum()).backward()
    ours, theirs = (torch.cat([weight.grad.flatten() for weight in each.parameters()]) for each in (rounded, exact))
    assert (ours - theirs).norm() < 0.15 * theirs.norm()


@pytest.mark.parametrize("variant", ["Z+, descriptors", "pham"])
def test_chunks_change_nothing(variant, monkeypatch):
    monkeypatch.setattr(pham, "CACHED_VALUES", 20_000)
    network = build(VARIANTS[variant]).eval()
    inputs = network.describe([tile(2300)])[0]
    whole = network(inputs)
    with torch.no_grad():
        torch.testing.assert_close(network(inputs), whole, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("variant", ["empower", "Z+, descriptors", "cbam with ED"])
def test_tiles_of_any_size_do_not_see_each_other(variant, path):
    network, tiles = build(VARIANTS[variant]).eval(), [tile(1), tile(301, 1), tile(5, 2)]

    @torch.no_grad()
    def logits(tiles):
        inputs, order = network.describe(tiles)
        return network(inputs)[np.argsort(order)]

    torch.testing.assert_close(logits(tiles), torch.cat([logits([each]) for each in tiles]), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("variant", ["empower", "Z+, descriptors", "cbam with ED"])
def test_the_path_for_a_gpu_gives_the_cpus_logits_from_voxels_on(variant, monkeypatch, torch_device):
    network, voxels = build(VARIANTS[variant]).eval(), tile(300)
    inputs, order = network.describe([voxels])
    expected = network(inputs)[np.argsort(order)]
    monkeypatch.setattr(tables, "has_kernels", lambda tensor: False)
    monkeypatch.setattr(tables, "tables", None)  # so that no kernel can run
    inputs, order = network.to(torch_device).prepare([VoxelTensors.of(voxels, torch_device)])
    logits = network(inputs)
    logits.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    torch.testing.assert_close(logits[order.argsort()].cpu(), expected, rtol=1e-2, atol=1e-2)


def test_the_histogram_shows_what_is_above_and_below(path):
    wire_over_ground = torch.tensor([(0, 0, 0), (0.5, 0, 0.1), (0, 0.5, 12.5), (9, 0, 5), (0, 0, 80)])
    profile = ElevationModule().profile(index_points(wire_over_ground), torch.zeros(5))
    assert [row.nonzero()[:, 0].tolist() for row in profile] == [[30, 42], [29, 42], [17], [], []]
    assert profile.max() == 1


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        (EmpowerSettings, {"widths": (24,)}),
        (EmpowerSettings, {"strides": (2,)}),
        (EmpowerSettings, {"elevation": "height"}),
        (EmpowerSettings, {"bins": 0}),
        (PhamSettings, {"attention": "serial"}),
        (PhamSettings, {"radius": float("nan")}),
        (PhamSettings, {"widths": (48, 64, 64, 64)}),
    ],
)
def test_a_bad_setting_is_named(kind, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        kind(**setting)
