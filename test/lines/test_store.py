import numpy as np
import pytest

from uav_seg.cloud.classes import Label
from uav_seg.lines import store
from uav_seg.lines.store import PointStore, inside


@pytest.mark.parametrize("origin", [(0, 0, 0), (-654321.0, 5432109.0, 3000.0)])
def test_a_box_holds_the_points_that_brute_force_finds(origin, tmp_path):
    rng = np.random.default_rng(0)
    xyz, labels = rng.uniform(-150, 150, (6000, 3)) + origin, rng.integers(0, 8, 6000, np.uint8)
    with (tmp_path / "points").open("w+b") as file:
        points = PointStore(zip(np.split(xyz, 6), np.split(labels, 6), strict=True), file)
        for box in np.sort(rng.uniform(-200, 200, (20, 2, 2)), axis=1) + origin[:2]:
            patch, wanted = points.within(box), inside(xyz, box)
            order, true_order = np.argsort(patch.xyz[:, 0]), np.argsort(xyz[wanted, 0])
            np.testing.assert_allclose(patch.xyz[order], xyz[wanted][true_order], atol=1e-3, rtol=0)
            assert np.array_equal(patch.labels[order], labels[wanted][true_order])


def test_blocks_are_small_and_hold_every_point_once(monkeypatch):
    monkeypatch.setattr(store, "_BLOCK_POINTS", 500)
    xyz = np.random.default_rng(1).uniform(-300, 300, (20000, 3))
    xyz[:3] = (5e6, 0, 0), (np.nan, 0, 0), (1e30, 0, 0)
    points = PointStore([(xyz, np.ones(len(xyz), np.uint8)), (xyz[:0], np.ones(0, np.uint8))])
    sizes = [len(points.within(box).xyz) for box in points.blocks()]
    assert sum(sizes) == len(xyz) - 2
    assert max(sizes) <= 500


def test_one_wrong_label_does_not_raise_the_ground(new_scene):
    scene = new_scene().ground((0, 0), (20, 20))
    scene.parts.insert(0, (np.array([[10.0, 10.0, 15.0]]), np.array([Label.GROUND], np.uint8)))
    patch = PointStore([scene.points]).within(np.array([[0, 0], [20, 20]]))
    np.testing.assert_equal(patch.ground(np.array([[10.0, 10.0], [500.0, 0.0]])), [0.0, np.nan])
