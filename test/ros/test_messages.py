import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")

from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2

from uav_seg.cloud.classes import COLOURS, Label
from uav_seg.cloud.trajectory import Trajectory
from uav_seg.errors import InputError
from uav_seg.io.pointcloud2 import decode, point_times, positions
from uav_seg.ros.messages import build, read_trajectory
from uav_seg.sensing.messages import seconds


def over_the_wire(message):
    return deserialize_message(serialize_message(message), type(message))


@pytest.fixture
def trajectory():
    return Trajectory(1_760_000_000.5, *np.random.default_rng(0).normal(size=(3, 60, 3)), np.linspace(2.0, 5.0, 60))


def test_a_trajectory_survives_the_wire(trajectory):
    message = over_the_wire(build.trajectory(trajectory, "odom", "base_link"))
    assert seconds(message.points[21].time_from_start) == pytest.approx(1.05)
    assert [message.points[row].velocities[0].angular.z for row in (0, -1)] == pytest.approx([3 / 2.95, 0])
    back = read_trajectory(message)
    for name in ("start_time", "position", "velocity", "acceleration", "yaw"):
        assert np.allclose(getattr(back, name), getattr(trajectory, name), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "damage",
    [
        lambda points: points.clear(),
        lambda points: points.pop(3),
        lambda points: points[3].velocities.clear(),
        lambda points: setattr(points[3].transforms[0].translation, "x", np.nan),
    ],
)
def test_a_damaged_trajectory_is_refused(trajectory, damage):
    message = build.trajectory(trajectory, "odom", "base_link")
    damage(message.points)
    with pytest.raises(InputError):
        read_trajectory(message)


@pytest.mark.parametrize("origin", [0.0, 5_400_000.0])
def test_labelled_clouds_keep_millimetres_and_have_the_colours_that_rviz_reads(origin):
    labels, xyz = np.array(list(Label), np.uint8), origin + np.random.default_rng(0).uniform(-99, 99, (len(Label), 3))
    points = decode(over_the_wire(build.labelled_cloud(xyz, labels, build.header(1.0, "odom"))))
    assert np.abs(positions(points) - xyz).max() < 1e-3
    assert np.array_equal(points["label"], labels)
    assert np.array_equal(points["rgb"].copy().view(np.uint8).reshape(-1, 4)[:, 2::-1], COLOURS)


def test_a_real_message_is_read(data):
    raw = (data / "sensors" / "cloudini_pointcloud2_cdr.bin").read_bytes()
    message = deserialize_message(raw, PointCloud2)
    points = decode(message)
    assert 1 < np.median(np.linalg.norm(positions(points), axis=1)) < 50
    times = point_times(points, seconds(message.header.stamp))
    assert (times.min(), times.max()) == pytest.approx((0.0, 0.05), abs=1e-3)  # a Hesai at 20 Hz
