"""The power lines of a survey. Positions are in the metres of its frame (`Cloud.xyz`)."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from uav_seg.lines.catenary import Wire

TALLEST_POLE_M = 20.0
LEAST_PYLON_M = 15.0  # what has arms and is lower is a pole, or may be a lamp
_BODY_SHARES = 0.15, 0.04  # of a tower's height: half its width at the ground, and at its top
STRING_SHARE = 0.14  # of a tower's height: its longest likely insulator string


@dataclass(frozen=True, eq=False)
class Outline:
    """The shape of a support, as far as its returns and its wires show it."""

    foot: np.ndarray  # (3,)
    heading: np.ndarray  # (2,) of the line, square to its arms
    xyz: np.ndarray  # (N, 3) on and in it; where it was not seen whole, guessed from its wires
    arms: np.ndarray  # (A, 3) their tips
    peaks: np.ndarray  # (2, 3) the leftmost and rightmost of its highest returns, both at the height of its top
    doubt_m: float  # how much taller than its returns it may be, given how few they are
    is_whole: bool  # its returns reach all its wires
    held: np.ndarray  # (W, 3) where measured wires meet it

    @property
    def top(self) -> float:
        """The greatest height that is likely."""
        return float(self.peaks[0, 2] + self.doubt_m)

    @property
    def height_m(self) -> float:
        return float(self.peaks[0, 2] - self.foot[2])

    @property
    def string_m(self) -> float:
        """The longest insulator string that is likely at its height."""
        return (STRING_SHARE if self.height_m > TALLEST_POLE_M else 0.09) * self.height_m

    @property
    def lowest_wire(self) -> float:
        return float(self.held[:, 2].min(initial=self.peaks[0, 2]))

    @property
    def wires_reach_m(self) -> float:
        return float(np.abs(self.offsets(self.held)[1]).max(initial=0.0))

    def half_width_m(self, z: np.ndarray) -> np.ndarray:
        """Of the widest tapered body that is likely at these heights. A pole has none."""
        shares = np.interp(z, (self.foot[2], self.peaks[0, 2]), _BODY_SHARES)
        return shares * self.height_m * (self.height_m > LEAST_PYLON_M)

    def offsets(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return offsets_from(self.foot[:2], self.heading, xyz)


@dataclass(frozen=True, eq=False)
class Tower:
    """A tower or a pole."""

    name: str  # T1, T2, ... in order along each line
    position: np.ndarray  # (3,) where its axis meets the ground
    height_m: float
    radius_m: float  # in plan, from `position` to its farthest return that is clear of crowns
    lean_deg: float  # of its axis from the vertical; NaN if its returns do not settle it
    lean_error_deg: float  # one standard error
    lean_bearing_deg: float  # clockwise from the y axis
    seen: bool  # or else only a kink in its wires shows it, and its height is theirs
    outline: Outline


@dataclass(frozen=True, eq=False)
class Conductor:
    """One measured wire of one span, or a bundle, at its centre. Shield wires and cables count too."""

    name: str  # W1, W2, ... within its span, from left to right
    wire: Wire  # runs from the span's start to its end, as far as its returns vouch for it
    residual_m: float  # root mean square distance of its returns, or of its bundle's centre, from the fit
    bundle_radius_m: float  # 0 for a single wire
    stations: np.ndarray  # of its returns, rising
    bow: tuple[float, float, float] = (0.0, 0.0, 0.0)  # a polynomial in the station: how far left the wind blew it

    @property
    def returns(self) -> int:
        return len(self.stations)

    @property
    def radius_m(self) -> float:
        """Round its curve, that holds all its strands. A sparse bundle shows only in the residual."""
        return self.bundle_radius_m + 2 * self.residual_m

    @property
    def length_m(self) -> float:
        """In plan."""
        return self.wire.last - self.wire.first

    @property
    def seen_share(self) -> float:
        """Of its length that lies between its first and last return."""
        return min(float(np.ptp(self.stations)) / self.length_m, 1.0)

    @cached_property
    def longest_gap_m(self) -> float:
        """Between its returns, that chance explains."""
        return max(2.0, 8 * float(np.median(np.diff(self.stations))))

    @cached_property
    def covered_m(self) -> float:
        """How much of it returned."""
        return float(np.minimum(np.diff(self.stations), self.longest_gap_m).sum())

    @cached_property
    def returns_per_m(self) -> float:
        """Where it returns at all."""
        return self.returns / max(self.covered_m, 1e-3)

    def at(self, stations: np.ndarray) -> np.ndarray:
        return self.wire.at(stations) + np.outer(np.polyval(self.bow, stations), (-self.wire.north, self.wire.east, 0))

    def curve(self, step_m: float) -> np.ndarray:
        """(K, 3) from end to end, at most `step_m` apart in plan."""
        return self.at(np.linspace(self.wire.first, self.wire.last, int(self.length_m / step_m) + 2))

    def doubt_m(self, stations: np.ndarray) -> np.ndarray:
        """Three standard errors of the fit at each station. It grows fast past the returns."""
        middle, scale = self.stations.mean(), max(self.stations.std(), 1e-3)
        known, asked = (np.vander((values - middle) / scale, 3) for values in (self.stations, stations))
        noise = max(self.residual_m + self.bundle_radius_m, 0.05)
        usual = np.diag([(noise / (max(self.wire.curvature, 1e-3) * scale**2 / 2)) ** 2, 1e-9, 0])  # bounds the sag
        return 3 * noise * np.sqrt(((asked @ np.linalg.inv(known.T @ known + usual)) * asked).sum(axis=1))

    @property
    def catenary_m(self) -> float:
        """Level tension over weight per metre; NaN if the part that was seen sags too little to tell."""
        seen_sag = self.wire.curvature * (self.seen_share * self.length_m) ** 2 / 8
        return 1 / self.wire.curvature if seen_sag > 0.15 else np.nan

    @property
    def blowout_m(self) -> float:
        """How far the wind held its middle to one side."""
        return abs(self.bow[0]) * self.length_m**2 / 4

    @property
    def sag_m(self) -> float:
        """The greatest drop below the straight line between its ends."""
        heights = self.curve(self.length_m / 200)[:, 2]
        return float((np.linspace(heights[0], heights[-1], len(heights)) - heights).max())


@dataclass(frozen=True, eq=False)
class Envelope:
    """The space in which an unseen wire may hang: an upright rectangle at each of K places along it."""

    xy: np.ndarray  # (K, 2)
    half_width_m: np.ndarray  # (K,)
    bottom: np.ndarray  # (K,)
    top: np.ndarray  # (K,)

    @property
    def length_m(self) -> float:
        return float(np.hypot(*(self.xy[-1] - self.xy[0])))

    @property
    def heading(self) -> np.ndarray:
        return (self.xy[-1] - self.xy[0]) / self.length_m

    def in_plan(self) -> np.ndarray:
        """(2K, 2) round it."""
        aside = np.outer(self.half_width_m, to_the_right(self.heading))
        return np.concatenate([self.xy + aside, (self.xy - aside)[::-1]])


@dataclass(frozen=True, eq=False)
class Sector:
    """Of a circle, in plan."""

    centre: np.ndarray  # (2,)
    radius_m: float
    heading: np.ndarray  # (2,)
    half_angle: float

    def holds(self, xy: np.ndarray) -> np.ndarray:
        along, right = offsets_from(self.centre, self.heading, xy)
        return (np.hypot(along, right) < self.radius_m) & (np.abs(np.arctan2(right, along)) <= self.half_angle)


@dataclass(frozen=True, eq=False)
class Span:
    name: str  # S1, S2, ... in order along each line
    towers: tuple[Tower | None, Tower | None]  # at its start and its end; None where none was seen
    ends: np.ndarray  # (2, 2) of its centre line in plan
    conductors: tuple[Conductor, ...]  # none if only its supports were seen
    implied: tuple[Envelope, ...] = ()  # a wire for each peak, arm or row of returns that no conductor explains
    doubt: tuple[Envelope, ...] = ()  # where else wires may be: fits run on, and what leaves no sign on a support
    ceiling: Envelope | None = None  # up to the tops of its supports, whatever was measured

    @property
    def length_m(self) -> float:
        return float(np.hypot(*(self.ends[1] - self.ends[0])))

    @property
    def heading(self) -> np.ndarray:
        return (self.ends[1] - self.ends[0]) / self.length_m

    @property
    def complete(self) -> bool:
        return None not in self.towers

    def offsets(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Level metres of (N, 3) points along the centre line from its start, and to the right of it."""
        return offsets_from(self.ends[0], self.heading, xyz)

    def places(self, along: np.ndarray, right: np.ndarray | float = 0.0) -> np.ndarray:
        """(N, 2): the inverse of `offsets`."""
        east, north = self.heading
        return self.ends[0] + np.column_stack([along * east + right * north, along * north - right * east])


