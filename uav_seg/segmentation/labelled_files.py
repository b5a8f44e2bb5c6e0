"""A survey written back with its labels."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import CLASSIFICATION
from uav_seg.cloud.fine_classes import Fine
from uav_seg.errors import InputError
from uav_seg.io.clouds import FORMATS, ONLY_READ, writer_module
from uav_seg.io.outputs.atomic import check_output
from uav_seg.io.parts import Part, is_one_cloud, survey_files, write_parts
from uav_seg.segmentation.scratch import read_stamp
from uav_seg.segmentation.sizes import Heights, Sizes
from uav_seg.segmentation.survey import FINE_FIELD, Chunk, Progress, Survey

WORK = ".uav-seg-work"


@dataclass(frozen=True)
class Summary:
    points: int
    seconds: float  # of labelling alone
    counts: dict[str, int]  # of points, by class
    fine_counts: dict[str, int]  # by kind of wire and insulator, if the network tells them
    kept: dict[int, int]  # of the points that kept the file's own class, by LAS code
    sizes: Sizes


class Tally:
    def __init__(self) -> None:
        self.labels, self.fine, self.kept = np.zeros(len(Label), int), np.zeros(len(Fine), int), np.zeros(256, int)
        self.tops: list[Heights] = []

    def add(self, chunk: Chunk) -> None:
        self.labels += np.bincount(chunk.labels, minlength=len(Label))
        self.kept += np.bincount(chunk.codes[chunk.kept], minlength=256)
        self.tops += filter(None, [chunk.tops])
        if chunk.fine is not None:
            self.fine += np.bincount(chunk.fine, minlength=len(Fine))

    def summary(self, survey: Survey) -> Summary:
        counts = {label.name.lower(): int(self.labels[label]) for label in Label if label}
        fine = {kind.name.lower(): int(self.fine[kind]) for kind in Fine if kind and self.fine[kind]}
        kept = {code: int(count) for code, count in enumerate(self.kept) if count}
        return Summary(survey.points, survey.seconds, counts, fine, kept, Sizes.of(survey.frame, self.tops))


def plan_outputs(source: Path, out: Path, other_inputs: Iterable[str | Path]) -> tuple[list[Path], Path]:
    """The file that each of the survey's becomes, checked before the long work, and a place for the working copy."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if is_one_cloud(source):
        writer_module(out)
        check_output(out, [*survey_files(source), *other_inputs])
        return [out], out.with_name(f"{WORK}-{out.name if len(os.fsencode(out.name)) < 240 else _digest(out)}")
    if out.suffix.lower() in FORMATS and not out.is_dir():
        raise InputError(f"{out}: a folder of tiles is written as a folder of tiles; name a folder")
    if out.exists() and out.samefile(source):
        raise InputError(f"{out}: is also the input; write to another folder")
    files = survey_files(source, warn=False)
    outputs = [out / _written_name(file) for file in files]
    inputs = {file.resolve() for file in files}
    for path, count in Counter(outputs).items():
        if count > 1:
            raise InputError(f"{source}: two of its files would both become {path}; keep one of them")
        check_output(path, [*other_inputs, *inputs & {path.resolve()}])
    if any(Path(path) in inputs for path, *_ in read_stamp(out / WORK).get("inputs", [])):
        return outputs, out / WORK  # where a working copy of format 1 lies
    return outputs, out / f"{WORK}-{_digest(source)}"


def _written_name(file: Path) -> str:
    """A tile in a format that is only read becomes plain LAZ."""
    ending = next((ending for ending in ONLY_READ if file.name.lower().endswith(ending)), None)
    return file.name if ending is None else f"{file.name[: -len(ending)]}.laz"


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:12]


def write_survey(survey: Survey, outputs: list[Path], crs: str | None, progress: Progress | None) -> Summary:
    tally, names = Tally(), [CLASSIFICATION, *[FINE_FIELD] * survey.has_fine]

    def parts(file: int) -> Iterator[tuple[Part, dict]]:
        for chunk in survey.chunks(file):
            if progress:
                progress(tally.labels.sum(), survey.points, "Writing")
            tally.add(chunk)
            yield chunk.part, chunk.fields

    for file, (source, out) in enumerate(zip(survey.members, outputs, strict=True)):
        if isinstance(source, Path):
            survey.check_unchanged(file)
        write_parts(out, source, crs, names, parts(file), survey.frame)
    return tally.summary(survey)
