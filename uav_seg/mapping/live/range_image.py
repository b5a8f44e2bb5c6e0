"""One scan as a picture of how far the sensor saw in each direction.

Columns divide the diamond angle y / (|x| + |y|) and rows the sine of the elevation, so that no pixel needs
trigonometry; a pixel is about 0.7° wide and 0.5° high. Pictures are flat, with a border that repeats the seam.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.cloud.sensors import SensorModel

SILENT = 65535  # no return; any other value is a range in STEPS_PER_CELL, and 0 is outside the field of view
STEPS_PER_CELL = 16
ROWS_PER_RADIAN = 115.0
COLUMNS = 512
BORDER = 16
WIDTH = COLUMNS + 2 * BORDER
_FILL_PIXELS = 3  # spans the gaps between rings 2° apart, and those in one sweep of a Livox


class Eye(NamedTuple):
    """Where a picture was taken from, in cells, and its rows."""

    position: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3) float32, sensor axes to world axes
    level_row: float  # the row of zero elevation
    rows: int


class RangeImage(NamedTuple):
    eye: Eye
    visible: np.ndarray  # bool, the field of view
    rays: np.ndarray  # uint16, the nearest return in each pixel
    filled: np.ndarray  # the same, with each gap between rays given the nearest range at its edge
    around: np.ndarray  # the least of `filled` over 3 x 3 pixels: every ray round the direction went this far


def range_image(
    xyz: np.ndarray, origin: np.ndarray, rotation: np.ndarray, sensor: SensorModel, corner: np.ndarray, voxel: float
) -> RangeImage:
    """Projects world points. `corner` is the low corner of the window."""
    visible, level_row = _field_of_view(sensor)
    eye = Eye((origin - corner) / voxel, np.array(rotation, np.float32, order="C"), level_row, len(visible) // WIDTH)
    rays = np.full(len(visible), SILENT, np.uint16)
    _draw(rays, *project(eye, _offsets(xyz, origin, voxel)))
    filled = wrapped(rays)
    for _ in range(_FILL_PIXELS):
        filled = where_silent(filled, eroded(filled, 1))
    return RangeImage(eye, visible, rays, filled, eroded(filled, 1))


def without_blocked(image: RangeImage, blocked: np.ndarray) -> RangeImage:
    """Takes out of the view the directions of (N, 3) returns in the sensor's axes, and the gaps between them."""
    clear = np.ones(len(image.visible), np.bool_)
    clear[project(image.eye, np.ascontiguousarray(image.eye.rotation @ blocked.T, np.float32))[0]] = False
    hidden = ~wrapped(clear)
    for grows in (True, False):  # out across the gaps, then back to the true outline
        for _ in range(_FILL_PIXELS):
            hidden = ~eroded(~hidden, 1) if grows else eroded(hidden, 1)
    return image._replace(visible=image.visible & ~hidden)


def wrapped(picture: np.ndarray) -> np.ndarray:
    """Copies the columns on each side of the seam into the other side's border, in place."""
    rows = picture.reshape(-1, WIDTH)
    rows[:, :BORDER], rows[:, -BORDER:] = rows[:, COLUMNS:-BORDER], rows[:, BORDER : 2 * BORDER]
    return picture


def eroded(picture: np.ndarray, step: int) -> np.ndarray:
    """The least of each pixel and its eight neighbours `step` away."""
    for offset in (step, step * WIDTH):
        source, picture = picture, picture.copy()
        np.minimum(picture[offset:], source[:-offset], out=picture[offset:])
        np.minimum(picture[:-offset], source[offset:], out=picture[:-offset])
    return picture


