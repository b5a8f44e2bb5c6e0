"""Groups of returns that may be supports, and what their shape alone says of that."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.lines.catenary import Wire
from uav_seg.lines.groups import near, rows_of, touching, tree_of
from uav_seg.lines.land import Land
from uav_seg.lines.model import LEAST_PYLON_M, STRING_SHARE, offsets_from

_LINK_M = 2.5
_MEMBER_M = 1.0
_LEAST_RETURNS, _LEAST_HEIGHT_M = 2, 4.0
_LEAST_RISE_M = 0.3  # a level row of returns is a piece of wire
_POLE_RETURNS = 6  # fewer may be the trunk or the tip of a bare tree
_HOLDS_M = 3.0  # a wire that passes this near a structure may hang from it
_HEAD_M = 2.5
_POLE_RADIUS_M = 0.5
_KINK_LINK_M = 10.0
_EXPLAINS_M = 14.0  # a kink this near a structure is at one of its insulators
_REACH_SHARE = 0.3  # of a tower's height: what is nearer to its axis is an arm or a leg of it
_HEAD_SHARE = 0.5  # of its height, from the top: where its arms are
_LEAST_ARM_SHARE, _MOST_ARM_SHARE = 0.05, 0.65
_LEAST_FLATNESS = 1.8  # in plan, of the outermost returns of a head: a crown is round
_ARM_M, _ARM_GAPS = 2.0, 10.0  # loose returns from wires this near a structure are the ends of its arms


@dataclass(frozen=True, eq=False)
class Structure:
    """Returns labelled as one tower."""

    xyz: np.ndarray  # (N, 3)
    centre: np.ndarray  # (2,)
    ground: float
    seen: bool  # or else `xyz` are the kinks in its wires
    bare: np.ndarray  # (B, 3) its returns that are clear of crowns; the rest may be twigs
    is_cut: bool = False  # the survey ends so near that a part of it may be outside

    @cached_property
    def top(self) -> float:
        return float(self.xyz[:, 2].max())

    @property
    def height_m(self) -> float:
        return self.top - self.ground

    @property
    def radius_m(self) -> float:
        return min(float(np.hypot(*(self.xyz[:, :2] - self.centre).T).max()), _REACH_SHARE * self.height_m)

    @cached_property
    def is_plain(self) -> bool:
        """Seen, upright, and with a head that is clear of crowns."""
        in_head = np.count_nonzero(self.xyz[:, 2] > self.top - _HEAD_SHARE * self.height_m)
        is_upright = len(self.bare) >= _POLE_RETURNS and np.ptp(self.bare[:, 2]) > _LEAST_HEIGHT_M / 2
        return bool(self.seen and is_upright and 2 * len(self._head) > in_head)

    @cached_property
    def is_slim(self) -> bool:
        return bool(np.median(np.hypot(*(self.xyz[:, :2] - self.centre).T)) < _POLE_RADIUS_M)

    @cached_property
    def heading(self) -> np.ndarray | None:
        """(2,) square to its arms, if it plainly has them on both sides. A tree has none, and a crane has one."""
        if not self.is_plain or len(self._head) < _POLE_RETURNS:
            return None
        body = self.xyz[self.xyz[:, 2] <= self.top - _HEAD_SHARE * self.height_m, :2]
        plan = self._head[:, :2] - (
            np.quantile(body, (0.1, 0.9), axis=0).mean(axis=0) if len(body) >= _POLE_RETURNS else self.centre
        )
        outer = plan[np.argsort(-np.hypot(*plan.T))[: max(len(plan) // 4, _POLE_RETURNS)]]
        spreads, ways = np.linalg.eigh(np.cov(outer.T))
        right = plan @ ways[:, 1]
        reaches = np.array([-right.min(), right.max()]) / self.height_m
        is_flat = spreads[1] > spreads[0] * max(_LEAST_FLATNESS, 1 + 5 / np.sqrt(len(outer))) ** 2
        is_even = _LEAST_ARM_SHARE < reaches.min() > reaches.max() / 3 and reaches.max() < _MOST_ARM_SHARE
        is_over_it = abs(outer.mean(axis=0) @ ways[:, 0]) < reaches.max() * self.height_m / 2
        return ways[:, 0] if is_flat and is_even and is_over_it else None

    @cached_property
    def _head(self) -> np.ndarray:
        return self.bare[self.bare[:, 2] > self.top - _HEAD_SHARE * self.height_m]

    @cached_property
    def is_sure(self) -> bool:
        """A support by its shape alone: it has arms, and its returns are close enough to show steel, not noise."""
        return self.heading is not None and bool(near(self.bare, self.bare, _MEMBER_M, 2).mean() > 0.5)

    @property
    def is_pylon(self) -> bool:
        return self.height_m > LEAST_PYLON_M and self.heading is not None

    @cached_property
    def reach(self) -> np.ndarray:
        """(R, 3): where it may hold a wire. A pole's head often passes for wire, and insulators may not return."""
        drops = np.outer((0.5, 1) if self.is_pylon else (), (0, 0, STRING_SHARE * self.height_m))
        return np.vstack([self.xyz, [*self.centre, self.top + _HEAD_M], *(self._head - drop for drop in drops)])

    def in_fittings(self, xyz: np.ndarray) -> np.ndarray:
        """Which points are between the ends of a pylon's insulators, where wires turn into jumpers."""
        assert self.heading is not None
        own, asked = (np.abs(offsets_from(self.centre, self.heading, points)) for points in (self._head, xyz))
        reach = np.minimum(own.max(axis=1), _REACH_SHARE * self.height_m) + np.array([0.5, _HOLDS_M])
        return (reach[:, None] > asked).all(axis=0)

    def may_be_false(self, highest_wire: float) -> bool:
        """In a valley, wires can run straight past a true support. But it has arms, or is a pole that reaches them."""
        return not (self.is_plain and (self.heading is not None or self.is_slim) and self.top > highest_wire - 0.5)

    def with_arms_among(self, loose: cKDTree) -> "Structure":
        """Where no wires were seen, the arms are often labelled as the wires that they should hold."""
        arms = loose.data[loose.query_ball_point([*self.centre, self.top], self.height_m)]
        arms = arms[
            near(
                arms,
                self.xyz,
                np.clip(_ARM_GAPS * self.height_m / len(self.xyz), _ARM_M, max(_ARM_M, self.height_m / 4)),
            )
        ]
        return replace(self, xyz=np.vstack([self.xyz, arms]), bare=np.vstack([self.bare, arms]))


