"""Towers and poles: where they stand, how tall they are and how they lean."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.inspection.groups import near, rows_of, touching
from uav_seg.inspection.lines import Tower
from uav_seg.mapping.wires import Wire

TALLEST_POLE_M = 20.0
_LINK_M = 2.5
_PYLON_RETURNS = 60
_LEAST_RETURNS, _LEAST_HEIGHT_M = 2, 4.0
_LEAST_RISE_M = 0.3  # a level row of returns is a piece of wire
_POLE_RETURNS = 6  # fewer may be the trunk or the tip of a bare tree
_HOLDS_M = 3.0  # a wire that passes this near a structure may hang from it
_HEAD_M = 2.5
_POLE_RADIUS_M = 0.5
_KINK_LINK_M = 10.0
_EXPLAINS_M = 14.0  # a kink this near a structure is at one of its insulators
_SLICES, _LEAST_SLICES, _SLICE_RETURNS = 16, 5, 3
_LEAST_SCATTER_M = 0.03
_MOST_LEAN_ERROR_DEG = 1.0


@dataclass(frozen=True, eq=False)
class Structure:
    """Returns labelled as one tower. It is a tower only if wires turn out to hang from it."""

    xyz: np.ndarray  # (N, 3)
    centre: np.ndarray  # (2,)
    ground: float
    seen: bool  # or else `xyz` are the kinks in its wires
    bare: np.ndarray  # (B, 3) its returns that are clear of crowns; the rest may be twigs

    @property
    def is_pylon(self) -> bool:
        return len(self.bare) >= _PYLON_RETURNS and self.xyz[:, 2].max() - self.ground > TALLEST_POLE_M

    @property
    def may_be_false(self) -> bool:
        """In a valley, wires can run straight past a true support, so a plain pole or a tall tower is never doubted."""
        is_slim = np.median(np.hypot(*(self.xyz[:, :2] - self.centre).T)) < _POLE_RADIUS_M
        is_tall = self.xyz[:, 2].max() - self.ground > TALLEST_POLE_M
        is_plain = len(self.bare) >= _POLE_RETURNS and np.ptp(self.bare[:, 2]) > _LEAST_HEIGHT_M / 2
        return not (self.seen and is_plain and (is_slim or is_tall))


class Structures:
    def __init__(self, structures: list[Structure]) -> None:
        self.all = structures
        # A pole's head is often labelled as the wires that it holds, so each structure is taken to be a little taller.
        reaches = [np.vstack([s.xyz, [*s.centre, s.xyz[:, 2].max() + _HEAD_M]]) for s in structures]
        self._tree = cKDTree(np.concatenate([np.empty((0, 3)), *reaches]))
        self._owner = np.repeat(np.arange(len(structures)), [len(reach) for reach in reaches])

    @staticmethod
    def among(xyz: np.ndarray, heights: np.ndarray, is_bare: np.ndarray) -> "Structures":
        """From returns labelled tower. `heights` are over the ground, and infinite where none was seen."""
        groups = [rows for rows in rows_of(touching(xyz * (1, 1, 0), _LINK_M)) if len(rows) >= _LEAST_RETURNS]
        groups = [r for r in groups if heights[r].max() > _LEAST_HEIGHT_M and np.ptp(xyz[r, 2]) > _LEAST_RISE_M]
        found = [_structure(xyz[rows], heights[rows], True, xyz[rows[is_bare[rows]]]) for rows in groups]
        # Beside a true support, wires have a kink whatever else stands there, so they could not expose a tree top.
        centres, in_crown = (
            np.reshape([s.centre for s in found], (-1, 2)),
            np.array([not len(s.bare) for s in found], bool),
        )
        beside = near(centres, centres[~in_crown], _KINK_LINK_M)
        return Structures([found[number] for number in np.flatnonzero(~(in_crown & beside))])

    def with_inferred(self, kinks: np.ndarray, heights: np.ndarray) -> "Structures":
        """These, and a support wherever wires have kinks that none of these explains."""
        distance, row = self._tree.query(kinks, distance_upper_bound=_EXPLAINS_M)
        new, structures = np.isinf(distance), list(self.all)
        for number, z in zip(self._owner[row[~new]], kinks[~new, 2], strict=True):
            if z > (old := structures[number]).xyz[:, 2].max():
                structures[number] = replace(old, xyz=np.vstack([old.xyz, [*old.centre, z]]))
        groups = [np.flatnonzero(new)[rows] for rows in rows_of(touching(kinks[new] * (1, 1, 0), _KINK_LINK_M))]
        return Structures(structures + [_structure(kinks[rows], heights[rows], False, kinks[rows]) for rows in groups])

    def along(self, wire: Wire, xyz: np.ndarray) -> list[tuple[float, int]]:
        """The station and number of each structure that is near one of these points of the wire, in order."""
        distance, row = self._tree.query(xyz, distance_upper_bound=_HOLDS_M)
        met = np.unique(self._owner[row[np.isfinite(distance)]]).tolist()
        return sorted((float(wire.stations(self.all[number].centre[None])[0]), number) for number in met)

    def between(self, wire: Wire, first: float, last: float) -> list[tuple[float, int]]:
        """The same for the wire's curve between two stations."""
        return self.along(wire, wire.at(np.arange(first, last, 1.0)))


