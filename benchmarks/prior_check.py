"""How often the first second of scans confirms a simulated aerial survey, placed rightly and wrongly.

python benchmarks/prior_check.py [FIRST_SEED] [WORLDS_OF_EACH_KIND]
"""

import sys
from collections import Counter

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import LAS_CODES
from uav_seg.cloud.cloud import CLASSIFICATION, Cloud
from uav_seg.mapping.prior import CHECKED_SCANS, Prior
from uav_seg.ops.voxels.grid import first_in_cell
from uav_seg.sim.flight import Flight, Setup
from uav_seg.sim.survey import survey

DENSITY = 10.0
ERRORS = {  # metres across, metres up, degrees
    "exact": (0, 0, 0),
    "0.3 m": (0.3, 0, 0),
    "1 m": (1, 0, 0),
    "2 m": (2, 0, 0),
    "10 m": (10, 0, 0),
    "1.5 m up": (0, 1.5, 0),
    "5°": (0, 0, 5),
    "90°": (0, 0, 90),
}


def main(first_seed: int = 200, worlds: int = 5) -> None:
    print("| World |", " | ".join(ERRORS), "|\n|" + " --- |" * (1 + len(ERRORS)))
    for kind in ("corridor", "city", "forest"):
        confirmed: Counter[str] = Counter()
        for seed in range(first_seed, first_seed + worlds):
            flight = Flight(Setup(kind, model="none", conditions="mild"), seed)
            way = np.random.default_rng(seed).uniform(0, 2 * np.pi)
            flight.pipeline.cancel()
            scans = [flight.step().scan for _ in range(CHECKED_SCANS)]
            centre, returns = scans[-1].origin, np.concatenate([scan.xyz for scan in scans])
            returns = returns[first_in_cell(returns, 0.4)]
            points, labels, _ = survey(flight.world, DENSITY, seed, centre + np.array([[-75], [75]]))
            prior = Prior(Cloud(points, {CLASSIFICATION: LAS_CODES[labels]}), np.zeros(4), flight.config)
            for name, (across, up, turn) in ERRORS.items():
                placed = centre + np.array([across * np.cos(way), across * np.sin(way), up])
                doubt = prior.misfit(
                    Rotation.from_euler("z", turn, degrees=True).apply(returns - centre) + placed, placed
                )
                confirmed[name] += doubt is None
                if (doubt is None) != (across + up + turn < 1):
                    print(kind, seed, flight.drone.lidar.sensor.name, name, doubt or "confirmed", file=sys.stderr)
        print(f"| {kind} |", " | ".join(f"{confirmed[name]}/{worlds}" for name in ERRORS), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
