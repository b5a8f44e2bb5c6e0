"""Where the drone and every other frame are, in the odometry's frame."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from uav_seg.cloud.poses import PoseBuffer, heading
from uav_seg.cloud.rotations import position_and_quaternion, rotation_matrix
from uav_seg.cloud.trajectory import State
from uav_seg.cloud.transforms import FrameTree
from uav_seg.config import Settings
from uav_seg.errors import InputError
from uav_seg.sensing.messages import frame_name, position, quaternion, seconds, vector

MAX_SPEED_M_S = 100.0
DIFFERENCE_S = 0.1  # between the poses that give a velocity where the odometry has none
TWIST_ERROR_M_S = 3.0  # a twist further than this from the poses' own motion is in another frame, or is nonsense
MAX_MOUNT_M = 10.0
STALE_POSE_S = 0.5
CLOCK_GAP_S = 0.5  # a cloud further from the poses is stale, or on a clock that would place it wrongly
OTHER_CLOCK_S = 10.0  # a pose further than this from a node's time is on another clock, not late
CLOCK_FIX = (
    "have the LiDAR driver stamp with ROS time (Ouster: timestamp_mode TIME_FROM_ROS_TIME), "
    "and give every node the same use_sim_time"
)

Offset = Annotated[float, Field(ge=-MAX_MOUNT_M, le=MAX_MOUNT_M)]
Angle = Annotated[float, Field(ge=-360, le=360)]


class Frames(Settings):
    odometry: str = "odom"  # these two name the pose on /tf; an odometry message brings its own names
    body: str = "base_link"
    sensor: str = ""  # where the first LiDAR's rays start, if its clouds are not in its own frame
    # The first LiDAR on the body, if no transform says: x y z in metres, then roll pitch yaw in degrees.
    mount: tuple[Offset, Offset, Offset, Angle, Angle, Angle] | None = None


class Locator:
    """Poses come from TF until an odometry message is heard, and from odometry alone after that."""

    def __init__(self, frames: Frames) -> None:
        self.given = frames
        self.odometry_frame, self.body_frame = frame_name(frames.odometry), frame_name(frames.body)
        self.poses = PoseBuffer()
        self.tree = FrameTree()
        self.hears_odometry = False
        self._velocity: np.ndarray | None = None  # at the newest pose, if the odometry gave one

    def add_odometry(self, message: Any) -> None:
        parent = frame_name(message.header.frame_id) or self.odometry_frame
        named = frame_name(message.child_frame_id)
        child = self.body_frame if named in ("", parent) else named  # VINS names its world twice
        if parent == child:
            raise InputError(f"odometry of '{child}' in itself is no pose: check its frame_id and child_frame_id")
        if self.hears_odometry and (parent, child) != (self.odometry_frame, self.body_frame):
            raise InputError(
                f"odometry of '{child}' in '{parent}' is ignored: "
                f"the topic began with '{self.body_frame}' in '{self.odometry_frame}'"
            )
        poses = self.poses if self.hears_odometry else PoseBuffer()
        stamp, pose = seconds(message.header.stamp), message.pose.pose
        poses.add(stamp, position(pose.position), quaternion(pose.orientation))
        self.poses, self.odometry_frame, self.body_frame, self.hears_odometry = poses, parent, child, True
        if stamp == poses.newest:
            # The twist is in the child frame, and many estimators leave it at zero.
            twist = np.array(vector(message.twist.twist.linear))
            given = named != parent and twist.any() and (np.abs(twist) < MAX_SPEED_M_S).all()
            self._velocity = rotation_matrix(quaternion(pose.orientation)) @ twist if given else None

    def add_transforms(self, message: Any, static: bool) -> None:
        """Keeps the good transforms of a TFMessage, then raises for a bad one."""
        refused = None
        for link in message.transforms:
            parent, child = frame_name(link.header.frame_id), frame_name(link.child_frame_id)
            stamp = None if static else seconds(link.header.stamp)
            try:
                self.tree.add(
                    parent, child, stamp, position(link.transform.translation), quaternion(link.transform.rotation)
                )
            except InputError as error:
                refused = InputError(f"frame '{child}': {error}")
        if not self.hears_odometry and self.tree.connected(self.odometry_frame, self.body_frame):
            stamp = self.tree.newest(self.odometry_frame, self.body_frame)
            if stamp is not None and stamp != self.poses.newest:
                pose = self.tree.lookup(self.odometry_frame, self.body_frame, stamp)
                self.poses.add(stamp, *position_and_quaternion(pose))
        if refused:
            raise refused

    def now(self, clock: float) -> tuple[float, str]:
        """The time to plan at, and a warning: a node's `clock` if the poses are on it, and else the newest pose's."""
        newest = self.poses.newest
        stamps = f"the newest pose is stamped {newest:.3f} s and this node's clock reads {clock:.3f} s"
        if abs(clock - newest) > OTHER_CLOCK_S:
            return newest, f"{stamps}, so trajectories are on the poses' clock (is use_sim_time right?)"
        if clock - newest > STALE_POSE_S:
            raise InputError(f"not planning, because poses are late or their clock is behind: {stamps}")
        return max(clock, newest), ""

    def state(self, now: float) -> State:
        """The newest pose, carried on to `now`. Odometry holds no acceleration, so that is zero."""
        stamps = self.poses.newest - DIFFERENCE_S * np.arange(4)
        poses = self.poses.at(stamps[stamps >= self.poses.oldest - 1e-6])
        velocity, steps = self._velocity, -np.diff(poses[:, :3, 3], axis=0) / DIFFERENCE_S
        if velocity is None or (len(steps) and np.linalg.norm(steps - velocity, axis=1).min() > TWIST_ERROR_M_S):
            # The median keeps a jump of the odometry from passing for speed, which would hide it.
            velocity = np.median(steps, axis=0) if len(steps) else np.zeros(3)
            if np.abs(velocity).max() > MAX_SPEED_M_S:
                raise InputError(f"the poses move at {np.linalg.norm(velocity):.0f} m/s, which no drone does")
        carried_on = poses[0, :3, 3] + velocity * (now - self.poses.newest)
        return State(carried_on, velocity, np.zeros(3), heading(poses[0]))

    def to_odometry(self, frame: str, xyz: np.ndarray, stamp: float | None = None) -> np.ndarray:
        """(N, 3) points of any known frame, at `stamp` or else by the newest poses."""
        if frame == self.odometry_frame:
            return xyz.astype(np.float64)
        if not self.is_on_board(frame) and self.tree.connected(frame, self.odometry_frame):
            matrix = self.tree.lookup(self.odometry_frame, frame)  # a correction such as map to odom is often slow
        elif self.tree.connected(frame, self.body_frame):
            pose = self.poses.at(self.poses.newest if stamp is None else stamp)[0]
            matrix = pose @ self.tree.lookup(self.body_frame, frame, stamp)
        else:
            raise InputError(
                f"no transform on /tf or /tf_static joins '{frame}' to '{self.body_frame}' or '{self.odometry_frame}'"
            )
        return xyz @ matrix[:3, :3].T + matrix[:3, 3]

    def knows(self, frame: str) -> bool:
        return self.tree.connected(frame, self.body_frame) or self.tree.connected(frame, self.odometry_frame)

    def is_on_board(self, frame: str) -> bool:
        return frame != self.odometry_frame and self.tree.carries(self.body_frame, frame)
