"""The live map against the simulator's true shapes, with no labels: python benchmarks/map_accuracy.py [FIRST_SEED N]

Each run is a straight 6 s pass at 6 m/s, nose down and rocking, with 5 cm of pose noise. Corridor passes come within
12 m of a wire.
"""

import sys
import time
from collections import Counter

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.poses import PoseBuffer
from uav_seg.cloud.scan import assemble_scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config
from uav_seg.mapping.live_map import FREE, UNKNOWN, LiveMap
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.worlds import make_world

SCANS, SPEED_M_S, POSE_NOISE_M = 60, 6.0, 0.05
NEAR_M = 12.0  # about what a drone commits to at full speed
COLUMNS = (
    *(
        "World",
        "Sensor",
        "Free cells",
        "With a solid",
        "With a wire",
        "Within 3 m of a wire",
        "No margin: wire in view",
    ),
    *("No margin: wire out of view", "Barred by a false wire", "Faults", "ms a scan, p50 / p99"),
)


def safe_pass(world, rng):
    """A start and a velocity that keep the margins."""
    for _ in range(100_000):
        start, heading = rng.uniform(*world.bounds), rng.uniform(0, 2 * np.pi)
        velocity = SPEED_M_S * np.array([np.cos(heading), np.sin(heading), 0])
        anything, wire = world.distances(start + np.outer(np.linspace(0, SCANS / 10, 40), velocity))
        if 1.2 < anything.min() < 8 and wire.min() > 5 and (world.name != "corridor" or wire.min() < 12):
            return start, velocity
    raise RuntimeError("no safe pass")


def scans(world, sensor, seed):
    rng, lidar, poses = np.random.default_rng(seed), Lidar(sensor, seed), PoseBuffer()
    start, velocity = safe_pass(world, rng)
    for number in range(SCANS):
        times = (number + np.linspace(0, 1, 5)) / 10
        heading = np.full(5, np.arctan2(velocity[1], velocity[0]))
        turns = Rotation.from_euler("ZYX", np.c_[heading, 0.1 + 0.04 * np.sin(2 * times), 0.05 * np.sin(3 * times)])
        true = np.tile(np.eye(4), (5, 1, 1))
        true[:, :3, :3], true[:, :3, 3] = turns.as_matrix(), start + np.outer(times, velocity)
        poses.clear()
        error = rng.normal(0, POSE_NOISE_M, 3)
        for stamp, position, quaternion in zip(times, true[:, :3, 3], turns.as_quat(), strict=True):
            poses.add(stamp, position + error, quaternion)
        sweep = lidar.sweep(world, times[0], true)
        yield assemble_scan(sweep.xyz, sweep.time, times[0], poses, np.eye(4), 0.4)


def score(map, world, position, rng):
    """Counts for the free cells near the drone, and for the cells that have the wire's margin."""
    shapes, field = world.shapes, map.field
    first = ((position - NEAR_M - field.origin) / field.voxel).astype(int)
    box = tuple(slice(low, low + int(2 * NEAR_M / field.voxel)) for low in first)
    free = field.origin + (np.argwhere(map.state[box] == FREE) + first + 0.5) * field.voxel
    free = free[np.linalg.norm(free - position, axis=1) < NEAR_M]
    free = free[rng.random(len(free)) < 0.25]
    solid = ShapeIndex(shapes[np.isin(shapes.label, (Label.BUILDING, Label.TOWER))]).distances(free)
    solid = np.minimum(solid, free[:, 2] - world.terrain.height(free[:, :2]))
    to_wire = world.distances(free)[1]
    obstacles = map.obstacles_near(position - 2 * NEAR_M, position + 2 * NEAR_M)
    thin = (obstacles.low + obstacles.high)[obstacles.label == Label.WIRE] / 2
    barred = cKDTree(thin).query(free, distance_upper_bound=5.0)[0] < 5
    to_tower = ShapeIndex(shapes[shapes.label == Label.TOWER]).distances(free)
    unguarded = free[(to_wire < 3) & ~barred]
    wires = shapes[shapes.label == Label.WIRE]
    samples = np.linspace(wires.a, wires.b, 30).reshape(-1, 3)
    nearest = samples[cKDTree(samples).query(unguarded)[1]] if len(unguarded) else unguarded
    in_view = map.state[tuple(((nearest - field.origin) / field.voxel).astype(int).T)] != UNKNOWN
    needless = (to_wire > 7) & (to_tower > 7)
    return Counter(
        free=len(free),
        solid=int((solid < field.voxel / 4).sum()),
        wire=int((to_wire < field.voxel / 2).sum()),
        near_wire=int((to_wire < 3).sum()),
        missed=int(in_view.sum()),
        unseen=int((~in_view).sum()),
        open=int(needless.sum()),
        barred=int((needless & barred).sum()),
    )


def run(scenario, sensor, seed):
    world, rng = make_world(scenario, seed), np.random.default_rng(seed)
    map, counts, times = LiveMap(Config(), SENSORS[sensor]), Counter(), []
    for number, scan in enumerate(scans(world, sensor, seed)):
        began = time.process_time()
        map.add_scan(scan)
        times.append(1e3 * (time.process_time() - began))
        counts["faults"] += map.fault is not None
        if number % 10 == 9:
            counts += score(map, world, scan.origin, rng)
    return counts, times


def main(first_seed=2000, seeds=5):
    print(f"| {' | '.join(COLUMNS)} |\n|{' --- |' * len(COLUMNS)}")
    for scenario in ("corridor", "city", "forest"):
        for sensor in SENSORS:
            runs = [run(scenario, sensor, seed) for seed in range(first_seed, first_seed + seeds)]
            total = sum((counts for counts, _ in runs), Counter())
            p50, p99 = np.percentile(np.concatenate([times[1:] for _, times in runs]), (50, 99))
            row = [total[count] for count in ("free", "solid", "wire", "near_wire", "missed", "unseen")]
            row += [f"{total['barred'] / total['open']:.2%}", total["faults"], f"{p50:.1f} / {p99:.1f}"]
            print(f"| {scenario} | {sensor} |", *(f"{value} |" for value in row), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
