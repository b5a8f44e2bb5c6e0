"""Where a mission may fly, mapped tile by tile as it is asked for.

Every obstacle is made solid down to the ground. So from any clear point the way straight up is clear too, and that is
the way an autopilot takes when it returns home.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from uav_seg.lines.model import Lines
from uav_seg.lines.store import PointStore
from uav_seg.mapping.boxes import chosen, joined
from uav_seg.mapping.distance_field import CAP_CELLS, DistanceField, add_obstacles, empty_field
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.missions.air_tiles import CELL_M, EDGE_ERROR_M, ENDLESS_M, THINNING_M, TILE_M, Tiler
from uav_seg.planning.check import chord_slack
from uav_seg.planning.polylines import subdivide

TILES_KEPT = 96
STEP_M = 1.0  # of the chords that a leg is checked in
SPARE_M = 0.05  # so that the climb from any corner passes the check too, and for the rounding of exports
_OCTAGON = np.column_stack([np.cos(np.arange(8) * np.pi / 4), np.sin(np.arange(8) * np.pi / 4)])


@dataclass(frozen=True)
class Boxes:
    """Given obstacles, for the check."""

    obstacles: Obstacles

    def obstacles_near(self, low: np.ndarray, high: np.ndarray) -> Obstacles:
        return _touching(self.obstacles, low, high)


@dataclass(frozen=True)
class LocalMap(Boxes):
    """And their field, for the planner."""

    field: DistanceField


class Airspace:
    """`margins` is by label. `least_m` is kept from unsurveyed land, and from all but the line near home."""

    def __init__(self, store: PointStore, lines: Lines, margins: np.ndarray, least_m: float) -> None:
        self.margins, self.least_m = margins + np.sqrt(3) * THINNING_M, least_m + np.sqrt(3) * THINNING_M
        tiler = Tiler(store, lines, self.margins, self.least_m + EDGE_ERROR_M)
        self.store, self._reach, self._tile = store, tiler.widest_margin_m, lru_cache(TILES_KEPT)(tiler.tile)

    def obstacles_near(self, low: np.ndarray, high: np.ndarray) -> Obstacles:
        tiles = [self._tile(*key) for key in self._keys(low, high)]
        parts = [tile.unsurveyed for tile in tiles] + [tile.seen for tile in tiles if tile.top >= low[2]]
        return joined(*(_touching(part, low, high) for part in parts))

    def is_clear(self, corners: np.ndarray, spare_m: float = SPARE_M) -> bool:
        """Whether the straight legs through (N, 3) corners pass the check. No start inside a margin is excused."""
        return bool(chord_slack(subdivide(corners, STEP_M), self, 0.0).min() >= spare_m)

    def is_surveyed(self, start: np.ndarray, end: np.ndarray) -> bool:
        """Whether the straight line between two places is over surveyed land."""
        line = np.array([[*start[:2], ENDLESS_M / 2], [*end[:2], ENDLESS_M / 2]])
        return bool(chord_slack(subdivide(line, 4 * STEP_M), self, 0.0).min() >= SPARE_M)

    def open_layer(self, corners: np.ndarray, least: float = -np.inf) -> tuple[float, float]:
        """The lowest and highest heights that are clear everywhere between the corners.

        The first is no lower than `least` or any corner. The second is infinite unless there are strays overhead.
        """
        lowest, highest = max(least, corners[:, 2].max()), np.inf
        sides = ConvexHull((corners[:, None, :2] - corners[0, :2] + _OCTAGON).reshape(-1, 2)).equations

        def outside_m(xy: np.ndarray) -> np.ndarray:
            return ((xy - corners[0, :2]) @ sides[:, :2].T + sides[:, 2]).max(axis=-1)

        for key in self._keys(corners.min(axis=0), corners.max(axis=0)):
            if outside_m((np.array(key) + 0.5) * TILE_M) < TILE_M / np.sqrt(2) + self._reach:
                tile = self._tile(*key)
                seen = chosen(tile.seen, tile.seen.high[:, 2] + tile.seen.margin > lowest)
                half = (seen.high - seen.low)[:, :2] / 2
                between = outside_m(seen.low[:, :2] + half) < np.hypot(*half.T) + seen.margin
                lowest = (seen.high[:, 2] + seen.margin)[between].max(initial=lowest)
                highest = min(highest, tile.roof)
        return float(lowest), float(highest)

    def local_map(self, box: np.ndarray) -> LocalMap:
        """Inside a (2, 3) box."""
        near = self.obstacles_near(box[0] - CAP_CELLS * CELL_M, box[1] + CAP_CELLS * CELL_M)
        field = empty_field(box[0], tuple(np.ceil((box[1] - box[0]) / CELL_M).astype(int)), CELL_M)
        add_obstacles(field, near)
        return LocalMap(near, field)

    def _keys(self, low: np.ndarray, high: np.ndarray) -> list[tuple[int, ...]]:
        first, last = np.floor([(low[:2] - self._reach) / TILE_M, (high[:2] + self._reach) / TILE_M]).astype(int)
        return list(product(range(first[0], last[0] + 1), range(first[1], last[1] + 1)))


def _touching(obstacles: Obstacles, low: np.ndarray, high: np.ndarray) -> Obstacles:
    rows = np.arange(len(obstacles))
    for axis in range(3):
        margin = obstacles.margin[rows]
        rows = rows[
            (obstacles.low[rows, axis] - margin <= high[axis]) & (obstacles.high[rows, axis] + margin >= low[axis])
        ]
    return chosen(obstacles, rows)
