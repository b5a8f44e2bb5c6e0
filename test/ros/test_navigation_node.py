"""What the node hands to the pipeline. Callbacks are called directly, and the pipeline only takes notes."""

from unittest.mock import Mock

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")

from rclpy.parameter import Parameter
from rclpy.time import Time
from std_msgs.msg import Bool

from uav_seg.cloud.trajectory import Trajectory
from uav_seg.errors import InputError
from uav_seg.flight.navigator import Mode, Update
from uav_seg.ros.messages import build
from uav_seg.ros.navigation_node import NavigationNode
from uav_seg.ros.node import ERROR
from uav_seg.sensing.waiting import WAITING_CLOUDS

HERE, LEVEL, STILL = np.array([1.0, 2.0, 7.0]), np.array([0.0, 0.0, 0.0, 1.0]), np.zeros((2, 3))


@pytest.fixture
def node(ros):
    node = NavigationNode(parameter_overrides=[Parameter("use_sim_time", value=True)])
    node._pipeline = Mock(**{"step.return_value": Update(None, None, Mode.IDLE), "map.fault": None})
    node._pipeline.navigator.promise = Mock(distance_m=3.0, advice="")
    node.warm = True
    yield node
    node.destroy_node()


def pose(node, stamp):
    node._on_odometry(build.odometry(build.header(stamp, "odom"), "base_link", HERE, LEVEL, *STILL))


def cloud(node, stamp):
    node._on_cloud(build.cloud(np.rec.fromarrays(np.full((3, 1), 5.0), names="x,y,z"), build.header(stamp, "odom")))


def scan(node, stamp, clock=None):
    node.get_clock().set_ros_time_override(Time(nanoseconds=round(1e9 * (stamp if clock is None else clock))))
    pose(node, stamp)
    cloud(node, stamp)
    node._work_once()


def goal(node, frame, *points, **options):
    node._on_goal(build.header(0, frame), [build.pose(point, build.header(0, "")) for point in points], **options)


def missions(node):
    return [call.args[0].tolist() for call in node._pipeline.set_waypoints.call_args_list]


def stamps(node):
    return [(round(call.args[0].stamp, 3), round(call.args[2], 3)) for call in node._pipeline.step.call_args_list]


def test_the_newest_scan_with_a_pose_wins_and_drops_are_counted(node):
    pose(node, 100.0)
    pose(node, 100.2)
    for stamp in (100.0, 100.1, 100.2, 100.3):
        cloud(node, stamp)
    node._work_once()
    assert node._waiting.take(node.locator.poses) is None
    pose(node, 100.3)
    node._work_once()
    assert stamps(node) == [(100.2, 100.2), (100.3, 100.3)]
    assert (node.status()[2]["scans"], node.status()[2]["dropped"]) == (2, 2)


@pytest.mark.parametrize("stamp", [2000.0, 1_790_000_000.0])
def test_clouds_on_another_clock_are_never_mapped(node, stamp):
    pose(node, 1_760_000_000.0)
    for _ in range(WAITING_CLOUDS):
        cloud(node, stamp)
    with pytest.raises(InputError, match=rf"{stamp:.3f} s.*1760000000\.000 s"):
        node._work_once()
    assert stamps(node) == []


def test_now_is_the_nodes_time_unless_the_poses_have_their_own_clock(node):
    scan(node, 100.0, clock=100.2)
    with pytest.raises(InputError, match=r"100\.100 s.*102\.000 s"):
        scan(node, 100.1, clock=102.0)
    scan(node, 100.2, clock=5000.0)
    assert stamps(node) == [(100.0, 100.2), (100.2, 100.2)]
    assert "use_sim_time" in node.status()[1]


def test_time_going_back_reaches_the_pipeline(node):
    scan(node, 100.0)
    scan(node, 50.0)
    assert stamps(node) == [(100.0, 100.0), (50.0, 50.0)]


def test_goals_waypoints_and_cancelling(node):
    goal(node, "odom", (9, 9, 9))
    goal(node, "base_link", (1, 0, 0), (2, 0, 1))
    scan(node, 100.0)
    goal(node, "odom", (20, 30, 0), keeps_height=True)
    scan(node, 100.1)
    goal(node, "odom")
    scan(node, 100.2)
    scan(node, 100.3)
    assert missions(node) == [[[2, 2, 7], [3, 2, 8]], [[20, 30, 7]]]
    node._pipeline.cancel.assert_called_once()


