"""Runs every kernel that a flight can need, on a made-up scene."""

from functools import cache

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.trajectory import State
from uav_seg.config import Config, MapSettings
from uav_seg.flight.navigator import UNBOUNDED, Navigator
from uav_seg.flight.steering import steer
from uav_seg.flight.visibility import seen_air
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.tracks import tracker
from uav_seg.mapping.tracks.model import Tracks
from uav_seg.planning.routing import AT_REST, candidate_routes
from uav_seg.planning.search import find_route
from uav_seg.planning.seeding import FIRST_NODE_BITS, seed_routes, tighten
from uav_seg.planning.space import duration, make_space


@cache
def warm_up_kernels() -> None:
    config, rng = Config(map=MapSettings(window_m=(48, 48, 32))), np.random.default_rng(0)
    map, start, goal = LiveMap(config, None), np.zeros(3), np.array([6.0, 0, 0])
    _scan_a_scene(map)
    tracker.warm_up()
    navigator = Navigator(config, map, np.eye(3))
    navigator.set_waypoints(goal)
    navigator.step(State(start, AT_REST, AT_REST, 0.0), 0.0)

    space = make_space(map.field, UNBOUNDED, 1.0, navigator.promise.pace)
    tighten(space, find_route(space, start, goal, FIRST_NODE_BITS)[1])
    route = next(candidate_routes(space, seed_routes(space, start, goal), rng))
    duration(space.pace, 1.0, 0.0, 0.0)
    air = seen_air(map, navigator.promise, 1.0, start, start)
    steer(space, air, config.limits, route, 1, AT_REST, np.array([5.0, 10.0]))


def _scan_a_scene(map: LiveMap) -> None:
    """A floor and a wire, from far enough apart to move the window; then the floor alone, so that cells clear."""
    floor, wire = np.mgrid[-20:20:0.5, -20:20:0.5, -5:-4].reshape(3, -1).T, np.linspace((-12, -15, 2), (-12, 15, 2), 60)
    for step in range(16):
        xyz = np.vstack([floor, wire, wire[:45:8] * (-1, 1, 1)]) if step < 8 else floor
        map.add_scan(Scan(0.3 * step, xyz, np.array([20.0 * (step == 0), 0, 0]), np.eye(3)))
    map.add_labels(floor, np.full(len(floor), Label.GROUND, np.uint8), np.ones(len(floor), np.float32))
    map.forget_trails(Tracks(0.0, np.ones((1, 3)), np.ones((1, 3)), np.ones(1), np.ones(1)))
    map.occupied()
