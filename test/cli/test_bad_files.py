"""Each command that reads a cloud, against each kind of bad file and bad place to write."""

import errno
from pathlib import Path

import numpy as np
import pytest

from uav_seg.cli.main import main
from uav_seg.cloud.cloud import Cloud
from uav_seg.io.clouds import write_cloud
from uav_seg.io.outputs.atomic import atomic_path

WRITERS = {
    "segment": "segment {cloud} {out}",
    "plan": "plan {cloud} --start 2 2 5 --goal 8 8 5 --model none --out {out}",
    "grid": "grid {cloud} {out} --trust-labels",
    "inspect": "inspect {cloud} --trust-labels --out {out}",
    "route": "route {cloud} --take-off 2 2 --trust-labels --autopilot live --out {out}",
}
COMMANDS = {"info": "info {cloud}", "evaluate": "evaluate {cloud}", **WRITERS}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    ground = Cloud(np.mgrid[0:10:0.25, 0:10:0.25, 0:1].reshape(3, -1).T).with_classification(np.full(1600, 2))
    good = {}
    for suffix in ("laz", "ply", "npz"):
        write_cloud(folder / f"good.{suffix}", ground)
        good[suffix] = (folder / f"good.{suffix}").read_bytes()
    return {
        "good.npz": good["npz"],
        "empty.laz": b"",
        "cut.laz": good["laz"][:-100],
        "mislabelled.las": good["ply"],
        "mislabelled.csv": good["laz"],
        "too_many.ply": good["ply"].replace(b"vertex 1600", b"vertex 400000000"),
        "too_few.ply": good["ply"].replace(b"vertex 1600", b"vertex 16"),
        "no_position.csv": b"x,y,z,classification\nnan,nan,nan,2\n",
    }


@pytest.fixture
def refusal(files, tmp_path, monkeypatch, capsys):
    """The one line of a command that must fail, and leave the folder as it was."""
    monkeypatch.chdir(tmp_path)
    for name, content in files.items():
        Path(name).write_bytes(content)

    def refusal(command, cloud, out="new/out.npz"):
        before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
        status = main(COMMANDS[command].format(cloud=cloud, out=out).split())
        printed, line = capsys.readouterr()
        assert (status, printed, line.count("\n")) == (2, "", 1), line
        assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
        return line

    return refusal


@pytest.mark.parametrize("command", COMMANDS)
def test_a_bad_cloud_is_named(refusal, files, command):
    for name in sorted(files.keys() - {"good.npz"} | {"missing.laz"}):
        assert name in refusal(command, name, "out.npz")


@pytest.mark.parametrize("command", WRITERS)
def test_the_input_is_never_the_output(refusal, command):
    Path("soft.npz").symlink_to("good.npz")
    Path("hard.npz").hardlink_to("good.npz")
    for out in ("good.npz", "soft.npz", "hard.npz", "new/../good.npz", "good.npz/out.npz"):
        assert out in refusal(command, "good.npz", out)


def test_a_full_disk_leaves_neither_a_trajectory_nor_its_picture(refusal, monkeypatch):
    def draw(path, *_):
        with atomic_path(path):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("uav_seg.view.picture.draw", draw)
    assert "t.png: cannot be written: No space left" in refusal("plan", "good.npz", "new/t.csv")
