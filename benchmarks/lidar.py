"""The simulated LiDARs: `python benchmarks/lidar.py` for speed; add `wires [PRESET...]` for how far they see one."""

import sys
import time

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.sensors import SENSORS
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.world.model import World
from uav_seg.sim.world.shapes import polylines
from uav_seg.sim.world.terrain import Terrain
from uav_seg.sim.worlds import SITES, make_world

SPEED_M_S = 6.0
PIECE_M, SWEEPS, RELIABLE = 5.0, 5, 0.9
TRIALS = 100
ABYSS = Terrain(np.zeros(2), 4.0, np.full((2, 2), -1000.0))


def poses(positions, angles):
    result = np.tile(np.eye(4), (len(positions), 1, 1))
    result[:, :3, :3], result[:, :3, 3] = Rotation.from_euler("ZYX", angles).as_matrix(), positions
    return result


def speed():
    Lidar("os1", 0).sweep(make_world("city", 0), 0.0, np.eye(4)[None])
    print("CPU ms", "world", *SENSORS, sep="\t")
    for name in SITES:
        began = time.process_time()
        worlds = [make_world(name, seed) for seed in range(10)]
        row = [(time.process_time() - began) / len(worlds)]
        flown = []
        for world in worlds:
            way = (world.goal - world.start) / np.linalg.norm(world.goal - world.start)
            for place in np.linspace(world.start, world.goal, 4):
                path = [place, place + way * SPEED_M_S * Lidar.period_s]
                flown.append((world, poses(path, [np.arctan2(way[1], way[0]), 0.1, 0.0])))
        for preset in SENSORS:
            lidar, began = Lidar(preset, 0), time.process_time()
            for world, path in flown:
                lidar.sweep(world, 0.0, path)
            row.append((time.process_time() - began) / len(flown))
        print(name, *(f"{1000 * seconds:.1f}" for seconds in row), sep="\t")


def piece_is_hit(rng, lidar, diameter_m, range_m):
    """Flies at a wire for half a second, ending `range_m` from it. Does the piece that lies ahead return a point?"""
    sensor = lidar.sensor
    elevation = np.radians(rng.uniform(max(sensor.min_elevation_deg + 2, -10), 10))
    ahead = range_m * np.array([np.cos(elevation), 0.0, np.sin(elevation)])
    along = Rotation.from_euler("ZX", [rng.uniform(-0.8, 0.8), rng.uniform(-0.1, 0.1)]).apply([0, 1, 0])
    wire = polylines(ahead + np.outer([-PIECE_M / 2, PIECE_M / 2], along), diameter_m / 2, Fine.CONDUCTOR)
    world = World("wire", 0, ABYSS, wire, np.zeros(3), np.zeros(3), np.zeros((2, 3)))
    times = lidar.period_s * np.arange(-SWEEPS, 1)
    wobble = np.radians(0.3) * rng.standard_normal((len(times), 3))
    if sensor.azimuth_span_deg < 360:  # a rosette is sparser away from its middle
        wobble[:, 0] += np.radians(sensor.azimuth_span_deg * rng.uniform(-0.5, 0.5))
    path, clock = poses(np.outer(times, [SPEED_M_S, 0, 0]), wobble), rng.uniform(1, 100)
    return any(
        (lidar.sweep(world, clock + times[n], path[n : n + 2]).labels == Label.WIRE).any() for n in range(SWEEPS)
    )


def wires(presets):
    ranges = (8, 10, 12, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 60)
    print("% hit at m", *ranges, sep="\t")
    for preset in presets:
        for diameter in (0.01, 0.02, 0.03):
            rng, lidar, shares = np.random.default_rng(0), Lidar(preset, 0), []
            for range_m in ranges:
                shares.append(np.mean([piece_is_hit(rng, lidar, diameter, range_m) for _ in range(TRIALS)]))
                if shares[-1] < RELIABLE - 0.2:
                    break
            print(
                f"{preset} {100 * diameter:.0f} cm", *(f"{100 * share:.0f}" for share in shares), sep="\t", flush=True
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["wires"]:
        wires(sys.argv[2:] or SENSORS)
    else:
        speed()
