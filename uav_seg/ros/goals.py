"""Goals, cancellations and hand-overs wait here until a scan is planned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uav_seg.errors import InputError
from uav_seg.io.text.waypoints import MAX_WAYPOINTS
from uav_seg.mapping.prior import SURVEY_FRAME, Prior
from uav_seg.pipeline import Pipeline
from uav_seg.sensing.locator import Locator
from uav_seg.sensing.messages import frame_name, position

FRAME_PATIENCE_S = 5.0  # a goal may arrive before its frame does
STALE_MISSION_S = 30.0  # left unflown for longer, it would surprise the pilot who hands the drone over


@dataclass
class Goal:
    """Waypoints as they were sent."""

    frame: str
    xyz: np.ndarray  # (K, 3); none cancels
    keeps_height: bool = False
    first_tried: float | None = None

    @classmethod
    def from_poses(cls, head: Any, poses: list[Any], keeps_height: bool = False) -> "Goal":
        if len(poses) > MAX_WAYPOINTS:
            raise InputError(f"{len(poses):,} waypoints are past the limit of {MAX_WAYPOINTS:,}")
        frames = {frame_name(pose.header.frame_id or head.frame_id) for pose in poses}
        if len(frames) > 1:
            raise InputError(f"waypoints must share one frame, not {len(frames)}: {', '.join(sorted(frames)[:4])}")
        xyz = np.array([position(pose.pose.position) for pose in poses]).reshape(-1, 3)
        return cls("".join(frames), xyz, keeps_height)

    def place(self, locator: Locator, prior: Prior | None, height: float) -> np.ndarray:
        """In the odometry's frame. `height` is the drone's."""
        if self.frame == SURVEY_FRAME and prior is not None:
            xyz = prior.to_odometry(self.xyz)
        else:
            xyz = locator.to_odometry(self.frame or locator.odometry_frame, self.xyz)
        if self.keeps_height:
            xyz[:, 2] = height
        return xyz

    def may_wait(self, now: float) -> bool:
        self.first_tried = now if self.first_tried is None else self.first_tried
        return abs(now - self.first_tried) < FRAME_PATIENCE_S


class Requests:
    """What has been asked since the last scan. All times are on the node's clock."""

    def __init__(self) -> None:
        self.goal: Goal | None = None
        self._is_cancelled = self._is_handed_over = False
        self._is_engaged: bool | None = None
        self._taken_back_at = self._goal_sent_at = self._mission_sent_at = 0.0

    def set_goal(self, goal: Goal, now: float) -> None:
        if len(goal.xyz):
            self.goal, self._goal_sent_at = goal, now
        else:
            self.cancel()

    def cancel(self) -> None:
        """It holds even if a goal follows and is refused."""
        self.goal, self._is_cancelled = None, True

    def set_engaged(self, is_engaged: bool, has_mission: bool, now: float) -> None:
        """The pilot hands the drone over, or has it. Raises if that drops a stale goal."""
        was_engaged, self._is_engaged = self._is_engaged, is_engaged
        self._is_handed_over |= is_engaged
        if not is_engaged and was_engaged is not False:
            self._taken_back_at = now
        if not is_engaged or was_engaged:
            return
        if self.goal is not None and self._is_stale(self._goal_sent_at, now):
            self.cancel()
        elif has_mission and self._is_stale(self._mission_sent_at, now):
            self._is_cancelled = True  # a fresh goal that is waiting stays
        else:
            return
        if self.goal is None:
            raise InputError(f"the goal was left unflown for over {STALE_MISSION_S:g} s and is dropped: send it again")

    def _is_stale(self, sent_at: float, now: float) -> bool:
        return min(abs(now - sent_at), abs(now - self._taken_back_at)) > STALE_MISSION_S

    def pass_on(self, pipeline: Pipeline, locator: Locator, prior: Prior | None, height: float, now: float) -> None:
        """Raises if the goal is refused. One whose frame is not known yet is tried again."""
        if self._is_handed_over:
            pipeline.navigator.relocate()
        if self._is_cancelled:
            pipeline.cancel()
        goal, self.goal, self._is_cancelled, self._is_handed_over = self.goal, None, False, False
        if goal is None:
            return
        try:
            waypoints = goal.place(locator, prior, height)
        except InputError:
            self.goal = goal if goal.may_wait(now) else None
            raise
        pipeline.set_waypoints(waypoints)
        self._mission_sent_at = self._goal_sent_at
