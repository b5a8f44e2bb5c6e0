"""The tracker and the live map together, along scripted poses in the simulator."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.tracks import arrivals, motion, tracker
from uav_seg.mapping.tracks.tracker import Tracker, warm_up
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.world.shapes import SPHEROID, capsules, join, polylines, solids, vectors
from uav_seg.sim.world.structures.traffic import traveller
from uav_seg.sim.world.terrain import Terrain

NOTHING = join([])
DRONE = solids(SPHEROID, (0, 0, 0), (0.25, 0.25, 0.25), Fine.VEHICLE)
FLAT = Terrain(np.array([-200.0, -200.0]), 4.0, np.zeros((101, 101)))
BOTH = pytest.mark.parametrize("sensor", ["mid360", "os1"])


def scans(sensor, moving, seconds, speed=0.0, static=NOTHING):
    """A rocking pass along x at 15 m, with ten false returns a scan. Gives each scan and what its returns struck."""
    rng, lidar = np.random.default_rng(0), Lidar(sensor, 0)

    def layers(time):
        return [(shapes, np.arange(len(shapes), dtype=np.int32)) for shapes in (moving(time), static)]

    world = SimpleNamespace(terrain=FLAT, layers=layers, false_returns=())
    for step in range(round(10 * seconds)):
        time, pose = step / 10, np.eye(4)
        angles = 15 * speed / 8 + np.sin(2 * time), np.sin(3 * time)
        pose[:3, :3], pose[:3, 3] = Rotation.from_euler("YX", angles, degrees=True).as_matrix(), (speed * time, 0, 15)
        sweep = lidar.sweep(world, time, np.stack([pose, pose]))
        real = np.isfinite(sweep.xyz[:, 0])
        false = rng.choice(lidar.pattern.directions(time), 10) * 15 ** rng.random((10, 1))
        xyz = np.vstack([sweep.xyz[real], false]) @ pose[:3, :3].T + pose[:3, 3]
        yield Scan(time + 0.1, xyz, pose[:3, 3], pose[:3, :3]), np.append(sweep.fine[real], [Fine.STRAY] * 10)


def follow(sensor, stream, lidars=1):
    """The tracks after each scan, what the hidden returns had struck, and the map."""
    map = LiveMap(Config(map=MapSettings(window_m=(96.0, 96.0, 48.0))), [SENSORS[sensor]] * lidars)
    follower, tracks, hidden = Tracker(), [], []
    for scan, struck in stream:
        mask = follower.add(scan, map)
        map.add_scan(replace(scan, xyz=scan.xyz[~mask]))
        tracks.append(follower.tracks)
        hidden += struck[mask].tolist()
    return tracks, hidden, map


def straight(shapes, start, velocity):
    return lambda time: shapes.placed(np.add(start, np.multiply(velocity, time)), np.arctan2(velocity[1], velocity[0]))


def line(yaw_deg, sway=0.0, x=30.0):
    along = np.linspace(-100, 100, 41)
    knots = vectors(along, 3 + sway * (1 - (along / 100) ** 2), 13 + along**2 / 3000)
    return polylines(knots, 0.01, Fine.CONDUCTOR).placed((x, 0, 0), np.radians(yaw_deg))


@BOTH
@pytest.mark.parametrize(
    ("speed", "velocity"), [(0, (-10, 0, 0)), (8, (-10, 0, 0)), (8, (0, 8, 0)), (8, (0, 2, 0)), (0, (0, 6, 0))]
)
def test_a_drone_on_a_collision_course_is_tracked_from_15_m(sensor, speed, velocity):
    closing = np.hypot(speed - velocity[0], velocity[1])
    meeting = 45 / closing
    start = np.array([speed * meeting, 0, 15.3]) - np.multiply(velocity, meeting)
    tracks, hidden, _ = follow(sensor, scans(sensor, straight(DRONE, start, velocity), 38 / closing, speed))
    for seen in tracks[int(300 / closing) :]:
        assert len(seen.radius) and np.linalg.norm(seen.velocity - velocity, axis=1).max() < 0.5
        truth = start + np.multiply(velocity, seen.time)
        assert (np.linalg.norm(seen.position - truth, axis=1) + 0.25 < seen.radius).any()
    assert Fine.VEHICLE in hidden and set(hidden) <= {Fine.VEHICLE, Fine.STRAY}


@BOTH
def test_a_slewing_jib_is_a_row_of_balls_and_its_mast_is_not_hidden(sensor):
    hub, jib = np.array([40, -30, 15.5]), capsules((0, 0, 0), (40, 0, 0), 0.3, Fine.VEHICLE)
    mast = capsules(hub * (1, 1, 0), hub, 0.8, Fine.LATTICE)
    stream = scans(sensor, lambda time: jib.placed(hub, np.pi / 2 + 0.1 * (time - 5)), 3, 8, mast)
    tracks, hidden, _ = follow(sensor, stream)
    last = tracks[-1]
    assert np.median(np.linalg.norm(last.velocity - np.cross((0, 0, 0.1), last.position - hub), axis=1)) < 0.5
    outer = hub + np.arange(25, 39)[:, None] * (np.sin(0.2), np.cos(0.2), 0)
    assert (np.linalg.norm(outer[:, None] - last.position, axis=2) - last.radius).min(axis=1).max() < 0.5
    assert Fine.LATTICE not in hidden


@pytest.mark.parametrize("kind", ["car", "lorry"])
def test_traffic_has_its_velocity(kind):
    vehicle = straight(traveller(np.random.default_rng(0), kind), (40, -15, 0), (0, 7, 0))
    tracks, hidden, _ = follow("os1", scans("os1", vehicle, 2.5, 8))
    assert np.median(tracks[-1].velocity, axis=0) == pytest.approx((0, 7, 0), abs=0.7)
    assert Fine.GROUND not in hidden


@BOTH
@pytest.mark.parametrize("yaw_deg", [0, 6, 30, 90])
def test_a_wire_among_false_returns_makes_no_track(sensor, yaw_deg):
    tracks, hidden, _ = follow(sensor, scans(sensor, lambda time: NOTHING, 3, 8, line(yaw_deg)))
    assert not hidden and not any(len(seen.radius) for seen in tracks)


@BOTH
def test_a_swaying_wire_is_never_hidden(sensor):
    assert not follow(sensor, scans(sensor, lambda time: line(10, np.sin(1.5 * time)), 4, 5))[1]


@BOTH
def test_a_drone_that_brushes_a_wire_hides_none_of_it(sensor):
    drone = straight(DRONE, (12, -12, 13.4), (0, 5, 0))
    stream = scans(sensor, drone, 4, 2, line(0))
    assert Fine.CONDUCTOR not in follow(sensor, stream)[1]


def test_a_track_coasts_and_widens_and_then_ends():
    drone = straight(DRONE, (20, -8, 16), (0, 5, 0))
    tracks, _, _ = follow("os1", scans("os1", lambda time: drone(time) if time < 1.5 else NOTHING, 4.3))
    seen, later = tracks[14], tracks[27]
    assert later.position == pytest.approx(seen.position + 1.3 * seen.velocity)
    assert later.radius == pytest.approx(seen.radius + 1.3 * seen.doubt) and len(later.radius) == 1
    assert len(tracks[-1].radius) == 0


def test_a_turn_raises_the_doubt():
    def circling(time):
        return DRONE.placed((20 + 8 * np.cos(0.6 * time), 8 * np.sin(0.6 * time), 16))

    turning, level = (
        follow("os1", scans("os1", path, 3))[0][-1].doubt.max()
        for path in (circling, straight(DRONE, (20, -8, 16), (0, 4.8, 0)))
    )
    assert 1.5 * level < turning < 3


def test_a_second_lidar_tracks_what_the_first_cannot_see():
    def interleaved():
        for scan, struck in scans("os1", straight(DRONE, (20, -8, 13), (0, 5, 0)), 2):
            ground = struck == Fine.GROUND
            yield replace(scan, xyz=scan.xyz[ground]), struck[ground]
            yield replace(scan, stamp=scan.stamp - 0.02, lidar=1), struck

    assert follow("os1", interleaved(), lidars=2)[0][-1].velocity[0] == pytest.approx((0, 5, 0), abs=0.5)


@pytest.mark.parametrize("jump", [-100.0, 100.0])
def test_stamps_may_repeat_and_jump(jump):
    def stream():
        for scan, struck in scans("os1", straight(DRONE, (20, -8, 16), (0, 5, 0)), 3):
            yield from [(replace(scan, stamp=1.7e9 + scan.stamp + jump * (scan.stamp > 1.55)), struck)] * 2

    tracks = follow("os1", stream())[0]
    assert len(tracks[29].radius) and not len(tracks[30].radius)
    assert tracks[-1].time == pytest.approx(1.7e9 + 3 + jump, abs=1e-3)
    assert tracks[-1].velocity[0] == pytest.approx((0, 5, 0), abs=0.5)


def test_bad_scans_hide_nothing_and_compile_nothing_after_the_warm_up():
    warm_up()
    kernels = [each for part in (arrivals, motion, tracker) for each in vars(part).values() if hasattr(each, "py_func")]
    compiled = [len(kernel.signatures) for kernel in kernels]
    follower, map = Tracker(), LiveMap(Config(), SENSORS["os1"])
    odd = np.array([[np.nan, 0, 0], [np.inf, 1, 1], [0, 0, 0], [0, 0, 9], [-9, 0, 0], [1e300, 0, 0]])
    for step, xyz in enumerate([odd, odd[:0], np.asfortranarray(odd), np.ones((4, 3), np.float32)] * 3):
        origin = np.full(3, np.nan if step == 5 else 0.0)
        assert follower.add(Scan(0.3 * step, xyz, origin, np.eye(3).T), map).tolist() == [False] * len(xyz)
    assert [len(kernel.signatures) for kernel in kernels] == compiled