class Structures:
    def __init__(self, structures: list[Structure]) -> None:
        self.all = structures
        reaches = [structure.reach for structure in structures]
        self._tree = tree_of(np.concatenate([np.empty((0, 3)), *reaches]))
        self._owner = np.repeat(np.arange(len(structures)), [len(reach) for reach in reaches])
        self.centres = tree_of(np.reshape([structure.centre for structure in structures], (-1, 2)))

    @staticmethod
    def among(steel: np.ndarray, land: Land) -> "Structures":
        """From STEEL records."""
        parts = _with_their_parts([steel[rows] for rows in rows_of(touching(steel["xyz"] * (1, 1, 0), _LINK_M))])
        found = [
            _structure(own["xyz"], own["height"], True, own["xyz"][own["is_bare"]])
            for own in parts
            if len(own) >= _LEAST_RETURNS
            and own["height"].max() > _LEAST_HEIGHT_M
            and np.ptp(own["xyz"][:, 2]) > _LEAST_RISE_M
        ]
        # Beside a true support, wires have a kink whatever else stands there, so they could not expose a tree top.
        centres = np.reshape([s.centre for s in found], (-1, 2))
        in_crown = np.array([not len(s.bare) for s in found], bool)
        is_tree, plan = in_crown & near(centres, centres[~in_crown], _KINK_LINK_M), tree_of(centres)
        for pylon in (s for s in found if s.is_pylon):
            rows = plan.query_ball_point(pylon.centre, _REACH_SHARE * pylon.height_m)
            is_tree[[n for n in rows if not found[n].is_plain]] = True
        kept = [found[number] for number in np.flatnonzero(~is_tree)]
        return Structures([replace(s, is_cut=land.ends_near(s.centre, s.radius_m)) for s in kept])

    def with_inferred(self, kinks: np.ndarray, heights: np.ndarray) -> "Structures":
        """These, and a support wherever wires have kinks that none of these explains."""
        distance, row = self._tree.query(kinks, distance_upper_bound=_EXPLAINS_M)
        new, structures = np.isinf(distance), list(self.all)
        for number, z in zip(self._owner[row[~new]], kinks[~new, 2], strict=True):
            if z > (old := structures[number]).top:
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


def _with_their_parts(groups: list[np.ndarray]) -> list[np.ndarray]:
    """A tower that is sparse or half seen falls apart. Each bare part joins the tallest group that reaches it."""
    centres = np.reshape([np.median(own["xyz"][:, :2], axis=0) for own in groups], (-1, 2))
    heights = np.array(
        [own["height"].max() if np.isfinite(own["height"]).all() else np.ptp(own["xyz"][:, 2]) for own in groups]
    )
    free, tree, whole = np.array([own["is_bare"].mean() > 0.5 for own in groups], bool), tree_of(centres), []
    taken = np.zeros(len(groups), bool)
    for host in np.argsort(-heights * (1 - 0.5 / np.array([len(own) for own in groups])), kind="stable"):
        if not taken[host]:
            within = tree.query_ball_point(centres[host], _REACH_SHARE * heights[host]) if free[host] else []
            parts = [host, *(part for part in within if free[part] and not taken[part] and part != host)]
            taken[parts] = True
            whole.append(np.concatenate([groups[part] for part in parts]))
    return whole


def _structure(xyz: np.ndarray, heights: np.ndarray, seen: bool, bare: np.ndarray) -> Structure:
    known = np.isfinite(heights)
    ground = np.median(xyz[known, 2] - heights[known]) if known.mean() > 0.5 else xyz[:, 2].min()
    return Structure(xyz, np.median(xyz[:, :2], axis=0), float(ground), seen, bare)
