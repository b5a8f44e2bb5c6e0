"""A LAS header, checked against what its file can hold before any memory is taken."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from uav_seg.errors import InputError
from uav_seg.io.formats.limits import MAX_COORDINATE, check_points_held

VLR_HEAD_BYTES, EVLR_HEAD_BYTES = 54, 60
UNCHUNKED = b"\1\0"  # the compressor of the first LASzip, which has no chunks and no table of them
LAYERED = b"\3\0"  # the compressor of point formats 6 to 10
LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # by point format; each extra byte adds one
STREAMED = (1 << 64) - 1  # as the place of the table of chunks: the file's last bytes give it
EMPTY_LAZ_BYTES = 64  # a table of chunks; an empty chunk may add a size of four bytes for each field
MOST_SPARE_CHUNK_POINTS = 10_000_000
BAD_CHUNKS = "is damaged or cut off: its compressed chunks do not match its header"


def read_header(path: Path) -> laspy.LasHeader:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_records(file, size)
        file.seek(0)
        header = laspy.LasHeader.read_from(file, read_evlrs=True)
        check = _check_chunks if header.are_points_compressed else _check_points
        check(file, header, _point_bytes(header, size))
    if not ((np.abs(header.scales) > 0) & (np.abs(header.scales) < 1e6)).all():
        raise InputError(f"is damaged: its header gives the scales {header.scales.tolist()}")
    if not (np.abs(header.offsets) <= MAX_COORDINATE).all():
        raise InputError(f"is damaged: its header gives the offsets {header.offsets.tolist()}")
    return header


def _compression(header: laspy.LasHeader) -> lazrs.LazVlr:
    return lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)


def is_layered(header: laspy.LasHeader) -> bool:
    """Each field is then compressed apart from the others."""
    is_compressed = header.are_points_compressed and header.point_count > 0
    return is_compressed and header.point_format.id >= 6 and _compression(header).record_data().startswith(LAYERED)


def _chunk_table(file: BinaryIO, header: laspy.LasHeader) -> list[tuple[int, int]]:
    """The points and bytes of each compressed chunk."""
    size, start = os.fstat(file.fileno()).st_size, header.offset_to_point_data
    table_at = _number_at(file, start, 8)
    if table_at == STREAMED:
        table_at = _number_at(file, size - 8, 8)
    if not start < table_at <= size - 8:
        raise InputError(BAD_CHUNKS)
    if _number_at(file, table_at + 4, 4) > min(header.point_count + 1, size):
        raise InputError(BAD_CHUNKS)
    file.seek(start)
    table = lazrs.read_chunk_table(file, _compression(header))
    if max((points for points, _ in table), default=0) > max(header.point_count, MOST_SPARE_CHUNK_POINTS):
        raise InputError(BAD_CHUNKS)
    if sum(length for _, length in table) > size:
        raise InputError(BAD_CHUNKS)
    return list(_recounted(file, header, table)) if is_layered(header) else table


def _chunk_head(point_format: laspy.PointFormat) -> np.dtype:
    """What a layered chunk holds before its layers."""
    layers = LAYERS[point_format.id] + point_format.num_extra_bytes
    return np.dtype([("first_record", "u1", point_format.size), ("points", "<u4"), ("layer_bytes", "<u4", layers)])


def _recounted(file: BinaryIO, header: laspy.LasHeader, table: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The table takes the last chunk to be full. A layered chunk counts its own points, and its layers must fit it."""
    at, layout, left = header.offset_to_point_data + 8, _chunk_head(header.point_format), header.point_count
    for listed, length in table:
        points = 0
        if length >= layout.itemsize:
            file.seek(at)
            head = np.frombuffer(file.read(layout.itemsize), layout)[0]
            points = int(head["points"])
            if layout.itemsize + head["layer_bytes"].sum(dtype=np.int64) > length:
                raise InputError(BAD_CHUNKS)
        if points != min(listed, left):
            raise InputError(BAD_CHUNKS)
        at, left = at + length, left - points
        yield points, length


def _number_at(file: BinaryIO, at: int, size: int) -> int:
    file.seek(at)
    return int.from_bytes(file.read(size), "little")


def _check_records(file: BinaryIO, size: int) -> None:
    """laspy would spend minutes on the billions of empty records that a damaged header can promise, and would take an
    extended record that is cut off, which may hold the coordinate system, for a whole one."""
    if file.read(4) != b"LASF":
        return
    at, extended = (_number_at(file, 235, 8), _number_at(file, 243, 4)) if _number_at(file, 25, 1) >= 4 else (0, 0)
    fits = max(_number_at(file, 96, 4), (_number_at(file, 100, 4) + extended) * VLR_HEAD_BYTES) <= size
    for _ in range(extended if fits else 0):
        at += EVLR_HEAD_BYTES + _number_at(file, min(at + 20, size), 8)
        if not (fits := at <= size):
            break
    if not fits:
        raise InputError("is damaged or cut off: its header promises more records than it can hold")


def _point_bytes(header: laspy.LasHeader, size: int) -> int:
    """The points end where the extended records or the waveforms begin."""
    has_waveforms = header.point_format.has_waveform_packet
    ends = (
        header.start_of_first_evlr if header.number_of_evlrs else 0,
        header.start_of_waveform_data_packet_record if has_waveforms else 0,
    )
    start = header.offset_to_point_data
    return min((end for end in ends if start <= end < size), default=size) - start


def _check_points(file: BinaryIO, header: laspy.LasHeader, point_bytes: int) -> None:
    """A writer that was stopped leaves too low a count, and the points past it would be obstacles that nobody sees."""
    held, record_bytes = point_bytes // header.point_format.size, header.point_format.size
    if held > header.point_count:
        file.seek(header.offset_to_point_data + header.point_count * record_bytes)
        if not any(file.read(record_bytes)):
            return  # padding
    check_points_held(header.point_count, held)


def _check_chunks(file: BinaryIO, header: laspy.LasHeader, point_bytes: int) -> None:
    """The decompressor takes memory for whatever size and number of chunks it is told, and aborts if it cannot."""
    if not header.point_count:
        if point_bytes > EMPTY_LAZ_BYTES + 4 * header.point_format.size:
            raise InputError("is damaged: it holds points, and its header promises none")
        return
    if _compression(header).item_size() != header.point_format.size:
        raise InputError(BAD_CHUNKS)
    if _compression(header).record_data().startswith(UNCHUNKED):
        return
    if not is_layered(header) and _number_at(file, header.offset_to_point_data, 8) in (
        STREAMED,
        header.offset_to_point_data,
    ):
        return  # it may have no table, and the old formats can be read without one
    table = _chunk_table(file, header)
    record_bytes = header.point_format.size
    counts = [points for points, length in table if length >= record_bytes]
    least = sum(counts) if is_layered(header) else sum(counts[:-1]) + 1  # the old formats' last chunk need not be full
    if not least <= header.point_count <= sum(counts):
        raise InputError(BAD_CHUNKS)
