"""Planning, on lines that are known, against brute force."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pyproj import Transformer
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.inspection.survey import find_lines
from uav_seg.io.clouds import write_cloud
from uav_seg.lines.store import PointStore
from uav_seg.missions import airspace
from uav_seg.missions import tours as missions
from uav_seg.missions.export.dji_wpml import MODELS
from uav_seg.missions.route import RouteSettings, route, route_lines
from uav_seg.planning.polylines import subdivide
from uav_seg.sim.world.structures.wires import catenary

HEIGHT_M = 25.0
READ_BACK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/missions.py"))["read_back"]
# A system, a place in it in metres, and its unit: south of the equator, in feet, north first, and on the date line.
SITES = [
    ("EPSG:32719", 350_000, 6_300_000, 1.0),
    ("EPSG:2994", 194_000, 259_000, 0.3048),
    ("EPSG:2180", 600_000, 480_000, 1.0),
    ("EPSG:3460", 2_133_200, 4_021_700, 1.0),
]


def corridor(feet, half_width=50.0, slope=0.0):
    """Points, labels and lines: masts at `feet`, one wire between them, and a strip of ground. The line ends there."""
    feet = np.array([[x, y, slope * x] for x, y in feet])
    wires = [catenary(*(pair + np.array([0, 0, HEIGHT_M])), 4000.0) for pair in np.stack([feet[:-1], feet[1:]], 1)]
    low, high = feet.min(axis=0) - half_width, feet.max(axis=0) + half_width
    xy = np.mgrid[low[0] : high[0] : 1.5, low[1] : high[1] : 1.5].reshape(2, -1).T
    xy = xy[cKDTree(subdivide(feet, 2.0)[:, :2]).query(xy, distance_upper_bound=half_width)[0] < half_width]
    parts = {
        Label.GROUND: np.column_stack([xy, slope * xy[:, 0]]),
        Label.TOWER: (feet[:, None] + np.outer(np.arange(0, HEIGHT_M + 0.1, 0.25), (0, 0, 1))).reshape(-1, 3),
        Label.WIRE: np.vstack([subdivide(wire, 1.0) for wire in wires]),
    }
    labels = np.repeat(list(parts), [len(part) for part in parts.values()]).astype(np.uint8)
    xyz = np.vstack(list(parts.values()))
    return xyz, labels, replace(find_lines(xyz, labels), onward=(), possible=())


def planned(xyz, labels, lines, places, **options):
    store = PointStore([(xyz, labels)])
    return route_lines(store, lines, np.array(places, float), Frame(), None, RouteSettings(**options), Config())


def assert_safe(result, xyz):
    """The legs, and the return home from anywhere on them: by a climb, or level from near it."""
    points, land = cKDTree(xyz), cKDTree(xyz[:, :2])
    for mission in result.missions:
        legs, home = subdivide(mission.path[1:-1], 0.5), mission.path[1]
        assert [legs[:, 2].max(), home[2]] == pytest.approx(
            [mission.take_off[2] + mission.return_height_m] * 2, abs=0.01
        )
        ways = np.vstack([legs, *(subdivide(np.array([at, [*at[:2], home[2]], home]), 2.0) for at in legs[::20])])
        kept = result.stand_off_m + result.allowance_m
        assert np.isinf(points.query(ways, distance_upper_bound=kept)[0]).all()
        for offset in result.allowance_m * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]):
            assert land.query(ways[:, :2] + offset)[0].max() < 1.5
        near_home = legs[np.linalg.norm((legs - home)[:, :2], axis=1) < 50 + result.allowance_m][::6]
        level = np.vstack([subdivide(np.array([at, [*home[:2], at[2]]]), 1.0) for at in near_home])
        assert np.isinf(points.query(level, distance_upper_bound=1 + result.allowance_m)[0]).all()
        assert np.linalg.norm(np.diff(mission.path, axis=0), axis=1).min() > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_random_clutter_is_kept_clear_of_whatever_its_label(seed):
    rng = np.random.default_rng(seed)
    slope, stand_off = rng.uniform(-0.1, 0.1), rng.uniform(5, 12)
    xyz, labels, lines = corridor([(200, 250), (320, rng.uniform(230, 270))], 60.0, slope)  # across the tiles' seams
    centres = rng.uniform((225, 215, 10), (350, 290, 45), (8, 1, 3))
    centres[..., 2] += slope * centres[..., 0]
    xyz = np.vstack([xyz, (centres + rng.normal(0, 1.5, (8, 60, 3))).reshape(-1, 3)])
    labels = np.append(labels, rng.integers(Label.OTHER, Label.WIRE, 8).repeat(60).astype(np.uint8))
    result = planned(xyz, labels, lines, [(170, 250)], stand_off_m=stand_off)
    assert sum(mission.photos for mission in result.missions) >= 15
    assert_safe(result, xyz)


@pytest.mark.parametrize("seed", range(4))
def test_exports_of_random_sites_keep_their_clearances_and_survive_a_round_trip(seed, tmp_path):
    rng = np.random.default_rng(seed)
    code, *origin, unit = SITES[seed]
    course, slope = rng.uniform(0, 2 * np.pi), rng.uniform(-0.1, 0.1)
    along, across = np.array([np.cos(course), np.sin(course)]), np.array([-np.sin(course), np.cos(course)])
    xyz, labels, _ = corridor([(0, 0), 90 * along], 55.0, slope)
    crowns = rng.uniform((-20, -20, 5), (110, 40, 22), (6, 1, 3)) + rng.normal(0, 1.2, (6, 50, 3))
    crowns = crowns.reshape(-1, 3) @ np.array([[*along, slope * along[0]], [*across, slope * across[0]], [0, 0, 1]])
    xyz, labels = np.vstack([xyz, crowns]), np.append(labels, np.full(len(crowns), Label.VEGETATION, np.uint8))
    place, origin = rng.uniform(20, 70) * along - 32 * across, np.array([*origin, 0.0])
    write_cloud(tmp_path / "site.las", Cloud((xyz + origin) / unit, {"classification": LAS_CODES[labels]}))
    options = {"stand_off_m": rng.uniform(4, 12), "dji_model": rng.choice(list(MODELS)), "trust_labels": True}
    result = route(tmp_path / "site.las", (place + origin[:2]) / unit, tmp_path, crs=code, **options)
    (mission,) = result.missions
    assert mission.photos >= 20
    line = cKDTree(xyz[np.isin(labels, (Label.WIRE, Label.TOWER))])
    home = Transformer.from_crs(code, 4326, always_xy=True).transform(*(place + origin[:2]) / unit)
    assert result.summary()["missions"][0]["take_off_wgs84"] == pytest.approx(
        dict(zip(("longitude", "latitude"), home, strict=True)), abs=3e-5
    )
    for flown in READ_BACK(tmp_path).values():
        longitude, latitude, height = np.transpose(flown.stops)
        plan = np.transpose(result.reference.to_wgs84.transform(longitude, latitude, direction="INVERSE")) * unit
        pad = np.array([*place, slope * place[0]])
        corners = np.column_stack([plan - origin[:2], height + mission.take_off[2]])
        np.testing.assert_allclose(corners + origin, mission.path[1:-1], atol=0.02, rtol=0)
        assert mission.take_off - origin == pytest.approx(pad, abs=0.3) and len(flown.photos) == mission.photos
        stops = tuple(replace(stop, position=at) for stop, at in zip(mission.waypoints, corners, strict=True))
        read = replace(mission, take_off=mission.take_off - origin, waypoints=stops)
        assert_safe(replace(result, missions=[read]), xyz)
        near_home = corners[np.linalg.norm(corners[:, :2] - place, axis=1) < 50]
        level = np.vstack([subdivide(np.array([at, [*place, at[2]]]), 0.5) for at in near_home])
        assert line.query(level)[0].min() >= result.stand_off_m + result.allowance_m


def test_a_stray_high_in_the_air_is_flown_under(caplog):
    xyz, labels, lines = corridor([(0, 0), (60, 0)])
    clean = planned(xyz, labels, lines, [(30, -30)])
    xyz, labels = np.vstack([xyz, [30, -10, 900], [20, 0, 130]]), np.append(labels, np.uint8([Label.OTHER, Label.WIRE]))
    result = planned(xyz, labels, lines, [(30, -30)])
    assert not result.missed and result.missions[0].return_height_m == clean.missions[0].return_height_m
    assert "set no return height over 116 m" in caplog.text
    assert_safe(result, xyz)


def test_no_mission_climbs_to_the_height_of_a_stray():
    xyz, labels, lines = corridor([(0, 128), (600, 128)], 40.0)
    mast = np.linspace((600, 140, 0), (600, 140, 120), 200)
    xyz = np.vstack([xyz, mast, [50, 110, 140]])
    result = planned(
        xyz, np.append(labels, np.full(201, Label.OTHER, np.uint8)), lines, [(20, 106)], photo_spacing_m=200
    )
    assert missions.UNDER_STRAYS in {one.reason for one in result.missed} and result.missions
    assert_safe(result, xyz)


def test_heights_count_from_the_ground_under_a_crop():
    xyz, labels, lines = corridor([(0, 0), (60, 0)])
    crop = np.abs(xyz[:, :2] - (30, -30)).max(axis=1) < 6
    xyz[crop, 2], labels[crop] = 1.5, Label.VEGETATION
    assert planned(xyz, labels, lines, [(30, -30)]).missions[0].take_off[2] == 0


def test_a_long_line_is_split_between_take_offs_with_few_tiles_in_memory(monkeypatch):
    monkeypatch.setattr(airspace, "TILES_KEPT", 8)
    monkeypatch.setattr(missions, "MAX_WAYPOINTS", 30)
    xyz, labels, lines = corridor([(x, 128) for x in range(0, 1201, 300)], 40.0)
    result = planned(xyz, labels, lines, [(250, 106), (950, 150)])
    assert not result.missed and sum(mission.photos for mission in result.missions) == 5 * 10 + 4 * 10
    assert len(result.missions) >= 4 and max(len(mission.waypoints) for mission in result.missions) <= 30
    assert {mission.take_off[0] for mission in result.missions} == {250, 950}
    assert_safe(result, xyz)


def test_no_way_home_cuts_across_a_bend_that_was_not_surveyed():
    xyz, labels, lines = corridor([(0, 0), (200, 0), (200, 200)], 40.0)
    result = planned(xyz, labels, lines, [(20, -22)])
    assert {"T3"} <= {one.shot.target for one in result.missed if one.reason == missions.NO_RETURN}
    assert_safe(result, xyz)
    assert not planned(xyz, labels, lines, [(20, -22), (222, 180)]).missed


def test_photographs_over_a_gap_in_the_survey_are_reported():
    xyz, labels, lines = corridor([(0, 0), (300, 0)], 40.0)
    kept = (np.abs(xyz[:, 0] - 150) > 70) | (labels != Label.GROUND)
    result = planned(xyz[kept], labels[kept], lines, [(20, -22), (280, -22)])
    assert result.missed and all(abs(one.shot.aim[0] - 150) < 70 for one in result.missed)
    assert len(result.missions) == 2
    assert_safe(result, xyz[kept])


def test_the_named_take_off_point_is_accepted():
    xyz, labels, lines = corridor([(0, 0), (60, 0)])
    xyz, labels = np.vstack([xyz, [30, -32, 8]]), np.append(labels, np.uint8(Label.OTHER))
    with pytest.raises(InputError, match="something over 2 m tall") as refusal:
        planned(xyz, labels, lines, [(30, -30)])
    assert planned(xyz, labels, lines, [str(refusal.value).split()[-2:]]).missions
