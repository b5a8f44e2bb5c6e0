"""What comes too near the conductors, and what would reach them if it fell."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import Label
from uav_seg.inspection.coverage import seen_ground
from uav_seg.inspection.threats.obstacles import obstacle_kinds
from uav_seg.inspection.threats.wire_distances import Curves
from uav_seg.lines.groups import chained, rows_of
from uav_seg.lines.model import Conductor, Lines, Span, Tower
from uav_seg.lines.patch import Patch
from uav_seg.lines.store import PointStore, inside, on_cores
from uav_seg.ops.voxels.grid import first_in_cell, voxelise
from uav_seg.segmentation.survey import Progress

BORDERLINE_M = 0.2
TALLEST_TREE_M = 60.0
_CONTEXT_M = 10.0
_ROUGH_CELL_M = 4.0
_LINK_M = 2.0  # encroaching returns this near each other are one finding
_KEPT_CELL_M = 0.5
_LONGEST_FINDING_M = 30.0  # a longer one is cut where its spans meet
_CROWN_RADIUS_M, _CROWN_SHARE = 1.5, 0.12  # a tree's top is the highest return within this, plus this of its height
_LEAST_TREE_M = 3.0
_LEAST_CROWN_M2 = 5  # what has no class and is narrower is a post
# A return, with its distance from the conductors, their nearest sample, its Label and its height over the ground.
_RETURN = np.dtype([("xyz", "f8", 3), ("distance", "f8"), ("sample", "i8"), ("kind", "u1"), ("height", "f8")])


@dataclass(frozen=True, eq=False)
class Finding:
    name: str  # F1, F2, ... from the nearest; B1, B2, ... if borderline; R1, R2, ... for falling trees
    kind: str  # vegetation, building, ground or other
    span: Span
    conductor: Conductor
    position: np.ndarray  # (3,) its return nearest the conductor; a falling tree's top
    wire_position: np.ndarray  # (3,) the conductor's nearest point
    distance_m: float  # between those two
    height_m: float  # of `position` over the ground
    xyz: np.ndarray  # (N, 3) its returns within the clearance, thinned
    overreach_m: float = np.nan  # of a falling tree: its height, less the distance from its foot to a conductor


@dataclass(frozen=True)
class Threats:
    findings: tuple[Finding, ...]  # within the clearance, or outside it by less than the fit's error; nearest first
    borderline: tuple[Finding, ...]  # the rest that are outside it by BORDERLINE_M or less
    fall_risks: tuple[Finding, ...]  # the longest overreach first
    ground_clearance_m: dict[Conductor, float]  # the least height over the ground; NaN where none was seen


def find_threats(store: PointStore, lines: Lines, clearance_m: float, progress: Progress = lambda *_: None) -> Threats:
    if not lines.conductors:
        return Threats((), (), (), {})
    curves, towers = Curves(lines), cKDTree(np.reshape([tower.position[:2] for tower in lines.towers], (-1, 2)))

    def in_block(box: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns that are close, tree tops, and each conductor's least height over the ground."""
        reach, lowest = np.hypot(*(box[1] - box[0])) / 2 + TALLEST_TREE_M, np.full(len(curves.owners), np.nan)
        if not len(samples := np.array(curves.plan.query_ball_point(box.mean(axis=0), reach), int)):
            return np.empty(0, _RETURN), np.empty(0, _RETURN), lowest
        patch, samples = store.within(box, _CONTEXT_M), samples[inside(curves.xyz[samples], box)]
        np.fmin.at(lowest, curves.owner[samples], curves.xyz[samples, 2] - seen_ground(patch, curves.xyz[samples]))
        standing = [lines.towers[number] for number in towers.query_ball_point(box.mean(axis=0), reach)]
        solid = _solid_returns(patch, curves, standing, clearance_m + BORDERLINE_M)
        close, tops = _thinned(solid[solid["distance"] <= clearance_m + BORDERLINE_M]), _tree_tops(solid)
        return close[inside(close["xyz"], box)], tops[inside(tops["xyz"], box)], lowest

    parts, tops, lowest = [], [], np.full(len(curves.owners), np.nan)
    for part, own_tops, own_lowest in on_cores(in_block, store.blocks(), progress, "Measuring clearances"):
        parts.append(part)
        tops.append(own_tops)
        lowest = np.fmin(lowest, own_lowest)
    close = np.concatenate(parts)
    too_near = close["distance"] <= clearance_m + curves.error_m[close["sample"]]
    within = close[too_near]
    findings = [_finding(within[own], curves) for own in _grouped(within, curves)]
    borderline = [_finding(close[own], curves) for own in _grouped(close, curves) if not too_near[own].any()]
    return Threats(
        _ranked(findings, "F"),
        _ranked(borderline, "B"),
        _ranked(_fall_risks(np.concatenate(tops), curves), "R"),
        dict(zip(lines.conductors, lowest.tolist(), strict=True)),
    )


