"""drone.launch.py under launch_testing: a trajectory round a wall, and a node that is killed."""

import contextlib
import os
import signal
import unittest

import launch_testing
import rclpy
from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes
from rigs.wall_bench import Bench


def generate_test_description():
    file = get_package_share_path("uav_seg") / "launch" / "drone.launch.py"
    arguments = {"points": "/ouster/points", "sensor": "os1", "use_sim_time": "true", "autopilot": "px4"}
    return LaunchDescription([IncludeLaunchDescription(str(file), launch_arguments=arguments.items()), ReadyToTest()])


class Flight(unittest.TestCase):
    def test_flies_round_the_wall(self, proc_info):
        rclpy.init()
        self.addCleanup(rclpy.shutdown)
        with contextlib.closing(Bench(points="/ouster/points")) as bench:
            bench.fly_round_the_wall()
            bench.check_labels()

            (navigation,) = (process for process in proc_info.processes() if "navigation_node" in process.name)
            os.kill(navigation.process_details["pid"], signal.SIGKILL)
            bench.until(lambda: bench.says("navigation_node").endswith("no scan yet"))


@launch_testing.post_shutdown_test()
class Shutdown(unittest.TestCase):
    def test_nodes_exit_cleanly(self, proc_info):
        assertExitCodes(proc_info, allowable_exit_codes=[0, -signal.SIGKILL])
