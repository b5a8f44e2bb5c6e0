"""Exports missions with `uav-seg route`, reads them back by each format's rules, and judges them on the raw points.

python benchmarks/missions.py [SURVEY.laz --take-off X Y] [--height-datum EPSG:5709]

The survey's own classes judge; the command labels a copy without them. The simulator's vehicle then flies the PX4 plan
over the same points, and another in a simulated world, against its true shapes.
"""

import argparse
import os
import runpy
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
from pyproj import CRS, Geod, Transformer
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import LAS_CODES
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.trajectory import State
from uav_seg.config import Config, Limits
from uav_seg.errors import InputError
from uav_seg.io.datums import georeference
from uav_seg.missions.route import route
from uav_seg.planning.polylines import subdivide
from uav_seg.planning.timing import Motion, follow
from uav_seg.sim.judge import Judge
from uav_seg.sim.survey import survey
from uav_seg.sim.vehicle.controller import CONTROL_STEP_S
from uav_seg.sim.vehicle.quadrotor import Vehicle
from uav_seg.sim.world.model import RESTING_HEIGHT_M
from uav_seg.sim.worlds import make_world

HERE = Path(__file__).parent
READERS = runpy.run_path(str(HERE / "mission_readers.py"))
STRETCHES = {
    "train/nl_line_a.laz": (228910, 578497),
    "train/nl_line_b.laz": (229930, 570180),
    "test/nl_line_c.laz": (230069, 562708),
}
# Kadaster's RDNAPTRANS2008 test sheet: RD x and y, NAP height; ETRS89 longitude, latitude and ellipsoidal height.
CONTROL_POINTS = {
    "Texel": (117380.12, 575040.34, 1.0, 4.824761912, 53.160753042, 42.8614),
    "Noord-Groningen": (247380.56, 604580.78, 2.0, 6.776726674, 53.419482050, 42.3586),
    "Amersfoort": (155000.0, 463000.0, 0.0, 5.387203657, 52.155172897, 43.2551),
    "Zuid-Limburg": (182260.45, 311480.67, 200.0, 5.773795548, 50.792584916, 245.9478),
}
GROUND, LINE = 2, (13, 14, 15, 16)
# What the defaults promise, written out so that a change of default cannot move the goal.
KEPT_M, GNSS_ERROR_M = 13.0, 3.0
FIELD_OF_VIEW_DEG, LEVEL_RETURN_M = 40.0, 50.0
SITE_CRS, SITE_ORIGIN = "EPSG:32631", np.array([700_000.0, 5_800_000.0, 0.0])  # its y axis is 2.3° off true north


def read_back(folder, number=1):
    name = Path(folder, f"mission-{number}")
    return {
        "PX4": READERS["read_plan"](f"{name}-px4.plan"),
        "ArduPilot": READERS["read_plan"](f"{name}-ardupilot.plan"),
        "DJI waylines": READERS["read_kmz"](f"{name}-dji.kmz"),
        "DJI template": READERS["read_kmz"](f"{name}-dji.kmz", "template.kml"),
    }


def in_survey(flown, crs, pad):
    """The corners from the top of the first climb on, and each photograph's place and direction."""
    source = {"home": "EPSG:4326", "egm96": "EPSG:4326+5773", "ellipsoid": "EPSG:4979"}[flown.datum]
    back = Transformer.from_crs(source, crs, always_xy=True, allow_ballpark=False).transform
    stops = np.array([(*flown.stops[0][:2], flown.climb), *flown.stops])
    corners = np.column_stack(back(*stops.T))
    if flown.datum == "home":
        corners[:, 2] = stops[:, 2] + pad[2]
    corners[0, :2] = pad[:2]
    index, heading, pitch = np.array(flown.photos).T
    index = index.astype(int) + 1
    ahead = Geod(ellps="WGS84").fwd(*stops[index, :2].T, heading, np.full(len(index), 10.0))[:2]
    level = (np.column_stack(back(*ahead, stops[index, 2]))[:, :2] - corners[index, :2]) / 10
    pitch = np.radians(pitch)[:, None]
    return corners, corners[index], np.hstack([level * np.cos(pitch), np.sin(pitch)])


