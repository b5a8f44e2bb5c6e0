"""The pipeline in simulated worlds, with a drone that tilts to accelerate, and tracks perfectly by default."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.cloud.trajectory import State
from uav_seg.config import Config, Margins
from uav_seg.errors import Failure, InputError, PlanningError
from uav_seg.flight.fence import fenced
from uav_seg.flight.navigator import Mode
from uav_seg.mapping.tracks.model import Tracks
from uav_seg.pipeline import Pipeline
from uav_seg.planning.check import check_limits, first_unseen
from uav_seg.planning.timing import emergency
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.worlds import make_world

STILL = np.zeros(3)
POLES = {"family": "pole", "route": [[0, -105], [0, -35], [0, 35], [0, 105]], "arm_height_m": 12}


def hall(x, y, length, width, height):
    return {"at": [x, y], "use": "hall", "roof": "flat", "size_m": [length, width, height], "yaw_deg": 0}


class Rig:
    def __init__(self, folder, sensor="mid360", settings=None, **scenario):
        (folder / "site.yaml").write_text(yaml.safe_dump(scenario))
        self.world, self.lidar = make_world(str(folder / "site.yaml"), 0), Lidar(sensor, 0)
        self.config = fenced(Config.model_validate(settings or {}), self.world.bounds)
        self.pipeline = Pipeline(self.config, self.lidar.sensor)
        self.pipeline.set_waypoints(self.world.goal)
        self.now, self.trajectory, self.states, self.updates = 0.0, None, [], []
        self.state = State(self.world.start, STILL, STILL, 0.0)
        self.odometry_offset, self.clock_offset, self.covered, self.tracks = STILL, 0.0, False, True

    def scan(self):
        pose = np.eye(4)
        thrust = self.state.acceleration + np.array([0, 0, 9.81])
        tilt, _ = Rotation.align_vectors(thrust, [0, 0, 1])
        pose[:3, :3] = (tilt * Rotation.from_euler("z", self.state.yaw)).as_matrix()
        pose[:3, 3] = self.state.position - self.odometry_offset
        xyz = self.lidar.sweep(self.world, self.now, pose[None]).xyz
        xyz = xyz[np.isfinite(xyz[:, 0]) & (not self.covered)] @ pose[:3, :3].T + self.state.position
        return Scan(self.now + self.clock_offset, xyz, self.state.position, pose[:3, :3])

    def step(self):
        self.now += 0.1
        now = self.now + self.clock_offset
        if self.trajectory and self.tracks:
            self.state = self.trajectory.sample(now)
        update = self.pipeline.step(self.scan(), self.state, now)
        if update.trajectory:
            assert check_limits(update.trajectory, emergency(self.config.limits)) is None
            assert np.linalg.norm(update.trajectory.sample(now).position - self.state.position) < 0.91
            self.trajectory = update.trajectory
        self.states.append(self.state)
        self.updates.append(update)
        return update

    def fly(self, seconds, until=lambda update: update.mode is Mode.ARRIVED):
        return any(until(self.step()) for _ in range(round(10 * seconds)))

    def reach_speed(self, speed=5):
        assert self.fly(15, lambda _: np.linalg.norm(self.state.velocity) > speed)

    @property
    def path(self):
        return np.array([state.position for state in self.states])

    @property
    def length(self):
        return np.linalg.norm(np.diff(self.path, axis=0), axis=1).sum()

    def distances(self):
        return self.world.distances(self.path, 0.0)


def test_crosses_an_unlabelled_line_from_the_ground(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-30, 0, 0], goal=[25, 0, 20], lines=[POLES])
    assert rig.fly(60)
    to_anything, to_wire = rig.distances()
    assert to_wire.min() > 5
    assert to_anything[np.linalg.norm(rig.path - rig.world.start, axis=1) > 1].min() > 1
    assert rig.path[:, 2].min() >= rig.world.start[2] - 1e-6


def test_flies_with_its_own_legs_in_view(tmp_path):
    rig = Rig(tmp_path, "xt32", start=[-15, 0, 6], goal=[15, 0, 6])
    azimuth, elevation = np.radians(np.meshgrid(np.add.outer([45, 135, 225, 315], [-1, 0, 1]), np.arange(-16, 16)))
    legs = 0.3 * np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], -1).reshape(-1, 3)
    rig.scan = lambda plain=rig.scan: replace(plain(), blocked=legs)
    assert rig.fly(30)


def test_flies_over_traffic_height(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-70, 0, 3], goal=[60, 0, 6], lines=[POLES])
    assert rig.fly(60)
    x, _, z = rig.path.T
    assert z[(x > -45) & (x < 45)].min() > 5
    assert rig.distances()[1].min() > 5


@pytest.mark.parametrize("sensor", ["mid360", "xt32"])
def test_a_steep_descent_keeps_clear_of_wires_below_the_field_of_view(tmp_path, sensor):
    span = {"family": "pole", "route": [[-10, 0], [10, 0]], "arm_height_m": 14}
    rig = Rig(tmp_path, sensor, start=[0, 0, 24], goal=[0, 0, 2.5], lines=[span])
    rig.fly(30)
    assert rig.path[:, 2].min() < 23 and rig.distances()[1].min() > 2


def test_a_goal_found_to_be_inside_a_building_ends_at_a_safe_point_near_it(tmp_path):
    rig = Rig(tmp_path, start=[-50, 0, 5], goal=[-4.5, 0, 6], buildings=[hall(0, 0, 10, 20, 12)])
    assert not rig.fly(20)
    assert rig.fly(10, lambda update: update.mode is Mode.BLOCKED and Failure.GOAL_OCCUPIED.value in update.reason)
    assert np.linalg.norm(rig.state.position - rig.world.goal) < 3.5
    assert rig.distances()[0].min() > 1


def test_a_false_wire_that_covers_the_goal_from_out_of_view_is_looked_at_again(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-15, 0, 12], goal=[0, 0, 12])
    rig.pipeline.set_waypoints([-2, 0, 12])
    assert rig.fly(20)
    phantom = np.array([[1.0, 0, 7.8]])
    for _ in range(2):
        scan = rig.scan()
        rig.pipeline.map.add_scan(replace(scan, xyz=np.vstack([scan.xyz, phantom, phantom + 0.11, phantom - 0.11])))
        rig.pipeline.add_labels(phantom, [Label.WIRE], [1.0])
    rig.pipeline.set_waypoints(rig.world.goal)
    assert rig.fly(10, lambda update: Failure.GOAL_OCCUPIED.value in update.reason)
    assert rig.fly(90)


def test_a_start_beside_a_wire_leaves_without_getting_closer(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-4, 0, 12], goal=[-30, 10, 14], lines=[POLES])
    rig.pipeline.cancel()
    rig.fly(1)
    rig.pipeline.set_waypoints(rig.world.goal)
    assert rig.fly(30)
    to_wire = rig.distances()[1]
    assert to_wire[0] < 4.5 and to_wire.min() > to_wire[0] - 0.1


@pytest.mark.parametrize("waypoints", [[(0, 0, 5)], [(0, 0, 12)], [(6, 0, 6), (6, 0, 6), (6, 6, 7), (6, 6, 7)]])
def test_no_move_a_vertical_leg_and_repeated_waypoints(tmp_path, waypoints):
    rig = Rig(tmp_path, start=[0, 0, 3], goal=[0, 0, 5])
    rig.state = State(np.array([0.0, 0, 5 if len(waypoints) == 1 else 3]), STILL, STILL, 0.0)
    rig.pipeline.set_waypoints(waypoints)
    assert rig.fly(40)
    assert np.linalg.norm(rig.path[:, None] - waypoints, axis=2).min(axis=0).max() < 0.5


def test_a_goal_beyond_the_map_is_reached(tmp_path):
    rig = Rig(tmp_path, settings={"map": {"window_m": [64, 64, 32]}}, start=[-90, 0, 3], goal=[90, 0, 5])
    assert rig.fly(40)
    assert rig.length < 190


@pytest.mark.parametrize(
    ("buildings", "shortest"),
    [
        ([hall(0, -5, 4, 70, 16)], 85),
        ([hall(5, 0, 4, 24, 16), hall(-10, 10, 30, 4, 16), hall(-10, -10, 30, 4, 16)], 75),
        ([hall(5, 0, 4, 12, 16), hall(-20, 4.5, 50, 3, 16), hall(-20, -4.5, 50, 3, 16)], 110),
    ],
    ids=["long wall", "U", "dead end"],
)
def test_gets_round_traps_under_a_ceiling(tmp_path, buildings, shortest):
    rig = Rig(tmp_path, start=[-25, 0, 3], goal=[25, 0, 5], ceiling_m=12, buildings=buildings)
    assert rig.fly(90)
    assert rig.length < 2 * shortest
    assert rig.distances()[0].min() > 1
    assert (rig.path >= rig.world.bounds[0]).all() and (rig.path <= rig.world.bounds[1]).all()


def test_a_wall_that_outgrows_the_map_is_remembered_and_flown_round(tmp_path):
    site = {"ceiling_m": 9, "fence": [[-20, -90], [20, 90]], "buildings": [hall(0, -20, 4, 160, 16)]}
    rig = Rig(tmp_path, "mid360", {"map": {"window_m": [64, 64, 24]}}, start=[-10, -30, 5], goal=[10, -30, 5], **site)
    assert rig.fly(120)
    assert rig.length < 400


def test_a_wall_from_fence_to_fence_is_never_crossed(tmp_path):
    wall = [hall(0, 0, 4, 40, 16)]
    rig = Rig(tmp_path, start=[-10, 0, 3], goal=[10, 0, 5], ceiling_m=7, fence=[[-14, -6], [14, 6]], buildings=wall)
    assert not rig.fly(15)
    assert rig.path[:, 0].max() < -3 and rig.path[:, 2].max() < 7 and np.abs(rig.path[:, 1]).max() < 6
    with pytest.raises(PlanningError, match="fence"):
        rig.pipeline.set_waypoints([0, 0, 7.5])


def test_a_drone_that_lags_gets_a_trajectory_from_where_it_is(tmp_path):
    rig = Rig(tmp_path, start=[-40, 0, 3], goal=[20, 0, 5])
    rig.reach_speed(3)
    rig.tracks, rig.state = False, State(rig.state.position, STILL, STILL, rig.state.yaw)
    rig.fly(3)  # every step asserts that the trajectory is near the drone
    rig.tracks = True
    assert rig.fly(25)


def test_an_ordinary_flight_keeps_the_usual_limits(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-40, 0, 0], goal=[30, 5, 9], buildings=[hall(0, 0, 10, 20, 12)])
    assert rig.fly(30)
    assert not any(check_limits(update.trajectory, rig.config.limits) for update in rig.updates if update.trajectory)


def test_a_forward_sensor_turns_before_it_flies(tmp_path):
    rig = Rig(tmp_path, "avia", start=[0, 0, 5], goal=[-25, 10, 6], buildings=[hall(-12, 5, 4, 8, 12)])
    assert rig.fly(60)
    fast = [state for state in rig.states if np.hypot(*state.velocity[:2]) > 2.5]
    ahead = [(np.cos(s.yaw), np.sin(s.yaw)) @ s.velocity[:2] / np.hypot(*s.velocity[:2]) for s in fast]
    assert len(fast) > 20 and min(ahead) > np.cos(np.radians(35.2))


@pytest.mark.parametrize(
    ("fault", "value", "reason"),
    [("odometry_offset", np.array([0, 4.0, 0]), "jumped 4.0 m"), ("clock_offset", -30.0, "time went back")],
)
@pytest.mark.parametrize("sensor", ["mid360", "vlp16"])
def test_a_jump_in_odometry_or_time_stops_the_drone_and_it_recovers(tmp_path, sensor, fault, value, reason):
    rig = Rig(tmp_path, sensor, start=[-30, 0, 9], goal=[10, 0, 9])
    rig.reach_speed(4)
    setattr(rig, fault, value)
    rig.trajectory, state = None, rig.state
    rig.state = State(state.position + 0.1 * state.velocity + rig.odometry_offset, state.velocity, STILL, state.yaw)
    update = rig.step()
    assert update.mode is Mode.BLOCKED and reason in update.reason
    assert update.trajectory.length_m < 8
    assert rig.fly(30)


@pytest.mark.parametrize(("offset", "turn"), [((25.0, 0, -9), 0.0), ((0, 0, 0), 1.5)])
def test_odometry_that_starts_again_drops_the_goal_until_it_is_sent_again(tmp_path, offset, turn):
    rig = Rig(tmp_path, "os1", start=[-30, 0, 9], goal=[10, 0, 9])
    rig.reach_speed(2)
    rig.trajectory, rig.odometry_offset = None, np.array(offset)
    rig.state = jumped = State(rig.state.position + offset, STILL, STILL, rig.state.yaw + turn)
    rig.fly(4)
    assert rig.updates[-1].mode is Mode.BLOCKED and "goal was dropped" in rig.updates[-1].reason
    assert np.linalg.norm(rig.state.position - jumped.position) < 0.5
    rig.pipeline.set_waypoints(jumped.position + np.array([6, 0, 0]))
    assert rig.fly(20) and not rig.updates[-1].reason


@pytest.mark.parametrize("restarts", [False, True])
def test_odometry_that_comes_back_elsewhere_after_a_silence_drops_the_goal_and_the_map(tmp_path, restarts):
    rig = Rig(tmp_path, "vlp16", start=[-20, 0, 9], goal=[20, 0, 9])
    rig.reach_speed(2)
    rig.now += 4
    rig.state = was = rig.trajectory.sample(rig.now)
    if restarts:
        rig.trajectory, rig.odometry_offset = None, np.array([0, 25.0, 0])
        rig.state = State(was.position + rig.odometry_offset, STILL, STILL, was.yaw)
    rig.fly(2)
    assert ("goal was dropped" in rig.updates[-1].reason) == restarts
    assert (first_unseen(np.array([rig.state.position, was.position]), rig.pipeline.map, 0.1) == 1) == restarts
    rig.pipeline.set_waypoints(rig.state.position + np.array([6, 0, 0]))
    assert rig.fly(30)


@pytest.mark.parametrize(
    ("offset", "turn", "restarted"), [((-2, 0, -2), 0.0, True), ((0, 0, 0), 2.0, True), ((0.8, 0, 0), 0.1, False)]
)
def test_a_restart_near_the_old_origin_is_told_from_drift(tmp_path, offset, turn, restarted):
    rig = Rig(tmp_path, "vlp16", start=[0, 0, 9], goal=[20, 0, 9])
    rig.step()
    rig.now += 3
    was, rig.trajectory, rig.odometry_offset = rig.state, None, np.array(offset)
    rig.state = State(was.position + offset, STILL, STILL, was.yaw + turn)
    assert ("of silence" in rig.step().reason) == restarted


def test_a_jump_while_hovering_moves_the_hold_and_frees_nothing_overhead(tmp_path):
    rig = Rig(tmp_path, "vlp16", start=[0, 0, 8], goal=[8, 0, 9])
    assert rig.fly(30)
    rig.trajectory, rig.odometry_offset = None, np.array([0, 5.0, 0])
    rig.state = State(rig.state.position + rig.odometry_offset, STILL, STILL, rig.state.yaw)
    map, overhead = rig.pipeline.map, np.array([[0, 0, 0], [0, 0, 3.5]])
    assert first_unseen(rig.world.goal + overhead, map, 0.7) == 1
    assert np.allclose(rig.step().trajectory.position, rig.state.position)
    rig.pipeline.set_waypoints(rig.state.position + np.array([0, 0, 3]))
    rig.step()
    assert first_unseen(rig.state.position + overhead, map, 0.7) == 1


def test_a_hovering_drone_leaves_a_wire_that_is_recognised_beside_it(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-15, 0, 10], goal=[-3, 0, 11])
    assert rig.fly(20)
    wire = np.linspace((-1, -15, 11), (-1, 15, 11), 300)
    for _ in range(100):
        rig.pipeline.map.add_scan(Scan(rig.now + 0.05, wire, rig.state.position, np.eye(3)))
        rig.step()
    assert np.linalg.norm(rig.state.position - wire, axis=1).min() > 5


def test_a_drone_leaves_the_margin_of_a_wire_that_bars_every_route(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-12, 0, 3], goal=[-3, 0, 4.5], ceiling_m=8, fence=[[-14, -4], [12, 4]])
    assert rig.fly(20)
    wire, reasons = np.linspace((0, -15, 4), (0, 15, 4), 300), set()
    rig.pipeline.set_waypoints([10, 0, 4.5])
    for step in range(50):
        rig.pipeline.map.add_scan(Scan(rig.now + 0.05, wire, rig.state.position, np.eye(3)))
        rig.pipeline.add_labels(wire, np.full(300, Label.WIRE), np.ones(300))
        if step > 3:
            reasons.add(rig.step().reason.split(":")[0])
    assert Failure.NO_PATH.value in reasons
    assert np.linalg.norm(rig.state.position - wire, axis=1).min() > 4.8


def test_a_goal_cancelled_on_the_ground_does_not_take_off(tmp_path):
    rig = Rig(tmp_path, "os1", start=[0, 0, 0], goal=[10, 0, 5])
    rig.step()
    rig.pipeline.cancel()
    rig.fly(3)
    assert rig.updates[-1].mode is Mode.IDLE and rig.path[:, 2].max() < 1  # still in the ground's margin


def test_comes_back_over_the_fence_to_a_goal_just_inside_it(tmp_path):
    rig = Rig(tmp_path, start=[0, 0, 4], goal=[9.9, 0, 6], fence=[[-10, -10], [10, 10]])
    rig.state = State(np.array([-11.5, 0, 4]), STILL, STILL, 0.0)
    assert rig.fly(30)
    assert rig.path[:, 0].min() > -11.51 and 9.2 < rig.path[:, 0].max() < 10


def test_a_hover_under_a_low_ceiling_sets_off_level(tmp_path):
    rig = Rig(tmp_path, "os1", start=[0, 0, 7], goal=[20, 0, 7], ceiling_m=8)
    assert rig.fly(10)
    assert np.abs(rig.path[:, 2] - 7).max() < 0.3


def test_a_view_that_cannot_keep_the_clearance_is_not_flown_by(tmp_path):
    rig = Rig(tmp_path, settings={"margins": {"clearance_m": 3}}, start=[0, 0, 7], goal=[20, 0, 7])
    assert not rig.fly(2)
    assert rig.updates[-1].mode is Mode.BLOCKED and "pitch the LiDAR 13° down" in rig.updates[-1].reason
    assert rig.length == 0


def test_a_hovering_drone_gets_out_of_the_way_of_a_track(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-25, 0, 12], goal=[0, 0, 12])
    assert rig.fly(20)
    navigator, velocity, nearest = rig.pipeline.navigator, np.array([0.0, 6, 0]), np.inf
    for step in range(50):
        rig.now += 0.1
        mover, rig.state = rig.world.goal + velocity * (0.1 * step - 2), rig.trajectory.sample(rig.now)
        tracks = Tracks(rig.now, mover[None], velocity[None], np.array([0.5]), np.array([0.3]))
        rig.trajectory = navigator.step(rig.state, rig.now, tracks=tracks).trajectory or rig.trajectory
        nearest = min(nearest, np.linalg.norm(mover - rig.state.position))
    assert nearest > 1.8


def test_a_covered_sensor_and_a_cancelled_goal_stop_the_drone(tmp_path):
    rig = Rig(tmp_path, "os1", start=[-40, 0, 3], goal=[40, 0, 5])
    rig.reach_speed()
    rig.covered, at = True, rig.state.position
    rig.fly(4)
    assert "covered" in rig.updates[-1].reason
    assert np.linalg.norm(rig.state.velocity) < 1e-6 and np.linalg.norm(rig.state.position - at) < 15
    rig.covered = False
    rig.reach_speed()
    rig.pipeline.cancel()
    rig.fly(4)
    assert rig.updates[-1].mode is Mode.IDLE and np.linalg.norm(rig.state.velocity) < 1e-6


@pytest.mark.parametrize(("seed", "sensor"), list(enumerate(SENSORS)))
def test_all_that_is_published_in_a_random_world_keeps_the_limits_and_clear_of_it(tmp_path, seed, sensor):
    """Whole trajectories, since any may be the last that the drone gets. Rates are taken from positions alone."""
    rng = np.random.default_rng(seed)
    start, goal, x = [-20, 0, rng.uniform(3, 8)], [20, *rng.uniform((-5, 3), (5, 12)).tolist()], rng.uniform(3, 8)
    things = {
        "buildings": [hall(*rng.uniform((-5, -4, 2, 4, 6), (0, 4, 6, 12, 14)).tolist())],
        "trees": [{"at": at, "species": "dense"} for at in rng.uniform((-5, -15), (10, 15), (3, 2)).tolist()],
        "lines": [{"family": "pole", "route": [[x, -30], [x, 30]], "arm_height_m": rng.uniform(8, 14)}],
    }
    rig = Rig(tmp_path, sensor, start=start, goal=goal, **things)
    rig.fly(6)
    rig.pipeline.set_waypoints(rng.uniform((-20, -20, 3), (20, 20, 12)))
    rig.fly(2)
    rig.pipeline.cancel()
    rig.fly(0.5)
    assert rig.length > 0.5

    limits, dt = emergency(rig.config.limits), 0.04
    for trajectory in filter(None, (update.trajectory for update in rig.updates)):
        states = [trajectory.sample(trajectory.start_time + t) for t in np.arange(0, trajectory.duration_s + 0.2, dt)]
        path = np.array([state.position for state in states])
        for order, limit in enumerate((limits.speed_m_s, limits.acceleration_m_s2, limits.jerk_m_s3), 1):
            assert np.linalg.norm(np.diff(path, order, axis=0), axis=1).max() / dt**order < limit + 0.01
        climbs, turns = np.diff(path[:, 2]) / dt, np.diff([state.yaw for state in states]) / dt
        assert -limits.descent_m_s <= climbs.min() and climbs.max() <= limits.climb_m_s
        assert np.degrees(np.abs(turns).max()) <= limits.yaw_rate_deg_s
        assert (path >= rig.world.bounds[0]).all() and (path <= rig.world.bounds[1]).all()
        assert rig.world.distances(path)[0].min() > rig.config.drone.radius_m


@pytest.mark.parametrize("field", ["position", "velocity", "yaw"])
def test_a_state_that_is_not_finite_is_refused_and_leaves_no_trace(tmp_path, field):
    rig = Rig(tmp_path, start=[0, 0, 5], goal=[6, 0, 6])
    broken = replace(rig.state, **{field: getattr(rig.state, field) * np.nan})
    with pytest.raises(InputError, match="not finite"):
        rig.pipeline.step(rig.scan(), broken, 0.0)
    assert rig.step().trajectory


def test_a_clearance_smaller_than_the_drone_is_refused():
    with pytest.raises(InputError, match="radius"):
        Pipeline(Config(margins=Margins(clearance_m=0.6)), None)


def test_no_kernel_is_loaded_after_the_warm_up():
    program = """
import gc, numba
from uav_seg.sim.flight import Flight, Labels, Setup

stages = ("cloud", "mapping", "planning", "flight")

def loaded():
    kernels = [kernel for kernel in gc.get_objects() if type(kernel) is numba.core.registry.CPUDispatcher]
    return {(k.__name__, s) for k in kernels for s in k.signatures if k.__module__.split(".")[1] in stages}

cases = [("city", "avia"), ("corridor", "mid360")]
flights = [Flight(Setup(*case, labels=Labels.RANDOM), 1) for case in cases]
warm = loaded()
for flight in flights:
    for _ in range(100):
        flight.step()
assert loaded() == warm, loaded() - warm
"""
    subprocess.run([sys.executable, "-c", program], check=True)
