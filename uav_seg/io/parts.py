"""A survey's files, a part at a time. LAS and LAZ are streamed; a file of another format is held whole."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uav_seg.cloud.cloud import CLASSIFICATION, Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError
from uav_seg.io.clouds import FORMATS, framed, read_cloud, reading, write_cloud, writing
from uav_seg.io.formats.ept import index_of
from uav_seg.io.formats.records import records_of

log = logging.getLogger(__name__)

PART_POINTS = 1_000_000  # a whole number of LAZ chunks
FRAME_SAMPLE = 10_000

Member = Path | Cloud  # of a survey


@dataclass(frozen=True)
class Part:
    records: np.ndarray  # (N,) with the fields X, Y and Z; of a LAS file, what `las.rewrite` needs of it
    scales: Sequence[float] = (1.0, 1.0, 1.0)
    offsets: Sequence[float] = (0.0, 0.0, 0.0)
    classification: np.ndarray | None = None  # (N,) uint8
    withheld: np.ndarray | None = None  # (N,) bool, if the classification was asked for

    def axis(self, axis: int, out: np.ndarray | None = None) -> np.ndarray:
        values = np.multiply(self.records["XYZ"[axis]], self.scales[axis], dtype=np.float64)
        return np.add(values, self.offsets[axis], out=values if out is None else out)

    def coordinates(self) -> np.ndarray:
        """(N, 3) float64, in the file's own units."""
        coordinates = np.empty((len(self.records), 3))
        for axis in range(3):
            self.axis(axis, coordinates[:, axis])
        return coordinates


def is_one_cloud(source: Path) -> bool:
    """A file, or a folder that holds ept.json; any other folder is one of tiles."""
    return not source.is_dir() or index_of(source) is not None


def survey_files(source: str | Path, warn: bool = True) -> list[Path]:
    """The file, or a folder's tiles by name. Beside tiles of another format, text files are taken to be notes."""
    source = Path(source)
    if is_one_cloud(source):
        return [index_of(source) or source]
    files = sorted(path for path in source.iterdir() if path.suffix.lower() in FORMATS and path.name[0] != ".")
    notes = [path for path in files if FORMATS[path.suffix.lower()] == "xyz"]
    if not files:
        raise InputError(f"{source}: holds no point cloud files; folders within it are not searched")
    if 0 < len(notes) < len(files):
        if warn:
            log.warning("%s: text files beside other tiles are not read as clouds: %s", source, notes[0].name)
        return sorted(set(files) - set(notes))
    return files


def open_members(files: Sequence[Path], crs: str | None) -> Sequence[Member]:
    """Finds a missing, empty or cut-off tile before the long work. A lone file that must be held whole is read once."""
    if len(files) == 1 and not _is_las(files[0]):
        return [read_cloud(files[0], crs)]
    for path in files:
        with reading(path) as module:
            if _is_las(path):
                module.read_header(path)
    return files


def read_parts(member: Member, crs: str | None, classified: bool) -> Iterator[tuple[Frame, float, Part]]:
    """The file's frame, the share of it that came before, and a part, which if `classified` has its classification."""
    if isinstance(member, Cloud) or not _is_las(member):
        cloud = _whole(member, crs)
        flags = (cloud.classification, cloud.withheld) if classified else (None, None)
        for start in range(0, len(cloud), PART_POINTS):
            rows = slice(start, start + PART_POINTS)
            records = records_of(dict(zip("XYZ", cloud.coordinates[rows].T, strict=True)))
            codes, withheld = (None if values is None else values[rows] for values in flags)
            yield cloud.frame, start / len(cloud), Part(records, classification=codes, withheld=withheld)
        return
    with reading(member) as las:
        header, frame = las.read_header(member), None
        for number, (records, codes, withheld) in enumerate(las.read_brief(member, header, PART_POINTS, classified)):
            part = Part(records, header.scales.tolist(), header.offsets.tolist(), codes, withheld)
            if frame is None:
                sample = replace(part, records=records[:: len(records) // FRAME_SAMPLE + 1])
                frame = framed(Cloud(sample.coordinates(), header=header), crs, las).frame
            yield frame, number * PART_POINTS / header.point_count, part


def write_parts(
    path: Path,
    source: Member,
    crs: str | None,
    names: Sequence[str],
    parts: Iterable[tuple[Part, Mapping]],
    frame: Frame | None = None,
) -> None:
    """Writes `source` with new values, given part by part, for the fields `names`. `frame` is what `crs` gave."""
    if isinstance(source, Path) and _is_las(source) and _is_las(path):
        with reading(source) as las:
            header = las.read_header(source)
        with writing(path) as (las, temporary):
            changes = ((part.records, fields) for part, fields in parts)
            las.rewrite(temporary, source, header, frame.crs if crs and frame else None, names, changes)
    else:
        write_cloud(path, with_fields(_whole(source, crs), [fields for _, fields in parts]))


def with_fields(cloud: Cloud, parts: Sequence[Mapping]) -> Cloud:
    fields = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    cloud = cloud.with_classification(fields.pop(CLASSIFICATION))
    return replace(cloud, fields={**cloud.fields, **fields})


def _whole(member: Member, crs: str | None) -> Cloud:
    return member if isinstance(member, Cloud) else read_cloud(member, crs)


def _is_las(path: Path) -> bool:
    return FORMATS.get(path.suffix.lower()) == "las"
