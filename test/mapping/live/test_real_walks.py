"""Two walks with a real LiDAR and no wire in sight. Both were in view while the map was developed."""

import numpy as np
import pytest

from uav_seg.config import Config
from uav_seg.mapping.live_map import LiveMap
from uav_seg.replay.run import replay


@pytest.mark.parametrize("model", ["none", "auto"])
@pytest.mark.parametrize("name", ["avia_courtyard", "indoor_hall"])
def test_next_to_nothing_has_a_wires_margin(data, tmp_path, monkeypatch, name, model):
    maps, add_scan = [], LiveMap.add_scan
    monkeypatch.setattr(LiveMap, "add_scan", lambda map, *a, **k: maps.append(map) or add_scan(map, *a, **k))
    replay(data / "scans" / f"{name}.mcap", tmp_path / "out", model=model)
    margins = maps[-1].obstacles_near(np.full(3, -np.inf), np.full(3, np.inf)).margin
    assert len(margins) > 5000 and np.count_nonzero(margins >= Config().margins.wire_m) < 50
