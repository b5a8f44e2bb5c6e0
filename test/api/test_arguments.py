import numpy as np
import pytest

import uav_seg
from uav_seg import Cloud, InputError

GROUND = np.mgrid[0:10:0.5, 0:10:0.5, 0:1].reshape(3, -1).T
START, GOAL = (2, 2, 5), (8, 8, 5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Cloud(GROUND.T), r"\(N, 3\) numbers"),
        (lambda: Cloud(GROUND, {"intensity": [1, 2]}), "'intensity' has the shape"),
        (lambda: Cloud(GROUND).with_classification(np.full(len(GROUND), 300)), "0 to 255"),
        (lambda: uav_seg.info(Cloud(GROUND * np.nan)), "has a finite position"),
        (lambda: uav_seg.info(np.empty((0, 3))), "has no points"),
        (lambda: uav_seg.info([[1, 2, 3], [4, 5]]), "the array"),
        (lambda: uav_seg.segment(Cloud(np.empty((0, 3)))), "has no points"),
        (lambda: uav_seg.write_cloud("a.ply", Cloud(GROUND * np.nan)), "a.ply: cannot be written"),
        (lambda: uav_seg.plan(GROUND, START * 2, GOAL * 2), "three finite numbers"),
        (lambda: uav_seg.plan(GROUND, START[:2], GOAL), "three finite numbers"),
        (lambda: uav_seg.plan_queries(GROUND, []), "six finite numbers"),
        (lambda: uav_seg.plan(GROUND, START, GOAL, config=[]), "config: "),
        (lambda: uav_seg.plan(GROUND, START, GOAL, config={"drone": {"radius_m": 2}}), "drone's radius"),
    ],
)
def test_a_bad_argument_is_an_input_error(tmp_path, monkeypatch, call, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        call()
    assert not list(tmp_path.iterdir())


def test_a_cloud_takes_lists():
    assert uav_seg.info(Cloud([[1, 2, 3], [4, 5, 7]], {"classification": [2, 14]}))["classification"] == {2: 1, 14: 1}


def test_what_an_error_quotes_stays_one_printable_line():
    assert str(InputError("a.csv: 'one\ntwo \x1b[2J \udcf6 ö'")) == "a.csv: 'one two ?[2J ? ö'"
