"""Scenario files: a world laid out in YAML. The seed varies whatever the file leaves open."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from uav_seg.config import Settings
from uav_seg.errors import InputError
from uav_seg.io.settings import read_settings
from uav_seg.sim.world.missions import clear_above, enclose, mover
from uav_seg.sim.world.model import RESTING_HEIGHT_M, World
from uav_seg.sim.world.sites.plot import Plot
from uav_seg.sim.world.structures.buildings import Roof, Use, random_size
from uav_seg.sim.world.structures.design import Family, random_design
from uav_seg.sim.world.structures.lines import power_line
from uav_seg.sim.world.structures.plants import Species, hedge, trees, usual_heights
from uav_seg.sim.world.structures.traffic import Traveller, parked
from uav_seg.sim.world.terrain import hills, on_ground

MOST_TREES = 10_000
_FENCE_ROOM_M, _HORIZON_M = 40.0, 120.0

Coordinate = Annotated[float, Field(ge=-2000, le=2000)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
Size = Annotated[float, Field(ge=1, le=200)]
Height = Annotated[float, Field(ge=0, le=200)]
Place = tuple[Coordinate, Coordinate]


def _apart(ends: tuple[Place, Place]) -> tuple[Place, Place]:
    if np.hypot(*np.subtract(*ends)) < 1:
        raise ValueError("its two ends should be at least 1 m apart")
    return ends


def _spans(route: list[Place]) -> list[Place]:
    lengths = np.linalg.norm(np.diff(route, axis=0), axis=1)
    if lengths.min() < 20 or lengths.max() > 1000:
        raise ValueError("each span should be 20 to 1000 m long")
    return route


def _corners(corners: tuple[Place, Place]) -> tuple[Place, Place]:
    (x0, x1), (y0, y1) = map(sorted, zip(*corners, strict=True))
    if min(x1 - x0, y1 - y0) < 1:
        raise ValueError("should be two opposite corners of an area at least 1 m wide")
    return (x0, y0), (x1, y1)


Ends = Annotated[tuple[Place, Place], AfterValidator(_apart)]
Area = Annotated[tuple[Place, Place], AfterValidator(_corners)]


class TerrainEntry(Settings):
    relief_m: Annotated[float, Field(ge=0, le=100)] = 0.0
    slope: Annotated[float, Field(ge=0, le=1)] = 0.0
    cliff_m: Annotated[float, Field(ge=0, le=60)] = 0.0


class LineEntry(Settings):
    route: Annotated[list[Place], Field(min_length=2, max_length=30), AfterValidator(_spans)]
    family: Family | None = None
    arm_height_m: Annotated[float, Field(ge=7, le=60)] | None = None
    string_m: Annotated[float, Field(ge=0.2, le=7)] | None = None
    bundle: Annotated[int, Field(ge=1, le=8)] | None = None
    wire_radius_m: Annotated[float, Field(ge=0.002, le=0.03)] | None = None
    strain_share: Annotated[float, Field(ge=0, le=1)] | None = None
    v_strings: bool | None = None
    optical_cable: bool | None = None


class BuildingEntry(Settings):
    at: Place
    use: Use = "house"
    size_m: tuple[Size, Size, Size] | None = None
    roof: Roof | None = None
    yaw_deg: Degrees = 0.0


class TreeEntry(Settings):
    at: Place
    species: Species = "broadleaf"
    height_m: Annotated[float, Field(ge=0.5, le=60)] | None = None


class WoodEntry(Settings):
    area: Area
    species: Species = "broadleaf"
    trees_per_hectare: Annotated[float, Field(ge=1, le=2000)] = 120.0


class HedgeEntry(Settings):
    ends: Ends


class VehicleEntry(Settings):
    at: Place
    kind: Traveller = "car"
    yaw_deg: Degrees = 0.0


class MoverEntry(Settings):
    ends: Ends
    kind: Traveller = "car"
    speed_m_s: Annotated[float, Field(gt=0, le=40)] | None = None


class Scenario(Settings):
    start: tuple[Coordinate, Coordinate, Height]  # the height is over the ground; 0 is landed
    goal: tuple[Coordinate, Coordinate, Height]
    fence: Area | None = None
    ceiling_m: Size | None = None  # over the ground at the start
    terrain: TerrainEntry = TerrainEntry()
    lines: list[LineEntry] = Field([], max_length=20)
    buildings: list[BuildingEntry] = Field([], max_length=1000)
    trees: list[TreeEntry] = Field([], max_length=1000)
    woods: list[WoodEntry] = Field([], max_length=50)
    hedges: list[HedgeEntry] = Field([], max_length=200)
    vehicles: list[VehicleEntry] = Field([], max_length=1000)
    movers: list[MoverEntry] = Field([], max_length=30)


def read_scenario(path: str | Path, seed: int) -> World:
    scenario, rng = read_settings(path, Scenario), np.random.default_rng(seed)
    count = sum(np.diff(wood.area, axis=0).prod() / 1e4 * wood.trees_per_hectare for wood in scenario.woods)
    if count > MOST_TREES:
        raise InputError(f"{path}: the woods would hold {count:,.0f} trees, and the limit is {MOST_TREES:,}")
    ends = np.array([scenario.start, scenario.goal])
    fence = np.array(scenario.fence) if scenario.fence else _around(ends[:, :2], _FENCE_ROOM_M)
    region = _around(np.concatenate([fence, *(np.array(line.route) for line in scenario.lines)]), _HORIZON_M)
    plot = Plot(rng, hills(rng, region, **scenario.terrain.model_dump()))
    _build(plot, scenario)

    terrain, shapes, landed = plot.terrain, plot.shapes(), bool(ends[0, 2] <= RESTING_HEIGHT_M)
    feet = on_ground(terrain.height, ends[:, :2])
    ends[:, 2] = feet[:, 2] + np.maximum(ends[:, 2], RESTING_HEIGHT_M)
    ceiling = feet[0, 2] + scenario.ceiling_m if scenario.ceiling_m else clear_above(terrain, shapes, fence, ends)
    movers = tuple(mover(rng, terrain, one.kind, np.array(one.ends), one.speed_m_s) for one in scenario.movers)
    world = World(Path(path).stem, seed, terrain, shapes, ends[0], ends[1], enclose(terrain, fence, ceiling), landed)
    for name, end in zip(("start", "goal"), ends, strict=True):
        if (end < world.bounds[0]).any() or (end > world.bounds[1]).any():
            raise InputError(f"{path}: the {name} is outside the fence or above the ceiling")
    if world.distances(world.start)[0][0] < RESTING_HEIGHT_M / 2:
        raise InputError(f"{path}: with seed {seed} the start is inside or against an obstacle")
    return replace(world, movers=movers)


def _around(xy: np.ndarray, room_m: float) -> np.ndarray:
    return np.array([xy.min(axis=0) - room_m, xy.max(axis=0) + room_m])


def _build(plot: Plot, scenario: Scenario) -> None:
    rng, ground = plot.rng, plot.terrain.height
    for line in scenario.lines:
        design = replace(
            random_design(rng, line.family), **line.model_dump(exclude={"route", "family"}, exclude_none=True)
        )
        longest = np.linalg.norm(np.diff(line.route, axis=0), axis=1).max()
        taut = replace(design, catenary_m=max(design.catenary_m, 3 * longest))  # a sag of 4% of the span at most
        plot.lines.append(power_line(rng, ground, line.route, taut))
    for house in scenario.buildings:
        size = np.array(house.size_m) if house.size_m else random_size(rng, house.use)
        plot.add_building(np.array(house.at), house.use, np.radians(house.yaw_deg), size, house.roof)
    for wood in scenario.woods:
        xy = plot.scatter(np.array(wood.area), wood.trees_per_hectare)
        xy = xy[np.linalg.norm(xy[:, None] - [scenario.start[:2], scenario.goal[:2]], axis=-1).min(axis=1) > 11.0]
        plot.add_trees(xy, wood.species, usual_heights(rng, wood.species, len(xy)), lobes=12, spread=0.75)
    plot.parts += [trees(rng, ground, tree.at, tree.species, tree.height_m, 24) for tree in scenario.trees]
    plot.parts += [hedge(rng, ground, *row.ends) for row in scenario.hedges]
    plot.parts += [parked(rng, ground, car.at, np.radians(car.yaw_deg), car.kind) for car in scenario.vehicles]
