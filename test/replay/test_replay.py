import json
import re
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from uav_seg.bags.reader import Bag
from uav_seg.bags.serial import build
from uav_seg.cli.main import main
from uav_seg.errors import InputError
from uav_seg.io.clouds import read_cloud
from uav_seg.io.trajectories import HEADER
from uav_seg.replay.outputs import FILES
from uav_seg.replay.run import replay
from uav_seg.sensing.building import LEVEL
from uav_seg.sim.drivers import LAYOUTS
from uav_seg.sim.flight import Flight, Setup
from uav_seg.sim.records.bag import recording


def agreement(first, second):
    """The share of all cells that both maps have."""
    first, second = ({*map(tuple, np.floor(xyz / 0.5).tolist())} for xyz in (first, second))
    return len(first & second) / len(first | second)


def cells(player):
    return player.pipeline.map.to_keep()[0]


@pytest.fixture(scope="module")
def flown():
    """The first seconds of a simulated flight."""
    flight = Flight(Setup("city", "vlp16", model="none", conditions="mild"), 1)
    return flight, [flight.step() for _ in range(25)]


def recorded(path, flown, *options, steps=slice(-6, None)):
    flight, every = flown
    with recording(path, flight, *options) as add:
        first, *others = range(len(every))[steps]
        # With no pose at its start, the first sweep would be placed by a guess.
        poses = [*(every[first - 1].frame.odometry[-1:] if first else []), *every[first].frame.odometry]
        add(replace(every[first], frame=replace(every[first].frame, odometry=poses)))
        for number in others:
            add(every[number])
    return path


@pytest.fixture(scope="module")
def reference(flown, play, tmp_path_factory):
    return cells(play(recorded(tmp_path_factory.mktemp("own") / "own.mcap", flown), ["vlp16"])[0])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_flight_gives_the_same_map_in_every_layout_and_mounting(tmp_path, flown, play, reference, layout):
    number = list(LAYOUTS).index(layout)
    turn = Rotation.from_euler("xz", [180 * (number % 2), 45 * number], degrees=True)
    path = recorded(tmp_path / f"flight{('.mcap', '.db3', '.bag')[number % 3]}", flown, layout, turn)
    player, steps = play(path, ["vlp16"])
    assert len(steps) == 6
    assert len(reference) > 1000
    assert agreement(cells(player), reference) > 0.98


def test_upside_down_and_tilted_axes_give_the_same_labels(tmp_path, flown, play):
    maps = []
    for turn in (None, Rotation.from_euler("xy", [180, 20], degrees=True)):
        xyz, labels = play(recorded(tmp_path / "a.mcap", flown, None, turn), ["auto"], model="auto")[
            0
        ].pipeline.map.to_keep()
        maps.append({(*cell, label) for cell, label in zip(xyz.tolist(), labels.tolist(), strict=True)})
    assert (labels > 0).mean() > 0.5
    assert len(maps[0] & maps[1]) > 0.8 * len(maps[0] | maps[1])