class Truth:
    """A survey's raw points, with the surveyor's classes."""

    def __init__(self, path, take_off):
        las = laspy.read(path)
        xyz, codes = np.column_stack([las.x, las.y, las.z]), np.asarray(las.classification)
        self.crs, self.line = las.header.parse_crs(), xyz[np.isin(codes, LINE)]
        self.anything, self.of_line = (cKDTree(points, balanced_tree=False) for points in (xyz, self.line))
        self.plan = cKDTree(xyz[::8, :2], balanced_tree=False)
        ground = xyz[(codes == GROUND) & (np.abs(xyz[:, :2] - take_off).max(axis=1) < 1)]
        self.pad = np.array([*take_off, np.median(ground[:, 2])])

    def nearest(self, points):
        return float(self.anything.query(points, distance_upper_bound=KEPT_M + 4)[0].min())

    def judge(self, flown, crs=None):
        corners, cameras, looks = in_survey(flown, crs or self.crs, self.pad)
        legs = subdivide(corners, 0.25)
        top = corners[0, 2] if flown.return_height is None else self.pad[2] + flown.return_height
        returns = [np.array([place, [*place[:2], top], [*self.pad[:2], top]]) for place in legs[::60]]
        returns = np.vstack([subdivide(way, 1.0) for way in returns])
        # DJI returns at its present height from within 50 m of home.
        near_home = legs[np.linalg.norm(legs[:, :2] - self.pad[:2], axis=1) < LEVEL_RETURN_M][::8]
        level = np.vstack([subdivide(np.array([at, [*self.pad[:2], at[2]]]), 1.0) for at in near_home])
        sights = self.line[None] - cameras[:, None]
        cosines = np.einsum("pnk,pk->pn", sights, looks) / np.linalg.norm(sights, axis=2)
        in_view = (cosines > np.cos(np.radians(FIELD_OF_VIEW_DEG / 2))) & (np.linalg.norm(sights, axis=2) < 60)
        return {
            "legs_m": self.nearest(legs),
            "returns_m": self.nearest(returns),
            "level_returns_m": float(self.of_line.query(level)[0].min()),
            "climb_m": float(self.of_line.query(subdivide(np.array([self.pad, corners[0]]), 0.25))[0].min()),
            "off_survey_m": float(self.plan.query(np.vstack([legs, returns])[:, :2])[0].max()),
            "off_pad_m": float(np.linalg.norm(corners[[1, -1], :2] - self.pad[:2], axis=1).max()),
            "photos": len(cameras),
            "photos_of_line": int((in_view.sum(axis=1) >= 20).sum()),
        }


def fly(corners, pad, speed, seed):
    """The vehicle's true positions, in gusts, with its fix 3 m off. It ends 5 m over the ground, about to land."""
    rng, limits = np.random.default_rng(seed), Limits(speed_m_s=speed)
    error = rng.normal(size=3)
    start = pad + np.array([0, 0, RESTING_HEIGHT_M])
    goals = np.vstack([corners + GNSS_ERROR_M * error / np.linalg.norm(error), pad + np.array([0, 0, 5])])
    goals[0, :2] = start[:2]  # it climbs from where it really stands
    vehicle, now, path = Vehicle(start, 0.0, True, seed), 0.0, [start]
    for goal in goals:
        here = vehicle.setpoint
        leg = subdivide(np.array([here.position, goal]), 0.5)
        rest = Motion.from_state(State(here.position, np.zeros(3), np.zeros(3), here.yaw), now, limits)
        vehicle.trajectory = follow(rest, leg, np.ones(len(leg)), limits).trajectory()
        for _ in range(int(vehicle.trajectory.duration_s / CONTROL_STEP_S) + 2):
            vehicle.advance(now := now + CONTROL_STEP_S)
            path.append(vehicle.truth.position)
    return np.array(path)


