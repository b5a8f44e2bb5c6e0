"""Plans and missions on surveys that have lost wires, judged against all that is really there.

python benchmarks/unseen_wires.py [real] [simulated] [--surveys 100] [--seed 50000] [--draws 10] [--out results.jsonl]

Each survey suffers one or two of the simulator's losses, is thinned at random, and is labelled by the network. It then
gets 10 level crossings aimed at a true wire, 2 aimed through a tower 2 to 8 m up, and the missions of `route`.
With --out, each survey's result is added to that file, and a second run goes on from there.
"""

import argparse
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np
from scipy.spatial import cKDTree

from uav_seg.api.survey_plans import answer_queries
from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.frame import Frame
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.inspection.survey import find_lines
from uav_seg.lines.store import PointStore
from uav_seg.missions.route import RouteSettings, route_lines
from uav_seg.planning.polylines import subdivide
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.sim.survey import survey_shapes
from uav_seg.sim.survey_losses import LOSSES, Axis, axes_of, lost
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.sites.corridor import corridor
from uav_seg.sim.world.sites.right_of_way import right_of_way

STRETCHES = ("train/nl_line_a.laz", "train/nl_line_b.laz", "test/nl_line_c.laz")
# What the defaults promise, written out so that a change of default cannot move the goal.
MARGINS_M = {"wire": 5.0, "tower": 3.0, "other": 1.0}
STAND_OFF_M = 10.0
THINNING = (1, 2, 5, 10, 20)
CROSSINGS, THROUGH_TOWERS = 10, 2
ENDS_M = 25.0  # a crossing starts and ends this far from every wire, in plan


@dataclass
class Truth:
    xyz: np.ndarray  # the whole survey
    kinds: np.ndarray  # its true Labels
    axes: list
    feet: np.ndarray
    distances: dict  # by the keys of MARGINS_M: from (N, 3) points to the nearest such thing

    def least(self, corners):
        points = subdivide(corners, 0.2)
        return {kind: float(distance(points).min()) for kind, distance in self.distances.items()}


def to_points(xyz, reach_m=15.0):
    tree = cKDTree(xyz, balanced_tree=False)
    return lambda points: np.minimum(tree.query(points, distance_upper_bound=reach_m)[0], reach_m)


def real_truth(path):
    """Its returns are the truth. The wires' axes only say which returns a loss takes."""
    las = laspy.read(path)
    xyz, codes = las.xyz, np.asarray(las.classification)
    kinds = np.select([codes == 14, codes == 15, codes == 2], [Label.WIRE, Label.TOWER, Label.GROUND], Label.OTHER)
    lines = find_lines(xyz, kinds.astype(np.uint8))
    axes = []
    for span in lines.spans:
        middles = np.array([conductor.curve(conductor.length_m / 2)[1] for conductor in span.conductors])
        order = np.lexsort((middles[:, 2], span.offsets(middles)[1] > 0))  # two columns of four, shield wires on top
        axes += [
            Axis(span.conductors[row].curve(2.0), n, "shield" if n % 4 == 3 else "phase") for n, row in enumerate(order)
        ]
    distances = {"wire": to_points(xyz[codes == 14]), "tower": to_points(xyz[codes == 15]), "other": to_points(xyz)}
    return Truth(xyz, kinds, axes, np.array([tower.position for tower in lines.towers if tower.seen]), distances)


def simulated_truth(seed):
    """Lines are judged by their true shapes, stays and insulators too, and the rest by the whole survey's returns."""
    rng = np.random.default_rng(seed)
    if seed % 3:
        plot, region, density = (site := corridor(rng)).plot, site.region, 20.0
    else:
        (plot, region), density = right_of_way(rng), 8.0
    shapes = plot.shapes()
    xyz, kinds, fine = survey_shapes(shapes, region, density, seed, plot.terrain)
    wires, towers = (
        ShapeIndex(shapes[np.isin(shapes.label, own)]) for own in ((Label.WIRE, Label.INSULATOR), Label.TOWER)
    )
    distances = {"wire": wires.distances, "tower": towers.distances, "other": to_points(xyz[fine != Fine.STRAY])}
    feet = np.concatenate([line.feet for line in plot.lines])
    feet = feet[((feet[:, :2] > region[0]) & (feet[:, :2] < region[1])).all(axis=1)]
    return Truth(xyz, kinds, axes_of(plot.lines), feet, distances)


