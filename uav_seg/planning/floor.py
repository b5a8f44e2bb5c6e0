"""The height that a route prefers to stay above: clear of people and vehicles."""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.mapping.live.shore import RISE_M, SHORE_QUANTILE
from uav_seg.mapping.obstacles import Map

TILE_M = 2.0
TILES = 56
OVER_GROUND_M = 5.5  # a lorry, and the margin over it
APPROACH_SLOPE = 0.25  # the floor sinks to a low goal no more steeply than this
NO_FLOOR = -1e9
LOW_COST = 4.0  # a metre flown well under the floor costs this many more
HALF_DEPTH_M = 1.5  # under the floor, where half of that is due


class Floor(NamedTuple):
    height: np.ndarray  # (X, Y) float64, TILE_M apart
    x: float  # of height[0, 0]
    y: float
    lowest: float = np.inf  # the level of the low ground that is known, which water may share


OPEN = Floor(np.full((1, 1), NO_FLOOR), 0.0, 0.0)


def floor_around(map: Map, position: np.ndarray, goal: np.ndarray) -> Floor:
    corner = (np.floor(position[:2] / TILE_M) - TILES // 2) * TILE_M
    near = map.obstacles_near(position - TILES * TILE_M / 2, position + TILES * TILE_M / 2)
    ground = _lowest(near.high, (near.label != Label.WIRE) & (near.label != Label.INSULATOR), corner[0], corner[1])
    x, y = corner[:, None] + np.arange(TILES) * TILE_M - goal[:2, None]
    height = np.minimum(ground + OVER_GROUND_M, goal[2] + APPROACH_SLOPE * np.hypot(x[:, None], y))
    low = ground[ground < ground.min() + RISE_M]
    lowest = float(np.quantile(low, SHORE_QUANTILE)) if len(low) else np.inf
    return Floor(np.where(ground < np.inf, height, NO_FLOOR), float(corner[0]), float(corner[1]), lowest)


@njit(cache=True, fastmath=True, forceinline=True)
def low_cost_and_gradient(floor: Floor, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """The extra cost of a metre flown here, bilinear between tiles."""
    u, v = (x - floor.x) / TILE_M, (y - floor.y) / TILE_M
    cost = along_x = along_y = along_z = 0.0
    if 0 <= u < floor.height.shape[0] - 1 and 0 <= v < floor.height.shape[1] - 1:
        for corner in range(4):
            i, j = corner >> 1, corner & 1
            depth = floor.height[int(u) + i, int(v) + j] - z
            if depth > 0:
                a, b = 1 - abs(u - int(u) - i), 1 - abs(v - int(v) - j)
                scale = 1 / (depth * depth + HALF_DEPTH_M**2)
                value = LOW_COST * depth * depth * scale
                cost += a * b * value
                along_x += (2 * i - 1) * b * value / TILE_M
                along_y += (2 * j - 1) * a * value / TILE_M
                along_z -= a * b * 2 * LOW_COST * HALF_DEPTH_M**2 * depth * scale * scale
    return cost, along_x, along_y, along_z


@njit(cache=True, nogil=True)
def _lowest(top: np.ndarray, counts: np.ndarray, x: float, y: float) -> np.ndarray:
    ground = np.full((TILES, TILES), np.inf)
    for box in range(len(top)):
        i, j = round((top[box, 0] - x) / TILE_M), round((top[box, 1] - y) / TILE_M)
        if counts[box] and 0 <= i < TILES and 0 <= j < TILES:
            ground[i, j] = min(ground[i, j], top[box, 2])
    return ground
