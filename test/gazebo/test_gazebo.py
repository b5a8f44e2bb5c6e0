import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.trajectory import STEP_S, Trajectory
from uav_seg.sim.gazebo.drone import GazeboDrone
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.worlds import make_world

pytestmark = pytest.mark.skipif(not os.environ.get("UAV_SEG_TEST_GAZEBO"), reason="needs Gazebo: scripts/gazebo test")
TOWER = Path(__file__).with_name("tower.yaml")


@pytest.mark.parametrize(("seed", "sensor"), [(1, "os1"), (2, "mid360"), (3, "xt32")])
def test_the_real_nodes_fly_past_a_line_and_a_tower(seed, sensor, tmp_path, record_testsuite_property):
    world = make_world(TOWER, seed)
    straight = np.linspace(world.start, world.goal, 200)
    assert ShapeIndex(world.shapes[world.shapes.label == Label.TOWER]).distances(straight).min() < 2

    command = ["uav-seg", "gazebo", TOWER, "--seed", str(seed), "--sensor", sensor, "--out", tmp_path, "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=1200).stdout)
    record_testsuite_property(f"flight {seed}", result)
    assert result["seed"] == seed
    assert (result["outcome"], result["collisions"], result["contacts"]) == ("reached", 0, [])
    assert result["goal_distance_m"] < 1.5
    assert result["least_wire_distance_m"] > 4.5


def test_gazebos_lidar_sees_the_world_and_a_blind_flight_into_a_house_is_a_contact(tmp_path):
    world = make_world(TOWER, 1)
    house = world.shapes[world.shapes.label == Label.BUILDING].boxes.mean(axis=(0, 1))
    corners = np.array([world.start, np.add(world.start, (0, 0, 2)), (*house[:2], world.start[2] + 2)])
    times = np.arange(0, 12, STEP_S)
    position = np.column_stack([np.interp(times, (0, 2, 11), column) for column in corners.T])

    with closing(GazeboDrone(world, "os1", 1, tmp_path, 0.4)) as drone:
        drone.follow(Trajectory(0.0, position, np.gradient(position, STEP_S, axis=0), 0 * position, 0 * times))
        frames = []
        while drone.time < 12 and not drone.server.touched:
            frames.append(drone.step())
        assert drone.server.touched == {"building"}
    assert world.distances(np.vstack([frame.true_positions for frame in frames[-3:]]))[0].min() < 0.45

    frame = frames[24]  # leaning, just after the turn toward the house
    pose, xyz = frame.odometry[-1], frame.sweep.xyz
    xyz = xyz[np.linalg.norm(xyz, axis=1) < 50] + drone.mount[:3, 3]
    to_anything, to_wire = world.distances(Rotation.from_quat(pose.quaternion).apply(xyz) + pose.position)
    assert np.percentile(to_anything, 99) < 0.4
    assert (to_wire < 0.5).any()
