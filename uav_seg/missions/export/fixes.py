"""A mission in the terms that autopilots use: degrees, true north and a stated height datum."""

import math
from dataclasses import dataclass

import numpy as np

from uav_seg.io.datums import Georeference
from uav_seg.missions.mission import Mission


@dataclass(frozen=True)
class Fix:
    longitude: float  # WGS 84
    latitude: float
    height_m: float  # over the EGM96 geoid in an absolute mission, and else over the take-off point
    ellipsoid_height_m: float  # in an absolute mission; else the same as `height_m`
    heading_deg: float  # clockwise from true north, -180 to 180
    pitch_deg: float
    target: str


@dataclass(frozen=True)
class GlobalMission:
    home: Fix
    fixes: list[Fix]  # one for each waypoint
    absolute: bool
    mission: Mission


def on_the_globe(mission: Mission, reference: Georeference) -> GlobalMission:
    xyz, waypoints = mission.path[:-1], (mission.waypoints[0], *mission.waypoints)
    longitude, latitude, ellipsoid = reference.locate(xyz).T
    if reference.absolute:
        height = reference.sea_level_heights(xyz)
    else:
        height = ellipsoid = xyz[:, 2] - mission.take_off[2]
    heading = reference.headings(xyz, np.array([waypoint.yaw for waypoint in waypoints]))
    home, *fixes = (
        Fix(
            longitude=round(float(longitude[row]), 7),  # as MAVLink carries it: about a centimetre
            latitude=round(float(latitude[row]), 7),
            height_m=round(float(height[row]), 2),
            ellipsoid_height_m=round(float(ellipsoid[row]), 2),
            heading_deg=round(float(heading[row]), 1),
            pitch_deg=round(math.degrees(waypoint.pitch), 1),
            target=waypoint.target,
        )
        for row, waypoint in enumerate(waypoints)
    )
    return GlobalMission(home, fixes, reference.absolute, mission)
