"""What a cloud holds, and its labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from uav_seg.api.arguments import File, Progress, Source, as_cloud, files_among
from uav_seg.cloud.cloud import Cloud
from uav_seg.io.clouds import write_cloud, writer_module
from uav_seg.io.formats.ept import index_of
from uav_seg.io.outputs.atomic import check_output
from uav_seg.io.outputs.claims import claim
from uav_seg.io.summary import summarise

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from uav_seg.segmentation.keeping import Codes
    from uav_seg.segmentation.labelled_files import Summary
    from uav_seg.segmentation.sizes import Sizes


@dataclass(frozen=True)
class Labelled:
    cloud: Cloud  # the input, with LAS codes as its classification
    labels: np.ndarray  # (N,) uint8 Label
    confidence: np.ndarray  # (N,) float32, 0 to 1
    seconds: float  # of labelling alone
    counts: dict[str, int]  # of points, by class
    fine: np.ndarray | None  # (N,) uint8 Fine, from a network that tells the kinds of wire and insulator
    sizes: "Sizes"


def info(source: Source, *, crs: str | None = None) -> dict[str, Any]:
    """What a cloud holds and how it is read. `min` and `max` are in its own units."""
    if isinstance(source, (str, Path)):
        return summarise(index_of(Path(source)) or Path(source), crs)
    return summarise(as_cloud(source, crs))


def segment(
    source: Source,
    out: File | None = None,
    *,
    model: File = "auto",
    device: str = "auto",
    crs: str | None = None,
    keep: "Codes" = (),
    relabel: "Codes" = (),
    progress: Progress | None = None,
) -> Labelled:
    """Labels every point of a cloud that fits in memory. `out` is written as by `segment_survey`."""
    from uav_seg.io.parts import with_fields
    from uav_seg.segmentation.labelled_files import Tally
    from uav_seg.segmentation.survey import FINE_FIELD, open_survey

    if out is not None:
        writer_module(out)  # refuses an unknown suffix before the long work
        check_output(out, files_among(source, model))
    with claim(out):
        cloud, tally, parts = as_cloud(source, crs), Tally(), []
        with open_survey(cloud, model=model, device=device, keep=keep, relabel=relabel, progress=progress) as survey:
            for chunk in survey.chunks():
                tally.add(chunk)
                parts.append((chunk.fields, chunk.labels, chunk.confidence))
        fields, labels, confidence = zip(*parts, strict=True)
        cloud = with_fields(cloud, fields)
        if out is not None:
            write_cloud(out, cloud)
    fine, done = cloud.fields[FINE_FIELD] if survey.has_fine else None, tally.summary(survey)
    labelled = np.concatenate(labels), np.concatenate(confidence)
    return Labelled(cloud, *labelled, survey.seconds, done.counts, fine, done.sizes)


def segment_survey(
    source: File,
    out: File,
    *,
    model: File = "auto",
    device: str = "auto",
    crs: str | None = None,
    keep: "Codes" = (),
    relabel: "Codes" = (),
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> "Summary":
    """Labels a file, or a folder of tiles, in bounded memory. Run again after a stop, it goes on from there.

    `out` gets the same points, order and fields, with LAS codes as their classification. Classes that the network
    cannot tell stay as they are, but for the codes in `relabel`; so do the codes in `keep`.
    """
    from uav_seg.segmentation.labelled_files import plan_outputs, write_survey
    from uav_seg.segmentation.survey import open_survey

    outputs, work = plan_outputs(Path(source), Path(out), files_among(model))
    opening = open_survey(
        source,
        work,
        model=model,
        device=device,
        crs=crs,
        keep=keep,
        relabel=relabel,
        executor=executor,
        progress=progress,
    )
    with claim(*outputs), opening as survey:
        return write_survey(survey, outputs, crs, progress)
