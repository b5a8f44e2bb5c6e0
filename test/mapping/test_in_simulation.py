"""Both maps against the simulator's true shapes."""

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config
from uav_seg.mapping.live_map import FREE, LiveMap
from uav_seg.mapping.survey_map import SurveyMap
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.survey import survey
from uav_seg.sim.world.shapes import Kind
from uav_seg.sim.worlds import make_world

LINE = """
start: [0, -30, 12]
goal: [0, 30, 12]
lines:
  - {family: pole, route: [[-105, 0], [-35, 0], [35, 0], [105, 0]], arm_height_m: 14}
"""


def fly(world, sensor, path, pitch_error=0.0):
    """Maps a pass along +y, with 5 cm of pose noise and a little rocking. The error in pitch dies away."""
    rng, lidar, map = np.random.default_rng(0), Lidar(sensor, 0), LiveMap(Config(), SENSORS[sensor])
    for step, position in enumerate(path):
        pose, tilt = np.eye(4), 0.04 * np.sin(step / 3)
        pose[:3, :3] = [[0, -1, 0], [np.cos(tilt), 0, -np.sin(tilt)], [np.sin(tilt), 0, np.cos(tilt)]]
        pose[:3, 3] = position
        xyz = lidar.sweep(world, step / 10, np.stack([pose, pose])).xyz
        origin = position + rng.normal(0, 0.05, 3)
        error = pitch_error * np.sin(step) * max(1 - 2 * step / len(path), 0)
        rotation = Rotation.from_rotvec([error, 0, 0]).as_matrix() @ pose[:3, :3]
        map.add_scan(Scan(step / 10, xyz[np.isfinite(xyz[:, 0])] @ rotation.T + origin, origin, rotation))
        assert map.fault is None or sensor == "mid360"
    return map


def wire_points(world):
    wires = world.shapes[(world.shapes.label == Label.WIRE) & (world.shapes.fine != Fine.JUMPER)]
    return np.linspace(wires.a, wires.b, 8).reshape(-1, 3)


@pytest.mark.parametrize("sensor", SENSORS)
def test_with_no_labels_a_line_ahead_has_its_margin_in_time_and_nothing_else_has(tmp_path, slack_near, sensor):
    (tmp_path / "line.yaml").write_text(LINE)
    world = make_world(str(tmp_path / "line.yaml"), 0)
    map = fly(world, sensor, np.linspace((0, -30, 12), (0, -8, 12), 40))
    ahead = wire_points(world)
    assert slack_near(map, ahead[np.abs(ahead[:, 0]) < 4]).max() < -4
    centres, labels = map.occupied()
    assert world.distances(centres[labels == Label.WIRE])[1].max() < 3


@pytest.mark.parametrize("seed", range(3))
def test_wires_over_one_another_are_found_from_below_though_smeared_from_afar(tmp_path, slack_near, seed):
    (tmp_path / "line.yaml").write_text(LINE.replace("pole", "h_frame"))
    world = make_world(str(tmp_path / "line.yaml"), seed)
    map = fly(world, "avia", np.linspace((0, -75, 3), (0, -15, 7), 75), pitch_error=0.03)
    ahead = wire_points(world)
    assert slack_near(map, ahead[np.abs(ahead[:, 0]) < 4]).max() < -4


@pytest.mark.parametrize("sensor", SENSORS)
def test_free_space_stops_at_the_ground_and_at_buildings(sensor):
    world = make_world("city", 3)
    path = world.start + np.outer(np.arange(12), (0, 0.05, 0.1))
    map = fly(world, sensor, path)
    free = map.field.origin + (np.argwhere(map.state == FREE)[::7] + 0.5) * map.field.voxel
    height = free[:, 2] - world.terrain.height(free[:, :2])
    assert len(free) > 200 and height.min() > -0.5 and np.mean(height < 0) < 1e-4  # a Livox leaves gaps of degrees
    for box in world.shapes[(world.shapes.label == Label.BUILDING) & (world.shapes.kind == Kind.BOX)].table:
        centre, half, yaw = box[1:4], box[4:7], box[8]
        turn = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        assert (np.abs((free - centre) @ turn) > half - 0.25).any(axis=1).all()


@pytest.mark.parametrize("density", [2, 15])
def test_a_surveyed_corridor_has_whole_wires(density):
    world = make_world("corridor", 1)
    xyz, labels, _ = survey(world, density, 0)
    map, truth = SurveyMap(xyz, labels, Config()), wire_points(world)
    truth = truth[((truth > map.bounds[0]) & (truth < map.bounds[1])).all(axis=1)]
    wires = np.vstack([wire.at(np.arange(wire.first, wire.last, 0.5)) for wire in map.wires])
    assert np.mean(cKDTree(wires).query(truth)[0] < 1) > 0.9
    assert np.mean(world.distances(wires)[1] < 1) > 0.95
