"""Measures a flight against the world's true shapes, never against the drone's map."""

import math

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.trajectory import State
from uav_seg.config import Config
from uav_seg.sim.results import Outcome
from uav_seg.sim.world.model import World

PAD_RADIUS_M = 0.5  # about a start on the ground, touching is resting
TAKE_OFF_RADIUS_M = 2.0  # and nearness is not yet counted
SPACING_M = 0.02  # between the points that are measured

REACHED_WITHIN_M, REACHED_BELOW_M_S = 1.0, 0.3
STILL_WITHIN_M, STILL_FOR_S = 2.0, 30.0
NEARER_BY_M, NEARER_WITHIN_S = 1.0, 120.0  # long enough to leave a dead end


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


class Progress:
    """Decides when a flight is over. The goal was given in the odometry's frame, so it is reached in that frame."""

    def __init__(self, goal: np.ndarray) -> None:
        self.goal = goal
        self._nearest_m, self._nearest_at = math.inf, 0.0
        self._place, self._place_since = np.full(3, np.inf), 0.0

    def outcome(self, time: float, state: State) -> Outcome | None:
        distance = math.dist(state.position, self.goal)
        if distance < REACHED_WITHIN_M and np.linalg.norm(state.velocity) < REACHED_BELOW_M_S:
            return Outcome.REACHED
        if distance < self._nearest_m - NEARER_BY_M:
            self._nearest_m, self._nearest_at = distance, time
        if math.dist(state.position, self._place) > STILL_WITHIN_M:
            self._place, self._place_since = state.position, time
        if time - self._place_since > STILL_FOR_S or time - self._nearest_at > NEARER_WITHIN_S:
            return Outcome.STALLED
        return None


def fenced(config: Config, world: World) -> Config:
    """Unless it has a fence of its own, a flight stays within its world's bounds."""
    bounds = config.planner.bounds or tuple(world.bounds.ravel().tolist())
    return config.model_copy(update={"planner": config.planner.model_copy(update={"bounds": bounds})})
