"""Whole flights in the simulator's harsh conditions, one for each way in which a flight has gone wrong."""

import pytest

from uav_seg.sim.flight import Flight, Labels, Setup
from uav_seg.sim.results import Outcome


def fly(trial, sensor="mid360", seed=1, may_break=()):
    result = Flight(Setup(trial, sensor, labels=Labels.DEAD), seed).run()
    assert result.outcome is Outcome.REACHED, result.last_reason
    assert set(result.broken_margins) <= set(may_break) and not result.follower_refusals
    return result


@pytest.mark.parametrize("trial", ["shallow_wire", "descent_by_line", "guy", "line_crossing"])
def test_the_whole_margin_is_kept_from_a_wire_that_leaves_the_view(trial):
    assert fly(trial).least_wire_distance_m > 4.7


def test_a_black_cable_is_braked_for_in_time():
    """It is seen too late for the whole margin, so the drone promises 3 m."""
    assert fly("black_cable", may_break=["wire"]).least_wire_distance_m > 3


@pytest.mark.parametrize(("trial", "seed"), [("drone", 1), ("drone", 300), ("jib", 1)])
def test_what_moves_on_a_collision_course_is_dodged(trial, seed):
    """With seed 300 it comes head-on, and its trail is first taken for a wire that runs on through the drone."""
    assert fly(trial, seed=seed).least_mover_distance_m > 1


@pytest.mark.parametrize(("trial", "sensor"), [("dust", "mid360"), ("false_return", "vlp16")])
def test_false_returns_cause_no_detour(trial, sensor):
    assert fly(trial, sensor).path_length_m < 106


@pytest.mark.parametrize(
    ("trial", "sensor", "seconds"), [("down", "mid360", 55), ("up", "mid360", 25), ("open", "os1", 16)]
)
def test_simulated_time_to_the_goal(trial, sensor, seconds):
    assert fly(trial, sensor).duration_s < seconds


@pytest.mark.parametrize("trial", ["wall", "dead_end"])
def test_a_trap_that_is_larger_than_the_map_is_left(trial):
    assert fly(trial).path_length_m < 700


def test_a_goal_given_in_a_hover_does_not_begin_with_a_blind_climb():
    assert fly("hover_start").least_distance_m > 1.5


@pytest.mark.parametrize("seed", [50_006, 50_008])
def test_a_lake_is_not_entered_though_late_poses_put_some_of_its_shore_too_low(seed):
    assert fly("water", seed=seed).least_distance_m > 0.9


def test_a_tower_keeps_its_margin_with_no_labels():
    assert fly("tower").least_tower_distance_m > 2.7
