"""replay.launch.py under launch_testing: a bag is played to its end, and planned in."""

import tempfile
import unittest
from pathlib import Path

import launch_testing
from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes
from rigs.wall_bench import PATIENCE_S
from wall_bag import CLOUDS, write_wall_bag

FOLDER = tempfile.TemporaryDirectory()


def generate_test_description():
    bag, file = Path(FOLDER.name, "wall.mcap"), get_package_share_path("uav_seg") / "launch" / "replay.launch.py"
    write_wall_bag(bag)
    arguments = {"bag": str(bag), "points": "/livox/lidar", "sensor": "os1", "exit_when_done": "false"}
    return LaunchDescription([IncludeLaunchDescription(str(file), launch_arguments=arguments.items()), ReadyToTest()])


class Replay(unittest.TestCase):
    def test_plays_the_bag(self, proc_output):
        proc_output.assertWaitFor(f"over, after {CLOUDS} clouds", timeout=PATIENCE_S)
        proc_output.assertWaitFor("[navigation_node]: flying", timeout=1)


@launch_testing.post_shutdown_test()
class Shutdown(unittest.TestCase):
    def test_nodes_exit_cleanly(self, proc_info):
        assertExitCodes(proc_info)
