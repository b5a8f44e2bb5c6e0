"""Damaged messages on every subscription of the drone's nodes, given to their callbacks as the executor would."""

from unittest.mock import Mock

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")
pytest.importorskip("px4_msgs")
pytest.importorskip("mavros_msgs")

from mavros_msgs.msg import State
from px4_msgs.msg import VehicleControlMode, VehicleOdometry
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.time import Time
from rigs.wall_bench import GOAL, LEVEL, RAYS, START, ranges
from std_msgs.msg import Bool

from uav_seg.cloud.trajectory import Trajectory
from uav_seg.ros.autopilot_node import AutopilotNode
from uav_seg.ros.messages import build, read_trajectory
from uav_seg.ros.navigation_node import NavigationNode

ODD = {
    "double": [0.0, -1.0, 0.7, 90.0, 9e3, -4e7, 1e-300, 1e19, 1e300, np.inf, -np.inf, np.nan],
    "float": [0.0, -1.0, 0.7, 90.0, 9e3, -4e7, 1e19, np.inf, np.nan],
    "string": ["", "/", "odom", "base_link", "lidar", "map", "survey", "x", "%s{0}\n", "é" * 5000],
    "boolean": [False, True],
    "uint8": [0, 1, 2, 5, 8, 11, 255],
    "int32": [0, -1, 99, 101, 2**31 - 1, -(2**31)],
    "uint32": [0, 1, 3, 4, 2**16, 10**9, 2**31, 2**32 - 1],
    "uint64": [0, 10**8, 2**64 - 1],
}
XYZ = (RAYS * ranges(START, RAYS)[:, None])[::13].astype("f4")


def damage(message, rng):
    """Changes one thing, anywhere in the message."""
    kinds = message.get_fields_and_field_types()
    name = rng.choice([name for name in kinds if "variance" not in name])
    value = getattr(message, name)
    if kinds[name] in ODD:
        setattr(message, name, ODD[kinds[name]][rng.integers(len(ODD[kinds[name]]))])
    elif name == "data":
        message.data = type(value)("B", rng.bytes(len(value) - rng.integers(2) * (len(value) > 0)))
    elif isinstance(value, np.ndarray):
        value[rng.integers(len(value))] = rng.choice(ODD["float"])
    elif isinstance(value, list) and value:
        row = rng.integers(len(value))
        value.pop(row) if isinstance(value[row], str) or rng.random() < 0.2 else damage(value[row], rng)
    elif hasattr(value, "get_fields_and_field_types"):
        damage(value, rng)


def sound_messages(time):
    """Of a drone that hovers at START, by the end of their topics' names."""
    head, labels = build.header(time, "odom"), np.full(50, 5, np.uint8)
    points = np.rec.fromarrays([*XYZ.T, np.zeros(len(XYZ), "f4")], names="x,y,z,time")
    place, turn = np.float32([START[1], START[0], -START[2]]), np.float32([0.5**0.5, 0, 0, 0.5**0.5])
    hover = Trajectory(time, np.tile(START, (3, 1)), *np.zeros((2, 3, 3)), np.zeros(3))
    return {
        "odometry": build.odometry(head, "base_link", START, LEVEL),
        "tf": build.tf(build.header(time, "map"), "odom", START, LEVEL),
        "tf_static": build.tf(build.header(0, "base_link"), "lidar", np.zeros(3), LEVEL),
        "points": build.cloud(points, build.header(time, "lidar")),
        "segmented_points": build.labelled_cloud(GOAL + np.eye(50, 3), labels, head, confidence=np.ones(50, "f4")),
        "goal_pose": build.pose(GOAL, head),
        "goal_2d": build.pose(GOAL, head),
        "waypoints": build.path(np.array([START, GOAL]), head),
        "engaged": Bool(),
        "scan_done": build.header(time, "lidar"),
        "trajectory": build.trajectory(hover, "odom", "base_link"),
        "state": State(connected=True, armed=True, mode="OFFBOARD"),
        "odom": build.odometry(build.header(time, "map"), "base_link", START, LEVEL),
        "vehicle_control_mode": VehicleControlMode(flag_armed=True, flag_control_offboard_enabled=True),
        "vehicle_odometry": VehicleOdometry(
            timestamp_sample=round(time * 1e6), pose_frame=1, velocity_frame=1, position=place, q=turn
        ),
    }


def fuzz(node, work, rounds, seed, damaged_topics=None):
    """Yields after each round. A fault that the node meets unprepared, and logs with a traceback, fails the test."""
    rng, tracebacks = np.random.default_rng(seed), []
    node._report = lambda source, text, detail="": tracebacks.extend([detail] * bool(detail))
    callbacks = {each.topic_name.rpartition("/")[2]: each.callback for each in node.subscriptions}
    del callbacks["clock"]
    for number in range(rounds):
        time = 100 + number / 10
        node.get_clock().set_ros_time_override(Time(nanoseconds=round(time * 1e9)))
        messages = sound_messages(time)
        for topic, callback in callbacks.items():
            message = messages[topic]
            if 2 < number < rounds - 15 and topic in (damaged_topics or callbacks) and rng.random() < 0.3:
                for _ in range(rng.integers(1, 4)):
                    damage(message, rng)
            callback(deserialize_message(serialize_message(message), type(message)))
        with node.guard("work"):
            work()
        node.publish_diagnostics()
        assert not tracebacks, tracebacks[0]
        yield


def make(kind, **given):
    return kind(parameter_overrides=[Parameter(name, value=v) for name, v in (given | {"use_sim_time": True}).items()])


def test_navigation_sends_only_sound_trajectories_and_recovers(ros, rounds=45, seed=0):
    node = make(NavigationNode, **{"sensor": "os1", "map.window_m": [48.0, 48.0, 32.0]})
    node._trajectory, node.warm = Mock(), True
    node.inputs.wait_for = lambda predicate, timeout: predicate()
    scans = [node._processed for _ in fuzz(node, node._work_once, rounds, seed)]
    node.destroy_node()
    assert scans[-1] >= scans[-4] + 3
    assert node._trajectory.publish.called
    for call in node._trajectory.publish.call_args_list:
        velocity = read_trajectory(call.args[0]).velocity
        assert np.linalg.norm(velocity, axis=1).max() <= 8.0 and np.abs(velocity[-1]).max() < 1e-6


@pytest.mark.parametrize("kind", ["mavros", "px4"])
@pytest.mark.parametrize("trusts_autopilot", [True, False])
def test_a_hovering_drone_is_never_sent_away(ros, kind, trusts_autopilot, rounds=80, seed=0):
    """A setpoint is in the autopilot's frame, so it may be far away only where the autopilot says that it is."""
    node = make(AutopilotNode, **{"autopilot.kind": kind})
    topics, engaged = ("odometry", "tf", "tf_static", "trajectory", "scan_done") if trusts_autopilot else None, 0
    for _ in fuzz(node, node._step, rounds, seed, topics):
        if (setpoint := node._order.setpoint) is not None:
            engaged += node._order.engaged
            assert np.isfinite([*setpoint.acceleration, setpoint.yaw, node._order.yaw_rate]).all()
            assert np.linalg.norm(setpoint.velocity) <= 2.0
            if trusts_autopilot:
                assert np.linalg.norm(setpoint.position - START) <= 1.5
    node.destroy_node()
    assert engaged > rounds / 4
