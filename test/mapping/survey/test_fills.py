"""Wires by shape, and which clouds are filled in at all."""

import laspy
import numpy as np
import pytest
from scipy.spatial import cKDTree

from uav_seg.api.survey_plans import answer_queries
from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.config import Config, MapSettings, PlannerSettings
from uav_seg.lines.unseen.untraced import along_row
from uav_seg.mapping.survey import grid as survey_field
from uav_seg.mapping.survey import raster
from uav_seg.mapping.survey_map import SurveyMap


def lattice(*axes):
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, 3).astype(float)


def ground(step=0.5, half_length=40):
    return lattice(np.arange(-half_length, half_length + 0.01, step), np.arange(-30, 30.01, step), [0]), Label.GROUND


def wire(step, z=15, half_length=30):
    x = np.arange(-half_length, half_length + 0.01, step)
    return np.column_stack([x, 0 * x, z + x**2 / 1800])


def scene(*parts):
    return np.vstack([xyz for xyz, _ in parts]), np.concatenate([np.full(len(x), c, np.uint8) for x, c in parts])


def answer(cloud, start, goal, **settings):
    query = np.array([[start, goal]], float)
    return answer_queries(Cloud(cloud[0]), cloud[1], query, Config(**settings), lambda *_: None)[0]


def nearest(answer, xyz):
    return np.linalg.norm(answer.positions[:, None] - xyz, axis=2).min()


def labelled(path):
    las = laspy.read(path)
    codes = np.asarray(las.classification)
    return las.xyz, np.argmax(np.where(np.isin(codes, (3, 4)), 5, codes)[:, None] == LAS_CODES, axis=1).astype(np.uint8)


@pytest.mark.parametrize("label", [Label.OTHER, Label.VEGETATION])
@pytest.mark.parametrize("step", [0.1, 1, 4, 8, 10])
def test_a_mislabelled_wire_keeps_its_margin(step, label):
    crossing = answer(scene(ground(), (wire(step), label)), (5, -15, 15), (5, 15, 15))
    assert nearest(crossing, wire(0.1, half_length=25)) >= 4.99


@pytest.mark.parametrize("birds", [3, 30, 300])
def test_birds_make_no_wires(birds):
    flock = np.random.default_rng(birds).uniform((-40, -30, 5), (40, 30, 40), (birds, 3))
    map = SurveyMap(*scene(ground(), (flock, Label.OTHER)), Config())
    assert not map.wires and map.obstacles.margin.max() == 1


@pytest.mark.parametrize("name", ["us_forest", "fr_sparse_0299_6802"])
def test_real_tree_tops_make_no_wires(data, name):
    map = SurveyMap(*labelled(data / "train" / f"{name}.laz"), Config(map=MapSettings(voxel_m=5)))
    assert not map.lines.spans and not map.lines.towers and not map.lines.possible


@pytest.mark.parametrize(("tower_m", "top"), [(None, 29), (8, 29), (45, 45)])
def test_a_row_too_sparse_to_measure_is_closed_up_to_its_towers_or_a_likely_peak(slack_near, tower_m, top):
    parts = [ground(1.0, 110), (lattice(np.arange(-100, 101, 5), [0], [20]), Label.WIRE)]
    if tower_m:
        parts.append((lattice([-100, 100], [0], np.arange(tower_m, 0, -0.25)), Label.TOWER))
    map = SurveyMap(*scene(*parts), Config())
    assert slack_near(map, (0, 0, top + 4)) < 0 < slack_near(map, (0, 0, top + 9))
    assert slack_near(map, (0, 0, 5)) > 0 and map.bounds[1, 2] > top + 5


def test_a_lone_return_over_a_line_is_a_wire_and_one_far_beside_it_is_not(slack_near):
    lone = np.array([(0, 3.5, 21), (0, 22, 21)])
    map = SurveyMap(*scene(ground(), (wire(0.2), Label.WIRE), (lone, Label.OTHER)), Config())
    assert map.lines.strays == pytest.approx(lone[:1]) and slack_near(map, (0, 7.5, 21)) <= -1
    assert slack_near(map, (0, 24, 21)) == pytest.approx(1)


