"""Houses, sheds, halls and blocks, with every common roof."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import BOX, ROOF, Shapes, capsules, join, place, solids, vectors
from uav_seg.sim.world.terrain import Ground

Use = Literal["house", "shed", "hall", "block"]
Roof = Literal["gable", "hip", "flat", "lean_to", "sawtooth"]
ROOFS: tuple[Roof, ...] = get_args(Roof)

# The least and greatest length, width and height to the eaves, and the share of each roof.
_USES = {
    "house": ((8, 6, 2.3), (20, 12, 8), (0.42, 0.36, 0.16, 0.06, 0)),
    "shed": ((2.5, 2, 2), (8, 6, 3.2), (0.4, 0.05, 0.25, 0.3, 0)),
    "hall": ((20, 14, 4), (70, 50, 13), (0.25, 0, 0.6, 0.05, 0.1)),
    "block": ((12, 10, 9), (35, 22, 60), (0.1, 0.1, 0.8, 0, 0)),
}


def random_size(rng: np.random.Generator, use: Use) -> np.ndarray:
    """Length, width and height to the eaves."""
    low, high = np.array(_USES[use][:2], float)
    return low + (high - low) * rng.random(3) ** (1, 1, 1.7)


def building(
    rng: np.random.Generator,
    ground: Ground,
    xy: ArrayLike,
    use: Use = "house",
    yaw: float | None = None,
    size_m: ArrayLike | None = None,
    roof: Roof | None = None,
) -> Shapes:
    """A building centred on `xy`. A house's wings and porch may reach 4 m beyond its size."""
    yaw = rng.uniform(0, np.pi) if yaw is None else yaw
    length, width, eaves = random_size(rng, use) if size_m is None else np.asarray(size_m, float)
    roof = roof or ROOFS[rng.choice(len(ROOFS), p=_USES[use][2])]
    corners = vectors(length / 2 * np.array([-1, 1, 1, -1]), width / 2 * np.array([-1, -1, 1, 1]), 0)
    centre = np.append(xy, 0.0)
    soil = ground(place(corners, centre, yaw)[:, :2])
    centre[2] = max(soil.mean(), soil.max() - 0.4 * eaves)
    cellar = centre[2] - soil.min() + 2.0
    slope = rng.uniform(0.3, 1.1) if use in ("house", "block") else rng.uniform(0.1, 0.35)
    parts = _wing(rng, (length, width, eaves), cellar, roof, slope)
    if use == "house":
        for _ in range(rng.integers(3)):
            size = np.array([width / 2 + rng.uniform(2, 4), min(width, length / 2) * rng.uniform(0.7, 1), eaves])
            annexe = rng.random() < 0.4
            size[2] = rng.uniform(2.2, 3.0) if annexe else eaves
            wing = join(_wing(rng, size, cellar, "flat" if annexe else roof, slope))
            offset = (rng.uniform(-1, 1) * (length - size[1]) / 2, rng.choice([-1, 1]) * size[0] / 2, 0)
            parts.append(wing.placed(offset, np.pi / 2))
        parts += _house_fittings(rng, (length, width, eaves), slope * (roof in ("gable", "hip")))
    elif use == "block" and rng.random() < 0.5:
        floors = np.arange(3.0, eaves - 2, 3.0)[:, None]
        balconies = vectors(length * np.array([-0.27, 0.27]), width / 2, floors + 0.5)
        parts.append(solids(BOX, balconies, (length * 0.13, 1.3, 0.55), Fine.WALL))
    if roof == "flat" and use in ("hall", "block"):
        parts += _roof_plant(rng, length, width, eaves)
    return join(parts).placed(centre, yaw)


