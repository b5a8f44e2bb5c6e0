"""The command and its files, as a user meets them."""

import csv
import errno
import json
import re
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from pyproj import Transformer

from uav_seg.cli.main import main
from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.inspection import survey
from uav_seg.inspection.api import inspect
from uav_seg.io.clouds import write_cloud

HOSTILE = "=cmd|'x'!A1<script>document.title=1<img src=x onerror=alert(1)>.las"
ADDED = ["implied.csv", "spans.csv"]  # since 0.2.0
FILES = sorted(
    ["catenaries.csv", "conductors.csv", "findings.csv", "inspection.geojson", "report.html", "towers.csv", *ADDED]
)
QUIET_BROWSER = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def scene(new_scene):
    scene = new_scene().ground().line()
    for x, y, height in ((100, 6, 13), (60, 0, 12), (130, -6, 13), (110, 21, 24)):
        scene.tree(x, y, height)
    return scene


@pytest.fixture(scope="module")
def report(scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspection")
    write_cloud(folder / HOSTILE, scene.cloud())
    inspect(folder / HOSTILE, folder / "out", trust_labels=True)
    return folder / "out"


def rows_in(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def shielded(scene, xs=(0, 200)):
    for first, last in pairwise(xs):
        scene.wire((first, 0, 30), (last, 0, 30))
    return scene.line(xs)


def part_of(cloud, rows):
    return Cloud(cloud.xyz[rows], {"classification": cloud.classification[rows]})


def run(capsys, *arguments):
    status = main(["inspect", *map(str, arguments), "--json"])
    out, errors = capsys.readouterr()
    return json.loads(out) if status == 0 else status, errors


def test_a_folder_of_tiles_in_feet_gives_its_own_coordinates_and_metres(scene, tmp_path, capsys):
    cloud, origin = scene.cloud(), np.array([636000.0, 850000.0, 400.0])
    for name, part in (("west", cloud.xyz[:, 0] < 100), ("east", cloud.xyz[:, 0] >= 100)):
        tile = Cloud(cloud.xyz[part] / 0.3048 + origin, {"classification": cloud.classification[part]})
        write_cloud(tmp_path / "tiles" / f"{name}.las", tile)
    result, _ = run(capsys, tmp_path / "tiles", "--out", tmp_path / "out", "--trust-labels", "--crs", "EPSG:2994")
    assert (result["wires"], len(result["findings"]), len(result["fall_risks"])) == (3, 3, 1)
    worst = result["findings"][0]
    assert worst["distance_m"] == pytest.approx(2.0, abs=0.05)
    assert worst["position"] == pytest.approx(np.array([100, 6, 13]) / 0.3048 + origin, abs=1.0)
    features = json.loads((tmp_path / "out" / "inspection.geojson").read_text())["features"]
    degrees = Transformer.from_crs(2994, 4326, always_xy=True).transform(*worst["position"][:2])
    assert features[0]["geometry"] == {"type": "Point", "coordinates": pytest.approx(degrees, abs=1e-6)}
    assert [f["geometry"]["type"] for f in features].count("LineString") == 3


@pytest.mark.parametrize(("crs", "cautioned"), [("+proj=utm +zone=31 +ellps=intl", True), ("EPSG:23031", False)])
def test_degrees_that_rest_on_a_guess_are_cautioned(scene, tmp_path, crs, cautioned):
    cloud = scene.cloud()
    write_cloud(tmp_path / "a.las", Cloud(cloud.xyz + np.array([520_000, 5_800_000, 0]), cloud.fields))
    cautions = inspect(tmp_path / "a.las", trust_labels=True, crs=crs).cautions
    assert any("no known shift to WGS 84" in caution for caution in cautions) == cautioned


def test_a_failed_write_leaves_the_earlier_report_whole(scene, report, tmp_path, monkeypatch):
    def write_bytes(path, data, write=Path.write_bytes):
        if path.suffix == ".html":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    out = shutil.copytree(report, tmp_path / "out")
    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    with pytest.raises(InputError, match=r"report\.html: cannot be written"):
        inspect(scene.cloud(), out, clearance_m=9.0, trust_labels=True)
    assert all((out / name).read_bytes() == (report / name).read_bytes() for name in FILES)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_disk_that_fills_while_the_points_are_sorted_is_named(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "TemporaryFile", lambda dir: Path("/dev/full").open("r+b"))  # noqa: SIM115
    with pytest.raises(InputError, match=r"out.\.work: cannot hold the sorted points: No space"):
        inspect(scene.cloud(), tmp_path / "out", trust_labels=True)
    assert not list(tmp_path.iterdir())


def test_a_name_stays_text_in_the_csv(report):
    assert sorted(path.name for path in report.iterdir()) == FILES
    rows = list(csv.DictReader((report / "findings.csv").read_text().splitlines()))
    assert [row["finding"] for row in rows] == ["F1", "F2", "F3", "R1"]
    assert {row["survey"] for row in rows} == {"'" + HOSTILE}


def test_the_report_works_offline_in_a_browser(report):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET_BROWSER, timeout=300_000)
        page, faults, requests = browser.new_page(offline=True), [], []
        page.set_default_timeout(300_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url.split(":")[0]))
        page.goto((report / "report.html").as_uri())
        assert page.inner_text("h1") == HOSTILE
        assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
        assert (page.locator("#map .mark").count(), page.locator("#S1 .profile .wire").count()) == (4, 6)

        def names():
            return page.locator("#findings td:first-child").all_inner_texts()

        assert names() == ["F1", "F2", "F3", "R1"]
        page.click("#findings th:has-text('Distance')")
        page.click("#findings th:has-text('Distance')")
        assert names() == ["R1", "F3", "F2", "F1"]
        page.click("#findings th:has-text('Overreach')")
        assert names()[0] == "R1"
        page.click("[data-zoom='2']")
        assert page.evaluate("document.getElementById('map').viewBox.baseVal.width") == 500
        page.click("#findings a:text('F2')")
        page.wait_for_selector("#S1 a#F2:target", state="attached")
        browser.close()
    assert not faults
    assert set(requests) <= {"file", "data"}