def test_a_cancel_holds_although_a_refused_goal_follows_it(node):
    node.cancel()
    goal(node, "moon", (9, 9, 9))
    scan(node, 100.0)
    scan(node, 100.1)
    node._pipeline.cancel.assert_called_once()
    assert missions(node) == []


@pytest.mark.parametrize(("late_s", "expected"), [(2, [[[-5, 0, 3]]]), (8, [])])
def test_a_goal_waits_for_its_frame_but_not_for_ever(node, late_s, expected):
    goal(node, "map", (5, 0, 3))
    for second in range(late_s):
        scan(node, 100.0 + second)
    node._on_transforms(build.tf(build.header(0, "map"), "odom", np.array([10.0, 0, 0]), LEVEL), static=True)
    scan(node, 100.0 + late_s)
    assert missions(node) == expected


@pytest.mark.parametrize(
    ("frame", "label", "height", "used"),
    [("odom", 5, 1, 1), ("map", 5, 1, 0), ("odom", 14, 1, 0), ("odom", 5, np.nan, 0)],
)
def test_only_sound_labels_reach_the_map(node, frame, label, height, used):
    points = np.rec.fromarrays(
        [[1.0], [1.0], [float(height)], np.uint8([label]), [0.9]], names="x,y,z,label,confidence"
    )
    node._on_labels(build.cloud(points, build.header(100.0, frame)))
    scan(node, 100.0)
    assert (node._pipeline.add_labels.call_count, len(stamps(node))) == (used, 1)


def test_parameters_can_be_read_but_not_changed(node):
    assert not node.set_parameters([Parameter("margins.wire_m", value=12.0)])[0].successful
    assert not node.set_parameters([Parameter("use_sim_time", value=False)])[0].successful
    assert node.get_parameter("margins.wire_m").value == 5.0


def test_a_bug_is_reported_but_ctrl_c_within_a_kernel_gets_through(node):
    with node.guard("points"):
        raise ZeroDivisionError
    assert node._problems["points"][0].startswith("ZeroDivisionError")
    with pytest.raises(SystemError), node.guard("points"):
        raise SystemError from KeyboardInterrupt()


def test_a_hand_over_makes_the_next_plan_start_from_the_drone(node):
    for engaged in (False, True, False):
        node._on_engaged(Bool(data=engaged))
    scan(node, 100.0)
    scan(node, 100.1)
    node._pipeline.navigator.relocate.assert_called_once()


@pytest.mark.parametrize(("flown_s", "waited_s", "is_dropped"), [(0, 5, False), (0, 60, True), (300, 5, False)])
def test_a_hand_over_drops_a_goal_that_was_left_unflown(node, flown_s, waited_s, is_dropped):
    node._pipeline.step.return_value = Update(None, None, Mode.FLYING)
    scan(node, 100.0)
    goal(node, "odom", (9, 9, 9))
    scan(node, 100.0)
    if flown_s:
        node._on_engaged(Bool(data=True))
        scan(node, 100.0 + flown_s)
        node._on_engaged(Bool(data=False))
    scan(node, 100.0 + flown_s + waited_s)
    with node.guard("engaged"):
        node._on_engaged(Bool(data=True))
    scan(node, 100.1 + flown_s + waited_s)
    assert (node._pipeline.cancel.called, "engaged" in node._problems) == (is_dropped, is_dropped)


@pytest.mark.parametrize("frame", ["odom", "moon"])
@pytest.mark.parametrize("is_planned_from", [False, True])
def test_only_a_goal_that_is_accepted_replaces_a_stale_one(node, frame, is_planned_from):
    node._pipeline.step.return_value = Update(None, None, Mode.FLYING)
    for time, goal_frame in ((100.0, "odom"), (200.0, frame)):
        scan(node, time - 0.1)
        node._on_engaged(Bool(data=False))  # as it is repeated
        goal(node, goal_frame, (time, 9, 9))
    if is_planned_from:
        scan(node, 200.0)
    node._on_engaged(Bool(data=True))
    scan(node, 200.1)
    last = [call for call in node._pipeline.method_calls if call[0] in ("cancel", "set_waypoints")][-1]
    assert last[0] == ("set_waypoints" if frame == "odom" else "cancel")


