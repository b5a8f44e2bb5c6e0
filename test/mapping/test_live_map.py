import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.errors import InputError
from uav_seg.mapping.distance_field import add_obstacles, empty_field
from uav_seg.mapping.live_map import FREE, OCCUPIED, UNKNOWN, LiveMap
from uav_seg.mapping.obstacles import Obstacles

GROUND = [(-1e7, -1e7, -1), (1e7, 1e7, 0.1)]
WALL = [(15.1, -30, 0), (16, 30, 40)]
EVERYWHERE = np.full(3, -np.inf), np.full(3, np.inf)


def wire(y, x=9.25, z=6.25):
    return np.column_stack([np.full(len(y), x), y, z + np.square(y) / 1600])


def drops(rig, rng, count, ranges, rays):
    return np.array([0, 0, 5]) + rng.choice(rig.rays[rays], count) * rng.uniform(*ranges, (count, 1))


def label(map, xyz, label, times=1):
    for _ in range(times):
        map.add_labels(xyz, np.full(len(xyz), label, np.uint8), np.full(len(xyz), 0.9))


@pytest.mark.parametrize("behind", [[], [WALL]], ids=["sky", "wall"])
@pytest.mark.parametrize("hits", [1, 4])
def test_a_wire_hit_by_one_scan_in_ten_stays(rig, slack_near, behind, hits):
    rng, rig, places = np.random.default_rng(0), rig(), wire(0.25 + np.arange(hits) * 0.3)
    for scan in range(50):
        rig.scan([GROUND, *behind], extra=places + rng.normal(0, 0.05, 3) if scan % 10 == 0 else ())
        assert rig.distance_to_occupied(places).max() < 0.6 or (hits == 1 and scan < 10)
    assert slack_near(rig.map, places).max() < -4.7


def test_sparse_hits_become_a_whole_wire_that_outlasts_rays_and_drift(rig, slack_near):
    rng, rig = np.random.default_rng(1), rig()
    for scan in range(60):
        hits = wire(rng.uniform(-10, 10, 1)) + rng.normal(0, 0.05, 3) + scan * 0.003
        rig.scan([GROUND, WALL], extra=hits if scan < 30 else ())
    assert slack_near(rig.map, wire(np.arange(-10, 10, 0.5))).max() < -4.5
    assert rig.distance_to_occupied(wire(np.arange(-10, 10, 0.5))).min() < 1


def test_a_completion_goes_when_its_hits_prove_to_be_dust(rig, slack_near):
    rig = rig()
    rig.scan([GROUND, WALL], times=3)
    rig.scan([GROUND, WALL], extra=wire(np.arange(-6, 7, 2.4)))
    rig.scan([GROUND, WALL], times=4)
    assert rig.state_at(wire(np.zeros(1))) == OCCUPIED and len(rig.map.wires) == 1
    rig.scan([GROUND, WALL], times=28)
    assert (rig.state_at(wire(np.arange(-8, 8, 0.5))) == FREE).all() and not rig.map.wires
    assert slack_near(rig.map, wire(np.zeros(1))) > 0


@pytest.mark.parametrize("x", [8, 20, 45])
def test_a_car_that_has_moved_on_clears_within_two_seconds(rig, x):
    rig, car = rig(window_m=(112.0, 64.0, 48.0)), [(x, -1, 0), (x + 4, 1, 1.9)]
    rig.scan([GROUND, car], origin=(0, 0, 3), times=20)
    assert rig.distance_to_occupied((x, 0, 1.6)) < 0.6
    rig.scan([GROUND, [(54, -30, 0), (55, 30, 9)]], origin=(0, 0, 3), times=19)
    centres = rig.map.occupied()[0]
    assert centres[centres[:, 0] < 53, 2].max() < (1 if x < 40 else 1.5)


@pytest.mark.parametrize("behind", [[], [WALL]], ids=["sky", "wall"])
def test_dust_clears_within_two_seconds_and_leaves_the_field(rig, behind):
    rng, rig = np.random.default_rng(2), rig()
    for _ in range(4):
        rig.scan([GROUND, *behind], extra=drops(rig, rng, 150, (7, 11), rig.rays[:, 0] > 0.98))
    rig.scan([GROUND, *behind], times=19)
    assert rig.distance_to_occupied((9, 0, 6)) > 5
    rig.scan([GROUND, *behind], times=3)
    assert rig.map.field.depth[tuple(((np.array([9, 0, 6]) - rig.map.field.origin) / 0.5).astype(int))] == 0


