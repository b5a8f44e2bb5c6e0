import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.bags.serial import build
from uav_seg.errors import InputError
from uav_seg.sensing.locator import Frames, Locator
from uav_seg.sensing.messages import RawCloud
from uav_seg.sensing.placing import place
from uav_seg.sensing.waiting import WaitingClouds

T0 = 1_760_000_000.0
VELOCITY = np.array([8.0, 0.0, 0.0])
MOUNT, UPSIDE_DOWN = np.array([0.2, 0.0, -0.1]), Rotation.from_euler("xy", [180, 20], degrees=True)
MAP_SHIFT, LEVEL = np.array([100.0, 0.0, 0.0]), np.array([0.0, 0.0, 0.0, 1.0])
WORLD = np.random.default_rng(0).uniform(10, 30, (50, 3))


def body(time):
    return VELOCITY * time, Rotation.from_euler("z", 90 * time, degrees=True)


def odometry(time, twist=VELOCITY, shift=0.0):
    position, turn = body(time)
    return build.odometry(build.header(T0 + time, "odom"), "base_link", position + shift, turn.as_quat(), twist)


def flown(source="odometry", twist=VELOCITY, **frames):
    """A second of flight at 8 m/s and 90 degrees a second."""
    locator = Locator(Frames(**frames))
    locator.add_transforms(build.tf(build.header(0, "/base_link"), "/lidar", MOUNT, UPSIDE_DOWN.as_quat()), static=True)
    locator.add_transforms(build.tf(build.header(T0 - 5, "map"), "odom", MAP_SHIFT, LEVEL), static=False)
    for time in np.linspace(0, 1, 51):
        position, turn = body(time)
        if source == "odometry":
            locator.add_odometry(odometry(time, twist))
        else:
            locator.add_transforms(
                build.tf(build.header(T0 + time, "odom"), "base_link", position, turn.as_quat()), False
            )
    return locator


def cloud(frame, xyz, stamp=T0 + 0.8, **more):
    points = np.rec.fromarrays([*np.transpose(xyz), *more.values()], names=["x", "y", "z", *more])
    return RawCloud.from_message(build.cloud(points, build.header(stamp, frame)))


def in_body(point, time):
    position, turn = body(time)
    return turn.inv().apply(point - position)


@pytest.mark.parametrize("source", ["odometry", "tf"])
@pytest.mark.parametrize("frame", ["/lidar", "base_link", "odom", "map"])
def test_a_cloud_in_any_frame_lands_in_the_same_place(source, frame):
    times = np.linspace(0, 0.1, len(WORLD))
    on_body = np.array([in_body(point, 0.8 + time) for point, time in zip(WORLD, times, strict=True)])
    xyz = {
        "/lidar": UPSIDE_DOWN.inv().apply(on_body - MOUNT),
        "base_link": on_body,
        "odom": WORLD,
        "map": WORLD + MAP_SHIFT,
    }
    no_returns = [[0, 0, 0], [np.nan] * 3, [np.inf, -np.inf, 1]]
    sent = cloud(frame, np.vstack([xyz[frame], no_returns]), time=np.append(times, [0, 0, 0]))
    scan, mount = place(flown(source, sensor="lidar"), sent, 0.4)
    assert np.abs(scan.xyz - WORLD).max() < 0.01
    position, turn = body(scan.stamp - T0)
    assert scan.origin == pytest.approx(position + turn.apply(MOUNT), abs=1e-3)
    assert np.allclose(mount[:3, :3], UPSIDE_DOWN.as_matrix())


def test_rays_of_a_world_cloud_start_at_the_drone_whose_own_legs_are_dropped():
    position = body(0.8)[0]
    scan, _ = place(flown(), cloud("odom", [WORLD[0], position + 0.1]), 0.4)
    assert scan.origin == pytest.approx(position, abs=1e-4)
    assert np.allclose(scan.xyz, WORLD[:1], atol=1e-4)


@pytest.mark.parametrize(("source", "twist"), [("odometry", VELOCITY), ("odometry", np.zeros(3)), ("tf", None)])
def test_the_velocity_is_in_the_odometry_frame_with_or_without_a_twist(source, twist):
    state = flown(source, twist).state(T0 + 1.05)
    assert state.velocity == pytest.approx(VELOCITY, abs=1e-3)
    assert state.position == pytest.approx(VELOCITY * 1.05, abs=1e-3)
    assert state.yaw == pytest.approx(np.pi / 2)


def test_a_twist_is_in_the_child_frame():
    locator, message = Locator(Frames()), odometry(1.0, np.zeros(3))  # facing y
    message.twist.twist.linear.x = 2.0
    locator.add_odometry(message)
    assert locator.state(T0 + 1.0).velocity == pytest.approx([0, 2, 0])


def test_a_jump_reaches_the_pipeline_as_a_jump():
    locator = flown(twist=np.zeros(3))
    locator.add_odometry(odometry(1.02, np.zeros(3), shift=10.0))
    state = locator.state(T0 + 1.02)
    assert state.position[1] == pytest.approx(10.0, abs=1e-3)
    assert state.velocity == pytest.approx(VELOCITY, abs=1e-3)


def test_time_going_back_is_followed():
    locator = flown()
    locator.add_odometry(odometry(-20.0))
    assert locator.poses.newest == T0 - 20


