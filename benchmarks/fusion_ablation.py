"""Scores each branch of global-local fusion, their fusion, and its verification, beside the paper's own ablation.

    python benchmarks/fusion_ablation.py [FOLDER] [--simulated 40]

The fine classes are scored on unseen simulated scenes, since no real file has them. FOLDER holds real sites as for
accuracy.py, which are scored on the coarse classes. IoU is in percent, per point.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from accuracy import mean_iou, read_sites

from uav_seg.cli.evaluate import table
from uav_seg.models.weights_file import load_weights
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.ops.voxels.tensors import VoxelTensors
from uav_seg.segmentation.decisions import best_classes
from uav_seg.segmentation.fusion import consult
from uav_seg.segmentation.verification import verify
from uav_seg.training.data.simulated import FIRST_TEST_SEED, unseen
from uav_seg.training.evaluation import score_labels
from uav_seg.training.fusion_recipe import class_confusion, class_iou
from uav_seg.training.scores import Score

# Mean IoU in the paper's tables 5, 2 and 3. Its local branch is its plain PTv3.
PAPER = {
    "local": "TowerDataset 70.2, ECLAIR 72.1, Toronto-3D 70.9",
    "scene": "TowerDataset 71.1, ECLAIR 78.3, Toronto-3D 72.5",
    "fused": "TowerDataset 73.2, ECLAIR 78.7, Toronto-3D 72.5",
    "verified": "TowerDataset 73.4, ECLAIR 78.7, Toronto-3D 73.7",
}


def stages(network, xyz):
    """Each point's class after each stage."""
    scheme, (voxels, voxel_of_point) = network.scheme, voxelise(xyz, network.settings.voxel_m)
    tile = VoxelTensors.of(voxels)
    opinions = consult(network, [tile], torch.ones(len(tile), dtype=torch.bool))
    fused = opinions.fused(float(network.alpha))
    probabilities = {"local": opinions.local, "scene": opinions.scene, "fused": fused}
    classes = {stage: best_classes(scheme, each) for stage, each in probabilities.items()}
    classes["verified"] = verify(tile.centres, classes["fused"], fused, scheme)
    return {stage: each.numpy()[voxel_of_point] for stage, each in classes.items()}


def report_simulated(network, scenes):
    confusions = defaultdict(int)
    for kind, count in (("towers", scenes), ("aerial", scenes // 4)):
        for points in unseen(kind, count, FIRST_TEST_SEED):
            for stage, classes in stages(network, points.xyz).items():
                confusions[stage] += class_confusion(network.scheme, points.targets, classes)
    iou = np.array([class_iou(confusion) for confusion in confusions.values()])
    print(f"{'simulated':<18}{'points':>10}", *(f"{stage:>9}" for stage in confusions))
    for name, count, row in zip(network.scheme.names, confusions["fused"].sum(1), iou.T, strict=True):
        print(f"{name:<18}{count:>10,}", *(f"{value:>9.1f}" for value in row))
    print(f"{'mean':<28}", *(f"{value:>9.1f}" for value in np.nanmean(iou, axis=1)))


def report_sites(network, folder):
    scores = defaultdict(lambda: defaultdict(list))
    for site, files in read_sites(folder).items():
        for points in files.values():
            for stage, classes in stages(network, points.xyz).items():
                scores[stage][site].append(score_labels(points.labels, network.scheme.labels[classes])[0])
    for stage, sites in scores.items():
        pooled = {name: Score.pooled(each) for name, each in sites.items()}
        print(f"\nreal, {stage}: mean IoU {mean_iou(pooled):.1f}\n{table(pooled)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--model", default="fusion", metavar="NAME|FILE")
    parser.add_argument("--simulated", type=int, default=12, metavar="N", help="towers, and a quarter as many worlds")
    options = parser.parse_args()
    torch.set_num_threads(1)
    network = load_weights(options.model)
    print(f"alpha {float(network.alpha):.2f}")
    if options.simulated:
        report_simulated(network, options.simulated)
    if options.folder:
        report_sites(network, options.folder)
    print("", *(f"the paper, {stage}: {figures}" for stage, figures in PAPER.items()), sep="\n")


if __name__ == "__main__":
    main()
