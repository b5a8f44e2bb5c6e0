"""Every shipped network from points to labels: on odd clouds, and on a GPU beside the CPU."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from uav_seg.cloud.classes import Label
from uav_seg.models import devices
from uav_seg.models.catalogue import MODELS
from uav_seg.models.weights_file import load_weights
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.segmentation.segmenter import Segmenter, load_segmenter

ROOT = Path(__file__).parents[2]
ODD_CLOUDS = {
    "none": np.empty((0, 3)),
    "one": np.ones((1, 3), np.float32),
    "identical": np.ones((500, 3)),
    "all lost": np.full((2, 3), np.nan),
    "far apart": np.array([(0, 0, 0), (0, 0, 5e6), (9e11, -9e11, 0)]),
}
on_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
segmenter = cache(load_segmenter)


def line_over_land():
    """Ground, a bush, a mast and three wires, far from the origin, with points that are lost or have strayed."""
    rng = np.random.default_rng(0)
    along = rng.uniform(-45, 45, 600)
    parts = [
        rng.uniform((-45, -3, 0), (45, 3, 0.05), (2000, 3)),
        rng.normal((20, 0, 3), 1, (400, 3)),
        rng.normal((0, 0, 10), (0.1, 0.1, 0), (300, 3)) + rng.uniform(-10, 10, (300, 1)) * (0, 0, 1),
        np.stack([along, rng.choice([-2, 0, 2], 600), 20 - 0.1 * np.abs(along)], 1),
        [(np.nan, 0, 0), (1e300, 0, 0), (5e6, 0, 0), (0, 0, 5e6)],
    ]
    return np.vstack(parts) + np.array([654_321, 5_432_100, 800])


def assert_same(found, expected):
    assert (found.labels == expected.labels).mean() > 0.999
    assert np.abs(found.confidence - expected.confidence).mean() < 0.005
    assert found.fine is expected.fine is None or (found.fine == expected.fine).mean() > 0.995


@pytest.mark.parametrize("model", MODELS)
def test_every_point_of_an_odd_cloud_gets_a_label(model, torch_device):
    for name, xyz in ODD_CLOUDS.items():
        found = segmenter(model, torch_device.type).segment(xyz)
        assert found.labels.shape == found.confidence.shape == (len(xyz),), name
        assert (found.labels.dtype, found.confidence.dtype) == (np.uint8, np.float32), name
        assert (found.labels != Label.UNLABELLED).all(), name
        assert np.array_equal(found.confidence > 0, np.isfinite(xyz).all(axis=1)), name


@on_cuda
@pytest.mark.parametrize("model", MODELS)
def test_cuda_gives_the_cpus_labels_tile_by_tile_and_copies_little_else(model, monkeypatch):
    monkeypatch.setattr(devices, "_cpu_has_bfloat16", lambda: False)  # or its rounding moves a label in a thousand
    xyz, shares = line_over_land(), []
    networks = segmenter(model, "cuda").network, load_weights(model)
    gpu, cpu = (Segmenter(network, tile_voxels=1000) for network in networks)
    if simulated := sys.modules.get("simulated_gpu"):
        simulated.tally.clear()
    found = gpu.segment(xyz, shares.append)
    if simulated:
        assert xyz.nbytes <= simulated.tally["bytes to the GPU"] < xyz.nbytes + 10_000
        assert 5 * len(xyz) <= simulated.tally["bytes to the host"] < 6 * len(xyz) + 2_000
    assert_same(found, cpu.segment(xyz))
    assert shares[-1] == 1


@on_cuda
def test_cuda_labels_the_tiles_of_a_survey(monkeypatch):
    monkeypatch.setattr(devices, "_cpu_has_bfloat16", lambda: False)
    gpu, cpu = (segmenter("fusion", device) for device in ("cuda", "cpu"))
    tiles = [voxelise(line_over_land()[2400:-4], 0.25)[0]]
    own = np.ones(len(tiles[0]), bool)
    assert (gpu.label_tiles(tiles, own).labels == cpu.label_tiles(tiles, own).labels).mean() > 0.99


@on_cuda
def test_cuda_tensors_are_not_the_hosts():
    """If the simulated GPU let these pass, the other tests would prove nothing."""
    tensor = torch.ones(2, device="cuda")
    for mistake in (tensor.numpy, lambda: tensor + torch.ones(2), lambda: torch.ones(3)[tensor.long()]):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


@pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available() or bool(torch.version.cuda) or torch.__version__ < "2.13",
    reason="the simulated GPU needs the CPU build of PyTorch 2.13 or newer, on Linux",
)
def test_all_of_that_on_a_simulated_gpu():
    files = [__file__, Path(__file__).with_name("test_verification.py")]
    tests = ["-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", "-k", "cuda", *files]
    run = subprocess.run(
        [sys.executable, ROOT / "test/simulated_gpu.py", *tests], cwd=ROOT, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-4000:]
    assert "passed" in run.stdout and "skipped" not in run.stdout
