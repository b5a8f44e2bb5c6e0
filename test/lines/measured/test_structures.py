import numpy as np
import pytest

from uav_seg.lines.land import Land
from uav_seg.lines.measured.hits import STEEL
from uav_seg.lines.measured.structures import Structures


@pytest.mark.parametrize(("away_m", "heights"), [(11.0, [42]), (30.0, [21, 42])])
def test_a_tree_top_under_a_pylons_wires_is_no_support_of_its_own(away_m, heights):
    rng = np.random.default_rng(0)
    body, arms = rng.uniform((-1, -1, 0), (1, 1, 42), (600, 3)), rng.uniform((-0.5, -8, 30), (0.5, 8, 32), (400, 3))
    tree_top = rng.uniform((away_m - 0.3, -0.3, 19), (away_m + 0.3, 0.3, 21), (8, 3))
    steel = np.zeros(1008, STEEL)
    steel["xyz"] = np.vstack([body, arms, tree_top])
    steel["height"], steel["is_bare"] = steel["xyz"][:, 2], np.arange(1008) < 1004
    land = Land(np.mgrid[-60:60:2.0, -60:60:2.0, 0:1].reshape(3, -1).T)
    assert sorted(round(one.height_m) for one in Structures.among(steel, land).all) == heights
