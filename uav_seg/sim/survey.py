"""A downward survey scanner. Over one site the pulses of a pass are as good as parallel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.fine_classes import LABEL_OF_FINE, Fine
from uav_seg.errors import InputError
from uav_seg.sim.rays.beams import DIRECTION, ORIGIN, RAY_COLUMNS, THRESHOLD, Beam, Pulses, thresholds
from uav_seg.sim.rays.casting import sort_into_bins, strike
from uav_seg.sim.world.shapes import Shapes
from uav_seg.sim.world.terrain import Terrain, heading

if TYPE_CHECKING:
    from uav_seg.sim.world.model import World

Points = tuple[np.ndarray, np.ndarray, np.ndarray]  # xyz (N, 3) float64, labels and fine classes (N,) uint8

MOST_PULSES = 20_000_000
_BIN_M = 0.4
_LATER_ECHO_STOPPING = 0.3  # a scanner's later echoes come from deeper in a crown or a tower than its first
_STRAY_SHARE = 5e-5


@dataclass(frozen=True)
class Scanner:
    height_m: float  # above the highest thing on the site
    max_angle_deg: float  # off the vertical
    passes: int
    beam: Beam
    range_noise_m: float
    misfit_m: float  # between passes


AIRCRAFT = Scanner(600.0, 25.0, 3, Beam(0.01, 0.00035, 2600.0), 0.02, 0.03)
DRONE = Scanner(40.0, 50.0, 6, Beam(0.01, 0.0008, 260.0), 0.025, 0.02)


def survey(
    world: "World", density: float, seed: int, region: ArrayLike | None = None, scanner: Scanner = AIRCRAFT
) -> Points:
    """About `density` points a square metre over a region given by its low and high corner; by default, the bounds."""
    region = world.bounds if region is None else region
    return survey_shapes(world.shapes_at(0.0), region, density, seed, world.terrain, scanner)


def survey_shapes(
    shapes: Shapes,
    region: ArrayLike,
    density: float,
    seed: int,
    terrain: Terrain | None = None,
    scanner: Scanner = AIRCRAFT,
) -> Points:
    """With no terrain only the shapes return points, their buried parts too."""
    region = np.asarray(region, float)[:, :2]
    if not 0 < density * (region[1] - region[0]).clip(0).prod() <= MOST_PULSES:
        raise InputError(f"a survey takes 1 to {MOST_PULSES:,} pulses: check the density ({density}) and the region")
    rng = np.random.default_rng(seed)
    heights = np.r_[shapes.within(region).boxes[..., 2].ravel(), terrain.mesh(region)[0][:, 2] if terrain else []]
    if not len(heights):
        return np.empty((0, 3)), np.empty(0, np.uint8), np.empty(0, np.uint8)
    box = np.column_stack([region, (heights.min() - 0.1, heights.max() + 0.1)])
    azimuths = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(scanner.passes) / scanner.passes
    leans = heading(azimuths) * np.tan(np.radians(scanner.max_angle_deg * rng.random((scanner.passes, 1)) ** 0.7))
    passes = [
        _pass(rng, shapes, terrain, box, lean, density / scanner.passes, scanner, _LATER_ECHO_STOPPING ** (n % 3 == 2))
        for n, lean in enumerate(leans)
    ]
    xyz, fine = (np.concatenate(part) for part in zip(*passes, strict=True))
    strays = rng.random(len(xyz)) < _STRAY_SHARE
    xyz[strays, 2] += rng.normal(0, 8.0, strays.sum())
    fine[strays] = Fine.STRAY
    return xyz, LABEL_OF_FINE[fine], fine


def shadowed(shapes: Shapes, xyz: np.ndarray, seed: int) -> np.ndarray:
    """Which points of a real survey would have been hidden from above, had the shapes stood there."""
    if not len(xyz) or not len(shapes):
        return np.zeros(len(xyz), bool)
    top = max(shapes.boxes[:, 1, 2].max(), xyz[:, 2].max()) + AIRCRAFT.height_m
    origins = np.column_stack([xyz[:, :2], np.full(len(xyz), top)])
    ranges, _ = _cast(np.random.default_rng(seed), shapes, origins, np.array([0.0, 0.0, -1.0]), AIRCRAFT.beam, 1.0)
    return ranges < top - xyz[:, 2]


def _pass(
    rng: np.random.Generator,
    shapes: Shapes,
    terrain: Terrain | None,
    box: np.ndarray,
    lean: np.ndarray,
    density: float,
    scanner: Scanner,
    stopping: float,
) -> tuple[np.ndarray, np.ndarray]:
    """`lean` is how far a pulse moves in x and y for each metre that it falls."""
    top = box[1, 2] + scanner.height_m
    shifts = -np.outer(top - box[:, 2], lean)
    low, high = box[0, :2] + shifts.min(axis=0), box[1, :2] + shifts.max(axis=0)
    spacing = np.exp(rng.uniform(-0.5, 0.5) * np.array([1, -1])) / np.sqrt(density)  # along and between scan lines
    grid = np.indices(tuple(np.ceil((high - low) / spacing).astype(int))).reshape(2, -1).T
    origins = np.full((len(grid), 3), top)
    origins[:, :2] = low + (grid + rng.random(grid.shape)) * spacing
    direction = np.append(lean, -1.0) / np.hypot(np.linalg.norm(lean), 1.0)
    ranges, fine = _cast(rng, shapes, origins, direction, scanner.beam, stopping)
    if terrain:
        ranges = np.minimum(ranges, (top - box[0, 2]) / -direction[2])
        to_ground = terrain.ranges(origins, direction, ranges)
        fine[to_ground < ranges], ranges = Fine.GROUND, to_ground
    hit = fine != Fine.NONE
    xyz = origins[hit] + (ranges[hit] + rng.normal(0, scanner.range_noise_m, hit.sum()))[:, None] * direction
    xyz += rng.normal(0, scanner.misfit_m, 3)
    inside = ((xyz[:, :2] >= box[0, :2]) & (xyz[:, :2] <= box[1, :2])).all(axis=1)
    return xyz[inside], fine[hit][inside]


def _cast(
    rng: np.random.Generator, shapes: Shapes, origins: np.ndarray, direction: np.ndarray, beam: Beam, stopping: float
) -> tuple[np.ndarray, np.ndarray]:
    """The range and fine class for parallel pulses that start at one height."""
    corner = origins.min(axis=0)
    size = np.ptp(origins[:, :2], axis=0)
    bin_m = max(_BIN_M, np.sqrt(size.prod() / len(origins)), size.max() / len(origins))
    last = (size / bin_m).astype(int)
    bins = ((origins[:, :2] - corner[:2]) / bin_m).astype(np.int32)
    places, starts = sort_into_bins(bins[:, 0] * np.int32(last[1] + 1) + bins[:, 1], int((last + 1).prod()))
    rays = np.empty((len(origins), RAY_COLUMNS), np.float32)
    rays[places, ORIGIN : ORIGIN + 3] = origins - corner
    rays[:, DIRECTION : DIRECTION + 3], rays[:, THRESHOLD] = direction, thresholds(rng, len(rays))
    pulses = Pulses.fired(corner, rays, starts, int(last[1] + 1), 1e6)

    depths = (corner[2] - shapes.boxes[:, ::-1, 2:]) / -direction[2]
    shifts, halo = -depths * direction[:2], 1.5 * (beam.exit_m + beam.divergence_rad * depths[:, 1]) / -direction[2]
    low = np.floor((shapes.boxes[:, 0, :2] + shifts.min(axis=1) - halo - corner[:2]) / bin_m)
    high = np.floor((shapes.boxes[:, 1, :2] + shifts.max(axis=1) + halo - corner[:2]) / bin_m)
    seen = np.flatnonzero(((high >= 0) & (low <= last)).all(axis=1))
    low, high, near = low[seen].clip(0), np.minimum(high[seen], last), depths[seen, 0, 0]
    covers = np.column_stack([seen, low[:, 0], high[:, 0], low[:, 1], high[:, 1], 100 * (near - 1)])
    strike(pulses, shapes, covers[np.argsort(near, kind="stable")].astype(np.int32), beam, rng, stopping)
    return pulses.ranges[places].astype(float), pulses.fine[places]
