"""E57, through pye57 and the reference library inside it. For reading only.

`read(path)` gives all of a file's scans as one cloud, and `stated_frame(cloud)` its frame."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame, frame_of
from uav_seg.cloud.rotations import rotation_matrix
from uav_seg.errors import InputError
from uav_seg.io.formats.limits import check_point_count, check_points_held

try:
    from pye57 import libe57
    from pye57.utils import convert_spherical_to_cartesian, get_fields
except ImportError as error:  # it has no wheel for Linux on ARM, so it is not installed there
    raise InputError("reading E57 needs pye57: run `pip install pye57`, on ARM after libxerces-c-dev") from error

log = logging.getLogger(__name__)

CHUNK_POINTS = 1_000_000
CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
COLOURS = {"colorRed": "red", "colorGreen": "green", "colorBlue": "blue"}


@dataclass(frozen=True)
class Header:
    system: str  # as the file spells it; empty if it names none


def read(path: Path) -> Cloud:
    """Each scan is moved by its pose. A point that is marked invalid, or as only a direction, stays in as NaN."""
    with _opened(path) as file:
        root = file.root()
        scans = list(root["data3D"]) if root.isDefined("data3D") else []
        check_point_count(sum(scan["points"].childCount() for scan in scans))
        parts = [(number, *part) for number, scan in enumerate(scans) for part in _read_scan(file, scan)]
        header = Header(root["coordinateMetadata"].value().strip() if root.isDefined("coordinateMetadata") else "")
    if not parts:
        return Cloud(np.empty((0, 3)))
    fields = {}
    for name in dict.fromkeys(name for *_, own in parts for name in own):  # zeros, where a scan lacks the field
        fields[name] = np.concatenate([own.get(name, np.zeros(len(xyz), np.uint8)) for _, xyz, own in parts])
    if len(scans) > 1:
        fields["scan"] = np.concatenate([np.full(len(xyz), number, np.uint32) for number, xyz, _ in parts])
    return Cloud(np.vstack([xyz for _, xyz, _ in parts]), fields, header=header)


def stated_frame(cloud: Cloud) -> Frame:
    if not cloud.header.system:
        return Frame()
    try:
        crs = CRS.from_user_input(cloud.header.system)
    except CRSError:
        log.warning("the E57 file's coordinate system is unreadable and left out; its metres are used as they are")
        return Frame()
    if any(axis.unit_conversion_factor != 1 for axis in crs.axis_info[2 if crs.is_geographic else 0 :]):
        raise InputError(f"E57 is in metres and {crs.name} is not; give the system that its numbers are in with --crs")
    return frame_of(crs, cloud.coordinates)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        file = libe57.ImageFile(str(path), "r")
        try:
            yield file
        finally:
            file.close()
    except libe57.E57Exception as error:  # lines for the library's programmers follow the first
        raise InputError(f"is damaged, cut off or not an E57 file ({str(error).strip().splitlines()[0]})") from error


def _read_scan(file: Any, scan: Any) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
    """(N, 3) positions in the file's frame, and the other values, a chunk at a time."""
    points = scan["points"]
    if not points.childCount():
        return
    prototype = libe57.StructureNode(points.prototype())
    types = {name: number for name in get_fields(prototype) if (number := _number_type(prototype[name]))}
    if not (set(CARTESIAN) <= set(types) or set(SPHERICAL) <= set(types)):
        raise InputError("has a scan with neither Cartesian nor spherical coordinates")
    rotation, translation = _pose(scan)
    for columns in _read_chunks(file, points, list(types)):
        xyz = _positions(columns) @ rotation.T + translation
        others = [name for name in columns if not name.startswith(("cartesian", "spherical"))]
        fields = {_field_name(name): columns[name].astype(types[name]) for name in others}
        for name in set(COLOURS) & set(columns):
            fields[COLOURS[name]] = _colour(columns[name], name, scan, prototype[name])
        yield xyz, fields


def _read_chunks(file: Any, points: Any, names: list[str]) -> Iterator[dict[str, np.ndarray]]:
    """The same arrays are filled again for each chunk, so a false count takes no memory."""
    size, held = min(points.childCount(), CHUNK_POINTS), 0
    columns, buffers = {name: np.empty(size) for name in names}, libe57.VectorSourceDestBuffer()
    for name, values in columns.items():
        buffers.append(libe57.SourceDestBuffer(file, name, values, size, doConversion=True, doScaling=True))
    reader = points.reader(buffers)
    try:
        while count := reader.read():
            held += count
            yield {name: values[:count] for name, values in columns.items()}
    finally:
        reader.close()
    check_points_held(points.childCount(), held)


def _positions(columns: dict[str, np.ndarray]) -> np.ndarray:
    if set(CARTESIAN) <= set(columns):
        xyz, state = np.column_stack([columns[name] for name in CARTESIAN]), "cartesianInvalidState"
    else:
        xyz = convert_spherical_to_cartesian(np.column_stack([columns[name] for name in SPHERICAL]))
        state = "sphericalInvalidState"
    if state in columns:
        xyz[columns[state] != 0] = np.nan
    return xyz


def _pose(scan: Any) -> tuple[np.ndarray, np.ndarray]:
    """By name: pye57's own reading takes the numbers in the order that they are stored in, which is free."""

    def numbers(part: str, names: str, default: list[int]) -> np.ndarray:
        given = scan.isDefined("pose") and scan["pose"].isDefined(part)
        return np.array([_value(scan["pose"][part][name]) for name in names] if given else default, float)

    quaternion = numbers("rotation", "xyzw", [0, 0, 0, 1])
    if not quaternion.any():
        raise InputError("has a scan whose rotation is all zeros")
    return rotation_matrix(quaternion), numbers("translation", "xyz", [0, 0, 0])


def _colour(values: np.ndarray, name: str, scan: Any, node: Any) -> np.ndarray:
    """As 16 bits, since each scan may have its own range."""
    if scan.isDefined("colorLimits"):
        low, high = (_value(scan["colorLimits"][name + end]) for end in ("Minimum", "Maximum"))
    elif isinstance(node, libe57.ScaledIntegerNode):
        low, high = node.scaledMinimum(), node.scaledMaximum()
    else:
        low, high = node.minimum(), node.maximum()
    return np.round(np.clip((values - low) / ((high - low) or 1), 0, 1) * 65535).astype(np.uint16)


def _number_type(node: Any) -> np.dtype | None:
    """None for text, and for a group of values."""
    if isinstance(node, libe57.IntegerNode):
        return np.result_type(np.min_scalar_type(node.minimum()), np.min_scalar_type(node.maximum()))
    if isinstance(node, libe57.FloatNode) and node.precision() == libe57.E57_SINGLE:
        return np.dtype("f4")
    return np.dtype("f8") if isinstance(node, libe57.FloatNode | libe57.ScaledIntegerNode) else None


def _value(node: Any) -> float:
    return node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value()


def _field_name(name: str) -> str:
    """`las:pointSourceId` is `point_source_id`."""
    return COLOURS.get(name) or re.sub("(?<=[a-z])(?=[A-Z])", "_", name.rpartition(":")[2]).lower()
