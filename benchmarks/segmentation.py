"""Times `empower-lite` in memory beside the same network in plain PyTorch, and voxelising beside Open3D.

    python benchmarks/segmentation.py [CLOUD] [--copies 4] [--device cuda]

With no CLOUD, it is a simulated survey. benchmarks/surveys.py times the whole command.
"""

import argparse
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from uav_seg.models.weights_file import load_weights
from uav_seg.ops.features.description import level_features
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.pyramid import build_pyramid
from uav_seg.segmentation.segmenter import Segmenter, load_segmenter

FRAME_POINTS = 131_072


def best_s(work, clock=time.perf_counter, repeats=3):
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def read_points(path):
    if path is None:
        from uav_seg.training.data.simulated import unseen

        return np.vstack([points.xyz + np.array([1000.0 * n, 0, 0]) for n, points in enumerate(unseen("aerial", 1))])
    from uav_seg.io.clouds import read_cloud

    cloud = read_cloud(path)
    return cloud.xyz[cloud.finite]


def time_stages(xyz):
    """In CPU time, with the cloud as one tile."""
    fast, plain = load_segmenter(device="cpu"), Segmenter(load_weights("empower-lite"))
    size_m, depth = fast.network.settings.voxel_m, len(fast.network.settings.widths)
    voxels, _ = voxelise(xyz, size_m)
    levels, own = build_pyramid(voxels, depth)[0], np.ones(len(voxels), bool)
    stages = {"voxelise": lambda: voxelise(xyz, size_m)}
    if find_spec("open3d"):
        import open3d

        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz))
        stages["Open3D voxel_down_sample"] = lambda: cloud.voxel_down_sample(size_m)
    stages |= {
        "pyramid": lambda: build_pyramid(voxels, depth),
        "features": lambda: [level_features(level, size_m) for level in levels],
        "voxels to labels": lambda: fast.label_tiles([voxels], own),
        "the same in PyTorch": lambda: plain.label_tiles([voxels], own),
    }
    print(f"{len(xyz):,} points, {len(voxels):,} voxels")
    for name, work in stages.items():
        print(f"{name:<26}{best_s(work, time.process_time) / len(voxels) * 1e9:7.0f} ns a voxel")


def time_whole(xyz, copies, segmenter):
    """Host array to host labels."""
    frame = xyz[np.argsort(np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1))[:FRAME_POINTS]]
    row = np.concatenate([xyz + np.array([n * np.ptp(xyz[:, 0]), 0, 0]) for n in range(copies)])
    for cloud in (frame, xyz, row):
        voxels = len(voxelise(cloud, segmenter.network.settings.voxel_m)[0])
        seconds = best_s(lambda cloud=cloud: segmenter.segment(cloud))
        print(f"{len(cloud):>10,} points{seconds * 1e3:9.1f} ms{voxels / seconds:12,.0f} voxels/s")
    same = segmenter.segment(xyz).labels == Segmenter(load_weights("empower-lite")).segment(xyz).labels
    print(f"labels agree with plain PyTorch on a CPU on {same.mean():.3%} of points")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cloud", type=Path, nargs="?")
    parser.add_argument("--copies", type=int, default=4, help="also time this many copies side by side")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    xyz = read_points(options.cloud)
    if options.device == "cpu":
        time_stages(xyz)
    time_whole(xyz, options.copies, load_segmenter("empower-lite", options.device, options.threads))


if __name__ == "__main__":
    main()