def test_goals_in_any_known_frame():
    locator, ahead = flown(), np.array([[5.0, 0.0, 0.0]])
    assert np.allclose(locator.to_odometry("map", ahead), [[-95, 0, 0]])
    assert np.allclose(locator.to_odometry("base_link", ahead), [[8, 5, 0]])
    with pytest.raises(InputError, match="'moon'"):
        locator.to_odometry("moon", ahead)


def test_clouds_that_cannot_be_placed_say_why():
    with pytest.raises(InputError, match=r"2000\.000 s.*1760000001\.000 s.*use_sim_time"):
        place(flown(), cloud("lidar", WORLD, stamp=2000.0), 0.4)
    with pytest.raises(InputError, match=r"/tf_static.*'velodyne'"):
        place(flown(), cloud("velodyne", WORLD), 0.4)
    with pytest.raises(InputError, match="no pose yet"):
        place(Locator(Frames()), cloud("lidar", WORLD), 0.4)


def test_odometry_brings_its_own_frames_and_keeps_them():
    locator, message = flown("tf"), odometry(1.0)
    message.header.frame_id, message.child_frame_id = "camera_init", "body"
    locator.add_odometry(message)
    assert (locator.odometry_frame, locator.body_frame, len(locator.poses)) == ("camera_init", "body", 1)
    with pytest.raises(InputError, match="camera_init"):
        locator.add_odometry(odometry(1.1))


def test_odometry_that_names_its_world_twice_is_of_the_body():
    locator = Locator(Frames())
    for time in np.linspace(0, 1, 11):
        message = odometry(time, twist=VELOCITY + 1)
        message.child_frame_id = "odom"
        locator.add_odometry(message)
    assert (locator.odometry_frame, locator.body_frame) == ("odom", "base_link")
    assert locator.state(T0 + 1).velocity == pytest.approx(VELOCITY, abs=0.01)
    message.header.frame_id = message.child_frame_id = "base_link"
    with pytest.raises(InputError, match="in itself"):
        Locator(Frames()).add_odometry(message)


def test_a_stale_cloud_is_refused_although_its_poses_are_still_there():
    locator = flown()
    locator.add_odometry(odometry(1.4))
    with pytest.raises(InputError, match="clocks differ"):
        place(locator, cloud("lidar", WORLD), 0.4)


def test_a_mount_stands_in_for_a_missing_transform_but_never_for_a_world_frame():
    locator = flown(mount=(*MOUNT, 180, 20, 0))
    locator.add_transforms(
        build.tf(build.header(0, "housing"), "livox", np.ones(3), UPSIDE_DOWN.as_quat()), static=True
    )
    xyz = UPSIDE_DOWN.inv().apply(in_body(WORLD, 0.8) - MOUNT)
    assert np.abs(place(locator, cloud("livox", xyz), 0.4)[0].xyz - WORLD).max() < 0.01
    with pytest.raises(InputError, match="camera_init"):
        place(locator, cloud("camera_init", WORLD), 0.4)


def test_a_mounting_that_is_seldom_repeated_on_tf_holds_between_times():
    locator = flown()
    locator.add_transforms(build.tf(build.header(T0, "base_link"), "slow", MOUNT, LEVEL), static=False)
    assert np.abs(place(locator, cloud("slow", in_body(WORLD, 0.8) - MOUNT), 0.4)[0].xyz - WORLD).max() < 0.01


@pytest.mark.parametrize(
    ("newest_wins", "expected"), [(True, [(0, 0.9), (1, 0.85)]), (False, [(0, 0.8), (1, 0.85), (0, 0.9)])]
)
def test_clouds_wait_for_their_poses_and_lidars_take_turns(newest_wins, expected):
    waiting, poses = WaitingClouds(newest_wins=newest_wins), flown().poses
    for lidar, time in [(0, 0.8), (1, 0.85), (0, 0.9), (0, 1.1)]:
        waiting.add(RawCloud("lidar", T0 + time, T0 + time, WORLD, None, lidar), time)
    assert [(each.lidar, time) for each, time in iter(lambda: waiting.take(poses), None)] == expected
    assert len(waiting) == 1


def test_a_mount_says_where_the_rays_of_a_world_cloud_start():
    scan, mount = place(flown(mount=(*MOUNT, 180, 20, 0)), cloud("odom", WORLD), 0.4)
    position, turn = body(0.8)
    assert scan.origin == pytest.approx(position + turn.apply(MOUNT), abs=1e-3)
    assert np.allclose(scan.xyz, WORLD, atol=1e-3) and np.allclose(mount[:3, :3], UPSIDE_DOWN.as_matrix())


@pytest.mark.parametrize("twist", [(0, 8, 0), (60, 0, 0), (np.nan, 0, 0)])
def test_a_twist_that_contradicts_the_poses_is_not_used(twist):
    assert flown(twist=np.array(twist, float)).state(T0 + 1).velocity == pytest.approx(VELOCITY, abs=1e-3)


def test_a_mounting_in_millimetres_is_refused():
    locator = flown()
    locator.add_transforms(build.tf(build.header(0, "base_link"), "lidar", 1000 * MOUNT, LEVEL), static=True)
    with pytest.raises(InputError, match="in metres"):
        place(locator, cloud("lidar", WORLD), 0.4)
