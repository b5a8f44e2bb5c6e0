from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import LABEL_OF_FINE, Fine
from uav_seg.cloud.sensors import SENSORS
from uav_seg.errors import InputError
from uav_seg.sim.drivers import driver_points
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.rays.patterns import PATTERNS
from uav_seg.sim.world.model import World
from uav_seg.sim.world.shapes import BOX, capsules, join, solids, vectors
from uav_seg.sim.world.terrain import Terrain
from uav_seg.sim.worlds import make_world

STILL = np.eye(4)[None]


def in_space(shapes):
    abyss = Terrain(np.zeros(2), 4.0, np.full((2, 2), -1000.0))
    return World("space", 0, abyss, shapes, np.zeros(3), np.zeros(3), np.zeros((2, 3)))


def wall(x):
    return in_space(solids(BOX, (x + 1, 0, 0), (1, 50, 50), Fine.WALL))


@pytest.mark.parametrize("preset", SENSORS)
def test_points_from_a_moving_sensor_lie_on_the_world_at_their_own_times(preset):
    world, lidar = make_world("city", 0), Lidar(preset, 0)
    yaw = np.arctan2(*(world.goal - world.start)[1::-1])
    turning = Slerp([0, 0.1], Rotation.from_euler("ZY", [(yaw, 0.1), (yaw + 0.15, 0.2)]))
    times, velocity, place = np.linspace(0, 0.1, 6), np.array([6.0, -4.0, 1.0]), world.start + np.array([0, 0, 3])
    poses = np.tile(np.eye(4), (6, 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = turning(times).as_matrix(), place + np.outer(times, velocity)
    sweep = lidar.sweep(world, 2.0, poses)

    np.testing.assert_array_equal(np.isnan(sweep.xyz).all(axis=1), sweep.labels == Label.UNLABELLED)
    np.testing.assert_array_equal(sweep.labels, LABEL_OF_FINE[sweep.fine])
    real = np.flatnonzero(sweep.fine > Fine.STRAY)[::7]
    xyz = turning(sweep.time[real]).apply(sweep.xyz[real]) + place + np.outer(sweep.time[real], velocity)
    distances = world.distances(xyz, 2.05)[0]
    assert len(real) > 200
    assert np.quantile(distances, 0.95) < 0.08
    assert distances.max() < 0.6


@pytest.mark.parametrize(
    ("preset", "rate"),
    [("os1", 655_360), ("mid360", 200_000), ("avia", 240_000), ("vlp16", 289_280), ("xt32", 640_000)],
)
def test_a_pattern_has_its_rate_and_covers_the_stated_field_of_view(preset, rate):
    sensor, pattern = SENSORS[preset], PATTERNS[preset]
    sweeps = [pattern.directions(0.1 * n) for n in range(5)]
    assert 10 * len(sweeps[0]) == rate
    assert np.allclose(sweeps[0], sweeps[1], atol=1e-5) == pattern.repeats
    x, y, z = np.concatenate(sweeps).T
    azimuth, elevation = np.degrees(np.arctan2(y, x)), np.degrees(np.arcsin(z))
    view = np.array([-1, 1]) * sensor.azimuth_span_deg / 2, (sensor.min_elevation_deg, sensor.max_elevation_deg)
    assert np.histogram2d(azimuth, elevation, 14, view)[0].min() > 0
    extent = [-38.6, 38.6] if preset == "avia" else view[1]
    np.testing.assert_allclose([elevation.min(), elevation.max()], extent, atol=0.3)


@pytest.mark.parametrize("preset", SENSORS)
def test_range_noise_dropout_and_blind_zone(preset):
    lidar = Lidar(preset, 0)
    sweep, directions = lidar.sweep(wall(5.0), 0.0, STILL), lidar.pattern.directions(0.0)
    facing = (directions[:, 0] > 0.7) & (sweep.fine != Fine.STRAY)
    errors = np.linalg.norm(sweep.xyz[facing], axis=1) - 5 / directions[facing, 0]
    assert np.nanstd(errors) == pytest.approx(lidar.pattern.range_noise_m, rel=0.1)
    assert 0.001 < np.isnan(errors).mean() < 0.02
    assert np.isnan(lidar.sweep(wall(0.5 * lidar.sensor.min_range_m), 0.0, STILL).xyz[facing]).all()


def test_open_sky_returns_only_a_few_strays():
    lidar = Lidar("os1", 0)
    fine = np.concatenate([lidar.sweep(in_space(join([])), 0.0, STILL).fine for _ in range(20)])
    assert set(fine) == {Fine.NONE, Fine.STRAY}
    assert 10 < (fine == Fine.STRAY).sum() < 50


@pytest.mark.parametrize("preset", SENSORS)
def test_wires_return_less_with_range_and_still_do_at_the_wire_range(preset):
    lidar, counts = Lidar(preset, 0), []
    for x in lidar.sensor.wire_range_m * np.array([0.5, 1.0, 4.5]):
        heights = np.linspace(0, 0.15, 9) * x
        world = in_space(capsules(vectors(x, -2.5, heights), vectors(x, 2.5, heights + 0.4), 0.005, Fine.CONDUCTOR))
        counts.append(sum((lidar.sweep(world, n / 10, STILL).labels == Label.WIRE).sum() for n in range(5)) / 9)
    assert counts[0] > 1.5 * counts[1]
    assert counts[1] > 2
    assert counts[2] < 0.1


def test_a_mover_is_seen_where_it_is_at_the_time():
    world = make_world("city", 0)
    world, poses = replace(world, shapes=join([]), movers=world.movers[:1]), STILL.copy()
    poses[0, :3, 3] = world.movers[0].positions(3.05) + np.array([7.0, 7.0, 2.0])
    sweep = Lidar("os1", 0).sweep(world, 3.0, poses)
    centre = sweep.xyz[sweep.fine == Fine.VEHICLE].mean(axis=0)
    np.testing.assert_allclose(centre[:2], -7, atol=2.5)


def test_a_seed_repeats_and_bad_input_is_refused():
    first, second, other = (Lidar("avia", seed).sweep(wall(9.0), 1.0, STILL).xyz for seed in (4, 4, 5))
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, other, equal_nan=True)
    with pytest.raises(InputError, match="os1, mid360"):
        Lidar("os9", 0)
    with pytest.raises(InputError, match="finite"):
        Lidar("os1", 0).sweep(wall(9.0), 0.0, STILL * np.nan)


@pytest.mark.parametrize(
    ("preset", "step", "shape", "field", "offset", "seconds", "no_return"),
    [
        ("os1", 48, (64, 1024), "t", 20, lambda t, stamp: stamp + t * 1e-9, np.nan),
        ("mid360", 26, (1, 20_000), "timestamp", 18, lambda t, stamp: t * 1e-9, 0.0),
        ("avia", 26, (1, 24_000), "timestamp", 18, lambda t, stamp: t * 1e-9, 0.0),
        ("vlp16", 22, (1808, 16), "time", 18, lambda t, stamp: stamp + t, np.nan),
        ("xt32", 26, (1, 64_000), "timestamp", 18, lambda t, stamp: t, 0.0),
    ],
)
def test_each_driver_lays_out_the_same_points_in_its_own_way(preset, step, shape, field, offset, seconds, no_return):
    sweep, start = Lidar(preset, 0).sweep(wall(5.0), 0.0, STILL), 1.7e9
    points, stamp = driver_points(sweep, preset, start)
    assert (points.dtype.itemsize, points.shape, points.dtype.fields[field][1]) == (step, shape, offset)
    fired = (points.T if preset == "os1" else points).ravel()
    np.testing.assert_array_equal(fired["x"], np.where(sweep.labels > 0, sweep.xyz[:, 0], no_return))
    np.testing.assert_allclose(seconds(fired[field].astype(float), stamp) - start, sweep.time, atol=2e-6)
    assert (points[field].min() < 0) == (preset == "vlp16")
