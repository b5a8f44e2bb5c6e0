"""Where a wire may be beyond its last returns: a row of boxes that widens with the doubt in its direction and sag.

It runs on to a support or any solid, or to a stretch that rays have shown to be empty. Free cells show no such thing,
since a wire that is dark or seen end-on returns nothing.
"""

import numpy as np
from numba import njit

from uav_seg.lines.catenary import USUAL_CURVATURE, Wire
from uav_seg.mapping.live.cells import Table, is_inside
from uav_seg.mapping.live.range_image import STEPS_PER_CELL, RangeImage, project
from uav_seg.mapping.live.surroundings import CLEAR_M, could_end_a_wire, count_round

TIMES_MEASURED, LONGEST_M = 4.0, 100.0
_LAID_M = 64.0  # from the sensor; the rest waits until it matters
_NOISE_M, _SIGMAS, _WIDEST_M = 0.08, 1.5, 2.5  # of a hit; the envelope's half width, and its limit
_SPARE_M, _SPARE_SHARE = 0.1, 0.25  # a box is laid this much too wide, so that the next fit seldom moves it
_SLACK_M = 0.5  # by this much more, a box is too wide or in another place
_LOOKS, _EMPTY_M, _ACROSS = 5, 4, 0.8  # looks, at each of so many metres; the cosine of the angle to the wire

# One for each metre along a world axis, in a ring, so that a box keeps its place from fit to fit.
PIECES = 256
PIECE = np.dtype(
    [
        ("low", np.float64, 3),
        ("high", np.float64, 3),
        ("looks", np.int32),  # how often it was seen from near and from the side, and gave no return
        ("laid", np.bool_),
    ],
    align=True,
)


@njit(cache=True, nogil=True)
def envelope(wire: Wire, stations: np.ndarray, reach: np.ndarray, axis: int, eye: np.ndarray) -> np.ndarray:
    """(2, N, 10): outward from each end, a piece's metre along `axis`, its two ends, and its doubt. NaN past the last.

    `stations` are those of the wire's hits, and `reach` is how far it runs on from each end.
    """
    stretch, count, spread = np.hypot(1, wire.slope), len(stations), np.square(stations).sum() + 1e-9
    mean_bow = spread / count / 2
    skew = (stations**3).sum() / 2 / spread
    bows = np.square(np.square(stations) / 2 - mean_bow - skew * stations).sum() + 1e-9
    # A short stretch shows no sag, so it is taken to have the usual one unless its hits plainly say otherwise.
    fitted, measured = wire.curvature * stretch, _NOISE_M * stretch / np.sqrt(bows)
    prior = max(USUAL_CURVATURE, abs(fitted - USUAL_CURVATURE) - 2 * measured)
    trust = prior**2 / (prior**2 + measured**2)
    change, bend_doubt = (1 - trust) * (USUAL_CURVATURE - fitted), np.sqrt(trust) * measured

    origin, rate = np.array([wire.x, wire.y, wire.z]), np.array([wire.east, wire.north, wire.slope])
    pieces = np.full((2, int(LONGEST_M) + 2, 10), np.nan)
    for side, end in enumerate((wire.first, wire.last)):
        way = 1 if (rate[axis] > 0) == (side == 1) else -1
        metre = np.floor(origin[axis] + rate[axis] * end)
        for i in range(min(int(reach[side] * abs(rate[axis]) / stretch) + 2, pieces.shape[1])):
            piece, s, bow = pieces[side, i], 0.0, 0.0
            piece[0] = metre + way * i
            for far in range(2):
                s = (piece[0] + (far if way > 0 else 1 - far) - origin[axis]) / rate[axis]
                bow = s * s / 2 - mean_bow - skew * s
                for along in range(3):
                    piece[1 + 3 * far + along] = origin[along] + rate[along] * s
                piece[3 + 3 * far] += fitted * s * s / 2 + change * bow
            aside = _SIGMAS * _NOISE_M * abs(s) / np.sqrt(spread)
            level = min(aside, _WIDEST_M)
            piece[7], piece[8] = level * abs(wire.north), level * abs(wire.east)
            piece[9] = min(np.hypot(aside * stretch, _SIGMAS * bend_doubt * bow), _WIDEST_M)
            if abs(piece[0] - eye[axis]) >= PIECES // 2 - 1:
                piece[0] = np.inf  # the ring has no place for it
    return pieces


