"""Trajectories in, an autopilot's setpoints out, fifty times a second. Everything runs in callbacks."""

import gc
import math
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from std_msgs.msg import Bool, Header
from trajectory_msgs.msg import MultiDOFJointTrajectory

from uav_seg.autopilot.follower import PERIOD_S, Follower, Order, Phase
from uav_seg.cloud.rotations import wrapped
from uav_seg.errors import InputError
from uav_seg.ros.autopilot_links import LINKS
from uav_seg.ros.messages import read_trajectory
from uav_seg.ros.node import ERROR, OK, WARN, run
from uav_seg.ros.pose_node import PoseNode
from uav_seg.sensing.messages import frame_name

SILENT_PLANNER_S = 1.0


class AutopilotNode(PoseNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("autopilot_node", **options)
        wanted = self.settings.autopilot
        self._follower, self._order = Follower(self.settings), Order(Phase.WAITING, reason="the clock has not started")
        self._planned_at = -math.inf
        if wanted.kind == "none":
            return
        try:
            self._link = LINKS[wanted.kind](self, self._follower, wanted.prefix.rstrip("/"))
        except InvalidTopicNameException:
            raise InputError(f"autopilot.prefix: '{wanted.prefix}' cannot start a topic's name") from None
        self._engaged = self.create_publisher(Bool, "engaged", 10)
        self.listen(MultiDOFJointTrajectory, "trajectory", self._on_trajectory, 1)
        self.listen(Header, "scan_done", self._on_scan_done, 1)
        self.create_timer(PERIOD_S, self.guard("setpoints")(self._step))
        self.every(0.5, self._remind)
        gc.freeze()  # a full collection would outlast several setpoints

    def _step(self) -> None:
        before, self._order = self._order, self._follower.step(self.locator.poses, self.now())
        self._link.send(self._order)
        if self._order.engaged != before.engaged:
            self._engaged.publish(Bool(data=self._order.engaged))
        if self._order.phase is not before.phase:
            self.get_logger().info(_describe(self._order))

    def _remind(self) -> None:
        """If this node was restarted, navigation has not heard that the flight ended."""
        if not self._order.engaged:
            self._engaged.publish(Bool(data=False))

    def _on_trajectory(self, message: MultiDOFJointTrajectory) -> None:
        frame = self.locator.odometry_frame
        if self.locator.poses and frame_name(message.header.frame_id) != frame:
            raise InputError(f"a trajectory must be in '{frame}', not '{message.header.frame_id}'")
        self._follower.offer(read_trajectory(message))

    def _on_scan_done(self, _: Header) -> None:
        self._planned_at = self.now()

    def status(self) -> tuple[bytes, str, dict[str, Any]]:
        if self.settings.autopilot.kind == "none":
            return OK, "autopilot.kind is 'none', so something else must follow the trajectory", {}
        order, placement = self._order, self._follower.alignment.placement
        values: dict[str, Any] = {"phase": order.phase.value, "reason": order.reason, "topics": self._link.prefix}
        if placement is not None:
            values["frame_turn_deg"] = math.degrees(wrapped(placement.turn))
        tilt = self._follower.alignment.tilt.measured_deg
        values["frame_tilt_deg"] = "not measured: turn the drone by 90°" if tilt is None else tilt
        message, is_planning = _describe(order), abs(self.now() - self._planned_at) <= SILENT_PLANNER_S
        if not is_planning:
            message += "; navigation_node finishes no scans: it is starting, has died, or gets no clouds"
        return OK if is_planning and not order.reason else ERROR if order.engaged else WARN, message, values


def _describe(order: Order) -> str:
    return f"{order.phase.value}: {order.reason}" if order.reason else order.phase.value


def main() -> int:
    return run(AutopilotNode)
