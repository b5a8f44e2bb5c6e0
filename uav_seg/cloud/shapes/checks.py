"""Refuses a cloud whose shapes show that it is not read as it was meant: in another unit, or with z not up.

Shapes that an unusual site could have too get a warning."""

import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.shapes.statures import excess_of
from uav_seg.cloud.shapes.upright import Lean, lean_of
from uav_seg.cloud.units import UNITS
from uav_seg.errors import InputError
from uav_seg.ops.voxels.grid import FARTHEST_M

log = logging.getLogger(__name__)

PART_POINTS = 1_000_000
MOST_PARTS = 4
MOST_PART_POINTS = 250_000
MAP_M = 30_000.0  # over any height, even in feet
AXIS_DEG = 5.0  # ground so near square to an axis is taken to be level
LIKELY_UNITS = {"ft": 250.0, "cm": 3000.0, "mm": np.inf}  # by the most that trees and wires would measure


class _Doubt(NamedTuple):
    cause: str
    way: str  # to settle it
    is_sure: bool


def sampled_parts(count: int) -> list[int]:
    """Which of a survey's parts are looked at."""
    return sorted({int((number + 0.5) * count / MOST_PARTS) for number in range(MOST_PARTS)})


def sampled_rows(count: int) -> slice:
    """Which of a part's points are."""
    return slice(None, None, -(-count // MOST_PART_POINTS))


def check_cloud(name: object, cloud: Cloud) -> None:
    check_shapes(name, cloud.frame, _samples(cloud))


def warn_of_shapes(name: object, cloud: Cloud) -> None:
    """For a command that has no --crs, with which a refusal could be answered."""
    for doubt in _doubts(cloud.frame, _samples(cloud)):
        log.warning("%s: %s. It is read as it is", name, doubt.cause)


def check_shapes(name: object, frame: Frame, samples: Iterable[np.ndarray]) -> None:
    """Each sample is (N, 3) in the file's coordinates."""
    for cause, way, is_sure in _doubts(frame, samples):
        if is_sure:
            raise InputError(f"{name}: {cause}. {way}")
        log.warning("%s: %s. %s", name, cause, way)


def _samples(cloud: Cloud) -> Iterator[np.ndarray]:
    """The same points as for a file that is streamed. A voxel map is in metres, and need have no ground."""
    noise = cloud.noise
    for number in () if cloud.point_size_m else sampled_parts(-(-len(cloud) // PART_POINTS)):
        part = slice(number * PART_POINTS, (number + 1) * PART_POINTS)
        rows = sampled_rows(len(noise[part]))
        yield cloud.coordinates[part][rows][~noise[part][rows]]


def _doubts(frame: Frame, samples: Iterable[np.ndarray]) -> Iterator[_Doubt]:
    """What the file or the user has stated is not doubted."""
    may_lean = frame.up is None and not frame.is_on_earth
    may_scale = frame.metres_per_unit[2] == 1 and (frame.crs is None or len(frame.crs.axis_info) < 3)
    stretches = [_placed(frame.to_metres(sample)) for sample in samples] if may_lean or may_scale else []
    if not stretches:
        return
    if may_lean and not _is_on_a_map(xyz := np.vstack(stretches)) and (lean := lean_of(xyz)):
        claim = "z is not up" if lean.is_sure else "z may not be up"
        way = f"To level it for the work, give --crs up={_up_in_words(lean)}; or if z is up after all, --crs up=z"
        yield _Doubt(f"{claim}: {lean.evidence} leans by {lean.degrees:.0f} degrees", way, lean.is_sure)
    if may_scale and (excess := excess_of(stretches)):
        unit = next(unit for unit, most in LIKELY_UNITS.items() if excess.metres < most)
        if frame.crs is not None:
            claim = f"its heights {'look like' if excess.is_sure else 'may be'} {UNITS[unit][2]}"
            way = f"--crs heights={unit}, or the system with its heights' code; if they are metres, --crs heights=m"
        else:
            claim = f"{'looks like' if excess.is_sure else 'may be in'} {UNITS[unit][2]}, and states no unit"
            way = f"--crs units={unit} (heights={unit} for z alone), or its system; for metres, --crs units=m"
        yield _Doubt(f"{claim}: read as metres, {excess.evidence}", f"Give {way}", excess.is_sure)


def _placed(xyz: np.ndarray) -> np.ndarray:
    x, y, z = (np.abs(xyz) < FARTHEST_M).T
    return xyz.compress(x & y & z, axis=0)


def _is_on_a_map(xyz: np.ndarray) -> bool:
    """Only a map's grid puts a site so far from its origin, and on a map z is up."""
    x, y, z = np.abs(np.median(xyz[:: len(xyz) // 1000 + 1], axis=0)) if len(xyz) else (0, 0, 0)
    return bool(z < MAP_M < min(x, y))


def _up_in_words(lean: Lean) -> str:
    axis = int(np.abs(lean.up).argmax())
    if abs(lean.up[axis]) > np.cos(np.radians(AXIS_DEG)):
        return "-" * bool(lean.up[axis] < 0) + "xyz"[axis]
    return ",".join(f"{value + 0:g}" for value in lean.up.round(3))
