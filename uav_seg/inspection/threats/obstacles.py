"""Which returns near a line are things that threaten it.

Labels are least sure just where it matters, so they only vote. Whatever is not on a wire or a tower counts, as long as
it belongs to something solid: a tree top labelled wire is a tree, and an insulator labelled tree is not.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.inspection.threats.wire_distances import Curves
from uav_seg.lines.groups import touching, tree_of
from uav_seg.lines.model import TALLEST_POLE_M, Tower
from uav_seg.lines.patch import Patch

_SQUEEZE = 0.5  # of heights, where returns are linked
_TIP_M = 1.8
_LEAST_CROWN_RETURNS, _CROWN_SPREAD_M, _SLENDER = 8, 0.25, 4.0
_CELL_M, _CELL_SPACINGS = 0.8, 1.5  # returns in touching cells of the larger of these are one thing
_STEEL_M = 1.0  # round a tower's outline
_FITTINGS_M = 8.0  # strings and jumpers reach this far past a tower's outline
_FITTINGS_SHARE = 0.3  # of its height, if that is less, as on a pole
_ARM_SHARE = 0.12  # of a tower's height
_POLE_M = 1.5  # the radius of a pole's head
_SHAFT_M = 0.4  # this near a pole's axis, a return is the pole, whatever its label
_LEAST_RETURNS = 4
_LEAST_SOLID_SHARE = 0.25
_ROOTED_M = 3.0  # a thing that comes this near the ground stands on it
_CROWN_M2 = 1.5  # by a tower, something afloat is a crown only if it returns as much as this area of ground
_TWIG_M = 2.5  # a lone return this near a crown is a twig, and not dust or a bird
_TOUCH_M = 0.5
_AROUND, _ONE_SIDED = 8, 0.6  # the mean of the directions to so many returns is longer if they are all on one side


def obstacle_kinds(
    patch: Patch, rows: np.ndarray, distance: np.ndarray, sample: np.ndarray, curves: Curves, towers: list[Tower]
) -> np.ndarray:
    """For each of `rows`: GROUND, VEGETATION, BUILDING or OTHER, or UNLABELLED if it is of the line, or noise.

    `distance` and `sample` are what `curves.nearest` gives for them.
    """
    xyz, labels, heights = patch.xyz[rows], patch.labels[rows], patch.heights[rows]
    solid, on_wire = ~np.isin(labels, HANGING), distance < curves.blur_m[sample]
    in_body, in_head, by_tower, by_fittings = _zones(xyz, labels, heights, towers)
    solid &= ~in_body
    # A spire's top returns are far apart, so things are linked further upward than sideways.
    free = ~on_wire & (solid | ~in_body & ((labels != Label.WIRE) | (distance > curves.blur_m[sample] + _TOUCH_M / 2)))
    thing = np.zeros(len(rows), int)
    thing[free] = 1 + touching(xyz[free] * (1, 1, _SQUEEZE), max(_CELL_M, _CELL_SPACINGS * patch.spacing_m))

    def total(values: np.ndarray) -> np.ndarray:
        """For each return, the sum over its thing."""
        return np.bincount(thing, values * free)[thing]

    size, solids, rooted = total(free), total(solid), total(heights < _ROOTED_M) > 0
    is_crown = _is_crown(xyz - xyz[:1], size, total) & (total(in_head & ~solid) == 0)
    hardware = ~solid & (in_body | by_tower & ~is_crown)
    # A lamp post may be labelled tower from top to toe; a row of wire labels is a wire that has no fit.
    labelled = solids + total((labels == Label.TOWER) & ~hardware)
    counts = (total(~hardware) >= _LEAST_RETURNS) & (labelled >= _LEAST_SOLID_SHARE * total(~hardware))
    counts &= rooted | (total(~by_fittings) > 0) | (solids * patch.spacing_m**2 > _CROWN_M2)
    counts = (counts | is_crown) & ~hardware
    # A tip may stand clear of its crown, under any label.
    for _ in range(2):
        tips = np.flatnonzero(free & ~counts & (size < _LEAST_CROWN_RETURNS) & ~in_body & ~in_head)
        squeeze, standing = (1, 1, _SQUEEZE), np.flatnonzero(counts & (is_crown | solid) & (heights > _ROOTED_M))
        under = tree_of(xyz[standing] * squeeze).query(xyz[tips] * squeeze, distance_upper_bound=_TIP_M)[1]
        is_tip = np.append(xyz[standing, 2], np.inf)[under] < xyz[tips, 2]
        counts[tips[is_tip]] = is_crown[tips[is_tip]] = True

    sure = np.flatnonzero(counts & solid)
    crowns = cKDTree(xyz[sure], balanced_tree=False, compact_nodes=False)
    lone = np.flatnonzero(free & (size < _LEAST_RETURNS) & solid)
    counts[lone] = np.isfinite(crowns.query(xyz[lone], [2], distance_upper_bound=_TWIG_M)[0][:, 0])
    # A wire is often labelled as the crown that it passes. So a return on it counts only if the crown closes round
    # the wire, or else touches this return and it is further out than the wire's own mostly are.
    on = np.flatnonzero(on_wire & ~hardware)
    touches = np.isfinite(crowns.query(xyz[on], 2, distance_upper_bound=_TOUCH_M)[0]).sum(axis=1) >= 2 - solid[on]
    counts[on] = touches & (distance[on] > curves.core_m[sample[on]])
    counts[on] |= _enclosed(curves.feet(xyz[on], sample[on]), curves.blur_m[sample[on]] + _TOUCH_M, crowns)

    kinds = np.where(counts & solid, np.maximum(labels, Label.OTHER), Label.UNLABELLED).astype(np.uint8)
    mislabelled = np.flatnonzero(counts & ~solid)
    nearest = crowns.query(xyz[mislabelled], distance_upper_bound=2 * _TWIG_M)[1]
    unknown = np.where(is_crown[mislabelled], Label.VEGETATION, Label.OTHER)
    kinds[mislabelled] = np.where(nearest < len(sure), np.append(kinds[sure], 0)[nearest], unknown)
    return kinds


def _is_crown(xyz: np.ndarray, size: np.ndarray, total: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Whether each return's thing spreads out every way, as no wire, stay or jumper does."""
    x, y, z = (values - total(values) / np.maximum(size, 1) for values in xyz.T)
    xx, xy, yy, zz = (total(product) / np.maximum(size, 1) for product in (x * x, x * y, y * y, z * z))
    middle, half_difference = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    is_round = middle - half_difference > np.maximum(_CROWN_SPREAD_M**2, (middle + half_difference) / _SLENDER**2)
    return (size >= _LEAST_CROWN_RETURNS) & is_round & (zz > _CROWN_SPREAD_M**2)


