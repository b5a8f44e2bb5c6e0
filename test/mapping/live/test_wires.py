"""When a wire gets its margin, how far it runs on, and what is not one."""

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.mapping.distance_field import add_obstacles, empty_field
from uav_seg.sim.world.shapes import BOX, capsules, polylines, solids

GROUND = [(-1e3, -1e3, -1), (1e3, 1e3, 0.1)]
EVERYWHERE = np.full(3, -np.inf), np.full(3, np.inf)


def wire(*points):
    return polylines(np.array(points, float), 0.005, Fine.CONDUCTOR)


def pole(x, y, height):
    return capsules((x, y, 0), (x, y, height), 0.15, Fine.WOOD)


def hits(y, x=12.2):
    return np.column_stack([np.full(len(y), x), y, np.full(len(y), 6.2)])


def test_four_returns_in_clean_air_are_a_wire_in_the_scan_of_the_last(rig, slack_near):
    rig = rig()
    for number, hit in enumerate(hits([-3, 2, -1, 4.5]) + np.random.default_rng(0).normal(0, 0.04, (4, 3))):
        assert not rig.map.wires or number == 3
        rig.scan([GROUND], extra=hit)
    assert slack_near(rig.map, hits([-12, 0, 12])).max() < -4.5


@pytest.mark.parametrize(("sensor", "range_m"), [("mid360", 18), ("os1", 40), ("avia", 55)])
def test_a_wire_ahead_has_its_margin_from_far_off(new_pass, slack_near, sensor, range_m):
    map = new_pass(sensor, wire((0, -80, 15.6), (0, 80, 15.6))).fly((-range_m - 15, 0, 15), (-range_m, 0, 15))
    assert slack_near(map, (0, 0, 15.6)) < -4.5


@pytest.mark.parametrize("sensor", ["mid360", "os1"])
@pytest.mark.parametrize(
    ("foot", "top"), [((60, -6, 0), (60, 18, 60)), ((56, -1, 0), (72, 3, 60)), ((60, -4, 0), (60, 12, 60))]
)
def test_a_steep_guy_is_a_wire(new_pass, slack_near, sensor, foot, top):
    map = new_pass(sensor, wire(foot, top)).fly((25, 0, 15), (48, 0, 15))
    assert slack_near(map, np.linspace(foot, top, 21)[3:8]).max() < -4.5


@pytest.mark.parametrize("sensor", ["mid360", "os1", "vlp16"])
def test_a_row_of_trunks_is_not(new_pass, sensor):
    trunks = [capsules((60, y, 0), (60, y + y % 3, 25), 0.05 + y % 4 / 20, Fine.WOOD) for y in range(-20, 21, 5)]
    map = new_pass(sensor, *trunks).fly((30, 2, 12), (52, 2, 12), 10)
    assert not map.wires and map.obstacles_near(*EVERYWHERE).margin.max() < 5


@pytest.mark.parametrize("seed", range(3))
def test_a_wire_lost_from_view_under_the_track_keeps_its_margin_where_the_track_crosses(new_pass, slack, seed):
    x = np.linspace(-60, 240, 31)
    points = np.column_stack([x, (x - 90) * np.tan(np.radians(6)), 12.5 + (x - 90) ** 2 / 4000])
    flight = new_pass("mid360", wire(*points), seed=seed)
    flight.fly((20, 0, 15), (45, 0, 15))
    map = flight.fly((45, 0, 19), (80, 0, 22), 0)
    assert max(fit.at(np.array([fit.first, fit.last]))[:, 0].max() for fit in map.wires) < 75
    obstacles = map.obstacles_near(*EVERYWHERE)
    assert slack(obstacles, points[14:17]).max() < -4.7
    fresh = empty_field(map.field.origin, map.state.shape, map.field.voxel)
    add_obstacles(fresh, obstacles)
    near = np.s_[tuple(slice(low - 12, low + 12) for low in ((points[15] - map.field.origin) / 0.5).astype(int))]
    assert np.abs(fresh.depth[near].astype(int) - map.field.depth[near]).max() <= 8


