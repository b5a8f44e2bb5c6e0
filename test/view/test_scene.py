import sys

import laspy
import numpy as np
import pytest
from pyproj import CRS

from uav_seg.cli.main import main
from uav_seg.cloud.classes import COLOURS, Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.trajectory import Trajectory
from uav_seg.config import Limits
from uav_seg.errors import InputError
from uav_seg.io.clouds import write_cloud
from uav_seg.io.trajectories import write_trajectory
from uav_seg.missions.export.folder import write_waypoints
from uav_seg.missions.mission import Mission, Waypoint
from uav_seg.view.scene import SIGHT_M, build_scene

FEET = Frame((0.3048,) * 3, CRS("EPSG:2994"))
CORNER = np.array([194_000.0, 259_000.0, 100.0])


def survey(path, frame=FEET, count=5000):
    """Ground, and 50 points of wire."""
    xyz = CORNER + np.random.default_rng(0).uniform(0, (100, 100, 1), (count, 3))
    codes = np.where(np.arange(count) < 50, 14, 2).astype(np.uint8)
    write_cloud(path, Cloud(frame.from_metres(xyz), {"classification": codes}, frame))
    return xyz


def test_lines_lie_where_the_cloud_does_in_any_order_and_unit(tmp_path):
    xyz, results = survey(tmp_path / "feet.las"), tmp_path / "results"
    line = CORNER + np.outer(np.arange(4), (10, 0, 1))
    write_trajectory(results / "flight.csv", Trajectory(0.0, line, 0 * line, 0 * line, np.zeros(4)), FEET)
    stops = Waypoint(line[1], 0.0, 0.0), Waypoint(line[2], np.pi / 2, -np.pi / 6, "T1")
    write_waypoints(results / "mission-1-waypoints.csv", Mission(line[0], stops, Limits()), FEET)
    rows = [f"{span},W1,{x},{y},{z}" for span, (x, y, z) in zip("AABB", FEET.from_metres(line), strict=True)]
    (results / "catenaries.csv").write_text("\n".join(["span,conductor,x,y,z", *rows]))
    (results / "findings.csv").write_text("rank,x,y,z\n1,2,3,4\n")

    scene = build_scene([results, tmp_path / "feet.las"])
    ends = {strokes.kind: strokes.ends for strokes in scene.strokes}
    assert scene.points == pytest.approx(xyz, abs=1e-3)
    assert (scene.colours[[0, -1]] == COLOURS[[Label.WIRE, Label.GROUND]]).all()
    assert ends["trajectory"][:, 1] == pytest.approx(line[1:], abs=1e-3)
    assert ends["mission"] == pytest.approx(line[None, 1:3], abs=1e-3)
    assert np.diff(ends["photo"], axis=1).ravel() / SIGHT_M == pytest.approx([0, 0.866, -0.5], abs=1e-3)
    assert ends["catenary"] == pytest.approx(line.reshape(2, 2, 3), abs=1e-3)  # no stroke joins two spans
    assert build_scene([results], "EPSG:2994").box == pytest.approx(
        line[[0, 3]] + [[0, 0, -1], [0, 5.196, 0]], abs=0.01
    )


def test_a_folder_with_a_survey_and_lines_that_a_spreadsheet_saved_shows_both(tmp_path):
    survey(tmp_path / "survey.las", Frame())
    rows = ['"X";"Y";"Z";"Span";"Conductor"', *(f'{x},5;2;3;"S{x // 2}";"W1"' for x in range(4))]
    (tmp_path / "catenaries.csv").write_text("\r\n".join(rows))
    (tmp_path / "findings.csv").write_text("finding,span,conductor,x,y,z\nF1,S1,W1,2,3,4\n")
    scene = build_scene([tmp_path])
    assert len(scene.points) == 5000
    assert [strokes.ends[..., 0].tolist() for strokes in scene.strokes] == [[[0.5, 1.5], [2.5, 3.5]]]


def test_nothing_to_show_is_refused(tmp_path):
    laspy.create().write(tmp_path / "empty.las")
    with pytest.raises(InputError, match=r"empty\.las: has no points"):
        build_scene([tmp_path / "empty.las"])
    (tmp_path / "route.json").write_text("{}")
    with pytest.raises(InputError, match="autopilots include live"):
        build_scene([tmp_path])


def test_a_large_survey_is_thinned_evenly_and_keeps_its_wires(tmp_path):
    for name in "abc":
        survey(tmp_path / f"{name}.las")
    scene = build_scene([tmp_path], most_points=1000)
    assert (len(scene.points), scene.points_read) == (1000, 15_000)
    assert (scene.colours == COLOURS[Label.WIRE]).all(axis=1).sum() == 150


def test_a_cloud_with_no_classes_is_coloured_by_height_and_a_stray_does_not_stretch_the_view(tmp_path):
    xyz = np.random.default_rng(0).uniform(0, 10, (1000, 3))
    xyz[:2] = (5e6, 0, 0), (np.nan, 0, 0)
    np.save(tmp_path / "bare.npy", xyz)
    scene = build_scene([tmp_path / "bare.npy"])
    assert len(scene.points) == 999 and len(np.unique(scene.colours, axis=0)) > 50
    assert scene.box.max() <= 10


def test_what_cannot_be_shown_together_is_refused(tmp_path):
    survey(tmp_path / "a.las")
    survey(tmp_path / "b.las", Frame(crs=CRS("EPSG:2991")))
    for files, cause in (([tmp_path], "b.las: is in NAD83"), (["one.kmz"], "waypoints.csv"), (["none.csv"], "no such")):
        with pytest.raises(InputError, match=cause):
            build_scene(files)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(("display", "cause"), [("", "needs a display"), ("unused", "pip install open3d")])
def test_the_command_says_what_is_missing(monkeypatch, capsys, display, cause):
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setitem(sys.modules, "open3d", None)
    assert main(["view", "cloud.laz"]) == 2
    assert cause in capsys.readouterr().err


def test_implied_wires_are_cages_and_a_table_with_no_rows_is_passed_over(tmp_path):
    rows = [f",{name},{x},0,20,2,3" for name, x in (("O1", 0), ("O1", 10), ("O2", 50), ("O2", 60))]
    (tmp_path / "implied.csv").write_text("\n".join(["span,implied,x,y,z,half_width_m,half_height_m", *rows]))
    (tmp_path / "catenaries.csv").write_text("span,conductor,x,y,z\n")
    scene = build_scene([tmp_path])
    (cage,) = scene.strokes
    assert cage.kind == "implied"
    assert scene.box.tolist() == [[0, -2, 17], [60, 2, 23]]
    assert np.ptp(cage.ends[..., 0], axis=1).max() == 10  # no stroke joins two wires
