"""Where the drone, its clouds and its goals are, in the odometry's frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from uav_seg.cloud.poses import PoseBuffer, heading, position_and_quaternion
from uav_seg.cloud.scan import Scan, assemble_scan
from uav_seg.cloud.transforms import FrameTree
from uav_seg.config import Settings
from uav_seg.errors import InputError
from uav_seg.planning.trajectory import State
from uav_seg.sensing.messages import WORLD_FRAMES, RawCloud, frame_name, position, quaternion, seconds, vector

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


def mount_matrix(mount: Sequence[float]) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", mount[3:], degrees=True).as_matrix(), mount[:3]
    return matrix


class Locator:
    """Poses come from TF until an odometry message is heard, and from odometry alone after that."""

    def __init__(self, frames: Frames, oldest_cloud_s: float = CLOCK_GAP_S) -> None:
        self._oldest_cloud_s, self._mount = oldest_cloud_s, frames.mount
        self.odometry_frame, self.body_frame = frame_name(frames.odometry), frame_name(frames.body)
        self.sensor_frame = frame_name(frames.sensor)
        self.poses = PoseBuffer()
        self.tree = FrameTree()
        self.hears_odometry = False
        self._velocity: np.ndarray | None = None  # at the newest pose, if the odometry gave one

    @staticmethod
    def warm_up() -> None:
        """Loads the kernels that place a cloud."""
        poses = PoseBuffer()
        poses.add(0.0, (0, 0, 0), (0, 0, 0, 1))
        assemble_scan(np.ones((1, 3)), None, 0.0, poses, np.eye(4), 0.0)

    def add_odometry(self, message: Any) -> None:
        parent = frame_name(message.header.frame_id) or self.odometry_frame
        child = frame_name(message.child_frame_id) or self.body_frame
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
            given = twist.any() and (np.abs(twist) < MAX_SPEED_M_S).all()
            self._velocity = Rotation.from_quat(quaternion(pose.orientation)).apply(twist) if given else None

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
        if not self._on_board(frame) and self.tree.connected(frame, self.odometry_frame):
            matrix = self.tree.lookup(self.odometry_frame, frame)  # a correction such as map to odom is often slow
        elif self.tree.connected(frame, self.body_frame):
            pose = self.poses.at(self.poses.newest if stamp is None else stamp)[0]
            matrix = pose @ self.tree.lookup(self.body_frame, frame, stamp)
        else:
            raise InputError(
                f"no transform on /tf or /tf_static joins '{frame}' to '{self.body_frame}' or '{self.odometry_frame}'"
            )
        return xyz @ matrix[:3, :3].T + matrix[:3, 3]

    def place(self, cloud: RawCloud, self_radius_m: float) -> tuple[Scan, np.ndarray]:
        """The scan, and the 4 x 4 pose of its sensor on the body."""
        self._require_pose(cloud)
        self._require_frame(cloud)
        on_board = self._on_board(cloud.frame)
        sensor, mount = self._sensor(cloud, on_board)
        xyz, times, stamp = cloud.xyz, cloud.times, cloud.stamp
        if cloud.frame != sensor:
            returned = cloud.returned()  # zeros mean no return only until they are moved
            pose = self.poses.at(stamp)[0] @ mount
            xyz = (self.to_odometry(cloud.frame, xyz[returned], stamp) - pose[:3, 3]) @ pose[:3, :3]
            # Points in a world frame have been placed by their own times already.
            times = times[returned] if on_board and times is not None else None
        return replace(assemble_scan(xyz, times, stamp, self.poses, mount, self_radius_m), lidar=cloud.lidar), mount

    def knows(self, frame: str) -> bool:
        return self.tree.connected(frame, self.body_frame) or self.tree.connected(frame, self.odometry_frame)

    def _on_board(self, frame: str) -> bool:
        return frame != self.odometry_frame and self.tree.carries(self.body_frame, frame)

    def _sensor(self, cloud: RawCloud, on_board: bool) -> tuple[str, np.ndarray]:
        """The frame in which the cloud's rays start, and their start's pose on the body."""
        named = self.sensor_frame if cloud.lidar == 0 else ""
        if not (on_board or named):
            return self.body_frame, mount_matrix(self._mount) if self._mount and cloud.lidar == 0 else np.eye(4)
        sensor = named or cloud.frame
        mount = self.tree.lookup(self.body_frame, sensor, cloud.end)
        if (reach := np.abs(mount[:3, 3]).max()) > MAX_MOUNT_M:
            raise InputError(f"'{sensor}' is {reach:.0f} m from '{self.body_frame}': a transform must be in metres")
        return sensor, mount

    def _require_frame(self, cloud: RawCloud) -> None:
        """Joins the first LiDAR to the body by the given mount, if no transform does."""
        if not cloud.frame:
            raise InputError("the cloud's header names no frame")
        if self.knows(cloud.frame):
            return
        if not self._mount or cloud.lidar or cloud.frame in WORLD_FRAMES:
            raise InputError(
                f"no transform on /tf or /tf_static joins '{cloud.frame}' to '{self.body_frame}' or "
                f"'{self.odometry_frame}': publish it, or give the LiDAR's mount (frames.mount)"
            )
        root = self.tree.ancestry(cloud.frame)[-1]  # a driver may publish frames of its own above the cloud's
        pose = mount_matrix(self._mount) @ self.tree.lookup(cloud.frame, root)
        self.tree.add(self.body_frame, root, None, *position_and_quaternion(pose))

    def _require_pose(self, cloud: RawCloud) -> None:
        if not self.poses:
            raise InputError(
                f"no pose yet: nothing on the odometry topic, and no moving transform from '{self.odometry_frame}' "
                f"to '{self.body_frame}' on /tf (parameters frames.odometry and frames.body)"
            )
        if not self.poses.covers(cloud.stamp, cloud.end) or self.poses.newest - cloud.end > self._oldest_cloud_s:
            raise InputError(
                f"the cloud is stamped {cloud.stamp:.3f} s but the newest pose {self.poses.newest:.3f} s. If both are "
                f"arriving, their clocks differ: {CLOCK_FIX}"
            )
