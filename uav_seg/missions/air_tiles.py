"""The obstacles of one square of a survey, each made solid down to the ground."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from uav_seg.api.survey_refusals import MAX_SPACING_M
from uav_seg.cloud.classes import HANGING, Label
from uav_seg.config import Margins
from uav_seg.lines.model import Lines
from uav_seg.lines.store import PointStore
from uav_seg.mapping.boxes import chosen, joined
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.mapping.survey.filling import FilledSurvey
from uav_seg.mapping.survey.line_obstacles import is_near_a_cut, line_obstacles
from uav_seg.mapping.survey.raster import dilated
from uav_seg.ops.neighbours.box_index import index_boxes, overlapping
from uav_seg.ops.voxels.grid import first_in_cell

TILE_M = 256.0
CELL_M = 2.0
ENDLESS_M = 1e5
THINNING_M = 0.25  # bounds the points of a tile, however dense the survey; the margins grow by its diagonal
EDGE_ERROR_M = 4.0  # how far the land that counts as covered can reach past the last return
_CONTEXT_M = 32.0  # more than the widest gap in the land that is filled in
_EMPTY_AIR_M, _STRAY_SHARE = 60.0, 1e-3  # so few returns, so far over all the others, are strays


@dataclass(frozen=True)
class Tile:
    seen: Obstacles
    unsurveyed: Obstacles  # with no top
    top: float  # of all margins of `seen`
    roof: float  # under the margins of strays. Missions stay below, since a stray may be at any height at all


class Tiler:
    """`margins` is by label, and `edge_m` is kept from unsurveyed land."""

    def __init__(self, store: PointStore, lines: Lines, margins: np.ndarray, edge_m: float) -> None:
        self._store, self._lines, self._margins, self._edge_m = store, lines, margins, edge_m
        self._line = joined(*line_obstacles(lines, margins, to_the_tops=True).values())
        self._index = index_boxes(self._line.low, self._line.high)
        self._cut_m = margins[Label.WIRE] + EDGE_ERROR_M
        self.widest_margin_m = max(margins.max(), edge_m, self._cut_m)

    def tile(self, *key: int) -> Tile:
        """`key` counts tiles along x and y."""
        low, margins = np.array(key) * TILE_M, self._margins
        high = low + TILE_M
        line = chosen(self._line, overlapping(self._index, np.append(low, -np.inf), np.append(high, np.inf)))
        parts = [_columns(line.low, line.high, line.label, line.margin)]
        covered = np.zeros((round(TILE_M / CELL_M),) * 2, bool)
        centres = low + (np.argwhere(~covered) + 0.5) * CELL_M
        xyz, labels = self._points(low)
        is_stray = _are_strays(xyz[:, 2], line.high[:, 2].max(initial=-np.inf))
        roof = xyz[is_stray, 2].min(initial=np.inf) - margins.max()
        if len(xyz := xyz.compress(~is_stray, axis=0)):
            survey = FilledSurvey(xyz, labels[~is_stray], Margins(clearance_m=2 * CELL_M), lines=Lines())
            boxes = survey.obstacles()  # half that clearance wide
            is_rim = boxes.high[:, 2] > xyz[:, 2].max() + ENDLESS_M / 2  # it also follows the tile's cut
            boxes = chosen(boxes, ~is_rim)
            parts.append(_columns(boxes.low, boxes.high, boxes.label, margins[boxes.label]))
            if survey.terrain is not None and survey.spacing_m <= MAX_SPACING_M:
                covered = survey.terrain.covers(centres).reshape(covered.shape)
        seen = joined(*parts)
        seen = chosen(seen, ((seen.low[:, :2] <= high) & (seen.high[:, :2] >= low)).all(axis=1))
        top = (seen.high[:, 2] + seen.margin).max(initial=-np.inf)
        cut = ~covered & dilated(covered)
        cut[cut] = is_near_a_cut(centres[cut.ravel()], self._lines)
        return Tile(seen, joined(_strips(~covered, low, self._edge_m), _strips(cut, low, self._cut_m)), top, roof)

    def _points(self, low: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of a tile and its context, thinned square by square."""
        parts = []
        for corner in product(np.arange(-_CONTEXT_M, TILE_M + _CONTEXT_M, _CONTEXT_M), repeat=2):
            patch = self._store.within(low + corner + np.array([[0], [_CONTEXT_M]]))
            # The line's returns go first, so that they are the ones kept.
            order = np.argsort(~np.isin(patch.labels, HANGING), kind="stable")
            rows = order[first_in_cell(patch.xyz.take(order, axis=0), THINNING_M)]
            parts.append((patch.xyz.take(rows, axis=0), patch.labels[rows]))
        xyz, labels = map(np.concatenate, zip(*parts, strict=True))
        return xyz, labels


def _are_strays(z: np.ndarray, highest_wire: float) -> np.ndarray:
    """Which heights are over a layer of empty air that nearly all the rest, and the conductors, are under."""
    if not (most := int(_STRAY_SHARE * len(z))):
        return np.zeros(len(z), bool)
    highest = np.maximum(np.sort(np.partition(z, -most - 1)[-most - 1 :]), highest_wire)
    return z > highest[:-1][np.diff(highest) > _EMPTY_AIR_M].min(initial=np.inf)


def _columns(low: np.ndarray, high: np.ndarray, label: np.ndarray | int, margin: np.ndarray | float) -> Obstacles:
    bottoms = np.column_stack([low[:, :2], np.full(len(low), -ENDLESS_M)])
    return Obstacles(bottoms, high, np.full(len(low), label, np.uint8), np.full(len(low), margin, np.float64))


def _strips(cells: np.ndarray, origin: np.ndarray, margin: float) -> Obstacles:
    """One endless column for each run of marked cells."""
    steps = np.diff(cells.astype(np.int8), prepend=0, append=0)
    low, high = origin + np.argwhere(steps > 0) * CELL_M, origin + (np.argwhere(steps < 0) + np.array([1, 0])) * CELL_M
    return _columns(low, np.column_stack([high, np.full(len(high), ENDLESS_M)]), Label.UNLABELLED, margin)
