"""Plans in a cloud from a file: one map, then each start and goal in turn."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from uav_seg.api.survey_refusals import Referee
from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.trajectory import Trajectory
from uav_seg.config import Config
from uav_seg.errors import InputError, PlanningError
from uav_seg.lines.model import Lines
from uav_seg.mapping.survey_map import SurveyMap
from uav_seg.planning import planner
from uav_seg.segmentation.sizes import Sizes, cloud_sizes

SOLVED = "ok"
MAX_HEADROOM_M = 1000.0  # one mistyped height must not coarsen the map for every other query
_UNBOUNDED_M = 1e13  # past any cloud, and small enough to be squared
_FINEST_CELL_M, _MOST_CELLS = 2.0, 500_000


@dataclass(frozen=True, eq=False)
class Footprint:
    """The land that a survey covered, coarsely. No flight leaves it."""

    corner: np.ndarray  # (2,) metres
    cell_m: float
    cells: np.ndarray  # (X, Y) bool

    @classmethod
    def of(cls, survey: SurveyMap) -> "Footprint | None":
        if survey.terrain is None:
            return None
        low, high = survey.bounds[:, :2]
        cell_m = max(float(np.sqrt((high - low).prod() / _MOST_CELLS)), _FINEST_CELL_M)
        shape = ((high - low) / cell_m).astype(int) + 1
        middles = low + (np.indices(shape.tolist()).reshape(2, -1).T + 0.5) * cell_m
        return cls(low, cell_m, survey.terrain.covers(np.pad(middles, ((0, 0), (0, 1)))).reshape(shape))

    def covers(self, xy: np.ndarray) -> np.ndarray:
        x, y = np.clip((xy - self.corner) // self.cell_m, -1, self.cells.shape).astype(int).T + 1
        return np.pad(self.cells, 1)[x, y]


@dataclass(frozen=True)
class Answer:
    """A trajectory that passed the check, or the reason why there is none."""

    trajectory: Trajectory | None  # in metres
    error: PlanningError | None
    plan_ms: float  # on the built map
    frame: Frame
    sizes: Sizes  # of the cloud
    lines: Lines  # in metres: what the flight kept clear of, seen or not
    footprint: Footprint | None  # None if the points are taken to be all there is

    @property
    def status(self) -> str:
        return self.error.failure.value if self.error else SOLVED

    @property
    def positions(self) -> np.ndarray | None:
        """(N, 3): the trajectory's positions in the cloud's own coordinates."""
        return self.frame.from_metres(self.trajectory.position) if self.trajectory else None

    def summary(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "length_m": round(self.trajectory.length_m, 3) if self.trajectory else None,
            "duration_s": round(self.trajectory.duration_s, 2) if self.trajectory else None,
            "plan_ms": round(self.plan_ms, 2),
            "reason": self.error.detail if self.error else None,
        }


def in_metres(config: Config, frame: Frame) -> Config:
    """The settings with their bounds, which are in the file's coordinates, in metres."""
    if config.planner.bounds is None:
        return config
    box = frame.box_to_metres(config.planner.bounds)
    if not (np.isfinite(box).all() and (box[0] < box[1]).all()):
        raise InputError("the bounds must be X0 Y0 Z0 X1 Y1 Z1 in the cloud's coordinates, the low corner first")
    box = box.clip(-_UNBOUNDED_M, _UNBOUNDED_M)
    return config.model_copy(update={"planner": config.planner.model_copy(update={"bounds": tuple(box.ravel())})})


def answer_queries(
    cloud: Cloud,
    labels: np.ndarray | None,
    queries: np.ndarray,
    config: Config,
    progress: Callable[[float, float, str], None],
) -> list[Answer]:
    """`queries` is (N, 2, 3) in the cloud's coordinates; `config` is in metres."""
    ends = cloud.frame.to_metres(queries)
    progress(0, 1, "Mapping")
    xyz, finite = cloud.xyz, cloud.finite
    if not finite.all():
        xyz, labels = xyz[finite], None if labels is None else labels[finite]
    keep = ends[ends[..., 2] < xyz[:, 2].max() + MAX_HEADROOM_M]
    survey = SurveyMap(xyz, labels, config, cloud.point_size_m, keep)
    bounds = np.reshape(config.planner.bounds, (2, 3)) if config.planner.bounds else survey.bounds
    referee = Referee(survey, bounds, cloud.frame, xyz, labels, config)
    planner.warm_up()
    answers, sizes, footprint = [], cloud_sizes(cloud.frame, xyz, labels), Footprint.of(survey)
    for row, (start, goal) in enumerate(ends):
        progress(row, len(ends), "Planning")
        began = time.perf_counter()
        try:
            trajectory, error = referee.plan(start, goal), None
        except PlanningError as refusal:
            trajectory, error = None, PlanningError(refusal.failure, refusal.detail)  # its traceback holds the map
        plan_ms = 1000 * (time.perf_counter() - began)
        answers.append(Answer(trajectory, error, plan_ms, cloud.frame, sizes, survey.lines, footprint))
    return answers
