"""Worlds by name or from a scenario file."""

from collections.abc import Callable
from pathlib import Path
from zlib import crc32

import numpy as np

from uav_seg.errors import InputError
from uav_seg.sim.world.missions import draw_mission
from uav_seg.sim.world.model import World
from uav_seg.sim.world.sites.corridor import corridor
from uav_seg.sim.world.sites.forest import forest
from uav_seg.sim.world.sites.plot import Site
from uav_seg.sim.world.sites.town import city, suburb

SITES: dict[str, Callable[[np.random.Generator], Site]] = {
    "corridor": corridor,
    "city": city,
    "forest": forest,
    "suburb": suburb,
}


def make_world(scenario: str | Path, seed: int) -> World:
    """The same scenario and seed always give the same world."""
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, but is {seed}")
    name = str(scenario).lower()
    rng = np.random.default_rng([seed, crc32(name.encode())])
    if name not in SITES:
        from uav_seg.sim.world.scenarios import read_scenario  # the sites need no YAML
        from uav_seg.sim.world.trials import TRIALS, draw_trial

        if Path(scenario).is_file():
            return read_scenario(scenario, seed)
        if name in TRIALS:
            return draw_trial(name, seed, rng)
        names = ", ".join([*SITES, *TRIALS])
        raise InputError(f"unknown scenario {str(scenario)!r}: give {names} or a scenario file")
    kind, world = rng.integers(3), None
    while world is None:
        world = draw_mission(SITES[name](rng), name, seed, on_the_ground=bool(kind == 0), descends=bool(kind == 1))
    return world
