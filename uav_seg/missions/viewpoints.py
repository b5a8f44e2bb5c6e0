"""The photographs that a line needs, and the nearest clear place to take each from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from uav_seg.lines.model import Lines, Span, Tower
from uav_seg.missions.airspace import STEP_M, Airspace
from uav_seg.missions.mission import Waypoint
from uav_seg.planning.check import chord_slack

# Round a tower, from the right of the span that arrives to the right of the one that leaves: degrees to the left of
# the line's direction, and the share of the tower's height to aim at.
HEAD, BODY = 0.85, 0.5
ORBIT = (
    (-120, BODY),
    (-120, HEAD),
    (180, HEAD),
    (120, HEAD),
    (120, BODY),
    (60, BODY),
    (60, HEAD),
    (0, HEAD),
    (-60, HEAD),
    (-60, BODY),
)
SPAN_SIDES_DEG = (-90, 90, 180, 0)  # the right; failing that the left, or along the wires
TALL_M = 20.0  # a lower support fits in one frame
TOWER_ELEVATION_DEG, SPAN_ELEVATION_DEG = 15, 35
STEEPER_DEG, STEEPEST_DEG = 10, 85
METRES_A_DEGREE = 0.25  # a steeper look must come this much nearer to be preferred
ROOM_M = 1.0  # beyond the margins, so that legs can start here
FARTHEST_MARGINS = 3.0  # beyond the structure; from further off a photograph shows too little


@dataclass(frozen=True, eq=False)
class Shot:
    target: str
    aim: np.ndarray  # (3,)
    bearings: tuple[float, ...]  # from the aim to the camera, the best first: radians, anticlockwise from x
    elevation_deg: int  # the least, of the camera over the aim
    size_m: float  # from the aim to the structure's far edge


def shots(lines: Lines, spacing_m: float) -> Iterator[Shot]:
    """In flying order: round each tower, and along the right of each span."""
    circled = set()
    for span in lines.spans:
        course = float(np.arctan2(*(span.ends[1] - span.ends[0])[::-1]))
        for end, tower in enumerate(span.towers):
            if end:
                yield from _along(span, course, spacing_m)
            if tower is not None and tower not in circled:
                circled.add(tower)
                yield from _round(tower, course)


def viewpoints(shot: Shot, airspace: Airspace) -> Iterator[Waypoint]:
    """The best first; later ones are sought on demand."""
    return filter(None, (_backed_off(shot, bearing, airspace) for bearing in shot.bearings))


def raised(stop: Waypoint, shot: Shot, by_m: float) -> Waypoint:
    """The same view from higher up."""
    position = stop.position + np.array([0, 0, by_m])
    x, y, z = shot.aim - position
    return replace(stop, position=position, pitch=float(np.arctan2(z, np.hypot(x, y))))


def _backed_off(shot: Shot, bearing: float, airspace: Airspace) -> Waypoint | None:
    """Backs away from the aim until the margins are kept, looking down more steeply where that comes nearer."""
    nearest = airspace.margins.min()
    ranges = np.arange(nearest, shot.size_m + FARTHEST_MARGINS * airspace.margins.max(), STEP_M / 2)
    best, least = None, np.inf
    for degrees in range(shot.elevation_deg, STEEPEST_DEG + 1, STEEPER_DEG):
        handicap, elevation = METRES_A_DEGREE * (degrees - shot.elevation_deg), np.radians(degrees)
        way = np.cos(elevation) * np.array([np.cos(bearing), np.sin(bearing), np.tan(elevation)])
        ray = shot.aim + np.outer(ranges[ranges + handicap < least], way)
        clear = np.flatnonzero(chord_slack(ray, airspace, ROOM_M).min(axis=1) >= ROOM_M)
        if len(clear):
            best = Waypoint(ray[clear[0]], float(np.arctan2(-way[1], -way[0])), -elevation, shot.target)
            least = ranges[clear[0]] + handicap
    return best


def _round(tower: Tower, course: float) -> Iterator[Shot]:
    for degrees, share in ORBIT:
        if share == HEAD or tower.height_m > TALL_M:
            aim = tower.position + np.array([0, 0, share * tower.height_m])
            yield Shot(tower.name, aim, (course + np.radians(degrees),), TOWER_ELEVATION_DEG, tower.radius_m)


def _along(span: Span, course: float, spacing_m: float) -> Iterator[Shot]:
    """Aims at the middle of the conductors, or else of the implied wires."""
    count = int(np.ceil(span.length_m / spacing_m))
    stations = (np.arange(count) + 0.5) * span.length_m / count
    places = span.ends[0] + np.outer(stations, (np.cos(course), np.sin(course)))
    sections = [
        conductor.at(conductor.wire.stations(places).clip(conductor.wire.first, conductor.wire.last))
        for conductor in span.conductors
    ]
    for wire in () if span.conductors else span.implied:
        middle = np.column_stack([wire.xy, (wire.bottom + wire.top) / 2])
        sections.append(np.column_stack([np.interp(stations, span.offsets(middle)[0], values) for values in middle.T]))
    for section in np.stack(sections, axis=1) if sections else ():
        aim = (section.min(axis=0) + section.max(axis=0)) / 2
        size = float(np.linalg.norm(section - aim, axis=1).max())
        yield Shot(span.name, aim, tuple(course + np.radians(SPAN_SIDES_DEG)), SPAN_ELEVATION_DEG, size)
