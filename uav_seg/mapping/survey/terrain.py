"""What an aerial survey implies and does not show: solid under ground and roofs, and the edge of what it covered."""

import numpy as np
from numba import njit
from scipy import ndimage

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.mapping.boxes import joined
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.mapping.survey.raster import Raster, dilated, fill_from_nearest

MAX_GAP_M = 30.0  # water and shadows up to this width are filled from their edges
_STANDS = ~np.isin(np.arange(len(Label)), HANGING)  # by label
_RETURNS_PER_FLOOR_PIXEL = 5.0  # with fewer, chance alone leaves pixels with nothing under an overhang
_SURFACE_THICKNESS_M = 0.5
_SPARSE_SPACING_M = 0.7  # past this a small roof fills no floor pixel, so its label is all there is to go by
_WALL_M = 2.0  # a step this high between pixels is a wall, not a slope
_MERGE_LOSS_PIXELS = 0.25
_MERGE_LEVELS = 3
_LAND_PIXEL_M = 2.0  # three in a row are wider than a wall
_COVER_PIXEL_M = 2.0  # a 30 m disc needs no finer pixels
_GAP_SPACINGS = 3.0  # chance leaves no square this wide without a return
_SPACING_PIXEL_M = 6.0
_STEP_PIXELS = 3.0  # how far a column on a steep slope can stand over the slope itself


def return_spacing(xyz: np.ndarray, box: np.ndarray) -> float:
    """Metres between returns, in plan. Here and below, the (2, 3) `box` holds every point."""
    raster = Raster.over(box, _SPACING_PIXEL_M, 0.0)
    counts = np.bincount(raster.pixels(xyz))
    return float(raster.size / np.sqrt(np.median(counts[counts > 0])))


def shows_land(xyz: np.ndarray, labels: np.ndarray, box: np.ndarray, spacing: float) -> bool:
    """Whether any surface spreads out in plan. A wall, a wire or a tower that was cut out has none."""
    raster = Raster.over(box, max(spacing * np.sqrt(_RETURNS_PER_FLOOR_PIXEL), _LAND_PIXEL_M), 0.0)
    return not dilated(~raster.marked(raster.pixels(xyz)[_STANDS[labels]]))[1:-1, 1:-1].all()


