"""Fusing the two branches, and the shipped weights through every way in."""

import json

import laspy
import numpy as np
import pytest
import torch

from uav_seg.cli.main import main
from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import LABEL_OF_FINE, Fine
from uav_seg.cloud.schemes import SCHEMES
from uav_seg.models.catalogue import SHIPPED
from uav_seg.models.fusion import Branch, Fusion, FusionSettings
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.tensors import VoxelTensors
from uav_seg.segmentation import fusion
from uav_seg.segmentation.decisions import decide_arrays
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.sim.survey import DRONE, survey_shapes
from uav_seg.sim.world.shapes import join
from uav_seg.sim.world.structures.buildings import building
from uav_seg.sim.world.structures.design import random_design
from uav_seg.sim.world.structures.lines import power_line
from uav_seg.sim.world.structures.plants import trees
from uav_seg.sim.world.terrain import hills
from uav_seg.training.evaluation import score_labels

FINE = SCHEMES["fine"]


def test_each_voxel_gets_the_weighted_mean_of_its_own_two_opinions(monkeypatch):
    """The stand-in branches say where a voxel is, so any mix-up of tiles, spheres or rows shows."""

    def opinion(cells):
        return (cells.double() @ torch.tensor(np.random.default_rng(0).normal(size=(3, 14)))).sin().softmax(1).T

    def probabilities(branch, tiles):
        assert {tile.size_m for tile in tiles} == {0.25 if branch is network.local else 0.5}
        assert branch is network.scene or max(map(len, tiles)) <= 300
        return opinion(torch.cat([tile.cells for tile in tiles]))

    monkeypatch.setattr(Branch, "probabilities", probabilities)
    rng, network = np.random.default_rng(0), Fusion(FusionSettings(sphere_voxels=300))
    clouds = (rng.uniform(-30, (30, 0, -25), (count, 3)) for count in (1000, 1, 500))
    tiles = [VoxelTensors.of(voxelise(xyz, 0.25)[0]) for xyz in clouds]
    cells = torch.cat([tile.cells for tile in tiles])
    own = torch.from_numpy(rng.random(len(cells)) < 0.7)
    expected = 0.3 * opinion(cells) + 0.7 * opinion(cells // 2)
    np.testing.assert_allclose(fusion.consult(network, tiles, own).fused(0.3)[:, own], expected[:, own], atol=1e-6)


def test_a_wire_of_doubtful_kind_is_still_a_wire():
    said = {"vegetation": (0.4, 0.6), "conductor": (0.25, 0.4), "shield_wire": (0.35, 0)}
    labels, confidence, fine = decide_arrays(FINE, np.array([said.get(name, (0, 0)) for name in FINE.names]))
    assert labels.tolist() == [Label.WIRE, Label.VEGETATION] and fine.tolist() == [Fine.SHIELD_WIRE, Fine.NONE]
    assert confidence == pytest.approx([0.6, 0.6])


@pytest.fixture(scope="module")
def segmenter():
    return load_segmenter("fusion", "cpu")


@pytest.fixture(scope="module")
def site():
    rng = np.random.default_rng(5)
    terrain = hills(rng, [(-300, -300), (300, 300)], 8.0, 0.05)
    line = power_line(rng, terrain.height, [(-200, 0), (0, 0), (200, 0)], random_design(rng, "multi_circuit"))
    wood = trees(rng, terrain.height, rng.uniform((-25, -20), (25, -15), (6, 2)))
    shapes = join([line.shapes, building(rng, terrain.height, (-10, 18)), wood])
    return survey_shapes(shapes, [(-28, -22), (28, 26)], 20.0, 0, terrain, DRONE)


def test_the_shipped_weights_label_a_turned_and_moved_site(segmenter, site):
    xyz, labels, fine = site
    result = segmenter.segment(xyz @ np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]]) + (654321.1, 5432109.9, 800))
    iou = score_labels(labels, result.labels, "tower")[0].iou
    assert min(iou[name] for name in ("ground", "vegetation", "building", "wire", "tower")) > 80
    for kind in (Fine.CONDUCTOR, Fine.SHIELD_WIRE):
        assert np.bincount(result.fine[fine == kind]).argmax() == kind
    strung = np.isin(result.labels, (Label.WIRE, Label.INSULATOR))
    assert np.array_equal(LABEL_OF_FINE[result.fine], result.labels * strung)
    assert SHIPPED["fusion"].stat().st_size < 10e6


def test_the_command_writes_the_fine_classes(site, tmp_path, capsys):
    np.save(tmp_path / "line.npy", site[0][np.isin(site[1], (Label.WIRE, Label.TOWER, Label.INSULATOR))])
    arguments = ["segment", str(tmp_path / "line.npy"), str(tmp_path / "out.las"), "--model", "fusion", "--json"]
    assert main(arguments) == 0
    las = laspy.read(tmp_path / "out.las")
    codes, fine = np.asarray(las.classification), np.asarray(las["fine_class"])
    assert set(codes[fine == Fine.SHIELD_WIRE]) == {13} and set(codes[fine == Fine.CONDUCTOR]) == {14}
    assert json.loads(capsys.readouterr().out)["fine_counts"]["shield_wire"] == (codes == 13).sum()
