import numpy as np
import pytest
from matplotlib.image import imread

from uav_seg.api.survey_plans import Footprint
from uav_seg.cloud.classes import COLOURS, Label
from uav_seg.lines.model import Envelope, Lines
from uav_seg.view.picture import BANDS, HATCH, IMPLIED, PAPER, draw


def test_a_wire_shows_in_both_views_despite_a_far_stray(tmp_path):
    ground = np.random.default_rng(0).uniform((0, 0, 0), (80, 60, 0.1), (20_000, 3))
    xyz = np.vstack([ground, [5e6, 0, 0], np.linspace((0, 30, 20), (80, 30, 20), 400)])
    labels = np.repeat(np.uint8([Label.GROUND, Label.WIRE]), [20_001, 400])
    draw(tmp_path / "a.png", xyz, labels, title="costs $5_$")
    red = (np.round(imread(tmp_path / "a.png")[..., :3] * 255) == COLOURS[Label.WIRE]).all(axis=2)
    assert all(half.any(axis=0).sum() > 300 for half in np.array_split(red, 2, axis=1))


@pytest.mark.parametrize("xyz", [np.zeros((1, 3)), np.full((2, 3), np.nan), np.array([[900.0, 0, 0]])])
@pytest.mark.parametrize("paths", [[], [np.zeros((1, 3))], [np.array([[0, 0, 0], [0, 0, 9]])]])
def test_degenerate_scenes_are_drawn(tmp_path, xyz, paths):
    draw(tmp_path / "a.png", xyz, None, paths)
    assert imread(tmp_path / "a.png").std() > 0


@pytest.mark.parametrize("unseen", [True, False])
def test_implied_wires_show_in_both_views_and_unsurveyed_land_is_hatched(tmp_path, unseen):
    envelope = Envelope(np.linspace((30, -40), (30, 40), 17), *np.outer((4, 10, 25), np.ones(17)))
    footprint = Footprint(np.array([-100.0, -100.0]), 10.0, np.ones((20, 12), bool))  # up to y = 20
    extras = (Lines(onward=(envelope,)), footprint.covers) if unseen else ()
    draw(tmp_path / "a.png", np.zeros((1, 3)), None, [np.array([[0, 0, 15], [30, 0, 32], [60, 0, 15]])], "", *extras)
    image, (*blue, alpha) = imread(tmp_path / "a.png")[:-80, :, :3] * 255, BANDS[IMPLIED]
    tinted = (np.abs(image - (PAPER + np.subtract(blue, PAPER) * alpha / 255)) < 3).all(axis=2)
    assert [half.sum() > 3000 for half in np.array_split(tinted, 2, axis=1)] == [unseen] * 2
    north, south = np.array_split((np.round(image) == HATCH).all(axis=2), 2)
    assert (north.sum() > 3000, south.sum() > 100) == (unseen, False)
