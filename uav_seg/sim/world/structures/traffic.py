"""Vehicles, people and street furniture."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import BOX, Shapes, capsules, join, polylines, solids, vectors
from uav_seg.sim.world.terrain import Ground, heading, on_ground

Traveller = Literal["car", "van", "lorry", "person"]
SPEEDS_M_S = {"car": (4.0, 13.0), "van": (4.0, 11.0), "lorry": (3.0, 9.0), "person": (0.8, 2.0)}

# Boxes as centre x, centre z and half sizes; then the axles' x and the wheels' radius.
_VEHICLES = {
    "car": ([(0, 0.6, 2.15, 0.88, 0.35), (-0.25, 1.2, 1.15, 0.76, 0.27)], 1.35, 0.32),
    "van": ([(-0.45, 1.35, 2.25, 1.0, 1.05), (2.2, 0.8, 0.5, 0.95, 0.5)], 1.75, 0.36),
    "lorry": ([(-1.1, 2.3, 3.7, 1.25, 1.35), (3.8, 1.7, 1.0, 1.2, 1.2)], 3.2, 0.5),
}


def traveller(rng: np.random.Generator, kind: Traveller) -> Shapes:
    """A vehicle or person standing on the origin and facing x."""
    scale = rng.uniform(0.9, 1.1)
    if kind == "person":
        lows = [(0.15, 0.1, 0.08), (-0.15, -0.1, 0.08), (0, 0, 1.0), (0, 0, 1.62)]
        highs = [(0, 0.1, 0.9), (0, -0.1, 0.9), (0, 0, 1.32), (0, 0, 1.66)]
        return capsules(scale * np.array(lows), scale * np.array(highs), (0.08, 0.08, 0.2, 0.1), Fine.PERSON)
    rows, axle, wheel = _VEHICLES[kind]
    boxes, axles = scale * np.array(rows), scale * np.array([-axle, axle])
    track = boxes[0, 3] - wheel
    wheels = capsules(vectors(axles, -track, wheel), vectors(axles, track, wheel), wheel, Fine.VEHICLE)
    return join([solids(BOX, vectors(boxes[:, 0], 0, boxes[:, 1]), boxes[:, 2:], Fine.VEHICLE), wheels])


def random_vehicle(rng: np.random.Generator) -> Traveller:
    kinds: tuple[Traveller, ...] = ("car", "van", "lorry")
    return kinds[rng.choice(3, p=[0.75, 0.18, 0.07])]


def parked(
    rng: np.random.Generator, ground: Ground, xy: ArrayLike, yaw: float, kind: Traveller | None = None
) -> Shapes:
    return traveller(rng, kind or random_vehicle(rng)).placed(on_ground(ground, xy), yaw)


def street_lamp(rng: np.random.Generator, ground: Ground, xy: ArrayLike, yaw: float) -> Shapes:
    height, reach = rng.uniform(4, 10), rng.uniform(0.3, 2.0) * heading(yaw)
    knots = on_ground(ground, xy) + np.array([(0, 0, 0), (0, 0, height), (*reach, height + 0.3)])
    lantern = solids(BOX, knots[-1], (0.35, 0.15, 0.07), Fine.STREET_FURNITURE, yaw=yaw)
    return join([polylines(knots, 0.06, Fine.STREET_FURNITURE), lantern])


def fence(rng: np.random.Generator, ground: Ground, first: ArrayLike, last: ArrayLike) -> Shapes:
    """Close-boarded panels between two points x, y."""
    step = np.subtract(last, first)
    length, half_height = np.linalg.norm(step), rng.uniform(0.5, 1.0)
    count = max(1, round(length / 4))
    feet = on_ground(ground, np.asarray(first) + (np.arange(count)[:, None] + 0.5) / count * step)
    sizes, yaw = (length / count / 2, 0.03, half_height + 0.1), np.arctan2(step[1], step[0])
    return solids(BOX, feet + vectors(0, 0, half_height - 0.1), sizes, Fine.STREET_FURNITURE, yaw=yaw)