def test_rain_gets_no_wire_margins_and_clears(rig):
    rng, rig = np.random.default_rng(3), rig()
    for _ in range(30):
        rig.scan([GROUND], extra=drops(rig, rng, 10, (2, 12), np.abs(rig.rays[:, 2]) < 0.3))
        assert rig.map.obstacles_near(*EVERYWHERE).margin.max() == 1
    rig.scan([GROUND], times=19)
    assert rig.map.occupied()[0][:, 2].max() < 1


def test_a_drone_that_hovers_among_strays_is_not_caged(rig):
    rng, rig = np.random.default_rng(7), rig()
    rig.rays = rig.rays[::3]
    rig.scan([GROUND], times=3)
    free = rig.map.state == FREE
    for _ in range(150):
        rig.scan([GROUND], extra=drops(rig, rng, 1, (1, 4), np.abs(rig.rays[:, 2]) < 1))
        assert not len(rig.map.obstacles_near(np.array([-3, -3, 3]), np.array([3, 3, 7])))
    assert (rig.map.state[free] == FREE).all()


def test_strays_along_the_path_flown_are_not_a_wire(rig):
    rig = rig()
    for x in np.arange(0, 20, 0.6):
        rig.scan([GROUND], (x, 0, 5), extra=[(x + 1.5, 0.2, 5.1)])
        assert not rig.map.wires


def test_a_small_thing_close_by_is_an_obstacle_at_once(rig, slack_near):
    rig, twig = rig(), np.array([(2.2, 0.05, 5.2), (2.2, 0.15, 5.2), (2.2, 0.25, 5.2)])
    rig.scan([GROUND], times=3)
    rig.scan([GROUND], extra=twig)
    assert (slack_near(rig.map, twig) == -1).all() and (rig.state_at(twig) == OCCUPIED).all()


@pytest.mark.parametrize("roll", [np.pi, 0.5])
def test_a_sensor_mounted_upside_down_or_tilted_tells_ground_from_wire(rig, roll):
    rig, hits = rig(), wire(np.arange(-3, 3, 0.4), z=3.25)
    rig.scan([GROUND], (0, 0, 3), hits, times=5, rotation=Rotation.from_euler("x", roll).as_matrix())
    centres, labels = rig.map.occupied()
    assert np.array_equal(labels == Label.WIRE, centres[:, 2] > 1) and (labels == Label.WIRE).any()


def test_far_rings_on_ground_and_walls_and_poles_are_not_wires(rig):
    rig = rig("vlp16")
    rig.rays = rig.rays.reshape(48, -1, 3)[::3].reshape(-1, 3)
    poles = [[(12, y, 0), (12.3, y + 0.3, 20)] for y in range(-12, 13, 4)]
    rig.scan([GROUND, [(30, -40, 0), (31, 40, 25)], *poles], times=12)
    found = rig.map.obstacles_near(*EVERYWHERE)
    assert found.margin.max() < 5 and found.low[found.margin > 1, 0].max(initial=0) < 16  # poles may pass for supports


def test_the_unseen_part_of_a_tall_wall_is_not_free(rig):
    rig = rig()
    rig.scan([GROUND, WALL], times=10)
    assert rig.state_at([(15.2, 0, 5), (12, 0, 5), (-20, 0, 9)]).tolist() == [OCCUPIED, FREE, FREE]
    assert (
        rig.state_at([(15.2, 0, 14), (18, 0, 5), (0, 0, 9), (-rig.sensor.wire_range_m - 1, 0, 9), (-20, 0, -1)])
        == UNKNOWN
    ).all()


def test_silence_frees_space_only_after_several_scans(rig):
    rig = rig()
    rig.scan([GROUND], times=2)
    assert rig.state_at([(10, 0, 3), (10, 0, 7)]).tolist() == [FREE, UNKNOWN]
    rig.scan([GROUND])
    assert rig.state_at((10, 0, 7)) == FREE


