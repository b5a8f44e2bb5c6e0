"""The two ways of casting are judged by the distance kernels, which share no code with them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.rays import sighting
from uav_seg.sim.rays.beams import DIRECTION, ORIGIN, Beam
from uav_seg.sim.rays.casting import sort_into_bins, strike
from uav_seg.sim.rays.patterns import PATTERNS
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.shapes import BOX, CAPSULE, LEAF_DENSITY, Kind, Shapes, capsules, solids
from uav_seg.sim.world.terrain import hills
from uav_seg.sim.worlds import make_world

PENCIL = Beam(1e-6, 0.0, 1e4)


def fired(rng, position, count=4000, directions=None):
    """Pulses from a sensor that moves 1 m and turns as it sweeps."""
    if directions is None:
        directions = rng.normal(size=(count, 3))
        directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).astype(np.float32)
    poses = np.tile(np.eye(4), (5, 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(rng.normal(0, 0.3, 3) + np.outer(range(5), [0.01, 0, 0.04])).as_matrix()
    poses[:, :3, 3] = position + np.outer(np.linspace(0, 1, 5), [0.8, -0.5, 0.3])
    return sighting.fire(directions, poses, np.ones(len(directions), np.float32), 1, 150.0)[:2]


def along(pulses, ranges):
    origins, directions = pulses.rays[:, None, ORIGIN : ORIGIN + 3], pulses.rays[:, None, DIRECTION : DIRECTION + 3]
    return pulses.centre + origins + ranges[..., None].astype(float) * directions


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("seed", range(4))
def test_a_ray_stops_on_the_first_surface_it_meets(kind, seed):
    rng = np.random.default_rng([seed, kind])
    a = Rotation.random(8, rng).apply([9.0, 0, 0])
    b = a + rng.normal(0, 2, (8, 3)) if kind == CAPSULE else rng.uniform(1, 3, (8, 3))
    if kind == Kind.SPHEROID:
        b[:, 1] = b[:, 0]
    radius = rng.uniform(0.1, 1, 8) if kind == CAPSULE else b[:, 0] * rng.choice([0, 0.5, 1], 8)
    shapes = solids(kind, a, b, Fine.WALL, radius=radius, yaw=rng.uniform(0, 7, 8), tilt=0.5 * (kind == BOX))
    pulses, view = fired(rng, np.zeros(3), 1500)
    strike(pulses, shapes, sighting.covers(pulses, view, shapes, PENCIL), PENCIL, rng)

    index, hit = ShapeIndex(shapes), pulses.fine > 0
    assert hit.sum() > 10
    assert index.distances(along(pulses, pulses.ranges[:, None])[hit, 0]).max() < 1e-3
    before = np.linspace(0, np.minimum(pulses.ranges, 18) - 0.01, 120, axis=1)
    assert index.distances(along(pulses, before).reshape(-1, 3)).min() > 0


@pytest.mark.parametrize("name", ["corridor", "city", "forest"])
def test_binning_loses_no_hit(name):
    world, rng, beam = make_world(name, 1), np.random.default_rng(0), PATTERNS["avia"].beam
    table = world.shapes.table.copy()
    table[:, LEAF_DENSITY] = 0
    shapes = Shapes(table)
    binned, view = fired(rng, (world.start + world.goal) / 2 + (0, 0, 3))
    brute = replace(binned, ranges=binned.ranges.copy(), fine=binned.fine.copy(), brightness=binned.brightness.copy())
    everything = np.tile(np.int32([0, 0, sighting.COLUMNS - 1, 0, sighting.ROWS - 1, 0]), (len(shapes), 1))
    everything[:, 0] = np.arange(len(shapes))
    strike(binned, shapes, sighting.covers(binned, view, shapes, beam), beam, rng)
    strike(brute, shapes, everything, beam, rng)
    assert (brute.fine > 0).sum() > 50
    np.testing.assert_array_equal(binned.ranges, brute.ranges)


@pytest.mark.parametrize(("relief", "cliff", "height"), [(0, 0, 0.5), (10, 0, 2), (40, 20, 1.5), (40, 20, 40)])
def test_the_ground_is_met_where_a_fine_march_meets_it(relief, cliff, height):
    rng = np.random.default_rng(relief)
    terrain = hills(rng, [[-100, -100], [100, 100]], relief, relief / 100, cliff)
    pulses, view = fired(rng, np.array([3.0, 5.0, terrain.height([3.0, 5.0]) + height]), 2000)
    sighting.strike_ground(pulses, view, terrain)
    points = along(pulses, np.linspace(0, pulses.ranges, 600, axis=1))
    gaps, hit = points[..., 2] - terrain.height(points[..., :2]), pulses.fine == Fine.GROUND
    assert hit.mean() > 0.25
    assert np.abs(gaps[hit, -1]).max() < 1e-3
    assert gaps.min() > -1e-3


def test_leaves_stop_beams_by_the_law_of_extinction():
    rng = np.random.default_rng(0)
    pulses, view = fired(rng, np.zeros(3), 20_000)
    fog = solids(BOX, (0, 0, 0), (100, 100, 100), Fine.FOLIAGE, leaf_density=0.25)
    strike(pulses, fog, sighting.covers(pulses, view, fog, PENCIL), PENCIL, rng)
    assert pulses.ranges.mean() == pytest.approx(4.0, rel=0.03)
    assert (pulses.ranges > 8).mean() == pytest.approx(np.exp(-2), rel=0.08)


def test_a_wide_beam_finds_a_wire_that_its_axis_misses():
    wire, hits = capsules((10, -20, 0), (10, 20, 1), 0.005, Fine.CONDUCTOR), []
    for beam in (PENCIL, Beam(0.01, 0.005, 200.0)):
        rng = np.random.default_rng(0)
        pulses, view = fired(rng, np.zeros(3), 200_000)
        strike(pulses, wire, sighting.covers(pulses, view, wire, beam), beam, rng)
        hits.append((pulses.fine > 0).sum())
    assert hits[1] > 5 * hits[0] > 0


def test_sorting_into_bins_is_stable():
    bins = np.random.default_rng(0).integers(0, 50, 400).astype(np.int32)
    places, starts = sort_into_bins(bins, 60)
    np.testing.assert_array_equal(np.argsort(places), np.argsort(bins, kind="stable"))
    np.testing.assert_array_equal(np.diff(starts), np.bincount(bins, minlength=60))
