import numpy as np
import pytest
import torch

from uav_seg.errors import InputError
from uav_seg.models import empower_lite
from uav_seg.models.chunks import CACHED_ROWS
from uav_seg.models.devices import choose_device
from uav_seg.models.empower_lite import EmpowerLite, LiteSettings
from uav_seg.models.features import describe, join
from uav_seg.ops.layers import sparse
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.tensors import VoxelTensors


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return EmpowerLite(LiteSettings(widths=(16, 24, 32), blocks=(1, 2, 1)))


def tile(seed, count=4000):
    voxels = voxelise(np.random.default_rng(seed).normal(0, (6, 6, 1), (count, 3)), 0.5)[0]
    return describe(VoxelTensors.of(voxels), 3).levels


def test_joined_tiles_do_not_see_each_other(network):
    tiles = [tile(0), tile(1, 1), tile(2, 300)]
    apart = torch.cat([network(levels) for levels in tiles])
    together = network(join(tiles))
    assert together.isfinite().all()
    torch.testing.assert_close(together[: len(apart)], apart, atol=1e-4, rtol=1e-4)


def test_inference_in_slices_equals_the_training_pass(network):
    levels = tile(0)
    assert len(levels[0].parent) > CACHED_ROWS
    expected = network(levels)
    with torch.inference_mode():
        torch.testing.assert_close(network(levels), expected, atol=1e-4, rtol=1e-4)


def test_the_gpu_path_gives_the_same_logits_and_gradients(network, monkeypatch):
    levels = join([tile(0), tile(1, 50)])

    def run():
        logits = network(levels)[:2000]
        return logits, torch.autograd.grad(logits.square().mean(), list(network.parameters()))

    expected = run()
    monkeypatch.setattr(empower_lite, "convolve", sparse.convolve_batched)
    torch.testing.assert_close(run(), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", ["cuda:99", "gpu", ""])
def test_a_missing_device_is_refused(name):
    with pytest.raises(InputError, match="use one of: auto, cpu"):
        choose_device(name)
