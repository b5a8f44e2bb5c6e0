"""sim.launch.py under launch_testing: a world is flown to its goal."""

import unittest

import launch_testing
from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes
from rigs.wall_bench import PATIENCE_S


def generate_test_description():
    file = get_package_share_path("uav_seg") / "launch" / "sim.launch.py"
    flight = IncludeLaunchDescription(str(file), launch_arguments=[("exit_when_done", "false")])
    return LaunchDescription([flight, ReadyToTest()])


class Flight(unittest.TestCase):
    def test_reaches_the_goal(self, proc_output):
        proc_output.assertWaitFor("flight over", timeout=PATIENCE_S)
        proc_output.assertWaitFor("reached=true collisions=0", timeout=1)


@launch_testing.post_shutdown_test()
class Shutdown(unittest.TestCase):
    def test_nodes_exit_cleanly(self, proc_info):
        assertExitCodes(proc_info)
