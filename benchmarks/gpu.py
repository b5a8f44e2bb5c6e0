"""Times each network on a GPU, from a host array to host labels, and compares those labels with the CPU's.

    python benchmarks/gpu.py [CLOUD...] [--frame-points 131072] [--scene-points 4700000] [--repeats 20]

The frame and the scene are simulated corridors. Each CLOUD is only compared. Under test/simulated_gpu.py there are no
times, and it counts the operations and the waits for the GPU. The exit status is 1 if too many labels differ.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from uav_seg.io.clouds import read_cloud
from uav_seg.models.catalogue import MODELS
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.sim.survey import DRONE, survey
from uav_seg.sim.worlds import make_world

TARGETS_MS = {"empower": 10, "pham": 10, "fusion": 10_000}  # on an H100
LEAST_SAME = 0.999
FRAME_POINTS = 131_072
SCENE_POINTS_PER_M2 = 94.0  # the median of the fusion paper's scenes


def frame():
    """A little over FRAME_POINTS, at 10 points/m²."""
    world = make_world("corridor", 0)
    middle = (world.start + world.goal)[:2] / 2
    return survey(world, 10, 0, [middle - 65, middle + 65])[0]


def scene(points):
    """About that many points of a corridor, at the paper's density or, if the corridor is too small, above it."""
    world = make_world("corridor", 0)
    middle, whole = world.bounds[:, :2].mean(axis=0), np.ptp(world.bounds[:, :2], axis=0)
    size = whole * min(1.0, np.sqrt(points / SCENE_POINTS_PER_M2 / whole.prod()))
    return survey(world, points / size.prod(), 0, [middle - size / 2, middle + size / 2], DRONE)[0]


def nearest_to_middle(xyz, count):
    return np.sort(np.abs(xyz[:, :2] - np.median(xyz[:, :2], axis=0)).max(axis=1).argsort()[:count])


def cost(segmenter, xyz, repeats):
    """The labels, and what they took."""
    if simulated := sys.modules.get("simulated_gpu"):
        simulated.tally.clear()
        return segmenter.segment(xyz), ", ".join(f"{count:,} {name}" for name, count in simulated.tally.items())
    times_ms = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        found = segmenter.segment(xyz)  # which waits for the GPU, to fetch its labels
        times_ms.append(1000 * (time.perf_counter() - start))
    return found, f"{np.median(times_ms[1:]):,.1f} ms at the median, {times_ms[0]:,.0f} ms the first time"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clouds", type=Path, nargs="*", metavar="CLOUD")
    parser.add_argument("--frame-points", type=int, default=FRAME_POINTS)
    parser.add_argument("--scene-points", type=int, default=4_700_000, help="for fusion; the paper's size")
    parser.add_argument("--repeats", type=int, default=20, help="for a frame; the scene has 3")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    given, status = [read_cloud(path).xyz for path in options.clouds], 0
    for model in options.only:
        if model == "fusion":
            xyz, points, repeats = scene(1.1 * options.scene_points), options.scene_points, 3
        else:
            xyz, points, repeats = frame(), options.frame_points, options.repeats
        xyz = xyz[nearest_to_middle(xyz, points)]
        gpu, cpu = (load_segmenter(model, device) for device in ("cuda", "cpu"))
        found, taken = cost(gpu, xyz, repeats)
        target = f" (target {TARGETS_MS[model]:,} ms)" if model in TARGETS_MS else ""
        print(f"{model}, {len(xyz):,} points: {taken}{target}")
        matches = {"simulated": [found.labels == cpu.segment(xyz).labels]}
        if given:
            matches["given"] = [gpu.segment(each).labels == cpu.segment(each).labels for each in given]
        for name, same in matches.items():
            share = np.concatenate(same).mean()
            print(f"  as on the CPU: {share:.3%} of the {name} points (target {LEAST_SAME:.1%})", flush=True)
            status |= int(share < LEAST_SAME)
    return status


if __name__ == "__main__":
    sys.exit(main())
