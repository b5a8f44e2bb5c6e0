"""Trials: small scenarios that each set one trap for a planner, varied by seed."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from uav_seg.sim.world.missions import Slack
from uav_seg.sim.world.model import World
from uav_seg.sim.world.scenario_schema import Scenario
from uav_seg.sim.world.scenarios import build_scenario
from uav_seg.sim.world.terrain import heading

Keys = dict[str, Any]  # of a scenario file
Rng = np.random.Generator

HEIGHT_M = 15.0
_CONDITIONS = {"wind_m_s": 3, "dust_per_scan": 1, "sensor_strength": 1, "dropout_share": 0.005, "wire_reflectance": 0.2}
_USUAL = {"start": (0, 0, HEIGHT_M), "goal": (100, 0, HEIGHT_M), "conditions": _CONDITIONS}
_LEAST_SLACK_M = 0.9  # of the start and the goal, beyond the default margins
_LATTICES = ("cat_head", "cup", "delta", "multi_circuit", "donau")
_TO_WIRE_M = {"descent_by_line": (4.0, 7.0), "line_crossing": (0.0, 2.5)}  # from the straight way


def draw_trial(name: str, seed: int, rng: Rng) -> World:
    nearest, furthest = _TO_WIRE_M.get(name, (0.0, np.inf))
    while True:
        world = build_scenario(Scenario.model_validate(_USUAL | TRIALS[name](rng)), name, seed, rng)
        way = np.linspace(world.start, world.goal, 200)
        has_room = Slack(world.terrain, world.shapes)(way[[0, -1]]).min() >= _LEAST_SLACK_M
        if has_room and nearest <= world.distances(way)[1].min() <= furthest:
            return world


def _side(rng: Rng) -> int:
    return int(rng.choice([-1, 1]))


def _route(through: tuple[float, float], yaw_deg: float, offsets_m: list[float]) -> list[list[float]]:
    return (through + np.outer(offsets_m, heading(np.radians(yaw_deg)))).tolist()


def _span(rng: Rng, x: float, z: float, yaw_deg: float, half_m: float) -> Keys:
    """A wire whose lowest point is on the track."""
    sag = rng.uniform(0.005, 0.012) * half_m
    return {"ends": [(*end, z + sag) for end in _route((x, 0), yaw_deg, [-half_m, half_m])], "sag_m": sag}


def _shallow_wire(rng: Rng) -> Keys:
    wire = _span(rng, rng.uniform(85, 95), rng.uniform(12, 13), _side(rng) * rng.uniform(5, 8), 130)
    return {"goal": (180, 0, HEIGHT_M), "wires": [wire]}


def _descent_by_line(rng: Rng) -> Keys:
    route = _route((rng.uniform(0, 60), _side(rng) * rng.uniform(8, 18)), rng.uniform(-4, 4), [-120, 120])
    line = {"route": route, "family": rng.choice(_LATTICES), "arm_height_m": rng.uniform(22, 28), "string_m": 2.5}
    return {"start": (0, 0, rng.uniform(38, 45)), "goal": (rng.uniform(40, 80), 0, rng.uniform(4, 7)), "lines": [line]}


def _guy(rng: Rng) -> Keys:
    x, shift, side = rng.uniform(55, 65), rng.uniform(-1, 1), _side(rng)
    return {"wires": [{"ends": [(x, shift - 6 * side, 0), (x + rng.uniform(-4, 4), shift + 18 * side, 60)]}]}


def _black_cable(rng: Rng) -> Keys:
    wire = _span(rng, rng.uniform(55, 65), rng.uniform(15.3, 15.9), rng.uniform(75, 105), 60)
    return {"wires": [wire | {"reflectance": 0.05}]}


def _drone(rng: Rng) -> Keys:
    return {"drones": [{"trigger": (rng.uniform(22, 35), 0), "speed_m_s": rng.uniform(6, 10)}]}


def _jib(rng: Rng) -> Keys:
    """At rest the jib lies beside the track, and points toward the start or the goal."""
    x, radius, angle = rng.uniform(55, 65), rng.uniform(22, 30), np.radians(rng.uniform(35, 45))
    side, ahead = _side(rng), _side(rng)
    at = (x + ahead * radius * np.cos(angle), side * radius * np.sin(angle))
    return {"cranes": [{"at": at, "meets": (x, 0, HEIGHT_M + rng.uniform(-0.3, 0.3)), "clockwise": side != ahead}]}


def _dust(rng: Rng) -> Keys:
    return {"conditions": _CONDITIONS | {"dust_per_scan": 10}}


def _false_return(rng: Rng) -> Keys:
    """Just ahead of the start, or in mid-flight. The drone loses it from view as it comes near."""
    x = rng.uniform(4.5, 11) if rng.random() < 0.5 else rng.uniform(30, 70)
    at = (x, rng.uniform(-0.3, 0.3), HEIGHT_M - rng.uniform(0.9, 1.1))
    return {"false_returns": [{"at": at, "within_m": rng.uniform(5, 12)}]}


def _down(rng: Rng) -> Keys:
    low = rng.uniform(5, 15)
    return {"start": (0, 0, low + 40), "goal": (*rng.uniform(-0.5, 0.5, 2), low)}


def _up(rng: Rng) -> Keys:
    low = rng.uniform(5, 15)
    return {"start": (0, 0, low), "goal": (*rng.uniform(-0.5, 0.5, 2), low + 40)}


def _walled(corners: list[list[float]], fence: list[tuple[float, float]]) -> Keys:
    walls = [{"ends": ends, "height_m": 32, "thickness_m": 1} for ends in pairwise(corners)]
    return {"walls": walls, "fence": fence, "ceiling_m": 24}


def _wall(rng: Rng) -> Keys:
    ends = _route((rng.uniform(45, 55), rng.uniform(-15, 15)), rng.uniform(85, 95), [-127, 127])
    return _walled(ends, [(-100, -220), (200, 220)])


def _dead_end(rng: Rng) -> Keys:
    mouth, half = rng.uniform(15, 25), rng.uniform(12, 20)
    left, right = rng.uniform(-4, 4) + np.array([half, -half])
    corners = [[mouth, left], [mouth + 180, left], [mouth + 180, right], [mouth, right]]
    return _walled(corners, [(-80, -120), (320, 120)]) | {"goal": (mouth + 205, 0, HEIGHT_M)}


def _line_crossing(rng: Rng) -> Keys:
    before, z = rng.uniform(50, 170), rng.uniform(14, 28)
    route = _route((40, 0), rng.uniform(75, 105), [-before, 220 - before])
    line = {"route": route, "family": rng.choice(_LATTICES), "arm_height_m": rng.uniform(20, 28), "string_m": 2.5}
    return {"start": (0, 0, z), "goal": (80, 0, z), "lines": [line]}


def _village(rng: Rng) -> Keys:
    """Houses and their trees on a loose grid, and a line of poles along the street that the track crosses."""
    street, z = rng.uniform(75, 105), rng.uniform(5, 8)
    lots = [(street + dx, y) for dx in (-58, -36, -14, 14, 36, 58) for y in np.arange(-66, 67, 22) + rng.uniform(-9, 9)]
    built = [lot + rng.uniform(-2, 2, 2) for lot in lots if rng.random() < 0.75]
    gardens = [at + rng.uniform(9, 12) * heading(rng.uniform(0, 7)) for at in built if rng.random() < 0.7]
    return {
        "start": (0, 0, z),
        "goal": (183, 0, z),
        "buildings": [{"at": tuple(at), "yaw_deg": 90 * rng.integers(2) + rng.normal(0, 5)} for at in built],
        "trees": [{"at": tuple(at), "height_m": rng.uniform(6, 16)} for at in gardens],
        "lines": [
            {"route": _route((street, rng.uniform(-20, 20)), 90, [-120, -80, -40, 0, 40, 80, 120]), "family": "pole"}
        ],
    }


def _open(rng: Rng) -> Keys:
    return {"goal": (*100 * heading(rng.uniform(0, 2 * np.pi)), HEIGHT_M)}


def _hover_start(rng: Rng) -> Keys:
    """A slab 2 m overhead, too small to reach into the view of a level Mid-360, which looks highest."""
    half, base = rng.uniform(0.55, 0.75), HEIGHT_M + rng.uniform(1.95, 2.1)
    ends = _route((0, 0), rng.uniform(0, 180), [-half, half])
    return {"walls": [{"ends": ends, "base_m": base, "height_m": base + 0.3, "thickness_m": 2 * half}]}


def _water(rng: Rng) -> Keys:
    """Low over a lake, to a bridge. The short way is under it, if silence is taken for air."""
    z, ends = rng.uniform(2.5, 3.5), _route((rng.uniform(45, 55), 0), rng.uniform(80, 100), [-150, 150])
    bridge = {"ends": ends, "base_m": rng.uniform(1.0, 1.4), "height_m": rng.uniform(8, 10), "thickness_m": 5}
    return {"start": (0, 0, z), "goal": (100, 0, z), "water": [{"area": [(6, -140), (94, 140)]}], "walls": [bridge]}


def _tower(rng: Rng) -> Keys:
    """Its body is in the way, and its wires are far overhead."""
    route = _route((rng.uniform(55, 65), rng.uniform(-3, 3)), rng.uniform(70, 110), [-200, 0, 200])
    line = {"route": route, "family": rng.choice(_LATTICES), "arm_height_m": rng.uniform(38, 45), "string_m": 2.5}
    return {"lines": [line | {"optical_cable": False}]}


TRIALS: dict[str, Callable[[Rng], Keys]] = {
    draw.__name__.removeprefix("_"): draw
    for draw in (
        _shallow_wire,
        _descent_by_line,
        _guy,
        _black_cable,
        _drone,
        _jib,
        _dust,
        _false_return,
        _down,
        _up,
        _wall,
        _dead_end,
        _line_crossing,
        _village,
        _open,
        _hover_start,
        _water,
        _tower,
    )
}
