"""Small things that the simulator's worlds lack, and that a network would otherwise take for towers or wires."""

from dataclasses import replace

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.model import World
from uav_seg.sim.world.shapes import BOX, SPHEROID, Shapes, capsules, join, polylines, solids, vectors
from uav_seg.sim.world.structures.traffic import traveller
from uav_seg.sim.world.structures.wires import catenary
from uav_seg.sim.world.terrain import Ground, hills, on_ground

THING = Fine.STREET_FURNITURE


def clutter(rng: np.random.Generator, ground: Ground, xy: np.ndarray, tallest_m: float = 5.0) -> Shapes:
    """Furniture, signs, railings and people at (N, 2)."""
    return join(_thing(rng, tallest_m).placed(foot, rng.uniform(0, 7)) for foot in on_ground(ground, xy))


def line_fittings(rng: np.random.Generator, line: Shapes) -> Shapes:
    """Warning spheres on the shield wires, and plates and nests in the steelwork."""
    parts = []
    for fine, kind, most, size in (
        (Fine.SHIELD_WIRE, SPHEROID, 6, np.full(3, 0.3)),
        (Fine.LATTICE, BOX, 8, rng.uniform(0.02, (0.6, 0.3, 0.5))),
    ):
        places = line.a[line.fine == fine]
        if len(places) and rng.random() < 0.25:
            parts.append(solids(kind, rng.choice(places, rng.integers(1, most)), size, fine))
    return join(parts)


def lived_in(rng: np.random.Generator, world: World) -> World:
    """The world with clutter on the ground, and cables that run from walls and poles, perhaps through trees."""
    shapes, ground = world.shapes.within(world.bounds), world.terrain.height
    low, high = world.bounds
    parts = [world.shapes, line_fittings(rng, shapes), clutter(rng, ground, rng.uniform(low, high, (40, 3))[:, :2])]
    posts = shapes.a[np.isin(shapes.fine, (Fine.WALL, Fine.POLE)), :2]
    for _ in range(rng.integers(8) if len(posts) else 0):
        first = rng.choice(posts)
        near = posts[np.abs(np.linalg.norm(posts - first, axis=1) - 28) < 16]
        if len(near):
            ends = on_ground(ground, np.array([first, rng.choice(near)])) + vectors(0, 0, rng.uniform(4.5, 9, 2))
            cable = catenary(ends[:1], ends[1:], rng.uniform(120, 500))
            parts.append(polylines(cable, rng.uniform(0.005, 0.015), Fine.CONDUCTOR))
    return replace(world, shapes=join(parts))


def room(rng: np.random.Generator) -> World:
    """An office, a corridor or a hall, with partitions and furniture."""
    x, y, height = np.exp(rng.uniform(np.log((3, 1.5, 2.5)), np.log((20, 12, 7))))
    floor = hills(rng, np.array([[-40, -40], [40, 40]]), 0.01, 0.0)
    count = int(min(x * y * rng.uniform(0.2, 1.2), 120)) + 2
    along, across = rng.uniform(-1, 1, (2, rng.integers(6)))
    screens = vectors(along * x, across * y, height / 2)
    shapes = [
        solids(BOX, vectors([-x, x], 0, 0), (0.1, y, height), Fine.WALL),
        solids(BOX, vectors(0, [-y, y], 0), (x, 0.1, height), Fine.WALL),
        solids(BOX, (0, 0, height), (x, y, 0.1), Fine.ROOF),
        solids(BOX, screens, (rng.uniform(0.2, y), 0.2, height / 2), Fine.WALL, yaw=rng.integers(2) * np.pi / 2),
        clutter(rng, floor.height, rng.uniform((-x, -y), (x, y), (count, 2)), height),
    ]
    middle = on_ground(floor.height, (0.0, 0.0))
    bounds = np.array([[-x, -y, 0], [x, y, height]]) + middle
    return World("room", 0, floor, join(shapes).placed(middle), middle, middle, bounds)


def beside_things(rng: np.random.Generator, world: World, times: np.ndarray) -> np.ndarray:
    """The route of a sensor that is carried, or stands on a vehicle, near something small."""
    shapes = world.shapes.within(world.bounds)
    sights = shapes.a[shapes.label == Label.OTHER, :2]
    for _ in range(30):
        xy = (rng.choice(sights) + rng.normal(0, 3, 2)).clip(*0.95 * world.bounds[:, :2])
        path = on_ground(world.terrain.height, xy + np.outer(times, rng.normal(0, 0.5, 2)))
        path[:, 2] += rng.uniform(0.6, 2.2)
        if world.distances(path, times)[0].min() > 0.4:
            break
    return path


def _thing(rng: np.random.Generator, tallest_m: float) -> Shapes:
    kind = rng.choice(["box", "shelves", "sign", "railing", "tangle", "person"], p=[0.25, 0.25, 0.15, 0.1, 0.15, 0.1])
    x, y, height = rng.uniform((0.2, 0.2, 0.5), (1.2, 0.6, 2.2))
    if kind == "person":
        return traveller(rng, "person")
    if kind == "box":
        return solids(BOX, (0, 0, height / 2), (x, y, height / 2), THING)
    if kind == "sign":
        top = rng.uniform(0.4, 1.0) * tallest_m
        return join([capsules((0, 0, 0), (0, 0, top), 0.04, THING), solids(BOX, (0, 0, top), (y, 0.02, y), THING)])
    if kind == "tangle":  # bicycles, chairs and stands
        return polylines(rng.uniform((-x, -y, 0), (x, y, height), (rng.integers(5, 14), 3)), 0.03, THING)
    levels = np.linspace(height, 0, rng.integers(1, 5), endpoint=False)
    if kind == "railing":
        posts, levels = np.linspace(-4 * x, 4 * x, rng.integers(3, 9)), 0.7 * levels
        rails = capsules(vectors(-4 * x, 0, levels), vectors(4 * x, 0, levels), 0.02, THING)
        return join([rails, capsules(vectors(posts, 0, -0.3), vectors(posts, 0, levels[0]), 0.03, THING)])
    legs = vectors([-x, -x, x, x], [-y, y, -y, y], 0)
    boards = solids(BOX, vectors(0, 0, levels), (x, y, 0.02), THING)
    return join([boards, capsules(legs, legs + vectors(0, 0, height), 0.025, THING)])
