import numpy as np
import pytest

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import PRESETS, SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.errors import InputError
from uav_seg.io.presets import read_sensor
from uav_seg.mapping.live_map import FREE, UNKNOWN, LiveMap

GROUND, ORIGIN = [[(-60, -60, -1), (60, 60, 0)]], np.array([0.0, 0.0, 5.0])
BACKWARD = np.diag([-1.0, -1.0, 1.0])


def test_each_lidar_frees_only_its_own_view_and_a_silent_one_is_a_fault(rig):
    front, rear = rig("avia"), rig("avia")
    front.map = map = LiveMap(Config(map=MapSettings(window_m=(96, 96, 48))), [SENSORS["avia"], SENSORS["avia"]])
    ahead, behind = front.returns(GROUND, ORIGIN, np.eye(3)), rear.returns(GROUND, ORIGIN, BACKWARD)

    def scan(first, count, both):
        for stamp in first + 0.1 * np.arange(count):
            map.add_scan(Scan(stamp, ahead, ORIGIN, np.eye(3)))
            if both:
                map.add_scan(Scan(stamp - 0.03, behind, ORIGIN, BACKWARD, 1))
        return map.fault

    assert scan(0.0, 4, True) is None
    assert front.state_at([(10, 0, 7), (-10, 0, 7), (0, 10, 7)]).tolist() == [FREE, FREE, UNKNOWN]
    assert "LiDAR 2 has sent no scan" in scan(0.4, 12, False)
    assert scan(1.6, 2, True) is None
    map.add_scan(Scan(1.8, behind[:0], ORIGIN, BACKWARD, 1))
    assert "LiDAR 2 gave 0 returns" in scan(1.8, 1, False)


def test_the_shortest_wire_range_sets_the_speed():
    sensor = LiveMap(Config(), [SENSORS["avia"], SENSORS["vlp16"]]).sensor
    assert (sensor.azimuth_span_deg, sensor.wire_range_m) == (54, 12)


def test_every_shipped_preset_reads_as_a_users_own_file_would():
    assert {path.stem: read_sensor(path) for path in PRESETS.iterdir()} == SENSORS
    assert read_sensor("auto") is None and read_sensor("os1") is SENSORS["os1"]


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("32.0", "320", "wire_range_m"),
        ("-21.2", "30", "max_elevation_deg"),
        ("0.5", ".nan", "min_range_m"),
        ("max_range_m", "max_range", "max_range_m"),
    ],
)
def test_an_unsafe_or_mistyped_preset_is_refused(tmp_path, old, new, cause):
    (tmp_path / "mine.yaml").write_text((PRESETS / "os1.yaml").read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"mine\.yaml.*{cause}"):
        read_sensor(tmp_path / "mine.yaml")
