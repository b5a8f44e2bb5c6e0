"""How far a path keeps from unseen cells.

Level flight shows what lies ahead, so the drone's own reach is enough. A climb or a descent heads for the edge of the
view, and a wire may hang just beyond that edge, so it keeps a wider standoff from unseen open air.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.config import Config
from uav_seg.flight.sensing_limits import elevations_in_view, pitch_to_accelerate
from uav_seg.mapping.live_map import UNKNOWN, LiveMap

WIRE_MARGIN_SHARES = np.array([0.66, 0.4])  # below and above; a wire against the sky is recognised sooner
VIEW_SHARE = 0.5  # of the height that the sensor can show; the rest is left to climb or descend by
LEVEL_M = 0.6  # a change of height up to this counts as level flight
_ROOM_SHARE = 0.9  # of the standoff; a drone that has stopped right at it has room


class Standoff(NamedTuple):
    reach: float  # from every unseen cell
    below: float  # from unseen open air, on the way down
    above: float
    low: float  # the heights between which flight counts as level; the wide standoffs never reach in between
    high: float

    def wider(self, by: float) -> "Standoff":
        return Standoff(self.reach, self.below + by, self.above + by, self.low + by, self.high - by)


def standoff_along(path: np.ndarray, reach: float, config: Config, map: LiveMap, mount: np.ndarray) -> Standoff:
    """The standoff for which all the heights of a path count as level."""
    lower, upper = elevations_in_view(map.sensor, mount, pitch_to_accelerate(config.limits))
    below, above = np.clip(
        VIEW_SHARE * map.sensor.wire_range_m * np.array([-lower, upper]), 0, WIRE_MARGIN_SHARES * config.margins.wire_m
    ).tolist()
    return Standoff(reach, below, above, float(path[:, 2].min()) - LEVEL_M, float(path[:, 2].max()) + LEVEL_M)


def moved_to(standoff: Standoff, position: np.ndarray, map: LiveMap, may_narrow: bool) -> Standoff:
    """Level flight follows the drone only to where there is room, or it could creep any distance in small steps."""
    z = float(position[2])
    low, high = z - LEVEL_M, z + LEVEL_M
    only_below = narrow(0.0)._replace(below=_ROOM_SHARE * standoff.below, low=z + 1)
    only_above = narrow(0.0)._replace(above=_ROOM_SHARE * standoff.above, high=z - 1)
    low_follows = may_narrow if low > standoff.low else has_room(map, position, only_below)
    high_follows = may_narrow if high < standoff.high else has_room(map, position, only_above)
    return standoff._replace(low=low if low_follows else standoff.low, high=high if high_follows else standoff.high)


def has_room(map: LiveMap, point: np.ndarray, standoff: Standoff) -> bool:
    return not len(hidden_cells(map, point[None], standoff))


def hidden_cells(map: LiveMap, route: np.ndarray, standoff: Standoff) -> np.ndarray:
    """Centres of the unseen cells within the standoff of the route, in the order that it meets them."""
    cells = _hidden(map.state, map.field.depth, *_in_cells(map, route, standoff), False)[:, 1:]
    _, first = np.unique(np.ravel_multi_index(cells.T, map.state.shape), return_index=True)
    return map.field.origin + (cells[np.sort(first)] + 0.5) * map.field.voxel


def clear_prefix(map: LiveMap, route: np.ndarray, standoff: Standoff) -> int:
    """How many points keep the standoff from each unseen cell, or come no nearer to it than the start is."""
    found = _hidden(map.state, map.field.depth, *_in_cells(map, route, standoff), True)
    return int(found[0, 0]) if len(found) else len(route)


def narrow(reach: float) -> Standoff:
    return Standoff(reach, 0.0, 0.0, -np.inf, np.inf)


def standoffs_of(standoff: Standoff, bottom: np.ndarray, voxel: float) -> np.ndarray:
    """The standoff of each cell of unseen open air, by the height of its bottom."""
    return np.maximum(
        np.minimum(standoff.low - bottom - voxel, standoff.below), np.minimum(bottom - standoff.high, standoff.above)
    )


def _in_cells(map: LiveMap, route: np.ndarray, standoff: Standoff) -> tuple[np.ndarray, float, np.ndarray]:
    _, origin, voxel = map.field
    layers = standoffs_of(standoff, origin[2] + voxel * np.arange(map.state.shape[2]), voxel)
    return (route - origin) / voxel, standoff.reach / voxel, np.maximum(layers, standoff.reach) / voxel


@njit(cache=True, nogil=True)
def _hidden(
    state: np.ndarray, depth: np.ndarray, points: np.ndarray, reach: float, wide: np.ndarray, first_approach: bool
) -> np.ndarray:
    """Rows of a point's number and a cell's index. Unseen cells near a known obstacle are no open air."""
    found, count, widest = np.empty((1 if first_approach else 8192, 4), np.int64), 0, wide.max()
    for n in range(len(points)):
        x, y, z = points[n, 0] - 0.5, points[n, 1] - 0.5, points[n, 2] - 0.5
        for k in range(max(int(z - widest), 0), min(int(z + widest + 2), state.shape[2])):
            rise = max(abs(z - k) - 0.5, 0.0) ** 2
            if rise >= wide[k] ** 2:
                continue
            across = np.sqrt(wide[k] ** 2 - rise)
            for i in range(max(int(x - across), 0), min(int(x + across + 2), state.shape[0])):
                for j in range(max(int(y - across), 0), min(int(y + across + 2), state.shape[1])):
                    if state[i, j, k] != UNKNOWN:
                        continue
                    squared = max(abs(x - i) - 0.5, 0.0) ** 2 + max(abs(y - j) - 0.5, 0.0) ** 2 + rise
                    if squared >= (reach if depth[i, j, k] else wide[k]) ** 2:
                        continue
                    if first_approach:
                        at_start = 0.0
                        for axis, index in enumerate((i, j, k)):
                            at_start += max(abs(points[0, axis] - 0.5 - index) - 0.5, 0.0) ** 2
                        if squared >= at_start - 0.01:
                            continue
                    found[count, 0], found[count, 1], found[count, 2], found[count, 3] = n, i, j, k
                    count += 1
                    if count == len(found):
                        return found
    return found[:count]
