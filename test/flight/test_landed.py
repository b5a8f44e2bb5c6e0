from dataclasses import replace

import numpy as np
import pytest
import yaml

from uav_seg.sim.flight import Flight, Setup
from uav_seg.sim.worlds import make_world

MOUNTS = [("mid360", 0), ("mid360", 13), ("avia", 0), ("vlp16", 0)]


def first_reason(world, sensor, pitch, seed):
    return Flight(Setup("", sensor, model="none", mount_pitch_deg=pitch), seed, world).step().update.reason


@pytest.mark.parametrize(("sensor", "pitch"), MOUNTS)
def test_a_drone_on_a_slope_is_landed_and_one_two_metres_over_it_is_not(sensor, pitch, tmp_path):
    for seed in range(12):
        site = {"start": [0, 0, 0], "goal": [20, 0, 12], "terrain": {"relief_m": 0, "slope": 0.02 * seed}}
        (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
        world = make_world(str(tmp_path / "site.yaml"), seed)
        hover = replace(world, start=world.start + np.array([0, 0, 2]), starts_on_ground=False)
        assert first_reason(world, sensor, pitch, seed) == "taking off"
        assert first_reason(hover, sensor, pitch, seed) != "taking off"


@pytest.mark.parametrize(("site", "seed"), [("forest", 50_016), ("forest", 50_041), ("corridor", 50_011)])
def test_a_take_off_from_a_hillside_rises_before_it_moves_sideways(site, seed):
    flight = Flight(Setup(site, "mid360", model="none", mount_pitch_deg=13), seed)
    path = np.array([flight.step().true_position for _ in range(30)]) - flight.world.start
    assert path[-1, 2] > 1
    assert np.linalg.norm(path[path[:, 2] < 0.8, :2], axis=1).max() < 0.3
