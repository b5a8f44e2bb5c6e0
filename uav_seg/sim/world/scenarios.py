"""Scenario files: a world laid out in YAML. The seed varies whatever the file leaves open."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.errors import InputError
from uav_seg.io.settings import read_settings
from uav_seg.sim.world.conditions import Conditions, FalseReturn
from uav_seg.sim.world.missions import clear_above, enclose, mover
from uav_seg.sim.world.model import RESTING_HEIGHT_M, World
from uav_seg.sim.world.movers import Gate, Intruder, Jib, Mover
from uav_seg.sim.world.scenario_schema import CraneEntry, DroneEntry, Scenario
from uav_seg.sim.world.sites.plot import Plot
from uav_seg.sim.world.structures import hazards
from uav_seg.sim.world.structures.buildings import random_size
from uav_seg.sim.world.structures.design import random_design
from uav_seg.sim.world.structures.lines import power_line
from uav_seg.sim.world.structures.plants import hedge, trees, usual_heights
from uav_seg.sim.world.structures.traffic import parked
from uav_seg.sim.world.terrain import Terrain, hills, on_ground

MOST_TREES = 10_000
_FENCE_ROOM_M, _HORIZON_M = 40.0, 120.0
_LEADS_S = (3.0, 4.0)
_APPROACHES_DEG = (0.0, 45.0, 90.0)  # head-on, oblique and crossing
_JIB_OVERHANG_M = 4.0  # beyond where it meets the drone


def read_scenario(path: str | Path, seed: int) -> World:
    return build_scenario(read_settings(path, Scenario), path, seed, np.random.default_rng(seed))


def build_scenario(scenario: Scenario, path: str | Path, seed: int, rng: np.random.Generator) -> World:
    count = sum(np.diff(wood.area, axis=0).prod() / 1e4 * wood.trees_per_hectare for wood in scenario.woods)
    if count > MOST_TREES:
        raise InputError(f"{path}: the woods would hold {count:,.0f} trees, and the limit is {MOST_TREES:,}")
    ends = np.array([scenario.start, scenario.goal])
    fence = np.array(scenario.fence) if scenario.fence else _around(ends[:, :2], _FENCE_ROOM_M)
    places: list[ArrayLike] = [fence, *(line.route for line in scenario.lines), *(pond.area for pond in scenario.water)]
    places += [*(wall.ends for wall in scenario.walls), *(np.array(wire.ends)[:, :2] for wire in scenario.wires)]
    region = _around(np.concatenate(places), _HORIZON_M)
    plot = Plot(rng, hills(rng, region, **scenario.terrain.model_dump()))
    _build(plot, scenario)
    _add_hazards(plot, scenario)
    forward = ends[1, :2] - ends[0, :2]
    aimed: list[Mover] = [_intruder(rng, entry, forward) for entry in scenario.drones]
    aimed += [_add_crane(plot, entry, forward) for entry in scenario.cranes]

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
    return replace(
        world,
        movers=(*movers, *aimed),
        states_bounds=bool(scenario.fence or scenario.ceiling_m),
        conditions=Conditions(**scenario.conditions.model_dump()),
        false_returns=tuple(
            FalseReturn(tuple(_raised(terrain, one.at)), one.within_m) for one in scenario.false_returns
        ),
    )


def _raised(terrain: Terrain, spots: ArrayLike) -> np.ndarray:
    """Points (..., 3) whose heights were over the ground."""
    points = np.array(spots, float)
    points[..., 2] += terrain.height(points[..., :2])
    return points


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


def _add_hazards(plot: Plot, scenario: Scenario) -> None:
    terrain = plot.terrain
    for wire in scenario.wires:
        ends = _raised(terrain, wire.ends)
        shapes = hazards.lone_wire(ends, wire.diameter_m, wire.sag_m)
        plot.parts.append(shapes if wire.reflectance is None else shapes.reflecting(wire.reflectance))
        if wire.poles:
            plot.parts.append(hazards.poles(terrain.height, ends[np.array(wire.ends)[:, 2] > 0]))
    plot.parts += [hazards.wall(terrain.height, **wall.model_dump()) for wall in scenario.walls]
    plot.parts += [hazards.water(terrain, np.array(pond.area)) for pond in scenario.water]


def _intruder(rng: np.random.Generator, entry: DroneEntry, forward: np.ndarray) -> Intruder:
    drawn = rng.choice([-1, 1]) * rng.choice(_APPROACHES_DEG) + rng.uniform(-10, 10)
    approach = np.radians(drawn if entry.approach_deg is None else entry.approach_deg)
    gate, lead_s = Gate(np.array(entry.trigger), forward), entry.lead_s or rng.uniform(*_LEADS_S)
    return Intruder(hazards.small_drone(), gate, entry.speed_m_s, approach, lead_s)


def _add_crane(plot: Plot, entry: CraneEntry, forward: np.ndarray) -> Jib:
    foot, meeting = _raised(plot.terrain, [(*entry.at, 0.0), entry.meets])
    radius = float(np.hypot(*(meeting - foot)[:2]))
    mast, jib = hazards.crane(foot, meeting[2] - foot[2], radius + _JIB_OVERHANG_M)
    plot.parts.append(mast)
    rate, lead_s = (
        entry.speed_m_s / radius * (-1 if entry.clockwise else 1),
        entry.lead_s or plot.rng.uniform(*_LEADS_S),
    )
    return Jib(jib, np.append(foot[:2], meeting[2]), Gate(meeting[:2], forward), rate, lead_s)
