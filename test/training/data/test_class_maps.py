import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.clouds import write_cloud
from uav_seg.training.data.class_maps import read_class_map
from uav_seg.training.data.labelled_files import read_labelled
from uav_seg.training.data.scenes import INSULATOR

EXPECTED = [Label.UNLABELLED, Label.GROUND, Label.VEGETATION, Label.BUILDING, Label.WIRE, Label.TOWER, Label.OTHER]


def write(path, field, codes):
    write_cloud(path, Cloud(np.random.default_rng(0).uniform(0, 9, (len(codes), 3)), {field: codes}))
    return path


@pytest.mark.parametrize(
    ("name", "file", "field", "codes"),
    [
        ("las", "a.las", "classification", np.uint8([7, 2, 4, 6, 13, 15, 1])),
        ("DALES", "a.las", "classification", np.uint8([0, 1, 2, 8, 5, 7, 3])),
        ("eclair", "a.laz", "classification", np.uint8([0, 2, 3, 4, 7, 9, 11])),
        ("toronto-3d", "a.ply", "scalar_Label", np.float32([0, 2, 3, 4, 5, 6, 7])),
        ("whu-urban-3d", "a.npz", "semantics", np.int64([0, 200800, 100300, 200101, 105700, 101200, 100500])),
    ],
)
def test_each_shipped_map_reads_its_data_sets_layout(tmp_path, name, file, field, codes):
    assert read_labelled(write(tmp_path / file, field, codes), read_class_map(name)).labels.tolist() == EXPECTED


@pytest.mark.parametrize(
    ("line", "codes", "may_be_insulator"),
    [("", [1, 2], [True, True]), ("insulators: tower", [1, 2], [False, True]), ("", [1, 2, 3], [False, False, True])],
)
def test_insulators_are_right_wherever_they_may_have_been_filed(tmp_path, line, codes, may_be_insulator):
    (tmp_path / "map.yaml").write_text(f"classes: {{1: Shield wire, 2: tower, 3: insulator}}\n{line}")
    targets = read_class_map(tmp_path / "map.yaml").targets(np.array(codes), tmp_path)
    assert (targets & INSULATOR != 0).tolist() == may_be_insulator


@pytest.mark.parametrize(("name", "cause"), [("dales", "holds the label 14"), ("whu-urban-3d", "no semantics field")])
def test_the_wrong_map_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        read_labelled(write(tmp_path / "a.las", "classification", np.uint8([2, 14])), read_class_map(name))


def test_dales_ply_calls_its_points_testing(tmp_path):
    rows = [f"{n} {n * n} {n % 2} 900 {code} 1" for n, code in enumerate([0, 1, 2, 8, 5, 7, 3])]
    fields = ["float x", "float y", "float z", "int intensity", "int sem_class", "int ins_class"]
    header = ["ply", "format ascii 1.0", "element testing 7", *(f"property {field}" for field in fields), "end_header"]
    (tmp_path / "a.ply").write_text("\n".join([*header, *rows, ""]))
    assert read_labelled(tmp_path / "a.ply", read_class_map("dales")).labels.tolist() == EXPECTED


def test_codes_of_a_users_own_are_named(tmp_path, caplog):
    with pytest.raises(InputError, match=r"another class map.*codes: 1, 20, 21"):
        read_labelled(write(tmp_path / "a.las", "classification", np.uint8([1, 20, 21])), read_class_map("las"))
    read_labelled(write(tmp_path / "b.las", "classification", np.uint8([0, 2, 7, 21])), read_class_map("las"))
    assert "25% of its points have codes that the class map does not list: 21" in caplog.text


def test_a_point_with_no_code_is_still_input(tmp_path):
    path = write(tmp_path / "a.ply", "scalar_Label", np.float32([1, np.nan, 5]))
    assert read_labelled(path, read_class_map("toronto-3d")).labels.tolist() == [Label.GROUND, 0, Label.WIRE]
