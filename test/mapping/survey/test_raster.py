import numpy as np
import pytest
from scipy import ndimage

from uav_seg.mapping.survey.raster import dilated, fill_from_nearest


@pytest.mark.parametrize("radius", [0, 1, 3])
def test_dilation_is_scipys(radius):
    image = np.random.default_rng(0).normal(size=(9, 14))
    assert np.array_equal(dilated(image, radius), ndimage.maximum_filter(image, 2 * radius + 1))


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (23, 31)])
@pytest.mark.parametrize("share", [0, 0.05, 0.5])
def test_wanted_pixels_get_the_highest_of_the_nearest_known_ones(shape, share):
    rng = np.random.default_rng(1)
    heights, wanted = np.where(rng.random(shape) < share, rng.normal(size=shape), -np.inf), rng.random(shape) < 0.7
    known, expected, other = np.argwhere(np.isfinite(heights)), heights.copy(), heights + 1
    for pixel in np.argwhere(wanted) if len(known) else []:
        squares = np.square(known - pixel).sum(axis=1)
        expected[tuple(pixel)] = heights[tuple(known[squares == squares.min()].T)].max()
    fill_from_nearest(heights, wanted, other)
    assert np.array_equal(heights, expected) and np.array_equal(other, expected + 1)
