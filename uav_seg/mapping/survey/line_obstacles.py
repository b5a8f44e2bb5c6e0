"""The model of a survey's lines, as obstacles."""

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.lines.groups import tree_of
from uav_seg.lines.model import Lines
from uav_seg.lines.space import Boxes, hull_boxes, implied_boxes, measured_boxes
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.ops.voxels.grid import first_in_cell

WIRE = "a wire filled in between its returns"
IMPLIED = "the space in which a line's wires hang, seen or implied"
HULL = "the hull of a tower or pole"
_RIM_CELL_M = 2.0


def line_obstacles(lines: Lines, margins: np.ndarray, to_the_tops: bool = False) -> dict[str, Obstacles]:
    """By what they are, in words. `margins` is by label. `to_the_tops` closes each span up to its supports' tops."""
    return {
        WIRE: _obstacles(measured_boxes(lines), Label.WIRE, margins),
        IMPLIED: _obstacles(implied_boxes(lines, margins[Label.WIRE], to_the_tops), Label.WIRE, margins),
        HULL: _obstacles(hull_boxes(lines, margins[Label.TOWER]), Label.TOWER, margins),
    }


def is_near_a_cut(xy: np.ndarray, lines: Lines) -> np.ndarray:
    """Which of (N, 2) places past the survey's edge may have wires over them."""
    found = np.zeros(len(xy), bool)
    if lines.cut and len(xy):
        plan = tree_of(xy)
        for sector in lines.cut:
            rows = plan.query_ball_point(sector.centre, sector.radius_m)
            found[rows] |= sector.holds(xy[rows])
    return found


def near_a_cut(rim: Obstacles, lines: Lines, offset_m: float, margins: np.ndarray) -> Obstacles:
    """The part of a survey's fence that stands for wires, widened by how far it may be from the last returns."""
    rows = np.flatnonzero(is_near_a_cut(rim.low[:, :2], lines))
    rows, wider = rows[first_in_cell(rim.low[rows], _RIM_CELL_M)], (offset_m + _RIM_CELL_M / 2) * np.array([1, 1, 0])
    return _obstacles(np.stack([rim.low[rows] - wider, rim.high[rows] + wider], axis=1), Label.WIRE, margins)


def _obstacles(boxes: Boxes, label: Label, margins: np.ndarray) -> Obstacles:
    return Obstacles(
        boxes[:, 0], boxes[:, 1], np.full(len(boxes), label, np.uint8), np.full(len(boxes), margins[label])
    )
