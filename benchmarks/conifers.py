"""Plants conifers under the wires of three real stretches, and beside their towers, and scores `inspect` on each tree.

python benchmarks/conifers.py [--rounds 6] [--seed 50000]

Real trees are cut out of a forest survey in UAV_SEG_DATA and scaled; simulated spruces are scanned at 6 or 15
points/m². A tree's true distance is from its returns to the running mean of the surveyor's wire returns.
"""

import argparse
import os
from pathlib import Path

import laspy
import numpy as np
from scipy.spatial import cKDTree

from uav_seg.inspection.threats.findings import find_threats
from uav_seg.lines.find import lines_in
from uav_seg.lines.store import PointStore
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.sim.survey import survey_shapes
from uav_seg.sim.world.structures.plants import trees

STRETCHES = {"train/nl_line_a.laz": 2, "train/nl_line_b.laz": 1, "test/nl_line_c.laz": 1}  # with their towers
FOREST = "train/us_forest.laz"
CLEARANCE_M, TOLERANCE_M = 5.0, 0.3
GAPS_M = (0.7, 4.5)
APART_M = 18.0
CROWN_M = 3.5


def read(path):
    las = laspy.read(path)
    return las.xyz, np.asarray(las.classification)


def real_conifers(path):
    """Each is (N, 3) about its foot, 16 m or more tall."""
    xyz, codes = read(path)
    ground = xyz[codes == 2]
    xyz[:, 2] -= ground[cKDTree(ground[:, :2]).query(xyz[:, :2])[1], 2]
    xyz = xyz[xyz[:, 2] > 1.0]
    plan, found = cKDTree(xyz[:, :2]), []
    for top in xyz[xyz[:, 2] > 16.0]:
        if (crown := xyz[plan.query_ball_point(top[:2], CROWN_M)])[:, 2].max() <= top[2]:
            found.append(crown - (*top[:2], 0))
    return found


def simulated_spruce(rng):
    shapes = trees(rng, lambda xy: np.zeros(len(xy)), [(0, 0)], "spruce", 18.0)
    xyz = survey_shapes(shapes, [(-5, -5), (5, 5)], rng.choice([6.0, 15.0]), int(rng.integers(2**31)))[0]
    xyz = xyz[(xyz[:, 2] > 0.5) & (xyz[:, 2] < 18.2)]
    return xyz - (*xyz[xyz[:, 2].argmax(), :2], 0)


class Stretch:
    def __init__(self, path, segmenter):
        self.xyz, codes = read(path)
        wires, self.ground = (self.xyz[codes == code] for code in (14, 2))
        around = cKDTree(wires).sparse_distance_matrix(cKDTree(wires), 2.5, output_type="coo_matrix")
        around.data[:] = 1.0
        self.axes, self.soil = cKDTree(around @ wires / np.asarray(around.sum(axis=1))), cKDTree(self.ground[:, :2])
        lines = lines_in(PointStore([(self.xyz, segmenter.segment(self.xyz).labels)]))
        self.towers = cKDTree([tower.position[:2] for tower in lines.towers])
        plan = cKDTree(wires[:, :2])
        self.lowest = wires[
            [wires[near, 2].min() > z - 2 for near, z in zip(plan.query(wires[:, :2], 40)[1], wires[:, 2], strict=True)]
        ]
        self.lowest = self.lowest[self.soil.query(self.lowest[:, :2])[0] < 1.0]

    def planted(self, rng, next_tree):
        """The trees, of which the first stand 7 to 12 m from a tower."""
        to_tower, places, crowns = self.towers.query(self.lowest[:, :2])[0], [], []
        beside = rng.permutation(self.lowest[(to_tower > 7) & (to_tower < 12)])
        for wire in (*beside, *rng.permutation(self.lowest[to_tower > APART_M])):
            is_beside = self.towers.query(wire[:2])[0] < 12
            if all(np.hypot(*(wire - other)[:2]) > APART_M for other in places):
                places.append(wire)
                xy, tree = wire[:2] + rng.uniform(-1, 1, 2) * (1 + is_beside), next_tree()
                foot = self.ground[self.soil.query(xy)[1], 2]
                scale = (wire[2] - rng.uniform(*GAPS_M) - foot) / tree[:, 2].max()
                crowns.append(tree * scale + (*xy, foot))
        return crowns


def errors(stretch, crowns, labels):
    """For each tree inside the clearance, its reported less its true distance, infinite if missed; and the lines."""
    store = PointStore([(np.concatenate([stretch.xyz, *crowns]), labels)])
    lines = lines_in(store)
    findings, found = find_threats(store, lines, CLEARANCE_M).findings, []
    for crown in crowns:
        own, true = cKDTree(crown), stretch.axes.query(crown)[0].min()
        reported = [one.distance_m for one in findings if own.query(one.xyz)[0].min() < 0.01]
        found += [min(reported, default=np.inf) - true] * int(true < CLEARANCE_M - 0.1)
    return found, lines


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seed", type=int, default=50000)
    arguments, segmenter, data = parser.parse_args(), load_segmenter(), Path(os.environ["UAV_SEG_DATA"])
    rng, cut_out = np.random.default_rng(arguments.seed), real_conifers(data / FOREST)
    stretches = {Stretch(data / name, segmenter): towers for name, towers in STRETCHES.items()}
    print(
        f"| Trees | Within {TOLERANCE_M} m | Missed | Worst error of the rest (m) | False supports |\n"
        + "| --- " * 5
        + "|"
    )
    for kind, next_tree in (
        ("Real", lambda: cut_out[rng.integers(len(cut_out))]),
        ("Simulated", lambda: simulated_spruce(rng)),
    ):
        found, false = [], 0
        for stretch, towers in [*stretches.items()] * arguments.rounds:
            crowns = stretch.planted(rng, next_tree)
            own, lines = errors(stretch, crowns, segmenter.segment(np.concatenate([stretch.xyz, *crowns])).labels)
            found, false = found + own, false + len(lines.towers) - towers
        sizes = np.abs(found)
        print(f"| {kind} | {(sizes <= TOLERANCE_M).sum()} of {len(sizes)} | {np.isinf(sizes).sum()} "
              f"| {sizes[np.isfinite(sizes)].max():.2f} | {false} |")  # fmt: skip


if __name__ == "__main__":
    main()
