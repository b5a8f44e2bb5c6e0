import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.las_codes import LABEL_OF_CODE
from uav_seg.segmentation.las_codes import codes_of, height_above


def test_every_label_has_its_code_and_comes_back_from_it():
    labels = np.arange(len(Label), dtype=np.uint8)
    codes = codes_of(labels, None, np.array([np.inf]))
    assert codes.tolist() == [0, 1, 2, 5, 6, 14, 15, 16]
    assert np.array_equal(LABEL_OF_CODE[codes[1:]], labels[1:])


def test_vegetation_is_coded_by_its_height():
    plants = np.full(4, Label.VEGETATION, np.uint8)
    assert codes_of(plants, None, np.array([-1.0, 0.2, 1.0, 9.0])).tolist() == [3, 3, 4, 5]


def test_height_over_sloping_ground_and_over_none():
    x, y = np.indices((40, 40)).reshape(2, -1) * 0.5
    corner = np.array([6e5, 5e6, 800])
    ground = np.column_stack([x, y, 0.3 * x]) + corner
    plants = np.array([(15.1, 5.1, 4.5 + height) for height in (0.2, 1.0, 9.0)]) + corner
    np.testing.assert_allclose(height_above(plants, ground), [0.2, 1.0, 9.0], atol=0.16)
    assert height_above(plants, ground[:0]).tolist() == [np.inf] * 3
