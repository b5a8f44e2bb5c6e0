"""Lone things that are hard on a LiDAR or a planner: a wire, a wall, water, another drone and a crane."""

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import BOX, SPHEROID, Shapes, capsules, join, polylines, solids, vectors
from uav_seg.sim.world.structures.wires import catenary
from uav_seg.sim.world.terrain import Ground, Terrain, on_ground

WATER_DEPTH_M = 0.05  # over the highest ground under it
INTRUDER_RADIUS_M = 0.25
JIB_SECTION_M = (1.2, 2.0)  # wide and deep


def lone_wire(ends: np.ndarray, diameter_m: float, sag_m: float) -> Shapes:
    """Between ends (2, 3). With no sag it is a guy."""
    if not sag_m:
        return capsules(ends[0], ends[1], diameter_m / 2, Fine.GUY_WIRE)
    step = ends[1] - ends[0]
    catenary_m = np.hypot(*step[:2]) * np.linalg.norm(step) / (8 * sag_m)
    return polylines(catenary(ends[0], ends[1], catenary_m), diameter_m / 2, Fine.CONDUCTOR)


def poles(ground: Ground, tops: np.ndarray) -> Shapes:
    return capsules(on_ground(ground, tops[:, :2]), tops, 0.15, Fine.POLE)


def wall(ground: Ground, ends: ArrayLike, base_m: float, height_m: float, thickness_m: float) -> Shapes:
    """Level, with heights over the ground at its middle. Unless it has a base, it reaches the ground everywhere."""
    first, last = np.asarray(ends, float)
    step, under = last - first, ground(np.linspace(first, last, 101))
    low, high = under[50] + base_m if base_m else under.min() - 1.0, under[50] + height_m
    size = np.array([np.hypot(*step), thickness_m, high - low])
    return solids(BOX, (*(first + last) / 2, (low + high) / 2), size / 2, Fine.WALL, yaw=np.arctan2(step[1], step[0]))


def water(terrain: Terrain, area: np.ndarray) -> Shapes:
    """It mirrors every pulse away from the sensor."""
    bed = terrain.mesh(area)[0][:, 2]
    box = np.column_stack([area, (bed.min() - 1.0, bed.max() + WATER_DEPTH_M)])
    return solids(BOX, box.mean(axis=0), (box[1] - box[0]) / 2, Fine.GROUND).reflecting(0.0)


def small_drone() -> Shapes:
    return solids(SPHEROID, np.zeros(3), np.full(3, INTRUDER_RADIUS_M), Fine.VEHICLE)


def crane(foot: np.ndarray, height_m: float, jib_m: float) -> tuple[Shapes, Shapes]:
    """The mast where it stands, and the jib with its counterweight, along x from its pivot."""
    half_m, (width, depth) = height_m / 2 + 2.0, JIB_SECTION_M
    mast = solids(BOX, foot + vectors(0, 0, half_m), (0.8, 0.8, half_m), Fine.STREET_FURNITURE)
    jib = solids(BOX, (jib_m / 2, 0, 0), (jib_m / 2, width / 2, depth / 2), Fine.VEHICLE)
    return mast, join([jib, solids(BOX, (-jib_m / 8, 0, 0), (jib_m / 8, width, depth / 2), Fine.VEHICLE)])
