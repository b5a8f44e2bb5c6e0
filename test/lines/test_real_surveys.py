"""Real surveys, damaged as real ones are, and labelled by the network. The whole file is the truth."""

from functools import cache

import conifers
import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from unseen_wires import MARGINS_M, STAND_OFF_M, planned, queries, real_truth, routed

import uav_seg
from uav_seg.cloud.classes import Label
from uav_seg.inspection.survey import find_lines
from uav_seg.inspection.threats.findings import find_threats
from uav_seg.io.clouds import read_cloud
from uav_seg.lines.find import lines_in
from uav_seg.lines.store import NOISE, PointStore
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.sim.survey_losses import lost

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ACROSS = np.array([[(230015.1, 562830.7, 45), (230066.1, 562862.3, 45)]])
NO_LINES = ("no_lines/*", "train/fr_*", "train/nl_amsterdam*", "train/nl_delft*", "train/us_forest*", "test/fr_town*")
segmenter = cache(load_segmenter)


def labelled(xyz):
    return xyz, segmenter().segment(xyz).labels


@pytest.fixture(scope="module")
def truth(data):
    return real_truth(data / "test/nl_line_c.laz")


@pytest.fixture(scope="module")
def span(truth):
    """The one that ACROSS crosses."""
    spans = find_lines(truth.xyz, truth.kinds.astype(np.uint8)).spans
    return min(spans, key=lambda span: np.linalg.norm(span.ends.mean(axis=0) - ACROSS[0, :, :2].mean(axis=0)))


def assert_safe(truth, kept, ends, solved=True):
    plans = planned(truth, *labelled(truth.xyz[kept]), ends)
    assert not solved or {plan["status"] for plan in plans} == {"ok"}
    for plan in (plan for plan in plans if plan["status"] == "ok"):
        assert plan["wire"] >= MARGINS_M["wire"] and plan["tower"] >= MARGINS_M["tower"]
    return plans


def crossings(span, along, heights):
    return np.array([np.column_stack([span.places(np.full(2, along), np.array([-30, 30])), (z, z)]) for z in heights])


def test_shield_wires_with_no_returns_are_implied_for_plans_missions_and_reports(truth):
    shields = np.concatenate([axis.samples() for axis in truth.axes if axis.kind == "shield"])
    kept = (truth.kinds != Label.WIRE) | np.isinf(cKDTree(shields).query(truth.xyz, distance_upper_bound=1.0)[0])
    assert_safe(truth, kept, ACROSS)
    missions = routed(truth, *labelled(truth.xyz[kept]), (230069, 562708))
    assert missions and min(mission["wire"] for mission in missions) >= STAND_OFF_M
    result = uav_seg.inspect(truth.xyz[kept])
    assert [(len(span.conductors), len(span.implied)) for span in result.lines.spans] == [(6, 2)] * 2
    assert any("implied" in caution for caution in result.cautions)


@pytest.mark.parametrize("gap_m", [38, 45, 150])
def test_a_gap_in_the_wires_is_bridged(truth, span, gap_m):
    kept = (truth.kinds != Label.WIRE) | (np.abs(span.offsets(truth.xyz)[0] - span.length_m / 2) > gap_m / 2)
    assert_safe(truth, kept, crossings(span, span.length_m / 2, (25, 31, 37, 45)))


def test_no_flight_passes_through_a_sparse_tower(truth):
    rng, foot = np.random.default_rng(0), truth.feet[0]
    ways = 25 * np.column_stack([np.cos(angles := rng.uniform(0, np.pi, 16)), np.sin(angles), 0 * angles])
    middles = foot + np.outer(rng.uniform(2, 8, 16), (0, 0, 1))
    assert_safe(truth, rng.random(len(truth.xyz)) < 0.2, np.stack([middles - ways, middles + ways], axis=1))


@pytest.mark.parametrize("side", [-1, 1])
def test_a_survey_cut_just_short_of_a_conductor_keeps_its_margin_at_the_edge(truth, span, side):
    outermost = max(side * span.offsets(conductor.curve(10.0))[1].mean() for conductor in span.conductors)
    along = np.array([0.3, 0.7]) * span.length_m
    ends = np.array([np.column_stack([span.places(along, side * (outermost + out)), (26, 26)]) for out in (2, 4, 30)])
    plans = assert_safe(truth, side * span.offsets(truth.xyz)[1] > outermost + 1.0, ends, solved=False)
    assert plans[-1]["status"] == "ok"


def test_a_tower_in_a_strip_that_is_missing_is_inferred(truth, span):
    along = span.offsets(truth.feet)[0][0]
    kept = np.abs(span.offsets(truth.xyz)[0] - along) > 6
    assert_safe(truth, kept, crossings(span, along, (14, 20, 30, 40, 51)))
    (tower,) = find_lines(*labelled(truth.xyz[kept])).towers
    assert np.linalg.norm(tower.position[:2] - truth.feet[0, :2]) < 1.5


@pytest.mark.parametrize(("loss", "one_in"), [("thin_wires", 20), ("whole_wires", 5), ("drop_outs", 10)])
def test_crossings_of_a_damaged_survey_are_solved_and_safe(truth, loss, one_in):
    rng = np.random.default_rng(one_in)
    gone = lost(rng, loss, truth.xyz, truth.kinds == Label.WIRE, truth.axes, truth.feet)
    assert_safe(truth, ~gone & (rng.random(len(gone)) < 1 / one_in), queries(rng, truth)[0])


