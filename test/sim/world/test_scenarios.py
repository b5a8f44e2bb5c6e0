from pathlib import Path

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.errors import InputError
from uav_seg.sim.world.missions import Slack
from uav_seg.sim.worlds import make_world

EXAMPLES = sorted((Path(__file__).parents[3] / "config" / "scenarios").glob("*.yaml"))
ENDS = "start: [0, 0, 5]\ngoal: [90, 0, 5]\n"


def world_of(tmp_path, text, seed=0):
    (tmp_path / "site.yaml").write_text(text)
    return make_world(tmp_path / "site.yaml", seed)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_can_be_flown(path):
    for seed in range(3):
        world = make_world(str(path), seed)
        slack = Slack(world.terrain, world.shapes)
        ends = np.array([world.start + np.array([0, 0, 4 * world.starts_on_ground]), world.goal])
        assert slack(ends).min() >= 1.5
        assert slack.connects(ends, world.bounds)


def test_a_file_gets_what_it_asks_for(tmp_path):
    world = world_of(
        tmp_path,
        "start: [0, 0, 0]\ngoal: [90, 0, 7]\nceiling_m: 30\nfence: [[100, -20], [-10, 20]]\n"
        "lines: [{route: [[45, -100], [45, 100]], family: cup, bundle: 4, wire_radius_m: 0.02, v_strings: true,"
        " strain_share: 0}]\n"
        "buildings: [{at: [20, 10], use: shed, size_m: [6, 4, 3], roof: gable}]\n"
        "movers: [{ends: [[0, 15], [50, 15]], speed_m_s: 5}]\n",
    )
    assert world.starts_on_ground
    np.testing.assert_allclose([world.start, world.goal], [(0, 0, 0.45), (90, 0, 7)])
    np.testing.assert_allclose(world.bounds, [(-10, -20, -1), (100, 20, 30)])
    assert (world.shapes[world.shapes.fine == Fine.CONDUCTOR].radius == 0.02).all()
    assert {Fine.SPACER, Fine.V_INSULATOR} <= set(world.shapes.fine)
    assert world.distances([(24, 10, 1.5)])[0] == pytest.approx(1.0)
    assert (world.shapes.within([(18, 9), (22, 11)]).label == Label.BUILDING).any()
    assert world.movers[0].speed_m_s == 5


def test_wires_and_walls_are_where_the_file_puts_them(tmp_path):
    world = world_of(
        tmp_path,
        ENDS + "wires: [{ends: [[20, -50, 30], [20, 50, 30]], sag_m: 3, diameter_m: 0.04}]\n"
        "walls: [{ends: [[60, -9], [60, 9]], base_m: 10, height_m: 12, thickness_m: 2}]\n",
    )
    to_anything, to_wire = world.distances([(20, 0, 25), (20, 52, 20), (60, 0, 8), (63, 0, 11), (60, 0, 14)])
    assert to_wire[0] == pytest.approx(1.98, abs=0.01)
    np.testing.assert_allclose(to_anything[1:], [1.85, 2, 2, 2])


def test_bare_ground_is_a_world(tmp_path):
    assert np.array(world_of(tmp_path, ENDS).distances([(3, 4, 5)])).tolist() == [[5], [np.inf]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("goal: [1, 2, 3]", "'start' is missing"),
        ("start: [0, 0, 5,5]\ngoal: [6, 0, 5]", "'start' has too many values: the most is 3"),
        (ENDS + "tress: []", "nearest valid one is 'trees'"),
        (ENDS + "lines: [{route: [[0, 9], [0, 9]]}]", "20 to 1000 m"),
        (ENDS + "lines: [{route: [[0, 9], [90, 9]], family: eiffel}]", "cat_head"),
        (ENDS + "movers: [{ends: [[1, 1], [1, 1]]}]", "1 m apart"),
        (ENDS + "trees: [{at: [.nan, 0]}]", "trees.0.at"),
        (ENDS + "trees: [{at: [650000, 0]}]", "2000"),
        (ENDS + "woods: [{area: [[-2000, -2000], [2000, 2000]]}]", "limit is 10,000"),
        (ENDS + "buildings: [{at: [0, 0], size_m: [9, 9, 9]}]", "start is inside"),
        (ENDS + "fence: [[-5, -5], [50, 5]]", "goal is outside"),
        (ENDS + "wires: [{ends: [[9, 0, 0], [9, 0, 30]], sag_m: 1}]", "eighth of its span"),
        (ENDS + "wires: [{ends: [[9, 0, 3], [9, 0, 3]]}]", "1 m apart"),
        (ENDS + "walls: [{ends: [[9, 0], [9, 9]], height_m: 3, base_m: 4}]", "under its height_m"),
        (ENDS + "cranes: [{at: [9, 0], meets: [9, 0, 5]}]", "5 to 80 m"),
        (ENDS + "drones: [{trigger: [9, 0], speed_m_s: 30}]", "drones.0.speed_m_s"),
        (ENDS + "conditions: {odometry_delay_s: 1}", "odometry_delay_s"),
    ],
)
def test_a_wrong_file_is_refused_in_one_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        world_of(tmp_path, text)
    assert "\n" not in str(caught.value)
