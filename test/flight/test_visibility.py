"""The standoff from unseen space, against brute force and on a map whose seen part is drawn by hand."""

import numpy as np
import pytest

from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.flight.visibility import Standoff, clear_prefix, hidden_cells, moved_to, standoff_along
from uav_seg.mapping.live_map import UNKNOWN, LiveMap

CONFIG = Config(map=MapSettings(window_m=(24, 24, 24)))


def seen_between(bottom, top):
    map = LiveMap(CONFIG, SENSORS["os1"])
    map.mark_free(np.zeros(3), np.zeros(3))
    map.mark_free(np.array([-12, -12, bottom]), np.array([12, 12, top]))
    return map


def standoff_at_zero(map):
    return standoff_along(np.zeros((1, 3)), 0.85, CONFIG, map, np.eye(3))


@pytest.mark.parametrize(("end", "reached"), [(-10, -6 + 3.3), (10, 6 - 2.0)])
def test_a_change_of_height_stops_well_short_of_unseen_air(end, reached):
    map, path = seen_between(-6, 6), np.linspace((0, 0, 0), (0, 0, end), 201)
    assert path[clear_prefix(map, path, standoff_at_zero(map)) - 1, 2] == pytest.approx(reached, abs=0.06)


def test_level_flight_needs_only_the_reach():
    map, path = seen_between(-1, 1), np.linspace((-8, 0, 0), (8, 0, 0), 50)
    assert clear_prefix(map, path, standoff_at_zero(map)) == len(path)


def test_small_steps_cannot_creep_down():
    map, position = seen_between(-2.5, 2.5), np.zeros(3)
    standoff = standoff_at_zero(map)
    for _ in range(20):
        path = np.linspace(position, position - (0, 0, 0.3), 7)
        position = path[clear_prefix(map, path, standoff) - 1]
        standoff = moved_to(standoff, position, map, may_narrow=True)
    assert position[2] > -0.7


@pytest.mark.parametrize("seed", range(5))
def test_hidden_cells_match_brute_force(seed):
    rng, map = np.random.default_rng(seed), seen_between(-12, 12)
    map.state[rng.random(map.state.shape) < 0.05] = UNKNOWN
    map.field.depth[rng.random(map.state.shape) < 0.3] = 1
    standoff, points = Standoff(0.85, 3.3, 2.0, -0.6, 0.6), rng.uniform(-5, 5, (6, 3))
    cells = np.argwhere(map.state == UNKNOWN)
    centres = map.field.origin + (cells + 0.5) * 0.5
    distance = np.linalg.norm(np.maximum(np.abs(centres[:, None] - points) - 0.25, 0), axis=2).min(axis=1)
    beyond_level = np.abs(centres[:, 2]) - 0.25 - 0.6
    wide = np.minimum(beyond_level, np.where(centres[:, 2] < 0, 3.3, 2.0)) * (map.field.depth[tuple(cells.T)] == 0)
    expected = centres[distance < np.maximum(wide, 0.85)]
    assert sorted(hidden_cells(map, points, standoff).tolist()) == sorted(expected.tolist()) != []
