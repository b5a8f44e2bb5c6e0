import json
from dataclasses import replace

import laspy
import numpy as np
import pytest

from uav_seg.cli.main import main
from uav_seg.errors import InputError
from uav_seg.io.clouds import cloud_from_array
from uav_seg.rescaled_grid import rescale, rescaled_grid

ORIGIN = np.array([500_000, 4_000_000, 100])


def write_las(path, rows):
    las = laspy.create(point_format=6)
    las.header.offsets = ORIGIN
    las.xyz, las.classification = np.array(rows)[:, :3] + ORIGIN, [row[3] for row in rows]
    las.write(path)
    return path


@pytest.fixture
def survey(tmp_path):
    crown = [(101, 25.2, 5.05, code) for code in (5, 5, 6)]
    corners = [(0, 0, 0, 2), (200, 50, 10, 14)]
    return write_las(tmp_path / "in.las", [*corners, *crown, (21, 0, 0.35, 3), (41, 0, 0.35, 6)])


def test_rescale_is_the_papers_equation():
    values = np.random.default_rng(0).normal(size=(50, 3)) * (1000, 1, 0)
    scaled = rescale(values, values.min(axis=0), values.max(axis=0))
    for axis in range(2):
        x = values[:, axis]
        np.testing.assert_allclose(scaled[:, axis], (x - min(x)) * (100 - 0) / (max(x) - min(x)) + 0)
    assert not scaled[:, 2].any()


def test_cells_hold_their_position_commonest_class_and_occupancy(survey, tmp_path, capsys):
    assert main(["grid", str(survey), str(tmp_path / "grid.NPZ"), "--trust-labels", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["cell_size"] == pytest.approx([2, 0.5, 0.1])
    grid = np.load(tmp_path / "grid.NPZ")
    assert {tuple(cell): grid["label"][tuple(cell)] for cell in np.argwhere(grid["occupancy"])} == {
        (0, 0, 0): 200800,
        (10, 0, 3): 200400,
        (20, 0, 3): 200101,
        (50, 50, 50): 200301,
        (99, 99, 99): 200900,
    }
    np.testing.assert_allclose([grid[axis][50] for axis in "xyz"] - ORIGIN, (101, 25.25, 5.05))
    assert grid["colours"][grid["codes"] == 200301].tolist() == [[0.75, 0.75, 0.0]]


@pytest.mark.parametrize("xyz", [[(1, 2, 3)], [(1, 2, 3), (np.nan, 0, 0), (1, 2, 3)]])
def test_the_network_labels_a_cloud_with_no_extent(xyz):
    grid = rescaled_grid(cloud_from_array(np.array(xyz, float)))
    assert grid.occupancy.sum() == grid.occupancy[0, 0, 0] == 1


def test_a_wrong_suffix_or_an_input_is_not_written_over(survey, tmp_path):
    with pytest.raises(InputError, match=r"must end in \.npz"):
        rescaled_grid(survey, tmp_path / "grid.csv")
    np.savez(tmp_path / "cloud.npz", xyz=np.eye(3))
    with pytest.raises(InputError, match="also an input"):
        rescaled_grid(tmp_path / "cloud.npz", tmp_path / "cloud.npz")
    with pytest.raises(InputError, match="also an input"):
        rescaled_grid(tmp_path, tmp_path / "cloud.npz")


@pytest.mark.parametrize(("crs", "scale"), [(None, 1), ("EPSG:4326", 1e-5)])
@pytest.mark.parametrize("stray", [(5e6, 0, 0), (0, -5e6, 0), (0, 0, 5e6)])
def test_a_far_stray_is_left_out(crs, scale, stray):
    xyz, units = np.random.default_rng(0).uniform(0, 50, (2000, 3)), (scale, scale, 1)
    clouds = (cloud_from_array(points * units, crs) for points in (xyz, np.vstack([xyz, stray])))
    clean, strayed = (
        rescaled_grid(replace(cloud, fields={"classification": np.full(len(cloud), 2, np.uint8)}), model=None)
        for cloud in clouds
    )
    assert np.array_equal(clean.label, strayed.label) and np.array_equal(clean.bounds, strayed.bounds)
