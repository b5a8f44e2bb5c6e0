"""The way out of a margin: from the ground, or from beside a wire that has only just been recognised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uav_seg.mapping.obstacles import Obstacles, ObstacleSource
from uav_seg.planning.check import chord_slack, respects_margins
from uav_seg.planning.polylines import subdivide
from uav_seg.planning.space import Space, slack_along

MAX_LEGS = 6
RAY_POINTS = 16


def _directions(count: int) -> np.ndarray:
    """Spread evenly over the sphere, from straight up to straight down."""
    z, turn = np.linspace(1, -1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])


DIRECTIONS = _directions(96)


@dataclass(frozen=True)
class Nearby:
    """One look-up of the map, shared by many paths."""

    obstacles: Obstacles

    def obstacles_near(self, low: np.ndarray, high: np.ndarray) -> Obstacles:
        return self.obstacles


def exact_slack(map: ObstacleSource, point: np.ndarray, reach: float) -> float:
    return float(chord_slack(point[None], map, reach).min())


def escape(
    map: ObstacleSource,
    space: Space,
    start: np.ndarray,
    usable: Callable[[np.ndarray], int] = len,
    tried: int = len(DIRECTIONS),
) -> tuple[np.ndarray, float]:
    """A short route toward the inflation distance that never gets closer, and the slack at its end.

    `usable` says how many points of a ray may be flown. Only the rays that the field likes best are `tried`. A start
    that has enough slack is the whole route.
    """
    corners, slack = [start], exact_slack(map, start, space.inflation)
    for _ in range(MAX_LEGS):
        if slack >= space.least_slack:
            break
        length = 1.5 * (space.inflation - slack)
        reach = length + space.inflation + space.voxel
        nearby = Nearby(map.obstacles_near(corners[-1] - reach, corners[-1] + reach))
        rays = corners[-1] + DIRECTIONS[:, None] * np.linspace(0, length, RAY_POINTS)[:, None]
        open_rays = [ray[: max(usable(ray), 1)] for ray in rays]
        if tried < len(rays):
            open_rays = sorted(open_rays, key=lambda ray: -_promise(slack_along(space, ray)))[:tried]
        gained, end = max((_best_end(nearby, space, ray) for ray in open_rays), key=lambda option: option[0])
        if gained[0] <= slack + 0.01 * space.voxel:
            break
        slack = gained[0]
        corners.append(end)
    return subdivide(np.array(corners), space.voxel / 2), slack


def _promise(slack: np.ndarray) -> float:
    return float(slack.max() + 4 * slack.min())


def _best_end(map: ObstacleSource, space: Space, ray: np.ndarray) -> tuple[tuple[float, int], np.ndarray]:
    """The slack that a ray reaches and how soon, and where."""
    slack = chord_slack(ray, map, space.inflation)
    inside = (ray >= np.minimum(space.low, ray[0])) & (ray <= np.maximum(space.high, ray[0]))
    open_ = np.logical_and.accumulate(respects_margins(slack) & inside.all(axis=1))
    reached = np.minimum(slack.min(axis=1)[open_], space.inflation)
    end = int(reached.argmax())
    return (float(reached[end]), -end), ray[end]
