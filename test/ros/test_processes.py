"""The installed executables, as separate processes, over real DDS."""

import contextlib
import subprocess

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")

from geometry_msgs.msg import PoseStamped, TransformStamped
from nav_msgs.msg import Odometry
from rigs.wall_bench import GOAL, LEVEL, PATIENCE_S, Bench, Listener, started
from sensor_msgs.msg import PointCloud2, PointField
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from uav_seg.io.clouds import read_cloud
from uav_seg.io.pointcloud2 import decode, positions
from uav_seg.ros.messages import build
from uav_seg.ros.stack import STACKS, Process, processes

pytestmark = pytest.mark.usefixtures("ros")


def test_the_drone_stack_flies_round_a_wall_and_outlives_bad_input():
    table = processes(STACKS["drone"], {"points": "/ouster/points", "sensor": "os1", "use_sim_time": "true"})
    with started(table) as running, contextlib.closing(Bench(running, points="/ouster/points")) as bench:
        bench.fly_round_the_wall()
        bench.check_labels()

        def is_reported(*parts):
            return lambda: all(part in bench.says("navigation_node") for part in parts)

        cut_short = PointCloud2(height=1, width=9, point_step=4, fields=[PointField(name="x", datatype=7, count=1)])
        bad_pose, bad_goal = Odometry(), PoseStamped()
        bad_pose.pose.pose.position.x = bad_goal.pose.position.x = np.nan
        for publisher, message, report in [
            (bench.points, cut_short, "points: the cloud has 0 bytes"),
            (bench.odometry, bad_pose, "odometry: a position"),
            (bench.tf, TFMessage(transforms=[TransformStamped()]), "/tf: "),
            (bench.goal, bad_goal, "goal_pose: "),
            (bench.goal, build.pose(np.zeros(3), build.header(0, "moon")), "'moon'"),
        ]:
            bench.until(is_reported(report), lambda: (publisher.publish(message), bench.step()))  # noqa: B023

        sent = len(bench.heard["trajectory"])
        bench.until(is_reported("cloud is stamped", "newest pose"), lambda: bench.step(cloud_clock_error=1000.0))
        assert len(bench.heard["trajectory"]) == sent
        bench.check_alive(["navigation_node", "segmentation_node"])


def test_navigation_with_no_parameters_no_labels_poses_on_tf_and_clouds_in_the_world_frame():
    table = [Process("navigation_node", [], {}, [], True)]
    with started(table) as running, contextlib.closing(Bench(running, as_driver=False)) as bench:
        bench.fly_round_the_wall()
        assert "use_sim_time" in bench.says("navigation_node")
        assert "no preset" in bench.says("navigation_node", "sensor")


def test_two_lidars_and_the_services(tmp_path):
    arguments = {"points": "/points,/rear", "sensor": "os1", "model": "none", "map_file": str(tmp_path / "map.npz")}
    table = processes(STACKS["drone"], arguments | {"use_sim_time": "true"})[1:2]
    with started(table) as running, contextlib.closing(Bench(running)) as bench:
        rear = bench.node.create_publisher(PointCloud2, "/rear", 1)
        post = np.rec.fromarrays([np.full(60, -8.0), np.full(60, 3.0), np.linspace(2, 4, 60)], names="x,y,z")

        def step():
            rear.publish(build.cloud(post, build.header(bench.time, "odom")))
            bench.step()

        services = "cancel", "start_waypoints", "reset_map", "save_map", "load_map"
        clients = {service: bench.node.create_client(Trigger, service) for service in services}

        def call(service):
            """Until it is answered: a server drops its answer to a client that it has not discovered yet."""
            answers = []

            def ask():
                answers.append(clients[service].call_async(Trigger.Request()))
                bench.spin(answers[-1].done, 10.0)

            bench.until(clients[service].service_is_ready)
            bench.until(lambda: any(answer.done() for answer in answers), ask)
            return next(answer for answer in answers if answer.done()).result()

        def sees_the_post():
            xyz = positions(decode(bench.heard["occupancy"][-1])) if bench.heard["occupancy"] else np.empty((0, 3))
            return (np.abs(xyz - (-8, 3, 3)).max(axis=1) < 0.6).any()

        assert not call("save_map").success
        bench.send_goal()
        bench.until(lambda: sees_the_post() and bench.state.velocity[0] > 1.0, step)
        assert "call cancel" in call("reset_map").message
        assert call("cancel").success
        bench.until(lambda: call("save_map").success, lambda: [step() for _ in range(10)])
        assert bench.state.position[0] < GOAL[0] - 3.0
        assert len(read_cloud(tmp_path / "map.npz").coordinates) > 1000

        assert call("load_map").success
        bench.until(lambda: "no cloud on /rear" in bench.says("navigation_node"), bench.step)
        assert call("reset_map").success
        assert not call("start_waypoints").success


