"""LAS, LAZ and COPC, through laspy."""

import copy
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy import DecompressionSelection as Layers
from laspy.vlrs.vlrlist import VLRList
from pyproj import CRS

from uav_seg.cloud.cloud import CLASSIFICATION, WITHHELD, Cloud
from uav_seg.cloud.frame import Frame, frame_of
from uav_seg.errors import InputError
from uav_seg.io.formats.limits import check_point_count
from uav_seg.io.las.conversion import as_las
from uav_seg.io.las.header import EVLR_HEAD_BYTES, is_layered, read_header
from uav_seg.io.las.systems import name_system, stated_system

log = logging.getLogger(__name__)

# Point formats 0 to 5 have five bits for the class. These are the LAS 1.4 formats with the same fields.
WIDE_FORMAT = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
SCAN_ANGLE_STEP_DEG = 0.006
CHUNK_POINTS = 1_000_000
WAVEFORM_RECORD = ("LASF_Spec", 65535)
# The start of a record of formats 6 to 10. Only the fields of its position, returns and scanner channel are decoded.
BRIEF_RECORD = np.dtype(
    [*((axis, "<i4") for axis in "XYZ"), ("not_decoded", "<u2"), ("bit_fields", "u1"), ("classification_flags", "u1")]
)

Changes = Iterable[tuple[np.ndarray, Mapping]]  # records from `read_brief`, and new values for some of their fields


def read(path: Path) -> Cloud:
    """The points, with no frame yet: see `stated_frame`."""
    header = read_header(path)
    check_point_count(header.point_count)
    chunks = list(_read_records(path, CHUNK_POINTS))  # so that a false count fails before its memory is taken
    if not chunks:
        return Cloud(np.empty((0, 3)))
    las = laspy.LasData(header, laspy.PackedPointRecord(np.concatenate(chunks), header.point_format))
    fields = {name: np.asarray(las[name]) for name in field_names(header)}
    return Cloud(np.column_stack([las.x, las.y, las.z]), fields, header=las)


def field_names(header: laspy.LasHeader) -> list[str]:
    return list(header.point_format.dimension_names)[3:]


def _read_records(path: Path, points: int, layers: Layers | None = None) -> Iterator[np.ndarray]:
    """The file's records as they are stored, that many at a time."""
    with laspy.open(path, decompression_selection=layers or Layers.all()) as reader:
        for chunk in reader.chunk_iterator(points):
            yield chunk.array


def read_brief(
    path: Path, header: laspy.LasHeader, points: int, classified: bool
) -> Iterator[tuple[np.ndarray, np.ndarray | None, np.ndarray | None]]:
    """Records, and if `classified` their classes and withheld flags. To save decoding, records may be BRIEF_RECORD."""
    layers = None
    if is_layered(header):
        layers = Layers.base() | Layers.Z
        if classified:
            layers |= Layers.CLASSIFICATION | Layers.FLAGS
    start = np.dtype({"names": ["start"], "formats": ["V16"], "itemsize": header.point_format.size})
    for records in _read_records(path, points, layers):
        whole = laspy.PackedPointRecord(records, header.point_format)
        codes = np.array(whole[CLASSIFICATION], np.uint8) if classified else None
        withheld = np.array(whole[WITHHELD], bool) if classified else None
        yield records.view(start)["start"].copy().view(BRIEF_RECORD) if layers else records, codes, withheld


def rewrite(
    path: Path, source: Path, header: laspy.LasHeader, crs: CRS | None, names: Sequence[str], changes: Changes
) -> None:
    """Writes `source` with new values for the fields `names`. Those that it lacks become extra bytes."""
    layout = header.point_format.dtype()
    if is_layered(header):
        changes = _with_whole_records(source, changes)
    header = _repeatable(header, crs)
    for name in names:
        if name not in header.point_format.dimension_names:
            header.add_extra_dim(laspy.ExtraBytesParams(name, np.uint8))

    def changed(records: np.ndarray, fields: Mapping) -> laspy.PackedPointRecord:
        if more := header.point_format.size - layout.itemsize:
            records = np.pad(records.view((np.uint8, layout.itemsize)), ((0, 0), (0, more)))
        points = laspy.PackedPointRecord(records.ravel().view(header.point_format.dtype()), header.point_format)
        for name, values in fields.items():
            points[name] = values
        return points

    _write(path, header, (changed(*change) for change in changes))


