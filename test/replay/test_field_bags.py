"""Bags as real drones record them: z down, PX4's own odometry, and returns that the LiDAR tags as noise."""

import struct

import numpy as np
import pytest
from mcap.writer import Writer
from scipy.spatial.transform import Rotation

from uav_seg.bags.examine import examine_bag
from uav_seg.bags.inputs import choose_inputs
from uav_seg.bags.reader import Bag
from uav_seg.bags.serial import build, serialise
from uav_seg.errors import InputError
from uav_seg.mapping.live_map import FREE
from uav_seg.replay.run import replay
from uav_seg.sensing.building import LEVEL, ZERO
from uav_seg.sensing.messages import RawCloud, vector

PX4 = "/fmu/out/vehicle_odometry"
OVER = Rotation.from_euler("x", 180, degrees=True)


def cells(player):
    return set(map(tuple, player.pipeline.map.occupied()[0].round(2).tolist()))


def errors(path):
    return [finding.text for finding in examine_bag(path) if finding.level == "error"]


def px4_message(stamp, position, wxyz, velocity=(np.nan,) * 3):
    """Laid out by hand from PX4's VehicleOdometry.msg."""
    numbers = round(stamp * 1e6) + 900, round(stamp * 1e6), 1, *position, *wxyz, 1, *velocity
    return b"\0\1\0\0" + struct.pack("<QQB3x7fB3x3f50x", *numbers)


def write(path, messages):
    """A message in bytes is PX4's."""
    with path.open("wb") as file:
        writer, channels = Writer(file), {}
        writer.start()
        for topic, message, time in sorted(messages, key=lambda message: message[2]):
            kind = getattr(message, "__msgtype__", "px4_msgs/msg/VehicleOdometry")
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, "cdr", writer.register_schema(kind, "ros2msg", b""))
            data = message if isinstance(message, bytes) else serialise(message)
            writer.add_message(channels[topic], round(time * 1e9), data, 0)
        writer.finish()
    return path


def px4_poses(rig, topic=PX4):
    """The scripted flight goes east and turns to its left. PX4's yaw is clockwise from north."""
    for time in np.arange(31) * 0.02:
        half = np.radians(90 - rig.turn_deg_s * time) / 2
        pose = (0, rig.speed * time, -4), (np.cos(half), 0, 0, np.sin(half))
        yield topic, px4_message(rig.T0 + time, *pose, (0, rig.speed, 0)), rig.T0 + time


def test_px4s_odometry_gives_the_map_and_the_state_of_any_other(tmp_path, scripted, play):
    rig = scripted(5.0, 40.0)
    unknown = PX4, px4_message(rig.T0 - 0.02, [np.nan] * 3, [np.nan] * 4), rig.T0 - 0.02
    told = px4_poses(scripted(9.0), "/fmu/in/vehicle_visual_odometry")
    path = write(tmp_path / "px4.mcap", [*rig.messages(poses=None), unknown, *px4_poses(rig), *told])
    (ours, steps), (usual, usual_steps) = play(path), play(rig.bag(tmp_path / "usual.mcap"))
    assert ours.inputs.odometry == PX4 and len(cells(ours) ^ cells(usual)) < 0.01 * len(cells(usual))
    assert [*steps[-1].state.velocity, steps[-1].state.yaw] == pytest.approx(
        [5, 0, 0, usual_steps[-1].state.yaw], abs=1e-4
    )
    assert not errors(path)


def test_px4s_roll_and_pitch_become_those_of_ros(tmp_path):
    nose_up_right_down = Rotation.from_euler("ZYX", [90, 20, 10], degrees=True).as_quat()[[3, 0, 1, 2]]
    path = write(tmp_path / "a.mcap", [(PX4, px4_message(5.0, (1, 2, -3), nose_up_right_down), 5.0)])
    pose = next(Bag(path).messages([PX4])).decoded().pose.pose
    turn = Rotation.from_quat([*vector(pose.orientation), pose.orientation.w])
    assert [*vector(pose.position), *turn.as_euler("ZYX", True)] == pytest.approx([2, 1, 3, 0, -20, 10], abs=1e-4)


@pytest.mark.parametrize(("poses", "chosen"), [("odometry", "/odometry"), ("tf", None)])
def test_px4s_odometry_is_the_last_choice(tmp_path, scripted, poses, chosen):
    rig = scripted(rings=2)
    bag = Bag(write(tmp_path / "a.mcap", [*rig.messages(poses=poses), *px4_poses(rig)]))
    assert choose_inputs(bag).odometry == chosen and choose_inputs(bag, odometry=PX4).odometry == PX4


def test_an_older_px4s_odometry_is_not_misread(tmp_path, scripted, caplog):
    rig = scripted(rings=2)
    older = [(topic, data + bytes(150), time) for topic, data, time in px4_poses(rig)]
    with pytest.raises(InputError, match=PX4):
        choose_inputs(Bag(write(tmp_path / "a.mcap", [*rig.messages(poses=None), *older])))
    assert "since 1.14" in caplog.text


