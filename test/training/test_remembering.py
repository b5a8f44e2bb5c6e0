"""Fine-tuning must not unlearn wires."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.io.clouds import write_cloud
from uav_seg.models.catalogue import SHIPPED
from uav_seg.segmentation.segmenter import Segmenter
from uav_seg.training import loop
from uav_seg.training.config import TrainConfig
from uav_seg.training.data.scenes import GROUND, INSULATOR, OTHER, TOWER, VEGETATION, WIRE, Points
from uav_seg.training.remembering import Memory, overruled

LAND = np.pad(np.indices((60, 60)).reshape(2, -1).T * 0.5, ((0, 0), (0, 1)))
LINE = np.vstack([np.linspace((0, y, 15), (30, y + 3, 15.5), 150) for y in (8, 14, 20)])
XYZ = np.vstack([LAND, LINE]).astype(np.float32)


@pytest.fixture(scope="module")
def memory():
    return Memory.of(SHIPPED["empower-lite"], "cpu", fills_gaps=True)


def field(land, line):
    return Points(XYZ, np.repeat(np.uint32([land, line]), [len(LAND), len(LINE)]))


@pytest.mark.parametrize(
    ("given", "seen", "expected"),
    [
        ([VEGETATION, OTHER, GROUND, 0], [WIRE, TOWER, INSULATOR, WIRE], [True, True, True, False]),
        ([WIRE, VEGETATION], [WIRE, WIRE], [False, True]),  # one line is labelled, and the other is not
        ([TOWER | INSULATOR] * 3, [WIRE, TOWER, INSULATOR], [True, False, False]),  # one class for the whole line
        ([WIRE, TOWER], [TOWER, WIRE], [False, False]),
        ([WIRE, TOWER, GROUND], [VEGETATION] * 3, [False] * 3),  # what the model missed is learnt
    ],
)
def test_only_labels_that_would_take_a_margin_away_are_overruled(given, seen, expected):
    assert overruled(np.uint32(given), np.uint32(seen)).tolist() == expected


@pytest.mark.parametrize("line", [VEGETATION, OTHER, TOWER, 0])
def test_a_wire_stays_one_whatever_it_is_filed_under(memory, caplog, line):
    scene = memory.scene(field(GROUND, line), Path("a.las"))
    assert scene.points.only(WIRE)[scene.points.xyz[:, 2] > 1].mean() > 0.9
    assert Label.WIRE not in scene.places
    assert ("--trust-labels" in caplog.text) == bool(line)


def test_a_teacher_keeps_the_unlabelled_points(memory):
    scene = replace(memory, fills_gaps=False).scene(field(GROUND, 0), Path("a.las"))
    assert (scene.points.targets == 0).sum() == len(LINE)


def test_labels_that_make_no_sense_point_at_the_class_map(memory, caplog):
    memory.scene(field(VEGETATION, WIRE), Path("a.las"))
    assert "is the class map right?" in caplog.text


def test_fine_tuning_rehearses_unless_the_config_says_not_to():
    keys = {"surveys": [{"files": "a.las", "share": 3}], "start_from": "auto"}
    assert sum(kind.share for kind in TrainConfig(**keys).drawn.values()) == 2
    assert TrainConfig(**keys, simulated={}).drawn == TrainConfig(surveys="a.las").drawn == {}


@pytest.mark.parametrize(("trust_labels", "kept"), [(False, True), (True, False)])
def test_a_survey_with_its_wires_under_vegetation_unlearns_them_only_if_trusted(
    tmp_path, monkeypatch, caplog, trust_labels, kept
):
    def recall(networks):
        return [
            100 * (Segmenter(network).segment(XYZ).labels[len(LAND) :] == Label.WIRE).mean() for network in networks
        ]

    monkeypatch.setattr(loop, "wire_recall_in_flight", recall)
    write_cloud(tmp_path / "a.las", Cloud(XYZ).with_classification(np.repeat([2, 5], [len(LAND), len(LINE)])))
    quickly = {"simulated": {}, "voxels_per_step": 100, "crop_voxels": 2000, "learning_rate": 0.015}
    config = TrainConfig(surveys=tmp_path / "a.las", start_from="empower-lite", **quickly)
    run = loop.train(config, tmp_path / "a.safetensors", steps=20, device="cpu", trust_labels=trust_labels)
    assert run.wire_recall["before"] > 90
    assert (run.wire_recall["after"] > 50) == kept
    assert kept or "do not fly with it" in caplog.text
