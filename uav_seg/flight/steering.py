"""The best way on through seen air, where the route itself has not been seen.

A beam search over short arcs ranks paths by the time that is left at their ends. It would rather fly than stand, since
a moving drone tilts and sees more. So height that the view cannot yet show is spent in a helix, or a run out and back.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.config import Limits
from uav_seg.flight.visibility import Air, has_room, has_standoff
from uav_seg.planning.floor import OPEN
from uav_seg.planning.polylines import arc_length, interpolate
from uav_seg.planning.space import Space, Vector, as_vector, distance, duration, effort_along, is_clear, slack_at
from uav_seg.planning.timing import ACROSS_SHARE, HOVER_M_S, usable_acceleration

STEPS, BEAM = 10, 32
FLYING_COST, SHORT_COST = 0.85, 1.5  # of a metre flown, and of one that a path is short by; a metre left costs 1
_TURNS = np.array([0.0, 1, -1, 3, -3, 8, -8])  # in the turns of one step at full speed
_GENTLEST, _STEEPEST = 0.05, 1.7  # a slope, and times that of the pace: steeper is too slow to tilt the drone
_HEADINGS = np.linspace(-np.pi, np.pi, 24, endpoint=False)  # from rest
_X, _Y, _Z, _HEADING, _PITCH, _COST, _SCORE, _AIM, _PARENT = range(9)


class Agility(NamedTuple):
    speed: float
    climb: float
    descent: float
    acceleration: float
    pitches: np.ndarray  # (K, 3): each angle up that a step may take, its sine and its cosine


def steer(
    space: Space, air: Air, limits: Limits, route: np.ndarray, seen: int, velocity: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, float]:
    """A path's corners, and the effort that it saves. There is one corner if the `seen` points of the route are best.

    `lengths` are what the path needs for full speed, and the most that it can have.
    """
    arc, spent = arc_length(route), effort_along(space._replace(floor=OPEN), route)
    needed, most = min(float(lengths[0]), spent[-1]), float(lengths[1])
    places = np.linspace(0, min(arc[-1], 2 * most), 13)
    aims = interpolate(np.column_stack([route, spent[-1] - spent]), arc, places)
    up, down = (_GENTLEST * (_STEEPEST / _GENTLEST / pace) ** np.linspace(0, 1, 4) for pace in space.pace[:2])
    angles = np.arctan(np.concatenate([[0], up, -down]))
    pitches = np.column_stack([angles, np.sin(angles), np.cos(angles)])
    agility = Agility(limits.speed_m_s, limits.climb_m_s, limits.descent_m_s, usable_acceleration(limits), pitches)
    to_beat = (
        spent[-1] - (1 - FLYING_COST) * arc[seen - 1] + SHORT_COST * max(needed - arc[seen - 1], 0.0) - most / STEPS
    )
    if arc[seen - 1] < space.voxel and np.linalg.norm(velocity) < HOVER_M_S:
        to_beat += needed  # standing shows nothing more
    path, left = _search(space, air, agility, aims, as_vector(velocity), needed, most / STEPS, to_beat)
    return path, float(spent[-1] - left)


@njit(cache=True, fastmath=True, nogil=True)
def _search(
    space: Space,
    air: Air,
    agility: Agility,
    aims: np.ndarray,
    velocity: Vector,
    needed: float,
    step: float,
    to_beat: float,
) -> tuple[np.ndarray, float]:
    """`aims` are points of the route, each with the effort that is left from it."""
    nodes, start = np.zeros((STEPS * BEAM + 2, 9)), (aims[0, 0], aims[0, 1], aims[0, 2])
    level = np.hypot(velocity[0], velocity[1])
    speed = np.hypot(level, velocity[2])
    nodes[0, _X], nodes[0, _Y], nodes[0, _Z] = start
    nodes[0, _HEADING], nodes[0, _PITCH] = np.arctan2(velocity[1], velocity[0]), np.arctan2(velocity[2], level)
    nodes[0, _PITCH] = min(max(nodes[0, _PITCH], agility.pitches[:, 0].min()), agility.pitches[:, 0].max())
    _take_aim(space, aims, nodes[0])
    children, best = np.empty((BEAM * len(_TURNS) * len(agility.pitches), 9)), to_beat + 0.0
    goal, first, stop, last, arrives = (aims[-1, 0], aims[-1, 1], aims[-1, 2]), 0, 1, 0, False
    least_left = aims[0, 3]
    for depth in range(STEPS):
        count = 0
        for parent in range(first, stop):
            count = _branch(space, agility, aims, nodes, parent, speed, depth * step, step, children, count)
        first = stop
        for row in np.argsort(children[:count, _SCORE]):
            child, node = children[row], nodes[int(children[row, _PARENT])]
            here, there = (node[_X], node[_Y], node[_Z]), (child[_X], child[_Y], child[_Z])
            if not has_standoff(air, there, (there[2] - here[2]) / step) or _has_twin(nodes, first, stop, child, step):
                continue
            if not _can_fly(space, air, here, there, start):
                continue
            near = max(1 - slack_at(space, there[0], there[1], there[2]) / space.inflation, 0.0)
            child[_COST] += 2 * step * near * near
            nodes[stop] = child
            left = _take_aim(space, aims, nodes[stop])
            is_home = aims[-1, 3] < 1e-6 and distance(there, goal) < step and _can_fly(space, air, there, goal, start)
            short = 0.0 if is_home else SHORT_COST * max(needed - (depth + 1) * step, 0.0)
            score = FLYING_COST * nodes[stop, _COST] + (FLYING_COST * left if is_home else left) + short
            if score < best:
                best, last, arrives, least_left = score, stop, is_home, 0.0 if is_home else left
            stop += 1
            if stop - first == BEAM:
                break
    path = [goal]
    while last:
        path.append((nodes[last, _X], nodes[last, _Y], nodes[last, _Z]))
        last = int(nodes[last, _PARENT])
    path.append(start)
    return np.array(path[int(not arrives) :][::-1]), least_left


@njit(cache=True, fastmath=True)
def _branch(
    space: Space,
    agility: Agility,
    aims: np.ndarray,
    nodes: np.ndarray,
    parent: int,
    entry_speed: float,
    flown: float,
    step: float,
    children: np.ndarray,
    count: int,
) -> int:
    """Adds the steps from a node that the drone could have slowed enough for, and gives the new count."""
    node, across, gained = (
        nodes[parent],
        ACROSS_SHARE * agility.acceleration,
        2 * agility.acceleration * (flown + step / 2),
    )
    slowest, fastest = np.sqrt(max(entry_speed**2 - gained, 0.0)), min(np.sqrt(entry_speed**2 + gained), agility.speed)
    unit, from_rest = min(step * across / agility.speed**2, 0.1), parent == 0 and entry_speed < 1
    sharpest = np.pi if from_rest else min(max(step * across / max(slowest**2, 1e-6), 1.5 * unit, 0.1), 1.0)
    aim = aims[int(node[_AIM])]
    for turn in _HEADINGS if from_rest else _TURNS * unit:
        if abs(turn) > sharpest:
            continue
        east, north = np.cos(node[_HEADING] + turn), np.sin(node[_HEADING] + turn)
        for n in range(len(agility.pitches)):
            pitch, up, level = agility.pitches[n, 0], agility.pitches[n, 1], agility.pitches[n, 2]
            if abs(pitch - node[_PITCH]) > sharpest + 0.1 + 0.3 * abs(node[_PITCH]):
                continue
            if abs(pitch) > abs(node[_PITCH]) and max(up / agility.climb, -up / agility.descent) * slowest > 1.2:
                continue
            bend = 0.0 if from_rest else np.sqrt((turn * level) ** 2 + ((pitch - node[_PITCH]) / 2) ** 2) / step
            dx, dy, dz = step * level * east, step * level * north, step * up
            cost = max(duration(space.pace, dx, dy, dz), step * fastest * np.sqrt(bend / across)) + step * bend
            # Height that is given up may be hard to win back, for a pace holds only where the view allows it.
            lost = max(abs(aim[2] - node[_Z] - dz) - abs(aim[2] - node[_Z]), 0.0)
            cost += lost * (space.pace.descent if dz > 0 else space.pace.climb)
            child = children[count]
            child[_X], child[_Y], child[_Z] = node[_X] + dx, node[_Y] + dy, node[_Z] + dz
            child[_HEADING], child[_PITCH], child[_COST] = node[_HEADING] + turn, pitch, node[_COST] + cost
            left = duration(space.pace, aim[0] - child[_X], aim[1] - child[_Y], aim[2] - child[_Z]) + aim[3]
            child[_SCORE], child[_AIM], child[_PARENT] = FLYING_COST * child[_COST] + left, node[_AIM], parent
            count += 1
    return count


@njit(cache=True, fastmath=True)
def _take_aim(space: Space, aims: np.ndarray, node: np.ndarray) -> float:
    """Moves a node's aim to the furthest point of the route in a clear line, and gives the effort left by way of it."""
    here, number = (node[_X], node[_Y], node[_Z]), len(aims) - 1
    while number > 0 and not is_clear(space, here, (aims[number, 0], aims[number, 1], aims[number, 2]), 0.0):
        number = min(number - 1, int(node[_AIM]) + 2)
    node[_AIM], aim = number, aims[number]
    return duration(space.pace, aim[0] - here[0], aim[1] - here[1], aim[2] - here[2]) + aim[3]