@pytest.mark.parametrize("name", SENSORS)
def test_free_cells_lie_in_view_within_wire_range_and_in_front_of_surfaces(rig, name):
    rig, origin = rig(name), np.array([0.2, 0.1, 3.0])
    rotation, sensor = Rotation.from_euler("zyx", (0.4, 0.2, -0.1)).as_matrix(), rig.sensor
    rig.scan([GROUND, WALL], origin, times=4, rotation=rotation)
    free = rig.map.field.origin + (np.argwhere(rig.map.state == FREE) + 0.5) * 0.5
    x, y, z = ((free - origin) @ rotation).T
    ranges = np.sqrt(x * x + y * y + z * z)
    elevation = np.degrees(np.arcsin(z / ranges))
    assert len(free) > 2000 and free[:, 0].max() < 15 and free[:, 2].min() > 0.1
    assert sensor.min_range_m <= ranges.min() and ranges.max() < sensor.wire_range_m + 0.01
    assert sensor.min_elevation_deg - 0.5 < elevation.min() and elevation.max() < sensor.max_elevation_deg + 0.5
    assert np.abs(np.degrees(np.arctan2(y, x))).max() < sensor.azimuth_span_deg / 2 + 0.5


def test_an_obstacle_in_the_blind_zone_is_remembered_and_hides_what_is_behind_it(rig):
    rig, panel = rig("avia"), [(5.1, -1, 4), (5.2, 1, 6)]
    rig.scan([GROUND, panel], times=8)
    rig.scan([GROUND, panel], origin=(4.6, 0, 5), times=40)
    assert rig.state_at([(5.15, 0, 5), (9, 0, 5)]).tolist() == [OCCUPIED, UNKNOWN]


def test_an_empty_scan_near_known_surfaces_is_a_fault_and_changes_nothing(rig):
    rig = rig()
    rig.scan([GROUND, WALL], times=3)
    before = rig.map.state.copy()
    rig.scan([], origin=(2, 0, 5), times=25)
    assert "covered" in rig.map.fault and np.array_equal(rig.map.state, before)
    rig.scan([GROUND, WALL])
    assert rig.map.fault is None


def test_open_sky_is_free_only_to_a_sensor_that_has_shown_that_it_works(rig):
    rig = rig("mid360")
    rig.scan([], times=5)
    assert rig.map.fault and not rig.map.state.any()
    rig.scan([GROUND], origin=(0, 0, 1))
    rig.scan([GROUND], origin=(0, 0, 20), times=3)
    assert rig.map.fault is None and rig.state_at((10, 0, 25)) == FREE


def test_the_field_of_view_is_inferred_from_returns(rig):
    rig = rig("mid360", preset=False)
    assert (rig.map.sensor.min_elevation_deg, rig.map.sensor.max_elevation_deg) == (-7, 15)
    rig.scan([GROUND, WALL], times=3)
    assert rig.map.sensor.name == "inferred" and 50 < rig.map.sensor.max_elevation_deg <= 52
    assert rig.state_at((-8, 0, 12)) == FREE


@pytest.mark.parametrize("name", ["os1", "mid360", "avia", "vlp16", "xt32"])
def test_with_no_preset_nothing_outside_the_true_view_is_freed(rig, name):
    rig = rig(name, preset=False)
    rig.scan([GROUND, WALL], times=4)
    x, y, z = (rig.map.field.origin + (np.argwhere(rig.map.state == FREE) + 0.5) * 0.5 - (0, 0, 5)).T
    elevation, sensor = np.degrees(np.arctan2(z, np.hypot(x, y))), rig.sensor
    assert sensor.min_elevation_deg - 0.5 < elevation.min() and elevation.max() < sensor.max_elevation_deg + 0.5
    assert np.abs(np.degrees(np.arctan2(y, x))).max() < sensor.azimuth_span_deg / 2 + 0.5
    assert rig.map.sensor.azimuth_span_deg == sensor.azimuth_span_deg


def test_a_prior_that_comes_before_the_first_scan_is_in_the_field(rig):
    rig, box = rig(), np.array([[103.0, 0, 5]])
    rig.map.set_prior(lambda low, high: Obstacles(box, box, np.zeros(1, np.uint8), np.ones(1)))
    rig.scan([GROUND], (100, 0, 5))
    assert rig.map.field.depth[tuple(((box[0] - rig.map.field.origin) / 0.5).astype(int))] > 96