def test_a_span_name_stays_text(scene, tmp_path, monkeypatch):
    from uav_seg.inspection import api

    def renamed(*arguments, lines_in=api.lines_in):
        lines = lines_in(*arguments)
        return replace(lines, spans=tuple(replace(span, name='=cmd"><script>x') for span in lines.spans))

    monkeypatch.setattr(api, "lines_in", renamed)
    inspect(scene.cloud(), tmp_path, trust_labels=True)
    assert (tmp_path / "report.html").read_text().count("<script") == 1
    for name in ("findings.csv", "conductors.csv", "catenaries.csv"):
        assert next(csv.DictReader((tmp_path / name).read_text().splitlines()))["span"].startswith("'=cmd")


def test_a_survey_with_no_line_is_not_called_clear(new_scene, tmp_path, capsys):
    np.save(tmp_path / "field.npy", new_scene().ground((0, 0), (30, 30)).points[0])
    result, errors = run(capsys, tmp_path / "field.npy", "--out", tmp_path / "out")
    assert (result["wires"], result["findings"]) == (0, [])
    assert "No power line" in errors
    assert "No power line" in (tmp_path / "out" / "report.html").read_text()


def test_an_array_is_a_survey_unless_it_has_no_position(new_scene):
    xyz = new_scene().ground((0, 0), (20, 20)).points[0]
    assert inspect(xyz).points == len(xyz)
    with pytest.raises(InputError, match="the cloud"):
        inspect(Cloud(xyz * np.nan))


