from dataclasses import replace

import numpy as np
import pytest

from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.trajectory import State
from uav_seg.config import Config, Margins, PlannerSettings
from uav_seg.flight.fence import fenced
from uav_seg.sim.judge import Judge
from uav_seg.sim.known_world import known_world_length_m
from uav_seg.sim.results import Outcome
from uav_seg.sim.termination import Termination
from uav_seg.sim.world.conditions import Conditions
from uav_seg.sim.world.model import World
from uav_seg.sim.world.shapes import BOX, capsules, join, solids
from uav_seg.sim.world.structures.hazards import lone_wire
from uav_seg.sim.world.terrain import Terrain


def wire_world(start=(-10, 0, 10), landed=False):
    """A wire of 1 cm radius along y, 10 m above flat ground."""
    flat = Terrain(np.array([-40.0, -40.0]), 4.0, np.zeros((21, 21)))
    wire = capsules([(0, -40, 10)], [(0, 40, 10)], 0.01, Fine.CONDUCTOR)
    bounds = np.array([(-20.0, -10, -1), (20, 10, 25)])
    return World("wire", 0, flat, wire, np.array(start, float), np.array([10.0, 0, 10]), bounds, landed)


@pytest.mark.parametrize(("above", "collided"), [(0.0, True), (0.40, True), (0.42, False)])
def test_a_wire_between_two_poses_is_not_missed(above, collided):
    judge = Judge(wire_world(), 0.4)
    judge.watch([0.0], [(-1.37, 0, 10 + above)])
    judge.watch([0.1], [(1.5, 0, 10 + above)])
    assert judge.collided == collided
    assert judge.least_wire_distance_m == pytest.approx(max(above - 0.01, 0), abs=0.01)
    assert judge.path_length_m == pytest.approx(2.87)


def test_resting_and_taking_off_are_no_collision_but_coming_down_elsewhere_is():
    judge = Judge(wire_world((-10, 0, 0.2), landed=True), 0.4)
    judge.watch([0, 1, 2], [(-10, 0, 0.2), (-10, 0, 0.2), (-10, 0, 3)])
    assert not judge.collided
    assert judge.least_distance_m > 2
    judge.watch([3], [(-9, 0, 0.3)])
    assert judge.collided
    assert judge.least_distance_m == pytest.approx(0.3)


def span(x):
    return lone_wire(np.array([(x, -40, 12.0), (x, 40, 12.0)]), 0.02, 2.0)


@pytest.mark.parametrize(("count", "at", "broken"), [(5, 0.0, True), (4, 0.0, False), (5, 0.1, False)])
def test_a_wire_has_returned_a_second_after_its_fifth_return_from_anywhere_along_it(count, at, broken):
    judge = Judge(replace(wire_world(), shapes=join([span(0), span(30)])), 0.4)
    judge.watch([0.0], [(-10, 0, 13)])
    judge.count_returns(0.0, np.full(9, len(span(0))))
    judge.count_returns(at, np.arange(count))
    judge.watch([1.0], [(-10, 0, 13)])
    judge.watch([1.1], [(10, 0, 13)])
    assert judge.least_wire_distance_m == pytest.approx(2.99, abs=0.01)
    assert judge.approaches["wire"].least_returned_m == pytest.approx(2.99 if broken else 20.2, abs=0.05)
    assert list(judge.broken_margins(0.3)) == ["wire"] * broken


@pytest.mark.parametrize(
    ("fine", "kind", "margins", "margin_m"),
    [
        (Fine.LATTICE, "tower", Margins(), 3),
        (Fine.V_INSULATOR, "wire", Margins(wire_m=7), 7),
        (Fine.WALL, "building", Margins(building_m=2), 2),
        (Fine.FOLIAGE, "vegetation", Margins(), 1),
        (Fine.VEHICLE, "other", Margins(clearance_m=1.5), 1.5),
    ],
)
def test_every_configured_margin_is_judged_with_the_tolerance(fine, kind, margins, margin_m):
    judge = Judge(replace(wire_world(), shapes=solids(BOX, (1, 0, 10), (1, 1, 1), fine)), 0.4, margins)
    judge.count_returns(-1.0, np.zeros(5, int))
    judge.watch([0, 1], [(-10, 0, 10), (0.29 - margin_m, 0, 10)])
    assert judge.broken_margins(0.3) == {}
    judge.watch([2], [(0.31 - margin_m, 0, 10)])
    assert judge.broken_margins(0.3) == {kind: pytest.approx(margin_m - 0.31)}