def test_a_long_flight_far_from_the_origin_keeps_memory_flat_and_the_field_true(rig):
    rig, start = rig(window_m=(32.0, 32.0, 24.0)), np.array([6e5, 5e6, 5.0])
    rig.rays, used = rig.rays[::5], []
    for step in range(300):
        origin = start + np.array([7.0, -7.0, 0]) * step
        rig.scan([GROUND], origin, extra=origin + np.array([5.03, 5.03, 20 * (step % 2) - 2]))
        used.append(rig.map._table.spare_slots[1] + rig.map._table.spare_pages[1])
    assert used[-1] <= 1.1 * used[50]
    rig.scan([GROUND], origin, times=30)
    obstacles, field = rig.map.obstacles_near(*EVERYWHERE), rig.map.field
    assert len(obstacles) >= len(rig.map.occupied()[0]) == (rig.map.state == OCCUPIED).sum() > 500
    assert (rig.state_at(((obstacles.low + obstacles.high) / 2)[obstacles.margin == 1]) == OCCUPIED).all()
    fresh = empty_field(field.origin, field.depth.shape, field.voxel)
    add_obstacles(fresh, obstacles)
    assert np.abs(fresh.depth.astype(int) - field.depth).max() <= 1


@pytest.mark.parametrize("move", [(14, 0, 0), (-14, 14, 0), (0, -14, 9), (0, 0, -9)])
def test_the_window_moves_and_the_world_stays_put(rig, move):
    rig, probes = rig(), np.random.default_rng(4).uniform((-20, -20, -2), (20, 20, 12), (3000, 3))
    rig.scan([GROUND, WALL], times=3)
    before, origin = rig.state_at(probes), rig.map.field.origin
    rig.scan([], origin=np.add((0, 0, 5), move))
    assert (rig.map.field.origin != origin).any() and np.array_equal(rig.state_at(probes), before)


def test_obstacles_near_holds_every_point_and_every_margin_that_reaches(rig, slack):
    rng, rig = np.random.default_rng(5), rig()
    xyz = rig.scan([], extra=rng.uniform(-15, 15, (400, 3)), times=3)
    label(rig.map, xyz[:40], Label.WIRE, times=2)
    everything = rig.map.obstacles_near(*EVERYWHERE)
    assert (slack(everything, xyz) <= -1).all() and everything.margin.max() == 5
    for point in rng.uniform(-20, 20, (200, 3)):
        assert min(slack(rig.map.obstacles_near(point, point), point), 0) == min(slack(everything, point), 0)


def test_a_wires_label_sets_its_margin_on_what_is_thin_and_not_on_a_surface(rig, slack_near):
    rig, piece = rig(), wire(np.arange(0, 1.2, 0.1), x=13.6)
    label(rig.map, rig.scan([GROUND, WALL], extra=piece, times=2), Label.WIRE, times=3)
    rig.scan([GROUND, WALL], extra=piece, times=3)
    centres, labels = rig.map.occupied()
    assert slack_near(rig.map, piece).max() == -5 and (labels == Label.WIRE)[np.abs(centres[:, 1]) < 12].sum() == 3


def test_labels_set_margins_and_a_few_wrong_ones_do_not(rig, slack_near):
    rng, rig = np.random.default_rng(6), rig()
    xyz = rig.scan([GROUND, WALL], times=2)
    truth = np.where(xyz[:, 2] > 0.2, Label.BUILDING, Label.GROUND)
    for _ in range(3):
        rig.map.add_labels(xyz, np.where(rng.random(len(xyz)) < 0.01, Label.WIRE, truth), np.full(len(xyz), 0.7))
    assert rig.map.obstacles_near(*EVERYWHERE).margin.max() == 1
    assert {Label.GROUND, Label.BUILDING} <= set(rig.map.occupied()[1])
    label(rig.map, xyz[xyz[:, 2] > 0.2], Label.TOWER, times=6)
    assert slack_near(rig.map, (13, 0, 5)) < 0
    label(rig.map, xyz[xyz[:, 2] > 0.2], Label.BUILDING, times=6)
    assert slack_near(rig.map, (13, 0, 5)) > 0


