"""Missions, read back by each format's own rules and judged on raw points or true shapes."""

import csv
import json
import runpy
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import laspy
import numpy as np
import pytest
from pyproj import datadir

from uav_seg.cli.main import main
from uav_seg.errors import InputError
from uav_seg.io.datums import georeference
from uav_seg.missions.export.folder import ENDINGS, write_missions
from uav_seg.missions.route import route

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/missions.py"))
ORIGIN, KEPT_M = BENCHMARK["SITE_ORIGIN"], BENCHMARK["KEPT_M"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    world, path = BENCHMARK["simulated_site"](folder, 0)
    take_off = (world.start + ORIGIN)[:2]
    return world, path, take_off, route(path, take_off, folder, trust_labels=True), folder


def assert_safe(figures):
    assert min(figures["legs_m"], figures["returns_m"], figures["level_returns_m"], figures["climb_m"]) >= KEPT_M, (
        figures
    )
    assert figures["off_survey_m"] < 5 and figures["off_pad_m"] < 0.05, figures
    assert figures["photos_of_line"] == figures["photos"] >= 10, figures


def test_exports_keep_the_stand_off_from_a_real_line(data, tmp_path):
    name = "test/nl_line_c.laz"
    result = route(data / name, BENCHMARK["STRETCHES"][name], tmp_path, trust_labels=True)
    truth = BENCHMARK["Truth"](data / name, BENCHMARK["STRETCHES"][name])
    assert result.lines.towers and not result.missed
    for number in range(1, len(result.missions) + 1):
        for flown in BENCHMARK["read_back"](tmp_path, number).values():
            assert_safe(truth.judge(flown))


def test_every_format_holds_the_planned_waypoints_and_camera_directions(site):
    _, path, take_off, result, folder = site
    (mission,), truth = result.missions, BENCHMARK["Truth"](path, take_off)
    photos = [waypoint for waypoint in mission.waypoints if waypoint.target]
    yaw, pitch = np.array([(photo.yaw, photo.pitch) for photo in photos]).T
    for flown in BENCHMARK["read_back"](folder).values():
        corners, _, looks = BENCHMARK["in_survey"](flown, truth.crs, mission.take_off)
        assert corners[1:] == pytest.approx(mission.path[1:-1], abs=0.02)
        assert looks[:, 0] + 1j * looks[:, 1] == pytest.approx(np.cos(pitch) * np.exp(1j * yaw), abs=0.005)
        assert_safe(truth.judge(flown))
    rows = np.loadtxt(folder / "mission-1-waypoints.csv", delimiter=",", skiprows=1, usecols=range(6))
    assert rows[:, :3] == pytest.approx(mission.path[1:-1], abs=0.001) and rows[:, 5].sum() == len(photos)


def test_each_tower_is_seen_from_all_round(site):
    result = site[3]
    assert len(result.lines.towers) == 2 and not result.missed
    for tower in result.lines.towers:
        yaws = np.sort([stop.yaw for stop in result.missions[0].waypoints if stop.target == tower.name])
        assert np.diff(yaws, append=yaws[0] + 2 * np.pi).max() < np.radians(65)


def test_the_simulated_vehicle_flies_the_plan_without_a_collision(site):
    judge, missed_by_m = BENCHMARK["fly_in"](site[0], BENCHMARK["read_back"](site[4])["PX4"], seed=0)
    assert not judge.collided and judge.least_wire_distance_m > 8
    assert missed_by_m < 6  # it came to every waypoint, but for the error of its fix


@pytest.mark.skipif(not Path("/usr/share/proj/egm96_15.gtx").exists(), reason="needs Debian's proj-data")
def test_absolute_heights_are_in_each_formats_own_datum(site, tmp_path):
    result, before = site[3], datadir.get_data_dir()
    datadir.append_data_dir("/usr/share/proj")
    try:
        reference = georeference(result.frame, result.missions[0].path, height_datum="ellipsoid")
        write_missions(tmp_path, result.missions, {"survey": ""}, result.frame, reference, list(ENDINGS), "m3e")
    finally:
        datadir.set_data_dir(before)
    for name, flown in BENCHMARK["read_back"](tmp_path).items():
        geoid = result.missions[0].path[1:-1, 2] - np.array(flown.stops)[:, 2]
        assert flown.datum == ("ellipsoid" if name == "DJI waylines" else "egm96")
        assert geoid == pytest.approx(0 if name == "DJI waylines" else 43.5, abs=1.0)


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "=cmd|' /C calc'!A0", "a]]>&amp;\x01\udcff"])
def test_names_stay_text(site, tmp_path, name):
    result = site[3]
    target = name.replace("\udcff", "")
    waypoints = tuple(replace(stop, target=stop.target and target) for stop in result.missions[0].waypoints)
    mission = replace(result.missions[0], waypoints=waypoints)
    write_missions(tmp_path, [mission], {"survey": name}, result.frame, result.reference, list(ENDINGS), "m30t")
    with ZipFile(tmp_path / "mission-1-dji.kmz") as archive:
        template, waylines = (ElementTree.fromstring(archive.read(part)) for part in archive.namelist())
    assert template.find(".//{*}author").text.endswith(name.rstrip("\x01\udcff"))
    for root in (template, waylines):
        assert root.find(".//{*}script") is None
        assert root.find(".//{*}fileSuffix").text.replace("-", "").isalnum()
    with (tmp_path / "mission-1-waypoints.csv").open(newline="") as file:
        cell = next(row["target"] for row in csv.DictReader(file) if row["photo"] == "1")
    assert cell.lstrip("'")[:5] == name[:5] and cell[0] != "="
    assert json.loads((tmp_path / "route.json").read_text())["survey"] == name


