"""A map built once from a point cloud file."""

import numpy as np

from uav_seg.config import Config
from uav_seg.lines.model import Lines
from uav_seg.mapping.boxes import chosen
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.mapping.survey.filling import FilledSurvey
from uav_seg.mapping.survey.grid import Grids
from uav_seg.ops.neighbours.box_index import index_boxes, overlapping


class SurveyMap:
    """Obstacles and their distance field for a whole cloud, in metres.

    With `labels`, what an aerial survey leaves out is filled in; with None, the points are all there is. So they are
    if `point_size_m` is above zero, which makes them the centres of solid cubes. `keep` holds the starts and goals.
    The `lines` are found in the points, unless they are given.
    """

    def __init__(
        self,
        xyz: np.ndarray,
        labels: np.ndarray | None,
        config: Config,
        point_size_m: float = 0.0,
        keep: np.ndarray | None = None,
        lines: Lines | None = None,
    ) -> None:
        survey = FilledSurvey(xyz, labels, config.margins, point_size_m, keep, lines, config.planner.bounds)
        self.margins, self.box_m, self.bounds = survey.margins, survey.box_m, survey.bounds
        self.lines, self.wires = survey.lines, survey.wires
        self.terrain, self.spacing_m = survey.terrain, survey.spacing_m
        self.fillings = list(survey.filled)  # in words
        self._filling_stops = np.cumsum([len(part) for part in survey.filled.values()])

        grids = Grids(survey.box, survey.room, survey.widest_m, config, point_size_m, survey.terrain is not None)
        voxel = grids.first_voxel()
        self.obstacles = survey.obstacles(voxel)
        self.field = grids.field_of(self.obstacles, voxel)
        reach = self.obstacles.margin[:, None]
        self._index = index_boxes(self.obstacles.low - reach, self.obstacles.high + reach)

    def obstacles_near(self, low: np.ndarray, high: np.ndarray) -> Obstacles:
        return chosen(self.obstacles, overlapping(self._index, np.array(low, np.float64), np.array(high, np.float64)))

    def covers(self, xyz: np.ndarray) -> bool:
        """Whether the survey saw the land under a point, or under all of (K, 3). Bare points cover everywhere."""
        points = np.asarray(xyz, np.float64).reshape(-1, 3)
        return bool(np.isfinite(points).all() and (self.terrain is None or self.terrain.covers(points).all()))

    def filling_at(self, point: np.ndarray) -> tuple[str, float, float] | None:
        """Which of the `fillings` has the point deepest in its margin, the slack there, and that margin."""
        rows = overlapping(self._index, point, point)
        filling = np.searchsorted(self._filling_stops, rows, side="right")
        near = chosen(self.obstacles, rows)
        slack = np.linalg.norm(point - np.clip(point, near.low, near.high), axis=1) - near.margin
        slack[filling == len(self.fillings)] = 0
        if not (slack < 0).any():
            return None
        return self.fillings[filling[slack.argmin()]], float(slack.min()), float(near.margin[slack.argmin()])
