"""What the formats of named fields (PCD, PLY, NumPy) share: records, and the frame as lines of comment."""

import logging
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame, frame_of
from uav_seg.errors import InputError

log = logging.getLogger(__name__)

COMMENT_WIDTH = 200  # other readers keep a header line in a fixed buffer


def split_coordinates(columns: Mapping[str, np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The (N, 3) coordinates, and the other columns."""
    fields = dict(columns)
    names = [next((name for name in (axis, axis.upper()) if name in fields), None) for axis in "xyz"]
    if None in names:
        raise InputError(f"has no x, y and z among its fields ({', '.join(fields)[:100]})")
    axes = [fields.pop(str(name)) for name in names]
    if any(axis.ndim != 1 or axis.dtype.kind not in "uif" for axis in axes):
        raise InputError("its x, y and z are not one number a point")
    return np.column_stack(axes), fields


def columns_of(records: np.ndarray) -> dict[str, np.ndarray]:
    """Each field of a structured array, in this machine's byte order."""
    return {
        name: records[name].astype(records[name].dtype.newbyteorder("="), copy=False)
        for name in records.dtype.names or ()
    }


def from_text(lines: Iterator[bytes], layout: np.dtype) -> np.ndarray:
    """A record from each line. x, y and z keep all their digits, though the header may declare four bytes."""
    wide = [(name, "f8" if name.lower() in ("x", "y", "z") else layout[name]) for name in layout.names or ()]
    first = next(lines, None)
    return np.empty(0, wide) if first is None else np.loadtxt(chain([first], lines), wide, ndmin=1)


def records_of(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """A packed, little-endian structured array."""
    layout = [(name, values.dtype.newbyteorder("<"), values.shape[1:]) for name, values in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), layout)
    for name, values in columns.items():
        records[name] = values
    return records


def with_axes(coordinates: np.ndarray, fields: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """x, y, z and then the fields, none of which takes the place of an axis."""
    columns = dict(zip("xyz", coordinates.T, strict=True))
    for name, values in fields.items():
        columns[unused_name(name, columns)] = values
    return columns


def all_columns(cloud: Cloud) -> dict[str, np.ndarray]:
    """x, y, z and the fields, with a vector field as name_0, name_1, ..."""
    columns: dict[str, np.ndarray] = {}
    for name, values in with_axes(cloud.coordinates, cloud.fields).items():
        parts = values.reshape(len(values), -1).T
        for index, part in enumerate(parts):
            columns[unused_name(name if values.ndim == 1 else f"{name}_{index}", columns)] = part
    return columns


def numeric_columns(columns: Mapping[str, np.ndarray], format_name: str) -> dict[str, np.ndarray]:
    """The columns as a format with only numbers, and only one-word names, can hold them."""
    kept: dict[str, np.ndarray] = {}
    for name, values in columns.items():
        if values.dtype.kind not in "buif":
            log.warning("%s cannot hold the field '%s': it is left out", format_name, name)
            continue
        number = {"?": "u1", "e": "f4"}.get(values.dtype.char, values.dtype)
        kept[unused_name(re.sub(r"\W", "_", name, flags=re.ASCII), kept)] = values.astype(number, copy=False)
    return kept


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def frame_comments(frame: Frame) -> list[str]:
    if frame.crs is None and frame.in_metres:
        return []
    code = frame.crs.to_authority(min_confidence=100) if frame.crs else None
    text = ":".join(code) if code else frame.crs.to_wkt() if frame.crs else ""
    lines = [f"crs |{text[start : start + COMMENT_WIDTH]}|" for start in range(0, len(text), COMMENT_WIDTH)]
    return [*lines, "metres_per_unit " + " ".join(map(str, frame.metres_per_unit))]


def frame_from_comments(comments: Iterable[str], coordinates: np.ndarray) -> Frame:
    text = "\n".join(comments)
    units = re.search(r"^metres_per_unit (\S+) (\S+) (\S+)$", text, re.MULTILINE)
    x, y, z = map(float, units.groups()) if units else (1.0, 1.0, 1.0)
    if not all(0 < scale < np.inf for scale in (x, y, z)):
        raise InputError("its metres_per_unit is not three positive numbers")
    if crs := "".join(re.findall(r"^crs \|(.*)\|$", text, re.MULTILINE)):
        from pyproj import CRS

        return frame_of(CRS.from_user_input(crs), coordinates, z if units else None)
    return Frame((x, y, z))