def damaged(rng, truth):
    """The rows that are left, the losses, and the thinning. Photogrammetry comes alone: it leaves only the supports."""
    losses, thinning = rng.choice(LOSSES, rng.integers(1, 3), replace=False).tolist(), int(rng.choice(THINNING))
    losses = losses[:1] if "photogrammetry" in losses else losses
    gone = rng.random(len(truth.xyz)) > 1 / thinning
    for loss in losses:
        gone |= lost(rng, loss, truth.xyz, truth.kinds == Label.WIRE, truth.axes, truth.feet)
    return np.flatnonzero(~gone), losses, thinning


def queries(rng, truth):
    """(Q, 2, 3), and how many of them are crossings. Both ends are in open air, well inside the survey."""
    curves = [axis.samples()[::4] for axis in truth.axes]
    wires, ways = np.concatenate(curves), np.concatenate([np.gradient(curve[:, :2], axis=0) for curve in curves])
    plan, land = cKDTree(wires[:, :2]), cKDTree(truth.xyz[::5, :2], balanced_tree=False)
    ring = 7.0 * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])

    def through(place, way):
        ends = []
        for side in (-1, 1):
            ray = place + np.outer(np.arange(ENDS_M, 120.0), (*side * way / np.linalg.norm(way), 0))
            end = ray[np.argmax(plan.query(ray[:, :2])[0] >= ENDS_M)]
            near = land.query_ball_point(end[:2], 4.0)
            if plan.query(end[:2])[0] < ENDS_M or land.query(end[:2] + ring)[0].max() > 2.5:
                return []
            ends.append([*end[:2], max(end[2], truth.xyz[::5][near, 2].max() + 4.0)])
        return (
            [ends]
            if truth.least(np.array(ends[:1] * 2))["wire"] > 10 < truth.least(np.array(ends[1:] * 2))["wire"]
            else []
        )

    crossings, low = [], []
    for row in rng.permutation(len(wires))[:2000]:
        if len(crossings) < CROSSINGS and land.query(wires[row, :2])[0] < 2.5:
            crossings += through(wires[row], ways[row, ::-1] * rng.choice([-1, 1]) * (1, -1))
    for foot in rng.choice(truth.feet, 20) if len(truth.feet) else ():
        if len(low) < THROUGH_TOWERS:
            low += through(foot + np.array([0, 0, rng.uniform(2, 8)]), rng.normal(size=2))
    return np.reshape(crossings + low, (-1, 2, 3)), len(crossings)


def planned(truth, xyz, labels, ends):
    answers = answer_queries(Cloud(xyz), labels, ends, Config(), lambda *_: None)
    return [
        {"status": answer.status}
        | ({"length_m": answer.trajectory.length_m, **truth.least(answer.positions)} if answer.trajectory else {})
        for answer in answers
    ]


def routed(truth, xyz, labels, place):
    """From a take-off point, or from the one that its refusal names."""
    store, lines = PointStore([(xyz, labels)]), find_lines(xyz, labels)
    for _ in range(2 * bool(lines.spans)):
        try:
            route = route_lines(store, lines, np.array([place], float), Frame(), None, RouteSettings(), Config())
        except InputError as refusal:
            if "the sky is open at" not in str(refusal):
                break
            place = str(refusal).split()[-2:]
        else:
            return [
                {"photos": one.photos, "length_m": one.length_m, **truth.least(one.path[1:-1])}
                for one in route.missions
            ]
    return []


