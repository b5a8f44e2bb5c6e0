"""Maps that users have stored."""

from pathlib import Path

import numpy as np
import pytest

from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings, Margins
from uav_seg.io.clouds import read_cloud
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.prior import PriorSettings, load_prior
from uav_seg.mapping.saved_map import save_map

RELEASED = Path(__file__).with_name("map_0_1_0.npz")  # written by release 0.1.0 from `small_map`: never write it again
CELLS = np.array([(20.25, y + 0.25, z) for z in (-3.75, 2.25, 8.25) for y in range(3)])
LABELS = np.repeat([Label.GROUND, Label.TOWER, Label.WIRE], 3).astype(np.uint8)


def small_map():
    margins = Margins(tower_m=5)  # or the tower's row, which hangs alone, would be saved as a wire
    map = LiveMap(Config(margins=margins, map=MapSettings(window_m=(48, 16, 24))), SENSORS["mid360"])
    for scan in range(12):  # a row at a time, so that none takes the others for dust
        map.add_scan(Scan(0.1 * scan, CELLS[: 3 + scan // 4 * 3], np.zeros(3), np.eye(3)))
        map.add_labels(CELLS, LABELS, np.ones(len(CELLS)))
    return map


@pytest.mark.parametrize("released", [True, False])
def test_a_saved_map_opens_whole_and_serves_as_a_prior(released, tmp_path):
    path = RELEASED if released else tmp_path / "map.npz"
    if not released:
        save_map(path, small_map())
    cloud = read_cloud(path)
    assert np.array_equal(cloud.xyz, CELLS) and cloud.point_size_m == 0.5
    assert np.array_equal(cloud.classification, LAS_CODES[LABELS])
    boxes = load_prior(PriorSettings(file=str(path), origin=(0, 0, 0, 0)), Config())._boxes
    assert np.array_equal(boxes.low, CELLS - 0.25) and boxes.margin.tolist() == [1] * 3 + [3] * 3 + [5] * 3