def test_poles_with_no_wires_imply_those_of_the_same_line_with_them(data):
    cases = data.parent / "cases"
    control = read_cloud(cases / "control.laz")
    wires = control.xyz[control.classification == 14]
    result = uav_seg.inspect(cases / "photogrammetry_no_wires.laz")
    assert (len(result.lines.towers), len(result.lines.spans), len(result.lines.conductors)) == (4, 3, 0)
    assert all(span.implied for span in result.lines.spans) and not result.listed
    ends = wires[:: len(wires) // 12, None] + np.array([(0, -14, 0), (0, 12, 0)])
    answers = uav_seg.plan_queries(cases / "photogrammetry_no_wires.laz", ends)
    distances = [cKDTree(wires).query(answer.positions)[0].min() for answer in answers if answer.trajectory]
    assert len(distances) >= 10 and min(distances) >= 5


def test_conifers_under_the_wires_and_by_a_tower_are_findings_and_no_supports(data):
    rng, stretch = np.random.default_rng(0), conifers.Stretch(data / "test/nl_line_c.laz", segmenter())
    real = conifers.real_conifers(data / conifers.FOREST)
    for next_tree in (lambda: real[rng.integers(len(real))], lambda: conifers.simulated_spruce(rng)):
        crowns = stretch.planted(rng, next_tree)
        errors, lines = conifers.errors(stretch, crowns, labelled(np.concatenate([stretch.xyz, *crowns]))[1])
        assert (len(lines.towers), len(lines.conductors)) == (1, 16)
        assert len(errors) >= 18 and np.abs(errors).max() <= conifers.TOLERANCE_M


def test_spruce_tips_labelled_as_tower_hold_no_wire(data):
    rng, stretch = np.random.default_rng(0), conifers.Stretch(data / "train/nl_line_a.laz", segmenter())
    crowns = stretch.planted(rng, lambda: conifers.simulated_spruce(rng))
    tips = [np.where(crown[:, 2] > crown[:, 2].max() - 1, Label.TOWER, Label.VEGETATION) for crown in crowns]
    _, lines = conifers.errors(stretch, crowns, np.concatenate([labelled(stretch.xyz)[1], *tips]).astype(np.uint8))
    assert (len(lines.towers), len(lines.conductors)) == (2, 16)


@pytest.mark.parametrize("pattern", NO_LINES)
def test_forests_towns_and_a_crane_have_no_line(data, pattern):
    files = sorted(data.glob(pattern))
    assert files
    for file in files:
        lines = find_lines(*labelled(read_cloud(file).xyz))
        assert (file.name, lines.towers, lines.spans, lines.implied) == (file.name, (), (), [])


def test_no_conductor_of_a_sparse_pole_line_rests_on_a_few_returns(data):
    conductors = find_lines(*labelled(read_cloud(data / "test/au_suburb.laz").xyz)).conductors
    assert len(conductors) >= 4 and min(conductor.returns for conductor in conductors) >= 5


def test_a_tower_that_the_edge_cuts_is_centred_on_its_wires(data):
    lines = find_lines(*labelled(read_cloud(data / "train/nl_line_a.laz").xyz))
    span = next(span for span in lines.spans if span.complete)
    assert np.abs(span.offsets(np.array([tower.position for tower in span.towers]))[1]).max() < 0.5


def test_tension_towers_scanned_by_drone_keep_their_wires(data):
    """Each has five wires a side, but the first: it has eight, and four of one side end at their insulators."""
    found = [find_lines(*labelled(read_cloud(file).xyz)) for file in sorted(data.glob("test/cn_towers/*"))]
    assert [(len(lines.towers), len(lines.spans)) for lines in found] == [(1, 2)] * 10
    assert 101 <= sum(len(lines.conductors) for lines in found) <= 102


def test_a_slam_map_of_one_tower_has_one(data):
    xyz = Rotation.from_euler("y", 24, degrees=True).apply(read_cloud(data / "scans/livox_tower_tilted.pcd").xyz)
    assert len(find_lines(*labelled(xyz)).towers) == 1


def test_street_wires_are_fitted_only_where_they_returned(data):
    xyz = read_cloud(data / "scans/street_wires_1.laz").xyz
    returns, conductors = cKDTree(xyz), find_lines(*labelled(xyz)).conductors
    shares = [np.mean(returns.query(conductor.curve(0.2))[0] > 1.0) for conductor in conductors]
    assert len(shares) > 30 and np.mean(shares) < 0.05
    assert all(share < 0.2 or one.residual_m < 0.1 for one, share in zip(conductors, shares, strict=True))  # true gaps


def test_bundles_that_were_filed_under_noise_are_measured(truth):
    store = PointStore(
        [(truth.xyz, np.where(truth.kinds == Label.WIRE, Label.OTHER | NOISE, truth.kinds).astype("u1"))]
    )
    lines = lines_in(store)
    assert [(len(span.conductors), len(span.implied)) for span in lines.spans] == [(8, 0)] * 2
    assert not find_threats(store, lines, 5.0).findings


def test_an_arm_whose_wire_was_not_measured_is_no_finding(truth):
    shields = cKDTree(np.concatenate([axis.samples() for axis in truth.axes if axis.kind == "shield"]))
    kept = truth.kinds != Label.WIRE
    kept[~kept] = shields.query(truth.xyz[~kept])[0] < 1.0
    store = PointStore([(truth.xyz[kept], truth.kinds[kept].astype("u1"))])
    lines = lines_in(store)
    assert [len(span.conductors) for span in lines.spans] == [2, 2]
    assert not find_threats(store, lines, 5.0).findings
