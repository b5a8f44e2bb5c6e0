import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cloud.scan import Scan
from uav_seg.sensing.mounting import MountWatch

GROUND = np.mgrid[-20:40:0.4, -20:20:0.4, 0:1].reshape(3, -1).T + 0.2
WALLS = np.vstack([np.mgrid[x : x + 1, y : y + 9 : 0.2, 0:12:0.2].reshape(3, -1).T for x, y in ((25, -3), (-8, 5))])


def is_accused(world, error_deg, watch):
    """After a climb and a flight along x."""
    error = Rotation.from_euler("xyz", error_deg, degrees=True).as_matrix()
    for step in range(9):
        origin = np.array([3.1 * max(step - 3, 0), 0.0, 1 + 3.1 * min(step, 3)])
        watch.add(Scan(float(step), (world - origin) @ error.T + origin, origin, error))
    return watch.is_wrong


@pytest.mark.parametrize("error_deg", [(0, 0, 180), (0, 0, 90), (180, 0, 0), (0, 45, 0)])
def test_a_blunder_is_found_and_a_right_mounting_clears_it(error_deg):
    watch, world = MountWatch(), np.vstack([GROUND, WALLS])
    assert is_accused(world, error_deg, watch)
    assert not is_accused(world, (0, 0, 0), watch)


@pytest.mark.parametrize("world", [GROUND, WALLS, np.random.default_rng(0).uniform(-30, 30, (20_000, 3)), GROUND[:9]])
@pytest.mark.parametrize("error_deg", [(0, 0, 0), (2, 2, 2)])
def test_a_right_mounting_is_never_accused(world, error_deg):
    assert not is_accused(world, error_deg, MountWatch())


@pytest.mark.parametrize("view_deg", [(35, 38), (180, 15)])
@pytest.mark.parametrize("pitch_deg", [0, 30, 90])
@pytest.mark.parametrize("step", [(3.2, 0, 0), (-3.2, 0, 0), (0, 3.2, 0), (0, 0, 3.2)])
def test_what_comes_into_view_accuses_no_mounting(view_deg, pitch_deg, step):
    """A field and a wall, flown in any direction with the LiDAR pointing any way."""
    watch, rotation = MountWatch(), Rotation.from_euler("y", pitch_deg, degrees=True).as_matrix()
    around, up = np.radians(np.random.default_rng(0).uniform(-1, 1, (6000, 2)) * view_deg).T
    rays = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=1) @ rotation.T
    for number in range(5):
        origin = np.array([0.0, 0.0, 3.0]) + number * np.array(step)
        ranges = 1 / np.max([-rays[:, 2] / origin[2], rays[:, 0] / (20 - origin[0]), np.full(6000, 1e-3)], axis=0)
        watch.add(Scan(float(number), (origin + rays * ranges[:, None])[ranges < 70], origin, rotation))
        assert not watch.is_wrong
