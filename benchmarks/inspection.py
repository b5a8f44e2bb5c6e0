"""Scores `inspect` with the network's labels and with true ones.

python benchmarks/inspection.py [real] [simulated] [planted] [--corridors 60] [--seed 51000] [--pictures DIR]

real       the three Dutch stretches in UAV_SEG_DATA, against the towers and conductors counted in pictures of them
simulated  corridors surveyed from the air
planted    simulated trees set into the real test stretch

An encroachment is a cluster of returns, each within 2 m of the next, that truly come from something other than a line
and lie within the clearance of a true conductor's axis. It is found if a finding holds one of them, and in the report
if a finding or a borderline entry does; its error is that of the entry's distance.
A finding is true if it holds a return of an encroachment.
"""

import argparse
import os
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from uav_seg.cloud.classes import COLOURS, Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.las_codes import LABEL_OF_CODE
from uav_seg.inspection.threats.findings import find_threats
from uav_seg.io.clouds import read_cloud
from uav_seg.lines.find import lines_in
from uav_seg.lines.store import PointStore
from uav_seg.runtime.allocator import reuse_freed_memory
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.sim.survey import shadowed, survey_shapes
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.shapes import join, polylines
from uav_seg.sim.world.sites.corridor import corridor
from uav_seg.sim.world.structures.plants import trees

CLEARANCE_M, TOLERANCE_M, LINK_M = 5.0, 0.2, 2.0
DENSITY = 20.0
# Towers, and conductors in each span, as seen in side and end views of the raw points.
STRETCHES = {"train/nl_line_a.laz": (2, [8, 8]), "train/nl_line_b.laz": (1, [8, 8]), "test/nl_line_c.laz": (1, [8, 8])}
SOLID = (Label.OTHER, Label.GROUND, Label.VEGETATION, Label.BUILDING)


def inspected(xyz, labels):
    store = PointStore([(xyz, labels)])
    lines = lines_in(store)
    return lines, find_threats(store, lines, CLEARANCE_M)


def read_stretch(name):
    """Code 0 marks returns with no trusted label, such as a tower's fittings. They are input, but no truth."""
    cloud = read_cloud(Path(os.environ["UAV_SEG_DATA"]) / name)
    return cloud.xyz, LABEL_OF_CODE[cloud.classification] * (cloud.classification > 0)


def encroachments(xyz, solid, axes):
    """The returns near the true axes, their distances, and each one's encroachment, or -1 just past the clearance."""
    reach = CLEARANCE_M + TOLERANCE_M
    rows = np.flatnonzero(solid & (xyz[:, 2] > axes.boxes[:, 0, 2].min() - reach))
    distances = ShapeIndex(axes).distances(xyz[rows], reach)
    xyz, distances = xyz[rows[distances < reach]], distances[distances < reach]
    within, group = cKDTree(xyz[distances <= CLEARANCE_M]), np.full(len(xyz), -1)
    links = within.sparse_distance_matrix(within, LINK_M, output_type="coo_matrix")
    group[distances <= CLEARANCE_M] = connected_components(links, directed=False)[1]
    return xyz, distances, group


def score(threats, truth):
    """Counts, and the errors of distance."""
    xyz, distances, group = truth
    tree, counts, reported = cKDTree(xyz), Counter(), np.full(group.max(initial=-1) + 1, np.inf)
    found = set()
    for finding in threats.findings + threats.borderline:
        apart, rows = tree.query(finding.xyz, distance_upper_bound=0.01)
        held = group[rows[np.isfinite(apart)]]
        np.minimum.at(reported, held[held >= 0], finding.distance_m)
        if finding in threats.findings:
            counts.update(findings=1, true=int((held >= 0).any()))
            found.update(held[held >= 0].tolist())
    nearest = np.array([distances[group == number].min() for number in range(len(reported))])
    errors = (reported - nearest)[np.isfinite(reported)]
    counts.update(present=len(reported), found=len(found), listed=len(errors))
    counts.update(near=(np.abs(errors) <= TOLERANCE_M).sum(), far=(errors > TOLERANCE_M).sum())
    return counts, np.abs(errors)


