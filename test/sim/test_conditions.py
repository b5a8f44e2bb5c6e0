from dataclasses import replace

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.sensors import SENSORS
from uav_seg.sim.drone import SimulatedDrone
from uav_seg.sim.harsh import harshen
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.world.conditions import Conditions
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.worlds import make_world

ENDS = "start: [0, 0, 15]\ngoal: [100, 0, 15]\n"
SPAN = "wires: [{ends: [[10, -40, 18], [10, 40, 18]], sag_m: 2, poles: false%s}]\n"


@pytest.fixture
def world_of(tmp_path):
    def read(text):
        (tmp_path / "site.yaml").write_text(ENDS + text)
        return make_world(tmp_path / "site.yaml", 0)

    return read


def sweeps(world, sensor="mid360", count=20, at=(0, 0, 15)):
    lidar, poses = Lidar(sensor, 0, world.conditions), np.eye(4)[None]
    poses[0, :3, 3] = at
    return [lidar.sweep(world, 0.1 * n, poses) for n in range(count)]


def returns(found, fine):
    return np.concatenate([sweep.xyz[sweep.fine == fine] for sweep in found])


def test_harsh_conditions_are_drawn_by_seed_unless_the_file_states_them(world_of):
    world = world_of("conditions: {sensor_strength: 1, wind_m_s: 0}")
    drawn = [harshen(replace(world, conditions=Conditions()), seed).conditions for seed in range(300)]
    ranges = {"dust_per_scan": (1, 10), "sensor_strength": (0.75, 1), "wire_reflectance": (0.05, 0.2)}
    for name, ends in (ranges | {"sway_m": (0.1, 0.5), "odometry_delay_s": (0.02, 0.06)}).items():
        values = [getattr(conditions, name) for conditions in drawn]
        assert (min(values), max(values)) == pytest.approx(ends, rel=0.06)
    assert np.median([conditions.dust_per_scan for conditions in drawn]) < 2
    assert harshen(world, 7).conditions == replace(drawn[7], sensor_strength=1, wind_m_s=0)
    assert make_world("city", 0).conditions == Conditions()


def test_a_weak_sensor_sees_less_far_and_still_claims_its_preset(world_of):
    wall = "walls: [{ends: [[30, -200], [30, 200]], height_m: 100}]\n"
    full, weak = (world_of(wall + f"conditions: {{sensor_strength: {share}}}") for share in (0.8, 0.6))
    furthest = [np.linalg.norm(returns(sweeps(world, count=5), Fine.WALL), axis=1).mean() for world in (full, weak)]
    assert furthest[1] < 0.95 * furthest[0]
    assert Lidar("mid360", 0, weak.conditions).sensor == SENSORS["mid360"]


def test_a_wire_keeps_its_own_reflectance_and_otherwise_takes_the_worlds(world_of):
    def count(own, usual):
        world = world_of(SPAN % own + f"conditions: {{wire_reflectance: {usual}, sway_m: 0.1}}")
        return len(returns(sweeps(world), Fine.CONDUCTOR))

    assert count(", reflectance: 0.05", 0.2) == count("", 0.05) < 0.6 * count("", 0.2)
    assert count("", 0) == 0


def test_dust_comes_at_its_rate_within_15_m(world_of):
    dust = returns(sweeps(world_of("conditions: {dust_per_scan: 10}"), count=40), Fine.STRAY)
    assert len(dust) == pytest.approx(400, rel=0.15)
    assert 14 < np.linalg.norm(dust, axis=1).max() < 15.1


def test_a_placed_false_return_is_given_once_and_only_in_view(world_of):
    world = world_of("conditions: {dust_per_scan: 0}\nfalse_returns: [{at: [8, 0, 14], within_m: 10}]")
    np.testing.assert_allclose(returns(sweeps(world, "vlp16", 3), Fine.STRAY), [(8, 0, -1)])
    for too_far_or_steep in ((-3, 0, 15), (6, 0, 15)):
        assert not len(returns(sweeps(world, "vlp16", 1, too_far_or_steep), Fine.STRAY))


def test_water_gives_no_return_and_is_solid(world_of):
    world = world_of("water: [{area: [[-20, -20], [20, 20]]}]")
    ground = returns(sweeps(world, "os1", 1, (0, 0, 3)), Fine.GROUND)
    assert 19.9 < np.abs(ground[:, :2]).max(axis=1).min() < 22
    assert world.distances([(0, 0, 3)])[0] == pytest.approx(2.95)


def test_a_wire_sways_most_at_mid_span_and_returns_from_where_it_is(world_of):
    world = world_of(SPAN % "" + "conditions: {sway_m: 0.4}")
    swings = np.array([world.sway.at(time).a for time in np.arange(0, 3, 0.02)]) - world.shapes.a
    assert np.abs(swings[..., 0]).max() == pytest.approx(0.4, abs=0.005)
    assert not swings[:, 0].any()
    assert not swings[..., 1:].any()
    found = sweeps(world, "os1", 8)[-1:]
    seen = returns(found, Fine.CONDUCTOR) + np.array([0, 0, 15])
    assert np.median(ShapeIndex(world.sway.at(0.75)).distances(seen)) < 0.04
    assert np.median(ShapeIndex(world.shapes).distances(seen)) > 0.25
    assert found[0].struck.size == len(seen)


def test_spacers_sway_with_their_bundle(world_of):
    world = world_of("lines: [{route: [[50, -120], [50, 120]], family: cup, bundle: 4}]\nconditions: {sway_m: 0.5}")
    wires = world.sway.at(1.0)
    assert ShapeIndex(wires[wires.fine == Fine.CONDUCTOR]).distances(wires[wires.fine == Fine.SPACER].b).max() < 0.02


def test_each_span_of_a_wire_is_one_part_and_so_is_each_tower(world_of):
    line = "{route: [[50, -220], [50, 0], [50, 220]], family: %s, bundle: 2, strain_share: 0}"
    for family in ("cup", "portal", "h_frame", "guyed"):
        world = world_of(f"lines: [{line % family}]")
        assert len(set(world.parts[world.shapes.label == Label.TOWER])) == 3
        assert len(set(world.parts[world.shapes.fine == Fine.CONDUCTOR])) == 2 * 3 * 2


def test_odometry_comes_late_and_the_mount_is_pitched_down(world_of):
    drone = SimulatedDrone(world_of("conditions: {odometry_delay_s: 0.04, mount_pitch_deg: 30}"), "avia", 0)
    frame = drone.step()
    assert drone.heard.poses.newest == pytest.approx(0.06)
    late = frame.odometry[2]
    np.testing.assert_allclose(drone.heard.state(0.1).position, late.position + 0.04 * late.velocity)
    np.testing.assert_allclose(drone.mount[:3, 0], [np.sqrt(0.75), 0, -0.5])


def test_the_wind_is_as_strong_as_the_file_says(world_of):
    def lean_deg(wind):
        drone = SimulatedDrone(world_of(f"conditions: {{wind_m_s: {wind}}}"), "vlp16", 0)
        attitudes = [drone.vehicle.advance(0.02 * n) or drone.vehicle.truth.quaternion for n in range(1, 2000)]
        return np.degrees(2 * np.hypot(*np.mean(attitudes, axis=0)[:2]))

    assert lean_deg(0) < 2
    assert lean_deg(10) == pytest.approx(np.degrees(np.arctan(2.7 / 9.81)), abs=2.5)
