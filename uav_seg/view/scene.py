"""What `view` draws, as plain arrays: clouds, saved maps, measured and implied wires, trajectories and missions."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.las_codes import LABEL_OF_CODE
from uav_seg.errors import InputError
from uav_seg.io import trajectories
from uav_seg.io.clouds import FORMATS, read_cloud
from uav_seg.io.parts import read_parts, survey_files
from uav_seg.io.text.tables import read_table
from uav_seg.view.picture import THIN, bulk, point_colours

MOST_POINTS = 4_000_000
HEADER_CHARACTERS = 500
SIGHT_M = 6.0  # the length of the stroke that shows where a camera looks
PATH, SIGHT, CATENARY, IMPLIED = (20, 33, 61), (0, 150, 200), (120, 0, 140), (110, 165, 240)
KINDS = {
    trajectories.HEADER: "trajectory",
    ",".join(trajectories.MISSION_HEADER): "mission",
    "span,conductor,x,y,z": "catenary",
    "span,implied,x,y,z,half_width_m,half_height_m": "implied",
}

Progress = Callable[[float, float], None]


@dataclass(frozen=True)
class Strokes:
    kind: str
    ends: np.ndarray  # (N, 2, 3) metres
    colour: tuple[int, int, int]


@dataclass(frozen=True)
class Scene:
    points: np.ndarray  # (N, 3) metres
    colours: np.ndarray  # (N, 3) uint8: by class, or by height if there are none
    points_read: int
    strokes: list[Strokes]

    @property
    def box(self) -> np.ndarray:
        """(2, 3) round what matters: strays are left out."""
        parts = [bulk(self.points)] if len(self.points) else []
        corners = np.vstack([*parts, *(strokes.ends.reshape(-1, 3) for strokes in self.strokes)])
        return np.array([corners.min(axis=0), corners.max(axis=0)])


def build_scene(
    sources: Sequence[str | Path],
    crs: str | None = None,
    most_points: int = MOST_POINTS,
    progress: Progress = lambda *_: None,
) -> Scene:
    """Lines are taken to be in the first cloud's coordinates. Clouds are thinned evenly, wires and towers last."""
    paths = [path for source in sources for path in _files(Path(source))]
    kinds = {path: _kind(path) for path in paths}
    frame, xyz, labels, count = _clouds([path for path in paths if kinds[path] is None], crs, most_points, progress)
    strokes: list[Strokes] = []
    for path, kind in kinds.items():
        if kind is not None and _has_rows(path):
            frame = frame or read_cloud(path, crs).frame
            strokes += _strokes(path, kind, frame)
    if not count and not any(len(part.ends) for part in strokes):
        raise InputError(f"{', '.join(map(str, sources))}: has no points or lines to show")
    has_classes = bool((labels > Label.OTHER).any())
    return Scene(xyz, point_colours(xyz[:, 2], labels if has_classes else None, bulk(xyz)[:, 2]), count, strokes)


def _files(source: Path) -> list[Path]:
    """A folder stands for its tiles, and for the lines and maps that commands wrote into it."""
    if source.suffix.lower() in (".plan", ".kmz"):
        raise InputError(f"{source}: is for an autopilot; view the mission's waypoints.csv, or the whole folder")
    lines = [path for path in sorted(source.glob("*.csv")) if _kind(path)] if source.is_dir() else []
    if not lines and (source / trajectories.ROUTE_SUMMARY).is_file():
        raise InputError(f"{source}: has no waypoints.csv; `route` writes one a mission if its autopilots include live")
    if not lines:
        return survey_files(source)
    return lines + [path for path in survey_files(source, warn=False) if FORMATS.get(path.suffix.lower()) != "xyz"]


def _kind(path: Path) -> str | None:
    """By the names in the header that the command wrote, in any order, case or separator; None for a cloud."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [set(re.findall(r"[a-z]+", line)) for line in file.read(HEADER_CHARACTERS).lower().splitlines()]
    return next((kind for header, kind in KINDS.items() if set(re.findall(r"[a-z]+", header)) in lines), None)


def _has_rows(path: Path) -> bool:
    """A report with no measured wire, or with no implied one, has only that table's header."""
    with path.open("rb") as file:
        return len(file.read(HEADER_CHARACTERS).strip().splitlines()) > 1


