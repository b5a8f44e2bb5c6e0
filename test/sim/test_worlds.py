from functools import cache

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.errors import InputError
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.missions import Slack
from uav_seg.sim.world.shapes import BOX, capsules, solids
from uav_seg.sim.world.terrain import Terrain
from uav_seg.sim.worlds import SITES, make_world


@cache
def worlds(name):
    return [make_world(name, seed) for seed in range(15)]


def outside_margins(world, points):
    nearest, to_wire = world.distances(points)
    to_tower = ShapeIndex(world.shapes[world.shapes.label == Label.TOWER]).distances(points)
    return np.minimum.reduce([nearest - 1, to_tower - 3, to_wire - 5])


@pytest.mark.parametrize("name", SITES)
def test_missions_start_and_end_in_the_clear_with_a_hazard_between(name):
    for world in worlds(name):
        ends = np.array([world.start, world.goal])
        assert 80 <= np.linalg.norm(world.goal - world.start) <= 150
        assert world.start[2] - world.goal[2] <= 15
        assert ((ends > world.bounds[0]) & (ends + np.array([0, 0, 4]) <= world.bounds[1])).all()
        assert outside_margins(world, ends[int(world.starts_on_ground) :]).min() >= 1.5 - 1e-9
        if world.starts_on_ground:
            assert world.start[2] - world.terrain.height(world.start[:2]) == pytest.approx(0.45)
        assert (
            ShapeIndex(world.shapes).distances(np.linspace(world.start, world.start + np.array([0, 0, 4]), 30)).min()
            > 1.4
        )
        assert outside_margins(world, np.linspace(world.start, world.goal, 300)[15:]).min() < 0
        if name == "corridor":
            assert world.distances(np.linspace(*ends, 300))[1].min() < 2.5
        if name == "city":
            np.testing.assert_allclose(np.diff(world.bounds, axis=0), 100)


def test_about_a_third_start_on_the_ground_and_a_third_descend():
    everything = [world for name in SITES for world in worlds(name)]
    assert 0.2 < np.mean([world.starts_on_ground for world in everything]) < 0.47
    assert 0.2 < np.mean([world.start[2] - world.goal[2] >= 3 for world in everything]) < 0.47


def test_a_forest_cannot_be_flown_over():
    for world in worlds("forest"):
        assert (world.shapes.within(world.bounds[:, :2]).boxes[:, 1, 2] > world.bounds[1, 2] - 1).sum() > 20


@pytest.mark.parametrize("name", SITES)
def test_movers_keep_to_the_ground_at_their_speed_and_away_from_the_ends(name):
    assert all(world.movers for world in worlds(name))
    for world in worlds(name):
        for mover in world.movers:
            feet = mover.positions(np.arange(0, 120, 0.1))
            np.testing.assert_allclose(feet[:, 2], world.terrain.height(feet[:, :2]))
            assert np.median(np.linalg.norm(np.diff(feet[:, :2], axis=0), axis=1)) == pytest.approx(
                mover.speed_m_s / 10
            )
            for end in (world.start, world.goal):
                assert mover.index.distances(np.append(end[:2], 0) - feet * (1, 1, 0)).min() >= 6


def test_the_seed_decides_the_world():
    again = make_world("Corridor", 3)
    np.testing.assert_array_equal(again.shapes.table, worlds("corridor")[3].shapes.table)
    np.testing.assert_array_equal(again.goal, worlds("corridor")[3].goal)
    assert len({len(world.shapes) for world in worlds("corridor")}) == 15


def test_some_crowns_touch_wires():
    def touches(world):
        crowns = ShapeIndex(world.shapes[world.shapes.label == Label.VEGETATION])
        return crowns.distances(world.shapes[world.shapes.fine == Fine.CONDUCTOR].a, 1.0).min() < 0.1

    assert any(map(touches, worlds("corridor")))


@pytest.mark.parametrize(
    ("barrier", "passable"),
    [
        (solids(BOX, (0, 0, 0), (0.01, 30, 30), Fine.WALL), False),
        (solids(BOX, (0, 8, 0), (0.01, 20, 30), Fine.WALL), True),
        (capsules((0, -30, 5.5), (0, 30, 5.5), 0.01, Fine.CONDUCTOR), False),
        (capsules((0, -30, 5.5), (0, 30, 5.5), 0.01, Fine.WOOD), True),
    ],
)
def test_the_proof_of_a_route_respects_margins_and_bounds(barrier, passable):
    slack = Slack(Terrain(np.full(2, -40.0), 4.0, np.zeros((21, 21))), barrier)
    assert slack.connects(np.array([(-15, 0, 5), (15, 0, 5.0)]), np.array([(-20, -20, -1), (20, 20, 10.0)])) == passable


@pytest.mark.parametrize(("scenario", "seed", "cause"), [("moon", 0, "corridor, city"), ("city", -1, "seed")])
def test_bad_requests_name_their_cause(scenario, seed, cause):
    with pytest.raises(InputError, match=cause):
        make_world(scenario, seed)
