"""A file or a folder of tiles, of any size: read once, labelled once, and then gone through as often as needed."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from uuid import uuid4

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import CLASSIFICATION, Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError
from uav_seg.executors import in_order, usable_cores
from uav_seg.io.parts import Member, Part, open_members, read_parts, survey_files
from uav_seg.segmentation.las_codes import LABEL_OF_CODE, codes_of
from uav_seg.segmentation.scratch import Scratch, Stored, open_scratch
from uav_seg.segmentation.segmenter import MOST_THREADS, Segmenter, device_kind
from uav_seg.segmentation.tile_jobs import Model, TileJobs, segmenter_of, store_voxels

log = logging.getLogger(__name__)

Progress = Callable[[float, float, str], None]  # done, total, stage
Version = tuple[str, int, int]  # of a file: its path, size and time of change
FINE_FIELD = "fine_class"
MOST_SENT_VOXELS = 16_000_000  # in the jobs that a cluster has been given and has not finished


@dataclass(frozen=True)
class Chunk:
    """Up to a million points that follow each other in one file."""

    part: Part
    frame: Frame
    labels: np.ndarray  # (N,) uint8 Label
    codes: np.ndarray  # (N,) uint8 LAS codes
    confidence: np.ndarray  # (N,) float32
    fine: np.ndarray | None = None  # (N,) uint8 Fine, from a network that has fine classes

    @cached_property
    def xyz(self) -> np.ndarray:
        """(N, 3) float64 metres."""
        return self.frame.to_metres(self.part.coordinates())

    @property
    def fields(self) -> dict[str, np.ndarray]:
        """What a labelled file gains."""
        return {CLASSIFICATION: self.codes, **({} if self.fine is None else {FINE_FIELD: self.fine})}


@dataclass(frozen=True)
class Survey:
    files: list[Path]
    versions: list[Version]  # of the files, when they were read
    members: Sequence[Member]  # the files, or the one cloud that is in memory
    frame: Frame  # of all the files
    scratch: Scratch
    parts: list[Stored]
    trusted: bool  # the labels are the files' own
    has_fine: bool = False
    seconds: float = 0.0  # of labelling alone

    @property
    def points(self) -> int:
        return sum(part.points for part in self.parts)

    def chunks(self, file: int | None = None) -> Iterator[Chunk]:
        """Every point once, in the files' order; or those of `files[file]`."""
        parts = self.parts
        if file is not None:
            parts = parts[slice(*(bisect_left(parts, n, key=lambda part: part.file) for n in (file, file + 1)))]
        with ThreadPoolExecutor(2) as pool:
            yield from in_order(pool, self._chunk, parts, 3)

    def check_unchanged(self, file: int) -> None:
        """For whatever reads a file again, and would put the labels on other points."""
        if not self.files[file].is_file() or _version(self.files[file]) != self.versions[file]:
            raise InputError(f"{self.files[file]}: was changed or removed while it was being labelled; run again")

    def _chunk(self, stored: Stored) -> Chunk:
        records = self.scratch.load(stored, "records")  # as bytes, NumPy copies them ten times as fast
        part = Part(records.view(np.uint8).copy().view(records.dtype), stored.scales, stored.offsets)
        if self.trusted:
            codes = self.scratch.load(stored, "codes")
            return Chunk(part, self.frame, LABEL_OF_CODE.take(codes), codes, np.ones(len(codes), np.float32))
        results = self.scratch.load(stored, "results").take(self.scratch.load(stored, "voxel_of_point"))
        labels, fine = results["label"].copy(), results["fine"].copy() if self.has_fine else None
        plants = np.flatnonzero(labels == Label.VEGETATION)
        heights = part.axis(2)[plants] * self.frame.metres_per_unit[2] - results["ground_m"][plants]
        return Chunk(part, self.frame, labels, codes_of(labels, fine, heights), results["confidence"], fine)


