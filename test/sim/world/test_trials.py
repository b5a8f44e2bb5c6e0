import math

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.sim.drone import SimulatedDrone
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.missions import Slack
from uav_seg.sim.world.trials import TRIALS
from uav_seg.sim.worlds import make_world


def straight_way(world):
    return np.linspace(world.start, world.goal, 1000)


def cruise(world, speed, half_view_rad=math.pi):
    """The distances to the mover of a drone that flies straight on, and their times."""
    (mover,), velocity, times = world.movers, np.array([speed, 0, 0.0]), np.arange(0, 100 / speed, 0.01)
    places = world.start + times[:, None] * velocity
    for time, place in zip(times[::10], places[::10], strict=True):
        mover.notice(time, place, velocity, half_view_rad)
    return mover.distances(places, times), times


@pytest.mark.parametrize("name", TRIALS)
def test_a_trial_repeats_by_seed_and_states_its_conditions(name):
    world, again = make_world(name, 3), make_world(name, 3)
    np.testing.assert_array_equal(world.shapes.table, again.shapes.table)
    np.testing.assert_array_equal(world.goal, again.goal)
    conditions = world.conditions
    assert (conditions.wind_m_s, conditions.sensor_strength, conditions.wire_reflectance) == (3, 1, 0.2)
    assert conditions.dust_per_scan == (10 if name == "dust" else 1)
    assert world.states_bounds == (name in ("wall", "dead_end"))


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("shallow_wire", 1.9, 3.1),
        ("descent_by_line", 3.9, 7),
        ("guy", 0, 1.1),
        ("black_cable", 0.25, 0.95),
        ("line_crossing", 0, 2.5),
    ],
)
def test_the_straight_way_passes_the_wire_as_near_as_the_trial_means(name, least, most):
    found = [world.distances(straight_way(world))[1].min() for world in (make_world(name, seed) for seed in range(8))]
    assert least <= min(found) < max(found) <= most


def test_the_straight_way_breaks_the_towers_margin_and_no_wires():
    for world in (make_world("tower", seed) for seed in range(8)):
        assert ShapeIndex(world.shapes[world.shapes.label == Label.TOWER]).distances(straight_way(world)).min() < 2.7
        assert world.distances(straight_way(world))[1].min() > 10


@pytest.mark.parametrize(("name", "longest_m"), [("wall", 254), ("dead_end", 180)])
def test_walls_can_be_flown_round_but_not_over(name, longest_m):
    world = make_world(name, 0)
    assert 2 * world.shapes.b[:, 0].max() == pytest.approx(longest_m)
    assert world.distances(straight_way(world))[0].min() == 0
    assert world.shapes.boxes[:, 1, 2].min() > world.bounds[1, 2]
    assert Slack(world.terrain, world.shapes).connects(np.array([world.start, world.goal]), world.bounds)


def test_what_hangs_over_the_hover_gives_no_return():
    for seed in range(3):
        drone = SimulatedDrone(make_world("hover_start", seed), "mid360", seed)
        assert drone.world.distances(drone.world.start)[0] == pytest.approx(2, abs=0.1)
        assert not any(drone.step().sweep.struck.size for _ in range(5))


@pytest.mark.parametrize("name", ["drone", "jib"])
@pytest.mark.parametrize("speed", [2.0, 5.0, 8.0])
def test_a_mover_meets_a_drone_of_any_speed_3_to_4_s_after_it_sets_out(name, speed):
    for world in (make_world(name, seed) for seed in range(12)):
        assert world.distances(straight_way(world))[0].min() > 4
        distances, times = cruise(world, speed)
        assert distances.min() == 0
        assert 2.9 < times[distances == 0].mean() - world.movers[0].launched_at < 4.1


def test_drones_come_head_on_obliquely_and_across_and_within_the_view():
    approaches = set()
    for seed in range(20):
        world, narrow = make_world("drone", seed), make_world("drone", seed)
        cruise(world, 8.0)
        x, y, _ = velocity = world.movers[0].velocity
        assert 6 <= np.linalg.norm(velocity) <= 10
        approaches.add(round(abs(math.degrees(math.atan2(y, -x))) / 45))
        assert cruise(narrow, 4.0, math.radians(35))[0].min() == 0
        x, y, _ = narrow.movers[0].velocity
        assert abs(math.degrees(math.atan2(y, 4 - x))) < 35
    assert approaches == {0, 1, 2}


@pytest.mark.parametrize("name", ["drone", "jib"])
def test_a_mover_is_seen_where_it_is_judged(name):
    world = make_world(name, 1)
    cruise(world, 6.0)
    time, points = world.movers[0].launched_at + 2, np.random.default_rng(0).uniform(0, 60, (30, 3))
    seen = ShapeIndex(world.movers[0].shapes_at(time)).distances(points)
    np.testing.assert_allclose(world.movers[0].distances(points, time), seen)


def test_a_flight_launches_only_its_own_movers():
    world = make_world("drone", 0)
    cruise(SimulatedDrone(world, "os1", 0).world, 8.0)
    assert world.movers[0].launched_at == math.inf
