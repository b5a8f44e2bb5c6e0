import laspy
import numpy as np
import pytest
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.config import Config, MapSettings, Margins, PlannerSettings
from uav_seg.errors import InputError
from uav_seg.mapping.survey.grid import FINE_CELLS
from uav_seg.mapping.survey_map import SurveyMap

DENSITIES = [0.3, 2, 20]


def land(density, size=80.0, seed=0):
    rng = np.random.default_rng(seed)
    xy = rng.uniform(0, size, (int(density * size**2), 2))
    return np.column_stack([xy, rng.normal(0, 0.02, len(xy))]), np.full(len(xy), Label.GROUND, np.uint8)


def within(xyz, low, high):
    return ((xyz[:, :2] > low) & (xyz[:, :2] < high)).all(axis=1)


def added(cloud, xyz, label):
    return np.vstack([cloud[0], xyz]), np.append(cloud[1], np.full(len(xyz), label, np.uint8))


def lattice(*axes):
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, 3).astype(float)


@pytest.mark.parametrize("label", [Label.BUILDING, Label.VEGETATION, Label.GROUND, Label.OTHER])
@pytest.mark.parametrize("density", DENSITIES)
def test_a_roof_without_walls_is_solid_below(slack_near, density, label):
    xyz, labels = land(density)
    roof = within(xyz, 30, 50)
    xyz[roof, 2] += 12
    labels[roof] = label
    map = SurveyMap(xyz, labels, Config())
    inset = min(1.5, 0.8 / np.sqrt(density))  # no survey places a wall better than its points are spaced
    under = np.linspace(30 + inset, 50 - inset, 9)
    assert (slack_near(map, lattice(under, under, [3, 10])) < 0).all()
    assert (slack_near(map, [(40, 40, 16 if label == Label.VEGETATION else 13.5), (22, 40, 3), (40, 58, 3)]) > 0).all()


def test_a_very_dense_survey_keeps_its_walls_tight(slack_near):
    xyz, labels = land(500, size=20.0)
    xyz[within(xyz, 7, 13), 2] += 6
    map = SurveyMap(xyz, labels, Config())
    assert slack_near(map, (10, 10, 3)) == -1
    assert 0.4 < slack_near(map, (5, 10, 3)) <= 1.01


def test_a_small_house_in_a_sparse_survey_is_solid(slack_near):
    xyz, labels = land(0.3)
    roof = within(xyz, 37, 44)
    xyz[roof, 2], labels[roof] = 8, Label.BUILDING
    assert slack_near(SurveyMap(xyz, labels, Config()), (40.5, 40.5, 4)) == -1


@pytest.mark.parametrize("label", [Label.OTHER, Label.BUILDING])
def test_a_deck_with_returns_beneath_it_can_be_flown_under(slack_near, label):
    deck = land(10, seed=1)[0]
    map = SurveyMap(*added(land(10), deck[within(deck, 30, 50)] + (0, 0, 10), label), Config())
    assert (slack_near(map, lattice(np.arange(25, 55), [35, 40, 45], [5])) > 0).all()


@pytest.mark.parametrize("density", DENSITIES)
def test_water_is_filled_from_its_banks(slack_near, density):
    xyz, labels = land(density)
    dry = ~within(xyz, (30, -1), (50, 81))
    map = SurveyMap(xyz[dry], labels[dry], Config())
    assert map.covers((40, 40, 5))
    assert slack_near(map, (40, 40, 0.5)) < 0 < slack_near(map, (40, 40, 1.5))


@pytest.mark.parametrize("density", [0.3, 5])
def test_land_that_was_not_surveyed_is_fenced_off(slack_near, density):
    xyz, labels = land(density, size=160.0)
    seen = ~within(xyz, 60, 161)
    map = SurveyMap(xyz[seen], labels[seen], Config())
    assert not map.covers((120, 120, 5)) and not map.covers((-50, 30, 5))
    way_out = np.linspace((30, 120, 4), (120, 120, 4), 200)
    assert slack_near(map, way_out).min() < 0 and slack_near(map, way_out + np.array([0, 0, 500])).min() < 0
    covered = [point for point in np.vstack([way_out, way_out - (40, 0, 0)]) if map.covers(point)]
    assert slack_near(map, covered).min() >= 0


