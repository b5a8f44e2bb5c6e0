"""The PHAM paper's five classes, with their codes and colours.

They have no wire or tower, so no network here predicts them: labels are put into them on the way out.
"""

from typing import NamedTuple

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.las_codes import CODES_OF_LABEL


class PhamClass(NamedTuple):
    name: str
    code: int
    colour: tuple[float, float, float]  # red, green and blue, from 0 to 1
    las_codes: tuple[int, ...]


PHAM_CLASSES = (
    PhamClass("others", 200900, (0.77, 0.93, 0.49), ()),  # and every code that is not listed below
    PhamClass("building", 200101, (0.53, 0.81, 0.98), CODES_OF_LABEL[Label.BUILDING]),
    PhamClass("tree", 200301, (0.75, 0.75, 0.00), (5,)),
    PhamClass("veg", 200400, (0.31, 0.58, 0.80), (3, 4)),
    PhamClass("ground", 200800, (0.68, 0.85, 0.90), CODES_OF_LABEL[Label.GROUND]),
)

# Indexed by LAS code: a row of PHAM_CLASSES.
PHAM_CLASS_OF_CODE = np.array(
    [next((row for row, each in enumerate(PHAM_CLASSES) if code in each.las_codes), 0) for code in range(256)], np.uint8
)
