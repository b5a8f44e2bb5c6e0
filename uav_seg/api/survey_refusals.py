"""What a plan in a file is refused for, beyond the planner's own reasons, and which refusals are due to filling."""

import logging
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.trajectory import Trajectory
from uav_seg.config import Config
from uav_seg.errors import Failure, PlanningError
from uav_seg.lines.space import WIDEST_GAP_M
from uav_seg.mapping.survey.line_obstacles import HULL, IMPLIED
from uav_seg.mapping.survey_map import SurveyMap
from uav_seg.planning.check import chord_slack
from uav_seg.planning.planner import plan, refuse_outside

MAX_SPACING_M = 2.5  # in a sparser survey a stretch of line can leave too few returns to be noticed
_CLOSING_IN_M = 0.25  # leaving rough ground or a box's corner may come this much nearer to a single point
POLE_LINE_SPACING_M = 0.55  # and in one sparser than this, a line on poles can
_POLE_LINE_M = 20.0  # over the ground: the tallest, with its margin
_CROWN_M = 4.0
_WAY_OUT = "; --model none takes the points as they are, which suits a room or a scan from the ground"

_warn_once = cache(logging.getLogger(__name__).warning)


@dataclass(frozen=True)
class Referee:
    """Judges the queries on one map. Positions are in metres."""

    survey: SurveyMap
    bounds: np.ndarray  # (2, 3)
    frame: Frame
    xyz: np.ndarray  # (N, 3) the points that the map was built from
    labels: np.ndarray | None
    config: Config

    def plan(self, start: np.ndarray, goal: np.ndarray) -> Trajectory:
        refuse_outside(start, goal, self.bounds, self._in_words)
        self._refuse_unsurveyed(start, goal)
        self._refuse_among_columns(start)
        try:
            trajectory = plan(self.survey, start, goal, self.config, self.bounds).trajectory
        except PlanningError as error:
            self._refuse_in_a_crown(start, goal)
            is_fenced = error.failure is Failure.GOAL_OCCUPIED and self._in_a_fence(goal)
            detail = "the goal is inside an obstacle" if is_fenced else error.detail
            raise PlanningError(error.failure, detail + self._likely_cause(error.failure, start, goal)) from None
        self._refuse_closing_in(trajectory.position)
        self._warn_of_pole_lines(trajectory.position)
        return trajectory

    @cached_property
    def _way_out(self) -> str:
        """Bare points have no margin for wires, so they are never advised where there is any sign of a line."""
        is_sparse = self.survey.spacing_m > POLE_LINE_SPACING_M
        return "" if is_sparse or np.isin(self.survey.obstacles.label, HANGING).any() else _WAY_OUT

    def _in_a_fence(self, point: np.ndarray) -> bool:
        """The planner gives a depth under an obstacle's top, but a fence has no top."""
        near = self.survey.obstacles_near(point, point)
        is_inside = ((near.low <= point) & (point <= near.high)).all(axis=1)
        return bool((is_inside & (near.high[:, 2] > self.survey.bounds[1, 2])).any())

    def _warn_of_pole_lines(self, positions: np.ndarray) -> None:
        terrain, spacing = self.survey.terrain, self.survey.spacing_m
        if terrain and spacing > POLE_LINE_SPACING_M and terrain.heights(positions).min() < _POLE_LINE_M:
            _warn_once(
                f"at {spacing**-2:.1f} points/m² a survey can miss a line on poles altogether: "
                f"under {_POLE_LINE_M:g} m over the ground, do not fly by this plan alone"
            )

    def _refuse_in_a_crown(self, start: np.ndarray, goal: np.ndarray) -> None:
        """A survey sees a crown's shell, so a place inside may be clear of every return and still have no way out."""
        plants = self.xyz[self.labels == Label.VEGETATION] if self.labels is not None else self.xyz[:0]
        for name, point, failure in ("start", start, Failure.START_OCCUPIED), ("goal", goal, Failure.GOAL_OCCUPIED):
            ways = plants[(np.abs(plants - point) < _CROWN_M).all(axis=1)] - point
            octants = np.unique((ways > 0) @ (1, 2, 4))
            if (octants >= 4).sum() == 4 and len(octants) > 5:  # all round above it, and below too
                raise PlanningError(failure, f"the {name} is inside a tree") from None

    def _refuse_unsurveyed(self, start: np.ndarray, goal: np.ndarray) -> None:
        ends = ("start", start, Failure.START_OUTSIDE_MAP), ("goal", goal, Failure.GOAL_OUTSIDE_MAP)
        for name, point, failure in ends:
            if not self.survey.covers(point):
                raise PlanningError(failure, f"the {name} is over land that the survey did not cover{self._way_out}")
        if self.survey.spacing_m > MAX_SPACING_M:
            cause = f"the survey's returns are over {MAX_SPACING_M:g} m apart, too sparse to show a power line"
            raise PlanningError(Failure.NO_PATH, f"{cause}: use a denser one")

    def _refuse_among_columns(self, start: np.ndarray) -> None:
        """A start may leave a margin by any way that comes no closer, and between two columns that is straight up."""
        name, slack, margin = self.survey.filling_at(start) or ("", 0.0, 0.0)
        if name in (IMPLIED, HULL) and slack + margin < min(WIDEST_GAP_M, margin / 2):
            raise PlanningError(Failure.START_OCCUPIED, f"the start is inside {name}")

    def _refuse_closing_in(self, positions: np.ndarray) -> None:
        """The check lets a start leave the margin of a box, which may be wider than the points in it."""
        if chord_slack(positions[:1], self.survey, 0.0).min() < 0:
            slack = self._slack_to_points(positions[chord_slack(positions, self.survey, 0.0).min(axis=1) < 0])
            if (slack < np.where(slack[0] < 0, slack[0] - _CLOSING_IN_M, 0)).any():
                cause = "the way out of the start's margin comes closer to an obstacle"
                raise PlanningError(Failure.START_OCCUPIED, cause)

    def _likely_cause(self, failure: Failure, start: np.ndarray, goal: np.ndarray) -> str:
        """What to add to the planner's reason: that which was filled in or labelled, if it is or may be the cause."""
        if failure in (Failure.START_OCCUPIED, Failure.GOAL_OCCUPIED):
            cause = self._occupier(start if failure is Failure.START_OCCUPIED else goal)
            return f", because of {cause}{self._way_out}" if cause else ""
        hints = ""
        if (voxel := self.survey.field.voxel) > 2 * self.survey.box_m:
            hints += f"; the map's cells are {voxel:.3g} m, so a smaller --voxel or --bounds may help"
        if self.survey.fillings:
            hints += f"; space that was filled in, or that the survey did not cover, may be in the way{self._way_out}"
        return hints

    def _occupier(self, point: np.ndarray) -> str | None:
        """What has a point in its margin, unless that is the bare points' own doing."""
        sizes, slack = np.unique(self.survey.margins), self._slack_to_points(point[None])[0]
        if filling := self.survey.filling_at(point):
            name, filled_slack, margin = filling
            seen_slack = slack[sizes == margin].min()
            if seen_slack >= 0 or filled_slack < seen_slack - _CLOSING_IN_M:
                return name
        if slack.min() < 0 <= slack[0]:  # clear of everything that has only the least margin
            return f"the {sizes[slack.argmin()]:g} m margin that the points there have by their label"
        return None

    def _slack_to_points(self, positions: np.ndarray) -> np.ndarray:
        """(N, sizes of margin): the distance to the cloud's own points less their margin, exact where negative."""
        margins, rows = self.survey.margins, np.arange(len(self.xyz))
        for axis, values in enumerate(positions.T):
            column = self.xyz[rows, axis]
            rows = rows[(values.min() - margins.max() <= column) & (column <= values.max() + margins.max())]
        own = margins[np.zeros_like(rows) if self.labels is None else self.labels[rows]]
        return np.column_stack(
            [cKDTree(self.xyz[rows[own == margin]]).query(positions)[0] - margin for margin in np.unique(margins)]
        )

    def _in_words(self, point: np.ndarray) -> str:
        decimals = (7, 7, 2) if self.frame.in_degrees else (2, 2, 2)
        return " ".join(map("{:.{}f}".format, self.frame.from_metres(point[None])[0], decimals))
