"""What hangs in the air, but is too little to fit a wire to."""

import numpy as np
import pytest

from uav_seg.cloud.classes import Label

GROUND = [(-200, -200, -1), (200, 200, 0)]


def glimpse(z):
    """Three metres of five wires side by side: too short for a fit, and too many for one isolated wire."""
    return np.array([(x, y, z) for x in np.arange(6.1, 8.6, 0.5) for y in np.arange(-1.4, 1.6, 0.5)])


@pytest.mark.parametrize(("z", "margin"), [(7.9, 5), (10.1, 1)], ids=["below", "level"])
def test_what_is_about_to_pass_out_of_view_below_keeps_a_wires_margin(rig, slack_near, z, margin):
    rig, hits = rig(), glimpse(z)
    rig.scan([GROUND], (0, 0, 10), times=3)
    rig.scan([GROUND], (0, 0, 10), hits, times=2)
    rig.scan([GROUND], (0, 0, 10), times=4)
    assert slack_near(rig.map, hits[:1])[0] == -margin


@pytest.mark.parametrize(("side_m", "margin"), [(0.3, 5), (4.0, 1)], ids=["pole", "bulk"])
def test_the_head_of_a_pole_keeps_it_too_but_not_the_edge_of_something_bulky(rig, slack_near, side_m, margin):
    rig, arms = rig(), glimpse(8.4)
    boxes = [GROUND, [(7.1, -side_m / 2, 6.5 if margin == 5 else 0), (7.1 + side_m, side_m / 2, 8.2)]]
    rig.scan(boxes, (-6, 0, 10), times=3)
    rig.scan(boxes, (-6, 0, 10), arms, times=3)
    assert slack_near(rig.map, arms[:1])[0] > -5
    rig.scan([], (6, 0, 15), rig.returns([GROUND], np.array([6, 0, 15]), np.eye(3)), times=4)
    assert (slack_near(rig.map, arms[:1])[0] == -5) == (margin == 5)


@pytest.mark.parametrize(("label", "margin"), [(Label.VEGETATION, 1), (Label.BUILDING, 5), (Label.OTHER, 5)])
def test_that_margin_goes_for_a_plant_but_not_for_a_floating_roof(rig, slack_near, label, margin):
    rig, hits = rig(), glimpse(7.9)
    rig.scan([GROUND], (0, 0, 10), times=3)
    rig.scan([GROUND], (0, 0, 10), hits, times=2)
    rig.map.add_labels(hits, np.full(len(hits), label), np.ones(len(hits)))
    rig.scan([GROUND], (7, 0, 16), times=4)
    assert slack_near(rig.map, hits).min() == -margin


@pytest.mark.parametrize(("label", "margin"), [(Label.GROUND, 1), (Label.OTHER, 5)])
@pytest.mark.parametrize(("range_m", "half_m"), [(12.0, 6), (7.0, 1)], ids=["fitted", "glimpsed"])
def test_a_brow_at_the_edge_of_the_view_is_no_wire_if_labelled_ground(rig, slack_near, label, margin, range_m, half_m):
    rig, along = rig("xt32"), np.arange(-half_m, half_m, 0.2)
    heights = 50 - np.hypot(range_m, along) * np.tan(np.radians(15.5))
    brow = np.column_stack([np.full(len(along), range_m), along, heights])
    brow[:, 2] = brow[:, 2].mean()
    for _ in range(2):
        rig.scan([], (0, 0, 50), brow)
    for _ in range(2):
        rig.map.add_labels(brow, np.full(len(brow), label), np.ones(len(brow)))
    rig.scan([], (0, 0, 56), [(30, 0, 56)], times=20)
    assert slack_near(rig.map, brow).min() == -margin