def test_a_speck_far_along_a_firm_wires_line_does_not_lengthen_it(rig):
    rig, seen = rig(), hits(np.linspace(-24, -4, 24))
    rig.scan([GROUND], extra=seen, times=5)
    rig.scan([GROUND], extra=np.vstack([seen, hits([9])]))
    rig.scan([GROUND], extra=seen, times=5)
    assert [fit.last - fit.first for fit in rig.map.wires] == pytest.approx([20], abs=0.5)


def test_a_run_on_is_four_times_the_measured_length_and_widens(rig, slack_near):
    rig = rig("vlp16")
    rig.scan([GROUND], extra=hits(np.linspace(-4, 4, 12)), times=30)
    assert slack_near(rig.map, hits([-34, 34])).max() < -4.9 and slack_near(rig.map, hits([-44, 44])).min() > 0
    near, far = slack_near(rig.map, hits([6, 34], x=17.75))
    assert far < 0 < near


@pytest.mark.parametrize(
    "end", [pole(60, 10, 13), solids(BOX, (60, 10.2, 10), (10, 0.2, 10), Fine.WALL)], ids=["pole", "wall"]
)
def test_it_stops_at_a_support_or_a_wall(new_pass, slack_near, end):
    map = new_pass("os1", wire((60, -70, 12.5), (60, 10, 12.5)), end).fly((20, 0, 12), (38, 0, 12))
    assert (
        slack_near(map, (60, 8, 12.5)) < -4.5 and slack_near(map, np.linspace((60, 17, 12.5), (60, 45, 12.5))).min() > 0
    )


def test_only_a_near_look_from_the_side_refutes_it_and_that_is_remembered(rig, slack_near):
    rig, seen, beyond = rig(), hits(np.linspace(-10, 0, 14), x=30.2), hits([12, 20, 30], x=30.2)
    rig.rays = rig.rays[::3]
    rig.scan([GROUND], (0, 0, 5), seen, times=30)
    rig.scan([GROUND], (30, -14, 5), seen, times=30)  # end-on
    assert slack_near(rig.map, beyond).max() < -4.9
    rig.scan([GROUND], (20, 2, 5), seen, times=20)
    assert slack_near(rig.map, beyond).min() > 0
    rig.scan([GROUND], (0, 0, 5), seen, times=20)
    assert slack_near(rig.map, beyond).min() > 0 and slack_near(rig.map, seen).max() < -4.9
    assert not rig.map.field.depth[tuple(((beyond - rig.map.field.origin) / 0.5).astype(int).T)].any()


def test_a_fit_does_not_pass_through_a_wall(rig):
    rig, wall = rig(), [(8, -0.2, 0), (20, 0.2, 12)]
    rig.scan([GROUND, wall], (12, 8, 5), times=3)
    rig.scan([GROUND, wall], (0, 0, 5), hits(np.r_[-12:-2:0.7, 3:12:0.7]), times=8)
    ends = [fit.at(np.array([fit.first, fit.last]))[:, 1] for fit in rig.map.wires]
    assert len(ends) == 2 and all(first * last > 0 for first, last in ends)


def test_the_rings_on_a_ceiling_are_not_wires_whatever_their_label(rig):
    rig = rig("vlp16")
    rig.rays = rig.rays.reshape(48, -1, 3)[::3].reshape(-1, 3)
    for _ in range(8):
        xyz = rig.scan([GROUND, [(-40, -40, 8), (40, 40, 9)]])
        rig.map.add_labels(xyz, np.where(xyz[:, 2] > 7, Label.WIRE, Label.GROUND), np.ones(len(xyz)))
    assert rig.map.obstacles_near(*EVERYWHERE).margin.max() == 1
