"""Two walks with a real LiDAR and no wire in sight. Both were in view while the map was developed."""

import numpy as np
import pytest

from uav_seg.config import Config
from uav_seg.flight.warm_up import warm_up_kernels
from uav_seg.mapping.live_map import LiveMap
from uav_seg.replay.run import replay


@pytest.mark.parametrize("model", ["none", "auto"])
@pytest.mark.parametrize(("name", "most"), [("avia_courtyard", 50), ("indoor_hall", 1000)])
def test_little_has_a_wires_margin_at_any_time(data, tmp_path, monkeypatch, name, most, model):
    """In the hall, a beam and a band of wall pass for wires now and then, so its last scan alone would tell little."""
    counts, add_scan = [], LiveMap.add_scan

    def add_and_count(map, *args, **options):
        add_scan(map, *args, **options)
        margins = map.obstacles_near(np.full(3, -np.inf), np.full(3, np.inf)).margin
        counts.append((len(margins), np.count_nonzero(margins >= Config().margins.wire_m)))

    warm_up_kernels()  # it maps scans of its own
    monkeypatch.setattr(LiveMap, "add_scan", add_and_count)
    replay(data / "scans" / f"{name}.mcap", tmp_path / "out", model=model)
    cells, wire = np.array(counts).T
    assert cells[-1] > 5000 and wire.max() < most