@pytest.mark.parametrize("wrong", [Label.GROUND, Label.VEGETATION, Label.OTHER, 200])
def test_labels_take_neither_an_obstacle_nor_a_wires_margin(rig, slack_near, wrong):
    rig, hits = rig(), wire(np.arange(-8, 8, 0.7))
    xyz = rig.scan([GROUND], extra=hits, times=4)
    before = rig.map.state.copy()
    label(rig.map, np.vstack([xyz, (3, 3, 9), (np.nan, 0, 0)]), wrong, times=5)
    assert np.array_equal(rig.map.state, before)
    rig.scan([GROUND], extra=hits, times=15)
    assert slack_near(rig.map, hits).max() < -4.99


def test_a_lone_stray_called_a_wire_is_no_obstacle(rig, slack_near):
    rig, stray = rig(), np.array([(22.0, 0, 7)])
    rig.scan([GROUND], extra=stray)
    label(rig.map, stray, Label.WIRE, times=4)
    assert slack_near(rig.map, stray) > 0


def test_mark_free_frees_only_unknown_cells_and_reset_forgets(rig):
    rig = rig()
    rig.map.mark_free(np.array([999.8, -0.2, 4.8]), np.array([1000.2, 0.2, 5.2]))
    assert (rig.map.state == FREE).sum() == 8
    rig.scan([], origin=(1000, 0, 5), extra=[(1000, 0, 8), (np.nan, 0, 0), (np.inf, 0, 0)], times=3)
    rig.map.mark_free(np.array([999, -1, 7]), np.array([1001, 1, 9]))
    rig.map.mark_free(np.full(3, -1e6), np.full(3, -1e5))
    assert rig.state_at([(1000, 0, 8), (1000, 0, 7.2), (1000, 0, 9.2)]).tolist() == [OCCUPIED, FREE, UNKNOWN]
    rig.map.reset()
    assert not rig.map.state.any() and not rig.map.field.depth.any() and not len(rig.map.occupied()[0])


def test_what_moves_hides_what_is_behind_it_and_occupies_nothing(rig):
    rig, origin = rig(), np.array([0.0, 0, 5])
    xyz = rig.returns([GROUND, [(8.1, -2, 3), (9, 2, 7)]], origin, np.eye(3))
    for scan in range(4):
        rig.map.add_scan(Scan(scan / 10, xyz, origin, np.eye(3)), moving=xyz[:, 2] > 1)
    assert rig.state_at([(6, 0, 5), (8.2, 0, 5), (12, 0, 5)]).tolist() == [FREE, UNKNOWN, UNKNOWN]
    assert rig.map.occupied()[0][:, 2].max() < 1
    with pytest.raises(InputError, match="2 marks"):
        rig.map.add_scan(Scan(1.0, xyz, origin, np.eye(3)), moving=np.ones(2, bool))


def test_what_leaves_the_window_is_handed_over_once_and_does_not_pile_up(rig, monkeypatch):
    rig = rig()
    label(rig.map, rig.scan([WALL], times=2), Label.TOWER, times=2)
    before = rig.map.obstacles_near(*EVERYWHERE)
    assert not len(rig.map.take_forgotten())
    rig.scan([], (0, 60, 5))
    gone, kept = rig.map.take_forgotten(), rig.map.obstacles_near(*EVERYWHERE)
    assert np.allclose(*(np.unique(low.round(3), axis=0) for low in (np.vstack([gone.low, kept.low]), before.low)))
    assert len(kept) and (gone.label == Label.TOWER).all() and (gone.margin == 3).all()
    assert not len(rig.map.take_forgotten())
    monkeypatch.setattr("uav_seg.mapping.live.forgotten.MOST_HELD", 500)
    for x in range(0, 1000, 200):
        rig.scan([GROUND], (x, 0, 5))
    assert 0 < len(rig.map.take_forgotten()) <= 500


def test_bad_input_is_named(rig):
    with pytest.raises(InputError, match="voxel_m"):
        LiveMap(Config(map=MapSettings(voxel_m=0.01)), None)
    with pytest.raises(InputError, match="pose"):
        rig().map.add_scan(Scan(0.0, np.zeros((1, 3)), np.full(3, np.nan), np.eye(3)))
    with pytest.raises(InputError, match="2 labels"):
        rig().map.add_labels(np.zeros((3, 3)), np.ones(2), np.ones(2))
