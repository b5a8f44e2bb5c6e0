"""The wires of a survey: those that are labelled, and those that only their shape gives away."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import Label
from uav_seg.mapping.boxes import cell_keys
from uav_seg.mapping.wires import MAX_GAP_M, Wire, find_wires

TOLERANCE_M = 0.5  # takes a bundle as one wire
_MIN_PLACES = 4
_MIN_PLACES_BY_SHAPE = 5
_MAX_RUN_ON_M = 10.0
_SUPPORT_M = 3.0  # a tower this near a wire's line holds it up
_FITTING_M = 1.0  # a tower point this near a wire may be the wire, or a live fitting
_ALOFT_M = 2.5  # over the solid; lower things are fences and hedges
_CELL_M = 1.0
_OPEN_AIR_M, _OPEN_AIR_SPACINGS = 3.0, 3.0  # a crown has other returns within both
_MOST_IN_A_ROW = 10  # cells of one wire in the open air round a point
_BESIDE_M = 8.0
_CORRIDOR_M = 10.0


@dataclass(frozen=True)
class SurveyWires:
    wires: list[Wire]
    labels: np.ndarray  # (N,) of the whole cloud, with WIRE for all that needs a wire's margin
    hits: np.ndarray  # (H, 3) returns from wires: on a fit, or alone in open air
    owner: np.ndarray  # (H,) the number of each hit's wire, or -1


def survey_wires(xyz: np.ndarray, labels: np.ndarray, height: np.ndarray, spacing: float) -> SurveyWires:
    """`height` is each point's over the solid, and `spacing` the metres between returns in plan."""
    is_wire, is_support = labels == Label.WIRE, (labels == Label.TOWER) | (labels == Label.INSULATOR)
    labelled = _thinned(xyz, is_wire, TOLERANCE_M)
    raised = (height > _ALOFT_M / 2) | (labels == Label.BUILDING)  # so that eaves have their roof beside them
    others = _thinned(xyz, raised & ~(is_wire | is_support), _CELL_M)
    crowd, air_m = _tree(xyz[others]), max(_OPEN_AIR_M, _OPEN_AIR_SPACINGS * spacing)
    aloft = others[height[others] > _ALOFT_M]
    lone = aloft[_hang_alone(xyz[aloft], crowd, air_m)]

    # Labelled wires go first, so that no stray can spoil their fit.
    wires, owner = find_wires(xyz[labelled], TOLERANCE_M, _MIN_PLACES)
    rows, owner = np.append(labelled, lone), np.append(owner, np.full(len(lone), -1))
    in_open_air = np.append(_hang_alone(xyz[labelled], crowd, air_m), np.ones(len(lone), bool))
    spare = np.flatnonzero((owner < 0) & in_open_air)
    shaped, shaped_owner = find_wires(xyz[rows[spare]], TOLERANCE_M, _MIN_PLACES_BY_SHAPE)
    clutter = _tree(xyz[np.setdiff1d(others, rows[spare[shaped_owner >= 0]])])
    for wire, own in zip(shaped, members(shaped_owner, len(shaped)), strict=True):
        if _stands_out(wire, len(own), clutter):
            owner[spare[own]] = len(wires)
            wires.append(wire)

    trusted = (owner >= 0) | (is_wire[rows] & in_open_air)
    trusted |= ~is_wire[rows] & _in_corridor(xyz[rows], trusted)
    rows, owner = rows[trusted], owner[trusted]
    supports = _tree(xyz.compress(is_support, axis=0))
    wires = [_run_on(w, xyz[rows[own]], supports) for w, own in zip(wires, members(owner, len(wires)), strict=True)]

    widened = labels.copy()
    widened[rows] = Label.WIRE
    towers = np.flatnonzero(labels == Label.TOWER)
    live = _tree(xyz.compress((widened == Label.WIRE) | (labels == Label.INSULATOR), axis=0))
    widened[towers[np.isfinite(live.query(xyz[towers], distance_upper_bound=_FITTING_M)[0])]] = Label.WIRE
    return SurveyWires(wires, widened, xyz[rows], owner)


