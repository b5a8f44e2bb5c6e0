import numpy as np
import pytest

from uav_seg.mapping.boxes import point_boxes
from uav_seg.ops.neighbours.box_index import index_boxes, overlapping

MARGINS = np.array([1.0, 1.0, 2.0, 5.0])


@pytest.mark.parametrize("seed", range(4))
def test_the_index_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    low = np.vstack([rng.uniform(-100, 100, (2000, 3)), (5e6, -5e6, 0), (1e30, -1e30, 0)])
    high = low + rng.uniform(0, 12, low.shape)
    index = index_boxes(low, high)
    queries = [np.sort(rng.uniform(-130, 130, (2, 3)), axis=0) for _ in range(50)]
    for first, last in [*queries, np.outer((-np.inf, np.inf), np.ones(3)), (low[-2], low[-2])]:
        expected = np.flatnonzero(((low <= last) & (high >= first)).all(axis=1))
        assert np.array_equal(np.sort(overlapping(index, first, last)), expected)


@pytest.mark.parametrize("seed", range(4))
def test_each_point_lies_in_a_box_with_at_least_its_margin(slack, seed):
    rng = np.random.default_rng(seed)
    xyz, labels = rng.uniform(0, (2, 2, 6), (1500, 3)), rng.choice(4, 1500, p=(0.9, 0.04, 0.03, 0.03)).astype(np.uint8)
    assert (slack(point_boxes(xyz, labels, MARGINS, 0.5), xyz) <= -MARGINS[labels]).all()


def test_an_upright_run_is_one_box_and_a_leaning_one_is_not():
    heights, labels = np.arange(0, 10, 0.1), np.zeros(100, np.uint8)
    assert len(point_boxes(np.outer(heights, (0, 0, 1)), labels, MARGINS, 0.5)) == 1
    leaning = point_boxes(np.outer(heights, (0.05, 0, 1)), labels, MARGINS, 0.5)
    assert (leaning.high - leaning.low)[:, 0].max() < 0.08
