"""Which returns near a line are things that threaten it.

Labels are least sure just where it matters, so they only vote. Whatever is not on a wire or a tower counts, as long as
it belongs to something solid: a tree top labelled wire is a tree, and an insulator labelled tree is not.
"""

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.inspection.curves import Curves
from uav_seg.lines.groups import touching
from uav_seg.lines.model import TALLEST_POLE_M, Tower
from uav_seg.lines.patch import Patch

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
    solid, hardware, by_fittings = _beside_towers(xyz, labels, heights, towers)
    on_wire = distance < curves.blur_m[sample]
    free = ~on_wire & ~hardware
    thing = touching(xyz[free], max(_CELL_M, _CELL_SPACINGS * patch.spacing_m))

    def total(values: np.ndarray) -> np.ndarray:
        """For each return, the sum over its thing."""
        sums = np.zeros(len(rows))
        sums[free] = np.bincount(thing, values[free])[thing]
        return sums

    size, solids, rooted = total(free), total(solid), total(heights < _ROOTED_M) > 0
    # A tree or a lamp post may be labelled tower from top to toe; a row of wire labels is a wire that has no fit.
    counts = (size >= _LEAST_RETURNS) & (solids + total(labels == Label.TOWER) >= _LEAST_SOLID_SHARE * size)
    counts &= rooted | (total(~by_fittings) > 0) | (solids * patch.spacing_m**2 > _CROWN_M2)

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
    kinds[mislabelled] = np.append(kinds[sure], Label.OTHER)[nearest]
    return kinds


def _beside_towers(
    xyz: np.ndarray, labels: np.ndarray, heights: np.ndarray, towers: list[Tower]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which returns have the label of something solid, which are part of a tower, and which are by its fittings."""
    solid = ~np.isin(labels, HANGING)
    outside = np.full(len(xyz), np.inf)  # of the nearest tower's outline
    of_pole, by_fittings = np.zeros((2, len(xyz)), bool)
    for tower in towers:
        from_axis = np.hypot(xyz[:, 0] - tower.position[0], xyz[:, 1] - tower.position[1])
        past = from_axis - tower.radius_m
        outside = np.minimum(outside, past)
        by_fittings |= past < min(_FITTINGS_M, _FITTINGS_SHARE * tower.height_m)
        if tower.radius_m < _POLE_M and tower.height_m < TALLEST_POLE_M:
            of_pole |= from_axis < _SHAFT_M
        if not tower.seen:  # its steel has no class, and its arms may reach past its wires
            solid &= (labels > Label.OTHER) | (past > _ARM_SHARE * tower.height_m)
    hardware = ~solid & (outside < np.where(labels == Label.TOWER, _STEEL_M, _FITTINGS_M))
    return solid, hardware | of_pole & (heights > _ROOTED_M), by_fittings


def _enclosed(places: np.ndarray, reach_m: np.ndarray, crowns: cKDTree) -> np.ndarray:
    """Which places have returns of a crown within reach on more than one side."""
    distance, nearest = crowns.query(places, _AROUND, distance_upper_bound=reach_m.max(initial=0.0))
    place, rank = np.nonzero(distance < reach_m[:, None])
    ways = np.zeros((*distance.shape, 3))
    ways[place, rank] = (crowns.data[nearest[place, rank]] - places[place]) / distance[place, rank, None]
    count = np.bincount(place, minlength=len(places))
    return (count >= _AROUND / 2) & (np.linalg.norm(ways.sum(axis=1), axis=1) < _ONE_SIDED * count)
