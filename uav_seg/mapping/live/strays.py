"""Lone returns: dust, a drop, an insect, or the first sign of a wire.

Anything real gives more returns in the same place. Until then a lone return stays out of the map. It can help to find
a wire, but it is no obstacle, and it is forgotten whether or not it is still in view.
"""

import numpy as np
from numba import njit

from uav_seg.mapping.live.cells import PLAIN, ROOFED, SLIM, Table, is_inside, leaf, slot_at
from uav_seg.mapping.live.probes import CLOSED, LIDDED, OPEN_AT_SIDES, UNSEEN, judge
from uav_seg.mapping.live.range_image import SILENT, STEPS_PER_CELL, WIDTH, RangeImage, project
from uav_seg.mapping.live.surroundings import has_air

_COMPANY = 0.06  # of the range: rays spread, and false returns thin out
_COMPANY_CELLS, _COMPANY_PIXELS = 2, 3  # the farthest that it is looked for in the map, and in the picture
_PLAIN_COMPANY = 3  # so many more returns of the same scan are never chance
_SURROUNDINGS = 6  # times the radius of company; the lone returns in it say how thick the dust is
_CHANCE = 1e-4
_DUSTY = 50  # lone returns held
_UNDER_RAD, _SAME_SURFACE = 0.045, 0.3  # ground seen at a slant is nearer by such a share of the range, that far under
_SECOND_AT_M, _LIVES_S = 8.0, (0.3, 4.0)  # a life grows with the range squared, as does the wait for a second return
_MOST_NEW, _MOST_HELD = 500, 2000

STRAY = np.dtype(
    [
        ("xyz", np.float64, 3),  # world metres
        ("born", np.float64),
        ("until", np.float64),
        ("form", np.int64),  # as of a cell; 0 if it can be no hit on a wire
    ]
)


class Strays:
    def __init__(self) -> None:
        self.held = np.empty(0, STRAY)  # oldest first

    def add(self, xyz: np.ndarray, forms: np.ndarray, eye: np.ndarray, now: float) -> tuple[np.ndarray, np.ndarray]:
        """Takes a scan's lone returns. Gives back those that bear each other out: of earlier scans, and of this."""
        self.held, earlier, latest = _weigh(self.held, xyz, forms, eye, now)
        return earlier, latest