@lru_cache(maxsize=8)
def _field_of_view(sensor: SensorModel) -> tuple[np.ndarray, float]:
    """The pixels that the sensor sees, and the row of zero elevation."""
    low, high = np.sin(np.radians([sensor.min_elevation_deg, sensor.max_elevation_deg])) * ROWS_PER_RADIAN
    spare = BORDER if sensor.azimuth_span_deg == 360 else 2 * BORDER  # an oval view is wider than its rectangle
    level_row = spare - low
    sine = (np.arange(int(high - low) + 2 * spare + 1) + 0.5 - level_row) / ROWS_PER_RADIAN
    elevation = np.degrees(np.arcsin(np.clip(sine, -1, 1)))[:, None]
    diamond = np.abs((np.arange(WIDTH) + 0.5 - BORDER) % COLUMNS * 4 / COLUMNS - 2)
    azimuth = np.degrees(np.arctan2(1 - np.abs(diamond - 1), 1 - diamond)) / (sensor.azimuth_span_deg / 2)
    half_height = (sensor.max_elevation_deg - sensor.min_elevation_deg) / 2
    height = np.abs(elevation - sensor.min_elevation_deg - half_height) / half_height
    return (np.maximum(azimuth, height) <= 1).ravel(), float(level_row)


@njit(cache=True, nogil=True)
def _offsets(xyz: np.ndarray, origin: np.ndarray, voxel: float) -> np.ndarray:
    offsets, scale = np.empty((3, len(xyz)), np.float32), 1 / voxel
    for i in range(len(xyz)):
        for axis in range(3):
            offset = (xyz[i, axis] - origin[axis]) * scale
            offsets[axis, i] = offset if abs(offset) < 1e9 else 1e9  # not a number counts as no return
    return offsets


@njit(cache=True, nogil=True)
def project(eye: Eye, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixel and the range of each of (3, N) float32 offsets from the eye, in cells along the world's axes."""
    pixels, ranges = np.empty(offsets.shape[1], np.uint32), np.empty(offsets.shape[1], np.float32)
    project_into(eye, offsets[0], offsets[1], offsets[2], len(pixels), pixels, ranges)
    return pixels, ranges


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def project_into(
    eye: Eye, east: np.ndarray, north: np.ndarray, up: np.ndarray, count: int, pixels: np.ndarray, ranges: np.ndarray
) -> None:
    """All in single precision and without branches, so that it runs on vectors."""
    r, single = eye.rotation, np.float32
    xx, xy, xz, yx, yy, yz, zx, zy, zz = r[0, 0], r[1, 0], r[2, 0], r[0, 1], r[1, 1], r[2, 1], r[0, 2], r[1, 2], r[2, 2]
    level_row, last_row, quarter = single(eye.level_row), single(eye.rows - 1), single(COLUMNS / 4)
    for i in range(count):
        x = xx * east[i] + xy * north[i] + xz * up[i]
        y = yx * east[i] + yy * north[i] + yz * up[i]
        z = zx * east[i] + zy * north[i] + zz * up[i]
        distance = np.sqrt(x * x + y * y + z * z + single(1e-12))
        turn = quarter - quarter * x / (abs(x) + abs(y) + single(1e-12))
        column = min(single(COLUMNS / 2) + (turn if y >= 0 else -turn), single(COLUMNS - 1))
        row = min(max(level_row + single(ROWS_PER_RADIAN) * z / distance, single(0)), last_row)
        pixels[i] = np.int32(row) * np.int32(WIDTH) + np.int32(column) + np.int32(BORDER)
        ranges[i] = distance


@njit(cache=True, nogil=True)
def _draw(rays: np.ndarray, pixels: np.ndarray, ranges: np.ndarray) -> None:
    for i in range(len(pixels)):
        if ranges[i] < 1e8:
            rays[pixels[i]] = min(rays[pixels[i]], int(min(ranges[i] * STEPS_PER_CELL + 1, SILENT - 1)))


@njit(cache=True, nogil=True)
def where_silent(picture: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`picture`, with `other` where it is silent. `other` is overwritten."""
    for i in range(len(picture)):
        other[i] = other[i] if picture[i] == SILENT else picture[i]
    return other
