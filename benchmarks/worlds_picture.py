"""Draws real surveys above simulated ones: `python benchmarks/worlds_picture.py TRAIN_FOLDER docs/worlds.png`."""

import sys
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
from matplotlib.figure import Figure

from uav_seg.cloud.classes import COLOURS, LAS_CODES, Label
from uav_seg.sim.survey import survey_shapes
from uav_seg.sim.world.shapes import join
from uav_seg.sim.world.structures.design import random_design
from uav_seg.sim.world.structures.lines import power_line
from uav_seg.sim.world.structures.plants import trees
from uav_seg.sim.world.terrain import Terrain

FLAT = Terrain(np.zeros(2), 4.0, np.zeros((2, 2)))
TOWER_CROP, TREE_CROP = np.array([15.0, 12.0]), np.array([20.0, 5.0])


def real(path, code, half):
    """A crop about the top of a tower or a point in a tree, with any line turned along x."""
    cloud = laspy.read(path)
    xyz, codes = np.column_stack([cloud.x, cloud.y, cloud.z]), np.asarray(cloud.classification)
    members = xyz[codes == code]
    xyz -= members[members[:, 2].argmax() if code == 15 else len(members) // 2]
    if (codes == 14).any():
        xyz[:, :2] = xyz[:, :2] @ np.linalg.eigh(np.cov(xyz[codes == 14, :2].T))[1][:, ::-1]
    inside = (np.abs(xyz[:, :2]) < half).all(axis=1)
    xyz, codes = xyz[inside], codes[inside]
    xyz[:, 2] -= np.median(xyz[codes == 2, 2])
    return xyz, (np.where(np.isin(codes, (3, 4)), 5, codes)[:, None] == LAS_CODES).argmax(axis=1)


def simulated(shapes, half, like):
    xyz, labels, _ = survey_shapes(shapes, [-half, half], len(like) / (4 * half.prod()), 2, FLAT)
    return xyz, labels


def line(strain_share, arm_height_m):
    rng = np.random.default_rng(3)
    design = random_design(rng, "multi_circuit")
    design = replace(design, string_m=3.0, bundle=2, v_strings=True, optical_cable=False, style=5)
    design = replace(design, strain_share=strain_share, arm_height_m=arm_height_m, catenary_m=1500.0)
    return power_line(rng, FLAT.height, [(-280, 0), (0, 0), (280, 0)], design).shapes


def stand(*plants):
    rng = np.random.default_rng(2)
    return join(trees(rng, FLAT.height, (x, 0), species, height) for x, species, height in plants)


def main(folder, out):
    wood = stand((-12, "dense", 7), (-3, "conifer", 19), (5, "broadleaf", 15), (14, "broadleaf", 14), (9, "bush", 4))
    panels = [
        ("Suspension tower", "nl_line_a", 15, TOWER_CROP, 1, line(0.0, 20.0)),
        ("Strain tower", "nl_line_b", 15, TOWER_CROP, 0, line(1.0, 19.0)),
        ("Trees in leaf", "fr_house_0931_6449", 5, TREE_CROP, 0, wood),
        ("Open crowns", "fr_0689_crop1", 5, TREE_CROP, 0, stand((1, "bare", 15), (-4, "bush", 3))),
    ]
    figure = Figure(figsize=(9.5, 6.6), layout="constrained")
    grid = figure.subplots(2, 4, sharey=True, width_ratios=[half[axis] for *_, half, axis, _ in panels])
    for (title, name, code, half, axis, shapes), column in zip(panels, grid.T, strict=True):
        survey = real(Path(folder) / f"{name}.laz", code, half)
        clouds = {"real": survey, "simulated": simulated(shapes, half, survey[0])}
        for axes, (source, (xyz, labels)) in zip(column, clouds.items(), strict=True):
            axes.scatter(xyz[:, axis], xyz[:, 2], 1.0, COLOURS[labels] / 255, linewidths=0)
            axes.set(title=f"{title}, {source}", xlim=(-half[axis], half[axis]), ylim=(-4, 48), aspect=1)
            axes.title.set_fontsize(9)
            counts = {label.name.lower(): int((labels == label).sum()) for label in Label if label in labels}
            print(title, source, counts)
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
