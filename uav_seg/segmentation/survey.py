"""A file or a folder of tiles, of any size: read once, labelled once, and then gone through as often as needed."""

import logging
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import CLASSIFICATION, Cloud
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.las_codes import HAS_LABEL, LABEL_OF_CODE, NOISE_CODES
from uav_seg.cloud.shapes.checks import check_shapes
from uav_seg.errors import InputError
from uav_seg.io.parts import Member, Part, open_members, survey_files
from uav_seg.runtime.threads import in_order, usable_cores
from uav_seg.segmentation.keeping import Codes, Keeping
from uav_seg.segmentation.las_codes import codes_of
from uav_seg.segmentation.reading import Progress, Reader, load_part
from uav_seg.segmentation.scratch import Scratch, Stored, open_scratch
from uav_seg.segmentation.segmenter import MOST_THREADS, Segmenter, device_kind
from uav_seg.segmentation.sizes import MEASURED, Heights, Sizes, heights_of, highest
from uav_seg.segmentation.tile_jobs import Model, TileJobs, segmenter_of

log = logging.getLogger(__name__)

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
    noise: np.ndarray  # (N,) bool: withheld, or of class 7 or 18. These are OTHER, and the network did not see them
    kept: np.ndarray  # (N,) bool: its code is the file's own
    fine: np.ndarray | None = None  # (N,) uint8 Fine, from a network that has fine classes
    tops: Heights | None = None  # of the highest towers and plants, if the network found the ground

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
    keeping: Keeping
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

    def sizes(self) -> Sizes:
        """The unit, and the tallest tower and tree. It goes through the points once."""
        return Sizes.of(self.frame, (chunk.tops or heights_of(chunk.xyz, chunk.labels) for chunk in self.chunks()))

    def check_unchanged(self, file: int) -> None:
        """For whatever reads a file again, and would put the labels on other points."""
        if not self.files[file].is_file() or _version(self.files[file]) != self.versions[file]:
            raise InputError(f"{self.files[file]}: was changed or removed while it was being labelled; run again")

    def _chunk(self, stored: Stored) -> Chunk:
        part = load_part(self.scratch, stored)
        own, withheld = (np.array(self.scratch.load(stored, name)) for name in ("codes", "withheld"))
        noise = self.keeping.noise(own, withheld)
        if self.trusted:
            labels, everywhere = LABEL_OF_CODE.take(own), np.ones(len(own), bool)
            labels[noise] = Label.OTHER
            return Chunk(part, self.frame, labels, own, everywhere.astype(np.float32), noise, everywhere)
        results = self.scratch.load(stored, "results").take(self.scratch.load(stored, "voxel_of_point"))
        labels, fine = results["label"].copy(), results["fine"].copy() if self.has_fine else None
        kept = self.keeping.kept(own, withheld, self.has_fine)
        rows = np.flatnonzero(kept)
        told = rows[HAS_LABEL.take(own[rows]) & ~noise[rows]]  # elsewhere a wire in an overlap would lose its margin
        if fine is not None:
            fine[told[labels[told] != LABEL_OF_CODE.take(own[told])]] = Fine.NONE
        labels[told], results["confidence"][told] = LABEL_OF_CODE.take(own[told]), 1
        heights = {label: self._heights(part, np.flatnonzero(labels == label), results) for label in MEASURED}
        codes = codes_of(labels, fine, heights[Label.VEGETATION])
        codes[rows] = own[rows]
        return Chunk(part, self.frame, labels, codes, results["confidence"], noise, kept, fine, highest(heights))

    def _heights(self, part: Part, rows: np.ndarray, results: np.ndarray) -> np.ndarray:
        if self.frame.levelling is None:
            z = (part.records["Z"][rows] * np.float64(part.scales[2]) + part.offsets[2]) * self.frame.metres_per_unit[2]
        else:
            z = self.frame.to_metres(replace(part, records=part.records[rows]).coordinates())[:, 2]
        return z - results["ground_m"][rows]


@contextmanager
def open_survey(
    source: str | Path | Cloud,
    work: str | Path | None = None,
    *,
    model: str | Path | None = "auto",
    device: str = "auto",
    crs: str | None = None,
    keep: Codes = (),
    relabel: Codes = (),
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Iterator[Survey]:
    """Reads and labels `source`, or with `model=None` trusts its classification.

    Classes that the network cannot tell are kept, but for those in `relabel`; so are those in `keep`.

    The folder `work`, or else a temporary one, holds a working copy, and a second job there is refused. A job that is
    stopped leaves its copy, and goes on from it when it is run again. The tiles are labelled on `executor`, or else on
    this machine's cores.
    """
    if model == "none":
        raise InputError("the model 'none' gives no labels; it is only for planning among bare obstacles")
    progress, keeping = progress or (lambda *_: None), Keeping.of(keep, relabel)
    files = [] if isinstance(source, Cloud) else survey_files(source)
    members = [source] if isinstance(source, Cloud) else open_members(files, crs)
    name = "the cloud" if isinstance(source, Cloud) else source
    chosen, segmenter = (None, None) if model is None else _choose(model, device, executor is not None)
    versions = [_version(file) for file in files]
    job: dict[str, object] = {"inputs": versions or uuid4().hex, "crs": crs, "weights": chosen and chosen.digest}
    if used_noise := sorted(keeping.relabel.intersection(NOISE_CODES)):
        job["used_noise"] = used_noise
    threads = min(usable_cores(), MOST_THREADS)
    with open_scratch(None if work is None else Path(work), job) as scratch, ThreadPoolExecutor(threads) as pool:
        voxel_m = segmenter.network.settings.voxel_m if segmenter else None
        reader = Reader(members, files or [name], crs, scratch, voxel_m, keeping)
        if scratch.worth_keeping and reader.can_go_on():
            log.warning("going on from the stopped job in %s", scratch.folder)
        parts = reader.store_all(pool, threads + 1, progress)
        if reader.frame is None:
            raise InputError(f"{name}: has no points")
        if not (isinstance(members[0], Cloud) and members[0].point_size_m):
            check_shapes(name, reader.frame, reader.samples(parts))
        survey = Survey(files, versions, members, reader.frame, scratch, parts, chosen is None, keeping)
        if chosen and segmenter:
            began = time.perf_counter()
            ahead = max(MOST_SENT_VOXELS // segmenter.tile_voxels, 2) if executor else threads + 2
            jobs = TileJobs(
                scratch, parts, segmenter.network.settings.voxel_m, segmenter.tile_voxels, segmenter.takes_scattered
            )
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
