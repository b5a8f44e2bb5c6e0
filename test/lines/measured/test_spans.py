import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.las_codes import LABEL_OF_CODE
from uav_seg.inspection.survey import find_lines
from uav_seg.io.clouds import read_cloud


def counts(lines):
    return [len(span.conductors) for span in lines.spans]


@pytest.mark.parametrize("seed", range(3))
def test_a_line_is_measured_wherever_it_lies(new_scene, seed):
    scene = new_scene(seed).ground(high=(420, 30)).line((0, 200, 400))
    xyz, labels = scene.points
    angle, origin = scene.rng.uniform(0, 7), scene.rng.uniform(-5e6, 5e6, 3) * (1, 1, 1e-4)
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    lines = find_lines(xyz @ turn + origin, labels)
    assert counts(lines) == [3, 3]
    assert [[tower.name for tower in span.towers] for span in lines.spans] == [["T1", "T2"], ["T2", "T3"]]
    feet = (np.array([tower.position for tower in lines.towers]) - origin) @ turn.T
    np.testing.assert_allclose(feet[np.argsort(feet[:, 0])], [(0, 0, 0), (200, 0, 0), (400, 0, 0)], atol=0.3)
    assert [tower.height_m for tower in lines.towers] == pytest.approx([30] * 3, abs=0.3)
    for conductor in lines.conductors:
        assert conductor.sag_m == pytest.approx(200**2 / 8000, abs=0.1)
        assert conductor.catenary_m == pytest.approx(1000, rel=0.03)
        assert conductor.residual_m < 0.07
    assert not lines.untraced


@pytest.mark.parametrize("degrees", [0.0, 2.0])
def test_lean_does_not_follow_the_face_that_was_seen_best(new_scene, degrees):
    lines = find_lines(*new_scene().ground().line(lean=np.tan(np.radians(degrees))).points)
    assert [tower.lean_deg for tower in lines.towers] == pytest.approx([degrees] * 2, abs=0.3)
    assert not degrees or all(np.cos(np.radians(tower.lean_bearing_deg)) > 0.95 for tower in lines.towers)


def test_a_bundle_is_one_conductor_through_its_centre(new_scene):
    strands = [(0, 0.5 * np.sin(angle), 0.5 * np.cos(angle)) for angle in np.arange(6) * np.pi / 3]
    scene = new_scene().ground().line(strands=[*strands, strands[0]])  # the top strand returns most
    lines = find_lines(*scene.points)
    assert counts(lines) == [3]
    for conductor in lines.conductors:
        assert conductor.bundle_radius_m == pytest.approx(0.5, abs=0.1)
        assert scene.distance(conductor.curve(10.0)[10:11]) < 0.08
        assert conductor.residual_m < 0.15


def test_a_wire_in_the_wind_is_followed(new_scene):
    xyz, labels = new_scene().ground().line().points
    xyz[:, 1] += (labels == Label.WIRE) * 0.6 * (1 - (xyz[:, 0] / 100 - 1) ** 2)
    lines = find_lines(xyz, labels)
    assert [conductor.blowout_m for conductor in lines.conductors] == pytest.approx([0.6] * 3, abs=0.05)
    assert max(conductor.residual_m for conductor in lines.conductors) < 0.07


@pytest.mark.parametrize("seen", [lambda s: s >= 0, lambda s: np.abs(s - 0.5) > 0.18], ids=["sparse", "gap"])
def test_sparse_wires_run_from_tower_to_tower(new_scene, seen):
    lines = find_lines(*new_scene().ground().line(per_metre=0.3, seen=seen).points)
    assert [conductor.length_m for conductor in lines.conductors] == pytest.approx([200] * 3, abs=1)


def test_close_wires_on_poles_stay_apart_and_an_unseen_pole_is_inferred(new_scene):
    scene = new_scene().ground(high=(170, 30)).poles((0, 50, 150))
    for x in (0, 50, 100):
        for y, z in ((-0.7, 10), (0, 10.8), (0.7, 10)):
            scene.wire((x, y, z), (x + 50, y, z), 400.0)
    lines = find_lines(*scene.points)
    assert counts(lines) == [3, 3, 3]
    assert [tower.position[0] for tower in lines.towers if not tower.seen] == pytest.approx([100], abs=2)


def test_a_wire_that_runs_straight_past_a_pole_makes_no_span_of_its_own(new_scene):
    scene = new_scene().ground(high=(120, 30)).poles((0, 50, 100))
    for x in (0, 50):
        scene.wire((x, 0, 10), (x + 50, 0, 10), 400.0)
    scene.wire((0, 0, 8), (100, 0, 8), 3000.0)
    assert counts(find_lines(*scene.points)) == [2, 2]