def test_a_wrong_mounting_stops_a_replay_as_it_does_the_nodes(tmp_path, scripted, monkeypatch):
    path = scripted().bag(tmp_path / "a.mcap")
    assert replay(path, tmp_path / "right", goal=(8, 0, 4), model="none")["status"] == "ok"
    monkeypatch.setattr("uav_seg.sensing.mounting.MountWatch.is_wrong", True)
    summary = replay(path, tmp_path / "wrong", goal=(8, 0, 4), model="none")
    assert (summary["status"], summary["trajectories"]) == ("blocked", 0) and "another mounting" in summary["reason"]
    assert sum("/points: the scans line up better" in note for note in summary["notes"]) == 1


@pytest.mark.parametrize(("frame", "cause"), [("camera_init", "ground overhead"), ("odom_ned", "NED")])
def test_a_world_with_z_down_is_named_and_nothing_is_written(tmp_path, scripted, frame, cause):
    rig = scripted()
    upright = rig.body
    messages = rig.messages(poses=None)
    rig.body = lambda time: (OVER.apply(upright(time)[0]), OVER * upright(time)[1])
    poses = [each for each in rig.messages(frames=(frame, "base_link")) if each[0] == "/odometry"]
    path = rig.write(tmp_path / "a.mcap", messages + poses)
    with pytest.raises(InputError, match=cause):
        replay(path, tmp_path / "out", goal=(8, 0, -4), model="none")
    assert not (tmp_path / "out").exists() and [cause in text for text in errors(path)] == [True]


def test_a_lidar_that_is_said_to_be_upside_down_is_not_accused(tmp_path, scripted, play):
    path = scripted(mount=(0, 0, -0.1, 180, 0, 0)).bag(tmp_path / "a.mcap")
    assert play(path)[0].scans == 6 and not errors(path)


def tagged(xyz, tags, head):
    return build.cloud(np.rec.fromarrays([*np.float32(xyz).T, np.uint8(tags)], names="x,y,z,tag"), head)


def test_only_grades_of_noise_are_dropped():
    kept, noise = [0, 3, 0x10, 0x20, 0x30], [1, 2, 4, 8, 5, 0x14]
    cloud = RawCloud.from_message(tagged(np.ones((11, 3)), kept + noise, build.header(0, "livox_frame")))
    assert cloud.returned().tolist() == [True] * 5 + [False] * 6


@pytest.mark.parametrize("frame", ["base_link", "odom"])
def test_dust_is_no_obstacle_and_what_it_hides_is_not_free(tmp_path, scripted, play, frame):
    rig = scripted(0.0, 0.0, mount=(0,) * 6)
    clear = rig.sweep(0.0).view("f4").reshape(-1, 4)[:, :3]
    hidden = rig.rays[:, 0] > 0.8  # toward the wall, 14 m ahead

    def flown(xyz, tags):
        heads = [(build.header(rig.T0 + step / 10, frame), rig.T0 + step / 10) for step in range(6)]
        poses = [("/odom", build.odometry(build.header(at, "odom"), "base_link", ZERO, LEVEL), at) for _, at in heads]
        clouds = [("/points", tagged(xyz, tags, head), at + 0.01) for head, at in heads]
        map = play(rig.write(tmp_path / "a.mcap", poses + clouds))[0].pipeline.map
        ahead = np.floor((np.array([8, 0, 0]) - map.field.origin) / map.field.voxel).astype(int)
        return np.linalg.norm(map.occupied()[0], axis=1).min(), map.state[tuple(ahead)] == FREE

    dusty = np.where(hidden[:, None], 3 * rig.rays, clear)
    assert flown(clear, 0 * hidden)[1] and flown(dusty, 0 * hidden)[0] < 4
    nearest, is_free = flown(dusty, 4 * hidden)
    assert nearest > 6 and not is_free


@pytest.mark.parametrize("name", ["px4_vehicle_odometry", "livox_tagged_dust"])
def test_a_field_case_gives_the_controls_map(data, play, name):
    ours, control = (cells(play(data.parent / f"cases/{each}.mcap")[0]) for each in (name, "control"))
    assert len(ours ^ control) <= 0.001 * len(control)


@pytest.mark.parametrize(("name", "cause"), [("odometry_ned", "NED"), ("mid360_upside_down", "upside down")])
def test_a_field_case_with_z_down_is_refused(data, play, name, cause):
    path = data.parent / f"cases/{name}.mcap"
    assert [cause in text for text in errors(path)] == [True]
    with pytest.raises(InputError, match=cause):
        play(path)


@pytest.mark.parametrize("name", ["avia_courtyard", "indoor_hall"])
def test_a_real_bag_is_not_accused(data, name):
    assert not [each for each in examine_bag(data / f"scans/{name}.mcap", seconds=60) if "overhead" in each.text]
