"""The Numba network against the PyTorch one."""

import numpy as np
import pytest
import torch

from uav_seg.errors import InputError
from uav_seg.models.catalogue import LiteSettings
from uav_seg.models.compiled_lite import CompiledLite, load_compiled
from uav_seg.models.empower_lite import EmpowerLite
from uav_seg.models.weights_file import save_weights
from uav_seg.ops.layers.inference import most_probable
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.runtime.simd import HAS_BFLOAT16
from uav_seg.segmentation.segmenter import load_segmenter


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return EmpowerLite(LiteSettings(widths=(37, 7, 48), blocks=(2, 1, 3), classes="fine"))  # not whole vectors


def state(network):
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


@pytest.mark.parametrize("bfloat16", [False, True][: 1 + HAS_BFLOAT16])
@pytest.mark.parametrize("count", [1, 49, 3000])
def test_logits_match(network, count, bfloat16):
    voxels, _ = voxelise(np.random.default_rng(count).normal(0, (4, 4, 1), (count, 3)), 0.5)
    levels, order = network.describe([voxels])
    logits, rows = CompiledLite(network.settings, state(network), bfloat16).logits(voxels)
    assert np.array_equal(rows, order)
    expected = network(levels)[: len(order)].detach()
    np.testing.assert_allclose(logits[:, : expected.shape[1]], expected, atol=0.03 if bfloat16 else 1e-4)


def test_the_most_probable_class_is_the_first_of_equals_and_never_padding():
    logits = np.random.default_rng(0).normal(-20, 8, (500, 16)).round().astype(np.float32)
    best, probability = most_probable(logits, 7)
    assert np.array_equal(best, logits[:, :7].argmax(1))
    np.testing.assert_allclose(probability, torch.tensor(logits[:, :7]).softmax(1).amax(1), atol=1e-4)


def test_a_network_with_fine_classes_gives_them(network, tmp_path):
    save_weights(tmp_path / "fine.safetensors", network)
    found = load_segmenter(tmp_path / "fine.safetensors", "cpu").segment(np.eye(3))
    assert found.fine.shape == found.labels.shape == (3,)


@pytest.mark.parametrize("change", [{"head.bias": np.zeros(3)}, {"up.0.bias": np.full(37, np.nan)}, {"more": 0}])
def test_weights_that_do_not_fit_never_reach_the_kernels(network, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        CompiledLite(network.settings, state(network) | change)


def test_a_damaged_file_is_named(tmp_path):
    (path := tmp_path / "bad.safetensors").write_bytes(b"not weights")
    assert load_compiled(path) is None
    with pytest.raises(InputError, match=r"bad\.safetensors"):
        load_segmenter(path, "cpu")
