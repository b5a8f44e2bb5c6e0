"""From a survey to labelled points, and from those to towers, spans and conductors."""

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
from uav_seg.inspection.groups import near
from uav_seg.inspection.lines import Lines
from uav_seg.inspection.patch import Patch
from uav_seg.inspection.spans import build_lines
from uav_seg.inspection.store import PointStore, inside, on_cores
from uav_seg.inspection.towers import Structures
from uav_seg.inspection.traces import Hits
from uav_seg.io.atomic import check_output
from uav_seg.io.parts import survey_files
from uav_seg.mapping.survey_wires import survey_wires
from uav_seg.mapping.terrain import HANGING
from uav_seg.ops.voxels import first_in_cell
from uav_seg.segmentation.survey import Progress, Survey, open_survey

_CONTEXT_M = 16.0
_LEAST_BLOCK_POINTS = 10
_THINNING_M = 0.2
_OPEN_AIR_M, _CROWD = 1.5, 3  # a return with this many others so near, not of a line, may be a twig or an eave
_FITTING_M = 2.5  # and one this near a tower may be a jumper, a stay or steel
_CROWN_M, _LEAVES = 2.5, 8  # a return labelled tower with this many of plants so near may be a tree top
_LOWEST_WIRE_M = 2.5  # anything lower is a fence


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
) -> Iterator[tuple[Survey, PointStore]]:
    """The points, labelled by `model` or else by the survey itself. The folder `out` holds the working copy."""
    work = None if out is None else Path(out, ".work")
    with (
        open_survey(source, work, model=model, device=device, crs=crs, executor=executor, progress=progress) as survey,
        ExitStack() as opened,
    ):
        try:
            with ExitStack() as filling:  # closing a file that could not be written fails too
                file = filling.enter_context(TemporaryFile(dir=survey.scratch.folder))
                store = PointStore(((chunk.xyz, chunk.labels) for chunk in survey.chunks()), file)
                file.flush()
                opened.push(filling.pop_all())
        except OSError as error:
            raise InputError(f"{survey.scratch.folder}: cannot hold the sorted points: {error.strerror}") from error
        if model is None and not store.counts[Label.WIRE]:
            name = "the cloud" if isinstance(source, Cloud) else source
            raise InputError(f"{name}: no point is classified as wire (13 or 14), so let the network label it")
        yield survey, store


def find_lines(xyz: np.ndarray, labels: np.ndarray) -> Lines:
    """The lines among (N, 3) points in metres, each with its Label."""
    return lines_in(PointStore([(xyz, labels)]))


def lines_in(store: PointStore, progress: Progress = lambda *_: None) -> Lines:
    """Only the returns from wires and towers are held in memory all at once."""

    def in_block(box: np.ndarray) -> list[np.ndarray]:
        patch = store.within(box, _CONTEXT_M)
        return [rows[inside(rows, box)] for rows in (_wire_hits(patch), _steel(patch))]

    found = on_cores(in_block, store.blocks(_LEAST_BLOCK_POINTS), progress, "Finding wires")
    hits, steel = map(np.concatenate, zip([np.empty((0, 5))] * 2, *found, strict=True))
    structures = Structures.among(steel[:, :3], steel[:, 3], steel[:, 4] > 0)
    return build_lines(Hits(np.ascontiguousarray(hits[:, :3]), hits[:, 3], hits[:, 4] > 0), structures)


def _wire_hits(patch: Patch) -> np.ndarray:
    """Rows of x, y, z, height and whether in open air, for what is labelled wire or has only a wire's shape."""
    raised = np.flatnonzero(patch.heights > _LOWEST_WIRE_M / 2)
    xyz, labels, heights = patch.xyz.take(raised, axis=0), patch.labels[raised], patch.heights[raised]
    if not len(xyz):
        return np.empty((0, 5))
    is_wire = survey_wires(xyz, labels, heights, patch.spacing_m).labels == Label.WIRE
    is_wire &= labels != Label.TOWER
    rows = np.flatnonzero(is_wire)
    rows = rows[first_in_cell(xyz[rows], _THINNING_M)]
    if not len(rows):
        return np.empty((0, 5))
    crowded = near(xyz[rows], xyz[~is_wire & ~np.isin(labels, HANGING)], _OPEN_AIR_M, _CROWD)
    crowded |= near(xyz[rows], xyz[labels == Label.TOWER], _FITTING_M) | patch.in_sliver(xyz[rows])
    return np.column_stack([xyz[rows], heights[rows], ~crowded & (heights[rows] > _LOWEST_WIRE_M)])


def _steel(patch: Patch) -> np.ndarray:
    """Rows of x, y, z, height and whether clear of crowns, for towers and their insulators."""
    rows = np.flatnonzero(np.isin(patch.labels, (Label.TOWER, Label.INSULATOR)))
    rows = rows[first_in_cell(patch.xyz[rows], _THINNING_M)]
    crowns = patch.xyz[(patch.labels == Label.VEGETATION) & (len(rows) > 0)]
    return np.column_stack([patch.xyz[rows], patch.heights[rows], ~near(patch.xyz[rows], crowns, _CROWN_M, _LEAVES)])
