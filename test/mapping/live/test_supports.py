"""Poles and towers with no labels."""

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.worlds import make_world

SCENE = """
start: [0, -30, 12]
goal: [0, 30, 12]
lines: [{%s route: %s}]
trees: [{at: [45, -14], species: conifer, height_m: 22}, {at: [56, -22], height_m: 18}]
buildings: [{at: [40, 22], size_m: [12, 10, 20]}]
"""


@pytest.fixture
def approach(new_pass, tmp_path):
    def approach(sensor, family, seed, route):
        (tmp_path / "line.yaml").write_text(SCENE % (family, route))
        flight = new_pass(sensor, window_m=(128, 128, 96))
        flight.world = world = make_world(tmp_path / "line.yaml", seed)
        towers = world.shapes[world.shapes.label == Label.TOWER]
        height = 0.6 * towers.boxes[:, 1, 2].max()
        return flight.fly((15, 0, height), (46, 0, height)), world, ShapeIndex(towers), height

    return approach


@pytest.mark.parametrize("sensor", ["os1", "mid360"])
@pytest.mark.parametrize(("family", "seed"), [("family: pole,", 0), ("", 1), ("", 2)], ids=["pole", "tower", "another"])
def test_a_support_has_the_towers_margin_and_trees_and_houses_do_not(approach, sensor, family, seed):
    map, _, towers, height = approach(sensor, family, seed, [[60, -150], [60, 8], [60, 150]])
    xyz, labels = map.to_keep()
    distance, is_level = towers.distances(xyz), np.abs(xyz[:, 2] - height) < 3
    assert np.isin(labels[(distance < 0.4) & is_level], (Label.TOWER, Label.WIRE)).mean() > 0.9
    assert np.count_nonzero(labels[distance > 6] == Label.TOWER) < 0.05 * np.count_nonzero(distance > 6)


@pytest.mark.parametrize("sensor", ["os1", "mid360"])
@pytest.mark.parametrize(
    ("family", "seed", "beyond"), [("family: pole,", 0, []), ("", 1, [[200, 60]]), ("", 2, [[200, 60]]), ("", 3, [])]
)
def test_no_wire_runs_on_past_a_dead_end_or_an_angle(approach, sensor, family, seed, beyond):
    map, world, towers, height = approach(sensor, family, seed, [[60, -150], [60, 8], *beyond])
    boxes = map.obstacles_near(np.array([0, 20, 0]), np.array([100, 100, 100]))
    middles = ((boxes.low + boxes.high) / 2)[boxes.margin == 5]
    middles = middles[np.abs(middles[:, 2] - height) < 4]  # higher arms are out of view, and so cannot end a wire
    assert np.count_nonzero((world.distances(middles)[1] > 5) & (towers.distances(middles) > 5)) < 10  # a brace