@contextmanager
def open_survey(
    source: str | Path | Cloud,
    work: str | Path | None = None,
    *,
    model: str | Path | None = "auto",
    device: str = "auto",
    crs: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Iterator[Survey]:
    """Reads and labels `source`, or with `model=None` trusts its classification.

    The folder `work`, or else a temporary one, holds a working copy. A job that is stopped leaves it there, and goes on
    from it when it is run again. The tiles are labelled on `executor`, or else on this machine's cores.
    """
    if model == "none":
        raise InputError("the model 'none' gives no labels; it is only for planning among bare obstacles")
    progress = progress or (lambda *_: None)
    files = [] if isinstance(source, Cloud) else survey_files(source)
    members = [source] if isinstance(source, Cloud) else open_members(files, crs)
    name = "the cloud" if isinstance(source, Cloud) else source
    chosen, segmenter = (None, None) if model is None else _choose(model, device, executor is not None)
    versions = [_version(file) for file in files]
    job = {"inputs": versions or uuid4().hex, "crs": crs, "weights": chosen and chosen.digest}
    threads = min(usable_cores(), MOST_THREADS)
    with open_scratch(None if work is None else Path(work), job) as scratch, ThreadPoolExecutor(threads) as pool:
        if scratch.worth_keeping:
            log.warning("going on from the stopped job in %s", scratch.folder)
        voxel_m = segmenter.network.settings.voxel_m if segmenter else None
        reader = _Reader(members, files or [name], crs, scratch, voxel_m)
        parts = reader.store_all(pool, threads + 1, progress)
        if reader.frame is None:
            raise InputError(f"{name}: has no points")
        survey = Survey(files, versions, members, reader.frame, scratch, parts, trusted=chosen is None)
        if chosen and segmenter:
            began = time.perf_counter()
            ahead = max(MOST_SENT_VOXELS // segmenter.tile_voxels, 2) if executor else threads + 2
            jobs = TileJobs(scratch, parts, segmenter.network.settings.voxel_m, segmenter.tile_voxels)
            jobs.run(chosen, executor or pool, ahead, lambda done, total: progress(done, total, "Labelling"))
            survey = replace(survey, has_fine=segmenter.has_fine, seconds=time.perf_counter() - began)
        elif not any((chunk.labels != Label.OTHER).any() for chunk in survey.chunks()):
            raise InputError(f"{name}: none of its points is classified, so there are no labels to trust")
        yield survey


def _version(file: Path) -> Version:
    status = file.stat()
    return str(file.resolve()), status.st_size, status.st_mtime_ns


def _choose(model: str | Path, device: str, elsewhere: bool) -> tuple[Model, Segmenter]:
    """If the jobs run `elsewhere`, the device is the workers', and the segmenter here only tells its settings."""
    if not elsewhere:
        chosen = Model.of(model, device, device_kind(device))
        return chosen, segmenter_of(chosen)
    chosen = Model.of(model, device, "cuda" if device.startswith("cuda") else "cpu")
    return chosen, segmenter_of(replace(chosen, device="cpu"))


@dataclass
class _Reader:
    """Copies each file that is not yet in the scratch folder into it: voxels, or with no `voxel_m` its own codes."""

    members: Sequence[Member]
    names: Sequence[object]
    crs: str | None
    scratch: Scratch
    voxel_m: float | None
    frame: Frame | None = None  # that of the first file

    def store_all(self, pool: Executor, ahead: int, progress: Progress) -> list[Stored]:
        for file, group in groupby(in_order(pool, self._store, self._unread(progress), ahead), lambda part: part.file):
            self.scratch.finish_file(parts := list(group))
            self.scratch.worth_keeping |= file > 0 or len(parts) > 1
        return [part for file in range(len(self.members)) for part in self.scratch.parts_of(file)]

    def _unread(self, progress: Progress) -> Iterator[tuple[Stored, Part, Frame]]:
        for file, member in enumerate(self.members):
            is_stored = bool(self.scratch.parts_of(file))
            if is_stored and self.frame is not None:
                continue
            for number, (frame, share, part) in enumerate(read_parts(member, self.crs, self.voxel_m is None)):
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
        if self.voxel_m is not None:
            store_voxels(self.scratch, stored, frame.to_metres(part.coordinates()), self.voxel_m)
        elif part.classification is not None:
            self.scratch.save(stored, codes=part.classification)
        return stored


def _check_same_frame(name: object, frame: Frame, common: Frame) -> None:
    axes = slice(2 if frame.crs else 0, 3)  # a named system settles x and y
    if frame.crs != common.crs or frame.metres_per_unit[axes] != common.metres_per_unit[axes]:
        own, others = (
            f"{each.crs.name if each.crs else 'no named system'} ({each.describe()})" for each in (frame, common)
        )
        raise InputError(f"{name}: is in {own}, and the tiles before it in {others}; if they are alike, give --crs")