class Terrain:
    """The solid's height at each pixel of the covered land."""

    def __init__(
        self, xyz: np.ndarray, labels: np.ndarray, margins: np.ndarray, box: np.ndarray, spacing: float, pixel_m: float
    ) -> None:
        self._xyz, self._labels, self._margins = xyz, labels, margins
        size = max(pixel_m, spacing / 2)
        skirt_m = margins[Label.UNLABELLED] + max(spacing, 2 * size)
        self._raster = Raster.over(box, size, skirt_m + 3 * size)
        self.rim_offset_m = skirt_m + _COVER_PIXEL_M  # the most, from the last returns
        self._pixels = self._raster.pixels(xyz)
        self._covered, self._inside_rim = self._coverage(spacing)
        self._top, self._label = self._heights(_on_solid(xyz, labels, box, spacing, pixel_m), spacing)
        self._raise_gaps_to_the_canopy(spacing)

    def covers(self, xyz: np.ndarray) -> np.ndarray:
        return self._covered.ravel()[self._raster.pixels(xyz)]

    def lowest(self) -> float:
        """The height of the lowest solid surface, or minus infinity if there is none."""
        return float(self._top.min(where=self._inside_rim, initial=np.inf))

    def heights(self, xyz: np.ndarray) -> np.ndarray:
        """How far each point is over the solid."""
        return xyz[:, 2] - self._top.ravel()[self._raster.pixels(xyz)]

    def make_room(self, places: np.ndarray) -> None:
        """Columns make steps of a slope. Cuts down those that bury a place on it; their points stay obstacles."""
        size, top = self._raster.size, self._top.ravel()
        around = size * (np.argwhere(np.ones((3, 3, 1))) - (1, 1, 0))
        pixels = self._raster.pixels((places[:, None] + around).reshape(-1, 3)).reshape(-1, len(around))
        z = np.broadcast_to(places[:, 2:], pixels.shape)
        depth = top[pixels] - z
        on_slope = (self.heights(places) < 0) & (depth.min(axis=1) <= 0)
        step = on_slope[:, None] & (depth < _STEP_PIXELS * size)
        np.minimum.at(top, pixels[step], z[step])

    def buried(self, labels: np.ndarray) -> np.ndarray:
        """Which points the columns stand for already, with the margins of these labels."""
        top, label = self._top.ravel()[self._pixels], self._label.ravel()[self._pixels]
        inside = self._inside_rim.ravel()[self._pixels]
        return inside & (self._xyz[:, 2] <= top) & (self._margins[labels] <= self._margins[label])

    def columns(self, bottom: float) -> Obstacles:
        """Boxes from `bottom` up to the surface. Level squares of pixels become one box."""
        block = 1 << _MERGE_LEVELS
        padding = [(0, -side % block) for side in self._raster.shape]
        high = low = np.pad(np.where(self._inside_rim, self._top, -np.inf), padding, constant_values=-np.inf)
        label, parts = np.pad(self._label, padding), []
        whole = np.isfinite(high)
        for level in range(_MERGE_LEVELS + 1):
            pending, top, own = whole, high, label
            if level < _MERGE_LEVELS:
                high, low = np.maximum.reduce(_quarters(high)), np.minimum.reduce(_quarters(low))
                label = own[::2, ::2]
                alike = [self._margins[quarter] == self._margins[label] for quarter in _quarters(own)]
                level_enough = high <= low + _MERGE_LOSS_PIXELS * self._raster.size
                whole = np.logical_and.reduce([*_quarters(pending), *alike, level_enough])
                pending = pending & ~whole.repeat(2, axis=0).repeat(2, axis=1)
            corners = self._raster.boxes(np.argwhere(pending) << level, 1 << level, bottom, top[pending])
            parts.append(Obstacles(*corners, own[pending], self._margins[own[pending]]))
        return joined(*parts)

    def rim(self, bottom: float, top: float) -> Obstacles:
        """A fence of columns round the covered land, far enough out that its margin takes none of it."""
        corners = np.argwhere(dilated(self._inside_rim) & ~self._inside_rim)
        label = np.full(len(corners), Label.UNLABELLED, np.uint8)
        return Obstacles(*self._raster.boxes(corners, 1, bottom, np.full(len(label), top)), label, self._margins[label])

    def _coverage(self, spacing: float) -> tuple[np.ndarray, np.ndarray]:
        """The pixels with returns, closed by a disc, and the same with a skirt."""
        size = self._raster.size
        step = max(int(_COVER_PIXEL_M / size), 1)
        (rows, columns), border = self._raster.shape, int(MAX_GAP_M / 2 / (step * size)) + 2
        seen = np.pad(self._raster.marked(self._pixels), [(0, -rows % step), (0, -columns % step)])
        coarse = np.logical_or.reduce([seen[x::step, y::step] for x, y in np.ndindex(step, step)])
        coarse = np.pad(coarse, border)
        radius = MAX_GAP_M / 2 / (step * size)
        closed = ndimage.distance_transform_edt(ndimage.distance_transform_edt(~coarse) <= radius) > radius
        filled = (closed | coarse)[border:, border:].repeat(step, axis=0).repeat(step, axis=1)
        covered = dilated(filled[:rows, :columns], int(spacing / size))
        inside = dilated(covered, int(np.ceil(self._margins[Label.UNLABELLED] / size)))
        inside[[0, -1]] = inside[:, [0, -1]] = False
        return covered & inside, inside

    def _raise_gaps_to_the_canopy(self, spacing: float) -> None:
        """A wood does not end where the returns do. Water beside one is closed too, since nothing tells them apart."""
        (rows, columns), size = self._raster.shape, self._raster.size
        step = int(np.ceil(max(_COVER_PIXEL_M, _GAP_SPACINGS * spacing) / size))
        shape, is_plant = (-(-rows // step), -(-columns // step)), self._labels == Label.VEGETATION
        seen = np.pad(self._raster.marked(self._pixels), [(0, -rows % step), (0, -columns % step)])
        gaps = ~seen.reshape(shape[0], step, shape[1], step).any(axis=(1, 3))
        gaps = ndimage.binary_opening(gaps & self._covered[::step, ::step], np.ones((2, 2), bool))
        if gaps.any() and is_plant.any():
            canopy = np.full(shape, -np.inf)
            np.maximum.at(
                canopy, tuple(np.array(np.divmod(self._pixels[is_plant], columns)) // step), self._xyz[is_plant, 2]
            )
            canopy = np.where(gaps, dilated(canopy, int(MAX_GAP_M / 2 / (step * size))), -np.inf)
            canopy = canopy.repeat(step, axis=0).repeat(step, axis=1)[:rows, :columns]
            self._label[canopy > self._top] = Label.VEGETATION
            np.maximum(self._top, canopy, out=self._top)

    def _heights(self, on_solid: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
        top, label = np.full(self._raster.shape, -np.inf), np.zeros(self._raster.shape, np.uint8)
        _draw_highest(top.ravel(), label.ravel(), self._pixels, self._xyz, self._labels, on_solid)
        fill_from_nearest(top, dilated(self._inside_rim), label)
        if spacing > self._raster.size / 2:  # the wall stands somewhere between the last roof point and the ground
            around = dilated(top)
            wall = np.flatnonzero(around > top + max(_WALL_M, 2 * self._raster.size))
            top.ravel()[wall] = around.ravel()[wall]
            strictness = np.argsort(self._margins, kind="stable")
            rank = np.argsort(strictness).astype(np.uint8)
            label.ravel()[wall] = strictness[dilated(rank[label]).ravel()[wall]]
        return top, label


def _quarters(image: np.ndarray) -> list[np.ndarray]:
    return [image[::2, ::2], image[1::2, ::2], image[::2, 1::2], image[1::2, 1::2]]


def _on_solid(xyz: np.ndarray, labels: np.ndarray, box: np.ndarray, spacing: float, pixel_m: float) -> np.ndarray:
    """Which points lie on a surface with no returns beneath it, its edge included."""
    raster = Raster.over(box, max(spacing * np.sqrt(_RETURNS_PER_FLOOR_PIXEL), pixel_m), 0.0)
    pixels, z, standing = raster.pixels(xyz), xyz[:, 2], _STANDS[labels]
    floor = _without_strays(_lowest(raster.shape, pixels, xyz, standing), raster.size)
    fill_from_nearest(floor, dilated(raster.marked(pixels)))
    # Neighbouring floors let in the part of a roof that shares its pixel with the ground, and the top of a slope.
    on_solid = z <= (dilated(floor) + _SURFACE_THICKNESS_M).ravel()[pixels]
    on_solid &= z >= (-_SURFACE_THICKNESS_M - dilated(-floor)).ravel()[pixels]
    if spacing > _SPARSE_SPACING_M:
        roof = labels == Label.BUILDING
        counts = np.bincount(pixels[roof], minlength=floor.size).reshape(floor.shape)
        on_solid |= roof & (ndimage.convolve(counts, np.ones((3, 3), int), mode="constant").ravel()[pixels] >= 3)
    return on_solid & standing


@njit(cache=True, nogil=True)
def _draw_highest(
    top: np.ndarray, label: np.ndarray, pixels: np.ndarray, xyz: np.ndarray, labels: np.ndarray, wanted: np.ndarray
) -> None:
    for i, pixel in enumerate(pixels):
        if wanted[i] and xyz[i, 2] >= top[pixel]:
            top[pixel], label[pixel] = xyz[i, 2], labels[i]


@njit(cache=True, nogil=True)
def _lowest(shape: tuple[int, int], pixels: np.ndarray, xyz: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The lowest wanted point of each pixel, or infinity."""
    floor = np.full(shape[0] * shape[1], np.inf)
    for i, pixel in enumerate(pixels):
        floor[pixel] = min(floor[pixel], xyz[i, 2] if wanted[i] else np.inf)
    return floor.reshape(shape)


@njit(cache=True, nogil=True)
def _without_strays(floor: np.ndarray, size: float) -> np.ndarray:
    """Empties each pixel unless two of the nearest pixels with returns are at about its height."""
    kept = np.full(floor.shape, -np.inf)
    for x in range(floor.shape[0]):
        for y in range(floor.shape[1]):
            radius, others, alike = 0, 0, 0
            while floor[x, y] < np.inf and others < 6 and alike < 2 and radius * size < MAX_GAP_M / 2:
                radius += 1
                for i in range(max(x - radius, 0), min(x + radius + 1, floor.shape[0])):
                    for j in range(y - radius, y + radius + 1, 1 if abs(i - x) == radius else 2 * radius):
                        if 0 <= j < floor.shape[1] and floor[i, j] < np.inf:
                            others += 1
                            alike += abs(floor[i, j] - floor[x, y]) <= _SURFACE_THICKNESS_M + radius * size
            if alike >= 2:
                kept[x, y] = floor[x, y]
    return kept