def print_scores(title, scores):
    shares = {
        "In the report": ("listed", "present"),
        "Found, without borderline": ("found", "present"),
        "Findings true": ("true", "findings"),
        "Distances within 0.2 m": ("near", "listed"),
        "Overstated by more": ("far", "listed"),
    }
    print(f"\n{title}\n| Labels | {' | '.join(shares)} | Median, 95%, worst error (m) |\n" + "| --- " * 7 + "|")
    for labels, parts in scores.items():
        counts, errors = sum((part[0] for part in parts), Counter()), np.concatenate([part[1] for part in parts])
        cells = [f"{counts[a]} of {counts[b]} ({counts[a] / counts[b]:.1%})" for a, b in shares.values()]
        print(f"| {labels} | {' | '.join(cells)} | {np.quantile(errors, (0.5, 0.95, 1)).round(2).tolist()} |")


def real(segmenter, pictures):
    print(
        "| Stretch | Labels | Towers | Conductors in each span | Worst residual (m) | Findings |\n" + "| --- " * 6 + "|"
    )
    for name, (towers, wires) in STRETCHES.items():
        xyz, own = read_stretch(name)
        for kind, labels in (("network", segmenter.segment(xyz).labels), ("file", own)):
            lines, threats = inspected(xyz, labels)
            counts, worst = [len(s.conductors) for s in lines.spans], max(c.residual_m for c in lines.conductors)
            print(f"| {Path(name).stem} | {kind} | {len(lines.towers)} of {towers} | {counts} of {wires} "
                  f"| {worst:.3f} | {len(threats.findings)} |")  # fmt: skip
            if pictures and kind == "network":
                draw(pictures / f"{Path(name).stem}.png", xyz, labels, lines)


def draw(path, xyz, labels, lines):
    """The fits over the returns: from above, from the side, and end on at the middle of each span."""
    from matplotlib.figure import Figure

    raised = labels != Label.GROUND
    xyz, colours, frame = xyz[raised], COLOURS[labels[raised]] / 255, max(lines.spans, key=lambda s: s.length_m)
    figure = Figure((18, 12), layout="tight")
    views = figure.subplot_mosaic([["top"] * len(lines.spans), ["side"] * len(lines.spans), list(lines.spans)])
    feet = [tower.position + np.outer([0, tower.height_m], (0, 0, 1)) for tower in lines.towers]
    for view, height in (("top", lambda p: frame.offsets(p)[1]), ("side", lambda p: p[:, 2])):
        views[view].scatter(frame.offsets(xyz)[0], height(xyz), 4, colours, lw=0)
        for curve in [conductor.curve(2.0) for conductor in lines.conductors] + feet:
            views[view].plot(frame.offsets(curve)[0], height(curve), "k", lw=0.5, marker="+" * (len(curve) == 2))
    views["top"].set_ylim(-15, 15)
    for span in lines.spans:
        along, aside = span.offsets(xyz)
        cut = (np.abs(along - span.length_m / 2) < 5) & (np.abs(aside) < 20)
        middles = np.array([conductor.curve(conductor.length_m / 100)[50] for conductor in span.conductors])
        views[span].scatter(aside[cut], xyz[cut, 2], 6, colours[cut], lw=0)
        views[span].plot(span.offsets(middles)[1], middles[:, 2], "k+")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)


def true_axes(lines):
    """Of the phases, and of shield wires and cables."""
    light = [line.shapes[np.isin(line.shapes.fine, (Fine.SHIELD_WIRE, Fine.OPTICAL_CABLE))] for line in lines]
    return join([*light, *(polylines(span, 1e-3, Fine.CONDUCTOR) for line in lines for span in line.spans)])


