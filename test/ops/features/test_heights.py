import numpy as np
import pytest
from scipy import ndimage

from uav_seg.ops.features import heights
from uav_seg.ops.features.heights import erosion, ground_under, height_feature, height_features, surfaces


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (37, 5), (50, 70)])
@pytest.mark.parametrize("radius", [0, 1, 2, 7, 10, 31])
def test_erosion_matches_scipy(shape, radius):
    raster = np.random.default_rng(0).random(shape, np.float32)
    assert np.array_equal(erosion(raster, radius), ndimage.minimum_filter(raster, 2 * radius + 1, mode="nearest"))


def test_openings_match_scipy():
    raster = np.random.default_rng(0).random((50, 70), np.float32)
    for radius, opened in zip((1, 3, 7, 15, 31), surfaces(raster, raster, erosion, np.where)[4:9], strict=True):
        assert np.array_equal(opened, ndimage.grey_opening(raster, 2 * radius + 1, mode="nearest"))


def test_the_ground_under_a_point_is_that_of_a_nearest_square():
    rng = np.random.default_rng(0)
    xyz = np.column_stack([np.indices((40, 30)).reshape(2, -1).T - 7.5, rng.random(1200)])
    is_ground = rng.random(1200) < 0.02
    steps = np.abs(xyz[:, None, :2] - xyz[is_ground, :2]).sum(axis=2)
    chosen = np.abs(ground_under(xyz, is_ground)[:, None] - xyz[is_ground, 2]).argmin(axis=1)
    assert np.array_equal(steps[np.arange(1200), chosen], steps.min(axis=1))
    assert (ground_under(xyz, np.zeros(1200, bool)) == -np.inf).all()


def test_a_roof_on_a_slope_stands_clear_despite_a_pit_and_a_lake():
    x, y = np.indices((150, 150)).reshape(2, -1) + 0.5
    roof, lake = (abs(x - 75) < 6) & (abs(y - 75) < 6), (abs(x - 75) < 9) & (abs(y - 50) < 9)
    xyz = np.vstack([np.column_stack([x, y, 0.1 * x + 5 * roof])[~lake], [(75, 90, -40)]])
    features = height_features(xyz)
    assert np.isfinite(features).all()
    over_closed_opening = features[:-1, 11]
    inland = ((abs(x - 75) < 50) & ~roof)[~lake]
    assert over_closed_opening[roof[~lake]] == pytest.approx(height_feature(np.float64(5)), abs=0.001)
    assert over_closed_opening[inland] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("side_m", [3, 60, 500])
def test_the_occupied_squares_alone_give_what_the_raster_gives(monkeypatch, side_m):
    xyz = np.random.default_rng(0).uniform(-side_m, side_m, (2000, 3))
    is_ground, found = np.arange(2000) == 7, []
    for scattered in (False, True):
        monkeypatch.setattr(heights, "_is_scattered", lambda *_, scattered=scattered: scattered)
        found.append(np.column_stack([height_features(xyz), ground_under(xyz, is_ground)]))
    assert np.array_equal(*found)
