"""How often scans that are placed upside down are found, and whether upright ones are ever accused. Simulated.

python benchmarks/upright_check.py [--seed 300] [--worlds 12]

The flights are those of mount_check.py, with the LiDAR upright and then hanging upside down. Each is judged in the true
frame and in one with z down. The rooms are empty boxes, each seen once from a LiDAR that leans by up to 20°.
"""

import argparse
from collections import Counter
from itertools import product

import numpy as np
from mount_check import wander
from scipy.spatial.transform import Rotation

from uav_seg.cloud.sensors import SENSORS, SensorModel
from uav_seg.sensing.upright import UprightWatch
from uav_seg.sim.worlds import make_world

KINDS, ROOMS, RAYS = ("corridor", "city", "forest"), 200, 4000
TURNS = {"up": np.eye(3), "down": np.diag([1.0, -1.0, -1.0])}


def room_scan(sensor: SensorModel, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns from the LiDAR's place, and its attitude."""
    size = rng.uniform((8, 8, 3), (80, 80, 20))
    place, attitude = rng.uniform(1, size - 1), Rotation.from_euler("yz", rng.uniform(0, (20, 360)), True)
    around = np.radians(rng.uniform(-0.5, 0.5, RAYS) * sensor.azimuth_span_deg)
    up = np.radians(rng.uniform(sensor.min_elevation_deg, sensor.max_elevation_deg, RAYS))
    rays = attitude.apply(np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]))
    ranges = np.maximum(-place / rays, (size - place) / rays).min(axis=1)
    return (rays * ranges[:, None])[ranges < sensor.max_range_m], attitude.as_matrix()


def is_ever_accused(scans: list[tuple[np.ndarray, np.ndarray]], turn: np.ndarray) -> bool:
    watch = UprightWatch()
    for stamp, (xyz, rotation) in enumerate(scans):
        watch.add(stamp, xyz @ turn, np.zeros(3), turn @ rotation)
        if watch.fault("odom"):
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=300)
    parser.add_argument("--worlds", type=int, default=12)
    options = parser.parse_args()
    rng, accused, tried = np.random.default_rng(options.seed), Counter(), Counter()

    def judge(kind: str, scans: list[tuple[np.ndarray, np.ndarray]]) -> None:
        tried[kind] += 1
        accused.update((kind, name) for name, turn in TURNS.items() if is_ever_accused(scans, turn))

    for seed in range(options.seed, options.seed + options.worlds):
        world = make_world(kind := KINDS[seed % 3], seed)
        for sensor, (name, roll) in product(SENSORS, {"upright": 0.0, "hanging": np.pi}.items()):
            scans = [(turn.apply(xyz), turn.as_matrix()) for xyz, _, turn in wander(world, sensor, seed, roll)]
            judge(f"{kind}, {name}", scans)
    for sensor in list(SENSORS.values()) * ROOMS:
        judge("room", [room_scan(sensor, rng)])
    print("| Place | Of | Accused with z up | Found with z down |\n| --- | --- | --- | --- |")
    for kind, count in tried.items():
        print(f"| {kind} | {count} | {accused[kind, 'up']} | {accused[kind, 'down']} |")


if __name__ == "__main__":
    main()
