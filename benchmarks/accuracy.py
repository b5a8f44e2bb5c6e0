"""Scores models on the real test sites, under changes that should not matter, and in unseen simulated worlds.

    python benchmarks/accuracy.py FOLDER [--models empower-lite fusion] [--simulated 50] [--peer SCRIPT MODEL]

Each cloud in FOLDER is a site, and so is each subfolder, whose files are pooled. IoU is in percent, per point. The peer
is any script that labels a file when run as `python SCRIPT label MODEL IN OUT`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cli.evaluate import table
from uav_seg.models.weights_file import load_weights
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.training.data.class_maps import read_class_map
from uav_seg.training.data.labelled_files import is_cloud, list_clouds, read_labelled
from uav_seg.training.data.scenes import Points
from uav_seg.training.data.simulated import FIRST_TEST_SEED, score_unseen
from uav_seg.training.evaluation import score_labels
from uav_seg.training.scores import Score

LAS = read_class_map("las")
LEAST_SHARE = 0.001  # of a site's labelled points, for a class to count in the mean
TURN = Rotation.from_euler("z", 37, degrees=True).as_matrix()
CHANGES = {
    "turned 37°": lambda rng, points: Points(points.xyz @ TURN.T, points.targets),
    "moved": lambda rng, points: Points(points.xyz + rng.uniform(-1, 1, 3) * (1e6, 1e6, 1e3), points.targets),
    "shuffled": lambda rng, points: points[rng.permutation(len(points))],
    "an eighth kept": lambda rng, points: points[rng.random(len(points)) < 1 / 8],
}


def read_sites(folder):
    """Each site's files, by name and path."""
    sites = sorted(path for path in folder.iterdir() if path.is_dir() or is_cloud(path))
    return {site.stem: {path: read_labelled(path, LAS) for path in list_clouds([site])} for site in sites}


def score(segmenter, clouds):
    return Score.pooled([score_labels(points.labels, segmenter.segment(points.xyz).labels)[0] for points in clouds])


def mean_iou(scores):
    """Leaves out `other`, which each surveyor means differently, and a class with next to no points at a site."""
    return fmean(
        iou
        for each in scores.values()
        for (name, iou), count in zip(each.iou.items(), filter(None, each.confusion.sum(1)), strict=True)
        if name != "other" and count >= LEAST_SHARE * each.points
    )


def report_sites(model, segmenter, sites):
    start = time.process_time()
    scores = {name: score(segmenter, files.values()) for name, files in sites.items()}
    rate = sum(len(points) for files in sites.values() for points in files.values()) / (time.process_time() - start)
    parameters = sum(weight.numel() for weight in load_weights(model).parameters())
    print(f"\n{model}: mean IoU {mean_iou(scores):.1f}, {parameters:,} parameters, {rate:,.0f} points a CPU second")
    print(table(scores))
    return scores


def report_changes(segmenter, sites, scores):
    for name in (name for name in sites if "wire" in scores[name].iou):
        before, rng = scores[name].iou["wire"], np.random.default_rng(0)
        after = {
            change: score(segmenter, [apply(rng, points) for points in sites[name].values()]).iou["wire"]
            for change, apply in CHANGES.items()
        }
        print(f"{name}, wire IoU {before:.2f}:", ", ".join(f"{key} {iou - before:+.2f}" for key, iou in after.items()))


def report_simulated(segmenter, scenes):
    scores = {kind: score_unseen(segmenter, kind, scenes, FIRST_TEST_SEED) for kind in ("aerial", "towers", "flights")}
    print(table({f"simulated {kind}": each for kind, each in scores.items()}))
    for kind, each in scores.items():
        print(f"{kind}: wire recall {each.recall['wire']:.2f}%, precision {each.precision['wire']:.2f}%")


def report_peer(script, model, sites):
    def peer_score(path, points):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "labelled.laz"
            subprocess.run([sys.executable, script, "label", model, path, out], check=True, stdout=subprocess.DEVNULL)
            return score_labels(points.labels, read_labelled(out, LAS).labels)[0]

    scores = {name: Score.pooled([peer_score(*item) for item in files.items()]) for name, files in sites.items()}
    print(f"\npeer: mean IoU {mean_iou(scores):.1f}\n{table(scores)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=["auto"], metavar="NAME|FILE")
    parser.add_argument("--simulated", type=int, default=10, metavar="N", help="unseen scenes of each kind; may be 0")
    parser.add_argument("--no-changes", action="store_true", help="skip the turned, moved, shuffled and thinned runs")
    parser.add_argument("--peer", nargs=2, metavar=("SCRIPT", "MODEL"))
    options = parser.parse_args()
    sites = read_sites(options.folder)
    for model in options.models:
        segmenter = load_segmenter(model)
        segmenter.warm_up()
        scores = report_sites(model, segmenter, sites)
        if not options.no_changes:
            report_changes(segmenter, sites, scores)
        if options.simulated:
            report_simulated(segmenter, options.simulated)
    if options.peer:
        report_peer(*options.peer, sites)


if __name__ == "__main__":
    main()
