"""Point cloud files, by suffix. Each format's module has `read(path)` and `write(path, cloud)`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.given_frame import given_frame
from uav_seg.errors import InputError
from uav_seg.io.formats import arrays, ept
from uav_seg.io.formats.limits import MAX_COORDINATE
from uav_seg.io.outputs.atomic import atomic_path

FORMATS = {
    **dict.fromkeys([".las", ".laz"], "las"),
    ".pcd": "pcd",
    ".ply": "ply",
    ".e57": "e57",
    **dict.fromkeys([".npy", ".npz"], "arrays"),
    **dict.fromkeys([".txt", ".csv", ".tsv", ".xyz", ".pts", ".asc"], "xyz"),
}
ONLY_READ = {".e57": "E57", ".copc.laz": "COPC"}


def read_cloud(path: str | Path, crs: str | None = None) -> Cloud:
    """Reads a cloud with at least one finite point. `crs` takes the place of what the file says of its coordinates."""
    path = ept.index_of(Path(path)) or Path(path)
    with reading(path) as module:
        return framed(module.read(path), crs, module)


def write_cloud(path: str | Path, cloud: Cloud) -> None:
    """Writes the points in order and in their own units, with every field that the format can hold."""
    with writing(path) as (module, temporary):
        check_positions(cloud)  # or the file could not be read back
        module.write(temporary, cloud)


@contextmanager
def reading(path: Path) -> Iterator[ModuleType]:
    """Yields the format's module, and turns whatever goes wrong into one line that names the file."""
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    module = ept if ept.index_of(path) else _module_by_suffix(path)
    try:
        if not path.stat().st_size:
            raise InputError("is empty")
        yield module
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: does not fit in memory, or its header is damaged; cut it into tiles") from error
    except Exception as error:  # on a damaged file, the formats' libraries raise errors of every kind
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{path}: is damaged, cut off or not a {path.suffix} file ({cause})") from error


@contextmanager
def writing(path: str | Path) -> Iterator[tuple[ModuleType, Path]]:
    """Yields the format's module, and the temporary path that becomes `path`."""
    module = writer_module(path)
    with atomic_path(path) as temporary:
        try:
            yield module, temporary
        except (OSError, MemoryError):
            raise
        except Exception as error:  # as when the LAZ compressor meets a full disk, or laspy a header it cannot repeat
            hint = "; is the disk full?" if str(error).startswith("IoError") else ""
            raise InputError(f"{path}: cannot be written: {error}{hint}") from error


def cloud_from_array(array: ArrayLike, crs: str | None = None) -> Cloud:
    """The cloud that a .npy file of this array would give."""
    try:
        return framed(arrays.from_array(np.asarray(array)), crs, arrays)
    except ValueError as error:
        raise InputError(f"the array: {error}") from error


def check_positions(cloud: Cloud) -> None:
    points = cloud.finite_coordinates
    if not len(points):
        raise InputError(f"none of its {len(cloud):,} points has a finite position" if len(cloud) else "has no points")
    if (largest := max(-float(points.min()), float(points.max()))) > MAX_COORDINATE:
        raise InputError(
            f"has a coordinate of {largest:.3g}, past the limit of {MAX_COORDINATE:g}; no data must be NaN"
        )


def framed(cloud: Cloud, crs: str | None, module: ModuleType) -> Cloud:
    """The checked cloud, in the frame that `crs` gives or else that its file states."""
    check_positions(cloud)
    stated = partial(_stated_frame, cloud, module)
    cloud = replace(cloud, frame=stated() if crs is None else given_frame(crs, cloud.coordinates, stated))
    if cloud.frame.crs is None and _looks_like_degrees(cloud):
        raise InputError("x and y look like degrees, but no coordinate system is named; add --crs EPSG:4326 or yours")
    return cloud


def writer_module(path: str | Path) -> ModuleType:
    """Also refuses, before any long work, a name that promises a format which is not written."""
    for ending, name in ONLY_READ.items():
        if Path(path).name.lower().endswith(ending):
            hint = f"name a plain .laz file, which `pdal translate` can turn into {name}"
            raise InputError(f"{path}: {name} is read but not written; {hint}")
    return _module_by_suffix(path)


def _module_by_suffix(path: str | Path) -> ModuleType:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path}: not a point cloud format; the suffix must be one of {' '.join(FORMATS)}")
    return import_module(
        "uav_seg.io.las.files" if FORMATS[suffix] == "las" else f"uav_seg.io.formats.{FORMATS[suffix]}"
    )


def _stated_frame(cloud: Cloud, module: ModuleType) -> Frame:
    return module.stated_frame(cloud) if hasattr(module, "stated_frame") else cloud.frame


def _looks_like_degrees(cloud: Cloud) -> bool:
    """Read as metres, a survey in degrees is a needle, and every distance in it would be wrong."""
    sample = cloud.finite_coordinates[:: len(cloud) // 10_000 + 1]
    if len(sample) < 20:
        return False
    low, high = np.percentile(sample.astype(np.float64), [2, 98], axis=0)
    width, depth, height = high - low
    on_the_globe = max(abs(low[0]), abs(low[1])) > 1 and abs(low[0]) <= 180 and abs(low[1]) <= 90
    return bool(on_the_globe and min(width, depth) > 0 and max(width, depth) < min(0.05, height / 300))