def measure(structure: Structure, name: str, heading: np.ndarray, highest_wire: float) -> Tower:
    """`heading` is the line's direction there."""
    axes = np.array([heading, (-heading[1], heading[0])])
    z, plan = structure.xyz[:, 2] - structure.ground, (structure.xyz[:, :2] - structure.centre) @ axes.T
    offset, slope, errors = np.transpose([_axis(z, across) for across in plan.T])
    foot, lean, error = structure.centre + offset @ axes, slope @ axes, np.hypot(*errors)
    if not np.degrees(error) < _MOST_LEAN_ERROR_DEG:
        foot, lean, error = structure.centre, np.full(2, np.nan), np.nan
    return Tower(
        name=name,
        position=np.append(foot, structure.ground),
        height_m=float(max(structure.xyz[:, 2].max(), highest_wire) - structure.ground),
        radius_m=float(np.hypot(*(structure.bare[:, :2] - foot).T).max(initial=0.0)),
        lean_deg=float(np.degrees(np.arctan(np.hypot(*lean)))),
        lean_error_deg=float(np.degrees(error)),
        lean_bearing_deg=float(np.degrees(np.arctan2(*lean)) % 360),
        seen=structure.seen,
    )


def _structure(xyz: np.ndarray, heights: np.ndarray, seen: bool, bare: np.ndarray) -> Structure:
    known = np.isfinite(heights)
    ground = np.median(xyz[known, 2] - heights[known]) if known.any() else xyz[:, 2].min()
    return Structure(xyz, np.median(xyz[:, :2], axis=0), float(ground), seen, bare)


def _axis(z: np.ndarray, across: np.ndarray) -> tuple[float, float, float]:
    """In one side view, the line through the middles of level slices: its place at z = 0, slope and slope's error.

    A middle is midway between the outermost returns, since their mean leans to the face that the scanner saw best.
    """
    slices = [rows for rows in rows_of((z / z.max() * _SLICES).clip(0).astype(int)) if len(rows) >= _SLICE_RETURNS]
    if len(slices) < _LEAST_SLICES:
        return np.nan, np.nan, np.nan
    height, low, high = np.transpose([(z[rows].mean(), across[rows].min(), across[rows].max()) for rows in slices])
    # The body narrows steadily. Wider slices hold arms, which may be lopsided; narrower ones lack a face.
    body = np.polyval(_median_line(height, high - low), height)
    whole = np.abs(high - low - body) < 0.3 * np.abs(body) + 0.3
    if whole.sum() < _LEAST_SLICES:
        return np.nan, np.nan, np.nan
    height, middle = height[whole], (low + high)[whole] / 2
    slope, offset = _median_line(height, middle)
    scatter = max(1.48 * np.median(np.abs(middle - offset - slope * height)), _LEAST_SCATTER_M)
    chance = 2 * scatter / np.linalg.norm(height - height.mean())  # medians are less sure than means
    # Where a face is half seen, the means part from the middles, and the middles are off too.
    bias = (_median_line(height, np.array([across[rows].mean() for rows in slices])[whole])[0] - slope) / 2
    return offset, slope, float(np.hypot(chance, bias))


def _median_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Siegel's slope and offset, by repeated medians. SciPy has it too, but `scipy.stats` takes 0.5 s to import."""
    others = ~np.eye(len(x), dtype=bool)
    slopes = np.subtract.outer(y, y)[others] / np.subtract.outer(x, x)[others]
    slope = float(np.median(np.median(slopes.reshape(len(x), -1), axis=1)))
    return slope, float(np.median(y - slope * x))
