import contextlib

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")

from rigs.wall_bench import Listener, started, wall_distance
from sensor_msgs.msg import PointCloud2
from wall_bag import CLOUDS, write_wall_bag

from uav_seg.io.pointcloud2 import decode, positions
from uav_seg.ros.stack import STACKS, processes


def test_a_ros_1_bag_is_mapped_and_planned_in_by_the_real_nodes(ros, tmp_path):
    write_wall_bag(tmp_path / "wall.bag")
    arguments = {"bag": str(tmp_path / "wall.bag"), "sensor": "os1", "model": "none", "exit_when_done": "false"}
    with contextlib.closing(Listener()) as listener:
        heard = listener.heard

        listener.node.create_subscription(PointCloud2, "occupancy", heard["occupancy"].append, 10)
        with started(processes(STACKS["replay"], arguments)[1:]) as listener.running:
            listener.until(lambda: listener.says("replay_node", "clouds") == str(CLOUDS))
            listener.until(lambda: heard["occupancy"] and listener.says("navigation_node", "mode") not in ("", "idle"))
    assert "no transform joins" in listener.says("replay_node")
    assert heard["occupancy"][-1].header.frame_id == "camera_init"
    occupied = positions(decode(heard["occupancy"][-1]))
    assert (wall_distance(occupied) < 0.5).sum() > 100
    assert (np.minimum(wall_distance(occupied), np.abs(occupied[:, 2])) < 0.75).all()
