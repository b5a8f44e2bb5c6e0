"""The ablations of the EMPower-Net and PHAM papers, at one small budget, scored on validation data.

    UAV_SEG_DATA=FOLDER python benchmarks/ablations.py [--steps 400] [--seeds 1] [--only empower pham]

Every run of a seed sees the same crops. Inputs are the papers' coordinates, in 1 m voxels: the shipped weights' input
features hold heights and a histogram of their own, which would hide what is being tested. The first row of each paper
is also run with one more seed, to show the noise. IoU is in percent, per point, pooled over all validation clouds.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import fmean

from uav_seg.training.config import read_config
from uav_seg.training.data.store import FOLDER_VARIABLE
from uav_seg.training.loop import train
from uav_seg.training.scores import Score

DATA = Path(__file__).parent.parent / "config" / "train-data.yaml"
CLASSES = ("ground", "vegetation", "building", "wire", "tower")
BUDGET = {"voxels_per_step": 5000, "crop_voxels": 4000, "validation_scenes": 6, "class_weights": "frequency"}
SCENES = 100  # of each simulated kind

# For each model: its network's settings, its training, and each row's changes to those two.
STUDIES = {
    "empower": (
        {"widths": (32, 32, 64), "level_widths": (64, 128), "elevation_widths": (64, 32), "elevation_dropout": 0},
        {"optimiser": "adam", "learning_rate": 0.005},
        {
            "ED and MR": ({}, {}),
            "MR only": ({"elevation": "none"}, {}),
            "ED only": ({"multi_resolution": False}, {}),
            "Z for the histogram": ({"elevation": "z"}, {}),
            "Z+ for the histogram": ({"elevation": "z+"}, {}),
        },
    ),
    "pham": (
        {"voxel_m": 1.0, "neighbours": 16, "radius": 3, "widths": (64, 128, 192), "up_widths": (64, 96, 128)},
        {"optimiser": "nag", "learning_rate": 0.3},
        {
            "PHAM, NAG": ({}, {}),
            "CBAM, NAG": ({"attention": "cbam"}, {}),
            "plain, NAG": ({"attention": "none"}, {}),
            "PHAM, Adam": ({}, {"optimiser": "adam", "learning_rate": 0.005}),
            "PHAM, SGD": ({}, {"optimiser": "sgd"}),
        },
    ),
}


def run(model, row, seed, steps, folder):
    network, training, rows = STUDIES[model]
    data = read_config(DATA)
    simulated = {kind: each.model_copy(update={"scenes": SCENES}) for kind, each in data.simulated.items()}
    changes = {"model": model, "network": network | rows[row][0], "seed": seed, "simulated": simulated}
    config = data.model_copy(update=BUDGET | training | rows[row][1] | changes)
    start = time.process_time()
    trained = train(config, folder / "ablation.safetensors", steps)
    iou = Score.pooled(trained.validation.values()).iou
    figures = [*(iou[name] for name in CLASSES), fmean(iou[name] for name in CLASSES)]
    line = "".join(f"{figure:>12.1f}" for figure in figures)
    print(f"{row:<22}{seed:>5}{line}{trained.loss:>8.3f}{time.process_time() - start:>8.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    options = parser.parse_args()
    print(f"{'':<22}{'seed':>5}" + "".join(f"{name:>12}" for name in (*CLASSES, "mean")) + f"{'loss':>8}{'CPU s':>8}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault(FOLDER_VARIABLE, folder)
        for model in options.only:
            for number, row in enumerate(STUDIES[model][2]):
                for seed in range(options.seeds + (number == 0)):
                    run(model, row, seed, options.steps, Path(folder))


if __name__ == "__main__":
    main()
