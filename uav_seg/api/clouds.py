"""What a cloud holds, and its labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from uav_seg.api.arguments import File, Progress, Source, files_among, load_cloud
from uav_seg.cloud.cloud import Cloud
from uav_seg.io.atomic import check_output
from uav_seg.io.clouds import format_module, write_cloud
from uav_seg.io.summary import summarise

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from uav_seg.segmentation.labelled_files import Summary


@dataclass(frozen=True)
class Labelled:
    cloud: Cloud  # the input, with LAS codes as its classification
    labels: np.ndarray  # (N,) uint8 Label
    confidence: np.ndarray  # (N,) float32, 0 to 1
    seconds: float  # of labelling alone
    counts: dict[str, int]  # of points, by class
    fine: np.ndarray | None  # (N,) uint8 Fine, from a network that tells the kinds of wire and insulator


def info(source: Source, *, crs: str | None = None) -> dict[str, Any]:
    """What a cloud holds and how it is read. `min` and `max` are in its own units."""
    return summarise(Path(source), crs) if isinstance(source, (str, Path)) else summarise(load_cloud(source, crs))


def segment(
    source: Source,
    out: File | None = None,
    *,
    model: File = "auto",
    device: str = "auto",
    crs: str | None = None,
    progress: Progress | None = None,
) -> Labelled:
    """Labels every point of a cloud that fits in memory. `out` is written as by `segment_survey`."""
    from uav_seg.io.parts import with_fields
    from uav_seg.segmentation.labelled_files import Tally
    from uav_seg.segmentation.survey import FINE_FIELD, open_survey

    if out is not None:
        format_module(out)  # refuses an unknown suffix before the long work
        check_output(out, files_among(source, model))
    cloud, tally, parts = load_cloud(source, crs), Tally(), []
    with open_survey(cloud, model=model, device=device, progress=progress) as survey:
        for chunk in survey.chunks():
            tally.add(chunk)
            parts.append((chunk.fields, chunk.labels, chunk.confidence))
    fields, labels, confidence = zip(*parts, strict=True)
    cloud = with_fields(cloud, fields)
    if out is not None:
        write_cloud(out, cloud)
    fine, counts = cloud.fields[FINE_FIELD] if survey.has_fine else None, tally.summary(survey).counts
    return Labelled(cloud, np.concatenate(labels), np.concatenate(confidence), survey.seconds, counts, fine)


def segment_survey(
    source: File,
    out: File,
    *,
    model: File = "auto",
    device: str = "auto",
    crs: str | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> "Summary":
    """Labels a file, or a folder of tiles, in bounded memory. Run again after a stop, it goes on from there.

    `out` gets the same points, order and fields, with LAS codes as their classification.
    """
    from uav_seg.segmentation.labelled_files import plan_outputs, write_survey
    from uav_seg.segmentation.survey import open_survey

    outputs, work = plan_outputs(Path(source), Path(out), files_among(model))
    with open_survey(source, work, model=model, device=device, crs=crs, executor=executor, progress=progress) as survey:
        return write_survey(survey, outputs, crs, progress)
