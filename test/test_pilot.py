"""`Pilot`, as used by someone with a simulator of their own. That one shares no code with ours."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import uav_seg

START, GOAL, STILL = np.array([0.0, 0.0, 6.0]), np.array([40.0, 0.0, 6.0]), np.zeros(3)
BLOCK = np.array([[10.0, -3.0, 0.0], [13.0, 3.0, 25.0]])
WIRE_X, WIRE_Z, BEAM_M = 27.0, 7.0, 0.03  # the wire runs along y, and returns the rays that pass so near
CONFIG = {"map": {"window_m": [80, 80, 48]}}
GROUND = np.mgrid[-12:13, -12:13, 0:1].reshape(3, -1).T


def pose_at(position, yaw=0.0):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("z", yaw).as_matrix(), position
    return pose


def sweep(pose, rng):
    """An OS1's view. As in a driver's cloud, a ray that hits nothing is a point that is not finite."""
    up, around = np.meshgrid(np.radians(np.linspace(-21.2, 21.2, 64)), np.linspace(0, 2 * np.pi, 512, endpoint=False))
    up, around = up.ravel() + rng.normal(0, 0.003), around.ravel() + rng.uniform(0, 0.01)
    rays = np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]) @ pose[:3, :3].T
    origin = pose[:3, 3]
    faces = (BLOCK[:, None] - origin) / rays
    enters, leaves = faces.min(axis=0).max(axis=1), faces.max(axis=0).min(axis=1)
    to_wire, across = np.array([WIRE_X, WIRE_Z]) - origin[::2], rays[:, ::2]
    nearest = across @ to_wire / np.square(across).sum(axis=1)
    hits_wire = np.linalg.norm(across * nearest[:, None] - to_wire, axis=1) < BEAM_M
    ranges = np.array(
        [-origin[2] / rays[:, 2], np.where(enters < leaves, enters, -1), np.where(hits_wire, nearest, -1)]
    )
    ranges = np.where((ranges > 0) & (ranges < 60), ranges, np.inf).min(axis=0)
    return origin + rays * ranges[:, None]


def fly(model, steps=600):
    """The drone follows its setpoints exactly. Gives the pilot, the path and the updates."""
    pilot, rng = uav_seg.Pilot(sensor="os1", config=CONFIG, model=model), np.random.default_rng(0)
    pilot.set_waypoints([GOAL])
    state, trajectory, path, updates = (START, STILL, STILL, 0.0), None, [], []
    for time in 1.8e9 + 0.1 * np.arange(steps):
        pose = pose_at(state[0], state[3])
        updates.append(update := pilot.step(time, sweep(pose, rng), pose, *state))
        trajectory = update.trajectory or trajectory
        if trajectory is not None:
            setpoint = trajectory.sample(time + 0.1)
            state = setpoint.position, setpoint.velocity, setpoint.acceleration, setpoint.yaw
        path.append(state[0])
        if update.mode.value == "arrived":
            break
    return pilot, np.array(path), updates


@pytest.mark.parametrize("model", ["none", "auto"])
def test_a_flight_passes_a_block_and_a_wire_and_repeats_exactly(model):
    pilot, path, updates = fly(model)
    assert updates[-1].mode.value == "arrived" and np.linalg.norm(path[-1] - GOAL) < 0.5
    assert np.linalg.norm(path - np.clip(path, *BLOCK), axis=1).min() > 0.95
    assert np.hypot(path[:, 0] - WIRE_X, path[:, 2] - WIRE_Z).min() > 4.5
    assert not any("no goal is flown" in update.reason for update in updates)
    assert (uav_seg.Label.GROUND in pilot.pipeline.map.occupied()[1]) == (model == "auto")
    assert np.array_equal(fly(model)[1], path)


def hover(number):
    def given(values):
        return np.vectorize(number, [object])(np.array(values, int).astype(object)).tolist()

    pilot = uav_seg.Pilot("os1", CONFIG, "none", mount=given([0, 0, 0, 0, 0, 90]))
    pilot.set_waypoints(given([[9, 0, 6]]))
    for time in (100, 101):
        inputs = map(given, (GROUND + np.array([12, 12, 0]), pose_at(START), START, STILL, STILL))
        sent = pilot.step(number(time), *inputs, number(0)).trajectory
        yield sent and sent.sample(number(time + 1)).position.tolist()


@pytest.mark.parametrize("number", [np.float32, np.float16, np.uint8, int, Fraction, Decimal])
def test_any_real_number_type_flies_the_same(number):
    expected = list(hover(float))
    assert any(expected) and list(hover(number)) == expected


def step(pilot, **changes):
    good = {"time": 0, "points": GROUND, "sensor_pose": pose_at(START), "position": START}
    return pilot.step(**good | {"velocity": STILL, "acceleration": STILL, "yaw": 0} | changes)


@pytest.fixture
def pilot():
    return uav_seg.Pilot("os1", CONFIG, "none")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("time", [np.nan, "soon", None, [0, 1], 1.8e18]),
        ("points", [GROUND.T, GROUND.ravel(), [[1, 2, 3], [4, 5]], GROUND + 1j, "scan.pcd", None]),
        ("sensor_pose", [np.eye(3), pose_at(START).T, 2 * np.eye(4), np.diag([1, 1, -1, 1]), np.full((4, 4), np.nan)]),
        ("sensor_pose", [pose_at(START + np.array([50, 0, 0]))]),
        ("position", [(0, 0), (0, 0, np.inf), (0, 0, 1e30)]),
        ("velocity", [0, (np.nan, 0, 0), (1e9, 0, 0)]),
        ("acceleration", [None, (1e9, 0, 0)]),
        ("yaw", [np.inf, (0, 0, 0, 1)]),
    ],
)
def test_bad_input_is_refused_by_name_and_changes_nothing(pilot, name, values):
    for value in values:
        with pytest.raises(uav_seg.InputError, match=name):
            step(pilot, **{name: value})
    assert pilot.pipeline.map.scans == 0 and step(pilot).mode.value == "idle"


@pytest.mark.parametrize("points", [[1, 2], [[1, 2]] * 3, [[0, 0, np.nan]], "home", None])
def test_bad_waypoints_are_refused(pilot, points):
    with pytest.raises(uav_seg.InputError, match=r"waypoints|position"):
        pilot.set_waypoints(points)


@pytest.mark.parametrize(
    ("name", "value"), [("sensor", "radar"), ("config", {"speed": 3}), ("model", "missing"), ("mount", (0, 30, 0))]
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(uav_seg.InputError, match=name):
        uav_seg.Pilot(**{"model": "none", name: value})


def test_a_mount_is_six_numbers_or_a_matrix():
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("y", 30, degrees=True).as_matrix()
    for mount in ((0.1, 0, 0, 0, 30, 0), matrix):
        pilot = uav_seg.Pilot(config=CONFIG, model="none", mount=mount)
        assert np.allclose(pilot.pipeline.navigator.mount_rotation, matrix[:3, :3])


def test_the_drone_itself_and_missing_returns_are_not_mapped(pilot):
    junk = [START, START + 0.15, (np.nan, 0, 0), (np.inf, 0, 0), (3e38, 0, 0)] * 20
    for time in range(3):
        step(pilot, time=time / 10, points=np.vstack([GROUND, junk]))
    assert pilot.pipeline.map.occupied()[0][:, 2].max() < 1


def test_an_empty_scan_holds_the_drone(pilot):
    pilot.set_waypoints(GOAL)
    update = step(pilot, points=[])
    assert update.mode.value == "blocked" and "no return" in update.reason


def test_a_wrong_mounting_drops_the_goal_and_its_map_is_never_flown_by(pilot):
    rng, reasons = np.random.default_rng(0), []
    pilot.set_waypoints(GOAL)
    for number in range(24):  # to and fro beside the block; at first, the LiDAR is said to face backward
        position = np.array([2.0, 3.2 * abs(number % 8 - 4) - 6, 6.0])
        true, said = pose_at(position), pose_at(position, np.pi * (number < 10))
        points = sweep(true, rng)
        points = (points[np.isfinite(points).all(axis=1)] - position) @ said[:3, :3].T + position
        update = step(pilot, time=0.55 * number, points=points, sensor_pose=said, position=position)
        reasons.append(update.reason)
    accused = np.flatnonzero(["another mounting" in reason for reason in reasons])
    assert accused[0] < 10 <= accused[-1] < 23
    assert update.mode.value == "idle" and pilot.pipeline.map.scans == 23 - accused[-1]


def test_nothing_is_flown_with_z_down(pilot):
    pilot.set_waypoints(GOAL)
    update = step(pilot, points=np.mgrid[-50:50, -50:50, 12:13].reshape(3, -1).T)
    assert update.trajectory is None and "ground overhead" in update.reason
