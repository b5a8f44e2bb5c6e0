"""A map built once from a point cloud file."""

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.lines.catenary import Wire
from uav_seg.lines.find import lines_in
from uav_seg.lines.model import Lines
from uav_seg.lines.store import PointStore
from uav_seg.mapping.boxes import chosen, joined, point_boxes
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.mapping.survey.grid import Grids
from uav_seg.mapping.survey.line_obstacles import line_obstacles, near_a_cut
from uav_seg.mapping.survey.site import bounding_box, on_site
from uav_seg.mapping.survey.terrain import Terrain, return_spacing, shows_land
from uav_seg.ops.neighbours.box_index import index_boxes, overlapping

MAX_EXTENT_M = 400_000.0
HEADROOM_M = 5.0  # above the margin of the highest point
_HALF_DIAGONAL = 0.87  # of a unit cube, rounded up
_ENDLESS_M = 1e5
# A crown reaches further past its returns, the sparser they are.
_FULL_SPACING_M, _TWIG_SPACINGS, _LONGEST_TWIG_M = 0.2, 3.0, 2.5
_FINEST_BOX_M = 0.2
_MOST_BOXES_A_SIDE = 2_000_000  # so that a cell's number fits in 63 bits
_SOLID = "the solid filled in under ground and roofs"
_RIM = "the fence round the land that the survey covered"
_EDGE = "the edge of the survey, past which a line may have more wires"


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
        bare = labels is None or point_size_m > 0
        xyz, labels = _checked(xyz, labels)
        keep = np.asarray([] if keep is None else keep, np.float64).reshape(-1, 3)
        keep = keep[np.isfinite(keep).all(axis=1)]
        self.margins = margins = np.maximum(config.margins.by_label(), _HALF_DIAGONAL * point_size_m)

        parts = []
        inside = on_site(xyz, None if bare else labels, keep, config.planner.bounds)
        if not inside.all():
            parts.append(Obstacles(xyz[~inside], xyz[~inside], labels[~inside], margins[labels[~inside]]))
            xyz, labels = xyz.compress(inside, axis=0), labels[inside]
        box = bounding_box(xyz)
        if (extent := np.ptp(box, axis=0).max()) > MAX_EXTENT_M:
            raise InputError(
                f"the cloud is {extent / 1000:,.0f} km across, and the limit is {MAX_EXTENT_M / 1000:g} km: give bounds"
            )
        # However coarse the field, boxes stay small: the check excuses a start that is inside a box's margin.
        self.box_m = max(config.margins.clearance_m / 2, _FINEST_BOX_M)
        self.bounds = box.copy()
        self.lines = Lines()
        self.spacing_m = 0.0  # between the returns of a survey of land, in plan
        self.terrain = None
        filled: dict[str, Obstacles] = {}
        if not bare:
            if shows_land(xyz, labels, box, spacing := return_spacing(xyz, box)):
                margins[Label.VEGETATION] += np.clip(_TWIG_SPACINGS * (spacing - _FULL_SPACING_M), 0, _LONGEST_TWIG_M)
                self.terrain, self.spacing_m = Terrain(xyz, labels, margins, box, spacing, self.box_m), spacing
                self.terrain.make_room(keep)
            self.lines = lines or lines_in(PointStore([(xyz, labels)]))
            filled = line_obstacles(self.lines, margins)
            given = config.planner.bounds
            fence = box if self.terrain or given is None else np.reshape(given, (2, 3))
            low, high = fence[0, :2] - 2 * margins.max(), fence[1, :2] + 2 * margins.max()
            for name, part in filled.items():
                filled[name] = part = chosen(part, ((part.high[:, :2] > low) & (part.low[:, :2] < high)).all(axis=1))
                if self.terrain is None and given and len(part):  # a cut-out's line goes on past its points
                    box = np.array(
                        [np.minimum(box[0], part.low.min(axis=0)), np.maximum(box[1], part.high.max(axis=0))]
                    )
        box[1, 2] = max([box[1, 2], *(part.high[:, 2].max() for part in filled.values() if len(part))])
        widest = max(
            [margins[np.flatnonzero(np.bincount(labels))].max(), *(p.margin.max(initial=0) for p in filled.values())]
        )
        self.bounds[1, 2] = keep[:, 2].max(initial=box[1, 2]) + widest + HEADROOM_M
        grids = Grids(box, self.bounds.copy(), widest, config, point_size_m, self.terrain is not None)
        voxel = grids.first_voxel()
        if self.terrain is not None:
            self.bounds[0, 2] = max(box[0, 2], self.terrain.lowest())
            filled[_SOLID] = self.terrain.columns(box[0, 2] - _ENDLESS_M)
            filled[_RIM] = self.terrain.rim(box[0, 2] - _ENDLESS_M, self.bounds[1, 2] + _ENDLESS_M)
            filled[_EDGE] = near_a_cut(filled[_RIM], self.lines, self.terrain.rim_offset_m, margins)
            exposed = ~self.terrain.buried(labels)
            xyz, labels = xyz.compress(exposed, axis=0), labels[exposed]
        parts.append(point_boxes(xyz, labels, margins, max(min(voxel, self.box_m), extent / _MOST_BOXES_A_SIDE)))
        self.obstacles = joined(*filled.values(), *parts)
        self.fillings = [name for name, part in filled.items() if len(part)]  # in words
        self._filling_stops = np.cumsum([len(filled[name]) for name in self.fillings])
        self.field = grids.field_of(self.obstacles, voxel)
        reach = self.obstacles.margin[:, None]
        self._index = index_boxes(self.obstacles.low - reach, self.obstacles.high + reach)

    @property
    def wires(self) -> list[Wire]:
        """Every fit that is kept clear of, whether or not a report would assert it."""
        return [*(conductor.wire for conductor in self.lines.conductors), *self.lines.doubtful_wires]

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


def _checked(xyz: np.ndarray, labels: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    xyz = np.require(xyz, np.float64, ["C", "W"])
    if xyz.ndim != 2 or xyz.shape[1] != 3:
        raise InputError(f"points must have the shape (N, 3), not {xyz.shape}")
    labels = np.zeros(len(xyz), np.uint8) if labels is None else np.asarray(labels)
    if labels.shape != (len(xyz),):
        raise InputError(f"there are {len(xyz)} points but the labels have the shape {labels.shape}")
    if not np.isin(labels, list(Label)).all():
        raise InputError(f"labels must be Label values, 0 to {len(Label) - 1}, not LAS codes")
    if not np.isfinite(xyz).all():
        finite = np.isfinite(xyz).all(axis=1)
        xyz, labels = xyz[finite], labels[finite]
    if not len(xyz):
        raise InputError("the cloud has no finite points to map")
    return xyz, labels.astype(np.uint8)
