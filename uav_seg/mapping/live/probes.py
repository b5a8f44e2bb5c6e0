"""Whether a return hangs in the air, by where the rays round it ended.

A ring of returns on far ground, a wall or a ceiling is as thin as a wire. But on one side of it, the rays stop no
farther away.
"""

import numpy as np
from numba import njit

from uav_seg.mapping.live.cells import AHEAD, FREE, is_inside, leaf
from uav_seg.mapping.live.range_image import SILENT, STEPS_PER_CELL, RangeImage, project_into
from uav_seg.mapping.live.surroundings import CLEAR_M
from uav_seg.runtime.simd import prefetch_item

CLOSED = 0  # the rays under it end no farther away
OPEN_AT_SIDES = 1  # the same, but those beside it go past: a guy or a pole
LIDDED = 2  # open only under it: a ceiling, or the lowest of several wires
UNSEEN, PERHAPS, OPEN = 3, 4, 5
_PROBE_M, _PROBE_RAD = 0.8, 0.045  # clear of a wire, and of the pixels that its returns fill
_DOWN = (1.0, 2.0, -1.0, -2.0, 0.0, 0.0, 3.5, -3.5)  # clear of it, of a bundle, to each side, and of a line
_ASIDE = (0.0, 0.0, 0.0, 0.0, 1.5, -1.5, 0.0, 0.0)
_PROBES = len(_DOWN)
_NEAREST_LID = 0.3  # of the range; what is nearer than that only stands in front


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def judge(state: np.ndarray, places: np.ndarray, image: RangeImage, voxel: float, sure: float) -> np.ndarray:
    """A verdict on each of (N, 3) returns, in cells. Within `sure`, silence at the edge of the view says something."""
    filled, visible, at, count = image.filled, image.visible, image.eye.position, len(places)
    aims, distances = np.empty((3, _PROBES * count), np.float32), np.empty(count)
    for i in range(count):
        x, y, z = places[i, 0] - at[0], places[i, 1] - at[1], places[i, 2] - at[2]
        level, distances[i] = np.sqrt(x * x + y * y) + 1e-6, np.sqrt(x * x + y * y + z * z) + 1e-6
        dip, slope = min(max(_PROBE_M / voxel / distances[i], _PROBE_RAD), 2 * _PROBE_RAD), z / level
        for probe in range(_PROBES):  # in world axes, however the sensor is mounted
            turn, swing, column = dip * _DOWN[probe], dip * _ASIDE[probe], np.uint64(i * _PROBES + probe)
            aims[0, column], aims[1, column] = x * (1 + turn * slope) - y * swing, y * (1 + turn * slope) + x * swing
            aims[2, column] = z - turn * level
    pixels, ranges = np.empty((count, _PROBES), np.uint32), np.empty(count * _PROBES, np.float32)
    project_into(image.eye, aims[0], aims[1], aims[2], len(ranges), pixels.reshape(-1), ranges)
    verdicts, drop = np.empty(count, np.uint8), int(CLEAR_M / voxel + 0.5)
    for i in range(count):
        soon = min(i + AHEAD, count - 1)
        column = int(places[soon, 0]) * state.shape[1] + int(places[soon, 1])
        prefetch_item(state, column * state.shape[2] + int(places[soon, 2]) - drop)
        x, y, z = int(places[i, 0]), int(places[i, 1]), int(places[i, 2])
        under, lower, over, higher = pixels[i, 0], pixels[i, 1], pixels[i, 2], pixels[i, 3]
        behind = (distances[i] + CLEAR_M / voxel) * STEPS_PER_CELL
        if _is_free_patch(state, x, y, z - drop):  # rays under it may have ended on the next wire
            verdict = OPEN
        elif not visible[under] and visible[higher] and filled[over] > 2 * behind and distances[i] <= sure:
            verdict = PERHAPS  # at the lower edge of the view, where ground would go on just over it
        elif visible[under] or filled[under] != SILENT:
            # Silence counts in view, and under something overhead, since that is toward the middle of the view.
            sighted = visible[lower] or filled[lower] != SILENT or places[i, 2] > at[2]
            passes_under = filled[under] > behind or (filled[lower] > behind and sighted)
            lowest = pixels[i, 6]  # one of several wires, with only the distance over them and under them
            is_in_line = visible[lowest] and visible[higher] and min(filled[lowest], filled[higher]) > 2 * behind
            verdict = OPEN if passes_under or is_in_line else CLOSED
        else:
            verdict = UNSEEN
        highest = pixels[i, 7]
        has_sky = visible[highest] and filled[highest] == SILENT
        if verdict == OPEN and not (has_sky or _is_free_patch(state, x, y, z + drop)):
            nearest = _NEAREST_LID * behind
            goes_on = filled[under] < 2 * behind  # as a ceiling would, where the view ends over it
            is_over = nearest < filled[over] < behind or (goes_on and not visible[over])
            if is_over and (nearest < filled[higher] < behind or (goes_on and not visible[higher])):
                verdict = LIDDED
        left, right = pixels[i, 4], pixels[i, 5]
        if verdict == CLOSED and min(filled[left], filled[right]) > behind:
            verdict = OPEN_AT_SIDES
        verdicts[i] = verdict
    return verdicts


@leaf
def _is_free_patch(state: np.ndarray, x: int, y: int, z: int) -> bool:
    """Whether a level patch of 3 x 3 cells has been seen to be empty."""
    if not (is_inside(state, x - 1, y - 1, z) and is_inside(state, x + 1, y + 1, z) and state[x, y, z] == FREE):
        return False
    free = 0
    for i in range(x - 1, x + 2):
        for j in range(y - 1, y + 2):
            free += state[i, j, z] == FREE
    return free == 9
