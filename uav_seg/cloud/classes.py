"""What a point or a cell can be."""

from enum import IntEnum

import numpy as np


class Label(IntEnum):
    """The classes that networks predict and maps store, as uint8."""

    UNLABELLED = 0
    OTHER = 1
    GROUND = 2
    VEGETATION = 3
    BUILDING = 4
    WIRE = 5
    TOWER = 6
    INSULATOR = 7


HANGING = (Label.WIRE, Label.TOWER, Label.INSULATOR)  # there is air under these

# Indexed by Label. Vegetation is written as 3, 4 or 5 by its height above the ground.
LAS_CODES = np.array([0, 1, 2, 5, 6, 14, 15, 16], np.uint8)

# Indexed by Label: red, green, blue.
COLOURS = np.array(
    [
        (130, 130, 130),
        (170, 150, 190),
        (196, 170, 125),
        (60, 150, 70),
        (70, 120, 200),
        (225, 40, 40),
        (245, 150, 20),
        (200, 40, 200),
    ],
    np.uint8,
)
