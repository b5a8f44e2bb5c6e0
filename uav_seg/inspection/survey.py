"""From a survey to labelled points that can be read back part by part."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from uav_seg.api.arguments import files_among
from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import check_output
from uav_seg.io.parts import survey_files
from uav_seg.lines.find import lines_in
from uav_seg.lines.model import Lines
from uav_seg.lines.store import NOISE, PointStore
from uav_seg.segmentation.sizes import Heights, Sizes, heights_of, highest
from uav_seg.segmentation.survey import Chunk, Progress, Survey, open_survey


def check_folder(out: Path, names: Iterable[str], source: str | Path | Cloud, *inputs: object) -> None:
    """Refuses a folder in which these files cannot be written, or would harm the survey or other input files."""
    files = files_among(*inputs)
    if not isinstance(source, Cloud):
        if out.resolve() == Path(source).resolve():
            raise InputError(f"{out}: is also the input; write to another folder")
        files += survey_files(source, warn=False)
    for name in names:
        check_output(out / name, files)


@contextmanager
def open_store(
    source: str | Path | Cloud,
    out: str | Path | None,
    model: str | Path | None,
    device: str,
    crs: str | None,
    executor: Executor | None,
    progress: Progress,
) -> Iterator[tuple[Survey, PointStore, Sizes]]:
    """The points, labelled by `model` or else by the survey itself. The folder `out` holds the working copy."""
    work = None if out is None else Path(out, ".work")
    tops: list[Heights] = []

    def read(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        tops.append(chunk.tops or highest(heights_of(chunk.xyz, chunk.labels)))
        return chunk.xyz, chunk.labels | NOISE * chunk.noise.view(np.uint8)

    with (
        open_survey(source, work, model=model, device=device, crs=crs, executor=executor, progress=progress) as survey,
        ExitStack() as opened,
    ):
        try:
            with ExitStack() as filling:  # closing a file that could not be written fails too
                file = filling.enter_context(TemporaryFile(dir=survey.scratch.folder))
                store = PointStore(map(read, survey.chunks()), file)
                file.flush()
                opened.push(filling.pop_all())
        except OSError as error:
            raise InputError(f"{survey.scratch.folder}: cannot hold the sorted points: {error.strerror}") from error
        if model is None and not store.counts[Label.WIRE]:
            name = "the cloud" if isinstance(source, Cloud) else source
            raise InputError(f"{name}: no point is classified as wire (13 or 14), so let the network label it")
        yield survey, store, Sizes.of(survey.frame, tops)


def find_lines(xyz: np.ndarray, labels: np.ndarray) -> Lines:
    """The lines among (N, 3) points in metres, each with its Label."""
    return lines_in(PointStore([(xyz, labels)]))