def stated_frame(cloud: Cloud) -> Frame:
    header = cloud.header if isinstance(cloud.header, laspy.LasHeader) else cloud.header.header
    crs, across, up = stated_system(header)
    if crs is None:
        return Frame((across or 1.0, across or 1.0, up or across or 1.0))
    return frame_of(crs, cloud.coordinates, up)


def write(path: Path, cloud: Cloud) -> None:
    las = _from_las(cloud) if _has_its_records(cloud) else as_las(cloud)
    _write(path, las.header, [las.points])


def _write(path: Path, header: laspy.LasHeader, chunks: Iterable[laspy.PackedPointRecord]) -> None:
    # Header text should be ASCII, and often is not. laspy also casts NaN when it notes the range of extra bytes.
    with np.errstate(invalid="ignore"), laspy.open(path, "w", header=header, encoding_errors="ignore") as writer:
        for points in chunks:
            writer.write_points(points)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)
        _point_at_waveforms(writer.header, header.evlrs)


def _with_whole_records(source: Path, changes: Changes) -> Changes:
    with laspy.open(source) as reader:
        for brief, fields in changes:
            try:
                records = reader.read_points(len(brief)).array
            except lazrs.LazrsError as error:  # in a field that `read_brief` skipped
                raise InputError(f"{source} is damaged ({error})") from error
            yield records, fields


def _point_at_waveforms(header: laspy.LasHeader, evlrs: VLRList | None) -> None:
    """The header says where the record of waveforms starts, and laspy leaves that as it was in the input."""
    at, header.start_of_waveform_data_packet_record = header.start_of_first_evlr, 0
    for record in evlrs or []:
        if (record.user_id, record.record_id) == WAVEFORM_RECORD:
            header.start_of_waveform_data_packet_record = at
            return
        at += EVLR_HEAD_BYTES + len(record.record_data_bytes())
    if header.global_encoding.waveform_data_packets_internal:
        log.warning("waveforms inside a file are kept only from LAS 1.4 on: these are left out")
        header.global_encoding.waveform_data_packets_internal = False


def _repeatable(header: laspy.LasHeader, crs: CRS | None) -> laspy.LasHeader:
    """A copy to write with, that names `crs` if given. It has no COPC index, which would point at the wrong bytes."""
    header = copy.copy(header)
    header._vlrs = VLRList(record for record in header.vlrs if record.user_id != "copc")
    header.evlrs = header.evlrs and VLRList(record for record in header.evlrs if record.user_id != "copc")
    header = copy.deepcopy(header)
    if header.version.minor == 0:
        header.version = laspy.header.Version(1, 1)  # the same layout, and the oldest that laspy writes
    name_system(header, crs)
    return header


def _has_its_records(cloud: Cloud) -> bool:
    """It was read from LAS, its points have not moved, and the records can still hold each field that they had."""
    if not isinstance(las := cloud.header, laspy.LasData) or cloud.classification is None:
        return False
    if not all(np.array_equal(cloud.coordinates[:, axis], las[name]) for axis, name in enumerate("xyz")):
        return False
    names = set(field_names(las.header)) - {CLASSIFICATION}
    pairs = ((cloud.fields.get(name, np.empty(0)), np.asarray(las[name])) for name in names)
    return all((now.shape, now.dtype) == (read.shape, read.dtype) for now, read in pairs)


def _from_las(cloud: Cloud) -> laspy.LasData:
    """The same records with the cloud's classes and fields, and any fields that it has gained."""
    header = _repeatable(cloud.header.header, cloud.frame.crs)
    las = laspy.LasData(header, laspy.PackedPointRecord(cloud.header.points.array.copy(), header.point_format))
    for name in field_names(header):
        if name != CLASSIFICATION and not np.array_equal(cloud.fields[name], las[name], equal_nan=True):
            las[name] = cloud.fields[name]
    codes = cloud.fields[CLASSIFICATION].astype(np.uint8)
    if codes.max() > 31 and header.point_format.id in WIDE_FORMAT:
        las = laspy.convert(las, point_format_id=WIDE_FORMAT[header.point_format.id], file_version="1.4")
        las.scan_angle = np.round(cloud.fields["scan_angle_rank"] / SCAN_ANGLE_STEP_DEG)
        name_system(las.header, cloud.frame.crs)  # these formats take only WKT
    las.classification = codes
    for name in [name for name in cloud.fields if name not in field_names(cloud.header.header)]:
        las.add_extra_dim(laspy.ExtraBytesParams(name, cloud.fields[name].dtype))
        las[name] = cloud.fields[name]
    return las