def test_a_wrong_mounting_holds_the_drone_and_names_its_topic(node):
    node._pipeline, node._placing._mounts = None, [Mock(is_wrong=True)]
    goal(node, "odom", (9, 9, 9))
    scan(node, 100.0)
    assert node._pipeline.navigator.committed is None
    assert node.status()[0] == ERROR and "on points the scans line up better under another mounting" in node.status()[1]
    node.reset_map()
    scan(node, 100.1)
    assert node._update.mode is Mode.IDLE


def test_a_simulated_flight_waits_for_its_worlds_fence(ros):
    node = NavigationNode(parameter_overrides=[Parameter(name, value=True) for name in ("use_sim_time", "sim.fenced")])
    node.warm, bounds = True, np.array([[-20.0, -10, -1], [20, 10, 25]])
    with pytest.raises(InputError, match="low corner"):
        node._on_fence(build.path(bounds[::-1], build.header(0, "odom")))
    scan(node, 100.0)
    assert node._pipeline is None and "sim_fence" in node.status()[1]
    node._on_fence(build.path(bounds, build.header(0, "odom")))
    scan(node, 100.1)
    node.destroy_node()
    assert np.array_equal(node._pipeline.navigator.fence, bounds)


@pytest.mark.parametrize(("frame", "ground_z", "cause"), [("odom", 12, "ground overhead"), ("odom_ned", 0, "NED")])
def test_nothing_is_flown_upside_down_from_the_first_scan_on(node, frame, ground_z, cause):
    node._pipeline = None
    node.get_clock().set_ros_time_override(Time(seconds=100))
    ground = np.mgrid[-50:50:1.0, -50:50:1.0, ground_z : ground_z + 1].reshape(3, -1)
    goal(node, frame, (9, 9, 9))
    node._on_odometry(build.odometry(build.header(100, frame), "base_link", HERE, LEVEL))
    node._on_cloud(build.cloud(np.rec.fromarrays(ground, names="x,y,z"), build.header(100, frame)))
    node._work_once()
    assert node._pipeline.navigator.committed is None and node._update.mode is Mode.BLOCKED
    assert node.status()[0] == ERROR and cause in node.status()[1]


def test_the_map_is_not_handled_while_a_trajectory_is_flown(node):
    node._pipeline.step.return_value = Update(Trajectory(100.0, *np.zeros((3, 41, 3)), np.zeros(41)), None, Mode.FLYING)
    scan(node, 100.0)
    for service in (node.reset_map, node.save_map, node.load_map):
        with pytest.raises(InputError, match="call cancel"):
            service()
    pose(node, 102.1)
    node.reset_map()
    node._pipeline.reset_map.assert_called_once()


def test_a_surveys_waypoints_are_flown_in_the_odometrys_frame_and_only_on_request(ros, tmp_path):
    np.save(tmp_path / "survey.npy", np.array([[500_000.0, 4_000_000.0, 100.0], [500_050.0, 4_000_050.0, 100.0]]))
    (tmp_path / "route.csv").write_text("x,y,z,yaw\n500010,4000030,112,0\n500005,4000020,110,0\n")
    given = {
        "use_sim_time": True,
        "waypoints_file": str(tmp_path / "route.csv"),
        "prior.file": str(tmp_path / "survey.npy"),
        "prior.origin": [500_010.0, 4_000_020.0, 100.0, 90.0],
        "prior.obstacles": False,
    }
    node = NavigationNode(parameter_overrides=[Parameter(name, value=value) for name, value in given.items()])
    node.warm_up()
    node._pipeline = Mock(**{"step.return_value": Update(None, None, Mode.IDLE), "map.fault": None})
    scan(node, 100.0)
    assert missions(node) == []
    node.start_waypoints()
    scan(node, 100.1)
    node.destroy_node()
    assert np.allclose(missions(node), [[[10, 0, 12], [0, 5, 10]]])