def _clouds(
    paths: list[Path], crs: str | None, most: int, progress: Progress
) -> tuple[Frame | None, np.ndarray, np.ndarray, int]:
    """Each point draws a lot, and those with the lowest are kept, so memory is bounded however many there are."""
    rng, first, count, limit = np.random.default_rng(0), None, 0, np.inf
    nothing: list[np.ndarray] = [np.empty((0, 3)), np.empty(0, np.uint8), np.empty(0)]
    xyz, labels, lots = nothing
    for done, path in enumerate(paths):
        for frame, share, part in read_parts(path, crs, True):
            progress(done + share, len(paths))
            first = first or frame
            if frame.crs and first.crs and frame.crs.to_2d() != first.crs.to_2d():
                raise InputError(f"{path}: is in {frame.crs.name}, and the cloud before it in {first.crs.name}")
            # One projection for all, but each file's own unit of height.
            own = replace(first, metres_per_unit=(*first.metres_per_unit[:2], frame.metres_per_unit[2]))
            new = (own if frame.crs else first).to_metres(part.coordinates())
            classes = LABEL_OF_CODE[np.zeros(len(new), int) if part.classification is None else part.classification]
            drawn = rng.random(len(new)) / np.where(np.isin(classes, THIN), 50, 1)
            finite = np.isfinite(new).all(axis=1)
            count, kept = count + int(finite.sum()), finite & (drawn < limit)
            xyz, labels, lots = (
                np.concatenate([a, b[kept]]) for a, b in ((xyz, new), (labels, classes), (lots, drawn))
            )
            if len(lots) > most:
                limit = np.partition(lots, most)[most]
                xyz, labels, lots = (values[lots < limit] for values in (xyz, labels, lots))
    return first, xyz, labels, count


def _strokes(path: Path, kind: str, frame: Frame) -> Iterator[Strokes]:
    extra = {"mission": ("yaw", "pitch", "photo"), "implied": ("halfwidth", "halfheight")}.get(kind, ())
    table = read_table(path, dict.fromkeys(("x", "y", "z", *extra), ()))
    values = table.values
    if not np.isfinite(values).all():
        raise InputError(f"{path}: holds a value that is not a finite number")
    xyz = frame.to_metres(values[:, :3])
    steps = np.stack([xyz[:-1], xyz[1:]], axis=1)
    if kind in ("catenary", "implied"):
        others = {name.lower(): cells for name, cells in table.others.items()}
        names = np.array([others[name] for name in ("span", "conductor", "implied") if name in others]).astype(str)
        joined = (names[:, 1:] == names[:, :-1]).all(axis=0)
        if kind == "catenary":
            yield Strokes(kind, steps[joined], CATENARY)
        else:
            yield Strokes(
                kind, _cage(steps[joined], np.stack([values[:-1], values[1:]], axis=1)[joined, :, 3:]), IMPLIED
            )
        return
    yield Strokes(kind, steps, PATH)
    if kind == "mission":
        yaw, pitch, photo = values[:, 3:].T
        looks = np.column_stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
        yield Strokes("photo", np.stack([xyz, xyz + SIGHT_M * looks], axis=1)[photo > 0], SIGHT)


def _cage(steps: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Rails along, and hoops round, (N, 2, 3) steps whose ends have (N, 2, 2) half widths and half heights."""
    aside = np.cross(steps[:, 1] - steps[:, 0], (0, 0, 1))
    aside /= np.maximum(np.linalg.norm(aside, axis=1, keepdims=True), 1e-9)
    wide, tall = aside[:, None] * halves[..., :1], halves[..., 1:] * (0, 0, 1)
    rails = np.stack([steps + right * wide + up * tall for right, up in ((1, 1), (1, -1), (-1, -1), (-1, 1))])
    hoops = np.stack([rails, np.roll(rails, 1, axis=0)], axis=3)
    return np.concatenate([rails.reshape(-1, 2, 3), hoops.reshape(-1, 2, 3)])
