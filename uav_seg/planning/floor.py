"""The height that a route prefers to stay above: over traffic, which moves, and over lines, which hide more wires."""

from typing import NamedTuple

import numpy as np
from numba import njit

from uav_seg.cloud.classes import Label
from uav_seg.mapping.obstacles import Map

TILE_M = 2.0
TILES = 56
OVER_GROUND_M = 5.5  # a lorry, and the margin over it
APPROACH_SLOPE = 0.25  # the floor sinks to a low goal no more steeply than this
NO_FLOOR = -1e9
LOW_COSTS = (4.0, 2.0)  # a metre flown well under each floor costs this many more
HALF_DEPTH_M = 1.5  # under the floor, where half of that is due


class Floor(NamedTuple):
    height: np.ndarray  # (X, Y, 2) float64, TILE_M apart: over the ground, and over wires
    x: float  # of height[0, 0]
    y: float


OPEN = Floor(np.full((1, 1, 2), NO_FLOOR), 0.0, 0.0)


def floor_around(map: Map, position: np.ndarray, goal: np.ndarray) -> Floor:
    corner = (np.floor(position[:2] / TILE_M) - TILES // 2) * TILE_M
    near = map.obstacles_near(position - TILES * TILE_M / 2, position + TILES * TILE_M / 2)
    is_wire = (near.label == Label.WIRE) | (near.label == Label.INSULATOR)
    height = _raster(near.high, near.margin, is_wire, corner[0], corner[1])
    x, y = corner[:, None] + np.arange(TILES) * TILE_M - goal[:2, None]
    return Floor(np.minimum(height, goal[2] + APPROACH_SLOPE * np.hypot(x[:, None], y)[..., None]), *corner.tolist())


@njit(cache=True, fastmath=True, forceinline=True)
def low_cost_and_gradient(floor: Floor, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """The extra cost of a metre flown here, bilinear between tiles."""
    u, v = (x - floor.x) / TILE_M, (y - floor.y) / TILE_M
    cost = along_x = along_y = along_z = 0.0
    if 0 <= u < floor.height.shape[0] - 1 and 0 <= v < floor.height.shape[1] - 1:
        for corner in range(8):
            i, j, layer = corner >> 2, corner >> 1 & 1, corner & 1
            depth = floor.height[int(u) + i, int(v) + j, layer] - z
            if depth > 0:
                a, b = 1 - abs(u - int(u) - i), 1 - abs(v - int(v) - j)
                scale = 1 / (depth * depth + HALF_DEPTH_M**2)
                value = LOW_COSTS[layer] * depth * depth * scale
                cost += a * b * value
                along_x += (2 * i - 1) * b * value / TILE_M
                along_y += (2 * j - 1) * a * value / TILE_M
                along_z -= a * b * 2 * LOW_COSTS[layer] * HALF_DEPTH_M**2 * depth * scale * scale
    return cost, along_x, along_y, along_z


@njit(cache=True, nogil=True)
def _raster(top: np.ndarray, margin: np.ndarray, is_wire: np.ndarray, x: float, y: float) -> np.ndarray:
    ground, height = np.full((TILES, TILES), np.inf), np.full((TILES, TILES, 2), NO_FLOOR)
    for box in range(len(top)):
        i, j = round((top[box, 0] - x) / TILE_M), round((top[box, 1] - y) / TILE_M)
        if is_wire[box]:
            reach = int(margin[box] / TILE_M)
            for a in range(max(i - reach, 0), min(i + reach + 1, TILES)):
                for b in range(max(j - reach, 0), min(j + reach + 1, TILES)):
                    height[a, b, 1] = max(height[a, b, 1], top[box, 2] + margin[box] / 2)
        elif 0 <= i < TILES and 0 <= j < TILES:
            ground[i, j] = min(ground[i, j], top[box, 2])
    for i in range(TILES):
        for j in range(TILES):
            if ground[i, j] < np.inf:
                height[i, j, 0] = ground[i, j] + OVER_GROUND_M
    return height
