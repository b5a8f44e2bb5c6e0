import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from upright_check import room_scan

from uav_seg.cloud.sensors import SENSORS
from uav_seg.sensing.upright import SURE, UprightWatch

LEVEL, OVER = np.eye(3), np.diag([1.0, -1.0, -1.0])
GROUND = np.mgrid[-25:25:0.5, -25:25:0.5, -6:-5].reshape(3, -1).T
WIRES = np.vstack([np.linspace((-40, y - 10, 5), (40, y + 10, 5), 2000) for y in (-9, -6, -3, 3, 6, 9)])


def fault(*scans, frame="odom", watch=None, rotation=LEVEL):
    watch = watch or UprightWatch()
    for number, xyz in enumerate(scans):
        watch.add(10.0 * number + 1e3 * watch.has_looked, xyz + 500, np.full(3, 500.0), rotation)
    return watch.fault(frame)


@pytest.mark.parametrize("slope", [0.0, 0.5])
def test_the_ground_shows_which_way_is_up_at_the_first_scan(slope):
    scene = np.vstack([GROUND + np.outer(GROUND[:, 0], (0, 0, slope)), WIRES[::10]])
    assert fault(scene) is None
    assert "ground overhead" in fault(scene @ OVER)[0]


def test_wires_overhead_are_not_the_ground():
    crossing = np.vstack([WIRES, WIRES[:, [1, 0, 2]] * (1, -1, 1)])
    assert fault(WIRES, WIRES, WIRES) is None and fault(crossing, crossing, crossing) is None


def test_a_lidar_that_hangs_just_over_a_walled_yard_is_found():
    walls = np.vstack([np.linspace((-12, 12, z), (12, 12, z), 50) for z in range(3)])
    walls = np.vstack([walls, walls * (1, -1, 1), walls[:, [1, 0, 2]], walls[:, [1, 0, 2]] * (-1, 1, 1)])
    yard = np.random.default_rng(0).uniform((-12, -12, -0.3), (12, 12, -0.3), (4000, 3))
    assert fault(np.vstack([yard, walls]) @ OVER) and not fault(np.vstack([yard - (0, 0, 3), walls]) @ OVER)


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_ceiling_is_not_the_ground(sensor):
    rng = np.random.default_rng(0)
    for _ in range(30):
        xyz, rotation = room_scan(SENSORS[sensor], rng)
        assert fault(xyz, rotation=rotation) is None


def test_a_bridge_accuses_nothing_once_the_ground_was_seen_until_the_odometry_restarts():
    watch, bridge = UprightWatch(), 2 * GROUND @ OVER
    assert fault(*[GROUND] * SURE, *[bridge] * 20, watch=watch) is None
    watch.doubt()
    assert fault(bridge, watch=watch)
    assert fault(bridge, bridge, GROUND, GROUND) is None


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("pitch_deg", [0, 20, 90])
@pytest.mark.parametrize(("ground_m", "deck_m", "width_m"), [(0.25, 6, 15), (0.25, 4, 60), (30, 5, 20), (1e6, 8, 30)])
def test_a_start_under_a_bridge_accuses_nothing(sensor, pitch_deg, ground_m, deck_m, width_m):
    """The last is over water, which returns nothing."""
    model, rng = SENSORS[sensor], np.random.default_rng(0)
    for yaw in range(0, 180, 45):
        attitude = Rotation.from_euler("yz", (-pitch_deg, yaw), degrees=True)
        around = rng.uniform(-0.5, 0.5, 6000) * model.azimuth_span_deg
        up = rng.uniform(model.min_elevation_deg, model.max_elevation_deg, 6000)
        rays = (attitude * Rotation.from_euler("ZY", np.column_stack([around, -up]), degrees=True)).apply((1, 0, 0))
        ranges = np.where(rays[:, 2] > 0, deck_m, -ground_m) / rays[:, 2]
        xyz = rays * ranges[:, None]
        hits = (ranges < model.max_range_m) & ((xyz[:, 2] < 0) | (np.abs(xyz[:, 1]) < width_m / 2))
        assert fault(xyz[hits], rotation=attitude.as_matrix()) is None


def test_a_frame_that_says_z_is_down_is_believed():
    assert all(fault(frame=name) for name in ("odom_ned", "NED", "uav1/local_origin_ned", "map_frd"))
    assert not any(fault(frame=name) for name in ("odom", "aligned", "planned_map"))
