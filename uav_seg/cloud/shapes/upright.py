"""Which way is up in a cloud that is in a frame of its own.

The ground tells it roughly: it is the smooth side of a scene, with everything else on its other side. But ground may
slope, so it takes what stands plumb on it to tell a tilt from a hill.
"""

from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.shapes.columns import columns_of
from uav_seg.cloud.shapes.plumb import REACH_CELLS, Alignments, basis_of
from uav_seg.ops.voxels.grid import first_in_cell, number_cells

Z = np.array([0.0, 0.0, 1.0])
MOST_POINTS = 40_000
FINEST_CELL_M = 0.25
MOST_TILT_DEG = 10.0  # that is let pass
STEEPEST_GROUND_DEG = 60.0

# The ground is looked for in columns along a direction. A column's end is smooth if it is in line with its neighbours'.
COLUMN_POINTS, NARROWEST_COLUMN_M, SMOOTH, ROUGH = 12, 2.0, 0.15, 0.5  # the last two are shares of its width
LEAST_COLUMNS, ONE_SIDED = 20, 4.0
PLAIN_SIDE_M, PLAIN_RELIEF, STEEPEST_PLAIN_DEG = 100.0, 0.02, 15.0  # few hills are so wide, flat and steep

SEARCHED_DEG, SQUARE_DEG = 45.0, 5.0  # for what is plumb: round z, and round the ground's normal
CLEAR_PEAK, FAINT_PEAK = 1.5, 1.05  # the first counts alone, the second where the ground agrees


@dataclass(frozen=True)
class Lean:
    up: np.ndarray  # (3,) unit vector
    evidence: str
    is_sure: bool = True  # or else a hillside could look the same

    @property
    def degrees(self) -> float:
        return _degrees(self.up, Z)


@dataclass(frozen=True)
class _Side:
    """How a cloud looks from below, if `up` is up."""

    up: np.ndarray
    standing: int  # columns that are smooth at the bottom and rough at the top
    hanging: int  # the reverse
    bare: int  # columns that hold one smooth sheet
    floor: np.ndarray  # (N, 3) the smooth bottoms


def lean_of(xyz: np.ndarray) -> Lean | None:
    """Where up is, if the (N, 3) finite points suggest that z is not it."""
    points, cell_m = _thinned(xyz)
    if len(points) < COLUMN_POINTS * LEAST_COLUMNS:
        return None
    axes = np.linalg.eigh(np.cov(points.T))[1].T
    level, *others = (side for axis in (Z, *np.eye(3)[:2], *axes[:2]) for side in _sides(points, axis))
    ground = max(others, key=lambda side: side.standing if _is_ground(side) else -1)
    is_over = _degrees(ground.up, Z) > STEEPEST_GROUND_DEG and ground.standing > ONE_SIDED * level.standing
    if is_over and _is_ground(ground) and ground.bare >= LEAST_COLUMNS:  # a ceiling has a floor under it
        return Lean(_plane(ground)[0], "its ground")
    aligned = Alignments(points, cell_m, Z)
    along_z = aligned.most(Z, MOST_TILT_DEG)  # so that a stay beside a pole is not taken for plumb
    plumb = aligned.peak(Z, SEARCHED_DEG, CLEAR_PEAK, along_z)
    floor = max(level, *others, key=lambda side: len(side.floor) * (side.up @ Z > 0.5))
    normal, relief_m, fall_m = _plane(floor) if len(floor.floor) >= LEAST_COLUMNS else (None, 0.0, 0.0)
    if plumb is not None and (normal is None or _degrees(plumb, normal) < STEEPEST_GROUND_DEG):  # or it is a scan line
        return Lean(plumb, "what should stand plumb in it", normal is not None)
    if normal is None or floor.hanging > floor.standing:
        return None
    if not MOST_TILT_DEG < _degrees(normal, Z) < STEEPEST_GROUND_DEG:
        return None
    if aligned.peak(normal, SQUARE_DEG, FAINT_PEAK, aligned.most(Z, SQUARE_DEG)) is not None:
        return Lean(normal, "its ground, with what stands on it,")
    is_plain = fall_m > PLAIN_SIDE_M and relief_m < PLAIN_RELIEF * fall_m and _degrees(normal, Z) > STEEPEST_PLAIN_DEG
    if is_plain and _is_ground(floor) and aligned.peak(Z, SQUARE_DEG, FAINT_PEAK) is None:
        return Lean(normal, "its ground", is_sure=False)
    return None


def _thinned(xyz: np.ndarray) -> tuple[np.ndarray, float]:
    """One point a cell, about their middle and without strays; and the cells' size."""
    points, cell_m = xyz[first_in_cell(xyz, FINEST_CELL_M)], FINEST_CELL_M
    while len(points) > MOST_POINTS:
        cell_m *= 1.3
        points = points[first_in_cell(points, cell_m)]
    if len(points):
        crowd = number_cells(points, REACH_CELLS[1] * cell_m)[0]
        points = points[np.bincount(crowd)[crowd] > 2]
    return points - (np.median(points, axis=0) if len(points) else 0), cell_m


def _sides(points: np.ndarray, axis: np.ndarray) -> tuple[_Side, _Side]:
    """With `axis` up, and with it down."""
    turned = points @ basis_of(axis).T
    columns = columns_of(turned, NARROWEST_COLUMN_M, COLUMN_POINTS)
    low, high = (
        np.abs(z[columns.around].reshape(-1, 2, 2).mean(axis=2) - z[:, None]).max(axis=1) / columns.width
        for z in (columns.low, columns.high)
    )
    under, over = columns.inner & (low < SMOOTH), columns.inner & (high < SMOOTH)
    standing, hanging = int((under & (high > ROUGH)).sum()), int((over & (low > ROUGH)).sum())
    bare = int((under & over & (columns.high - columns.low < ROUGH * columns.width)).sum())
    bottoms, tops = (
        points[turned[:, 2] == np.where(smooth, z, np.nan)[columns.of_point]]
        for smooth, z in ((under, columns.low), (over, columns.high))
    )
    return _Side(axis, standing, hanging, bare, bottoms), _Side(-axis, hanging, standing, bare, tops)


def _is_ground(side: _Side) -> bool:
    return side.standing >= max(LEAST_COLUMNS, ONE_SIDED * side.hanging)


def _plane(side: _Side) -> tuple[np.ndarray, float, float]:
    """The floor's normal, its relief along that, and its length down its slope. Roofs among it are left out."""
    floor = side.floor
    for _ in range(3):
        normal = np.linalg.eigh(np.cov(floor.T))[1][:, 0]
        off = np.abs(side.floor @ normal - np.median(floor @ normal))
        floor = side.floor[off <= np.quantile(off, 0.8)]
    down = np.cross(normal, np.cross(normal, Z))
    relief_m, fall_m = np.ptp(floor @ normal), np.ptp(floor @ down) / max(float(np.linalg.norm(down)), 1e-9)
    return normal * np.sign(normal @ side.up), relief_m, fall_m


def _degrees(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip(a @ b, -1, 1))))
