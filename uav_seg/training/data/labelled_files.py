"""Cloud files that carry true labels."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from uav_seg.cloud.shapes.checks import warn_of_shapes
from uav_seg.errors import InputError
from uav_seg.io.clouds import FORMATS, read_cloud
from uav_seg.ops.voxels.grid import FARTHEST_M
from uav_seg.training.data.class_maps import ClassMap
from uav_seg.training.data.scenes import OTHER, Points
from uav_seg.training.learning_curves import TABLE_SUFFIX

log = logging.getLogger(__name__)

NOTE_SUFFIXES = (".txt", ".csv")  # of text clouds, but also of the notes and tile lists that come with a data set
MOST_UNLISTED_SHARE = 0.05  # noise and bridges stay under it
MOST_CODES_SHOWN = 12

Result = TypeVar("Result")


class UnlabelledError(InputError):
    """A cloud that is whole, but has no true labels."""


def list_clouds(paths: Iterable[str | Path]) -> list[Path]:
    """The files named, and the clouds at any depth in the folders named, each once."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        files = sorted(filter(is_cloud, path.rglob("*"))) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: holds no point cloud")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def is_cloud(path: Path) -> bool:
    """By its name. A run's own table is none, though it may be written among the clouds."""
    ours = path.name.startswith(".") or path.name.endswith(TABLE_SUFFIX)
    return path.suffix.lower() in FORMATS and path.is_file() and not ours


def read_each(paths: Iterable[Path], read: Callable[[Path], Result]) -> Iterator[tuple[Path, Result]]:
    """Leaves out notes and clouds with no true labels, and says so. It is an error if that leaves nothing."""
    left_out: dict[Path, InputError] = {}
    any_read = False
    for path in paths:
        try:
            result = read(path)
        except InputError as error:
            a_note = path.suffix.lower() in NOTE_SUFFIXES and str(error).startswith(f"{path}: ")
            if not a_note and not isinstance(error, UnlabelledError):
                raise
            left_out[path] = error
        else:
            any_read = True
            yield path, result
    if left_out and not any_read:
        raise left_out[min(left_out, key=lambda path: path.suffix.lower() in NOTE_SUFFIXES)]
    for cause in left_out.values():
        log.warning("left out %s", cause)


def read_labelled(path: Path, class_map: ClassMap) -> Points:
    """The finite points that are not withheld, in the file's frame and as float64: `segment` finds the same voxels."""
    cloud = read_cloud(path)
    fields = {_plain(name): values for name, values in cloud.fields.items()}
    codes = next((fields[name] for name in map(_plain, class_map.field) if name in fields), None)
    if codes is None or codes.ndim != 1 or codes.dtype.kind not in "uif":
        wanted, held = " or ".join(class_map.field), ", ".join(cloud.fields) or "none"
        raise UnlabelledError(f"{path}: has no {wanted} field with a number for each point (its fields: {held})")
    placed = (np.abs(cloud.xyz) < FARTHEST_M).all(axis=1) & ~cloud.withheld
    codes = codes[placed]
    coded, targets = np.isfinite(codes), np.zeros(len(codes), np.uint32)
    targets[coded] = class_map.targets(codes[coded], path)
    if not (targets | OTHER != OTHER).any():
        raise UnlabelledError(
            f"{path}: is not classified, or needs another class map: no point has a class but `other` "
            f"(its codes: {_shown(codes)})"
        )
    unlisted = codes[coded & ~np.isin(codes, list(class_map.classes))]
    if len(unlisted) > MOST_UNLISTED_SHARE * len(codes):
        share = f"{len(unlisted) / len(codes):.0%}"
        log.warning(
            "%s: %s of its points have codes that the class map does not list: %s", path, share, _shown(unlisted)
        )
    warn_of_shapes(path, cloud)
    return Points(cloud.xyz[placed], targets)


def _plain(field: str) -> str:
    return field.lower().removeprefix("scalar_")  # as CloudCompare names the fields of a PLY


def _shown(codes: np.ndarray) -> str:
    distinct = np.unique(codes).tolist()
    return ", ".join(
        [f"{code:.9g}" for code in distinct[:MOST_CODES_SHOWN]] + ["..."] * (len(distinct) > MOST_CODES_SHOWN)
    )
