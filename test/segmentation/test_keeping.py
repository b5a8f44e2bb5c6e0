import json

import numpy as np
import pytest

from uav_seg import api
from uav_seg.cli.main import main
from uav_seg.cloud.classes import Label
from uav_seg.cloud.las_codes import LABEL_OF_CODE
from uav_seg.cloud.pham_classes import PHAM_CLASS_OF_CODE, PHAM_CLASSES
from uav_seg.errors import InputError
from uav_seg.io.clouds import read_cloud, write_cloud
from uav_seg.segmentation.survey import open_survey
from uav_seg.training.data.class_maps import read_class_map

UNTOLD = [8, 9, 10, 11, 12, 13, 17, 25]


@pytest.mark.parametrize(("name", "point_format"), [("a.laz", 6), ("a.laz", 1), ("a.las", 6), ("a.ply", 6)])
def test_noise_is_unseen_and_untold_classes_stay(tmp_path, line_site, save_las, name, point_format):
    xyz = line_site()[0]
    want = api.segment(save_las(tmp_path / "clean.las", xyz)).cloud.classification.copy()
    own = np.ones(len(xyz), np.uint8)
    own[::40] = want[::40] = np.resize(UNTOLD, len(own[::40]))
    fog = np.random.default_rng(0).uniform((0, -25, -20), (200, 25, 20), (9000, 3))
    fog_codes = np.resize(np.uint8([7, 18, 0, 2, 14]), len(fog))
    noise, codes = np.r_[np.zeros(len(xyz), bool), np.ones(len(fog), bool)], np.r_[own, fog_codes]
    fields = {"classification": codes, "withheld": noise & ~np.isin(codes, (7, 18))}
    write_cloud(
        source := tmp_path / name,
        read_cloud(save_las(tmp_path / "b.las", np.vstack([xyz, fog]), None, point_format, **fields)),
    )

    done = api.segment_survey(source, tmp_path / "out.laz")
    out = read_cloud(tmp_path / "out.laz")
    assert (out.classification == np.r_[want, fog_codes]).mean() > 0.9995
    assert np.array_equal(out.classification[codes != 1], codes[codes != 1])
    assert np.array_equal(out.noise, noise)
    assert (done.kept[7], done.kept[9]) == (1800, (own == 9).sum())
    for model in ("auto", None):
        with open_survey(source, model=model) as survey:
            (chunk,) = survey.chunks()
        assert np.array_equal(chunk.noise, noise)
        assert set(chunk.labels[noise]) == set(chunk.labels[codes == 17]) == {Label.OTHER}
        assert set(chunk.labels[codes == 9]) == {Label.GROUND}


def test_a_wire_in_an_overlap_keeps_its_code_and_is_still_a_wire(tmp_path, line_site, save_las):
    xyz, codes = line_site()
    found = api.segment(save_las(tmp_path / "a.laz", xyz, classification=np.where(codes == 14, 12, 0)))
    assert set(found.cloud.classification[codes == 14]) == {12}
    assert (found.labels[codes == 14] == Label.WIRE).mean() > 0.95


@pytest.mark.parametrize(
    ("options", "stays"),
    [
        ([], {7, 9}),
        (["--keep", "2,6"], {2, 6, 7, 9}),
        (["--keep", "6", "--relabel", "7"], {6, 9}),
        (["--relabel", "all", "--keep", "9"], {9}),
        (["--keep", "all", "--relabel", "2"], {6, 7, 9}),
    ],
)
def test_chosen_classes_are_kept_or_labelled_again(tmp_path, line_site, save_las, capsys, options, stays):
    xyz, codes = line_site()
    wires = (codes == 14) & (np.abs(xyz[:, 0] - 55) < 30)
    codes[wires] = np.resize([2, 6, 7, 9], wires.sum())
    source = save_las(tmp_path / "a.laz", xyz, classification=codes)
    assert not main(["segment", str(source), str(tmp_path / "out.laz"), "--json", *options])
    out = read_cloud(tmp_path / "out.laz").classification
    assert np.array_equal(out[wires], np.where(np.isin(codes, list(stays)), codes, 14)[wires])
    assert json.loads(capsys.readouterr().out)["kept"]["9"] == (codes == 9).sum()


@pytest.mark.parametrize(("keep", "relabel"), [("ground", ()), ([256], ()), (2.5, ()), ("9", [9])])
def test_bad_codes_are_refused(keep, relabel):
    with pytest.raises(InputError, match=r"takes LAS codes|both kept and labelled again"):
        api.segment(np.eye(3), keep=keep, relabel=relabel)


def test_every_reader_of_codes_takes_the_same_for_ground():
    ground, classes = [2, 8, 9, 10, 11], read_class_map("las").classes
    assert np.flatnonzero(LABEL_OF_CODE == Label.GROUND).tolist() == ground
    assert [code for code in range(256) if classes.get(code) == ("ground",)] == ground
    assert [code for code in range(256) if PHAM_CLASSES[PHAM_CLASS_OF_CODE[code]].name == "ground"] == ground


def test_the_withheld_case_comes_out_as_its_control(data):
    source = read_cloud(data.parent / "cases/withheld_noise.laz")
    out, control = (api.segment(each).cloud for each in (source, data.parent / "cases/control.laz"))
    assert source.noise.sum() == 1880
    assert np.array_equal(out.classification[source.noise], source.classification[source.noise])
    assert np.array_equal(np.bincount(out.classification[~source.noise]), np.bincount(control.classification))
