"""What the classification codes of a LAS file mean: the ASPRS standard's, from LAS 1.1 to 1.4."""

from collections.abc import Iterable

import numpy as np

from uav_seg.cloud.classes import Label

NOISE_CODES = (7, 18)  # low and high
SHIELD_WIRE_CODE, BRIDGE_CODE = 13, 17

# The other codes say nothing of what a point is: 0 is never classified, 12 overlap, and the rest are reserved or mean
# what their user likes.
CODES_OF_LABEL = {
    Label.OTHER: (1, BRIDGE_CODE, *NOISE_CODES),  # a bridge is no ground: there is air under it
    Label.GROUND: (2, 8, 9, 10, 11),  # and the terrain's key points, water, rails and roads
    Label.VEGETATION: (3, 4, 5),
    Label.BUILDING: (6,),
    Label.WIRE: (SHIELD_WIRE_CODE, 14),
    Label.TOWER: (15,),
    Label.INSULATOR: (16,),
}


def code_table(codes: Iterable[int]) -> np.ndarray:
    """(256,) bool, indexed by code: whether it is one of these."""
    return np.isin(np.arange(256), list(codes))


# Indexed by code. A point whose code has no class is still an obstacle.
LABEL_OF_CODE = np.select(
    [code_table(codes) for codes in CODES_OF_LABEL.values()], list(CODES_OF_LABEL), Label.OTHER
).astype(np.uint8)
HAS_LABEL = code_table(code for codes in CODES_OF_LABEL.values() for code in codes)
IS_NOISE = code_table(NOISE_CODES)