def _zones(xyz: np.ndarray, labels: np.ndarray, heights: np.ndarray, towers: list[Tower]) -> np.ndarray:
    """Which returns are a tower's body, among its arms, near enough to be of it by label, and by its fittings."""
    zones = np.zeros((4, len(xyz)), bool)
    for tower in towers:
        outline, past = tower.outline, np.hypot(*(xyz[:, :2] - tower.position[:2]).T) - tower.radius_m
        rows = np.flatnonzero(past < _FITTINGS_M + _ARM_SHARE * tower.height_m)
        along, right = np.abs(outline.offsets(xyz[rows]))
        body, past = outline.half_width_m(xyz[rows, 2]), past[rows]
        # An arm is there even if its wire was not measured.
        lowest, tips = outline.arms[:, 2].min(initial=outline.lowest_wire), np.abs(outline.offsets(outline.arms)[1])
        in_head = (along < body + _STEEL_M) & (xyz[rows, 2] > lowest - _TOUCH_M)
        in_head &= right < (tips + _STEEL_M).max(initial=outline.wires_reach_m + _ARM_SHARE * tower.height_m)
        # An unseen tower's steel has no class.
        zones[0, rows] |= (not tower.seen) & (past < _ARM_SHARE * tower.height_m) & (labels[rows] <= Label.OTHER)
        zones[0, rows] |= (np.maximum(along, right) < body) & np.isin(labels[rows], HANGING)
        zones[1, rows] |= in_head
        zones[2, rows] |= past < np.where(labels[rows] == Label.TOWER, _STEEL_M, _FITTINGS_M)
        zones[3, rows] |= past < min(_FITTINGS_M, _FITTINGS_SHARE * tower.height_m)
        if tower.radius_m < _POLE_M and tower.height_m < TALLEST_POLE_M:
            shaft_m = np.where(labels[rows] == Label.TOWER, _STEEL_M, _SHAFT_M)
            zones[0, rows] |= (np.hypot(along, right) < shaft_m) & (heights[rows] > _ROOTED_M)
    return zones


def _enclosed(places: np.ndarray, reach_m: np.ndarray, crowns: cKDTree) -> np.ndarray:
    """Which places have returns of a crown within reach on more than one side."""
    distance, nearest = crowns.query(places, _AROUND, distance_upper_bound=reach_m.max(initial=0.0))
    place, rank = np.nonzero(distance < reach_m[:, None])
    ways = np.zeros((*distance.shape, 3))
    ways[place, rank] = (crowns.data[nearest[place, rank]] - places[place]) / distance[place, rank, None]
    count = np.bincount(place, minlength=len(places))
    return (count >= _AROUND / 2) & (np.linalg.norm(ways.sum(axis=1), axis=1) < _ONE_SIDED * count)
