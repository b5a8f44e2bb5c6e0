"""Whether the drone stands on the ground. No LiDAR sees under itself, so the ground round it is carried on inward."""

import math

import numpy as np

from uav_seg.flight.visibility import is_free
from uav_seg.mapping.live_map import LiveMap

SIGHTS = 24
NEAR_M = 8.0  # a Mid-360 at rest sees level ground from 4.5 m on
SURE_M = 3.0  # what is further off says less of the ground under the drone
LOW_M = 1.5
ROUGH_M = 0.3
UNDER_M = 1.0  # the most that the middle of a landed drone is over the ground
SLOPES = np.mgrid[-8:9, -8:9].reshape(2, -1).T / 20  # rises along x and y, of up to 22°


def is_landed(map: LiveMap, position: np.ndarray) -> bool:
    """The nearest things lie on a plane that passes just under the drone, and little has been seen below it.

    Where the view passes over the plane, downhill or behind a pitched LiDAR, there is no evidence either way.
    """
    sights, tops = _nearest_tops(map, position)
    heights = tops[:, 2] - SLOPES @ tops[:, :2].T  # at the drone, of the plane with each slope through each top
    if not (heights < 0).any():
        return False
    weights = (SURE_M / np.hypot(tops[:, 0], tops[:, 1]).clip(SURE_M)) ** 2
    fits = (1 - np.abs(heights[:, :, None] - heights[:, None]) / ROUGH_M).clip(0) @ weights
    fits *= (heights < 0) * (1 - np.linalg.norm(SLOPES, axis=1)[:, None] / 2)  # a short arc fits any slope
    slope, top = np.unravel_index(fits.argmax(), fits.shape)
    height = heights[slope, top]
    is_ground = np.abs(heights[slope] - height) < ROUGH_M
    open_air = np.setdiff1d(_seen_through(map, position, SLOPES[slope], height), sights[is_ground])
    in_view = SIGHTS * map.sensor.azimuth_span_deg / 360
    doubt = len(open_air) / 2 + np.count_nonzero(heights[slope] < height - ROUGH_M)
    return bool(height > -UNDER_M and weights[is_ground].sum() >= max(2 + in_view / 8, doubt))


def _nearest_tops(map: LiveMap, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions that have something low in them, and the top of the nearest such thing, from the drone."""
    tops = map.obstacles_near(position - NEAR_M, position + NEAR_M).high - position
    tops = tops[tops[:, 2] < LOW_M]
    tops = tops[(np.hypot(tops[:, 0], tops[:, 1]) - tops[:, 2] / 2).argsort()]  # of a wall, the highest
    turns = np.arctan2(tops[:, 1], tops[:, 0]) % math.tau
    sights, first = np.unique((turns * (SIGHTS / math.tau)).astype(int), return_index=True)
    return sights, tops[first]


def _seen_through(map: LiveMap, position: np.ndarray, slope: np.ndarray, height: float) -> np.ndarray:
    """The directions in which there is free air under the plane."""
    voxel = map.field.voxel
    turns = (np.arange(SIGHTS) + 0.5) * (math.tau / SIGHTS)
    xy = np.column_stack([np.cos(turns), np.sin(turns)])[:, None] * np.arange(SURE_M / 2, 2 * NEAR_M, voxel)[:, None]
    probes = position + np.dstack([xy, xy @ slope + height - ROUGH_M - voxel / 2])
    return np.flatnonzero(is_free(map, probes).any(axis=1))
