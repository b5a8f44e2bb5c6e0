"""A model's scores on labelled files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.errors import InputError
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.training.data.class_maps import read_class_map
from uav_seg.training.data.labelled_files import list_clouds, read_each, read_labelled
from uav_seg.training.scores import Score

INSULATOR_RULES = ("auto", "wire", "tower", "insulator")


@dataclass(frozen=True)
class FileScore:
    path: Path
    score: Score
    insulators: Label  # the class that they were counted as


@dataclass(frozen=True)
class Evaluation:
    files: list[FileScore]

    @property
    def pooled(self) -> Score:
        return Score.pooled(file.score for file in self.files)

    @property
    def iou(self) -> dict[str, float]:
        return self.pooled.iou

    @property
    def miou(self) -> float:
        return self.pooled.miou


def evaluate(
    files: str | Path | Iterable[str | Path],
    model: str | Path = "auto",
    device: str = "auto",
    insulators: str = "auto",
    progress: Callable[[float], None] | None = None,
    class_map: str | Path = "las",
) -> Evaluation:
    """Segments files, or folders of them, from x, y and z alone, and scores every labelled point. IoU is in percent.

    `insulators` is the class that they count as. With `auto`, the class map or else each file's own labels settle it.
    """
    if insulators not in INSULATOR_RULES:
        raise InputError(f"insulators must be one of {', '.join(INSULATOR_RULES)}, not {insulators!r}")
    paths = list_clouds([files] if isinstance(files, (str, Path)) else files)
    if not paths:
        raise InputError("no file to score was given")
    meanings = read_class_map(class_map)
    insulators = meanings.insulators if insulators == "auto" else insulators
    segmenter = load_segmenter(model, device)
    scores: list[FileScore] = []
    progress_in_file = progress and (lambda done: progress((len(scores) + done) / len(paths)))
    for path, points in read_each(paths, lambda path: read_labelled(path, meanings)):
        predicted = segmenter.segment(points.xyz, progress_in_file).labels
        scores.append(FileScore(path, *score_labels(points.labels, predicted, insulators)))
    return Evaluation(scores)


def score_labels(truth: np.ndarray, predicted: np.ndarray, insulators: str = "auto") -> tuple[Score, Label]:
    """The score, and the class that insulators were counted as."""
    counted_as = _insulator_class(truth, predicted) if insulators == "auto" else Label[insulators.upper()]
    merged = np.arange(len(Label))
    merged[Label.INSULATOR] = counted_as
    return Score.of(merged[truth], merged[predicted]), counted_as


def _insulator_class(truth: np.ndarray, predicted: np.ndarray) -> Label:
    """A survey with no insulator class files them all under wire or all under tower; its labels show which."""
    if (truth == Label.INSULATOR).any():
        return Label.INSULATOR
    filed_under = np.bincount(truth[predicted == Label.INSULATOR], minlength=len(Label))
    return Label.TOWER if filed_under[Label.TOWER] > filed_under[Label.WIRE] else Label.WIRE
