import os

import pytest


@pytest.fixture(scope="session")
def ros():
    """rclpy, started on a domain that no drone and no other test run is likely to use."""
    rclpy = pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")
    from uav_seg.ros.stack import dds_environment

    with pytest.MonkeyPatch.context() as patch:
        private = {"ROS_DOMAIN_ID": str(20 + os.getpid() % 80), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
        if os.environ.get("ROS_DISTRO") == "humble":  # it does not know the range
            private["ROS_LOCALHOST_ONLY"] = "1"
        for name, value in (dds_environment() | private).items():
            patch.setenv(name, value)
        rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
        yield rclpy
        rclpy.shutdown()