def test_a_recorded_flight_replays_alike_twice_with_labels_and_all_outputs(tmp_path, flown, capsys):
    bag = recorded(tmp_path / "flight.mcap", flown, steps=slice(None))
    for run in "ab":
        options = ["--record", str(tmp_path / f"{run}.mcap"), "--sensor", "vlp16", "--json"]
        assert main(["replay", str(bag), "--out", str(tmp_path / run), *options]) == 0
        summary = json.loads(capsys.readouterr().out)
    assert (summary["scans"], summary["status"], summary["notes"]) == (25, "ok", [])
    assert 0 < summary["latency_ms"]["p50"] <= summary["latency_ms"]["p99"]
    assert summary["cells"]["ground"] > 500
    assert sorted(path.name for path in (tmp_path / "a").iterdir()) == sorted(FILES)
    for name in ("trajectories.csv", "trajectory.csv", "map.ply"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert (tmp_path / "a/trajectory.csv").read_text().startswith(HEADER)
    assert agreement(read_cloud(tmp_path / "a/map.npz").xyz, flown[0].pipeline.map.occupied()[0]) > 0.9
    outputs = Bag(tmp_path / "a.mcap")
    assert set(outputs.topics) == {"/trajectory", "/path", "/occupancy", "/segmented_points"}
    last = list(outputs.messages(["/trajectory"]))[-1].decoded().points[-1].transforms[0].translation
    end = np.loadtxt(tmp_path / "a/trajectory.csv", delimiter=",", skiprows=1, ndmin=2)[-1, 1:4]
    assert (last.x, last.y, last.z) == pytest.approx(end, abs=1e-6)


def test_the_sim_command_records_a_bag_whose_goal_the_replay_follows(tmp_path, play):
    (tmp_path / "hop.yaml").write_text("start: [0, 0, 3]\ngoal: [3, 0, 3]\n")
    command = f"sim {tmp_path}/hop.yaml --sensor vlp16 --model none --out {tmp_path} --record {tmp_path}/hop.db3"
    assert main([*command.split(), "--conditions", "mild"]) == 0
    player, steps = play(tmp_path / "hop.db3", ["vlp16"])
    assert len(steps) == player.inputs.bag.topics["/points"].count > 10
    last = [step.update.trajectory for step in steps if step.update.trajectory is not None][-1]
    assert np.linalg.norm(last.position[-1] - (3, 0, 3)) < 1


def test_deskew_keeps_a_wall_flat_at_8_m_s_and_90_degrees_a_second(tmp_path, scripted, play):
    rig = scripted(8.0, 90.0, boxes=np.array([[(20, -30, -30), (21, 30, 30)]], float))
    _, steps = play(rig.bag(tmp_path / "fast.mcap"))
    assert np.abs(np.concatenate([step.scan.xyz for step in steps])[:, 0] - 20).max() < 0.005

    messages = rig.messages()
    for _, message, _ in messages[-6:]:
        del message.fields[-1]  # the times
    _, steps = play(rig.write(tmp_path / "smeared.mcap", messages))
    assert np.abs(np.concatenate([step.scan.xyz for step in steps])[:, 0] - 20).max() > 1


@pytest.mark.parametrize("roll, pitch", [(0, 0), (180, 0), (0, 25), (160, -20)])
@pytest.mark.parametrize("given", ["tf", "option"])
def test_any_mounting_puts_every_return_on_its_surface(tmp_path, scripted, play, roll, pitch, given):
    mount = (0.2, 0.1, -0.1, roll, pitch, 30)
    rig = scripted(mount=mount)
    player, steps = play(
        rig.bag(tmp_path / "a.db3", scans=3, static=given == "tf"), mount=mount if given == "option" else None
    )
    assert rig.off_surface(np.concatenate([step.scan.xyz for step in steps])).max() < 0.005
    assert not player.inputs.notes


def test_legs_missing_returns_and_any_intensity_leave_the_map_as_it_is(tmp_path, scripted, play):
    rig, maps = scripted(), []
    junk = np.array([(0, 0, 0), (np.inf, 0, 0), (np.nan, 1, 1), (0.1, 0.2, -0.25), (-0.2, -0.2, -0.2)] * 50, "f4")
    for top in (None, 1.0, 255.0, 65535.0):
        messages = rig.messages(scans=3)
        for row in range(3 if top else 0):
            points = np.concatenate(
                [rig.sweep(0.1 * row), np.rec.fromarrays([*junk.T, np.zeros(250, "f4")], names="x,y,z,time")]
            )
            columns = [*(points[name] for name in points.dtype.names), np.linspace(0, top, len(points))]
            topic, old, time = messages[row - 3]
            messages[row - 3] = (
                topic,
                build.cloud(np.rec.fromarrays(columns, names="x,y,z,time,intensity"), old.header),
                time,
            )
        maps.append(cells(play(rig.write(tmp_path / "a.mcap", messages))[0]))
    assert all(np.array_equal(maps[0], other) for other in maps[1:])


@pytest.mark.parametrize("frames", [None, ("camera_init", "body")])
def test_poses_are_found_on_tf_under_any_names(tmp_path, scripted, play, frames):
    rig = scripted()
    player, steps = play(rig.bag(tmp_path / "a.bag", poses="tf", frames=frames))
    assert len(steps) == 6
    assert rig.off_surface(steps[-1].scan.xyz).max() < 0.005
    assert not player.inputs.notes


def test_a_pose_stamped_topic_is_offered_and_used_when_named(tmp_path, scripted, play):
    rig = scripted()
    messages = rig.messages(poses=None)
    for time in np.arange(31) * 0.02:
        position, turn = rig.body(time)
        messages.append(
            ("/pose", build.pose(position, build.header(rig.T0 + time, "map"), turn.as_quat()), rig.T0 + time)
        )
    path = rig.write(tmp_path / "a.mcap", messages)
    assert "/pose" in play(path)[0].inputs.notes[0]
    assert rig.off_surface(play(path, odometry="pose")[1][-1].scan.xyz).max() < 0.005


def test_with_no_pose_the_sensor_is_still_and_with_no_transform_level(tmp_path, scripted, play):
    rig = scripted(0.0, 0.0, mount=(0,) * 6)
    player, steps = play(rig.bag(tmp_path / "a.mcap", poses=None, static=False, clock=0.0), goal=(8, 0, 0))
    assert len(steps) == 6 and "no pose" in player.inputs.notes[0]
    assert rig.off_surface(steps[-1].scan.xyz + np.array([0, 0, 4])).max() < 0.005
    assert any(step.update.trajectory is not None for step in steps)
    player, steps = play(rig.bag(tmp_path / "b.mcap", static=False))
    assert len(steps) == 6 and "--mount" in player.inputs.notes[0]
    with pytest.raises(InputError, match="'map'"):
        play(rig.bag(tmp_path / "c.mcap", static=False, frame="map"))


@pytest.mark.parametrize("clock", [2000.0, 2e9])
def test_wrong_clocks_are_refused_with_both_stamps_and_an_offset_that_works(tmp_path, scripted, play, capsys, clock):
    rig = scripted()
    bag = rig.bag(tmp_path / "a.mcap", clock=clock)
    assert main(["replay", str(bag), "--out", str(tmp_path / "out"), "--model", "none"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{clock:.0f}." in line and "1760000000." in line and "use_sim_time" in line
    assert not list(tmp_path.glob("out/*")) and not list(tmp_path.glob("out/.*"))
    _, steps = play(bag, time_offset_s=float(line.split("--time-offset ")[1]))
    assert len(steps) == 6 and rig.off_surface(steps[-1].scan.xyz).max() < 0.05


def test_several_topics_are_listed_and_two_lidars_make_one_map(tmp_path, scripted, play):
    level, upright = scripted(), scripted(mount=(0, 0, 0.2, 90, 0, 0))
    second = upright.messages(topic="/up", frame="up", poses=None)
    path = level.write(tmp_path / "a.mcap", level.messages() + second)
    with pytest.raises(InputError, match=r"--topic.*/points \(6 messages\), /up"):
        play(path)
    one, both = play(path, topics=["points"])[0], play(path, ["os1"] * 2, topics=["/points", "/up"])[0]
    assert both.scans == 12 and level.off_surface(cells(both)).max() < 0.45
    for player, seen in ((one, False), (both, True)):
        map = player.pipeline.map
        assert bool(map.state[tuple(((np.array([0.5, 0, 12]) - map.field.origin) / 0.5).astype(int))]) == seen


def test_the_map_keeps_what_the_window_has_left_and_a_jump_is_reported(tmp_path, scripted, play, capsys):
    rig = scripted(9.0, 0.0, boxes=scripted.YARD[[0, 2]], rings=8)
    player, _ = play(rig.bag(tmp_path / "a.mcap", scans=30), window_m=(32, 32, 32))
    kept = cells(player)
    assert player.pipeline.map.occupied()[0][:, 0].min() > 0 > -10 > kept[:, 0].min()
    assert len(np.unique(kept, axis=0)) == len(kept)

    messages = scripted().messages()
    for topic, message, time in messages:
        if topic == "/odometry" and time > rig.T0 + 0.39:
            message.pose.pose.position.y += 20
    assert (
        main(["replay", str(rig.write(tmp_path / "b.mcap", messages)), "--out", str(tmp_path), "--model", "none"]) == 0
    )
    assert "odometry jumped" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--topic /nothing", "/points"),
        ("--sensor os2", "mid360"),
        ("--sensor os1 --sensor os1", "2 sensors"),
        ("--goal nan 0 0", "finite"),
        ("--mount 0 0 0 0 0 0", "contradict"),
        ("--mount nan 0 0 0 0 0", "--mount"),
        ("--frames a b", "/tf does not move"),
        ("--prior map.npz", "origin"),
        ("--waypoints w.csv", "--prior"),
        ("--record BAG", "is also an input"),
        ("--record out.txt", "suffix"),
        ("--time-offset nan", "offset"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(tmp_path, scripted, capsys, options, cause):
    bag = scripted(rings=2).bag(tmp_path / "a.mcap", scans=1)
    arguments = [str(bag) if word == "BAG" else word for word in options.split()]
    assert main(["replay", str(bag), "--out", str(tmp_path / "out"), "--model", "none", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["a.mcap"]


def test_a_replay_that_fails_at_its_last_file_leaves_nothing(tmp_path, scripted, monkeypatch):
    bag = scripted(rings=4).bag(tmp_path / "a.mcap", scans=2)
    monkeypatch.setattr("uav_seg.replay.outputs.draw", Mock(side_effect=OSError(28, "No space left on device")))
    assert main(["replay", str(bag), "--out", f"{tmp_path}/out", "--model", "none", "--record", f"{bag}.db3"]) == 2
    assert list(tmp_path.iterdir()) == [bag]


def test_the_real_scan_pair_with_its_pose_gives_one_map(data, tmp_path, scripted, play):
    target, source = (read_cloud(data / f"sensors/small_gicp_{name}.ply").xyz for name in ("target", "source"))
    pose, shares = np.loadtxt(data / "sensors/small_gicp_T_target_source.txt"), []
    for position, xyzw in ((pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat()), (np.zeros(3), LEVEL)):
        messages = []
        for time, xyz, at in ((1.0, target, (np.zeros(3), LEVEL)), (1.1, source, (position, xyzw))):
            messages.append(("/odometry", build.odometry(build.header(time, "odom"), "lidar", *at), time))
            points = np.rec.fromarrays(xyz.T, names="x,y,z")
            messages.append(("/points", build.cloud(points, build.header(time, "lidar")), time))
        player, (first, second) = play(scripted.write(tmp_path / "pair.mcap", messages), ["auto"])
        near = (cKDTree(first.scan.xyz).query(second.scan.xyz[::10])[0] < 0.1).mean()
        shares.append((near, len(cells(player))))
    (near, count), (near_without_pose, count_without_pose) = shares
    assert near > 0.7 > near_without_pose
    assert count < 0.95 * count_without_pose


@pytest.mark.parametrize(
    "name, expected",
    [
        ("cloudini_pointcloud2_cdr.bin", {"points": 64000, "frame": "lidar_link"}),
        ("ouster_ros1_profile.mcap", {"points": 131072, "clouds": 2, "poses": "none"}),
        ("sick_rms_lms.bag", {"points": 541, "clouds": 336}),
        ("ouster_packets_only.bag", "raw LiDAR packets"),
        ("vlp16_packets_only", "raw LiDAR packets"),
    ],
)
def test_real_files_are_read_or_refused_with_their_cause(data, capsys, name, expected):
    status = main(["info", str(data / "sensors" / name), "--json"])
    out, err = capsys.readouterr()
    if isinstance(expected, str):
        assert status == 2 and expected in err and name in err and len(err.splitlines()) == 1
    else:
        assert status == 0 and expected.items() <= json.loads(out).items()


def test_real_scans_give_as_many_points_as_their_headers_promise(data):
    paths = [path for path in (data / "sensors").rglob("*") if path.suffix in (".pcd", ".ply")]
    assert len(paths) == 12
    for path in paths:
        cloud = read_cloud(path)
        assert cloud.finite.sum() == int(re.search(rb"(?:POINTS|element vertex) (\d+)", path.read_bytes())[1])
        assert 1 < np.ptp(cloud.xyz, axis=0).max() < 1000


def test_real_bags_replay(data, play):
    assert play(data / "sensors/ouster_ros1_profile.mcap", goal=(3, 3, 0))[0].scans == 2
    assert play(data / "sensors/sick_rms_lms.bag", ["auto"], topics=["/cloud"], window_m=(16, 16, 16))[0].scans == 89


def test_a_replay_replaces_and_removes_only_its_own_files(tmp_path, scripted):
    bag, out = scripted().bag(tmp_path / "a.mcap"), tmp_path / "out"
    run = partial(replay, bag, out, model="none", sensors=["os1"])
    assert [run(goal=(8, 0, 4))["status"] for _ in range(2)] == ["ok", "ok"]
    flown = (out / "trajectory.csv").read_text()
    assert run()["status"] == "no_goal" and not (out / "trajectory.csv").exists()
    for text in (flown, "mine"):  # the first as `plan` might have put it there
        (out / "trajectory.csv").write_text(text)
        assert run()["status"] == "no_goal" and (out / "trajectory.csv").read_text() == text
    for name in sorted(FILES, reverse=True):
        (out / name).write_text("mine")
        with pytest.raises(InputError, match=f"{name}: was not written by uav-seg"):
            run(goal=(8, 0, 4))
    assert {path.read_text() for path in out.iterdir()} == {"mine"}
