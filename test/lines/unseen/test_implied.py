"""What the model implies on made-up lines, judged against their true wires."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial import cKDTree
from unseen_wires import MARGINS_M, STAND_OFF_M, Truth, planned, routed, to_points

from uav_seg.api.survey_plans import answer_queries
from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.fine_classes import Fine
from uav_seg.config import Config
from uav_seg.inspection.survey import find_lines
from uav_seg.lines.space import hull_boxes, implied_boxes, measured_boxes
from uav_seg.mapping.survey_map import SurveyMap
from uav_seg.sim.survey import survey_shapes
from uav_seg.sim.survey_losses import LOSSES, axes_of, lost
from uav_seg.sim.world.sites.plot import Plot
from uav_seg.sim.world.sites.right_of_way import right_of_way
from uav_seg.sim.world.structures.design import random_design
from uav_seg.sim.world.terrain import hills


def never(share):
    return share < 0


def line(new_scene, shield=None, xs=(0, 200, 400), **wires):
    scene = new_scene().ground((-15, -45), (415, 45)).line(xs, **wires)
    for first, last in pairwise(xs):
        scene.wire((first, 0, 30), (last, 0, 30), 1300.0, 0.5, **({"seen": shield} if shield else {}))
    return scene


def outside_m(lines, xyz):
    """How far each point is from the space that has the wire's margin."""
    boxes = np.concatenate([implied_boxes(lines, 2.0), measured_boxes(lines)])
    near = boxes[cKDTree(boxes.mean(axis=1)[:, :2]).query(xyz[:, :2], 30)[1]]
    return np.linalg.norm(xyz[:, None] - xyz[:, None].clip(near[:, :, 0], near[:, :, 1]), axis=2).min(axis=1)


def true_wires(scene):
    return np.concatenate(scene.axes)[::40]


def test_a_line_that_returned_whole_implies_nothing_and_is_open_over_and_under(new_scene):
    lines = find_lines(*line(new_scene).points)
    assert (len(lines.conductors), lines.implied) == (8, [])
    assert outside_m(lines, np.array([(100, 0, 28.5), (100, 0, 13), (100, 8, 15)])).min() > 1.5


def test_a_shield_wire_with_no_return_is_implied_up_to_the_chord(new_scene):
    scene = line(new_scene, shield=never)
    lines = find_lines(*scene.points)
    assert [(len(span.conductors), len(span.implied)) for span in lines.spans] == [(3, 1)] * 2
    assert outside_m(lines, np.vstack([true_wires(scene), (100, 0, 30)])).max() < 0.6
    assert outside_m(lines, np.array([(100, 0, 33), (100, 0, 4)])).min() > 1.5


@pytest.mark.parametrize("y", [-6, 0, 6])
def test_a_phase_that_is_lost_in_one_span_is_implied_by_the_next(new_scene, y):
    scene = line(new_scene)
    xyz, labels = scene.points
    kept = (labels != Label.WIRE) | (xyz[:, 0] < 200) | (np.abs(xyz[:, 1] - y) > 1) | (xyz[:, 2] > 21)
    lines = find_lines(xyz[kept], labels[kept])
    assert sorted((len(span.conductors), len(span.implied)) for span in lines.spans) == [(3, 1), (4, 0)]
    assert outside_m(lines, true_wires(scene)).max() < 0.6


@pytest.mark.parametrize(
    "seen",
    [never, lambda s: np.abs(s - 0.5) > 0.35, lambda s: s < 0.2, lambda s: np.abs(s - 0.5) < 0.05],
    ids=["none", "long gap", "one end", "a glimpse"],
)
def test_wires_run_from_support_to_support_whatever_returned(new_scene, seen):
    scene = line(new_scene, shield=seen, seen=seen)
    lines = find_lines(*scene.points)
    assert (len(lines.towers), len(lines.spans)) == (3, 2)
    assert outside_m(lines, true_wires(scene)).max() < 0.6


def test_a_line_goes_on_past_its_last_support_to_the_edge(new_scene):
    scene = line(new_scene)
    xyz, labels = scene.points
    kept = (labels == Label.GROUND) | (xyz[:, 0] < 204)
    lines = find_lines(xyz[kept], labels[kept])
    assert (len(lines.spans), len(lines.onward)) == (1, 1)
    assert outside_m(lines, true_wires(scene)).max() < 0.6


def test_a_lone_tower_implies_wires_square_to_its_arms_only(new_scene):
    scene = new_scene().ground((-100, -100), (100, 100))
    scene.tower(0, 0)
    lines = find_lines(*scene.points)
    assert (len(lines.towers), len(lines.spans), len(lines.implied)) == (1, 0, 2)
    assert outside_m(lines, np.array([(90, 30, 20), (-90, -30, 20)])).max() < 2.5
    assert outside_m(lines, np.array([(0, 30, 20), (0, -30, 20)])).min() > 10


def test_a_tower_is_solid_whatever_its_legs_are_labelled(new_scene):
    xyz, labels = line(new_scene).points
    labels[(labels == Label.TOWER) & (xyz[:, 2] < 12)] = Label.VEGETATION
    boxes, steel = (
        hull_boxes(find_lines(xyz, labels), 1.5),
        np.vstack([xyz[labels == Label.VEGETATION][::9], (200, 0, 3)]),
    )
    assert np.linalg.norm(steel[:, None] - steel[:, None].clip(boxes[:, 0], boxes[:, 1]), axis=2).min(1).max() < 0.5


