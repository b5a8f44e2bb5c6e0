"""Closed loops through the drone's own processes, over real DDS, with the autopilots' real message types."""

import math
from unittest.mock import Mock

import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")

from rclpy.parameter import Parameter
from rigs.slalom_bench import AUTOPILOT, START, slalom
from rigs.stand_ins import AUTOPILOTS
from std_msgs.msg import Bool

from uav_seg.ros.autopilot_node import AutopilotNode

pytestmark = pytest.mark.usefixtures("ros")

# benchmarks/failsafes.py tries every fault on every autopilot.
FAULTS = {
    "px4": ["the pilot takes over", "kill navigation_node"],
    "mavros-px4": ["cut points", "cut odometry"],
    "mavros-ardupilot": ["kill autopilot_node", "kill segmentation_node"],
}


@pytest.mark.parametrize("name", AUTOPILOTS)
def test_the_drone_is_flown_and_survives_faults_at_full_speed(name):
    pytest.importorskip(AUTOPILOTS[name].package)
    with slalom(name, labels="kill segmentation_node" in FAULTS[name]) as bench:
        bench.fly_for(1.5)
        assert math.dist(bench.position, START) < 1.0
        bench.send_goal()
        bench.fly_until(lambda: bench.position[0] > 10.0)
        assert abs(bench.position[1]) < 3.0
        assert abs(bench.vehicle.truth.state().yaw) < 0.5
        bench.until(lambda: bench.says(AUTOPILOT, "phase") == "following")
        assert float(bench.says(AUTOPILOT, "frame_turn_deg")) == pytest.approx(110.0, abs=3.0)
        for fault in FAULTS[name]:
            assert bench.survive(fault).least_distance_m > 0.5, fault
        bench.fly_until(lambda: bench.position[0] > 65.0)  # past the first wall
        assert bench.least_distance_m > 0.5


def test_a_restarted_node_says_that_it_is_not_flying():
    pytest.importorskip("px4_msgs")
    node = AutopilotNode(parameter_overrides=[Parameter("autopilot.kind", value="px4")])
    node._engaged = Mock()
    for timer in node.timers:
        timer.callback()
    node.destroy_node()
    node._engaged.publish.assert_called_once_with(Bool(data=False))