@pytest.mark.parametrize("gap_m", [0.3, 3, 9])
def test_wires_are_whole_between_their_towers(slack_near, gap_m):
    rng = np.random.default_rng(2)

    def wire(x, y):
        return np.column_stack([x, np.full(len(x), y), 25 + 300 * (np.cosh((x - 100) / 300) - 1)])

    cloud = land(1, size=200.0)
    for y in (90, 94, 110):
        x = rng.uniform(10, 190, int(180 / gap_m))
        cloud = added(cloud, wire(x[np.abs(x - 60) > 8], y) + rng.normal(0, 0.03, 3), Label.WIRE)
    cloud = added(cloud, lattice([10, 190], np.arange(90, 111, 2), np.arange(1, 39)), Label.TOWER)
    map = SurveyMap(*cloud, Config())
    for y in (90, 94, 110):
        assert slack_near(map, wire(np.arange(10.0, 191), y)).max() < -4.5
    assert (slack_near(map, [(100, 100, 3), (100, 94, 70), (100, 135, 25)]) > 0).all()
    assert slack_near(map, (100, 102, 25)) < 0  # between the wires


@pytest.mark.parametrize("density", DENSITIES)
def test_stray_points_make_no_pillar_and_no_pit(slack_near, density):
    xyz, labels = land(density)
    xyz[within(xyz, 10, 35), 2] += 10
    strays = np.array([(60, 60, 30), (50, 20, 900), (22, 22, -15), (60, 30, -400), (5e6, 0, 0)], float)
    map = SurveyMap(*added((xyz, labels), strays, Label.OTHER), Config())
    assert (slack_near(map, [(60, 60, 15), (50, 20, 15)]) > 0).all()
    assert (slack_near(map, [(22, 22, 5), (60, 30, -0.5)]) == -1).all()
    assert all(slack_near(map, stray) == -1 for stray in strays)
    assert map.field.voxel <= 0.5 and map.bounds[1, 0] < 81 and -1 < map.bounds[0, 2] < map.bounds[1, 2] < 50


def test_of_two_distant_sites_the_one_asked_about_is_mapped():
    xyz, labels = added(land(2), land(1)[0] + (3e5, 0, 0), Label.GROUND)
    assert SurveyMap(xyz, labels, Config()).covers((40, 40, 5))
    assert SurveyMap(xyz, labels, Config(), keep=[(3e5 + 9, 9, 5)]).covers((3e5 + 40, 40, 5))


def test_a_fence_keeps_a_survey_of_many_kilometres_fine(slack_near):
    rng = np.random.default_rng(3)
    along = rng.uniform(0, 20_000, 400_000)
    xyz = np.column_stack([along + rng.uniform(-20, 20, len(along)), along, np.zeros(len(along))])
    xyz[within(xyz, 4995, 5005), 2] = 10
    config = Config(planner=PlannerSettings(bounds=(4900, 4900, 0, 5100, 5100, 40)))
    map = SurveyMap(xyz, np.full(len(xyz), Label.GROUND), config)
    assert map.field.voxel <= 0.5 and slack_near(map, (5000, 5000, 4)) < 0 < slack_near(map, (5010, 5000, 4))


def test_a_slope_is_followed_closely(slack_near):
    xyz, labels = land(10)
    xyz[:, 2] += 0.6 * xyz[:, 0]
    on_ground = lattice(np.arange(5, 75, 7), [20, 40], [0]) @ np.array([[1, 0, 0.6], [0, 1, 0], [0, 0, 1]])
    map = SurveyMap(xyz, labels, Config())
    up = np.array([0, 0, 1])
    assert (slack_near(map, on_ground - 3 * up) == -1).all() and (slack_near(map, on_ground + 2 * up) > 0).all()


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_no_place_has_more_slack_than_the_raw_points_give_it(slack_near, seed, labelled):
    rng = np.random.default_rng(seed)
    corner = np.array([5e5, 6e6, 100])
    xyz = corner + np.vstack([rng.uniform(0, 30, (300, 3)), rng.uniform(0, (30, 30, 0.4), (3000, 3))])
    labels = rng.integers(1, len(Label), len(xyz)).astype(np.uint8)
    config = Config(margins=Margins(clearance_m=0.6, ground_m=0.8, building_m=1.2, tower_m=1.5, wire_m=2))
    margins = config.margins.by_label()[labels * labelled]
    map = SurveyMap(xyz, labels if labelled else None, config)
    for probe in corner + rng.uniform(0, 30, (100, 3)):
        truth = (np.linalg.norm(xyz - probe, axis=1) - margins).min()
        assert min(slack_near(map, probe)[0], 2) <= truth + 1e-6
        if not labelled:
            assert slack_near(map, probe) >= truth - 1.8 * map.field.voxel