@pytest.mark.parametrize(("cut_at", "margin"), [(5.0, 5.0), (20.0, 1.0)])
def test_the_edge_keeps_the_wires_margin_only_where_it_may_cut_a_line(new_scene, cut_at, margin):
    scene = line(new_scene)
    xyz, labels = (values[scene.points[0][:, 1] < cut_at] for values in scene.points)
    place = np.array([100.0, cut_at - 0.5, 60.0])
    near = SurveyMap(xyz, labels, Config(), keep=place).obstacles_near(place - 2, place + 2)
    assert near.margin.max(initial=1.0) == margin


def test_a_start_among_implied_wires_does_not_climb_through_them(new_scene):
    scene = line(new_scene, shield=never, seen=never)
    starts = scene.rng.uniform((40, -6, 24), (160, 6, 28), (12, 3))
    ends = np.stack([starts, starts + np.array([0, 0, 20])], axis=1)
    assert {plan["status"] for plan in planned(None, *scene.points, ends)} == {"start_occupied"}


def test_wires_that_are_labelled_tower_are_wires(new_scene):
    xyz, labels = line(new_scene, per_metre=4.0).points
    labels[(labels == Label.WIRE) & (xyz[:, 2] < 21)] = Label.TOWER
    lines = find_lines(xyz, labels)
    assert (len(lines.towers), len(lines.conductors)) == (3, 8)


def test_no_mission_flies_between_the_wires_and_the_tops_of_their_towers(new_scene):
    scene = line(new_scene, shield=never, xs=(0, 400), catenary_m=1500.0)
    chord = np.linspace((0, 0, 30), (400, 0, 30), 2000)
    missions = routed(Truth(None, None, [], None, {"chord": to_points(chord)}), *scene.points, (200, -32))
    assert missions and min(mission["chord"] for mission in missions) >= STAND_OFF_M


def test_the_stays_of_a_guyed_tower_are_closed_though_they_left_no_return():
    rng = np.random.default_rng(0)
    plot, region = Plot(rng, hills(rng, [(-400, -90), (400, 90)], 2.0, 0.0)), np.array([(-70, -70), (70, 70)])
    plot.add_line(np.array([(-300, 0), (0, 0), (300, 0)]), random_design(rng, "guyed"))
    xyz, labels, fine = survey_shapes(shapes := plot.shapes(), region, 10.0, 0, plot.terrain)
    guys = shapes[(shapes.fine == Fine.GUY_WIRE) & (np.abs(shapes.a[:, 0]) < 5)]
    lines = find_lines(xyz[fine != Fine.GUY_WIRE], labels[fine != Fine.GUY_WIRE])
    assert len(guys) == 4 and outside_m(lines, np.linspace(guys.a, guys.b, 30).reshape(-1, 3)).max() < 1.5


@pytest.fixture(scope="module")
def parallel_lines():
    plot, region = right_of_way(np.random.default_rng(5))
    xyz, labels, _ = survey_shapes(plot.shapes(), region, 3.0, 5, plot.terrain)
    return xyz, labels, axes_of(plot.lines), np.concatenate([line.feet for line in plot.lines]), region


@pytest.mark.parametrize("loss", LOSSES)
def test_long_spans_on_hills_are_enclosed_whatever_the_survey_lost(parallel_lines, loss):
    xyz, labels, axes, feet, region = parallel_lines
    gone = lost(np.random.default_rng(1), loss, xyz, labels == Label.WIRE, axes, feet)
    wires = np.concatenate([axis.samples()[::40] for axis in axes])
    wires = wires[((wires[:, :2] > region[0]) & (wires[:, :2] < region[1])).all(axis=1)]
    assert gone.any() and all(400 * 0.8 < np.ptp(axis.xyz[:, 0]) < 700 * 1.3 for axis in axes)
    assert np.quantile(outside_m(find_lines(xyz[~gone], labels[~gone]), wires), 0.99) < 1.0


def test_crossings_keep_their_margin_from_wires_that_left_no_return(new_scene):
    scene = line(new_scene, shield=never, seen=lambda share: np.abs(share - 0.5) > 0.2)
    truth = Truth(None, None, [], None, {"wire": to_points(np.concatenate(scene.axes))})
    ends = np.array([[(x, -35, z), (x, 35, z)] for x, z in ((100, 15), (100, 26), (30, 28), (300, 22))], float)
    assert min(plan["wire"] for plan in planned(truth, *scene.points, ends)) >= MARGINS_M["wire"]


@pytest.mark.parametrize("slope", [0.5, 0.8])
def test_a_line_may_go_on_up_a_steep_hill(new_scene, slope):
    scene = new_scene().ground((-15, -45), (415, 45), lambda x, y: slope * (x - 230).clip(0)).line()
    scene.wire((200, 0, 30), (450, 0, 30 + 220 * slope), 1500.0, seen=never)
    unseen = scene.axes[-1][scene.axes[-1][:, 0] < 415][::40]
    assert outside_m(find_lines(*scene.points), unseen).max() < 1.0


def test_a_goal_at_the_edge_that_a_line_crosses_is_refused_in_plain_words(new_scene):
    xyz, labels = line(new_scene).points
    xyz, labels = xyz[xyz[:, 0] < 300], labels[xyz[:, 0] < 300]
    (answer,) = answer_queries(
        Cloud(xyz), labels, np.array([[(100, 30, 9), (299.9, 0, 60)]]), Config(), lambda *_: None
    )
    assert answer.error.detail.startswith("the goal is inside an obstacle, because of the edge of the survey")
