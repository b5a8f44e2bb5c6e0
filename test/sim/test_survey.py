from dataclasses import replace

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import LABEL_OF_FINE, Fine
from uav_seg.errors import InputError
from uav_seg.sim.survey import AIRCRAFT, DRONE, shadowed, survey, survey_shapes
from uav_seg.sim.world.shapes import BOX, SPHEROID, join, solids
from uav_seg.sim.world.terrain import Terrain
from uav_seg.sim.worlds import make_world

REGION = np.array([(-20.0, -20.0), (20.0, 20.0)])
FLAT = Terrain(REGION[0], 40.0, np.zeros((2, 2)))
HOUSE = solids(BOX, (0, 0, 4), (5, 5, 4), Fine.WALL)


@pytest.mark.parametrize("scanner", [AIRCRAFT, DRONE])
def test_a_survey_has_its_density_and_lies_on_the_world(scanner):
    world = make_world("suburb", 0)
    xyz, labels, fine = survey(world, 12, 0, REGION, scanner)
    assert len(xyz) / 1600 == pytest.approx(12, rel=0.12)
    assert (np.abs(xyz[:, :2]) <= 20).all()
    np.testing.assert_array_equal(labels, LABEL_OF_FINE[fine])
    assert {Label.GROUND, Label.VEGETATION, Label.BUILDING} <= set(labels)
    assert world.distances(xyz[fine != Fine.STRAY])[0].max() < 0.5
    np.testing.assert_array_equal(xyz, survey(world, 12, 0, REGION, scanner)[0])


def test_roofs_hide_the_ground_and_only_slanting_pulses_see_walls():
    walls = []
    for scanner in (replace(AIRCRAFT, max_angle_deg=0.0), DRONE):
        xyz, labels, _ = survey_shapes(HOUSE, REGION, 20, 0, FLAT, scanner)
        assert np.abs(xyz[labels == Label.GROUND, :2]).max(axis=1).min() > 4.8
        walls.append(((labels == Label.BUILDING) & (xyz[:, 2] < 7.5)).sum())
    assert walls[0] == 0
    assert walls[1] > 500


def test_a_line_is_surveyed_with_its_wires_and_with_no_ground_if_none_is_given():
    world = make_world("corridor", 0)
    assert {Label.WIRE, Label.TOWER} <= set(survey_shapes(world.shapes, world.bounds, 4, 0)[1]) - {Label.GROUND}
    assert Label.GROUND not in survey_shapes(HOUSE, REGION, 4, 0)[1]
    assert len(survey_shapes(join([]), REGION, 4, 0)[0]) == 0


def test_solids_cast_full_shadows_and_crowns_partial_ones():
    crown = solids(SPHEROID, (14, 14, 8), (5, 5, 2), Fine.FOLIAGE, leaf_density=0.25)
    xyz = np.pad(np.random.default_rng(0).uniform(-20, 20, (40_000, 2)), ((0, 0), (0, 1)))
    hidden, from_crown = shadowed(join([HOUSE, crown]), xyz, 0), np.linalg.norm(xyz[:, :2] - 14, axis=1)
    np.testing.assert_array_equal(hidden[from_crown > 5], (np.abs(xyz).max(axis=1) < 5)[from_crown > 5])
    assert hidden[from_crown < 1.5].mean() == pytest.approx(1 - np.exp(-1), abs=0.1)
    assert not shadowed(HOUSE, xyz + np.array([0, 0, 9]), 0).any()


@pytest.mark.parametrize("density", [0, -1, np.nan, 1e9])
def test_an_impossible_survey_is_refused(density):
    with pytest.raises(InputError, match="density"):
        survey_shapes(HOUSE, REGION, density, 0)
