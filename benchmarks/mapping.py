"""Mapping speed and wire persistence beside OctoMap, and the distance field beside `edt` and SciPy.

    python benchmarks/mapping.py [DATA_FOLDER]

Needs `octomap-python` and `edt`, and a quiet machine. Both sides may use two cores, though OctoMap takes only one.
Scans are simulated: 65,536 returns within 60 m. Times are in milliseconds on the clock, but for those marked CPU.
"""

import os
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import edt
import numpy as np
import octomap
from map_accuracy import scans
from scipy import ndimage

from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.io.clouds import read_cloud
from uav_seg.mapping.live.field import FieldUpdate
from uav_seg.mapping.live_map import OCCUPIED, LiveMap
from uav_seg.mapping.survey_map import SurveyMap
from uav_seg.sim.worlds import make_world

VOXEL_M, RANGE_M, RETURNS, SEED = 0.5, 60.0, 65_536, 1000
SCANS, PEER_SCANS, WIRE_SCANS = 40, 4, 20


def timed(function, *arguments, **options):
    """Milliseconds on the clock, and of CPU."""
    began = time.perf_counter(), time.process_time()
    function(*arguments, **options)
    return 1e3 * np.subtract((time.perf_counter(), time.process_time()), began)


def typical(function, *arguments, **options):
    return np.median([timed(function, *arguments, **options) for _ in range(5)], axis=0)


def within_range(scan):
    return replace(scan, xyz=scan.xyz[np.linalg.norm(scan.xyz - scan.origin, axis=1) < RANGE_M])


def topped_up(scan):
    """Even in a forest some pulses meet the sky, so returns are repeated, 5 cm off."""
    rng, missing = np.random.default_rng(SEED), RETURNS - len(scan.xyz)
    return replace(scan, xyz=np.vstack([scan.xyz, rng.choice(scan.xyz, missing) + rng.normal(0, 0.05, (missing, 3))]))


def mapped(sweeps, **settings):
    """The time to make the map, in which it claims its memory, is not counted: a drone spends it on the ground."""
    map = LiveMap(Config(map=MapSettings(**settings)), SENSORS["os1"])
    return map, np.array([timed(map.add_scan, scan) for scan in sweeps])


def row(*cells):
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True)


def scan_updates(flights):
    row("World", "Cell", "OctoMap", "Ours", "Mean", "p99", "CPU", "Ratio", "With no field", "Ratio")
    for name, sweeps in flights.items():
        for voxel in (0.25, VOXEL_M):
            clock, cpu = mapped(sweeps, voxel_m=voxel)[1].T
            with patch.multiple(FieldUpdate, run=lambda _: None, run_shared=lambda _: None, replace=lambda *_: None):
                bare = np.median(mapped(sweeps, voxel_m=voxel)[1][:, 0])
            tree = octomap.OcTree(voxel)
            peer = [timed(tree.insertPointCloud, scan.xyz, scan.origin)[0] for scan in sweeps[:PEER_SCANS]]
            theirs, ours = np.median(peer[1:]), np.median(clock)  # its first scan is its slowest
            spread = clock.mean(), np.percentile(clock, 99), np.median(cpu)
            row(name, f"{voxel} m", theirs, ours, *spread, theirs / ours, bare, theirs / bare)


def wires_kept(world, sweeps):
    tree = octomap.OcTree(VOXEL_M)
    for scan in sweeps:
        tree.insertPointCloud(scan.xyz, scan.origin)
    xyz = np.vstack([scan.xyz for scan in sweeps])
    cells = np.unique(np.floor(xyz[world.distances(xyz)[1] < 0.15] / VOXEL_M), axis=0)
    centres, map = (cells + 0.5) * VOXEL_M, mapped(sweeps)[0]
    ours = map.state[tuple(((centres - map.field.origin) / VOXEL_M).astype(int).T)] == OCCUPIED
    print(f"\nOf {len(cells)} wire cells hit, kept: {ours.sum()}, OctoMap {(tree.getLabels(centres) == 1).sum()}")


def distance_fields(flights):
    """A whole window of 200 x 200 x 104 cells from the map's own boxes; the peers get 100 of its layers.

    They give the distance to every cell's centre. Ours is to the boxes, and stops three cells past each one's margin.
    """
    print()
    row("Field", "Boxes", "Largest margin", "edt", "SciPy", "Ours", "CPU", "Ratio to edt", "Listing all boxes")
    for name, sweeps in flights.items():
        map = mapped(sweeps, window_m=(100, 100, 50))[0]
        empty, box = np.ascontiguousarray(map.state[:, :, :100] != OCCUPIED), sweeps[-1].origin + np.c_[[-99, 99]]
        boxes, (ours, cpu) = map.obstacles_near(*box), typical(map.rebuild_field)
        theirs, scipy = typical(edt.edt, empty, parallel=2)[0], timed(ndimage.distance_transform_edt, empty)[0]
        listing = typical(map.obstacles_near, *box)[0]
        row(name, f"{len(boxes)}", f"{boxes.margin.max():g} m", theirs, scipy, ours, cpu, theirs / ours, listing)


def survey_builds(data):
    for name in ("nl_line_c", "fr_town"):
        cloud = read_cloud(data / "test" / f"{name}.laz")
        labels = np.full(256, Label.OTHER, np.uint8)
        labels[LAS_CODES], labels[3:5] = list(Label), Label.VEGETATION
        built = min(timed(SurveyMap, cloud.xyz, labels[cloud.classification], Config())[0] for _ in range(2))
        print(f"{name}: {len(cloud.xyz)} real points mapped in {built:.0f} ms")


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    worlds = {name: make_world(name, SEED) for name in ("corridor", "forest")}
    real = {name: list(map(within_range, islice(scans(world, "os1", SEED), SCANS))) for name, world in worlds.items()}
    flights = {name: list(map(topped_up, sweeps)) for name, sweeps in real.items()}
    mapped(flights["corridor"])  # loads the kernels
    scan_updates(flights)
    distance_fields(flights)
    wires_kept(worlds["corridor"], real["corridor"][:WIRE_SCANS])
    if len(sys.argv) > 1:
        survey_builds(Path(sys.argv[1]))