def _solid_returns(patch: Patch, curves: Curves, towers: list[Tower], clearance_m: float) -> np.ndarray:
    """Those of things that may be within the clearance, or tall enough to fall that far."""
    # Coarse cells rule out most returns, which are far from any wire, at little cost.
    cells, cell = voxelise(patch.xyz, _ROUGH_CELL_M)
    at_least = curves.nearest((cells.cells + 0.5) * _ROUGH_CELL_M, clearance_m + 2 * TALLEST_TREE_M)[0][cell]
    at_least -= _ROUGH_CELL_M * np.sqrt(3) / 2
    could_fall = (patch.heights > _LEAST_TREE_M) & (at_least < 2 * patch.heights + _CONTEXT_M)
    context = np.where(patch.labels == Label.GROUND, 0.0, _CONTEXT_M / 2)
    rows = np.flatnonzero(((at_least < clearance_m + context) | could_fall) & ~patch.noise)
    found, reach = np.zeros(len(rows), _RETURN), max(clearance_m, curves.blur_m.max())
    found["xyz"], found["height"], found["distance"] = patch.xyz[rows], patch.heights[rows], np.inf
    close = np.flatnonzero(at_least[rows] < reach)
    found["distance"][close], found["sample"][close] = curves.nearest(found["xyz"][close], reach)
    found["kind"] = obstacle_kinds(patch, rows, found["distance"], found["sample"], curves, towers)
    return found[found["kind"] != Label.UNLABELLED]


def _thinned(close: np.ndarray) -> np.ndarray:
    """The nearest return of each cell."""
    close = close[np.argsort(close["distance"], kind="stable")]
    return close[first_in_cell(close["xyz"], _KEPT_CELL_M)]


def _tree_tops(solid: np.ndarray) -> np.ndarray:
    """Many surveys leave their trees unclassified, or all but those by the line, so what has no class counts too."""
    is_tree = np.isin(solid["kind"], (Label.VEGETATION, Label.OTHER))
    rows = np.flatnonzero(is_tree & (solid["height"] > _LEAST_TREE_M) & (solid["height"] < TALLEST_TREE_M))
    rows = rows[np.argsort(-solid["xyz"][rows, 2])]
    canopy = solid[rows[first_in_cell(solid["xyz"][rows] * (1, 1, 0), 1.0)]]  # from its highest return down
    plan, radius = canopy["xyz"][:, :2], _CROWN_RADIUS_M + _CROWN_SHARE * canopy["height"]
    tree, is_top = cKDTree(plan, balanced_tree=False), np.ones(len(canopy), bool)
    is_top[tree.query_pairs(_CROWN_RADIUS_M, output_type="ndarray")[:, 1]] = False
    pairs = cKDTree(plan[is_top]).sparse_distance_matrix(tree, radius.max(initial=0), output_type="ndarray")
    top = np.flatnonzero(is_top)[pairs["i"]]
    in_crown = pairs["v"] < radius[top]
    is_top[top[in_crown & (pairs["j"] < top)]] = False
    is_broad = np.bincount(top[in_crown], minlength=len(canopy)) >= _LEAST_CROWN_M2
    return canopy[is_top & (is_broad | (canopy["kind"] == Label.VEGETATION))]


def _fall_risks(tops: np.ndarray, curves: Curves) -> list[Finding]:
    overreach = tops["height"] - curves.nearest(tops["xyz"] - np.outer(tops["height"], (0, 0, 1)), TALLEST_TREE_M)[0]
    tops, overreach = tops[overreach >= 0], overreach[overreach >= 0]
    tops["distance"], tops["sample"] = curves.nearest(tops["xyz"], 2 * TALLEST_TREE_M)
    return [replace(_finding(tops[[row]], curves), overreach_m=over) for row, over in enumerate(overreach.tolist())]


def _grouped(close: np.ndarray, curves: Curves) -> list[np.ndarray]:
    """The rows of each thing. What stands on ground that is itself too near is a finding of its own."""
    span_of = np.unique([span.name for span, _ in curves.owners], return_inverse=True)[1]
    groups = []
    for part in map(np.flatnonzero, (close["kind"] == Label.GROUND, close["kind"] != Label.GROUND)):
        for own in (part[rows] for rows in rows_of(chained(close["xyz"][part], _LINK_M))):
            spans = span_of[curves.owner[close["sample"][own]]]
            is_long = np.hypot(*np.ptp(close["xyz"][own, :2], axis=0)) > _LONGEST_FINDING_M
            groups += [own[spans == span] for span in np.unique(spans)] if is_long else [own]
    return groups


def _finding(returns: np.ndarray, curves: Curves) -> Finding:
    xyz, distance, sample, _, height = returns[returns["distance"].argmin()]
    span, conductor = curves.owners[curves.owner[sample]]
    return Finding(
        name="",
        kind=Label(int(np.bincount(returns["kind"]).argmax())).name.lower(),
        span=span,
        conductor=conductor,
        position=xyz,
        wire_position=curves.feet(xyz[None], sample[None])[0],
        distance_m=float(distance),
        height_m=float(height) if np.isfinite(height) else np.nan,
        xyz=returns["xyz"].copy(),
    )


def _ranked(findings: list[Finding], prefix: str) -> tuple[Finding, ...]:
    ranked = sorted(findings, key=lambda finding: (-np.nan_to_num(finding.overreach_m), finding.distance_m))
    return tuple(replace(finding, name=f"{prefix}{rank}") for rank, finding in enumerate(ranked, 1))