def simulated_site(folder, seed):
    """A world, and its survey from the air as a LAS file with true classes."""
    world = make_world(HERE / "scenarios/inspection.yaml", seed)
    xyz, labels, _ = survey(world, 8.0, seed)
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.offsets, header.scales = SITE_ORIGIN, [0.001] * 3
    header.add_crs(CRS(SITE_CRS))
    las = laspy.LasData(header)
    las.x, las.y, las.z = (xyz + SITE_ORIGIN).T
    las.classification = LAS_CODES[labels]
    las.write(path := Path(folder, "site.las"))
    return world, path


def fly_in(world, flown, seed):
    """The judge of a flight of this mission among the world's true shapes."""
    pad = world.start - (0, 0, RESTING_HEIGHT_M)
    corners = in_survey(flown, SITE_CRS, pad + SITE_ORIGIN)[0] - SITE_ORIGIN
    path = fly(corners, pad, flown.speed, seed)[::5]
    judge = Judge(replace(world, starts_on_ground=True), Config().drone.radius_m)
    judge.watch(np.zeros(len(path)), path)
    return judge, float(cKDTree(path).query(corners)[0].max())


def real(path, take_off, height_datum, folder):
    las = laspy.read(path)
    las.classification[:] = 0
    las.write(bare := Path(folder, "bare.las"))
    began = time.process_time()
    result = route(bare, take_off, folder, height_datum=height_datum)
    seconds, truth = time.process_time() - began, Truth(path, take_off)
    crs = height_datum and f"{truth.crs.to_2d().to_string()}+{height_datum.removeprefix('EPSG:')}"
    print(f"{path.name}: {len(result.lines.towers)} towers, {len(result.missed)} missed, {seconds:.1f} s of CPU")
    for number, mission in enumerate(result.missions, 1):
        print(f" mission {number}: {mission.length_m:.0f} m, returns at {mission.return_height_m} m")
        for name, flown in (read := read_back(folder, number)).items():
            print(f"  {name:<13}", *(f"{key} {value:.4g} " for key, value in truth.judge(flown, crs).items()))
        corners = in_survey(read["PX4"], crs or truth.crs, truth.pad)[0]
        flight = fly(corners, truth.pad, read["PX4"].speed, number)
        aloft = flight[np.linalg.norm(flight[:, :2] - truth.pad[:2], axis=1) > 2 * GNSS_ERROR_M]
        print(f"  flown with the fix {GNSS_ERROR_M:g} m off: {truth.nearest(aloft[::5]):.2f} m from the nearest point")


def control_points():
    for name, (*own, longitude, latitude, height) in CONTROL_POINTS.items():
        xyz = np.array([own])
        flat = georeference(Frame(crs=CRS("EPSG:28992")), xyz)
        error = Geod(ellps="WGS84").inv(*flat.locate(xyz)[0, :2], longitude, latitude)[2]
        try:
            up = f"{georeference(Frame(crs=CRS('EPSG:7415')), xyz, True).locate(xyz)[0, 2] - height:+.3f} m in height"
        except InputError:
            up = "its height needs the geoid grids"
        print(f"{name}: {error:.3f} m off in plan, of {flat.accuracy_m:g} m stated; {up}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey", nargs="?", type=Path)
    parser.add_argument("--take-off", nargs=2, type=float)
    parser.add_argument("--height-datum", help="needs its geoid grid, and EGM96's")
    parser.add_argument("--seeds", type=int, default=1, help="simulated worlds")
    arguments = parser.parse_args()
    path = arguments.survey or Path(os.environ["UAV_SEG_DATA"], "test/nl_line_c.laz")
    take_off = arguments.take_off or STRETCHES[f"{path.parent.name}/{path.name}"]
    control_points()
    with tempfile.TemporaryDirectory() as folder:
        real(path, take_off, arguments.height_datum, folder)
        for seed in range(arguments.seeds):
            world, site = simulated_site(folder, seed)
            result = route(site, (world.start + SITE_ORIGIN)[:2], folder, trust_labels=True)
            judge, _ = fly_in(world, read_back(folder)["PX4"], seed)
            print(
                f"simulated world {seed}: {result.missions[0].photos} photos, {len(result.missed)} missed, "
                f"{judge.path_length_m:.0f} m flown, collided {judge.collided}, "
                f"{judge.least_wire_distance_m:.2f} m from a wire"
            )


if __name__ == "__main__":
    main()
