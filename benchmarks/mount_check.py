"""How soon a wrong mounting is found, and whether a right one is ever accused, in simulated worlds.

python benchmarks/mount_check.py [--seed 100] [--worlds 6]

A drone climbs 6 m, and then wanders 36 m toward the goal, leaning and turning. Its poses are off by 5 cm and 0.3°.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.sensing.mounting import MountWatch
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.world.model import World
from uav_seg.sim.worlds import make_world

STEP_M, CLIMB_STEPS, STEPS = 3.2, 2, 13
ERRORS = {  # roll, pitch and yaw
    "none": (0, 0, 0),
    "2° each way": (2, 2, 2),
    "backward": (0, 0, 180),
    "sideways": (0, 0, 90),
    "upside down": (180, 0, 0),
    "pitched by 30°": (0, 30, 0),
}


def wander(
    world: World, sensor: str, seed: int, roll: float = 0.0
) -> Iterator[tuple[np.ndarray, np.ndarray, Rotation]]:
    """Each sweep's returns, with the position and the attitude that the odometry gives."""
    rng, lidar, pose = np.random.default_rng(seed), Lidar(sensor, seed), np.eye(4)
    position, (x, y, _) = world.start + np.array([0, 0, 0.3]), world.goal - world.start
    heading = np.arctan2(y, x)
    for step in range(STEPS + 1):
        attitude = Rotation.from_euler("xyz", [*rng.normal((roll, 0), 0.07), heading])
        pose[:3, :3], pose[:3, 3] = attitude.as_matrix(), position
        xyz = lidar.sweep(world, float(step), np.array([pose, pose])).xyz
        doubt = Rotation.from_rotvec(rng.normal(0, 0.3, 3), degrees=True)
        yield xyz[np.isfinite(xyz[:, 0])], position + rng.normal(0, 0.05, 3), attitude * doubt
        heading += rng.normal(0, 0.2) * (step % 3 == 0)
        position = position + STEP_M * np.array(
            [0, 0, 1] if step < CLIMB_STEPS else [np.cos(heading), np.sin(heading), 0]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--worlds", type=int, default=6)
    options = parser.parse_args()
    found_after_m = defaultdict(list)
    for seed in range(options.seed, options.seed + options.worlds):
        world = make_world(("corridor", "city", "forest")[seed % 3], seed)
        for sensor in SENSORS:
            sweeps = list(wander(world, sensor, seed))
            for name, angles in ERRORS.items():
                watch, error = MountWatch(), Rotation.from_euler("xyz", angles, degrees=True)
                for step, (xyz, position, attitude) in enumerate(sweeps):
                    rotation = (attitude * error).as_matrix()
                    watch.add(Scan(float(step), xyz @ rotation.T + position, position, rotation))
                    if watch.is_wrong:
                        found_after_m[name].append(step * STEP_M)
                        break
    print(f"| Error | Accused, of {options.worlds * len(SENSORS)} | After, m (median) |\n| --- | --- | --- |")
    for name in ERRORS:
        found = found_after_m[name]
        print(f"| {name} | {len(found)} | {f'{np.median(found):.0f}' if found else ''} |")


if __name__ == "__main__":
    main()