@njit(cache=True, nogil=True)
def lay(
    table: Table, image: RangeImage, corner: np.ndarray, voxel: float, wanted: np.ndarray, ring: np.ndarray, near: float
) -> tuple[np.ndarray, np.ndarray]:
    """Brings a wire's `ring` up to date with its envelope, and gives the (N, 2, 3) boxes laid and those taken away.

    A silent look counts from within `near` metres.
    """
    added, removed, new, old = np.empty((PIECES, 2, 3)), np.empty((2 * PIECES, 2, 3)), 0, 0
    kept, eye = np.zeros(PIECES, np.bool_), corner + image.eye.position * voxel
    for pieces in wanted:
        pieces = pieces[np.isfinite(pieces[:, 0])]
        middles = (pieces[:, 1:4] + pieces[:, 4:7]) / 2
        silent, empty = _is_silent(image, voxel, pieces, middles - eye, near), 0
        for i, piece in enumerate(pieces):
            middle, place = middles[i], int(piece[0]) % PIECES
            x, y, z = (middle[0] - corner[0]) / voxel, (middle[1] - corner[1]) / voxel, (middle[2] - corner[2]) / voxel
            if not is_inside(table.state, x, y, z):
                continue
            box = ring[place]
            if not _fits(box, piece):
                if box.laid:
                    removed[old, 0], removed[old, 1], old = box.low, box.high, old + 1
                box.laid = False
                for axis in range(3):
                    box.looks *= box.low[axis] - _SLACK_M < middle[axis] < box.high[axis] + _SLACK_M
                    doubt = piece[7 + axis] * (1 + _SPARE_SHARE) + _SPARE_M
                    box.low[axis] = min(piece[1 + axis], piece[4 + axis]) - doubt
                    box.high[axis] = max(piece[1 + axis], piece[4 + axis]) + doubt
            if box.looks or silent[i]:
                box.looks = 0 if count_round(table, int(x), int(y), int(z), 1)[0] else box.looks + silent[i]
            distance = np.sqrt((middle[0] - eye[0]) ** 2 + (middle[1] - eye[1]) ** 2 + (middle[2] - eye[2]) ** 2)
            kept[place], empty = box.laid or distance < _LAID_M, (empty + 1) * (box.looks >= _LOOKS)
            if empty == _EMPTY_M:
                for back in range(_EMPTY_M):
                    kept[int(pieces[i - back, 0]) % PIECES] = False
            if empty == _EMPTY_M or could_end_a_wire(table, int(x), int(y), int(z), voxel):
                break
    for place in range(PIECES):
        box = ring[place]
        if kept[place] and not box.laid:
            added[new, 0], added[new, 1], new = box.low, box.high, new + 1
        elif box.laid and not kept[place]:
            removed[old, 0], removed[old, 1], old = box.low, box.high, old + 1
        box.laid = kept[place]
    return added[:new], removed[:old]


@njit(cache=True, nogil=True)
def _fits(box: np.record, piece: np.ndarray) -> bool:
    """Whether a box holds the likelier half of a piece's envelope, and is not much wider than all of it."""
    for axis in range(3):
        low, high = min(piece[1 + axis], piece[4 + axis]), max(piece[1 + axis], piece[4 + axis])
        for room in (low - box.low[axis], box.high[axis] - high):
            if not piece[7 + axis] / 2 <= room <= 2 * piece[7 + axis] + _SLACK_M:
                return False
    return True


@njit(cache=True, nogil=True)
def _is_silent(image: RangeImage, voxel: float, pieces: np.ndarray, offsets: np.ndarray, near: float) -> np.ndarray:
    """Which pieces are near, side-on, and wholly in view, with the rays through them going well past."""
    aims, silent = np.empty((3, 3 * len(pieces)), np.float32), np.zeros(len(pieces), np.bool_)
    for i in range(len(pieces)):
        for level in range(3):
            aims[0, 3 * i + level], aims[1, 3 * i + level] = offsets[i, 0] / voxel, offsets[i, 1] / voxel
            aims[2, 3 * i + level] = (offsets[i, 2] + (level - 1) * (pieces[i, 9] + _SLACK_M)) / voxel
    pixels, ranges = project(image.eye, aims)
    for i in range(len(pieces)):
        distance = ranges[3 * i + 1] * voxel
        if distance < near:
            along = pieces[i, 4:7] - pieces[i, 1:4]
            silent[i] = abs((along * offsets[i]).sum()) < _ACROSS * distance * np.sqrt(np.square(along).sum())
            for pixel in pixels[3 * i : 3 * i + 3]:
                silent[i] &= image.visible[pixel] & (
                    image.filled[pixel] > (distance + CLEAR_M) / voxel * STEPS_PER_CELL
                )
    return silent


@njit(cache=True, nogil=True)
def laid_boxes(ring: np.ndarray) -> np.ndarray:
    boxes, count = np.empty((PIECES, 2, 3)), 0
    for box in ring:
        if box.laid:
            boxes[count, 0], boxes[count, 1], count = box.low, box.high, count + 1
    return boxes[:count]
