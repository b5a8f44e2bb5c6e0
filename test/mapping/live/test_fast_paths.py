"""Each shortcut of the live map against the plain way to the same result."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings, Margins
from uav_seg.mapping.distance_field import add_obstacles, empty_field
from uav_seg.mapping.live import clearing
from uav_seg.mapping.live import field as live_field
from uav_seg.mapping.live.cells import FREE, OCCUPIED, SLIM, UNKNOWN
from uav_seg.mapping.live.free_space import clearance, open_cells, steepest
from uav_seg.mapping.live.range_image import ROWS_PER_RADIAN, SILENT, STEPS_PER_CELL, project, range_image
from uav_seg.mapping.live.surroundings import CLEAR_M
from uav_seg.mapping.live.window import slide
from uav_seg.mapping.live.wire_candidates import mark_alone
from uav_seg.mapping.live_map import LiveMap

EVERYWHERE = np.full(3, -np.inf), np.full(3, np.inf)
GROUND = [(-1e7, -1e7, -1), (1e7, 1e7, 0.1)]


def cluttered(voxel=0.5, clearance_m=1.0, scans=8):
    """A floor, a wire, a bush and strays, seen from a sensor that moves the window."""
    rng, settings = np.random.default_rng(0), MapSettings(voxel_m=voxel, window_m=(32, 32, 16))
    map = LiveMap(Config(map=settings, margins=Margins(clearance_m=clearance_m)), SENSORS["os1"])
    for scan in range(scans):
        floor, bush = rng.uniform((-25, -25, -6), (25, 25, -5.9), (8000, 3)), rng.normal((9, 9, 0), 1.5, (200, 3))
        wire, strays = np.linspace((-9, -20, 3), (-9, 20, 3), 90), rng.uniform(-18, 18, (150, 3))
        xyz = np.vstack([floor, bush, strays, *[wire] * (scan < 8)])
        map.add_scan(Scan(0.3 * scan, xyz, np.array([min(scan, 7), 0.0, 0]), np.eye(3)))
        map.add_labels(bush, np.full(len(bush), Label.TOWER), np.ones(len(bush)))
    return map


@pytest.mark.parametrize(("voxel", "clearance_m"), [(0.5, 1.0), (0.25, 1.125), (0.4, 0.7), (0.5, 2.5)])
def test_templates_on_two_threads_give_the_field_of_the_boxes(voxel, clearance_m):
    map = cluttered(voxel, clearance_m)
    obstacles, plain = map.obstacles_near(*EVERYWHERE), empty_field(map.field.origin, map.state.shape, voxel)
    assert len(obstacles) > live_field._THREAD_TEMPLATES and len(np.unique(obstacles.margin)) > 1
    add_obstacles(plain, obstacles)
    map.rebuild_field()
    different = map.field.depth.astype(int) - plain.depth
    assert np.abs(different).max() <= 1 and np.count_nonzero(different) < 1e-2 * different.size  # ties in rounding


def test_a_second_thread_changes_nothing(monkeypatch):
    monkeypatch.setattr(live_field, "_THREAD_TEMPLATES", 0)
    threaded = cluttered()
    monkeypatch.setattr("uav_seg.runtime.threads.usable_cores", lambda: 1)
    single = cluttered()
    assert np.array_equal(threaded.field.depth, single.field.depth) and np.array_equal(threaded.state, single.state)


@pytest.mark.parametrize("first", [(0, 0, 0), (5, 9, 3), (40, 30, 20)])
def test_a_rebuild_changes_its_own_cells_and_no_others(first):
    map = cluttered()
    map.rebuild_field()
    box, expected = tuple(slice(low, low + 27) for low in first), np.full_like(map.field.depth, 7)
    expected[box] = map.field.depth[box]
    map.field.depth[:] = 7
    map._field.rebuild(np.array(first), np.add(first, 27))
    assert np.array_equal(map.field.depth, expected)


@pytest.mark.parametrize("half_m", [0.0, 2.0, 12.0])
def test_small_and_large_boxes_find_the_cells_whose_margins_reach_them(half_m):
    map, centre = cluttered(), np.array([5.1, 3.1, -5.1])
    everything = map.obstacles_near(*EVERYWHERE)
    assert len(everything) == (map.state == OCCUPIED).sum()
    cell_centres = (np.floor((everything.low + everything.high) / 2 / 0.5) + 0.5) * 0.5
    reaches = np.abs(cell_centres - centre).max(axis=1) - 0.25 - half_m <= everything.margin
    found = map.obstacles_near(centre - half_m, centre + half_m)
    assert sorted(found.low.tolist()) == sorted(everything.low[reaches].tolist()) != []


@pytest.mark.parametrize("scans", [4, 16])
def test_the_masks_count_what_the_records_hold(scans):
    table = cluttered(scans=scans)._table
    cells = table.cells[: table.spare_slots[1] + 1]
    solid = cells[(cells["scans"] > 0) & (table.state[tuple(cells["index"].T)] == OCCUPIED)]
    grounded = (solid["suspended"] < 0) & (solid["form"] != SLIM) & (solid["strung"] == 0)
    bits = np.unpackbits(table.masks.view(np.uint8)).reshape(-1, 3, 64).sum(axis=(0, 2))
    assert bits.tolist() == [
        len(solid),
        grounded.sum(),
        ((solid["scans"] > 1) & ~solid["alone"] & (solid["form"] != SLIM) & (solid["strung"] == 0)).sum(),
    ]

    slots = np.flatnonzero(cells["suspended"] > 0).astype(np.int32)
    mark_alone(table, slots, np.zeros(3), 0.5)
    near = np.abs(cells["index"][slots, None] - solid["index"]).max(axis=2) <= CLEAR_M / 0.5
    alone = (near.sum(axis=1) <= 20 * 7) & ((near & grounded).sum(axis=1) <= np.maximum(2, 0.1 * near.sum(axis=1)))
    assert np.array_equal(cells["alone"][slots], alone) and 0 < alone.sum() < len(alone)


def clear_in(view, cells, nearest, farthest):
    """Which of (N, 3) cells a view found empty, and which have a return in their direction."""
    pixels, ranges = project(view.eye, np.ascontiguousarray((cells + 0.5 - view.eye.position).T, np.float32))
    levels = (ranges[:, None] < ROWS_PER_RADIAN / np.array([2, 4, 8])).sum(axis=1)
    passed = view.reach[levels, pixels] > (ranges.astype(float) + 0.87) * STEPS_PER_CELL
    return passed & (nearest <= ranges) & (ranges <= farthest), view.echoed[pixels]


@pytest.mark.parametrize("seed", range(6))
def test_passing_over_hidden_cubes_frees_the_same_cells_as_trying_every_one(rig, seed):
    rng, rig = np.random.default_rng(seed), rig(["os1", "mid360", "avia"][seed % 3])
    origin, rotation = np.array([20.0, 20, 5]) + rng.random(3), Rotation.from_rotvec(rng.normal(0, 0.6, 3)).as_matrix()
    corners = rng.uniform((0, 0, 0), (40, 40, 8), (25, 3))
    boxes, views = [GROUND, *((low, low + rng.uniform(0.3, 6, 3)) for low in corners)], []
    for place in (origin, origin + 0.3):
        image = range_image(
            rig.returns(boxes, place, rotation), place, rotation, rig.sensor, np.array([0, 0, -5]), 0.25
        )
        views.append(clearance(image, np.full_like(image.filled, SILENT)))
    state = np.where(rng.random((144, 160, 64)) < 0.02, OCCUPIED, UNKNOWN).astype(np.uint8)
    cells, expected = np.argwhere(state == UNKNOWN), state.copy()
    clear, echoed = clear_in(views[0], cells, 2.0, 75.0)
    cells, echoed = cells[clear], echoed[clear]
    for earlier, freed in (([], echoed), ([views[1]] * 2, echoed | clear_in(views[1], cells, 2.0, 75.0)[0])):
        expected[tuple(cells[freed].T)] = FREE
        open_cells(state, views[0], earlier, 2.0, 75.0, steepest(rig.sensor, views[0].eye), -1)
        assert (state != expected).sum() <= 3  # rounding at the very edge
    assert freed.sum() > 1000


def test_a_sighting_holds_the_cells_in_view_that_rays_went_past():
    map, origin = cluttered(), np.array([7.0, 0, 0])
    returns = origin + np.random.default_rng(1).normal(0, 8, (20_000, 3))
    image = range_image(returns, origin, np.eye(3), map.sensor, map.field.origin, 0.5)
    cells = map._table.cells[: map._table.spare_slots[1] + 1]
    pixels, ranges = project(image.eye, np.ascontiguousarray((cells["hit"] - image.eye.position).T, np.float32))
    passed = image.visible[pixels] & (image.filled[pixels] > ranges * STEPS_PER_CELL)
    expected = np.flatnonzero(passed & (cells["scans"] > 0) & (ranges < 30))
    seen, _ = clearing.sight(map._table, image, 30.0, 20.0)
    assert len(expected) > 100 and len(np.setxor1d(seen.slots, expected)) <= 2


@pytest.mark.parametrize("steps", [(2, 0, 0), (-2, 1, 0), (0, -3, 4), (0, 0, -1), (-6, 0, 0), (6, 7, 8)])
def test_sliding_in_place_is_a_shifted_copy(steps):
    grid = np.random.default_rng(0).integers(1, 1000, (6, 7, 8), np.int32)
    expected = np.pad(grid, 8)[
        tuple(slice(8 + step, 8 + step + side) for step, side in zip(steps, grid.shape, strict=True))
    ]
    slide(grid, np.array(steps))
    assert np.array_equal(grid, expected)
