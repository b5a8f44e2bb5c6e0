"""The vertices of a PLY file, ASCII or binary, read and written as NumPy records."""

import logging
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.formats import records
from uav_seg.io.formats.limits import check_nothing_follows, check_point_count, check_points_held, header_lines

log = logging.getLogger(__name__)

TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
BYTE_ORDERS: dict[str, Literal["=", "<", ">"]] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)  # the words of each: its type, then its name


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        lines = header_lines(file, "end_header")
        encoding, elements = _parse_header(lines)
        place = _place_of_points(elements)
        for element in elements[: place + 1]:
            values = _read_element(file, element, encoding, path.stat().st_size - file.tell())
        check_points_held(elements[place].count, len(values))
        if not any(element.count for element in elements[place + 1 :]):
            check_nothing_follows(file, len(values))
    if any(element.name in ("face", "tristrips") and element.count for element in elements):
        log.warning("%s is a mesh, and only its vertices are read: the faces between them are not obstacles", path)
    coordinates, fields = records.split_coordinates(records.columns_of(values))
    comments = (line.removeprefix("comment ") for line in lines)
    return Cloud(coordinates, fields, records.frame_from_comments(comments, coordinates))


def write(path: Path, cloud: Cloud) -> None:
    names = {np.dtype(code): name for name, code in TYPES.items()}
    columns = records.numeric_columns(records.all_columns(cloud), "PLY")
    columns = {name: values if values.dtype in names else _narrow(name, values) for name, values in columns.items()}
    lines = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {line}" for line in records.frame_comments(cloud.frame)),
        f"element vertex {len(cloud)}",
        *(f"property {names[values.dtype]} {name}" for name, values in columns.items()),
        "end_header\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(lines).encode())
        file.write(records.records_of(columns).view(np.uint8).data)


def _parse_header(lines: list[str]) -> tuple[str, list[Element]]:
    encoding = ""
    elements: list[Element] = []
    for keyword, *words in filter(None, map(str.split, lines)):
        if keyword == "format":
            encoding = words[0]
        elif keyword == "element":
            elements.append(Element(words[0], int(words[1])))
        elif keyword == "property":
            elements[-1].properties.append(words)
    if lines[0] != "ply" or encoding not in BYTE_ORDERS:
        raise InputError("is not a PLY file: it does not start with `ply` and a known format")
    return encoding, elements


def _place_of_points(elements: list[Element]) -> int:
    """Vertices come first, since a camera or a sensor may have a position too. DALES calls its points `testing`."""
    places = [index for index, element in enumerate(elements) if element.name == "vertex"]
    places += [index for index, each in enumerate(elements) if {*"xyz"} <= {words[-1] for words in each.properties}]
    if not places:
        raise InputError("has no vertices")
    return places[0]


def _read_element(file: BinaryIO, element: Element, encoding: str, size: int) -> np.ndarray:
    """As many of its records as the file holds."""
    check_point_count(element.count)
    if not (element.count and element.properties):
        return np.empty(0, [(axis, "f8") for axis in "xyz"])
    layout = _layout(element, encoding)
    if encoding == "ascii":
        return records.from_text(islice(filter(bytes.strip, file), element.count), layout)
    return np.fromfile(file, layout, min(element.count, size // layout.itemsize))


def _layout(element: Element, encoding: str) -> np.dtype:
    layout = []
    for number, *words in element.properties:
        if number == "list":
            raise InputError(
                f"has a list ({element.name} {words[-1]}) in or before its vertices; save it as plain points"
            )
        layout.append((" ".join(words), np.dtype(TYPES.get(number, number)).newbyteorder(BYTE_ORDERS[encoding])))
    if any(number.kind not in "uif" for _, number in layout):
        raise InputError("has a property whose type is not a number")
    return np.dtype(layout)


def _narrow(name: str, values: np.ndarray) -> np.ndarray:
    """PLY has no 64-bit integers."""
    for number in (np.int32, np.uint32):
        if np.array_equal(values.astype(number), values):
            return values.astype(number)
    if np.abs(values.astype(np.float64)).max() > 2**53:
        log.warning("PLY has no 64-bit integers: the field '%s' is rounded to 16 digits", name)
    return values.astype(np.float64)
