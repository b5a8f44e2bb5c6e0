import contextlib
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")

from uav_seg.errors import InputError
from uav_seg.ros.node import StackNode
from uav_seg.ros.stack import DDS_VARIABLES, STACKS, config_file, dds_environment, processes


@pytest.mark.parametrize("name", STACKS)
def test_every_row_is_installed_and_has_a_launch_file(name):
    assert (Path(config_file("")).parent / "launch" / f"{name}.launch.py").is_file()
    for process in processes(STACKS[name], {}):
        assert os.access(process.command_line()[0], os.X_OK)
        assert all(Path(file).is_file() for file in process.parameter_files)
        assert process.parameters == {}  # or an argument's default would override the user's file


def as_the_node_reads(stack, **arguments):
    """The settings, and the name of the points topic, after ROS has merged the files and arguments."""
    node = StackNode("reader", cli_args=processes(STACKS[stack], arguments)[-1].command_line()[1:])
    with contextlib.ExitStack() as ends:
        ends.callback(node.destroy_node)
        return node.settings, node.resolve_topic_name("points")


def test_arguments_reach_the_node(ros):
    settings, points = as_the_node_reads("sim", points="/livox/lidar", seed="7", exit_when_done="False", model="2")
    assert (settings.sim.seed, settings.sim.exit_when_done, settings.segmentation.model) == (7, False, "2")
    assert (settings.sensor, points) == ("os1", "/livox/lidar")


def test_an_integrators_arguments_reach_the_node(ros):
    placed = {"mount": "0.1 0 -0.2 180 0 0", "prior": "line.laz", "prior_origin": "[500000, 4e6, 100, 90]"}
    settings, points = as_the_node_reads("drone", points="/a, /b", sensor="os1,avia", autopilot="px4", **placed)
    assert ([sensor.name for sensor in settings.sensors()], points) == (["os1", "avia"], "/a")
    assert (settings.frames.mount, settings.prior.origin) == ((0.1, 0, -0.2, 180, 0, 0), (5e5, 4e6, 100, 90))
    assert settings.autopilot.kind == "px4"


def test_a_node_that_is_killed_restarts_and_one_that_refuses_its_settings_ends_the_launch():
    segmentation, navigation, autopilot = processes(STACKS["drone"], {})
    assert {row.after_exit(-9, False) for row in (segmentation, navigation, autopilot)} == {"restart"}
    assert {row.after_exit(status, False) for row in (navigation, autopilot) for status in (0, 1)} == {"restart"}
    assert [segmentation.after_exit(status, False) for status in (0, 1)] == ["go on", "restart"]
    assert [navigation.after_exit(2, is_restart) for is_restart in (False, True)] == ["end", "go on"]
    assert segmentation.after_exit(2, False) == "go on"
    assert processes(STACKS["sim"], {})[-1].after_exit(-9, False) == "end"


@pytest.mark.parametrize("margin", ["12", "12.0", '"12"', "1.2e1"])
def test_a_users_file_wins_however_a_number_is_written_and_arguments_win_over_it(ros, tmp_path, margin):
    own = tmp_path / "my drone.yaml"
    own.write_text(f"/**:\n  ros__parameters:\n    sensor: avia\n    sim.seed: 3\n    margins.wire_m: {margin}\n")
    settings, _ = as_the_node_reads("sim", params_file=str(own), seed="7")
    assert (settings.margins.wire_m, settings.sensor, settings.sim.seed, settings.sim.fenced) == (12, "avia", 7, True)


def test_a_value_that_is_no_number_is_refused(ros, tmp_path):
    own = tmp_path / "own.yaml"
    own.write_text("/**:\n  ros__parameters:\n    margins.wire_m: 12 m\n")
    with pytest.raises(InputError, match="12 m"):
        as_the_node_reads("drone", params_file=str(own))
    with pytest.raises(InputError, match=r"seed.*'two'"):
        as_the_node_reads("sim", seed="two")


def test_a_missing_parameter_file_stops_the_launch(tmp_path):
    with pytest.raises(InputError, match=r"typo\.yaml"):
        processes(STACKS["drone"], {"params_file": str(tmp_path / "typo.yaml")})


@pytest.mark.parametrize("text", ["margins: {wire_m: 12.0}", "uav_seg: {ros__parameters: {sensor: os1}}", "", "a: [1"])
def test_a_parameter_file_that_ros_would_pass_over_stops_the_launch(tmp_path, text):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=r"own\.yaml"):
        processes(STACKS["drone"], {"params_file": str(tmp_path / "own.yaml")})


@pytest.mark.parametrize("text", ["/**: {%s}", "/navigation_node: {%s}", "drone: {navigation_node: {%s}}"])
def test_a_parameter_file_may_name_the_nodes_in_any_way(tmp_path, text):
    (tmp_path / "own.yaml").write_text(text % "ros__parameters: {sensor: os1}")
    assert processes(STACKS["drone"], {"params_file": str(tmp_path / "own.yaml")})


def test_the_dds_profile_yields_to_the_users_own(monkeypatch):
    for name in DDS_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    profile = ElementTree.parse(dds_environment()[DDS_VARIABLES[0]])
    assert profile.find(".//{*}interfaceWhiteList") is None  # a ground station must be able to listen
    monkeypatch.setenv(DDS_VARIABLES[1], "mine.xml")
    assert dds_environment() == {}


def test_rviz_shows_the_topics_of_the_nodes():
    manager = yaml.safe_load(Path(config_file("uav_seg.rviz")).read_text())["Visualization Manager"]
    topics = {item["Topic"]["Value"] for item in manager["Displays"] + manager["Tools"] if "Topic" in item}
    assert topics == {"occupancy", "segmented_points", "points", "path", "odometry", "goal_2d"}