@njit(cache=True, fastmath=True)
def _has_twin(nodes: np.ndarray, first: int, stop: int, child: np.ndarray, step: float) -> bool:
    """Whether a better node is at much the same place. Without this, the beam would hold one path forty times."""
    for other in range(first, stop):
        dx, dy, dz = nodes[other, _X] - child[_X], nodes[other, _Y] - child[_Y], nodes[other, _Z] - child[_Z]
        if dx * dx + dy * dy + 4 * dz * dz < (step * (0.1 + 0.6 * first / (STEPS * BEAM / 2))) ** 2:
            return True
    return False


@njit(cache=True, fastmath=True)
def _can_fly(space: Space, air: Air, a: Vector, b: Vector, start: Vector) -> bool:
    for axis in range(3):
        if not space.low[axis] <= b[axis] <= space.high[axis]:
            return False
    wanted = min(2 * space.least_slack, slack_at(space, a[0], a[1], a[2]))
    if slack_at(space, b[0], b[1], b[2]) < wanted or not is_clear(space, a, b, wanted):
        return False
    length = distance(a, b)
    count, slope = int(length / (1.5 * air.voxel)) + 1, (b[2] - a[2]) / max(length, 1e-6)
    for n in range(count, 0, -1):
        t = n / count
        at = (a[0] + t * (b[0] - a[0]), a[1] + t * (b[1] - a[1]), a[2] + t * (b[2] - a[2]))
        if not (has_standoff(air, at, slope) and has_room(air, at, start)):
            return False
    return True
