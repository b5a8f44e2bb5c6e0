import json

import numpy as np
import pytest

from uav_seg.cli.main import main
from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.clouds import write_cloud
from uav_seg.training.evaluation import evaluate, score_labels
from uav_seg.training.scores import Score

NONE, _, GROUND, VEGETATION, _, WIRE, TOWER, INSULATOR = Label


def labels(*values):
    return np.array(values, np.uint8)


def write_field(path, codes=True):
    """Flat ground under one wire, with a corner that has no trusted label."""
    x, y = np.indices((80, 80)).reshape(2, -1) * 0.4
    xyz = np.vstack([np.column_stack([x, y, 0 * x]), np.linspace((0, 10, 15), (32, 20, 15.5), 200)])
    truth = np.r_[np.full(100, NONE), np.full(len(x) - 100, GROUND), np.full(200, WIRE)]
    path.parent.mkdir(exist_ok=True)
    write_cloud(path, Cloud(xyz).with_classification(LAS_CODES[truth]) if codes else Cloud(xyz))
    return path


def test_iou_by_hand():
    score = Score.of(labels(GROUND, GROUND, GROUND, WIRE, NONE), labels(GROUND, WIRE, VEGETATION, WIRE, WIRE))
    assert score.iou == pytest.approx({"ground": 100 / 3, "wire": 50})
    assert score.miou == pytest.approx((100 / 3 + 50) / 2)
    assert (score.recall["wire"], score.precision["wire"], score.points) == (100, 50, 4)


def test_pooling_counts_points_and_not_files():
    good, bad = Score.of(labels(*[WIRE] * 9), labels(*[WIRE] * 9)), Score.of(labels(WIRE), labels(TOWER))
    assert Score.pooled([good, bad]).iou == {"wire": 90}


@pytest.mark.parametrize(("usual", "other"), [(WIRE, TOWER), (TOWER, WIRE)])
def test_insulators_count_as_one_class_for_the_whole_file(usual, other):
    truth, predicted = labels(usual, usual, other, other), labels(INSULATOR, INSULATOR, INSULATOR, other)
    score, counted_as = score_labels(truth, predicted)
    assert counted_as == usual
    assert score.iou == pytest.approx({usual.name.lower(): 200 / 3, other.name.lower(): 50})
    assert score_labels(truth, predicted, other.name.lower())[0].iou[usual.name.lower()] == 0


def test_a_file_with_insulators_keeps_them_apart():
    score, _ = score_labels(labels(INSULATOR, WIRE, WIRE), labels(INSULATOR, INSULATOR, WIRE))
    assert score.iou == {"wire": 50, "insulator": 50}


def test_the_command_scores_files_and_folders_once_each(tmp_path, capsys):
    first = write_field(tmp_path / "a.laz")
    write_field(tmp_path / "more" / "b.LAS")
    assert main(["evaluate", str(first), str(tmp_path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [file["points"] for file in result["files"]] == [6500, 6500]
    assert set(result["iou"]) == {"ground", "wire"}
    assert result["miou"] > 99
    assert main(["evaluate", str(tmp_path)]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("all points")


@pytest.mark.parametrize(
    ("name", "cause"), [("bare.las", "is not classified"), ("bare.npy", "no classification"), ("", "no point cloud")]
)
def test_files_with_no_truth_are_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(write_field(tmp_path / name, codes=False) if name else tmp_path)


def test_notes_and_unclassified_tiles_are_left_out_by_name_but_a_damaged_tile_is_not(tmp_path, caplog):
    write_field(tmp_path / "a.las")
    write_field(tmp_path / "bare.las", codes=False)
    (tmp_path / "README.txt").write_text("Flown in May.")
    (tmp_path / "mine.curves.csv").write_text("step,loss,validation_miou\n1,0.5,\n")
    assert [file.path.name for file in evaluate(tmp_path).files] == ["a.las"]
    assert [name in caplog.text for name in ("bare.las", "README.txt", "curves")] == [True, True, False]
    (tmp_path / "cut.las").write_bytes((tmp_path / "a.las").read_bytes()[:1000])
    with pytest.raises(InputError, match=r"cut\.las"):
        evaluate(tmp_path)


@pytest.mark.parametrize(
    ("site", "floor"),
    [
        ("nl_line_c.laz", {"wire": 97.8, "tower": 94.9}),
        ("fr_town.laz", {"ground": 97.3, "vegetation": 88.7, "building": 89.6}),
        ("au_suburb.laz", {"ground": 97.9, "vegetation": 93.1, "building": 94.4}),
        ("cn_towers", {"wire": 91.6, "tower": 94.4}),
    ],
)
def test_the_shipped_weights_on_real_surveys(data, site, floor):
    iou = evaluate(data / "test" / site).iou
    assert {name: iou[name] for name in floor if iou[name] < floor[name]} == {}
