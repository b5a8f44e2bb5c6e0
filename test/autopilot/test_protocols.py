"""Frames and signs, on values that can be worked out by hand."""

import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest

from uav_seg.autopilot import protocols
from uav_seg.autopilot.follower import Order, Phase
from uav_seg.cloud.trajectory import State
from uav_seg.errors import InputError

HALF = math.sqrt(0.5)


def px4_odometry(**changes):
    fields = {"pose_frame": 1, "velocity_frame": 1, "position": [1, 2, -3], "velocity": [4, 5, -6], "q": [1, 0, 0, 0]}
    return Fields(**fields | changes)


@pytest.mark.parametrize(("yaw_deg", "heading_deg"), [(0, 90), (90, 0), (45, 45), (170, -80), (-100, -170), (450, 0)])
def test_px4_gets_north_east_down_and_a_heading_clockwise_from_north(yaw_deg, heading_deg):
    east_north_up = np.arange(1.0, 10.0).reshape(3, 3)
    fields = protocols.px4_setpoint(State(*east_north_up, math.radians(yaw_deg)), yaw_rate=0.5)
    vectors = [fields[name].tolist() for name in ("position", "velocity", "acceleration")]
    assert vectors == [[2, 1, -3], [5, 4, -6], [8, 7, -9]]
    assert (math.degrees(fields["yaw"]), fields["yawspeed"]) == pytest.approx((heading_deg, -0.5))
    assert np.isnan(fields["jerk"]).all()


@pytest.mark.parametrize(("wxyz", "yaw_deg"), [([1, 0, 0, 0], 90), ([HALF, 0, 0, HALF], 0), ([0, 0, 0, 1], -90)])
def test_px4_facing_north_east_and_south(wxyz, yaw_deg):
    reading = protocols.px4_reading(px4_odometry(q=wxyz))
    assert (reading.position.tolist(), reading.velocity.tolist()) == ([2, 1, 3], [5, 4, 6])
    assert math.degrees(reading.yaw) == pytest.approx(yaw_deg)


def test_px4_facing_north_with_its_nose_up():
    attitude = protocols.px4_reading(px4_odometry(q=[math.cos(0.1), 0, math.sin(0.1), 0])).attitude
    assert attitude.T[:2] == pytest.approx(np.array([[0, math.cos(0.2), math.sin(0.2)], [-1, 0, 0]]))


@pytest.mark.parametrize(
    "change", [{"q": [math.nan, 0, 0, 0]}, {"q": [0] * 4}, {"pose_frame": 0}, {"velocity_frame": 3}]
)
def test_an_estimate_that_px4_marks_as_invalid_is_refused(change):
    with pytest.raises(InputError):
        protocols.px4_reading(px4_odometry(**change))


def test_mavros_gives_its_velocity_in_the_body_frame():
    pose = Fields(position=Fields(x=1, y=2, z=3), orientation=Fields(x=0, y=0, z=HALF, w=HALF))
    message = Fields(pose=Fields(pose=pose), twist=Fields(twist=Fields(linear=Fields(x=2, y=0, z=1))))
    reading = protocols.mavros_reading(message)
    assert [*reading.position, *reading.velocity, reading.yaw] == pytest.approx([1, 2, 3, 0, 2, 1, math.pi / 2])


@pytest.mark.parametrize("mode", ["OFFBOARD", "GUIDED", "GUIDED_NOGPS", "AUTO.RTL", "RTL", "POSCTL", ""])
@pytest.mark.parametrize("armed", [True, False])
def test_only_armed_offboard_or_guided_is_a_hand_over(mode, armed):
    wanted = armed and mode in ("OFFBOARD", "GUIDED")
    assert protocols.mavros_is_handed_over(Fields(armed=armed, guided=True, mode=mode)) == wanted


def test_px4_gets_a_stream_beforehand_but_ardupilot_nothing_until_there_is_a_trajectory():
    def phases(mode):
        orders = [Order(phase, None if phase is Phase.WAITING else State(*np.zeros((3, 3)), 0.0)) for phase in Phase]
        return {order.phase for order in orders if protocols.mavros_wants(order, mode)}

    assert phases("POSCTL") == phases("AUTO.LOITER") == phases("OFFBOARD") == set(Phase) - {Phase.WAITING}
    for mode in ("GUIDED", "STABILIZE", "AUTO", "AUTO_RTL", "POSHOLD"):
        assert phases(mode) == {Phase.FOLLOWING, Phase.STOPPED}


def test_px4_topics_carry_a_version_unless_it_is_zero():
    kinds = Fields(), Fields(MESSAGE_VERSION=0), Fields(MESSAGE_VERSION=2)
    assert [protocols.px4_topic("out/a", kind) for kind in kinds] == ["out/a", "out/a", "out/a_v2"]
