"""A survey's obstacles: its points, and what it leaves out."""

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.config import Margins
from uav_seg.errors import InputError
from uav_seg.lines.catenary import Wire
from uav_seg.lines.find import lines_in
from uav_seg.lines.model import Lines
from uav_seg.lines.store import PointStore
from uav_seg.mapping.boxes import chosen, joined, point_boxes
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.mapping.survey.line_obstacles import line_obstacles, near_a_cut
from uav_seg.mapping.survey.site import bounding_box, on_site
from uav_seg.mapping.survey.terrain import Terrain, return_spacing, shows_land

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


class FilledSurvey:
    """The arguments are as `SurveyMap` has them. `bounds` is the planner's fence, if it has one."""

    def __init__(
        self,
        xyz: np.ndarray,
        labels: np.ndarray | None,
        class_margins: Margins,
        point_size_m: float = 0.0,
        keep: np.ndarray | None = None,
        lines: Lines | None = None,
        bounds: tuple[float, ...] | None = None,
    ) -> None:
        bare = labels is None or point_size_m > 0
        xyz, labels = _checked(xyz, labels)
        keep = np.asarray([] if keep is None else keep, np.float64).reshape(-1, 3)
        keep = keep[np.isfinite(keep).all(axis=1)]
        self.margins = margins = np.maximum(class_margins.by_label(), _HALF_DIAGONAL * point_size_m)

        self._off_site = []
        inside = on_site(xyz, None if bare else labels, keep, bounds)
        if not inside.all():
            self._off_site.append(Obstacles(xyz[~inside], xyz[~inside], labels[~inside], margins[labels[~inside]]))
            xyz, labels = xyz.compress(inside, axis=0), labels[inside]
        box = bounding_box(xyz)
        if (extent := np.ptp(box, axis=0).max()) > MAX_EXTENT_M:
            raise InputError(
                f"the cloud is {extent / 1000:,.0f} km across, and the limit is {MAX_EXTENT_M / 1000:g} km: give bounds"
            )
        # However coarse the field, boxes stay small: the check excuses a start that is inside a box's margin.
        self.box_m = max(class_margins.clearance_m / 2, _FINEST_BOX_M)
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
            fence = box if self.terrain or bounds is None else np.reshape(bounds, (2, 3))
            low, high = fence[0, :2] - 2 * margins.max(), fence[1, :2] + 2 * margins.max()
            for name, part in filled.items():
                filled[name] = part = chosen(part, ((part.high[:, :2] > low) & (part.low[:, :2] < high)).all(axis=1))
                if self.terrain is None and bounds and len(part):  # a cut-out's line goes on past its points
                    box = np.array(
                        [np.minimum(box[0], part.low.min(axis=0)), np.maximum(box[1], part.high.max(axis=0))]
                    )
        box[1, 2] = max([box[1, 2], *(part.high[:, 2].max() for part in filled.values() if len(part))])
        widest = max(
            [margins[np.flatnonzero(np.bincount(labels))].max(), *(p.margin.max(initial=0) for p in filled.values())]
        )
        self.bounds[1, 2] = keep[:, 2].max(initial=box[1, 2]) + widest + HEADROOM_M
        self.box, self.widest_m, self.room = box, widest, self.bounds.copy()  # the room reaches down to strays
        if self.terrain is not None:
            self.bounds[0, 2] = max(box[0, 2], self.terrain.lowest())
            filled[_SOLID] = self.terrain.columns(box[0, 2] - _ENDLESS_M)
            filled[_RIM] = self.terrain.rim(box[0, 2] - _ENDLESS_M, self.bounds[1, 2] + _ENDLESS_M)
            filled[_EDGE] = near_a_cut(filled[_RIM], self.lines, self.terrain.rim_offset_m, margins)
            exposed = ~self.terrain.buried(labels)
            xyz, labels = xyz.compress(exposed, axis=0), labels[exposed]
        self.filled = {name: part for name, part in filled.items() if len(part)}  # by what they are, in words
        self._xyz, self._labels, self._least_box_m = xyz, labels, extent / _MOST_BOXES_A_SIDE

    @property
    def wires(self) -> list[Wire]:
        """Every fit that is kept clear of, whether or not a report would assert it."""
        return [*(conductor.wire for conductor in self.lines.conductors), *self.lines.doubtful_wires]

    def obstacles(self, box_m: float = np.inf) -> Obstacles:
        """What was filled in, and then boxes round the points, which `box_m` can make smaller than usual."""
        side = max(min(box_m, self.box_m), self._least_box_m)
        return joined(*self.filled.values(), *self._off_site, point_boxes(self._xyz, self._labels, self.margins, side))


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
