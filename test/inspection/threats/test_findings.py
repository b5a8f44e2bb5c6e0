import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.lines import store


@pytest.mark.parametrize("seed", range(3))
def test_trees_are_found_and_ranked_as_brute_force_would(new_scene, seed):
    scene = new_scene(seed).ground().line()
    crowns = [scene.tree(x, scene.rng.uniform(-12, 12), scene.rng.uniform(8, 14)) for x in range(30, 180, 15)]
    distances = sorted(map(scene.distance, crowns))
    threats = scene.inspected()[1]
    listed = [finding.distance_m for finding in threats.findings + threats.borderline]
    assert listed == pytest.approx(distances[: len(listed)], abs=0.05)
    assert sum(d < 5.0 for d in distances) <= len(threats.findings) <= sum(d < 5.1 for d in distances)
    assert {finding.kind for finding in threats.findings} == {"vegetation"}


def test_a_roof_and_a_bank_are_findings_of_their_own_kinds(new_scene):
    scene = new_scene().ground(height=lambda x, y: 12 * np.exp(-(((x - 100) / 20) ** 4))).line()
    roof = scene.add(scene.rng.uniform((40, -3, 14), (48, 3, 14), (300, 3)), Label.BUILDING)
    lines, threats = scene.inspected()
    assert [finding.kind for finding in threats.findings] == ["building", "ground"]
    assert [finding.distance_m for finding in threats.findings] == pytest.approx([scene.distance(roof), 3], abs=0.1)
    assert [threats.ground_clearance_m[c] for c in lines.conductors] == pytest.approx([3] * 3, abs=0.1)


@pytest.mark.parametrize("label", [Label.WIRE, Label.TOWER, Label.INSULATOR, Label.OTHER, Label.UNLABELLED])
def test_a_tree_top_counts_whatever_its_label(new_scene, label):
    scene = new_scene().ground().line()
    crown = scene.tree(100, 6, 13.5)
    scene.parts[-1][1][crown[:, 2] > 12.3] = label
    lines, threats = scene.inspected()
    assert len(lines.conductors) == 3
    assert [finding.distance_m for finding in threats.findings] == pytest.approx([scene.distance(crown)], abs=0.05)


def test_a_tree_through_a_wire_is_at_no_distance(new_scene):
    scene = new_scene().ground().line()
    scene.tree(100, 6, 16)
    (finding,) = scene.inspected()[1].findings
    assert finding.distance_m < 0.3


def test_a_wire_labelled_as_the_crown_that_it_passes_does_not_shorten_the_distance(new_scene):
    scene = new_scene().ground().line()
    crown = scene.tree(100, 6, 14.1)
    xyz, labels = scene.points
    labels[(labels == Label.WIRE) & (np.abs(xyz[:, 0] - 100) < 3)] = Label.VEGETATION
    scene.parts = [(xyz, labels)]
    assert scene.inspected()[1].findings[0].distance_m == pytest.approx(scene.distance(crown), abs=0.05)


def test_a_tree_top_labelled_tower_under_a_wire_is_no_pole(new_scene):
    scene = new_scene().ground(high=(70, 30)).poles((0, 50))
    for y, z in ((-0.7, 10), (0, 10.8), (0.7, 10)):
        scene.wire((0, y, z), (50, y, z), 400.0)
    scene.tree(25, 0, 7.5)
    tip = scene.add(scene.rng.uniform((24.9, -0.1, 7.5), (25.1, 0.1, 8.7), (10, 3)), Label.TOWER)
    lines, threats = scene.inspected()
    assert len(lines.towers) == 2
    assert [finding.distance_m for finding in threats.findings] == pytest.approx([scene.distance(tip)], abs=0.05)


