"""E57 and Entwine Point Tiles, through the commands."""

import json

import numpy as np
import pytest

from uav_seg.cli.main import main
from uav_seg.cloud.cloud import Cloud
from uav_seg.io.clouds import read_cloud, write_cloud

ALONG = np.arange(0, 60, 0.25)
GROUND = np.random.default_rng(0).uniform((0, -20, 0), (60, 20, 0.05), (8000, 3))
WIRES = np.vstack([np.column_stack([ALONG, 0 * ALONG + y, 12 + (ALONG / 30 - 1) ** 2]) for y in (-3, 0, 3)])
XYZ = np.vstack([GROUND, WIRES])


def as_e57(folder):
    pye57 = pytest.importorskip("pye57")
    with pye57.E57(str(folder / "site.e57"), mode="w") as file:
        file.write_scan_raw({f"cartesian{name}": axis.copy() for name, axis in zip("XYZ", XYZ.T, strict=True)})
    return folder / "site.e57"


def as_ept(folder):
    folder /= "site"
    counts = {"0-0-0-0": 5000, "1-0-0-0": len(XYZ) - 5000}
    for node, xyz in zip(counts, np.split(XYZ, [5000]), strict=True):
        write_cloud(folder / f"ept-data/{node}.laz", Cloud(xyz))
    (folder / "ept-hierarchy").mkdir()
    (folder / "ept-hierarchy/0-0-0-0.json").write_text(json.dumps(counts))
    about = {"version": "1.0.0", "dataType": "laszip", "hierarchyType": "json", "points": len(XYZ)}
    (folder / "ept.json").write_text(json.dumps(about))
    return folder


@pytest.mark.parametrize("save", [as_e57, as_ept])
def test_every_command_takes_them(tmp_path, capsys, save):
    def run(command, *arguments):
        assert not main([command, str(source), *map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    source = save(tmp_path)
    assert run("info")["points"] == run("inspect", "--out", tmp_path / "report")["points"] == len(XYZ)
    assert run("segment", tmp_path / "out.laz")["counts"]["wire"] == pytest.approx(len(WIRES), rel=0.05)
    assert np.abs(read_cloud(tmp_path / "out.laz").xyz - XYZ).max() < 0.001
    query = ["--start", 30, -15, 12, "--goal", 30, 15, 12, "--picture", "none"]
    assert run("plan", *query, "--out", tmp_path / "flight.csv")["length_m"] > 31


def test_a_folder_of_e57_tiles_is_written_as_laz(tmp_path):
    as_e57(tmp_path)
    assert not main(["segment", str(tmp_path), str(tmp_path / "out")])
    assert [(path.name, len(read_cloud(path))) for path in (tmp_path / "out").iterdir()] == [("site.laz", len(XYZ))]
