"""Scenes and crops."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import LABEL_OF_FINE, Fine
from uav_seg.sim.worlds import make_world
from uav_seg.training.config import TrainConfig, find_files, read_config
from uav_seg.training.data import augment
from uav_seg.training.data.mixture import Mixture
from uav_seg.training.data.pasting import pasted_scene
from uav_seg.training.data.planting import with_plants
from uav_seg.training.data.scenes import BUILDING, GROUND, OTHER, POWER, TOWER, VEGETATION, Points, Scene
from uav_seg.training.data.simulated import simulate
from uav_seg.training.data.store import SceneStore
from uav_seg.training.data.views import drone_views

CONFIGS = sorted((Path(__file__).parents[3] / "config").glob("train*.yaml"))


@pytest.fixture(autouse=True)
def no_kept_scenes(monkeypatch):
    monkeypatch.delenv("UAV_SEG_SCENES", raising=False)


@pytest.fixture(scope="module")
def hillside():
    xy = np.random.default_rng(0).uniform(-60, 60, (60_000, 2))
    return Scene.of(Points.of(np.column_stack([xy, 0.2 * xy[:, 0]]), np.full(len(xy), Fine.GROUND)))


def test_a_square_holds_exactly_the_points_inside(hillside):
    centre = np.array([10, -5, 2], np.float32)
    inside = (np.abs(hillside.points.xyz - centre)[:, :2] <= 8).all(axis=1)
    assert np.array_equal(hillside.square(centre, 16).xyz, hillside.points.xyz[inside] - centre)


@pytest.mark.parametrize("seed", range(4))
def test_pasted_things_stand_on_the_real_ground(hillside, seed):
    points = pasted_scene(np.random.default_rng(seed), [hillside]).points
    ground = points.only(GROUND)
    height = points.xyz[:, 2] - 0.2 * points.xyz[:, 0]
    standing = points.only(BUILDING | VEGETATION | TOWER)
    assert np.abs(height[ground]).max() < 0.01
    assert -1 < np.percentile(height[standing], 0.1) < 3


def test_canopy_only_hides_the_ground_under_a_crown_but_no_wire():
    xyz = np.repeat([(0.1, 0.1, 10), (0.1, 0.1, 5), (0.1, 0.1, 0), (9, 9, 0)], 100, axis=0)
    points = Points.of(xyz, np.repeat([Fine.FOLIAGE, Fine.CONDUCTOR, Fine.GROUND, Fine.GROUND], 100))
    left = augment.canopy_only(np.random.default_rng(0), points)
    assert left.only(POWER).sum() == left.only(VEGETATION).sum() == 100
    assert 100 <= left.only(GROUND).sum() < 125


@pytest.mark.parametrize("seed", range(5))
def test_real_plants_are_set_beside_a_roof_and_never_under_it(seed):
    rng = np.random.default_rng(seed)
    xy = rng.uniform(-15, 15, (20_000, 2))
    roof = (np.abs(xy) < 6).all(axis=1)
    yard = Points.of(np.column_stack([xy, 5.0 * roof]), np.where(roof, Fine.ROOF, Fine.GROUND))
    wood = Scene.of(Points.of(rng.uniform(0, (30, 30, 12), (20_000, 3)), np.full(20_000, Fine.FOLIAGE)))
    planted = with_plants(rng, yard, 22.0, wood)
    plants = planted.xyz[planted.only(VEGETATION)]
    assert len(plants) > 10
    assert (plants[(np.abs(plants[:, :2]) < 6).all(axis=1), 2] > 5).all()


def test_crops_are_the_same_from_a_fresh_store_a_used_one_and_a_damaged_one(hillside, tmp_path):
    kinds = {kind: {"scenes": 1} for kind in ("pasted", "towers", "aerial")}
    config = TrainConfig(surveys=[{"files": "a.las"}], simulated=kinds)

    def crops():
        mixture = Mixture(config, [[hillside]], SceneStore(tmp_path))
        return np.concatenate([crop.xyz for crop in islice(mixture.crops(np.random.default_rng(0)), 60)])

    fresh = crops()
    assert np.isfinite(fresh).all()
    assert len(list(tmp_path.iterdir())) == 3
    assert np.array_equal(crops(), fresh)
    next(tmp_path.glob("aerial*")).write_bytes(b"cut off")
    assert np.array_equal(crops(), fresh)


def test_a_stored_scene_is_made_once_and_comes_back_whole(hillside, tmp_path):
    SceneStore(tmp_path).get("hill", lambda: [hillside, hillside])
    _, stored = SceneStore(tmp_path).get("hill", pytest.fail)
    assert np.array_equal(stored.points.xyz, hillside.points.xyz)
    assert np.array_equal(stored.points.targets, hillside.points.targets)
    assert np.array_equal(stored.places[Label.GROUND], hillside.places[Label.GROUND])
    assert (stored.area_m2, stored.voxels_per_m2) == (hillside.area_m2, hillside.voxels_per_m2)


def test_views_from_the_ground_hold_clutter_and_walls():
    views = [view for seed in range(3_000_000, 3_000_003) for view in simulate("streets", seed, [])]
    assert not any(view.from_above for view in views)
    assert min(sum(view.points.only(target).sum() for view in views) for target in (OTHER, BUILDING, GROUND)) > 100


def test_a_drones_view_carries_the_labels_of_what_was_hit():
    world = make_world("corridor", 1_500_000)
    views = drone_views(np.random.default_rng(1_500_000), world)
    assert len(views[0].xyz) < len(views[-1].xyz)
    xyz, labels = views[-1].xyz, LABEL_OF_FINE[views[-1].fine]
    wires, ground = xyz[labels == Label.WIRE], xyz[labels == Label.GROUND]
    assert np.median(world.distances(wires, np.zeros(len(wires)))[1]) < 0.3
    assert np.median(np.abs(ground[:, 2] - world.terrain.height(ground[:, :2]))) < 0.3


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_a_shipped_config_is_valid_and_reads_every_training_file_and_no_other(data, path):
    config = read_config(path)
    config.check(path.name)
    patterns = (*config.validation, *(pattern for survey in config.surveys for pattern in survey.files))
    assert set(find_files(patterns)) == set((data / "train").resolve().iterdir())
