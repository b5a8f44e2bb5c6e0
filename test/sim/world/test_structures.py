import numpy as np
import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.shapes import join
from uav_seg.sim.world.structures.buildings import ROOFS, building
from uav_seg.sim.world.structures.design import FAMILIES, random_design
from uav_seg.sim.world.structures.lines import power_line, route_through
from uav_seg.sim.world.structures.plants import SPECIES, trees
from uav_seg.sim.world.structures.wires import catenary

SURVEY_ORIGIN = np.array([650_000.0, 6_800_000.0])


def hillside(xy):
    return 300 + (xy - SURVEY_ORIGIN) @ (0.15, -0.1)


def line_of(family, seed):
    rng = np.random.default_rng(seed)
    design = random_design(rng, family)
    return power_line(rng, hillside, route_through(rng, SURVEY_ORIGIN, 0.7, design.span_m, design.span_m), design)


def test_a_catenary_joins_its_ends_and_obeys_its_equation():
    first, last = np.array([0.0, 0, 30]), np.array([300.0, 0, 70])
    x, _, z = (points := catenary(first, last, 1000.0)).T
    np.testing.assert_allclose(points[[0, -1]], [first, last], atol=1e-9)
    slope, curvature = (z[2:] - z[:-2]) / (2 * x[1]), np.diff(z, 2) / x[1] ** 2
    np.testing.assert_allclose(1000 * curvature, np.hypot(1, slope), rtol=1e-4)
    assert curvature.max() * x[1] ** 2 / 8 < 0.01  # the chords' error


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_stands_on_the_ground_and_holds_its_wires(family):
    for seed in range(6):
        line = line_of(family, seed)
        shapes = line.shapes
        assert np.isfinite(shapes.table).all()
        steel = shapes[shapes.label == Label.TOWER]
        middle = steel.within([SURVEY_ORIGIN - 14, SURVEY_ORIGIN + 14])
        assert 7.7 <= middle.boxes[:, 1, 2].max() - line.feet[1, 2] <= 80.01
        assert (middle.boxes[:, 0, 2] - hillside(middle.a[:, :2])).min() < 0.1

        insulators = shapes[shapes.label == Label.INSULATOR]
        ends = np.concatenate([span[:, [0, -1]].reshape(-1, 3) for span in line.spans])
        assert ShapeIndex(insulators).distances(ends).max() < 0.3
        phases = np.concatenate([span.reshape(-1, 3) for span in line.spans])
        assert (phases[:, 2] - hillside(phases[:, :2])).min() > 5.0
        assert ShapeIndex(steel).distances(phases).min() > 0.1


@pytest.mark.parametrize("family", ["cat_head", "cup", "delta", "dry", "multi_circuit", "donau"])
def test_a_lattice_tower_is_in_one_piece(family):
    shapes = line_of(family, 0).shapes.within([SURVEY_ORIGIN - 40, SURVEY_ORIGIN + 40])
    bars = shapes[(shapes.fine == Fine.LATTICE) & (shapes.kind == 0)]
    points = np.linspace(bars.a, bars.b, 12, axis=1).reshape(-1, 3)
    pairs = cKDTree(points).query_pairs(0.4, output_type="ndarray") // 12
    assert connected_components(coo_matrix((np.ones(len(pairs)), pairs.T), (len(bars),) * 2), False)[0] == 1


def test_lines_show_every_fine_class_of_wire_support_and_insulator():
    found = set(join(line_of(family, seed).shapes for family in FAMILIES for seed in range(3)).fine)
    assert found == set(range(Fine.CONDUCTOR, Fine.V_INSULATOR + 1))


@pytest.mark.parametrize("species", SPECIES)
def test_trees_are_about_as_tall_as_asked(species):
    for seed in range(5):
        tree = trees(np.random.default_rng(seed), hillside, SURVEY_ORIGIN, species, 10.0)
        assert (tree.label == Label.VEGETATION).all()
        assert 8.0 < tree.boxes[:, 1, 2].max() - 300 < 12.5
        assert tree.boxes[:, 0, 2].min() < 300.5


@pytest.mark.parametrize("roof", ROOFS)
def test_a_building_on_a_slope_is_solid_from_the_ground_to_its_roof(roof):
    house = building(np.random.default_rng(0), hillside, SURVEY_ORIGIN, "hall", 0.0, (30, 20, 6), roof)
    xy = SURVEY_ORIGIN + np.array([(14.9, 9.9), (-14.9, 9.9), (14.9, -9.9), (0, 0)])
    columns = np.linspace(np.column_stack([xy, hillside(xy)]), np.column_stack([xy, np.full(4, 306.0)]), 20)
    assert not ShapeIndex(house).distances(columns.reshape(-1, 3)).any()
    assert Fine.ROOF in house.fine