def test_the_command_reports_what_it_misses_and_removes_older_missions(site, tmp_path, capsys):
    _, path, take_off, _, _ = site
    for name in ("mission-99-px4.plan", "mission-1-dji.kmz", "notes.txt"):
        (tmp_path / name).write_text("older")
    older = {"version": 1, "stand_off_m": 10, "missions": [{"files": ["mission-99-px4.plan", "mission-1-dji.kmz"]}]}
    (tmp_path / "route.json").write_text(json.dumps(older))
    options = ["--trust-labels", "--autopilot", "PX4", "--minutes", "3", "--speed", "2", "--json"]
    status = main(["route", str(path), "--take-off", *map(str, take_off), "--out", str(tmp_path), *options])
    summary = json.loads(capsys.readouterr().out)
    files = [name for mission in summary["missions"] for name in mission["files"]]
    assert status == 3 and summary["missed"] and len(files) > 1
    assert all(mission["duration_s"] <= 180 for mission in summary["missions"])
    assert sum(one["photos"] for one in summary["missions"]) + len(summary["missed"]) == site[3].missions[0].photos
    assert {path.name for path in tmp_path.iterdir()} == {*files, "route.json", "notes.txt"}


def test_a_survey_in_feet_with_a_file_of_take_offs_gives_heights_in_metres(site, tmp_path):
    _, path, take_off, result, _ = site
    las, crs = laspy.read(path), "+proj=utm +zone=31 +datum=WGS84 +units=ft"
    xyz = np.column_stack([las.x, las.y, las.z]) / 0.3048
    las.header.offsets = las.points.offsets = ORIGIN / 0.3048
    las.x, las.y, las.z = xyz.T
    las.write(tmp_path / "feet.las")
    (tmp_path / "pads.csv").write_text("Name;Easting;Northing\r\ngate;{:.3f};{:.3f}\r\n".format(*take_off / 0.3048))
    route(tmp_path / "feet.las", tmp_path / "pads.csv", tmp_path, trust_labels=True, crs=crs)
    assert_safe(BENCHMARK["Truth"](path, take_off).judge(flown := BENCHMARK["read_back"](tmp_path)["DJI waylines"]))
    assert abs(flown.return_height - result.missions[0].return_height_m) <= 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"absolute": True}, "site.las: states no height datum"),
        ({"stand_off_m": float("nan")}, "stand_off_m"),
        ({"gnss_error_m": -1}, "gnss_error_m"),
        ({"autopilots": ["betaflight"]}, "unknown autopilot"),
        ({"dji_model": "mini"}, "unknown DJI model"),
        ({"take_off": (1.0, float("nan"))}, "finite x and y"),
        ({"take_off": ORIGIN[:2] + np.array([70, 0])}, "of a wire or a tower, in plan; the sky is open at"),
        ({"take_off": (10, 20)}, "did not cover.*; the sky is open at"),
        ({"take_off": (52.3, 5.95)}, r"own x and y: those degrees are at 7011\d\d\.\d\d 57985\d\d"),
    ],
)
def test_refusals_write_nothing(site, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        route(site[1], out=tmp_path / "out", trust_labels=True, **{"take_off": site[2], **options})
    assert not list(tmp_path.iterdir())