def test_a_roof_as_near_as_the_fit_can_tell_is_a_finding(new_scene):
    scene = new_scene().ground().line()
    scene.add(scene.rng.uniform((97, 5, 10), (103, 7, 10), (200, 3)), Label.BUILDING)
    measured = scene.inspected(6.0)[1].findings[0].distance_m
    assert len(scene.inspected(measured - 0.02)[1].findings) == 1


def test_birds_and_mislabelled_parts_of_the_line_are_no_findings(new_scene):
    scene = new_scene().ground().line()
    scene.add(np.array([[80.0, 2.0, 17.0]]), Label.VEGETATION)
    xyz, labels = scene.points
    labels[(labels == Label.WIRE) & (np.abs(xyz[:, 0] - 120) < 8)] = Label.VEGETATION
    labels[np.flatnonzero((labels == Label.TOWER) & (xyz[:, 1] > 6))[:3]] = Label.VEGETATION
    scene.parts = [(xyz, labels)]
    assert scene.inspected()[1].findings == ()


def test_a_tree_just_outside_the_clearance_is_borderline(new_scene):
    scene = new_scene().ground().line()
    scene.tree(100, 6, 9.9)
    threats = scene.inspected()[1]
    assert (len(threats.findings), len(threats.borderline)) == (0, 1)


@pytest.mark.parametrize("label", [Label.VEGETATION, Label.OTHER])
def test_only_trees_that_reach_could_fall_on_a_wire(new_scene, label):
    scene = new_scene().ground().line()
    scene.tree(100, 21, 24, label=label)
    scene.tree(110, -21, 20, label=label)
    threats = scene.inspected()[1]
    (risk,) = threats.fall_risks
    assert risk.overreach_m == pytest.approx(24 - np.hypot(15, 15), abs=0.1)
    assert risk.position == pytest.approx([100, 21, 24], abs=0.01)
    assert threats.findings == ()


def test_an_unclassified_tree_could_fall_though_others_are_classified_and_a_post_is_no_tree(new_scene):
    scene = new_scene().ground().line()
    scene.tree(40, 0, 4, radius=1.0)
    scene.tree(100, 21, 24, label=Label.OTHER)
    scene.add(np.linspace((150, 21, 0), (150, 21, 24), 60), Label.OTHER)
    assert [risk.position[0] for risk in scene.inspected()[1].fall_risks] == pytest.approx([100])


def test_a_small_crown_by_a_pole_is_not_taken_for_its_fittings(new_scene):
    scene = new_scene().ground(high=(70, 30)).ground(high=(70, 30)).poles((0, 50))
    scene.wire((0, 0, 10), (50, 0, 10), 400.0)
    crown = scene.add(scene.rng.normal((44, 0, 6.5), 0.2, (4, 3)), Label.VEGETATION)
    assert [found.distance_m for found in scene.inspected()[1].findings] == pytest.approx(
        [scene.distance(crown)], abs=0.05
    )


def test_a_crown_that_all_but_touches_a_wire_is_not_measured_from_the_wires_own_returns(new_scene):
    scene = new_scene().ground().line(per_metre=8.0)
    crown = scene.tree(100, 6, 14.6)
    xyz, labels = scene.points
    labels[(labels == Label.WIRE) & (np.abs(xyz[:, 0] - 100) < 2)] = Label.VEGETATION
    scene.parts = [(xyz, labels)]
    assert scene.inspected()[1].findings[0].distance_m == pytest.approx(scene.distance(crown), abs=0.05)


def test_blocks_leave_no_seams(new_scene, monkeypatch):
    scene = new_scene().ground().line()
    scene.tree(96, 0, 13)  # on the corner of four squares
    scene.tree(128, 21, 24)
    whole = scene.inspected()[1]
    monkeypatch.setattr(store, "_BLOCK_POINTS", 1)
    parts = scene.inspected()[1]
    for one, other in ((whole.findings, parts.findings), (whole.fall_risks, parts.fall_risks)):
        assert len(one) == len(other) == 1
        assert one[0].distance_m == pytest.approx(other[0].distance_m, abs=0.01)