def test_bare_points_are_not_filled_in(slack_near):
    map = SurveyMap(lattice(np.arange(0, 20, 0.2), np.arange(0, 20, 0.2), [10]), None, Config(), keep=[(1, 1, 40)])
    assert slack_near(map, (10, 10, 5)) > 0 and map.covers((500, 0, 0)) and map.bounds[1, 2] > 40


def test_a_wall_of_solid_voxels_has_no_holes(slack_near):
    centres = np.arange(10) + 0.5
    map = SurveyMap(lattice([0.5], centres, centres), None, Config(margins=Margins(clearance_m=0.5)), point_size_m=1.0)
    assert slack_near(map, (0.5, 5, 5)) < 0 and slack_near(map, (0, 5, 5)) < 0
    assert np.allclose(((0.5 - map.field.origin) / map.field.voxel) % 1, 0.5)


def test_the_voxel_follows_the_size_of_the_job():
    def field(extent, **settings):
        return SurveyMap(np.array([(0, 0, 0), extent], float), None, Config(**settings)).field

    assert field((10, 10, 5)).voxel == 0.2 and field((10, 10, 5)).depth.size <= FINE_CELLS
    assert field((300, 300, 50)).voxel == 0.5
    assert field((990, 990, 300)).voxel > 0.5
    assert field((990, 990, 300), planner=PlannerSettings(bounds=(0, 0, 0, 200, 200, 50))).voxel == 0.5
    with pytest.raises(InputError, match="limit"):
        field((300, 300, 50), map=MapSettings(voxel_m=0.001))


@pytest.mark.parametrize("label", list(Label))
@pytest.mark.parametrize("count", [1, 2, 7])
def test_the_smallest_clouds_are_mapped(slack_near, label, count):
    xyz = np.vstack([np.outer(np.arange(count), (2.0, 0, 0)), (np.nan, 0, 0)])
    map = SurveyMap(xyz, np.full(count + 1, label), Config())
    assert slack_near(map, (0, 0, 0)) <= -1 and np.isfinite(map.bounds).all()


@pytest.mark.parametrize(
    ("xyz", "labels", "cause"),
    [
        (np.empty((0, 3)), None, "no finite"),
        (np.full((2, 3), np.nan), None, "no finite"),
        (np.zeros((2, 2)), None, "shape"),
        (np.zeros((2, 3)), np.ones(3), "2 points"),
        (np.zeros((2, 3)), np.array([2, 14]), "LAS codes"),
    ],
)
def test_bad_input_is_named(xyz, labels, cause):
    with pytest.raises(InputError, match=cause):
        SurveyMap(xyz, labels, Config())


def test_a_real_line_thinned_to_a_thirtieth_keeps_its_wires(data):
    las = laspy.read(data / "train" / "nl_line_a.laz")
    labels = np.argmax(np.asarray(las.classification)[:, None] == LAS_CODES, axis=1).astype(np.uint8)
    kept = np.random.default_rng(0).random(len(labels)) < 1 / 30
    obstacles = SurveyMap(las.xyz[kept], labels[kept], Config()).obstacles
    wires = obstacles.label == Label.WIRE
    distance = cKDTree((obstacles.low + obstacles.high)[wires] / 2).query(las.xyz[labels == Label.WIRE])[0]
    assert np.mean(distance < 0.75) > 0.9
