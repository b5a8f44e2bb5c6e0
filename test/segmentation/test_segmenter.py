"""The shipped weights, through tiled inference."""

import numpy as np
import pytest
import torch

from uav_seg.cloud.classes import Label
from uav_seg.errors import InputError
from uav_seg.models import devices
from uav_seg.models.weights_file import load_weights
from uav_seg.segmentation.segmenter import Segmenter, load_segmenter
from uav_seg.sim.survey import survey_shapes
from uav_seg.sim.world.shapes import join
from uav_seg.sim.world.structures.buildings import building
from uav_seg.sim.world.structures.design import random_design
from uav_seg.sim.world.structures.lines import power_line
from uav_seg.sim.world.structures.plants import trees
from uav_seg.sim.world.terrain import hills
from uav_seg.training.data.simulated import score_unseen
from uav_seg.training.evaluation import score_labels


@pytest.fixture(scope="module")
def segmenter():
    return load_segmenter(device="cpu")


@pytest.fixture(scope="module")
def site():
    rng = np.random.default_rng(5)
    terrain = hills(rng, [(-300, -300), (300, 300)], 8.0, 0.05)
    line = power_line(rng, terrain.height, [(-200, 0), (0, 0), (200, 0)], random_design(rng, "multi_circuit"))
    houses = [building(rng, terrain.height, (x, 20)) for x in (-45, -10, 30)]
    shapes = join([line.shapes, *houses, trees(rng, terrain.height, rng.uniform((-70, -28), (70, -15), (20, 2)))])
    xyz, labels, _ = survey_shapes(shapes, [(-75, -30), (75, 30)], 12.0, 0, terrain)
    return xyz, labels


@pytest.fixture(scope="module")
def result(segmenter, site):
    return segmenter.segment(site[0])


def test_a_surveyed_site_is_labelled(site, result):
    iou = score_labels(site[1], result.labels, "tower")[0].iou
    assert min(iou[name] for name in ("ground", "vegetation", "building", "wire", "tower")) > 90
    assert (result.labels.dtype, result.confidence.dtype) == (np.uint8, np.float32)
    right = result.labels == site[1]
    assert 1 >= result.confidence[right].mean() > result.confidence[~right].mean() + 0.1


def test_wires_are_found_in_flight(segmenter):
    score = score_unseen(segmenter, "flights", 1, first_seed=1_500_000)
    assert score.recall["wire"] > 95
    assert score.precision["wire"] > 95


def test_order_and_whole_cell_shifts_change_nothing(segmenter, site, result):
    order = np.random.default_rng(0).permutation(len(site[0]))
    moved = segmenter.segment(site[0][order] + (640_000, 6_400_000, 800))
    assert (moved.labels == result.labels[order]).mean() > 0.9995


def test_turning_and_thinning_cost_little(segmenter, site):
    turned = site[0] @ np.array([[0.8, 0.6, 0], [-0.6, 0.8, 0], [0, 0, 1]])
    assert score_labels(site[1][::8], segmenter.segment(turned[::8]).labels)[0].iou["wire"] > 94


def test_small_tiles_leave_no_seams_and_threads_no_trace(segmenter, site, result):
    shares = []
    one = Segmenter(segmenter.network, threads=1, tile_voxels=10_000).segment(site[0], shares.append)
    three = Segmenter(segmenter.network, threads=3, tile_voxels=10_000).segment(site[0])
    assert len(shares) > 2
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert (one.labels == result.labels).mean() > 0.999
    assert np.array_equal(one.confidence, three.confidence)


@pytest.mark.parametrize("bfloat16", [False, devices._cpu_has_bfloat16()])
def test_plain_pytorch_agrees(site, result, monkeypatch, bfloat16):
    monkeypatch.setattr(devices, "_cpu_has_bfloat16", lambda: bfloat16)
    threads = torch.get_num_threads()
    assert (Segmenter(load_weights("empower-lite")).segment(site[0]).labels == result.labels).mean() > 0.999
    assert torch.get_num_threads() == threads


def test_lost_and_stray_points_disturb_no_others(segmenter, site, result):
    strays = [(np.nan, 0, 0), (0, np.inf, 0), (1e300, 0, 0), (5e6, 0, 0), (0, 0, 5e6), (9, 9, -5e6)]
    found = segmenter.segment(np.vstack([strays, site[0]]))
    assert found.labels[:3].tolist() == [Label.OTHER] * 3
    assert found.confidence[:3].tolist() == [0] * 3
    assert np.isfinite(found.confidence).all()
    assert (found.labels[len(strays) :] == result.labels).mean() > 0.999


@pytest.mark.parametrize(
    "xyz",
    [
        np.empty((0, 3)),
        np.ones((1, 3), np.float32),
        np.ones((50_000, 3)),
        np.full((4, 3), np.nan),
        np.outer(np.arange(100), (0, 0, 1)),
        np.random.default_rng(0).uniform(-1e9, 1e9, (300, 3)),
    ],
    ids=["none", "one", "identical", "all lost", "a column", "scattered"],
)
def test_every_point_of_an_odd_cloud_gets_a_label(segmenter, xyz):
    found = segmenter.segment(xyz)
    assert found.labels.shape == found.confidence.shape == (len(xyz),)
    assert (found.labels != Label.UNLABELLED).all()
    assert np.isfinite(found.confidence).all()


def test_a_wrong_shape_is_refused(segmenter):
    with pytest.raises(InputError, match=r"\(5, 2\)"):
        segmenter.segment(np.zeros((5, 2)))
