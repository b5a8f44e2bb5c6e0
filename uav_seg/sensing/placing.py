"""From a cloud in any frame to a scan in the odometry's, with the place where its rays start."""

from dataclasses import replace

import numpy as np

from uav_seg.cloud.poses import PoseBuffer
from uav_seg.cloud.rotations import mount_matrix, position_and_quaternion
from uav_seg.cloud.scan import Scan, assemble_scan
from uav_seg.errors import InputError
from uav_seg.sensing.locator import CLOCK_FIX, CLOCK_GAP_S, MAX_MOUNT_M, Locator
from uav_seg.sensing.messages import WORLD_FRAMES, RawCloud, frame_name


def warm_up() -> None:
    """Loads the kernels that place a cloud."""
    poses = PoseBuffer()
    poses.add(0.0, (0, 0, 0), (0, 0, 0, 1))
    assemble_scan(np.ones((1, 3)), None, 0.0, poses, np.eye(4), 0.0)


def place(
    locator: Locator, cloud: RawCloud, self_radius_m: float, oldest_s: float = CLOCK_GAP_S
) -> tuple[Scan, np.ndarray]:
    """The scan, and the 4 x 4 pose of its sensor on the body. It may be `oldest_s` behind the newest pose."""
    _require_pose(locator, cloud, oldest_s)
    _require_frame(locator, cloud)
    on_board = locator.is_on_board(cloud.frame)
    sensor, mount = _sensor(locator, cloud, on_board)
    xyz, times, stamp, noise = cloud.xyz, cloud.times, cloud.stamp, cloud.noise
    if cloud.frame != sensor:
        returned = cloud.returned()  # zeros mean no return only until they are moved
        pose = locator.poses.at(stamp)[0] @ mount
        xyz, noise = (
            (locator.to_odometry(cloud.frame, points, stamp) - pose[:3, 3]) @ pose[:3, :3] if len(points) else points
            for points in (xyz[returned], noise)
        )
        # Points in a world frame have been placed by their own times already.
        times = times[returned] if on_board and times is not None else None
    scan = assemble_scan(xyz, times, stamp, locator.poses, mount, self_radius_m)
    # Dust is no obstacle, but it hides what is behind it. Were it only dropped, that would pass for open sky.
    blocked = np.concatenate([scan.blocked, noise], dtype=np.float32) if len(noise) else scan.blocked
    return replace(scan, lidar=cloud.lidar, blocked=blocked), mount


def _require_pose(locator: Locator, cloud: RawCloud, oldest_s: float) -> None:
    poses = locator.poses
    if not poses:
        raise InputError(
            f"no pose yet: nothing on the odometry topic, and no moving transform from '{locator.odometry_frame}' "
            f"to '{locator.body_frame}' on /tf (parameters frames.odometry and frames.body)"
        )
    if not poses.covers(cloud.stamp, cloud.end) or poses.newest - cloud.end > oldest_s:
        raise InputError(
            f"the cloud is stamped {cloud.stamp:.3f} s but the newest pose {poses.newest:.3f} s. If both are "
            f"arriving, their clocks differ: {CLOCK_FIX}"
        )


def _require_frame(locator: Locator, cloud: RawCloud) -> None:
    """Joins the first LiDAR to the body by the given mount, if no transform does."""
    if not cloud.frame:
        raise InputError("the cloud's header names no frame")
    if locator.knows(cloud.frame):
        return
    tree, given = locator.tree, locator.given.mount
    if not given or cloud.lidar or cloud.frame in WORLD_FRAMES:
        raise InputError(
            f"no transform on /tf or /tf_static joins '{cloud.frame}' to '{locator.body_frame}' or "
            f"'{locator.odometry_frame}': publish it, or give the LiDAR's mount (frames.mount)"
        )
    root = tree.ancestry(cloud.frame)[-1]  # a driver may publish frames of its own above the cloud's
    pose = mount_matrix(given) @ tree.lookup(cloud.frame, root)
    tree.add(locator.body_frame, root, None, *position_and_quaternion(pose))


def _sensor(locator: Locator, cloud: RawCloud, on_board: bool) -> tuple[str, np.ndarray]:
    """The frame in which the cloud's rays start, and their start's pose on the body."""
    named, given = (frame_name(locator.given.sensor), locator.given.mount) if cloud.lidar == 0 else ("", None)
    if not (on_board or named):
        return locator.body_frame, mount_matrix(given) if given else np.eye(4)
    sensor = named or cloud.frame
    mount = locator.tree.lookup(locator.body_frame, sensor, cloud.end)
    if (reach := np.abs(mount[:3, 3]).max()) > MAX_MOUNT_M:
        raise InputError(f"'{sensor}' is {reach:.0f} m from '{locator.body_frame}': a transform must be in metres")
    return sensor, mount
