"""The standoff from unseen air, on a map whose seen part is drawn by hand."""

import numpy as np
import pytest

from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.flight.promise import promise_for
from uav_seg.flight.steering import steer
from uav_seg.flight.visibility import seen_air, seen_prefix
from uav_seg.mapping.live_map import UNKNOWN, LiveMap
from uav_seg.planning.check import first_unseen
from uav_seg.planning.polylines import arc_length, subdivide
from uav_seg.planning.space import make_space

CONFIG = Config(map=MapSettings(window_m=(64, 64, 32)))
PROMISE = promise_for(SENSORS["os1"], np.eye(3), CONFIG)
FAR = np.array([100.0, 0, 0])


def seen_between(bottom, top):
    map = LiveMap(CONFIG, SENSORS["os1"])
    map.mark_free(np.zeros(3), np.zeros(3))
    map.mark_free(np.array([-30, -30, bottom]), np.array([30, 30, top]))
    return map


def reached(map, end, set_off=FAR, stopped=FAR):
    path = np.linspace((0, 0, 0), end, 201)
    return path[seen_prefix(seen_air(map, PROMISE, 0.7, set_off, stopped), path) - 1]


@pytest.mark.parametrize(("end", "height"), [(-10, -8 + 5.0), (10, 8 - 3.0)])
def test_a_change_of_height_stops_well_short_of_unseen_air(end, height):
    assert reached(seen_between(-8, 8), (0, 0, end))[2] == pytest.approx(height, abs=0.06)


def test_level_flight_needs_the_standoff_too_but_not_where_it_sets_off():
    assert reached(seen_between(-3.5, 3.5), (20, 0, 0))[0] == 20
    assert reached(seen_between(-2, 2), (20, 0, 0))[0] == 0
    assert reached(seen_between(-2, 2), (20, 0, 0), set_off=np.zeros(3))[0] == pytest.approx(10, abs=0.11)


def test_a_drone_that_stopped_short_of_its_standoff_may_leave_but_go_no_nearer():
    map = seen_between(-8, 2)
    assert reached(map, (20, 0, -2), stopped=np.zeros(3))[0] == 20
    assert reached(map, (8, 0, 1), stopped=np.zeros(3))[2] < 0.16


@pytest.mark.parametrize(("cells", "passes"), [(1, True), (4, False)])
def test_a_hole_in_the_view_that_is_too_small_for_a_wire_is_passed(cells, passes):
    map = seen_between(-8, 8)
    x, y, z = ((np.array([10, 0, -2]) - map.field.origin) / 0.5).astype(int)
    map.state[x : x + cells, y, z] = UNKNOWN
    assert (reached(map, (20, 0, 0))[0] == 20) == passes


@pytest.mark.parametrize("seed", range(5))
def test_a_seen_prefix_passes_the_check(seed):
    rng, map = np.random.default_rng(seed), seen_between(-12, 12)
    map.state[rng.random(map.state.shape) < 0.002] = UNKNOWN
    air = seen_air(map, PROMISE, 0.7, FAR, FAR).scaled(0.0)
    for _ in range(20):
        path = np.linspace(*rng.uniform(-8, 8, (2, 3)), 100)
        seen = seen_prefix(air, path)
        assert seen <= first_unseen(path, map, 0.7) and seen >= first_unseen(path, map, 1.0) - 1


@pytest.mark.parametrize("speed", [0.0, 6.0])
def test_a_goal_straight_below_is_steered_for_at_speed_and_in_seen_air(speed):
    map = seen_between(-9, 6)
    air, route = seen_air(map, PROMISE, 0.7, FAR, FAR), np.linspace((0, 0, 0), (0, 0, -40), 81)
    space = make_space(map.field, np.array([[-99] * 3, [99] * 3]), 0.9, PROMISE.pace)
    corners, saved = steer(space, air, PROMISE.limits, route, 1, np.array([speed, 0, 0]), np.array([11.0, 24.0]))
    path = subdivide(corners, 0.25)
    assert seen_prefix(air, path) == len(path) and arc_length(path)[-1] > 11
    assert -4.01 < path[-1, 2] < -2 and saved > 10
    assert speed == 0 or corners[1, 0] > 2
