"""Trajectories through a cloud from a file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.api.arguments import ConfigSource, File, Progress, Source, files_among, load_cloud, load_config
from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import all_or_none, check_output
from uav_seg.io.outputs.claims import claim
from uav_seg.io.outputs.own_files import check_own, is_own_picture

if TYPE_CHECKING:
    from uav_seg.api.survey_plans import Answer
    from uav_seg.config import Config

NO_MODEL = "none"


def plan(
    source: Source,
    start: ArrayLike,
    goal: ArrayLike,
    out: File | None = None,
    *,
    picture: File | None = None,
    model: File = "auto",
    device: str = "auto",
    config: ConfigSource = None,
    crs: str | None = None,
    progress: Progress | None = None,
) -> "Answer":
    """A checked trajectory from rest to rest, or a PlanningError, which also removes an older trajectory at `out`."""
    from uav_seg.io.trajectories import is_trajectory_file, write_trajectory

    ends = _ends([start, goal], [(2, 3)], "the start and the goal must each be three finite numbers")
    inputs = files_among(source, model, config)
    if out is not None:
        check_output(out, inputs)
    _check_picture(picture, out, inputs)
    with claim(out, picture):
        settings, cloud = _settings(config), load_cloud(source, crs)
        plans = _plan_all(cloud, ends, model, device, settings, progress)
        (answer,) = plans.answers
        if answer.error is not None:
            if out is not None and is_trajectory_file(Path(out)):
                Path(out).unlink()
                if picture is not None and is_own_picture(Path(picture)):
                    Path(picture).unlink()
            raise answer.error
        with all_or_none():
            if out is not None and answer.trajectory is not None:
                write_trajectory(out, answer.trajectory, cloud.frame)
            plans.draw(picture, source)
    return answer


def plan_queries(
    source: Source,
    queries: File | ArrayLike,
    out: File | None = None,
    *,
    picture: File | None = None,
    model: File = "auto",
    device: str = "auto",
    config: ConfigSource = None,
    crs: str | None = None,
    progress: Progress | None = None,
) -> list["Answer"]:
    """An answer for each row of sx, sy, sz, gx, gy, gz, on one map. The folder `out` gets N.csv if row N is solved."""
    from uav_seg.io.text.queries import read_queries
    from uav_seg.io.trajectories import check_numbered, write_numbered

    inputs = files_among(source, queries, model, config)
    _check_picture(picture, out, inputs)
    settings, cloud = _settings(config), load_cloud(source, crs)
    if isinstance(queries, (str, Path)):
        ends = read_queries(queries, cloud.frame)
    else:
        ends = _ends(queries, [(6,), (-1, 6), (2, 3), (-1, 2, 3)], "each query must be six finite numbers")
    if out is not None:
        check_numbered(out, len(ends), inputs)
    with claim(None if out is None else Path(out, "0.csv"), picture):
        plans = _plan_all(cloud, ends, model, device, settings, progress)
        with all_or_none():
            plans.draw(picture, source)
            if out is not None:
                write_numbered(out, [answer.trajectory for answer in plans.answers], cloud.frame)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
    return plans.answers


@dataclass(frozen=True)
class _Plans:
    cloud: Cloud
    labels: np.ndarray | None
    answers: list["Answer"]

    def draw(self, picture: File | None, source: Source) -> None:
        if picture is None:
            return
        from uav_seg.view.picture import draw

        solved = [answer.trajectory for answer in self.answers if answer.trajectory is not None]
        title = f"{len(solved)} of {len(self.answers)} queries solved"
        if len(solved) == len(self.answers) == 1:
            title = f"{solved[0].length_m:.1f} m in {solved[0].duration_s:.1f} s"
        name = "".join(f"{Path(file).name}: " for file in files_among(source)).encode("ascii", "replace").decode()
        paths, lines, footprint = [one.position for one in solved], self.answers[0].lines, self.answers[0].footprint
        draw(picture, self.cloud.xyz, self.labels, paths, name + title, lines, footprint.covers if footprint else None)


def _plan_all(
    cloud: Cloud, ends: np.ndarray, model: File, device: str, config: "Config", progress: Progress | None
) -> _Plans:
    from uav_seg.api.survey_plans import answer_queries, in_metres

    config, labels, update = in_metres(config, cloud.frame), None, progress or (lambda *_: None)
    if model != NO_MODEL:
        from uav_seg.segmentation.segmenter import load_segmenter

        labels = (
            load_segmenter(str(model), device).segment(cloud.xyz, lambda done: update(done, 1.0, "Labelling")).labels
        )
    return _Plans(cloud, labels, answer_queries(cloud, labels, ends, config, update))


def _settings(config: ConfigSource) -> "Config":
    """A clearance alone speaks for a drone that fits it. One that contradicts the drone described is a mistake."""
    from uav_seg.config import Drone

    settings = load_config(config)
    if settings.drone != Drone():
        settings.check_clearance()
    return settings


def _check_picture(picture: File | None, out: File | None, inputs: Sequence[File]) -> None:
    if picture is None:
        return
    from uav_seg.view.picture import check_picture_path

    check_picture_path(picture)
    check_output(picture, inputs)
    if out is not None and os.path.realpath(out) == os.path.realpath(picture):
        raise InputError(f"{out}: cannot be both the trajectory, which is CSV, and the picture")
    if out is not None and Path(picture) in (Path(out, "plan.png"), Path(out).parent / f"{Path(out).stem}.png"):
        check_own(Path(picture), is_own_picture)  # these are the names that the command makes up


def _ends(values: Any, shapes: list[tuple[int, ...]], rule: str) -> np.ndarray:
    """(N, 2, 3): starts and goals, from an array of one of `shapes`, in which -1 is any number of rows."""
    try:
        ends = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(rule) from error
    if not (ends.size and {ends.shape, (-1, *ends.shape[1:])} & set(shapes) and np.isfinite(ends).all()):
        raise InputError(rule)
    return ends.reshape(-1, 2, 3)
