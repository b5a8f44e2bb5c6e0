"""A piece of land being built on, and the site that it becomes."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.shapes import Shapes, join
from uav_seg.sim.world.structures.buildings import Roof, Use, building, random_size
from uav_seg.sim.world.structures.design import Design
from uav_seg.sim.world.structures.lines import Line, power_line
from uav_seg.sim.world.structures.plants import Species, hedge, trees
from uav_seg.sim.world.structures.traffic import fence, parked
from uav_seg.sim.world.terrain import Terrain, heading

_ENCROACHING_SHARE = 0.08  # of the trees under a line: these have grown into the wires


def square(half_m: float) -> np.ndarray:
    return half_m * np.array([[-1.0, -1.0], [1.0, 1.0]])


@dataclass
class Plot:
    rng: np.random.Generator
    terrain: Terrain
    parts: list[Shapes] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    roads: list[np.ndarray] = field(default_factory=list)  # each (2, 2): its ends
    footprints: list[np.ndarray] = field(default_factory=list)  # each x, y, yaw, half length, half width

    def shapes(self) -> Shapes:
        return join([*self.parts, *(line.shapes for line in self.lines)]).within(self.terrain.region)

    def add_line(self, route: np.ndarray, design: Design) -> bool:
        """Unless it would foul a line that is already there."""
        line = power_line(self.rng, self.terrain.height, route, design)
        others = ShapeIndex(join(other.shapes for other in self.lines))
        probes = np.concatenate([line.shapes.a, line.shapes.boxes.mean(axis=1)])
        clear = bool(others.distances(probes, 3.0).min() >= 3.0)
        self.lines += [line] * clear
        return clear

    def add_road(self, xy: ArrayLike, yaw: float, half_length_m: float) -> None:
        self.roads.append(xy + np.outer([-half_length_m, half_length_m], heading(yaw)))
        self.footprints.append(np.r_[xy, yaw, half_length_m, 3.5])

    def add_building(self, xy: np.ndarray, use: Use, yaw: float, size_m: np.ndarray, roof: Roof | None = None) -> None:
        self.parts.append(building(self.rng, self.terrain.height, xy, use, yaw, size_m, roof))
        self.footprints.append(np.r_[xy, yaw, size_m[:2] / 2])

    def add_homestead(self, xy: np.ndarray, yaw: float, lot_m: np.ndarray) -> None:
        """A house on its lot, with what gathers round one: a shed, a car, hedges and fences."""
        rng, ground, axes = self.rng, self.terrain.height, heading([yaw, yaw + np.pi / 2])
        size = np.minimum(random_size(rng, "house"), np.append(np.maximum(lot_m - (4, 8), 5), np.inf))
        self.add_building(xy, "house", yaw + rng.normal(0, 0.04), size)
        corners = xy + (np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (lot_m / 2 - 0.7)) @ axes
        spots = rng.permutation(xy + 0.72 * (corners - xy))
        if rng.random() < 0.5:
            self.add_building(spots[0], "shed", yaw, random_size(rng, "shed"))
        if rng.random() < 0.5:
            self.parts.append(parked(rng, ground, spots[1], yaw + np.pi / 2, "car"))
        for first, last, luck in zip(corners, np.roll(corners, 1, axis=0), rng.random(4), strict=True):
            if luck < 0.5:
                self.parts.append((hedge if luck < 0.36 else fence)(rng, ground, first, last))

    def vacant(self, xy: np.ndarray, room_m: float) -> np.ndarray:
        """Which points (N, 2) are that far outside every road and building."""
        prints = np.reshape(self.footprints, (-1, 5))
        offsets = xy[:, None] - prints[:, :2]
        along, across = (np.abs((offsets * heading(prints[:, 2] + turn)).sum(axis=-1)) for turn in (0, np.pi / 2))
        return ((along > prints[:, 3] + room_m) | (across > prints[:, 4] + room_m)).all(axis=1)

    def headroom(self, xy: np.ndarray, reach_m: float) -> np.ndarray:
        """The height over the ground at (N, 2) of the lowest phase within reach; inf where there is none."""
        wires = np.concatenate([np.empty((0, 3)), *(span.reshape(-1, 3) for line in self.lines for span in line.spans)])
        _, nearest = cKDTree(wires[:, :2]).query(xy, 12, distance_upper_bound=reach_m)
        return np.append(wires[:, 2], np.inf)[nearest].min(axis=1) - self.terrain.height(xy)

    def add_trees(
        self, xy: np.ndarray, species: Species, heights_m: np.ndarray, lobes: int, spread: float = 1.0
    ) -> None:
        """None on a road or roof, though crowns overhang both. Those under a line are cut back, but for a few."""
        room = self.headroom(xy, 8.0)
        missed = (self.rng.random(len(xy)) < _ENCROACHING_SHARE) & (room < 1.6 * heights_m)
        heights = np.where(missed, room + 1.0, np.minimum(heights_m, room - 4.0))
        keep = self.vacant(xy, 0.8) & (heights > (0.5 if species == "bush" else 3.0))
        self.parts.append(trees(self.rng, self.terrain.height, xy[keep], species, heights[keep], lobes, spread))

    def scatter(self, region: np.ndarray, per_hectare: float) -> np.ndarray:
        """Places (N, 2), in random order, that are irregular but seldom very close."""
        spacing = 100.0 / np.sqrt(per_hectare)
        counts = np.maximum(np.round((region[1] - region[0]) / spacing), 1).astype(int)
        cells = self.rng.permutation(np.indices(tuple(counts)).reshape(2, -1).T)
        return region[0] + (cells + self.rng.uniform(0.05, 0.95, cells.shape)) / counts * (region[1] - region[0])


@dataclass(frozen=True)
class Site:
    plot: Plot
    region: np.ndarray  # (2, 2): where the scenery is complete
    mission: str
    hazards: Callable[[int], tuple[np.ndarray, np.ndarray]]  # N points (N, 3) to fly through, and headings (N,)
    highest_m: float = np.inf  # of a start or goal over the ground
    cube: bool = False  # the bounds are a cube on the region
    low_ceiling: bool = False  # the ceiling keeps the drone from flying over everything
    open_land: bool = False
