"""A survey written back with its labels."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import CLASSIFICATION
from uav_seg.cloud.fine_classes import Fine
from uav_seg.errors import InputError
from uav_seg.io.atomic import check_output
from uav_seg.io.clouds import FORMATS, format_module
from uav_seg.io.parts import Part, survey_files, write_parts
from uav_seg.segmentation.survey import FINE_FIELD, Chunk, Progress, Survey

WORK = ".uav-seg-work"


@dataclass(frozen=True)
class Summary:
    points: int
    seconds: float  # of labelling alone
    counts: dict[str, int]  # of points, by class
    fine_counts: dict[str, int]  # by kind of wire and insulator, if the network tells them


class Tally:
    def __init__(self) -> None:
        self.labels, self.fine = np.zeros(len(Label), int), np.zeros(len(Fine), int)

    def add(self, chunk: Chunk) -> None:
        self.labels += np.bincount(chunk.labels, minlength=len(Label))
        if chunk.fine is not None:
            self.fine += np.bincount(chunk.fine, minlength=len(Fine))

    def summary(self, survey: Survey) -> Summary:
        counts = {label.name.lower(): int(self.labels[label]) for label in Label if label}
        fine = {kind.name.lower(): int(self.fine[kind]) for kind in Fine if kind and self.fine[kind]}
        return Summary(survey.points, survey.seconds, counts, fine)


def plan_outputs(source: Path, out: Path, other_inputs: Iterable[str | Path]) -> tuple[list[Path], Path]:
    """The file that each of the survey's becomes, checked before the long work, and a place for the working copy."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if not source.is_dir():
        format_module(out)
        check_output(out, [source, *other_inputs])
        return [out], out.with_name(f"{WORK}-{out.name[:100]}")
    if out.suffix.lower() in FORMATS and not out.is_dir():
        raise InputError(f"{out}: a folder of tiles is written as a folder of tiles; name a folder")
    if out.exists() and out.samefile(source):
        raise InputError(f"{out}: is also the input; write to another folder")
    files = survey_files(source, warn=False)
    outputs = [out / file.name.replace(".copc.", ".") for file in files]  # their COPC index is not kept
    inputs = {file.resolve() for file in files}
    for path, count in Counter(outputs).items():
        if count > 1:
            raise InputError(f"{source}: two of its files would both become {path}; keep one of them")
        check_output(path, [*other_inputs, *inputs & {path.resolve()}])
    return outputs, out / WORK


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
        write_parts(out, source, crs, names, parts(file))
    return tally.summary(survey)