@dataclass(frozen=True, eq=False)
class Lines:
    """A report asserts `towers` and `spans` only. A flight keeps clear of all the rest too."""

    towers: tuple[Tower, ...] = ()
    spans: tuple[Span, ...] = ()  # line by line, each in order along it; the longest line first
    untraced: tuple[np.ndarray, ...] = ()  # each (N, 3): a row of returns from wires that no conductor explains
    onward: tuple[Envelope, ...] = ()  # where a line may go on, past its last support or its last return
    possible: tuple[Envelope, ...] = ()  # along untraced rows, by doubtful supports, and past the survey's edge
    doubtful_wires: tuple[Wire, ...] = ()  # fits that are too short, thick, straight or crowded to assert
    doubtful_supports: tuple[Outline, ...] = ()
    strays: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # lone returns over or beside a line
    cut: tuple[Sector, ...] = ()  # in these, wires may hang just past the survey's edge

    @property
    def conductors(self) -> list[Conductor]:
        return [conductor for span in self.spans for conductor in span.conductors]

    @property
    def implied(self) -> list[Envelope]:
        """The implied wires that a report names."""
        return [*(envelope for span in self.spans for envelope in span.implied), *self.onward]


def offsets_from(origin: np.ndarray, heading: np.ndarray, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Level metres of (N, 2 or 3) points along a heading from an origin, and to the right of it."""
    (east, north), (x, y) = heading, (xyz[:, :2] - origin).T
    return x * east + y * north, x * north - y * east


def to_the_right(heading: np.ndarray) -> np.ndarray:
    return np.array([heading[1], -heading[0]])


def longest_span_m(height_m: float) -> float:
    """Between supports of this height."""
    return min(24.0 * height_m, 1200.0)