def on_labelled_wires(xyz: np.ndarray) -> np.ndarray:
    """The rows of enough of these points, all labelled wire, to fit the wires among them."""
    rows = _thinned(xyz, np.ones(len(xyz), bool), TOLERANCE_M)
    return rows[find_wires(xyz[rows], TOLERANCE_M, _MIN_PLACES_BY_SHAPE)[1] >= 0]


def members(owner: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of `count` owners, its rows."""
    order = np.argsort(owner, kind="stable")
    return np.split(order, np.searchsorted(owner[order], np.arange(count)))[1:]


def _tree(xyz: np.ndarray) -> cKDTree:
    return cKDTree(xyz, balanced_tree=False)


def _thinned(xyz: np.ndarray, wanted: np.ndarray, cell_m: float) -> np.ndarray:
    """The row of one wanted point in each cell."""
    rows = np.flatnonzero(wanted)
    return rows[np.unique(cell_keys(xyz[rows], cell_m), return_index=True)[1]] if len(rows) else rows


def _hang_alone(xyz: np.ndarray, crowd: cKDTree, air_m: float) -> np.ndarray:
    """Which points have nothing within `air_m`, but for a row that they are part of and that is not steep."""
    alone = np.isinf(crowd.query(xyz, [_MOST_IN_A_ROW + 1], distance_upper_bound=air_m)[0][:, 0])
    if crowd.n:
        distance, near = crowd.query(xyz[alone], _MOST_IN_A_ROW, distance_upper_bound=air_m)
        offsets = (crowd.data[near % crowd.n] - xyz[alone, None]) * np.isfinite(distance)[..., None]
        lengths = np.linalg.norm(offsets, axis=2, keepdims=True)
        way = np.take_along_axis(offsets / np.maximum(lengths, _CELL_M), lengths.argmax(axis=1)[:, None], axis=1)
        in_row = np.linalg.norm(np.cross(offsets, way), axis=2).max(axis=1) < TOLERANCE_M
        alone[alone] = in_row & (np.abs(way[:, 0, 2]) < np.sqrt(0.5))
    return alone


def _stands_out(wire: Wire, hits: int, clutter: cKDTree) -> bool:
    """Tree tops and strays that line up by chance have as many more beside and above the line."""
    curve = wire.at(np.arange(wire.first, wire.last, _CELL_M))
    reach = np.clip((wire.last - wire.first) / hits, _OPEN_AIR_M / 2, _BESIDE_M)
    near = cKDTree(curve).sparse_distance_matrix(clutter, reach, output_type="ndarray")
    beside = near["j"][clutter.data[near["j"], 2] > curve[near["i"], 2] - _ALOFT_M]
    # A dense wire's own points can lie in cells that the fit did not take.
    return 2 * len(np.setdiff1d(beside, near["j"][near["v"] < 2 * TOLERANCE_M])) < hits - _MIN_PLACES


def _in_corridor(xyz: np.ndarray, on_wire: np.ndarray) -> np.ndarray:
    """Which points are over or beside a wire, where a lone return is likelier another wire than a bird."""
    if not on_wire.any():
        return on_wire
    distance, nearest = _tree(xyz[on_wire, :2]).query(xyz[:, :2])
    rise = xyz[:, 2] - xyz[on_wire, 2][nearest]
    return (distance < _CORRIDOR_M) & (rise > -_ALOFT_M) & (rise < MAX_GAP_M)


def _run_on(wire: Wire, hits: np.ndarray, supports: cKDTree) -> Wire:
    """The wire run on to its towers, or else by one of its wider gaps."""
    usual_gap = min(float(np.quantile(np.diff(np.sort(wire.stations(hits))), 0.9)), _MAX_RUN_ON_M)
    steps = np.arange(0.0, min(MAX_GAP_M, wire.last - wire.first), 0.5)

    def end(station: float, way: int) -> float:
        distance = supports.query(wire.at(station + way * steps), distance_upper_bound=_SUPPORT_M)[0]
        return station + way * (steps[distance.argmin()] if np.isfinite(distance).any() else usual_gap)

    return wire._replace(first=end(wire.first, -1), last=end(wire.last, 1))