@pytest.mark.parametrize("one_in", [20, 30])
def test_a_real_line_keeps_its_shield_wires_when_thinned(data, slack_near, one_in):
    xyz, labels = labelled(data / "train" / "nl_line_b.laz")
    kept = np.random.default_rng(0).random(len(xyz)) < 1 / one_in
    map = SurveyMap(xyz[kept], labels[kept], Config(map=MapSettings(voxel_m=2)))
    wires = xyz[labels == Label.WIRE][::40]
    assert max(slack_near(map, point + way) for point in wires for way in 4.9 * np.array([(0, 0, 1), (0, 0, -1)])) < 0


def test_a_line_too_sparse_to_trace_is_flown_over():
    returns = np.random.default_rng(0).uniform((-100, -5, 15), (100, 5, 35), (25, 3))
    positions = answer(scene(ground(1.5, 220), (returns, Label.WIRE)), (0, -28, 25), (0, 28, 25)).positions
    assert positions[np.abs(positions[:, 1]) < 5, 2].min() > 45


def test_many_sparse_wires_side_by_side_are_not_taken_for_one_that_is_well_seen():
    returns = np.random.default_rng(0).uniform((-100, -2, 9), (100, 2, 12), (600, 3))
    clutter = cKDTree(returns[:, :2])
    [(envelope, _, may_hide_wires)] = along_row(returns, returns[:, 2], np.empty((0, 3)), clutter)
    assert may_hide_wires and envelope.top.min() > 14


def test_a_low_plan_in_a_survey_that_could_miss_a_pole_line_is_warned_of(caplog):
    assert answer(scene(ground(0.4)), (0, -15, 9), (0, 15, 9)).status == "ok" and not caplog.text
    assert answer(scene(ground(1.1)), (0, -15, 25), (0, 15, 25)).status == "ok" and not caplog.text
    assert answer(scene(ground(1.1)), (0, -15, 9), (0, 15, 9)).status == "ok" and "miss a line on poles" in caplog.text


@pytest.mark.parametrize(("step", "extra"), [(0.15, 0.0), (0.5, 0.9), (2.0, 2.5)])
def test_a_crown_is_given_more_room_the_sparser_the_survey(slack_near, step, extra):
    map = SurveyMap(*scene(ground(step), (np.array([[0.0, 0, 10]]), Label.VEGETATION)), Config())
    assert slack_near(map, (0, 0, 11.5)) == pytest.approx(0.5 - extra, abs=0.05)


def test_a_strip_that_is_missing_from_a_wood_is_closed_to_its_canopy(slack_near):
    xyz, labels = scene(ground(), (lattice(np.arange(-20, 20), np.arange(-20, 20), [12]), Label.VEGETATION))
    kept = np.abs(xyz[:, 0]) > 7
    map = SurveyMap(xyz[kept], labels[kept], Config())
    assert slack_near(map, (0, 0, 6)) < 0 < slack_near(map, (0, 0, 15))


def test_a_start_or_a_goal_inside_a_tree_is_occupied():
    ways = np.random.default_rng(0).normal(size=(3000, 3))
    cloud = scene(ground(0.2), (3.5 * ways / np.linalg.norm(ways, axis=1, keepdims=True) + (0, 0, 9), Label.VEGETATION))
    assert answer(cloud, (0, 0, 9), (20, 0, 9)).status == "start_occupied"
    assert answer(cloud, (20, 0, 9), (0, 0, 9)).status == "goal_occupied"


def test_a_survey_too_sparse_to_show_a_line_is_refused():
    assert "too sparse to show a power line" in answer(scene(ground(5.0)), (0, -15, 9), (0, 15, 9)).error.detail


