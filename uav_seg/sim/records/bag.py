"""A simulated flight as the bag that a real drone's drivers would have left."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.bags.serial import build
from uav_seg.bags.writer import write_bag
from uav_seg.errors import InputError
from uav_seg.sim.drivers import LAYOUTS, WORLD_FRAME_LAYOUT, driver_points, has_times, untimed_points
from uav_seg.sim.flight import Flight, Step

EPOCH_S = 1_700_000_000.0  # ROS takes a time of zero for "not set"
WORLD, BODY, LIDAR = "odom", "base_link", "lidar"


@contextmanager
def recording(
    path: str | Path, flight: Flight, layout: str | None = None, turn: Rotation | None = None
) -> Iterator[Callable[[Step], None]]:
    """Yields what to call with each step. The bag has /points, /odometry, /tf_static and /goal_pose.

    `layout` is by default that of the flight's own LiDAR. `turn` gives the clouds' axes in the LiDAR's, as when it is
    mounted upside down; the returns stay the same ones.
    """
    layout = layout or flight.drone.lidar.sensor.name
    if layout not in LAYOUTS:
        raise InputError(f"unknown layout {layout!r}: choose from {', '.join(LAYOUTS)}")
    axes, mount, first = (
        np.eye(3) if turn is None else turn.as_matrix(),
        flight.drone.mount,
        flight.drone.vehicle.odometry,
    )
    with write_bag(path) as write:

        def add(step: Step) -> None:
            frame, scan = step.frame, step.scan
            for pose in [first] * (frame.stamp == first.stamp) + frame.odometry:
                head = build.header(EPOCH_S + pose.stamp, WORLD)
                message = build.odometry(head, BODY, pose.position, pose.quaternion, pose.velocity)
                write("/odometry", message, EPOCH_S + pose.stamp)
            if has_times(layout):
                sweep = replace(frame.sweep, xyz=frame.sweep.xyz @ axes)
                points, stamp = driver_points(sweep, layout, EPOCH_S + frame.stamp)
            else:  # these sources give a scan of one instant
                xyz = scan.xyz if layout == WORLD_FRAME_LAYOUT else (scan.xyz - scan.origin) @ scan.rotation @ axes
                points, stamp = untimed_points(xyz, layout), EPOCH_S + scan.stamp
            head = build.header(stamp, WORLD if layout == WORLD_FRAME_LAYOUT else LIDAR)
            write("/points", build.cloud(points, head), EPOCH_S + step.time + 1e-3)

        began, xyzw = EPOCH_S + first.stamp, Rotation.from_matrix(mount[:3, :3] @ axes).as_quat()
        write("/tf_static", build.tf(build.header(began, BODY), LIDAR, mount[:3, 3], xyzw), began)
        write("/goal_pose", build.pose(flight.world.goal, build.header(began, WORLD)), began)
        yield add