@njit(cache=True, nogil=True)
def _weigh(
    before: np.ndarray, xyz: np.ndarray, forms: np.ndarray, eye: np.ndarray, now: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ranges = np.sqrt(np.square(xyz - eye).sum(axis=1))
    order = np.argsort(ranges)
    new, excess = np.sort(order[:_MOST_NEW]), order[_MOST_NEW:]  # what cannot be weighed in time counts as real
    before = before[before["until"] >= now][len(new) - _MOST_HELD :]
    held, places = np.empty(len(before) + len(new), STRAY), np.empty((3, len(before) + len(new)), np.float32)
    held[: len(before)] = before
    for i, row in enumerate(new):
        stray = held[len(before) + i]
        stray.xyz[:], stray.born, stray.form = xyz[row], now, forms[row]
        stray.until = now + min(max((ranges[row] / _SECOND_AT_M) ** 2, _LIVES_S[0]), _LIVES_S[1])
    for i in range(len(held)):
        for axis in range(3):
            places[axis, i] = held[i].xyz[axis] - eye[axis]
    together = _together(places, _COMPANY * ranges[new])
    real, count = np.empty((together.sum(), 3)), together[: len(before)].sum()
    for i, row in enumerate(np.flatnonzero(together)):
        real[i] = held[row].xyz
    return held[~together], real[:count], np.vstack((real[count:], xyz[excess]))


@njit(cache=True, nogil=True, fastmath=True)
def _together(xyz: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Which of (3, N) returns are closer to one of the last, whose `radii` are given, than chance would put them."""
    total = xyz.shape[1]
    together, squares = np.zeros(total, np.bool_), np.empty(total, np.float32)
    unlucky = min(total / _DUSTY, 2.0) ** 2  # where there is dust, surroundings with none are only luck
    for new, radius in enumerate(radii):
        x, y, z = xyz[:, total - len(radii) + new]
        near = around = 0
        for i in range(total):
            squares[i] = (xyz[0, i] - x) ** 2 + (xyz[1, i] - y) ** 2 + (xyz[2, i] - z) ** 2
            near += squares[i] < radius**2
            around += squares[i] < (_SURROUNDINGS * radius) ** 2
        if near > 1:
            rows = np.flatnonzero(squares < radius**2)
            expected = (around - near + unlucky) / _SURROUNDINGS**3
            chance = 1.0
            for others in range(1, near):
                chance *= expected * (squares[rows].max() / radius**2) ** 1.5 / others
            if chance < _CHANCE:
                together[rows] = True
    return together


@njit(cache=True, nogil=True)
def on_surfaces(image: RangeImage, xyz: np.ndarray, corner: np.ndarray, voxel: float, far: float) -> np.ndarray:
    """Which world points have company in their own scan or, beyond `far` cells, a surface just under them."""
    offsets, at = np.empty((3, len(xyz)), np.float32), image.eye.position
    for i in range(len(xyz)):
        for axis in range(3):
            offsets[axis, i] = (xyz[i, axis] - corner[axis]) / voxel - at[axis]
    pixels, ranges = project(image.eye, offsets)
    found = np.empty(len(xyz), np.bool_)
    for i in range(len(xyz)):
        found[i] = _has_company(image.rays, np.int64(pixels[i]), ranges[i] * STEPS_PER_CELL)
    rows = np.flatnonzero(~found & (ranges > far))
    aims = np.empty((3, 2 * len(rows)), np.float32)
    for n, row in enumerate(rows):
        for side in range(2):
            aims[0, 2 * n + side], aims[1, 2 * n + side] = offsets[0, row], offsets[1, row]
            aims[2, 2 * n + side] = offsets[2, row] + (2 * side - 1) * _UNDER_RAD * ranges[row]
    pixels = project(image.eye, aims)[0]
    for n, row in enumerate(rows):
        under, over, steps = pixels[2 * n], pixels[2 * n + 1], ranges[row] * STEPS_PER_CELL
        if image.visible[under] or image.filled[under] != SILENT:
            found[row] = abs(image.filled[under] - steps) < _SAME_SURFACE * steps
        else:  # at the edge of the view, where ground would go on just over it
            found[row] = abs(image.filled[over] - steps) < 2 * _SAME_SURFACE * steps
    return found


@leaf
def _has_company(rays: np.ndarray, pixel: int, steps: float) -> bool:
    count = 0
    for turn in range(2 * _COMPANY_PIXELS + 1):  # its own row first
        middle = pixel + (turn + 1 >> 1) * (WIDTH if turn & 1 else -WIDTH)
        if WIDTH <= middle < len(rays) - WIDTH:
            for column in range(-_COMPANY_PIXELS, _COMPANY_PIXELS + 1):
                count += abs(rays[np.uint64(middle + column)] - steps) < _COMPANY * steps
        if count > _PLAIN_COMPANY:
            return True
    return False


@njit(cache=True, nogil=True)
def judge_strays(
    table: Table, places: np.ndarray, image: RangeImage, voxel: float, sure: float, far: float
) -> np.ndarray:
    """The form of each lone return, given in cells; 0 if it does not hang where a wire has room, within `far`."""
    forms, eye = np.zeros(len(places), np.uint8), image.eye.position
    for i, verdict in enumerate(judge(table.state, places, image, voxel, sure)):
        x, y, z = int(places[i, 0]), int(places[i, 1]), int(places[i, 2])
        is_near = (x - eye[0]) ** 2 + (y - eye[1]) ** 2 + (z - eye[2]) ** 2 <= far**2
        if is_near and verdict not in (CLOSED, UNSEEN) and has_air(table, x, y, z, voxel):
            forms[i] = SLIM if verdict == OPEN_AT_SIDES else ROOFED if verdict == LIDDED else PLAIN
    return forms


@njit(cache=True, nogil=True)
def beside_cells(table: Table, places: np.ndarray, eye: np.ndarray) -> np.ndarray:
    """Which places, given in cells, have the company of a return that is in the map."""
    found = np.empty(len(places), np.bool_)
    for row in range(len(places)):
        x, y, z = places[row, 0], places[row, 1], places[row, 2]
        radius = _COMPANY * np.sqrt((x - eye[0]) ** 2 + (y - eye[1]) ** 2 + (z - eye[2]) ** 2)
        found[row] = _is_beside(table, x, y, z, min(radius, _COMPANY_CELLS))
    return found


@leaf
def _is_beside(table: Table, x: float, y: float, z: float, radius: float) -> bool:
    for i in range(int(x - radius), int(x + radius) + 1):
        for j in range(int(y - radius), int(y + radius) + 1):
            for k in range(int(z - radius), int(z + radius) + 1):
                slot = slot_at(table.blocks, table.pages, i, j, k) if is_inside(table.state, i, j, k) else 0
                if slot and table.cells[slot].scans:
                    hit = table.cells[slot].hit
                    if (hit[0] - x) ** 2 + (hit[1] - y) ** 2 + (hit[2] - z) ** 2 < radius**2:
                        return True
    return False