def test_a_margin_that_the_drone_starts_in_counts_once_it_has_left():
    judge = Judge(wire_world((-2, 0, 10)), 0.4)
    judge.count_returns(-1.0, np.zeros(5, int))
    judge.watch([0, 1], [(-2, 0, 10), (-6, 0, 10)])
    assert (judge.least_wire_distance_m, judge.broken_margins(0.3)) == (pytest.approx(1.99), {})
    judge.watch([2], [(-4, 0, 10)])
    assert judge.broken_margins(0.3) == {"wire": pytest.approx(3.99)}


def test_a_take_off_breaks_no_margin_but_flying_low_does():
    judge = Judge(wire_world((-10, 0, 0.45), landed=True), 0.4)
    judge.watch([0, 1], [(-10, 0, 0.45), (-10, 0, 3)])
    assert judge.broken_margins(0.3) == {}
    judge.watch([2], [(-20, 0, 0.6)])
    assert judge.broken_margins(0.3) == {"ground": pytest.approx(0.6)}


def test_the_judge_follows_a_swaying_wire():
    judge = Judge(replace(wire_world(), shapes=span(0), conditions=Conditions(sway_m=0.4)), 0.4)
    for time in np.arange(0, 3, 0.1):
        judge.watch([time], [(-3, 0, 10)])
    assert judge.least_wire_distance_m == pytest.approx(2.59, abs=0.01)


def first_outcome(position_at, speed=1.0):
    progress = Termination(np.zeros(3))
    for time in np.arange(0, 700, 0.5):
        state = State(np.array(position_at(time), float), np.array([speed, 0, 0]), np.zeros(3), 0.0)
        if outcome := progress.outcome(time, state):
            return outcome, time
    return None, None


def test_a_flight_ends_at_rest_on_its_goal_or_when_it_gets_nowhere():
    assert first_outcome(lambda t: (0.5, 0, 0), speed=0.0) == (Outcome.REACHED, 0.0)
    assert first_outcome(lambda t: (1.5, 0, 0), speed=0.0) == (Outcome.STALLED, 30.5)
    assert first_outcome(lambda t: (20 * np.cos(t), 20 * np.sin(t), 0)) == (Outcome.STALLED, 120.5)
    assert first_outcome(lambda t: (10 * np.cos(t), 10 * np.sin(t), 80 - 0.1 * t)) == (None, None)  # a slow spiral down


def test_a_long_detour_may_finish_but_a_runaway_is_ended():
    def out_and_back(t):
        return np.interp(t, [0, 180, 385], [25, 205, 0]), 0, 0

    assert first_outcome(out_and_back, speed=0.0) == (Outcome.REACHED, 384.5)
    assert first_outcome(lambda t: (10 + 5 * t, 0, 0)) == (Outcome.STALLED, 600.5)


def test_a_fence_of_the_users_own_wins_over_the_worlds():
    own = Config(planner=PlannerSettings(bounds=(0, 0, 0, 1, 1, 1)))
    assert fenced(own, wire_world().bounds) == own
    assert fenced(Config(), wire_world().bounds).planner.bounds == (-20, -10, -1, 20, 10, 25)


def test_the_known_world_plan_is_close_to_the_shortest_way_round_the_wires_margin():
    world = wire_world()
    shortest = 2 * np.sqrt(10**2 - 5**2) + 5 * np.pi / 3
    assert shortest < known_world_length_m(world, fenced(Config(), world.bounds)) < 1.1 * shortest
