"""How far off the live map gives a 1 cm wire its margin: python benchmarks/wire_ranges.py [APPROACHES [STRAYS]]

Each approach is level, at 6 to 8 m/s with the nose 10 to 20 degrees down, 15 m over flat ground, with 5 cm of pose
noise and no labels. The wire crosses the track within 30 degrees of square and 1 m of its height. The range is that to
the crossing when the track 4 m short of it is first inside a margin; 0 means not before 3 m. A LiDAR whose view ends
under 20 degrees up is mounted level with the horizon in cruise, or it would not see the track at all.
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.mapping.live_map import LiveMap
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.rays.beams import REFLECTANCE
from uav_seg.sim.world.model import World
from uav_seg.sim.world.shapes import polylines
from uav_seg.sim.world.terrain import Terrain

REFLECTANCES = (0.2, 0.12, 0.05)
HEIGHT_M, POSE_NOISE_M = 15.0, 0.05
FLAT = Terrain(np.full(2, -400.0), 400.0, np.zeros((3, 3)))


def crossing(rng):
    along, angle = np.linspace(-100, 100, 41), rng.uniform(-0.52, 0.52)
    sag = (along - rng.uniform(-50, 50)) ** 2 / 2400
    height = HEIGHT_M + rng.uniform(-1, 1) + sag - sag[20]
    wire = polylines(np.column_stack([along * np.sin(angle), along * np.cos(angle), height]), 0.005, Fine.CONDUCTOR)
    return World("wire", 0, FLAT, wire, np.zeros(3), np.zeros(3), np.zeros((2, 3))), np.array([0, 0, height[20]])


def margin_range(map, sensor, reflectance, seed, strays):
    rng, lidar, model = np.random.default_rng(seed), Lidar(sensor, seed), SENSORS[sensor]
    beam = lidar.pattern.beam  # the kernels hold the reflectances, and a weaker beam is the same to the wire
    dark_range_m = beam.dark_range_m * np.sqrt(reflectance / REFLECTANCE[Fine.CONDUCTOR])
    lidar.pattern = replace(lidar.pattern, beam=beam._replace(dark_range_m=dark_range_m))
    world, target = crossing(rng)
    speed, pitch, phase = rng.uniform(6, 8), np.radians(rng.uniform(10, 20)), rng.uniform(0, 6)
    pitch -= np.radians(15) * (model.max_elevation_deg < 20)
    probe = target - (4, 0, 0)
    map.reset()
    map.mark_free(probe, probe)
    for number, x in enumerate(np.arange(-min(3.5 * model.wire_range_m, 78), -3, speed / 10)):
        time, pose = number / 10, np.eye(4)
        rocking = 0.02 * np.sin(2 * time + phase), 0.03 * np.sin(3 * time + phase)
        turn = Rotation.from_euler("YX", (pitch + rocking[0], rocking[1])).as_matrix()
        pose[:3, :3], pose[:3, 3] = turn, (x, 0, HEIGHT_M)
        sweep = lidar.sweep(world, time + seed, np.stack([pose, pose])).xyz
        rays = lidar.pattern.directions(time + seed) if strays else sweep
        dust = rays[rng.integers(len(rays), size=strays)] * rng.uniform(1, 15, (strays, 1))
        origin = pose[:3, 3] + rng.normal(0, POSE_NOISE_M, 3)
        map.add_scan(Scan(time, np.vstack([sweep[np.isfinite(sweep[:, 0])], dust]) @ turn.T + origin, origin, turn))
        near = map.obstacles_near(probe, probe)
        gaps = np.linalg.norm(np.maximum(np.maximum(near.low - probe, probe - near.high), 0), axis=1)
        if ((gaps < near.margin) & (near.margin >= Config().margins.wire_m)).any():
            return -x
    return 0.0


def main(approaches=20, strays=0):
    print("Metres, as worst tenth / median\n\n| Sensor | `wire_range_m` |", *(f"{r:.0%} |" for r in REFLECTANCES))
    print("|" + " --- |" * (2 + len(REFLECTANCES)))
    for sensor, model in SENSORS.items():
        map, row = LiveMap(Config(map=MapSettings(window_m=(160, 96, 48))), model), []
        for reflectance in REFLECTANCES:
            ranges = [margin_range(map, sensor, reflectance, seed, strays) for seed in range(approaches)]
            row.append("{:.1f} / {:.1f} |".format(*np.percentile(ranges, (10, 50))))
        print(f"| {sensor} | {model.wire_range_m:g} |", *row, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
