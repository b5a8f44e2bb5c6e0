"""Silence below the level of the land."""

import numpy as np
import pytest

from uav_seg.mapping.live_map import FREE, UNKNOWN


def test_silence_frees_the_air_over_water_and_not_the_water(rig):
    rig, land = rig(), [(-200, -200, -0.2), (0, 200, -0.1)]
    rig.scan([land], (5, 0, 5), times=5)
    assert rig.state_at([(25, 0, 0.7), (25, 0, -0.2), (25, 0, -2)]).tolist() == [FREE, UNKNOWN, UNKNOWN]


@pytest.mark.parametrize(
    "known",
    [[(-30, -15, -1), (0, 15, 0.1)], [(-200, -200, -90), (0, 200, 0.1)], [(-9, -1, 5), (-8, 1, 9)]],
    ids=["roof", "cliff", "no ground"],
)
def test_the_way_down_stays_open_where_the_lowest_thing_known_is_not_broad_ground(rig, known):
    rig = rig()
    rig.scan([known], (-10, 0, 3))
    rig.scan([known], (25, 0, 2), times=5)
    assert (rig.state_at(np.linspace((45, 0, 0), (45, 0, -4), 5)) == FREE).all()
