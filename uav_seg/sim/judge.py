"""Measures a flight against the world's true shapes, never against the drone's map."""

import math

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.sim.world.model import World

PAD_RADIUS_M = 0.5  # about a start on the ground, touching is resting
TAKE_OFF_RADIUS_M = 2.0  # and nearness is not yet counted
SPACING_M = 0.02  # between the points that are measured


class Judge:
    """Distances are from the body's centre. A collision is a distance of `radius_m` or less."""

    def __init__(self, world: World, radius_m: float) -> None:
        self.world, self.radius_m = world, radius_m
        self.collided = False
        self.least_distance_m = math.inf
        self.least_wire_distance_m = math.inf
        self.path_length_m = 0.0
        self._landed = world.starts_on_ground
        self._last = np.empty((0, 4))

    def watch(self, times: ArrayLike, positions: ArrayLike) -> None:
        """Take the next true positions, at seconds since the start, and the straight pieces that join them."""
        path = np.vstack([self._last, np.column_stack([np.asarray(positions), np.asarray(times)])])
        self._last = path[-1:]
        steps = np.linalg.norm(np.diff(path[:, :3], axis=0), axis=1)
        self.path_length_m += float(steps.sum())

        rows = np.arange(len(path))
        between = np.linspace(0, rows[-1], rows[-1] * max(math.ceil(steps.max(initial=0.0) / SPACING_M), 1) + 1)
        x, y, z, time = (np.interp(between, rows, column) for column in path.T)
        xyz = np.column_stack([x, y, z])
        to_anything, to_wire = self.world.distances(xyz, time)
        from_pad = np.linalg.norm(xyz - self.world.start, axis=1) if self._landed else np.full(len(xyz), np.inf)

        touching = (to_anything <= self.radius_m) & (from_pad > PAD_RADIUS_M)
        self.collided |= bool(touching.any())
        counted = touching | (from_pad > TAKE_OFF_RADIUS_M)
        self.least_distance_m = float(to_anything[counted].min(initial=self.least_distance_m))
        self.least_wire_distance_m = float(to_wire.min(initial=self.least_wire_distance_m))
