import numpy as np
import pytest

from uav_seg.cloud.rotations import mount_matrix
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, Margins
from uav_seg.flight.promise import promise_for


def promise(sensor, pitch=0, **margins):
    return promise_for(
        SENSORS[sensor], mount_matrix([0, 0, 0, 0, pitch, 0])[:3, :3], Config(margins=Margins(**margins))
    )


def test_each_preset_promises_what_its_view_allows():
    distances = {name: round(promise(name).distance_m, 1) for name in SENSORS}
    assert distances == {"os1": 3.0, "mid360": 1.1, "avia": 3.0, "vlp16": 1.6, "xt32": 3.0}
    assert not any(promise(name).refusal for name in SENSORS)


def test_the_mounting_that_is_advised_gives_the_distance_that_is_named():
    assert promise("mid360").advice == "pitch the LiDAR 13° down for 3.0 m"
    assert promise("mid360", 13).distance_m == pytest.approx(3)
    assert promise("mid360", 13).advice == promise("os1").advice == promise("vlp16").advice == ""
    assert "up" in promise("os1", 30).advice


@pytest.mark.parametrize(("pitch", "clearance"), [(-10, 1.0), (0, 2.0)])
def test_a_view_that_cannot_keep_the_clearance_is_refused_with_the_remedy(pitch, clearance):
    assert "less than the clearance: pitch the LiDAR" in promise("mid360", pitch, clearance_m=clearance).refusal
    assert not promise("mid360", 15, clearance_m=clearance).refusal


def test_the_drone_can_stop_3_m_from_a_black_cable_and_outside_the_margin_of_another():
    assert promise("os1").limits.speed_m_s == 8
    speed = promise("vlp16").limits.speed_m_s
    assert 0.5 * speed + speed**2 / 12 == pytest.approx(0.7 * 12 - 3)
    speed = promise("mid360", wire_m=12).limits.speed_m_s
    assert 0.5 * speed + speed**2 / 12 == pytest.approx(18 - 12)
    assert promise("vlp16", wire_m=20).limits.speed_m_s == 0.5


@pytest.mark.parametrize("seed", range(5))
def test_no_mounting_promises_more_than_the_nearer_edge_of_its_view_shows(seed):
    rng = np.random.default_rng(seed)
    for name, sensor in SENSORS.items():
        pitch = rng.uniform(-60, 60)
        nearer = min(pitch - sensor.min_elevation_deg, sensor.max_elevation_deg - pitch)
        assert promise(name, pitch).distance_m <= 0.7 * sensor.wire_range_m * max(np.sin(np.radians(nearer)), 0) + 1e-9