def test_a_tower_in_a_valley_is_found_though_its_wires_have_no_kink(new_scene):
    scene = new_scene().ground()
    scene.tower(100, 0)
    for side in (-6, 0, 6):
        scene.wire((-20, side, 27), (220, side, 27))
    lines = find_lines(*scene.points)
    assert (len(lines.towers), counts(lines)) == (1, [3, 3])


def test_parallel_and_crossing_lines_keep_their_own_wires(new_scene):
    scene = new_scene().ground(high=(220, 60)).line().line(y=24.0)
    scene.wire((60, -30, 9), (90, 60, 9))
    assert counts(find_lines(*scene.points)) == [3, 3, 1]


def test_a_span_cut_by_the_edge_has_an_open_end(new_scene):
    xyz, labels = new_scene().ground().line().points
    (span,) = find_lines(xyz[xyz[:, 0] < 120], labels[xyz[:, 0] < 120]).spans
    assert not span.complete
    assert len(span.conductors) == 3
    assert 120 < span.length_m < 130


def test_a_scan_of_one_tower_gives_it_and_the_stubs_of_its_wires(new_scene):
    xyz, labels = new_scene().ground(high=(420, 30)).line((0, 200, 400), per_metre=6.0).points
    kept = np.abs(xyz[:, 0] - 200) < 14
    lines = find_lines(xyz[kept], labels[kept])
    assert (len(lines.towers), counts(lines)) == (1, [3, 3])


def test_fences_and_mislabelled_crowns_make_no_line(new_scene):
    scene = new_scene().ground()
    scene.wire((0, 0, 1.5), (60, 0, 1.5), 1e4)
    for x in range(0, 60, 4):
        scene.tree(x, 10, 12)
    xyz, labels = scene.points
    labels[(labels == Label.VEGETATION) & (scene.rng.random(len(xyz)) < 0.2)] = Label.WIRE
    assert find_lines(xyz, labels).spans == ()


@pytest.mark.parametrize("tree_x", [15, 24], ids=["mid-span", "beside a pole"])
def test_a_tree_top_labelled_tower_neither_holds_nor_cuts_a_short_span(new_scene, tree_x):
    scene = new_scene().ground(high=(50, 30)).poles((0, 30))
    for y, z in ((-0.7, 10), (0, 10.8), (0.7, 10)):
        scene.wire((0, y, z), (30, y, z), 400.0, per_metre=4.0)
    scene.tree(tree_x, 0, 6.5)
    scene.add(np.linspace((tree_x, 0, 6.5), (tree_x, 0, 8), 8), Label.TOWER)
    lines = find_lines(*scene.points)
    assert counts(lines) == [3]
    assert sorted(tower.position[0] for tower in lines.towers) == pytest.approx([0, 30], abs=0.1)


def test_wires_are_named_from_left_to_right_and_upward_in_a_column(new_scene):
    scene = new_scene().ground()
    scene.tower(0, 0), scene.tower(200, 0)
    for y, z in ((5.52, 22), (5.48, 19), (-5.48, 22), (-5.52, 19)):
        scene.wire((0, y, z), (200, y, z))
    (span,) = find_lines(*scene.points).spans
    middles = np.array([conductor.curve(10.0)[10] for conductor in span.conductors])
    assert np.sign(span.offsets(middles)[1]).tolist() == [-1, -1, 1, 1]
    assert middles[:, 2] == pytest.approx([14, 17, 14, 17], abs=0.2)


def test_a_sliver_of_canopy_is_no_wire_but_a_lone_wire_over_water_is(new_scene):
    scene = new_scene()
    scene.wire((0, 0, 15), (200, 0, 15), 3000.0)
    assert counts(find_lines(*scene.points)) == [1]
    scene.ground((0, -0.1), (200, 0.1))
    assert find_lines(*scene.points).spans == ()


def test_a_real_line(data):
    cloud = read_cloud(data / "train" / "nl_line_b.laz")
    lines = find_lines(cloud.xyz, LABEL_OF_CODE[cloud.classification])
    assert (len(lines.towers), counts(lines)) == (1, [8, 8])
    assert max(conductor.residual_m for conductor in lines.conductors) < 0.15


def test_a_stub_too_short_to_show_its_sag_carries_a_pole_line_on(new_scene):
    scene = new_scene().ground(high=(112, 30)).poles((0, 50, 100))
    for x in (0, 50, 100):
        for y, z in ((-0.7, 10), (0, 10.8), (0.7, 10)):
            scene.wire((x, y, z), (x + 50, y, z), 600.0, seen=lambda share, x=x: x + 50 * share < 112)
    assert counts(find_lines(*scene.points)) == [3, 3, 3]
