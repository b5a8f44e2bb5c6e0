"""False returns: dust, drops and noise."""

import numpy as np
import pytest

from uav_seg.cloud.sensors import SENSORS

GROUND = [(-1e3, -1e3, -1), (1e3, 1e3, 0.1)]


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize(
    ("speed", "spread"), [(0, np.linspace), (0, np.geomspace), (7, np.linspace), (7, np.geomspace)]
)
def test_ten_a_scan_give_next_to_no_obstacle_and_no_wire(new_pass, sensor, speed, spread):
    flight, ranges = new_pass(sensor, window_m=(48, 48, 32)), spread(1, 15, 1000)
    for scan in range(50):
        position = np.array([speed * scan / 10, 0, 20])
        flight.scan(position, 2 * speed, flight.rng.choice(ranges, 10))
        found = flight.map.obstacles_near(position - 16, position + 16)
        assert len(found) <= 3 and (found.margin == 1).all()


@pytest.mark.parametrize("place", [(3, 0, 14.3), (8, 0, 14), (11, 0, 14), (30, 0, 12)])
def test_one_is_no_obstacle_at_any_range_and_is_forgotten_out_of_view(rig, slack_near, place):
    rig = rig("vlp16")
    rig.rays = rig.rays[::3]
    rig.scan([GROUND], (0, 0, 15), extra=place)
    assert slack_near(rig.map, place) > 0
    rig.scan([GROUND], np.add(place, (0, 0, 1)), times=42)
    rig.scan([GROUND], (0, 0, 15), extra=place)
    assert slack_near(rig.map, place) > 0


@pytest.mark.parametrize(("x", "wait"), [(4, 1), (12, 15), (25, 30)])
def test_a_second_return_bears_out_the_first_after_a_wait_that_grows_with_range(rig, slack_near, x, wait):
    rig, place = rig(), np.array([x, 0.2, 5.2])
    rig.rays = rig.rays[::3]
    rig.scan([GROUND], extra=place)
    rig.scan([GROUND], times=wait)
    rig.scan([GROUND], extra=np.add(place, (0, 0.02 * x, 0)))
    assert slack_near(rig.map, place) == -1


def test_more_lone_returns_than_can_be_weighed_count_as_real_from_the_farthest(rig):
    rig = rig()
    rig.scan([], extra=np.mgrid[-40:41:8, -40:41:8, -15:26:8].reshape(3, -1).T + 0.2)
    centres, labels = rig.map.occupied()
    assert len(centres) >= 726 - 500 and np.linalg.norm(centres[labels == 0] - (0, 0, 5), axis=1).min() > 30
