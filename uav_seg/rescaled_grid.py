"""The PHAM paper's map: a labelled cloud, stretched to 0..100 along each axis, as 100 x 100 x 100 cells.

Its cells are not cubes, so it is only an export: plans are made in metres.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.pham_classes import PHAM_CLASS_OF_CODE, PHAM_CLASSES
from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import atomic_path, check_output
from uav_seg.io.parts import survey_files
from uav_seg.mapping.survey.site import FAR_M, binned, range_without_strays
from uav_seg.ops.voxels.grid import FARTHEST_M
from uav_seg.segmentation.survey import Survey, open_survey

log = logging.getLogger(__name__)

SIDE = 100
SHAPE = (SIDE, SIDE, SIDE)
_METRES_PER_DEGREE = 111_000
_ANYWHERE = np.array([[-FARTHEST_M] * 3, [FARTHEST_M] * 3])


@dataclass(frozen=True)
class RescaledGrid:
    bounds: np.ndarray  # (2, 3): the least and greatest x, y and z, in the cloud's own coordinates
    label: np.ndarray  # SHAPE int32, by x, y and z: the code of the commonest class in the cell, or 0 if it is free

    @property
    def occupancy(self) -> np.ndarray:
        return (self.label != 0).astype(np.uint8)

    @property
    def cell_size(self) -> np.ndarray:
        return (self.bounds[1] - self.bounds[0]) / SIDE

    @property
    def counts(self) -> dict[str, int]:
        """Of cells, by class."""
        return {each.name: int(np.count_nonzero(self.label == each.code)) for each in PHAM_CLASSES}

    def save(self, path: str | Path) -> None:
        x, y, z = (self.bounds[0] + np.outer(np.arange(SIDE) + 0.5, self.cell_size)).T
        names, codes, colours, _ = zip(*PHAM_CLASSES, strict=True)
        table: dict[str, Any] = {"names": names, "codes": codes, "colours": colours}
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, version=1, x=x, y=y, z=z, label=self.label, occupancy=self.occupancy, **table)


def rescale(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """From low..high to 0..SIDE. An axis with no extent becomes 0."""
    return (values - low) * (SIDE / np.where(high > low, high - low, np.inf))


def rescaled_grid(
    source: str | Path | Cloud,
    out: str | Path | None = None,
    *,
    model: str | Path | None = "pham",
    device: str = "auto",
    crs: str | None = None,
    progress: Callable[[float, float, str], None] | None = None,
) -> RescaledGrid:
    """Of a file or a folder of tiles, labelled by `model`, or with None by their own classification."""
    if out is not None:
        if Path(out).suffix.lower() != ".npz":
            raise InputError(f"{out}: the grid's name must end in .npz")
        tiles = [] if isinstance(source, Cloud) else survey_files(source, warn=False)
        check_output(out, [*tiles, *filter(None, [model])])
    with open_survey(source, model=model, device=device, crs=crs, progress=progress) as survey:
        low, high = _bounds(survey, "the cloud" if isinstance(source, Cloud) else str(source))
        votes = np.zeros((*SHAPE, len(PHAM_CLASSES)), np.int64)
        for xyz, codes in _points_within(survey, low, high):
            cells = rescale(xyz, low, high).astype(np.int64).clip(max=SIDE - 1)
            np.add.at(votes.ravel(), np.ravel_multi_index((*cells.T, PHAM_CLASS_OF_CODE[codes]), votes.shape), 1)
    codes = np.array([each.code for each in PHAM_CLASSES], np.int32)
    grid = RescaledGrid(np.array([low, high]), codes[votes.argmax(axis=3)] * votes.any(axis=3))
    if out is not None:
        grid.save(out)
    return grid


def _bounds(survey: Survey, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Of the points, less far strays: one of those would squeeze all the rest into a cell."""
    corners, bins, gaps = [], [], _gaps(survey)
    for xyz, _ in _points_within(survey, *_ANYWHERE):
        corners += [xyz.min(axis=0), xyz.max(axis=0)]
        bins.append([binned(values, gap) for values, gap in zip(xyz.T, gaps, strict=True)])
    if not corners:
        raise InputError(f"{name}: has no finite points")
    by_axis = [np.concatenate(parts, axis=1) for parts in zip(*bins, strict=True)]
    low, high = np.transpose(
        [range_without_strays(own[0], own[1], gap) for own, gap in zip(by_axis, gaps, strict=True)]
    )
    if (corners < low).any() or (corners > high).any():
        log.warning("%s: stray points far from the rest are left out", name)
        corners = [end(xyz, axis=0) for xyz, _ in _points_within(survey, low, high) for end in (np.min, np.max)]
    return np.min(corners, axis=0), np.max(corners, axis=0)


def _gaps(survey: Survey) -> tuple[float, float, float]:
    """About FAR_M along each axis, in the cloud's own units."""
    across = FAR_M / _METRES_PER_DEGREE if survey.frame.in_degrees else FAR_M
    return across, across, FAR_M


def _points_within(survey: Survey, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for chunk in survey.chunks():
        coordinates = chunk.part.coordinates()
        inside = ((low <= coordinates) & (coordinates <= high)).all(axis=1) & ~chunk.noise
        if inside.any():
            yield coordinates[inside], chunk.codes[inside]
