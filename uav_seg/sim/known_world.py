"""The yardstick for path length: one plan made with the whole world known."""

import numpy as np

from uav_seg.config import Config
from uav_seg.errors import PlanningError
from uav_seg.mapping.boxes import chosen, point_boxes
from uav_seg.mapping.distance_field import add_obstacles, empty_field
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.ops.neighbours.box_index import index_boxes, overlapping
from uav_seg.planning.planner import plan
from uav_seg.sim.world.meshes import true_cloud
from uav_seg.sim.world.model import World

VOXEL_M = 0.5


class TrueMap:
    """Every true surface and no more. A survey's map fills in under crowns, which would flatter flights in forests."""

    def __init__(self, world: World, config: Config) -> None:
        margins = config.margins.by_label()
        xyz, labels = true_cloud(world, world.bounds + np.array([[-1], [1]]) * margins.max(), VOXEL_M)
        self._obstacles = point_boxes(xyz, labels, margins, VOXEL_M)
        reach = self._obstacles.margin[:, None]
        self._index = index_boxes(self._obstacles.low - reach, self._obstacles.high + reach)
        x, y, z = (np.ptp(world.bounds, axis=0) // VOXEL_M).astype(int) + 5
        self.field = empty_field(world.bounds[0] - 2 * VOXEL_M, (x, y, z), VOXEL_M)
        add_obstacles(self.field, self._obstacles)

    def obstacles_near(self, low: np.ndarray, high: np.ndarray) -> Obstacles:
        return chosen(self._obstacles, overlapping(self._index, np.array(low, float), np.array(high, float)))


def known_world_length_m(world: World, config: Config) -> float | None:
    """With the flight's margins and fence, but no sensor to limit its climbs. None if the planner finds no way."""
    try:
        return plan(TrueMap(world, config), world.start, world.goal, config).trajectory.length_m
    except PlanningError:
        return None