def _wing(rng: np.random.Generator, size: ArrayLike, cellar: float, roof: Roof, slope: float) -> list[Shapes]:
    length, width, eaves = np.asarray(size)
    x, y, overhang = length / 2, width / 2, rng.uniform(0.1, 0.7)
    parts = [solids(BOX, (0, 0, (eaves - cellar) / 2), (x, y, (eaves + cellar) / 2), Fine.WALL)]
    if roof in ("gable", "hip"):
        ridge = x + overhang if roof == "gable" else max(x - y * rng.uniform(0.7, 1.0), 0.0)
        sizes = (x + overhang, y + overhang, min(slope * (y + overhang), 7.0))
        parts.append(solids(ROOF, (0, 0, eaves), sizes, Fine.ROOF, radius=ridge))
    elif roof == "sawtooth":
        teeth = max(2, round(y / 3.5))
        bases = vectors(0, y * ((2 * np.arange(teeth) + 1) / teeth - 1), eaves)
        parts.append(solids(ROOF, bases, (x, y / teeth, 0.6 * y / teeth), Fine.ROOF, radius=x))
    elif roof == "lean_to":
        tilt = min(rng.uniform(0.08, 0.25), 1.2 / y)
        half = y * np.sin(tilt) + 0.05  # thick enough to meet the wall on its high side
        parts.append(solids(BOX, (0, 0, eaves), (x + overhang, y + overhang, half), Fine.ROOF, tilt=tilt))
    else:
        parts.append(solids(BOX, (0, 0, eaves), (x + 0.1, y + 0.1, 0.1), Fine.ROOF))
        if rng.random() < 0.5:
            parapet = rng.uniform(0.2, 1.0)
            parts.append(solids(BOX, vectors(0, [-y, y], eaves), (x, 0.15, parapet), Fine.WALL))
            parts.append(solids(BOX, vectors([-x, x], 0, eaves), (0.15, y, parapet), Fine.WALL))
    return parts


def _house_fittings(rng: np.random.Generator, size: tuple[float, float, float], slope: float) -> list[Shapes]:
    length, width, eaves = size
    rise, parts = min(slope * width / 2, 7.0), []
    if rng.random() < 0.6:
        place_on_roof = (rng.uniform(-0.25, 0.25) * length, rng.uniform(-0.15, 0.15) * width, eaves + rise / 2)
        parts.append(solids(BOX, place_on_roof, (0.4, 0.3, rise / 2 + rng.uniform(0.5, 1.2)), Fine.WALL))
    if rise > 2.6 and rng.random() < 0.5:
        dormers = vectors(length * np.array([-0.17, 0.17]), width * 0.22, eaves + 0.42 * rise)
        parts.append(solids(BOX, dormers, (rng.uniform(0.6, 1.3), width * 0.18, 0.25 * rise), Fine.ROOF))
    if rng.random() < 0.35:  # a porch or carport: a roof with no walls
        half, out = rng.uniform(0.2, 0.5) * length, -width / 2 - 3.0
        parts.append(solids(BOX, (0, out + 1.5, 2.4), (half, 1.6, 0.06), Fine.ROOF, tilt=0.08))
        parts.append(capsules(vectors([-half, half], out, -2), vectors([-half, half], out, 2.25), 0.06, Fine.WALL))
    return parts


def _roof_plant(rng: np.random.Generator, length: float, width: float, top: float) -> list[Shapes]:
    """Lift houses, air handlers, rows of solar panels and an aerial."""
    count = rng.integers(0, 7)
    places = vectors(length * rng.uniform(-0.35, 0.35, count), width * rng.uniform(-0.35, 0.35, count), top)
    parts = [solids(BOX, places, rng.uniform(0.5, (2.2, 1.5, 2.5), (count, 3)), Fine.ROOF)]
    if rng.random() < 0.2:
        rows = vectors(0, np.arange(-0.35 * width, 0.35 * width, 2.6), top + 0.5)
        parts.append(solids(BOX, rows, (0.35 * length, 0.8, 0.03), Fine.ROOF, tilt=0.35))
    if rng.random() < 0.25:
        parts.append(capsules((0, 0, top), (0, 0, top + rng.uniform(2, 6)), 0.04, Fine.STREET_FURNITURE))
    return parts
