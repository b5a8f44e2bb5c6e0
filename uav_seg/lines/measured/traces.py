"""Returns from wires, and the catenaries through them as far as they were seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.lines.catenary import Wire, fit_wire
from uav_seg.lines.groups import members
from uav_seg.lines.measured.hits import Hits

Fit = tuple[Wire, np.ndarray]  # with its (N, 3) returns

POOL_M = 1.15  # strands of one bundle are nearer than this, and two conductors on a tower further apart
LEAST_HITS = 4
LEAST_LENGTH_M = 5.0
_LINE_WIDTH_M = 25.0
_PARALLEL = np.cos(np.radians(8.0))


@dataclass(frozen=True, eq=False)
class Trace:
    """A catenary as far as it was seen."""

    wire: Wire
    rows: np.ndarray  # of its hits

    @staticmethod
    def through(hits: Hits, rows: np.ndarray) -> "Trace":
        return Trace(fit_wire(hits.xyz, rows), rows)

    @property
    def length_m(self) -> float:
        return self.wire.last - self.wire.first

    @property
    def heading(self) -> np.ndarray:
        return np.array([self.wire.east, self.wire.north])

    @cached_property
    def outline(self) -> np.ndarray:
        """(5, 3): its ends, its middle and the points between."""
        return self.wire.at(np.linspace(self.wire.first, self.wire.last, 5))

    def pieces(self, hits: Hits, cuts: list[float]) -> list["Trace"]:
        """The parts between these stations, which are in order, that are long enough to fit."""
        stations = self.wire.stations(hits.xyz[self.rows])
        return [
            Trace.through(hits, self.rows[own]) if cuts else self
            for own in members(np.searchsorted(cuts, stations), len(cuts) + 1)
            if len(own) >= LEAST_HITS and np.ptp(stations[own]) >= LEAST_LENGTH_M
        ]

    def gap_to(self, other: "Trace") -> float:
        """Along this one; negative where they overlap."""
        stations = self.wire.stations(other.outline)
        return float(max(stations.min() - self.wire.last, self.wire.first - stations.max()))


def fitted(xyz: np.ndarray) -> Fit:
    return fit_wire(np.array(xyz), np.arange(len(xyz))), xyz


def shifted(wire: Wire, offset: np.ndarray) -> Wire:
    """`offset` is to its left, and up."""
    left, up = offset.tolist()
    return wire._replace(x=wire.x - left * wire.north, y=wire.y + left * wire.east, z=wire.z + up)


def offsets(wire: Wire, xyz: np.ndarray) -> np.ndarray:
    """(N, 2): how far each point is to the left of the wire's curve, and over it, square to the curve."""
    stations = wire.stations(xyz)
    x, y, z = (xyz - wire.at(stations)).T
    steepness = np.cosh(np.arcsinh(wire.slope) + wire.curvature * stations)
    return np.column_stack([y * wire.east - x * wire.north, z / steepness])


def misses(wire: Wire, xyz: np.ndarray) -> np.ndarray:
    """(N,): how far each point is from the wire's curve, which runs on past its ends."""
    return np.hypot(*offsets(wire, xyz).T)


def rows_along(wire: Wire, radius_m: float, hits: Hits) -> np.ndarray:
    """The hits within a radius of the wire, between its ends."""
    curve = cKDTree(wire.at(np.arange(wire.first, wire.last, 1.0)))
    rows = np.unique(curve.sparse_distance_matrix(hits.tree, radius_m + 1.0, output_type="ndarray")["j"])
    stations = wire.stations(hits.xyz[rows])
    return rows[(misses(wire, hits.xyz[rows]) < radius_m) & (stations > wire.first) & (stations < wire.last)]


def neighbours(traces: list[Trace], reach_m: float = _LINE_WIDTH_M) -> list[list[Trace]]:
    """For each trace, the parallel ones that come about that near it, the longest first."""
    step = _LINE_WIDTH_M / 2
    curves = [trace.wire.at(np.arange(trace.wire.first, trace.wire.last + step, step))[:, :2] for trace in traces]
    owner = np.repeat(np.arange(len(traces)), [len(curve) for curve in curves])
    tree, found = cKDTree(np.concatenate([np.empty((0, 2)), *curves])), []
    for trace in traces:
        rows = tree.query_ball_point(trace.outline[2, :2], trace.length_m / 2 + reach_m)
        others = [traces[number] for number in np.unique(owner[rows])]
        others = [other for other in others if other is not trace and abs(trace.heading @ other.heading) > _PARALLEL]
        found.append(sorted(others, key=lambda other: -other.length_m))
    return found