def test_wires_that_are_lost_or_too_sparse_are_cautioned(new_scene):
    scene = new_scene().ground().line(seen=lambda share: share < 0.3)
    scene.add(scene.rng.uniform((60, 15, 10), (160, 29, 25), (12, 3)), Label.WIRE)
    cautions = " ".join(inspect(scene.cloud(), trust_labels=True).cautions)
    assert "ends inside the survey" in cautions
    assert "fit no conductor" in cautions


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        (lambda x, y, wire: ~wire | (x < 200) | (y < 3), "The wires at T2 number"),
        (lambda x, y, wire: ~wire | (x < 200), "S2 has implied wires"),
        (lambda x, y, wire: y < 8, "for 200 m of its length, land under a wire or within 5 m beside"),
        (lambda x, y, wire: ~wire | (np.arange(len(x)) % 7 == 0), "thinner ones may be missing"),
        (lambda x, y, wire: x < 1000, None),
    ],
)
def test_what_may_hide_a_conductor_or_a_threat_is_cautioned(new_scene, kept, cause):
    cloud = shielded(new_scene().ground((-4, -30), (404, 30)), (0, 200, 400)).cloud()
    rows = kept(*cloud.xyz.T[:2], cloud.classification == 14)
    cautions = inspect(part_of(cloud, rows), trust_labels=True).cautions
    assert cause in " ".join(cautions) if cause else not cautions


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.las --out out", "missing.las"),
        ("field.las --out out --clearance nan", "clearance"),
        ("field.las --out out --clearance 0", "clearance"),
        ("field.las --out field.las", "also the input"),
        ("field.las --out out --trust-labels", "classified as wire"),
    ],
)
def test_bad_input_is_refused_in_one_line(new_scene, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_cloud("field.las", new_scene().ground((0, 0), (9, 9)).cloud())
    status, errors = run(capsys, *arguments.split())
    assert (status, errors.count("\n")) == (2, 1)
    assert cause in errors
    assert [path.name for path in tmp_path.iterdir()] == ["field.las"]


def test_an_implied_wire_is_named_and_drawn_and_never_among_the_measured(report):
    (span,), implied = rows_in(report / "spans.csv"), rows_in(report / "implied.csv")
    assert (span["wires"], span["implied_wires"], span["unsurveyed_m"]) == ("3", "1", "0")
    assert {(row["span"], row["implied"]) for row in implied} == {("S1", "I1")}
    middle = min(implied, key=lambda row: abs(float(row["x"]) - 100))
    assert abs(float(middle["z"]) - 25) < float(middle["half_height_m"])  # from the peaks, with the others' sag
    for name in ("conductors.csv", "catenaries.csv"):
        assert {row["conductor"] for row in rows_in(report / name)} == {"W1", "W2", "W3"}
    page = (report / "report.html").read_text()
    assert page.count('<polygon class="implied"') == 3
    assert "S1 has an implied wire (I1)" in page
    assert "<td>I1</td>" in page


def test_with_no_coordinate_system_no_geometry_can_be_taken_for_degrees(report):
    features = json.loads((report / "inspection.geojson").read_text())["features"]
    assert {feature["geometry"] for feature in features} == {None}
    assert features[0]["place"]["coordinates"] == pytest.approx([100, 6], abs=0.5)
    assert [f["place"]["type"] for f in features if f["properties"]["layer"] == "implied"] == ["Polygon"]


def test_land_with_no_returns_is_measured_and_is_not_painted_as_ground(new_scene, tmp_path, capsys):
    cloud = shielded(new_scene().ground((-9, -30), (209, 30))).cloud()
    write_cloud(tmp_path / "a.las", part_of(cloud, (cloud.classification != 2) | (np.abs(cloud.xyz[:, 0] - 100) > 15)))
    result, _ = run(capsys, tmp_path / "a.las", "--out", tmp_path / "out", "--trust-labels")
    (span,), (caution,) = result["coverage"], result["cautions"]
    assert (span["unsurveyed_m"], span["checked_percent"]) == pytest.approx((30, 85), abs=2)
    assert f"S1: for {span['unsurveyed_m']} m of its length" in caution
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count('<polygon class="ground"') == 2
    assert f"{span['checked_percent']}% checked" in page


def test_a_lone_tower_is_reported_and_not_called_clear(new_scene, tmp_path):
    scene = new_scene().ground((-90, -40), (90, 40))
    scene.tower(0, 0)
    scene.add(np.array([[0.0, 7.0, 21.0]]), Label.WIRE)
    result = inspect(scene.cloud(), tmp_path, trust_labels=True)
    assert (len(result.lines.towers), len(result.lines.spans), result.listed) == (1, 0, ())
    assert "T1: no span was found" in " ".join(result.cautions)
    assert sum("may go on past T1" in caution for caution in result.cautions) == 2
    assert (tmp_path / "report.html").read_text().count('<polygon class="implied"') == 2


def test_a_survey_whose_wires_did_not_return_says_that_nothing_was_measured(data, tmp_path, capsys):
    result, errors = run(capsys, data.parent / "cases" / "photogrammetry_no_wires.laz", "--out", tmp_path)
    assert [result[key] for key in ("towers", "spans", "wires", "checked_percent", "findings")] == [4, 3, 0, 0, []]
    assert result["implied_wires"] >= 3
    assert "No wire was measured" in errors
    assert "Nothing in the survey is within" not in (tmp_path / "report.html").read_text()


def test_a_real_line_that_leaves_its_survey_at_a_slant_is_cautioned(data):
    cautions = " ".join(inspect(data / "test" / "nl_line_c.laz").cautions)
    assert max(map(int, re.findall(r"for (\d+) m of its length", cautions))) == pytest.approx(26, abs=4)


def test_a_clean_survey_has_no_caution_and_withheld_noise_changes_no_finding(data):
    clean, noisy = (inspect(data.parent / "cases" / name) for name in ("control.laz", "withheld_noise.laz"))
    assert clean.cautions == ()
    assert [one.name for one in noisy.listed] == [one.name for one in clean.listed] == ["F1", "R1"]
    assert [one.distance_m for one in noisy.listed] == pytest.approx([one.distance_m for one in clean.listed], abs=0.02)


def test_strips_that_do_not_match_are_cautioned_with_the_size(data):
    cautions = " ".join(inspect(data.parent / "cases" / "two_strips_50cm.laz").cautions)
    assert "mismatch between flight strips" in cautions
    assert list(map(float, re.findall(r"([\d.]+) m in height", cautions))) == pytest.approx([0.5] * 3, abs=0.03)


@pytest.mark.parametrize(("name", "beside_a_report"), [("findings.csv", False), ("spans.csv", True)])
def test_a_users_own_table_is_named_and_kept(scene, report, tmp_path, name, beside_a_report):
    if beside_a_report:
        shutil.copy(report / "report.html", tmp_path)
    (tmp_path / name).write_text("my,notes\n")
    with pytest.raises(InputError, match=f"{name}: was not written by uav-seg"):
        inspect(scene.cloud(), tmp_path, trust_labels=True)
    assert (tmp_path / name).read_text() == "my,notes\n"


def test_a_report_from_before_some_tables_were_added_is_replaced(scene, report, tmp_path):
    out = shutil.copytree(report, tmp_path / "out", ignore=shutil.ignore_patterns(*ADDED))
    for _ in range(2):
        inspect(scene.cloud(), out, trust_labels=True)
    assert sorted(path.name for path in out.iterdir()) == FILES
    assert {row["survey"] for row in rows_in(out / "findings.csv")} == {"cloud"}


def test_ground_clearance_is_not_measured_against_ground_that_was_not_seen(new_scene):
    result = inspect(new_scene().ground((-9, -30), (40, 30)).line().cloud(), trust_labels=True)
    # The wires are 16.8 m up where the ground ends, and sag to 15 m beyond it.
    assert list(result.threats.ground_clearance_m.values()) == pytest.approx([16.7] * 3, abs=0.2)