def simulated(segmenter, count, first_seed):
    scores, unseen = {"network": [], "true": []}, []
    for seed in range(first_seed, first_seed + count):
        site = corridor(np.random.default_rng(seed))
        shapes = site.plot.shapes()
        xyz, own, fine = survey_shapes(shapes, site.region, DENSITY, seed, site.plot.terrain)
        truth = encroachments(xyz, np.isin(own, SOLID) & (fine != Fine.STRAY), true_axes(site.plot.lines))
        for kind, labels in (("network", segmenter.segment(xyz).labels), ("true", own)):
            threats = inspected(xyz, labels)[1]
            scores[kind].append(score(threats, truth))
        plants = [finding for finding in threats.findings if finding.kind == "vegetation"]
        on_wires = np.reshape([finding.wire_position for finding in plants], (-1, 3))
        outlines = ShapeIndex(shapes[shapes.label == Label.VEGETATION]).distances(on_wires)
        unseen += [finding.distance_m - outline for finding, outline in zip(plants, outlines, strict=True)]
    print_scores(f"{count} simulated corridors, {DENSITY:g} points/m², clearance {CLEARANCE_M:g} m", scores)
    print("A crown's outline is nearer than its returns by (median, 95%):", np.quantile(unseen, (0.5, 0.95)).round(2))


def planted(segmenter, first_seed, name="test/nl_line_c.laz", rounds=6):
    """The true axes are the running means of the surveyor's wire returns, which need no catenary."""
    land, land_labels = read_stretch(name)
    wires, ground = land[land_labels == Label.WIRE], land[land_labels == Label.GROUND][::20]
    neighbours = cKDTree(wires).sparse_distance_matrix(cKDTree(wires), 2.5, output_type="coo_matrix")
    neighbours.data[:] = 1.0
    centres = neighbours @ wires / np.asarray(neighbours.sum(axis=1))
    axes, soil = polylines(np.stack([centres, centres + 1e-3], axis=1), 1e-3, Fine.CONDUCTOR), cKDTree(ground[:, :2])
    way = np.linalg.eigh(np.cov(wires[:, :2].T))[1]  # across and along the line
    scores, along = {"network": [], "true": []}, wires[:, :2] @ way[:, 1]
    for seed in range(first_seed, first_seed + rounds):
        rng = np.random.default_rng(seed)
        stations = np.arange(along.min() + rng.uniform(20, 40), along.max() - 20, 22.0)
        lowest = np.array([min(wires[np.abs(along - s).argsort()[:200]], key=lambda point: point[2]) for s in stations])
        xy = lowest[:, :2] + rng.uniform(-9, 9, (len(lowest), 1)) * way[:, 0]
        heights = lowest[:, 2] - ground[soil.query(xy)[1], 2] + rng.uniform(-6, 2, len(xy))
        shapes = trees(rng, lambda xy: ground[soil.query(xy)[1], 2], xy, "broadleaf" if seed % 2 else None, heights)
        region = np.array([xy.min(axis=0) - 15, xy.max(axis=0) + 15])
        crowns, crown_labels, fine = survey_shapes(shapes, region, 15.0, seed)
        kept = ~shadowed(shapes, land, seed)
        xyz, own = np.concatenate([land[kept], crowns]), np.append(land_labels[kept], crown_labels)
        solid = np.append(np.isin(land_labels[kept], SOLID), fine != Fine.STRAY)
        truth = encroachments(xyz, solid, axes)
        for kind, labels in (("network", segmenter.segment(xyz).labels), ("true", own)):
            scores[kind].append(score(inspected(xyz, labels)[1], truth))
    print_scores(f"Trees planted into {Path(name).stem}, {rounds} times", scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["real", "simulated", "planted"])
    parser.add_argument("--corridors", type=int, default=60)
    parser.add_argument("--seed", type=int, default=51000)
    parser.add_argument("--pictures", type=Path)
    reuse_freed_memory()
    arguments, segmenter = parser.parse_args(), load_segmenter()
    if "real" in arguments.parts:
        real(segmenter, arguments.pictures)
    if "simulated" in arguments.parts:
        simulated(segmenter, arguments.corridors, arguments.seed)
    if "planted" in arguments.parts:
        planted(segmenter, arguments.seed)


if __name__ == "__main__":
    main()
