"""A short bag of the wall, as a SLAM system would record it: poses on /tf under its own names, and no mounting."""

import numpy as np
from rigs.wall_bench import GOAL, LAYOUT, RAYS, START, ranges

from uav_seg.bags.serial import build
from uav_seg.bags.writer import write_bag
from uav_seg.sensing.building import LEVEL

CLOUDS = 25


def write_wall_bag(path):
    points = np.zeros(len(RAYS), LAYOUT)
    with write_bag(path) as write:
        for number in range(CLOUDS):
            time, place = 1000.0 + number / 10, START + np.array([0.0, number / 100, 0.0])
            points["x"], points["y"], points["z"] = (RAYS * ranges(place, RAYS)[:, None]).T
            write("/livox/lidar", build.cloud(points, build.header(time, "livox_frame")), time)
            write("/tf", build.tf(build.header(time, "camera_init"), "body", place, LEVEL), time + 0.05)
            if number == 3:
                write("/goal_pose", build.pose(GOAL, build.header(time, "camera_init")), time + 0.06)
