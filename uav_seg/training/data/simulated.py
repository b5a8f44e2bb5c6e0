"""The kinds of simulated scene, and scores on seeds that are kept out of training."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from uav_seg.segmentation.segmenter import Segmenter
from uav_seg.sim.survey import AIRCRAFT, DRONE, survey
from uav_seg.sim.world.model import World
from uav_seg.sim.worlds import make_world
from uav_seg.training.config import SceneKind
from uav_seg.training.data.clutter import beside_things, lived_in, room
from uav_seg.training.data.pasting import pasted_scene, random_scanner, tower_scene
from uav_seg.training.data.scenes import Points, Scene
from uav_seg.training.data.store import SceneStore
from uav_seg.training.data.views import View, drone_views
from uav_seg.training.scores import Score

# Seeds below the first are left to flight campaigns, so that those never fly in a world that was trained on.
FIRST_VALIDATION_SEED, FIRST_TEST_SEED, FIRST_TRAINING_SEED = 1_000_000, 1_100_000, 3_000_000
SCENARIOS = ("corridor", "city", "corridor", "forest", "suburb")
SCORED_RANGE_M = 30.0


def simulate(kind: SceneKind, seed: int, hosts: list[Scene]) -> list[Scene]:
    """One or more views of a new scene. `hosts` are the real surveys that things are pasted into."""
    rng = np.random.default_rng([seed, *kind.encode()])
    if kind == "pasted":
        return [pasted_scene(rng, hosts)]
    if kind == "towers":
        return [tower_scene(rng)]
    if kind == "aerial":
        return [Scene.of(_from_above(rng, _world(rng, seed)))]
    views: list[View] = []
    while not views:  # a sensor in open sky may see nothing
        views = _flights(rng, _world(rng, seed)) if kind == "flights" else _from_the_ground(rng, seed)
    return [_seen(view) for view in views]


def unseen(kind: SceneKind, scenes: int, first_seed: int = FIRST_VALIDATION_SEED) -> Iterator[Points]:
    """Clouds to score. Of a sensor's views, only the points within SCORED_RANGE_M have labels."""
    store = SceneStore()
    for seed in range(first_seed, first_seed + scenes):
        for scene in store.get(f"unseen-{kind}-{seed}", partial(_unseen, kind, seed)):
            xyz, targets = scene.points.xyz, scene.points.targets
            yield Points(xyz, targets * (scene.from_above | (np.linalg.norm(xyz, axis=1) <= SCORED_RANGE_M)))


def score_unseen(segmenter: Segmenter, kind: SceneKind, scenes: int, first_seed: int = FIRST_VALIDATION_SEED) -> Score:
    clouds = unseen(kind, scenes, first_seed)
    return Score.pooled([Score.of(points.labels, segmenter.segment(points.xyz).labels) for points in clouds])


def _unseen(kind: SceneKind, seed: int) -> list[Scene]:
    if kind != "flights":
        return simulate(kind, seed, [])
    rng = np.random.default_rng(seed)
    return [_seen(view) for view in drone_views(rng, _world(rng, seed))]


def _world(rng: np.random.Generator, seed: int) -> World:
    """Worlds for scoring are those that campaigns fly in. Half of those for training hold more."""
    world = make_world(SCENARIOS[seed % len(SCENARIOS)], seed)
    return lived_in(rng, world) if seed >= FIRST_TRAINING_SEED and rng.random() < 0.5 else world


def _seen(view: View) -> Scene:
    points = Points.of(view.xyz - view.origin, view.fine)
    return Scene.of(points, from_above=False, centres=np.linalg.norm(points.xyz, axis=1) <= 1.2 * SCORED_RANGE_M)


def _flights(rng: np.random.Generator, world: World) -> list[View]:
    """Short flights cost little, and their sparse views are the hardest."""
    first, second, full = rng.integers((1, 5, 20), (4, 15, 41)).tolist()
    flights = [[first], [int(rng.integers(1, 7))], [second, full] if rng.random() < 0.5 else [second]]
    return [view for after in flights for view in drone_views(rng, world, after)]


def _from_the_ground(rng: np.random.Generator, seed: int) -> list[View]:
    world = room(rng) if rng.random() < 0.4 else lived_in(rng, make_world(rng.choice(["city", "suburb"]), seed))
    return [
        view for after in (1, 1, int(rng.integers(2, 8))) for view in drone_views(rng, world, [after], beside_things)
    ]


def _from_above(rng: np.random.Generator, world: World) -> Points:
    density = np.exp(rng.uniform(np.log(2), np.log(50)))
    half = min(np.sqrt(120_000 / density), 140.0) / 2
    centre = world.start[:2] + rng.random() * (world.goal - world.start)[:2]
    scanner = random_scanner(rng, DRONE if density > 15 and rng.random() < 0.5 else AIRCRAFT)
    xyz, _, fine = survey(world, density, int(rng.integers(2**31)), [centre - half, centre + half], scanner)
    return Points.of(xyz, fine)
