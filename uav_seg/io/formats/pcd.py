"""PCD, through pypcd4."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.formats import records
from uav_seg.io.formats.limits import check_nothing_follows, check_point_count, check_points_held, header_lines

PADDING = "#$%&~~"  # how pypcd4 names a field called "_"
MAX_VALUES_PER_POINT = 10_000
CHANNELS = ("blue", "green", "red", "alpha")  # the bytes of a packed colour


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        lines = header_lines(file, "DATA")
        header = MetaData.parse_header(_with_defaults(lines))
        check_point_count(header.points)
        if sum(header.count) > MAX_VALUES_PER_POINT:
            raise InputError(f"claims more than {MAX_VALUES_PER_POINT:,} values a point")
        if not header.points:
            return Cloud(np.empty((0, 3)))
        flat = _read_points(file, header, path.stat().st_size - file.tell())
    check_points_held(header.points, len(flat))
    parts = iter(records.columns_of(flat).values())
    columns: dict[str, np.ndarray] = {}
    for name, count in zip(header.fields, header.count, strict=True):
        values = next(parts) if count == 1 else np.array([next(parts) for _ in range(count)])
        if count > 1:
            # A compressed file keeps each point's vector together, which pypcd4 reads as whole planes.
            values = values.reshape(-1, count) if header.data == Encoding.BINARY_COMPRESSED else values.T
        if name in ("rgb", "rgba") and values.ndim == 1 and values.itemsize == 4:
            channels = dict(zip(CHANNELS, values.copy().view(np.uint8).reshape(-1, 4).T, strict=True))
            columns |= {key: channels[key] for key in ("red", "green", "blue")}
            columns |= {"alpha": channels["alpha"]} if channels["alpha"].any() else {}
        elif not name.startswith(PADDING):
            columns[name] = values
    coordinates, fields = records.split_coordinates(columns)
    frame = records.frame_from_comments((line.removeprefix("# ") for line in lines), coordinates)
    return Cloud(coordinates, fields, frame, header=header)


def write(path: Path, cloud: Cloud) -> None:
    source = cloud.header if isinstance(cloud.header, MetaData) else None
    fields = _pack_colour(dict(cloud.fields), source)
    columns = records.numeric_columns(records.with_axes(cloud.coordinates, fields), "PCD")
    organised = source is not None and source.width * source.height == len(cloud)
    header = MetaData(
        fields=tuple(columns),
        size=tuple(values.itemsize for values in columns.values()),
        type=tuple(values.dtype.kind.upper() for values in columns.values()),  # type: ignore[misc]
        count=tuple(values[0].size for values in columns.values()),
        points=len(cloud),
        width=source.width if source and organised else len(cloud),
        height=source.height if source and organised else 1,
        viewpoint=source.viewpoint if source else (0, 0, 0, 1, 0, 0, 0),
        data=Encoding.BINARY,
    )
    comments = [".PCD v0.7 - Point Cloud Data file format", *records.frame_comments(cloud.frame)]
    with path.open("wb") as file:
        file.write(("".join(f"# {line}\n" for line in comments) + header.compose_header()).encode())
        file.write(records.records_of(columns).view(np.uint8).data)


def _with_defaults(lines: list[str]) -> list[str]:
    """Old files leave out COUNT, and have other versions with the same layout."""
    fields = next((line.split()[1:] for line in lines if line.startswith("FIELDS")), [])
    return ["COUNT" + " 1" * len(fields), *lines, "VERSION 0.7"]


def _read_points(file: BinaryIO, header: MetaData, size: int) -> np.ndarray:
    layout = header.build_dtype()
    if header.data == Encoding.ASCII:
        return records.from_text(filter(bytes.strip, file), layout)
    if header.data == Encoding.BINARY:
        points = np.fromfile(file, layout, min(header.points, size // layout.itemsize))
        if len(points) == header.points:
            check_nothing_follows(file, header.points)
        return points
    packed, unpacked = struct.unpack("<II", file.read(8))
    if packed > size or unpacked != header.points * layout.itemsize:
        raise InputError(f"is damaged or cut off: its data cannot hold the {header.points:,} points it promises")
    file.seek(0)
    return PointCloud.from_fileobj(file).pc_data  # type: ignore[arg-type]


def _pack_colour(fields: dict[str, np.ndarray], source: MetaData | None) -> dict[str, np.ndarray]:
    """Viewers of PCD want 8-bit colour as one field of four bytes."""
    colours = [fields[name] for name in CHANNELS if name in fields]
    if not set(CHANNELS[:3]) <= set(fields) or {"rgb", "rgba"} & set(fields):
        return fields
    if any(values.dtype != np.uint8 or values.ndim != 1 for values in colours):
        return fields
    types = dict(zip(source.fields, source.type, strict=True)) if source else {}
    if "red" in types:
        return fields
    name = "rgba" if "rgba" in types else "rgb"
    channels = [fields.get(channel, np.zeros_like(fields["red"])) for channel in CHANNELS]
    packed = np.column_stack(channels).astype(np.uint8).view(f"{types.get(name, 'F').lower()}4")[:, 0]
    others = {key: values for key, values in fields.items() if key == "red" or key not in CHANNELS}
    return dict((name, packed) if key == "red" else (key, values) for key, values in others.items())
