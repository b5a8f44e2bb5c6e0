"""No command replaces or removes a file that the user did not name, unless the product wrote it."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure

from uav_seg.cli.main import main
from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError
from uav_seg.io.outputs.claims import claim
from uav_seg.io.trajectories import HEADER
from uav_seg.missions.export.folder import LIVE, file_names, write_missions
from uav_seg.training.data.store import SceneStore

PLAN = "plan floor.npy --model none"
GOOD, BLOCKED = "-3,0,3,3,0,3\n", "-3,0,3,3,0,0\n"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("floor.npy", np.mgrid[-6:6.1:0.5, -6:6.1:0.5, 0:1].reshape(3, -1).T)
    (tmp_path / "out").mkdir()
    return lambda line: (main(line.split()), capsys.readouterr().err)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        (f"{PLAN} --queries q.csv --out out", "0.csv", "mine"),
        (f"{PLAN} --queries q.csv --out out", "1.csv", "mine"),
        (f"{PLAN} --queries q.csv --out out", "1.csv", f"{HEADER}\n0,1,2,3,0,0,0,0,0,0,0\n"),
        (f"{PLAN} --queries q.csv --out out", "plan.png", None),
        (f"{PLAN} --start -3 0 3 --goal 3 0 3 --out out/t.csv", "t.png", None),
        ("sim corridor --out out", "corridor-0.csv", "t,x,y,z\n"),
        ("demo --out out", "flight.png", None),
    ],
)
def test_a_users_file_in_the_way_is_named_and_kept(run, tmp_path, command, name, text):
    (tmp_path / "q.csv").write_text(GOOD + BLOCKED)
    Figure().savefig(f"out/{name}") if text is None else (tmp_path / "out" / name).write_text(text)
    before = contents(tmp_path / "out")
    status, error = run(command)
    assert status == 2 and f"{name}: was not written by uav-seg" in error
    assert contents(tmp_path / "out") == before


def test_a_plan_replaces_and_removes_its_own_files_only(run, tmp_path):
    line = f"{PLAN} --start -3 0 3 --out out/t.csv --goal 3 0"
    assert [run(f"{line} {z}")[0] for z in (3, 4, 0)] == [0, 0, 3] and not contents(tmp_path / "out")
    assert run(f"{line} 3 --picture none")[0] == 0
    (tmp_path / "out/photo.png").write_text("mine")
    assert run(f"{line} 0 --picture out/photo.png")[0] == 3
    assert contents(tmp_path / "out") == {"photo.png": b"mine"}


def test_a_second_plan_into_one_folder_is_refused(run, tmp_path):
    (tmp_path / "q.csv").write_text(GOOD)
    with claim(tmp_path / "out/0.csv"):
        status, error = run(f"{PLAN} --queries q.csv --out out")
    assert status == 2 and "another job" in error


def test_missions_go_only_if_the_earlier_summary_lists_them(tmp_path, monkeypatch):
    monkeypatch.setattr("uav_seg.missions.export.folder.write_waypoints", lambda path, *_: path.write_text("ours"))

    def write(count):
        summary = {"stand_off_m": 10, "missions": [{"files": file_names(n + 1, [LIVE])} for n in range(count)]}
        write_missions(tmp_path, [None] * count, summary, Frame(), None, [LIVE], "")

    (tmp_path / "mission-3-waypoints.csv").write_text("mine")
    write(2)
    write(1)
    kept = contents(tmp_path)
    assert sorted(kept) == ["mission-1-waypoints.csv", "mission-3-waypoints.csv", "route.json"]
    with pytest.raises(InputError, match=r"mission-3-waypoints\.csv: was not written"):
        write(3)
    assert contents(tmp_path) == kept
    for text, cause in (
        (json.dumps(json.loads(kept["route.json"]) | {"version": 2}), "version 2"),
        ('{"type": "Feature"}', "was not written"),
    ):
        (tmp_path / "route.json").write_text(text)
        with pytest.raises(InputError, match=rf"route\.json: .*{cause}"):
            write(1)


def test_training_clears_only_its_own_scenes(tmp_path, monkeypatch):
    monkeypatch.delenv("UAV_SEG_SCENES", raising=False)
    (tmp_path / "garden.scene").write_text("mine")
    store = SceneStore(tmp_path)
    assert store.get("site", list) == [] and len(contents(tmp_path)) == 2
    store.clear_scratch()
    assert contents(tmp_path) == {"garden.scene": b"mine"}


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"xyz": np.eye(3), "voxel": 0.5, "uav_seg_map_version": 2}, "map version 2 is not supported"),
        ({"cells": np.eye(3), "blocks": np.ones(2), "uav_seg_map_version": 2}, "map version 2 is not supported"),
        (dict.fromkeys(("x", "y", "z", "label", "occupancy"), np.arange(9.0)) | {"version": 1}, "is a grid"),
    ],
)
@pytest.mark.parametrize("options", ["info", "segment x.laz", "plan --start 0 0 3 --goal 1 0 3 --out t.csv"])
def test_a_stored_file_that_would_be_misread_is_refused(run, arrays, cause, options):
    np.savez("map.npz", **arrays)
    command, _, rest = options.partition(" ")
    status, error = run(f"{command} map.npz {rest}")
    assert status == 2 and cause in error
