"""A survey's files, copied into its working copy."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from uav_seg.cloud.frame import Frame
from uav_seg.cloud.shapes.checks import sampled_parts, sampled_rows
from uav_seg.errors import InputError
from uav_seg.io.parts import Member, Part, read_parts
from uav_seg.runtime.threads import in_order
from uav_seg.segmentation.keeping import Keeping
from uav_seg.segmentation.scratch import FORMAT_VERSION, Scratch, Stored
from uav_seg.segmentation.tile_jobs import holds_voxels, store_voxels

Progress = Callable[[float, float, str], None]  # done, total, stage
STORED_FIELDS = ("records", "codes", "withheld")


@dataclass
class Reader:
    """Copies each file that is not yet in the scratch folder into it: its own codes and, given `voxel_m`, voxels."""

    members: Sequence[Member]
    names: Sequence[object]
    crs: str | None
    scratch: Scratch
    voxel_m: float | None
    keeping: Keeping
    frame: Frame | None = None  # that of the first file

    def can_go_on(self) -> bool:
        """A copy in an older format is brought up to date if its voxels are those of today, and else is cleared."""
        if self.scratch.stamped_version() != FORMAT_VERSION:
            if not all(map(self._update, range(len(self.members)))):
                self.scratch.clear()
            self.scratch.stamp()
        return self.scratch.worth_keeping

    def store_all(self, pool: Executor, ahead: int, progress: Progress) -> list[Stored]:
        for file, group in groupby(in_order(pool, self._store, self._unread(progress), ahead), lambda part: part.file):
            self.scratch.finish_file(parts := list(group))
            self.scratch.worth_keeping |= file > 0 or len(parts) > 1
        return [part for file in range(len(self.members)) for part in self.scratch.parts_of(file)]

    def samples(self, parts: Sequence[Stored]) -> Iterator[np.ndarray]:
        """For `check_shapes`."""
        for stored in (parts[number] for number in sampled_parts(len(parts))):
            rows = sampled_rows(stored.points)
            records, codes, withheld = (self.scratch.load(stored, name)[rows] for name in STORED_FIELDS)
            yield Part(records, stored.scales, stored.offsets).coordinates()[~self.keeping.noise(codes, withheld)]

    def _unread(self, progress: Progress) -> Iterator[tuple[Stored, Part, Frame]]:
        for file, member in enumerate(self.members):
            is_stored = bool(self.scratch.parts_of(file))
            if is_stored and self.frame is not None:
                continue
            for number, (frame, share, part) in enumerate(read_parts(member, self.crs, classified=True)):
                self.frame = self.frame or frame
                if is_stored:
                    break
                if file and not number:
                    _check_same_frame(self.names[file], frame, self.frame)
                if self.voxel_m is None and part.classification is None:
                    raise InputError(f"{self.names[file]}: has no classification, so there are no labels to trust")
                progress(file + share, len(self.members), "Reading")
                yield Stored(file, number, len(part.records), part.scales, part.offsets), part, self.frame

    def _store(self, job: tuple[Stored, Part, Frame]) -> Stored:
        stored, part, frame = job
        self.scratch.save(stored, records=part.records)
        noise = self._store_codes(stored, part)
        if self.voxel_m is not None:
            store_voxels(self.scratch, stored, _used_points(part, frame, noise), self.voxel_m)
        return stored

    def _store_codes(self, stored: Stored, part: Part) -> np.ndarray:
        """Returns which points are noise."""
        codes = np.zeros(stored.points, np.uint8) if part.classification is None else part.classification
        withheld = np.zeros(stored.points, bool) if part.withheld is None else part.withheld
        self.scratch.save(stored, codes=codes, withheld=withheld)
        return self.keeping.noise(codes, withheld)

    def _update(self, file: int) -> bool:
        parts = read_parts(self.members[file], self.crs, classified=True)
        for stored, (frame, _, part) in zip(self.scratch.parts_of(file), parts, strict=False):
            self.frame = self.frame or frame
            xyz = _used_points(part, self.frame, self._store_codes(stored, part))
            if self.voxel_m is not None and not holds_voxels(self.scratch, stored, xyz, self.voxel_m):
                return False
        return True


def load_part(scratch: Scratch, stored: Stored) -> Part:
    records = scratch.load(stored, "records")  # as bytes, NumPy copies them ten times as fast
    return Part(records.view(np.uint8).copy().view(records.dtype), stored.scales, stored.offsets)


def _used_points(part: Part, frame: Frame, noise: np.ndarray) -> np.ndarray:
    """(N, 3) metres. Noise has no position, and so gets no voxel."""
    xyz = frame.to_metres(part.coordinates())
    xyz[np.flatnonzero(noise)] = np.nan
    return xyz


def _check_same_frame(name: object, frame: Frame, common: Frame) -> None:
    axes = slice(2 if frame.crs else 0, 3)  # a named system settles x and y
    if frame.crs != common.crs or frame.metres_per_unit[axes] != common.metres_per_unit[axes]:
        own, others = (
            f"{each.crs.name if each.crs else 'no named system'} ({each.describe()})" for each in (frame, common)
        )
        raise InputError(f"{name}: is in {own}, and the tiles before it in {others}; if they are alike, give --crs")
