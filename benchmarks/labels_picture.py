"""Draws a model's labels, for the eye to judge.

    python benchmarks/labels_picture.py OUT.png CLOUD... [--errors building tower] [--model M]

Without --errors, each cloud is a scan from the ground, and is drawn from above and at a slant. With it, each cloud has
true labels and one class named for it. The place where most of that class's errors lie is drawn with both labellings.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from uav_seg.cloud.classes import COLOURS, Label
from uav_seg.io.clouds import read_cloud
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.training.data.class_maps import read_class_map
from uav_seg.training.data.labelled_files import read_labelled
from uav_seg.training.evaluation import score_labels

SCAN_REACH_M = 25.0
ERROR_REACH_M = 12.0


def draw(axes, xyz, colours, elevation_deg, title):
    up, ahead = np.sin(np.radians(elevation_deg)), np.cos(np.radians(elevation_deg))
    order = np.argsort(xyz @ (0, -ahead, up))  # far points first
    size = np.clip(40_000 / len(xyz), 0.8, 5)
    axes.scatter(xyz[order, 0], xyz[order] @ (0, up, ahead), size, colours[order] / 255, linewidths=0)
    axes.set_aspect("equal", "datalim")
    axes.set_title(title, fontsize=10)


def draw_scan(panels, path, segmenter):
    cloud = read_cloud(path)
    xyz = cloud.xyz[cloud.finite]
    colours, near = COLOURS[segmenter.segment(xyz).labels], (np.abs(xyz) < SCAN_REACH_M).all(axis=1)
    for axes, elevation_deg in zip(panels, (90, 25), strict=True):
        draw(axes, xyz[near], colours[near], elevation_deg, path.stem)


def draw_errors(panels, path, segmenter, label):
    points = read_labelled(path, read_class_map("las"))
    truth, predicted = points.labels, segmenter.segment(points.xyz).labels
    predicted = np.where(predicted == Label.INSULATOR, score_labels(truth, predicted)[1], predicted)
    wrong = ((truth == label) != (predicted == label)) & (truth != Label.UNLABELLED)
    _, square = voxelise(points.xyz[wrong] * (1, 1, 0), ERROR_REACH_M / 2)
    xyz = points.xyz - points.xyz[wrong][square == np.bincount(square).argmax()].mean(axis=0)
    near = (np.abs(xyz[:, :2]) < ERROR_REACH_M).all(axis=1)
    elevation_deg = 45 if label < Label.WIRE else 8
    draw(panels[0], xyz[near], COLOURS[truth[near]], elevation_deg, f"{path.stem}: the file's labels")
    draw(panels[1], xyz[near], COLOURS[predicted[near]], elevation_deg, "the model's labels")
    cut = near & (np.abs(xyz[:, 1]) < (1.0 if label < Label.WIRE else ERROR_REACH_M))
    title = f"the file's labels from the side; {label.name.lower()} errors ringed"
    draw(panels[2], xyz[cut], COLOURS[truth[cut]], 0, title)
    panels[2].scatter(*xyz[cut & wrong][:, ::2].T, 9, "none", edgecolors="black", linewidths=0.4)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("clouds", type=Path, nargs="+")
    parser.add_argument("--errors", nargs="+", choices=[label.name.lower() for label in Label], metavar="CLASS")
    parser.add_argument("--model", default="auto")
    options = parser.parse_args()
    if options.errors and len(options.errors) != len(options.clouds):
        parser.error("--errors needs one class for each cloud")
    segmenter, count = load_segmenter(options.model), len(options.clouds)
    rows, columns = (count, 3) if options.errors else (2, count)
    figure = Figure(figsize=(4.4 * columns, 4.2 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for n, path in enumerate(options.clouds):
        if options.errors:
            draw_errors(grid[n], path, segmenter, Label[options.errors[n].upper()])
        else:
            draw_scan(grid[:, n], path, segmenter)
    key = [Patch(color=COLOURS[label] / 255, label=label.name.lower()) for label in Label]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key))
    figure.savefig(options.out, dpi=80)


if __name__ == "__main__":
    main()
