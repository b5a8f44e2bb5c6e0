import numpy as np
import pytest
from scipy.spatial import KDTree

from uav_seg.ops.voxels.grid import voxelise
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.segmentation.tiles import OVERLAP_M, close_gaps, cut_tiles


def land(seed, side_m, count):
    return np.random.default_rng(seed).uniform(0, (side_m, side_m, 3), (count, 3))


@pytest.mark.parametrize(("side_m", "most"), [(50, 100), (300, 2000), (3000, 10**6), (1e7, 10**6)])
def test_each_voxel_is_owned_once_and_has_its_surroundings(side_m, most):
    voxels, _ = voxelise(land(0, side_m, 6000 if side_m < 1e4 else 300), 0.5)
    tiles = list(cut_tiles(voxels, most))
    assert np.array_equal(np.sort(np.concatenate([tile.rows[tile.own] for tile in tiles])), np.arange(len(voxels)))
    xy = voxels.cells[:, :2] * 0.5
    for tile in tiles[:20]:
        distance, _ = KDTree(xy[tile.rows[tile.own]]).query(xy, p=np.inf)
        assert np.isin(np.flatnonzero(distance <= OVERLAP_M), tile.rows).all()


def test_crowded_land_is_cut_to_the_limit():
    voxels, _ = voxelise(land(0, 600, 50_000), 0.5)
    sizes = [len(tile.rows) for tile in cut_tiles(voxels, 8000)]
    assert max(sizes) <= 8000
    assert sum(sizes) < 2 * len(voxels)


def test_a_stray_point_gets_a_tile_of_its_own_and_cuts_no_other():
    voxels, _ = voxelise(np.vstack([land(0, 100, 5000), [(5e6, -5e6, 0)]]), 0.5)
    assert sorted(len(tile.rows) for tile in cut_tiles(voxels)) == [1, len(voxels) - 1]


@pytest.mark.parametrize("side_m", [3e3, 3e4, 3e5, 1e9])
def test_scattered_points_share_tiles_however_far_apart(side_m):
    voxels, _ = voxelise(land(0, side_m, 20_000), 0.5)
    tiles = list(cut_tiles(voxels, scattered=True))
    assert np.array_equal(np.sort(np.concatenate([tile.rows[tile.own] for tile in tiles])), np.arange(len(voxels)))
    assert len(tiles) <= 64
    assert all(np.ptp(close_gaps(voxels[tile.rows], 32).cells, axis=0).max() * 0.5 < 80_000 for tile in tiles)


def test_islands_that_share_a_tile_are_labelled_as_each_is_alone(line_site):
    island, segmenter = line_site()[0][::12].round(2) + 0.005, load_segmenter(device="cpu")
    together = np.vstack([np.add(island, place) for place in [(0, 0, 0), (3.2e6, 0, 0), (0, -6.4e8, 0)]])
    assert len(list(cut_tiles(voxelise(together, 0.5)[0], scattered=True))) == 1
    assert (segmenter.segment(together).labels.reshape(3, -1) == segmenter.segment(island).labels).mean() > 0.999