def test_absurd_numbers_end_no_node():
    table = processes(STACKS["drone"], {"sensor": "os1", "use_sim_time": "true"})
    rng, nodes = np.random.default_rng(0), ("navigation_node", "segmentation_node")

    def numbers(*shape):
        return rng.choice([0.0, 1.0, -3.0, 90.0, 9e3, -4e7, 1e19, 1e300, np.inf, np.nan], shape)

    with started(table) as running, contextlib.closing(Bench(running)) as bench:
        labels = bench.node.create_publisher(PointCloud2, "segmented_points", 1)
        bench.until(lambda: all(bench.says(node, "ready") == "true" for node in nodes))
        for _ in range(25):
            head = build.header(bench.time + 0.01, "odom")
            columns = [*numbers(3, 2), np.uint8([5, 6]), np.ones(2), numbers(2)]
            points = build.cloud(np.rec.fromarrays(columns, names="x,y,z,label,confidence,time"), head)
            odometry = build.odometry(head, "base_link", numbers(3), LEVEL, np.zeros(3), np.zeros(3))
            odometry.twist.twist.linear.x = float(numbers())
            bench.goal.publish(build.pose(numbers(3), head))
            bench.odometry.publish(odometry)
            bench.tf.publish(build.tf(build.header(bench.time, "map"), "odom", numbers(3), LEVEL))
            labels.publish(points)
            bench.points.publish(points)
            bench.spin(lambda: False, 0.05)
            bench.step()
        bench.check_alive(nodes)


def test_the_sim_stack_flies_a_world_to_its_goal(tmp_path):
    scenario = tmp_path / "a pole line.yaml"
    scenario.write_text("start: [0, -22, 9]\ngoal: [0, 22, 9]\nlines: [{family: pole, route: [[-25, 0], [25, 0]]}]\n")
    table = processes(STACKS["sim"], {"scenario": str(scenario), "exit_when_done": "false"})
    with started(table) as running, contextlib.closing(Listener(running)) as listener:
        listener.until(lambda: listener.says("sim_node") not in ("", "flying", "waiting for the other nodes"))
        assert (listener.says("sim_node", "reached"), listener.says("sim_node", "collisions")) == ("true", "0")
        assert float(listener.says("sim_node", "least_wire_distance_m")) > 4.5


@pytest.mark.parametrize(
    ("node", "setting", "cause"),
    [
        ("navigation_node", {"margins.wire": 9.0}, "margins.wire_m"),
        ("segmentation_node", {"segmentation.model": "moon"}, "moon"),
        ("sim_node", {"sim.scenario": "moon"}, "moon"),
        ("replay_node", {"replay.bag": "moon.mcap"}, "moon.mcap"),
    ],
)
def test_a_wrong_setting_ends_a_node_with_one_line(node, setting, cause):
    command = Process(node, [], setting, [], True).command_line()
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_parameter_file_that_ros_cannot_read_is_a_refusal_and_no_crash_to_restart_from(tmp_path):
    (tmp_path / "own.yaml").write_text("/**: {ros__parameters: {map.window_m: [100, 100, 60.5]}}")
    command = Process("autopilot_node", [str(tmp_path / "own.yaml")], {}, [], True).command_line()
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert (result.returncode, "own.yaml" in result.stderr, "Traceback" in result.stderr) == (2, True, False)
