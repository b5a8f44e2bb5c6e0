"""Pictures of a survey's ground plan. A pixel with no value holds minus infinity."""

from dataclasses import dataclass

import numpy as np
from numba import njit

_MAX_PIXELS = 16e6


@dataclass(frozen=True)
class Raster:
    """Square pixels over the ground plan."""

    origin: np.ndarray  # (2,)
    size: float
    shape: tuple[int, int]

    @staticmethod
    def over(box: np.ndarray, size: float, border_m: float) -> "Raster":
        extent = box[1, :2] - box[0, :2] + 2 * border_m
        size = max(float(size), float(np.sqrt(extent.prod() / _MAX_PIXELS)))
        return Raster(box[0, :2] - border_m, size, (int(extent[0] / size) + 1, int(extent[1] / size) + 1))

    def pixels(self, xyz: np.ndarray) -> np.ndarray:
        """Flat pixel numbers of finite points. A point outside gets the nearest pixel."""
        return _pixels(np.require(xyz, np.float64, ["C", "W"]), self.origin, self.size, *self.shape)

    def marked(self, pixels: np.ndarray) -> np.ndarray:
        image = np.zeros(self.shape, bool)
        image.ravel()[pixels] = True
        return image

    def boxes(self, corners: np.ndarray, width: int, bottom: float, top: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Low and high corners of upright boxes that are `width` pixels wide."""
        low = self.origin + corners * self.size
        return np.column_stack([low, np.full(len(low), bottom)]), np.column_stack([low + width * self.size, top])


def dilated(image: np.ndarray, radius: int = 1) -> np.ndarray:
    """The greatest value within `radius` pixels along each axis. It is several times as fast as SciPy's filter."""
    for _ in range(radius):
        for ahead, behind in (np.s_[1:, :-1], (np.s_[:, 1:], np.s_[:, :-1])):
            source, image = image, image.copy()
            np.maximum(image[ahead], source[behind], out=image[ahead])
            np.maximum(image[behind], source[ahead], out=image[behind])
    return image


def fill_from_nearest(heights: np.ndarray, wanted: np.ndarray, *others: np.ndarray) -> None:
    """Gives each wanted pixel with no height that of the nearest with one, the highest in a tie, and its `others`."""
    empty = np.flatnonzero(wanted & np.isneginf(heights))
    sources = _nearest_known(heights, empty)
    for image in (heights, *others):
        image.ravel()[empty] = image.ravel()[sources]


@njit(cache=True, nogil=True)
def _pixels(xyz: np.ndarray, origin: np.ndarray, size: float, rows: int, columns: int) -> np.ndarray:
    pixels = np.empty(len(xyz), np.int64)
    for i in range(len(xyz)):
        x, y = (xyz[i, 0] - origin[0]) / size, (xyz[i, 1] - origin[1]) / size
        pixels[i] = int(min(max(x, 0), rows - 1)) * columns + int(min(max(y, 0), columns - 1))
    return pixels


@njit(cache=True, nogil=True)
def _nearest_known(heights: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A distance transform that searches from `pixels` alone, since a slanting corridor fills little of its picture."""
    (rows, columns), far = heights.shape, max(heights.shape) * 2
    gaps = np.empty((rows, columns), np.int32)  # to the nearest known pixel of the same row
    for x in range(rows):
        gap = far
        for y in range(columns):
            gap = gap + 1 if heights[x, y] == -np.inf else 0
            gaps[x, y] = gap
        for y in range(columns - 1, -1, -1):
            gap = min(gap + 1, gaps[x, y])
            gaps[x, y] = gap
    sources = pixels.copy()
    for i in range(len(pixels)):
        (x, y), least, height, step = divmod(pixels[i], columns), far * far - 1, -np.inf, 0
        while step * step <= least and step < rows:
            for row in (max(x - step, 0), min(x + step, rows - 1)):
                gap = np.int64(gaps[row, y])
                square = (row - x) ** 2 + gap * gap
                if square <= least:
                    for column in (y - gap, y + gap):
                        if 0 <= column < columns and heights[row, column] > (height if square == least else -np.inf):
                            least, height, sources[i] = square, heights[row, column], row * columns + column
            step += 1
    return sources
