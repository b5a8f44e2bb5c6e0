"""Which places the drone has seen enough of to fly through.

A wire is long and nearly level, so it cannot hide in a shadow beside the path, but it can just above or below the view.
So a place needs a ball of seen cells for the drone itself, and a column of them for its standoff.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.flight.promise import Promise
from uav_seg.mapping.live_map import FREE, UNKNOWN, LiveMap
from uav_seg.planning.space import Vector, as_vector, distance

BUFFER_M = 0.15  # a path keeps this much further from unseen cells than the check asks
OPENING = 0.2  # the standoff at each metre from where the drone set off, round which it can have seen nothing
GAP_M = 1.0  # a stretch so short may lack its standoff: it is a hole in the view, too small to hide a wire
DESCENDING = 0.08  # the slope from which a descent needs its whole standoff


class Air(NamedTuple):
    state: np.ndarray
    depth: np.ndarray
    origin: Vector
    voxel: float
    reach: float
    below: float
    above: float
    descending: float
    set_off: Vector
    stopped: Vector  # where it was last at rest
    gap: float = GAP_M

    def scaled(self, share: float) -> "Air":
        """With that share of each standoff."""
        below, above, descending = share * self.below, share * self.above, share * self.descending
        return self._replace(below=below, above=above, descending=descending, gap=(5 - 4 * share) * self.gap)


def seen_air(map: LiveMap, promise: Promise, reach: float, set_off: np.ndarray, stopped: np.ndarray) -> Air:
    depth, origin, voxel = map.field
    standoffs = promise.below_m, promise.above_m, promise.descending_m
    return Air(
        map.state, depth, as_vector(origin), voxel, reach + BUFFER_M, *standoffs, as_vector(set_off), as_vector(stopped)
    )


def is_free(map: LiveMap, points: np.ndarray) -> np.ndarray:
    """A point beyond the map takes the nearest cell."""
    _, origin, voxel = map.field
    cells = np.clip((points - origin) / voxel, 0, np.array(map.state.shape) - 1).astype(int)
    return map.state[cells[..., 0], cells[..., 1], cells[..., 2]] == FREE


@njit(cache=True, nogil=True)
def seen_prefix(air: Air, path: np.ndarray) -> int:
    """How many points of the path can be flown. The first is where the drone is."""
    start, seen, blind = (path[0, 0], path[0, 1], path[0, 2]), 1, 0.0
    for n in range(1, len(path)):
        x, y, z = path[n, 0], path[n, 1], path[n, 2]
        step = np.sqrt((x - path[n - 1, 0]) ** 2 + (y - path[n - 1, 1]) ** 2 + (z - path[n - 1, 2]) ** 2)
        blind = 0.0 if has_standoff(air, (x, y, z), (z - path[n - 1, 2]) / max(step, 0.02)) else blind + step
        if blind > air.gap or not has_room(air, (x, y, z), start):
            return seen
        seen = seen if blind else n + 1
    return len(path)


@njit(cache=True, fastmath=True, forceinline=True)
def has_standoff(air: Air, at: Vector, slope: float) -> bool:
    """Unseen cells beside a known obstacle, such as the ground, are no open air, and end the column.

    A drone that has stopped short of its standoff may leave, as long as it goes no nearer.
    """
    scale = 1 / air.voxel
    u, v, w = (at[0] - air.origin[0]) * scale, (at[1] - air.origin[1]) * scale, (at[2] - air.origin[2]) * scale
    if not (0 <= u < air.state.shape[0] and 0 <= v < air.state.shape[1] and 0 <= w < air.state.shape[2]):
        return False
    below = air.below + (air.descending - air.below) * min(max(-slope / DESCENDING, 0.0), 1.0)
    for way, standoff in ((-1, below), (1, air.above)):
        most = OPENING * distance(at, air.set_off)
        if way * (at[2] - air.stopped[2]) < BUFFER_M:
            most = min(most, OPENING * distance(at, air.stopped))
        last = min(max(int(w + way * min(standoff, most) * scale), 0), air.state.shape[2] - 1)
        for k in range(int(w), last + way, way):
            if air.state[int(u), int(v), k] == UNKNOWN:
                if air.depth[int(u), int(v), k]:
                    break
                return False
    return True


@njit(cache=True, fastmath=True)
def has_room(air: Air, at: Vector, start: Vector) -> bool:
    """Whether every unseen cell is out of reach, or no nearer than it is to the start."""
    scale, state = 1 / air.voxel, air.state
    u, v, w = (at[0] - air.origin[0]) * scale, (at[1] - air.origin[1]) * scale, (at[2] - air.origin[2]) * scale
    reach, dx, dy, dz = air.reach * scale, start[0] - at[0], start[1] - at[1], start[2] - at[2]
    if not (reach <= min(u, v, w, state.shape[0] - 1 - u, state.shape[1] - 1 - v, state.shape[2] - 1 - w)):
        return False
    for i in range(int(u - reach), int(u + reach) + 1):
        for j in range(int(v - reach), int(v + reach) + 1):
            for k in range(int(w - reach), int(w + reach) + 1):
                if state[i, j, k] == UNKNOWN:
                    square = _square_to_cell(u - i, v - j, w - k)
                    at_start = _square_to_cell(u - i + dx * scale, v - j + dy * scale, w - k + dz * scale)
                    if square < min(reach * reach, at_start - 0.005):
                        return False
    return True


@njit(cache=True, fastmath=True, forceinline=True)
def _square_to_cell(x: float, y: float, z: float) -> float:
    return max(-x, x - 1, 0.0) ** 2 + max(-y, y - 1, 0.0) ** 2 + max(-z, z - 1, 0.0) ** 2