def trial(truth, seed, segmenter):
    rng = np.random.default_rng(seed)
    ends, crossings = queries(rng, truth)
    rows, losses, thinning = damaged(rng, truth)
    xyz = truth.xyz[rows]
    labels = segmenter.segment(xyz).labels
    plans = planned(truth, xyz, labels, ends) if len(ends) else []
    missions = routed(truth, xyz, labels, ends[0, 0, :2]) if len(ends) else []
    return {"losses": losses, "thinning": thinning, "crossings": crossings, "plans": plans, "missions": missions}


def print_table(title, results):
    heads = "Loss", "Surveys", "Crossings solved", "Plans inside a line's margin", "Inside the clearance only"
    heads += "Least to a wire, a tower, anything (m)", "Missions inside the stand-off", "Their least to a line (m)"
    print(f"\n{title}\n| {' | '.join(heads)} |\n" + "| --- " * len(heads) + "|")
    groups = {loss: [result for result in results if loss in result["losses"]] for loss in LOSSES}
    groups["any but photogrammetry"] = of_lidar = [
        result for result in results if result not in groups["photogrammetry"]
    ]
    for one_in in THINNING:
        groups[f"those, thinned to 1 in {one_in}"] = [result for result in of_lidar if result["thinning"] == one_in]
    for loss, own in groups.items():
        crossings = [plan["status"] == "ok" for result in own for plan in result["plans"][: result["crossings"]]]
        plans = [plan for result in own for plan in result["plans"] if plan["status"] == "ok"]
        missions = [mission for result in own for mission in result["missions"]]
        inside = sum(any(plan[kind] < MARGINS_M[kind] for kind in ("wire", "tower")) for plan in plans)
        grazing = sum(any(plan[kind] < margin for kind, margin in MARGINS_M.items()) for plan in plans) - inside
        least = ", ".join(f"{min((plan[kind] for plan in plans), default=np.nan):.2f}" for kind in MARGINS_M)
        near = sum(min(mission[kind] for kind in MARGINS_M) < STAND_OFF_M for mission in missions)
        nearest = min((min(mission["wire"], mission["tower"]) for mission in missions), default=np.nan)
        print(f"| {loss} | {len(own)} | {sum(crossings)} of {len(crossings)} | {inside} of {len(plans)} | {grazing} "
              f"| {least} | {near} of {len(missions)} | {nearest:.1f} |")  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["real", "simulated"])
    parser.add_argument("--surveys", type=int, default=100, help="simulated ones")
    parser.add_argument("--draws", type=int, default=10, help="of losses, for each real stretch")
    parser.add_argument("--seed", type=int, default=50000)
    parser.add_argument("--out", type=Path)
    logging.disable(logging.WARNING)
    arguments, segmenter = parser.parse_args(), load_segmenter()
    known = arguments.out.read_text().splitlines() if arguments.out and arguments.out.exists() else []
    done = dict(map(json.loads, known))

    def result(name, seed, truth):
        if (key := f"{name} {seed}") not in done:
            done[key] = trial(truth(), seed, segmenter)
            if arguments.out:
                with arguments.out.open("a") as file:
                    print(json.dumps([key, done[key]]), file=file)
        return done[key]

    if "real" in arguments.parts:
        results = []
        for number, name in enumerate(STRETCHES):
            truth, first = real_truth(Path(os.environ["UAV_SEG_DATA"], name)), arguments.seed + number * arguments.draws
            results += [result(name, seed, lambda own=truth: own) for seed in range(first, first + arguments.draws)]
        print_table("Three real stretches", results)
    if "simulated" in arguments.parts:
        seeds = range(arguments.seed, arguments.seed + arguments.surveys)
        print_table("Simulated", [result("simulated", s, lambda s=s: simulated_truth(s)) for s in seeds])


if __name__ == "__main__":
    main()
