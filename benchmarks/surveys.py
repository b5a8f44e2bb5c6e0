"""Times the whole `segment` command on surveys made by laying real files side by side.

    python benchmarks/surveys.py CLOUD... [--millions 1.5 10 100] [--peer SCRIPT MODEL] [--floor] [--seams] [--shuffle]

The peer is any script that labels a file when run as `python SCRIPT label MODEL IN OUT`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import laspy
import numpy as np

KEPT_FIELDS = ("intensity", "return_number", "number_of_returns", "gps_time", "point_source_id")
SCALE_M = 0.001
COPY = """
import sys, laspy
with laspy.open(sys.argv[1]) as source, laspy.open(sys.argv[2], "w", header=source.header) as out:
    for points in source.chunk_iterator(1_000_000):
        out.write_points(points)
"""


def read_piece(path, header):
    """The file's records in the mosaic's format, with their low corner and their ground at zero."""
    las = laspy.read(path)
    piece = laspy.PackedPointRecord.zeros(len(las), header.point_format)
    corner = [*las.xyz[:, :2].min(axis=0), np.percentile(las.z, 5)]
    piece["X"], piece["Y"], piece["Z"] = np.round((las.xyz - corner) / SCALE_M).T
    for name in KEPT_FIELDS:
        piece[name] = las[name]
    return piece.array


def lay_out(pieces, points):
    """Yields pieces moved into place. Each row repeats one file, edge to edge, and the whole is roughly square."""
    sizes = np.array([[piece["X"].max(), piece["Y"].max()] for piece in pieces], np.int64)
    width = np.sqrt(points / np.mean([len(piece) / size.prod() for piece, size in zip(pieces, sizes, strict=True)]))
    y = 0
    for piece, size in cycle(zip(pieces, sizes, strict=True)):
        for x in range(max(round(width / size[0]), 1)):
            moved = piece[:points].copy()
            moved["X"] += x * size[0]
            moved["Y"] += y
            yield moved
            if not (points := points - len(moved)):
                return
        y += size[1]


def write_mosaic(path, clouds, points, shuffle):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales = [SCALE_M] * 3
    pieces = lay_out([read_piece(cloud, header) for cloud in clouds], points)
    if shuffle:
        pieces = [np.concatenate(list(pieces)).take(np.random.default_rng(0).permutation(points))]
    with laspy.open(path, "w", header=header) as writer:
        for piece in pieces:
            writer.write_points(laspy.PackedPointRecord(piece, header.point_format))


def measure(*command):
    """Seconds on the clock, seconds of CPU, and peak gigabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def agreement_with_one_tile(labelled):
    from uav_seg.cloud.las_codes import LABEL_OF_CODE
    from uav_seg.ops.voxels.grid import voxelise
    from uav_seg.segmentation.segmenter import load_segmenter

    las, segmenter = laspy.read(labelled), load_segmenter(device="cpu")
    voxels, voxel_of_point = voxelise(las.xyz, segmenter.network.settings.voxel_m)
    whole = segmenter.label_tiles([voxels], np.ones(len(voxels), bool)).labels[voxel_of_point]
    return (whole == LABEL_OF_CODE[las.classification]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clouds", type=Path, nargs="+", help="LAS or LAZ files in metres")
    parser.add_argument("--millions", type=float, nargs="+", default=[1.5], help="of points, for each survey")
    parser.add_argument("--peer", nargs=2, metavar=("SCRIPT", "MODEL"))
    parser.add_argument("--floor", action="store_true", help="also time laspy copying the file, with no labelling")
    parser.add_argument("--seams", action="store_true", help="compare with the survey as one tile, at 1 GB a million")
    parser.add_argument("--shuffle", action="store_true", help="put the points in random order")
    options = parser.parse_args()
    segment = [sys.executable, "-m", "uav_seg", "segment"]
    print(f"{'points':>12}  {'command':<8}{'clock s':>9}{'CPU s':>9}{'peak GB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        survey, out = Path(folder) / "survey.laz", Path(folder) / "labelled.laz"
        measure(*segment, options.clouds[0], out)  # compiles the kernels, if that is still to do
        for points in (round(millions * 1e6) for millions in options.millions):
            write_mosaic(survey, options.clouds, points, options.shuffle)
            ours = measure(*segment, survey, out)
            print(f"{points:>12,}  {'segment':<8}{ours[0]:9.1f}{ours[1]:9.1f}{ours[2]:9.2f}", flush=True)
            if options.seams:
                print(f"{'':>14}tiled and untiled labels agree on {agreement_with_one_tile(out):.3%} of points")
            if options.floor:
                copy = measure(sys.executable, "-c", COPY, survey, out)
                print(f"{points:>12,}  {'copy':<8}{copy[0]:9.1f}{copy[1]:9.1f}{copy[2]:9.2f}", flush=True)
            if options.peer:
                peer = measure(sys.executable, options.peer[0], "label", options.peer[1], survey, out)
                ratios = f"{peer[0] / ours[0]:.1f} times by the clock, {peer[1] / ours[1]:.1f} by CPU"
                print(f"{points:>12,}  {'peer':<8}{peer[0]:9.1f}{peer[1]:9.1f}{peer[2]:9.2f}  {ratios}", flush=True)


if __name__ == "__main__":
    main()