@pytest.mark.parametrize("voxel", [2, 5, 50, None])
def test_a_coarse_voxel_leaves_boxes_small(slack_near, monkeypatch, voxel):
    if voxel is None:  # as in a survey so large that the voxel grows by itself
        monkeypatch.setattr(survey_field, "MAX_CELLS", 1000)
        monkeypatch.setattr(survey_field, "FINE_CELLS", 1000)
    cloud, settings = scene(ground(), (wire(0.2), Label.WIRE)), MapSettings(voxel_m=voxel)
    map = SurveyMap(*cloud, Config(map=settings))
    assert map.field.voxel >= 2 and slack_near(map, (0, -25, 1.5)) == pytest.approx(0.5, abs=0.01)
    crossing = answer(cloud, (0, -15, 15), (0, 15, 15), map=settings)
    assert crossing.trajectory is None or nearest(crossing, wire(0.1)) >= 5


def test_a_start_beside_a_coarse_column_may_not_close_in_on_its_points(monkeypatch):
    monkeypatch.setattr(raster, "_MAX_PIXELS", 50)
    xyz, labels = scene(ground())
    xyz[:, 2] = 0.5 * xyz[:, 0]
    leaving = answer((xyz, labels), (0, 0, 1.5), (20, 0, 25))
    assert leaving.trajectory is None or nearest(leaving, xyz) >= 0.75


@pytest.mark.parametrize(
    ("xyz", "label", "margin"),
    [(lattice(np.arange(-10, 10, 0.2), [0], np.arange(0, 18, 0.2)), Label.BUILDING, 1), (wire(3), Label.WIRE, 5)],
)
def test_a_cloud_with_no_ground_has_margins_and_no_fence(xyz, label, margin):
    fence = PlannerSettings(bounds=(-20, -20, 0, 20, 20, 30))
    crossing = answer(scene((xyz, label)), (1.5, -15, 15), (1.5, 15, 15), planner=fence)
    assert nearest(crossing, wire(0.1) if label == Label.WIRE else xyz) >= margin


def test_a_voxel_map_is_not_filled_in(slack_near):
    ceiling = lattice(np.arange(0, 20, 0.2), np.arange(0, 20, 0.2), [10])
    map = SurveyMap(*scene((ceiling, Label.TOWER)), Config(), point_size_m=0.2)
    assert not map.fillings and map.covers((500, 0, 0)) and slack_near(map, (10, 10, 6)) == pytest.approx(1, abs=0.02)


def test_a_refusal_names_its_cause_and_advises_bare_points_only_where_there_is_no_sign_of_a_line():
    xyz, labels = scene(ground())
    xyz[(np.abs(xyz[:, :2] - (0, 20)) < 8).all(axis=1), 2] = 8
    house, clear = (xyz, labels), (20, -20, 5)
    assert "under ground and roofs; --model none" in answer(house, (0, 20, 3), clear).error.detail
    assert "under ground and roofs; --model none" in answer(house, clear, (0, 20, 3)).error.detail
    assert "--model none" not in answer(house, clear, (0, -20, 0.5)).error.detail
    by_a_line = np.vstack([xyz, wire(10)]), np.append(labels, np.full(7, Label.WIRE, np.uint8))
    tower = scene(ground(), (lattice([0], [0], np.arange(20)), Label.TOWER))
    for cloud, goal, cause in (
        (by_a_line, (0, 20, 3), "under ground and roofs"),
        (by_a_line, (5, 0, 25), "seen or implied"),
        (by_a_line, (30, 60, 5), "outside the bounds"),
        (tower, (2, 0, 9), "hull of a tower"),
        (scene(ground(5.0)), (0, 15, 9), "too sparse"),
    ):
        detail = answer(cloud, clear, goal).error.detail
        assert cause in detail and "--model none" not in detail


@pytest.mark.parametrize("slope", [0.3, 1, 1.5])
@pytest.mark.parametrize("x", [0, -20, 10, 3.3])
def test_a_start_on_a_slope_leaves_and_one_under_it_does_not(slope, x):
    xyz, labels = scene(ground(0.4, 30))
    xyz[:, 2] = slope * xyz[:, 0]
    goal, coarse = (x + 5, 5, slope * x + 15), MapSettings(voxel_m=0.25)
    positions = answer((xyz, labels), (x, 0, slope * x), goal, map=coarse).positions
    assert (positions[:, 2] - slope * positions[:, 0]).min() > -0.01
    assert answer((xyz, labels), (x, 0, slope * x - 2), goal, map=coarse).status == "start_occupied"
