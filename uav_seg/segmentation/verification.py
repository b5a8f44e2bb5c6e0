"""Geometric verification: an insulator, jumper or spacer that cannot be one takes its next likeliest class."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from uav_seg.cloud.classes import Label
from uav_seg.cloud.schemes import Scheme
from uav_seg.ops.neighbours.clusters import cluster_points
from uav_seg.ops.neighbours.search import index_points
from uav_seg.ops.voxels.tensors import sum_rows
from uav_seg.segmentation.decisions import STRUNG, labels_of

LEAST_SCORE = 0.4
CLUSTER_REACH_M = 0.8
SHORTEST_WITH_DIRECTION_M = 1.0
FARTHEST_ASKED_M = 10.0


@dataclass(frozen=True)
class Clusters:
    """One class's candidate components. Each field is (K,)."""

    length_m: Tensor  # between its two ends
    orientation: Tensor  # the rise between the ends over their distance; NaN if it is too short to have one
    tallness: Tensor  # its height over its length; NaN likewise
    to_tower_m: Tensor
    to_wire_m: Tensor  # of another class than its own


@dataclass(frozen=True)
class Constraint:
    weight: float
    measure: Callable[[Clusters], Tensor]  # NaN where the constraint does not apply
    low: float = 0.0
    high: float = math.inf


def _hung(tower_m: float, wire_m: float) -> list[Constraint]:
    return [Constraint(1, lambda c: c.to_tower_m, high=tower_m), Constraint(1, lambda c: c.to_wire_m, high=wire_m)]


# By the name of a class. A weight of 4 against two of 1 fails a cluster by itself.
CONSTRAINTS = {
    "strain_insulator": [Constraint(4, lambda c: c.orientation, high=0.7), *_hung(3.0, 2.0)],
    "line_insulator": [Constraint(4, lambda c: c.orientation, low=0.7), *_hung(2.0, 2.0)],
    # Its ends are those of one leg or the tops of both, so only a V that is level or plumb throughout is none.
    "v_insulator": [Constraint(4, lambda c: c.tallness, low=0.25, high=0.97), *_hung(2.0, 2.0)],
    "jumper": [
        Constraint(4, lambda c: c.to_tower_m, high=FARTHEST_ASKED_M),
        Constraint(1, lambda c: c.to_wire_m, high=2.0),
        Constraint(1, lambda c: c.length_m, high=40.0),
    ],
    "spacer": [
        Constraint(1, lambda c: c.length_m, high=2.0),
        Constraint(1, lambda c: c.to_wire_m, high=1.0),
        Constraint(1, lambda c: c.to_tower_m, low=3.0),
    ],
}


def verify(xyz: Tensor, classes: Tensor, probability: Tensor, scheme: Scheme) -> Tensor:
    """`classes` (V,), with each implausible cluster relabelled by `probability` (C, V). xyz (V, 3) is in metres.

    It takes another kind of wire or insulator, so that no rule can shrink a margin.
    """
    verified, labels = classes.clone(), labels_of(scheme, xyz.device)[classes]
    counts = classes.bincount(minlength=len(scheme)).tolist()
    for suspect, name in enumerate(scheme.names):
        if name not in CONSTRAINTS or counts[suspect] < 2:
            continue
        rows = (classes == suspect).nonzero()[:, 0]
        _, cluster, sizes = cluster_points(xyz[rows], CLUSTER_REACH_M).unique(return_inverse=True, return_counts=True)
        towers, wires = xyz[labels == int(Label.TOWER)], xyz[(labels == int(Label.WIRE)) & (classes != suspect)]
        scores = score(measure(xyz[rows], cluster, len(sizes), towers, wires), CONSTRAINTS[name])
        failed = rows[((scores < LEAST_SCORE) & (sizes > 1))[cluster]]  # a lone voxel is DBSCAN's noise
        others = rows.new_tensor([n for n, label in enumerate(scheme.labels) if label in STRUNG and n != suspect])
        verified[failed] = others[probability[others[:, None], failed].argmax(0)]
    return verified


def score(clusters: Clusters, constraints: list[Constraint]) -> Tensor:
    """(K,): the weighted share of the constraints that apply to a cluster which it meets."""
    met, applying = torch.zeros_like(clusters.length_m), torch.zeros_like(clusters.length_m)
    for each in constraints:
        value = each.measure(clusters)
        met += each.weight * ((value >= each.low) & (value <= each.high))
        applying += each.weight * ~value.isnan()
    return met / applying


def measure(xyz: Tensor, cluster: Tensor, count: int, towers: Tensor, wires: Tensor) -> Clusters:
    """A cluster's ends are its farthest point from its middle, and the farthest point from that."""

    def extreme(values: Tensor, which: str) -> Tensor:
        return values.new_zeros(count).scatter_reduce_(0, cluster, values, which, include_self=False)

    def farthest(places: Tensor) -> Tensor:
        distance, rows = (xyz - places[cluster]).norm(dim=1), torch.arange(len(xyz), device=xyz.device)
        return xyz[extreme(rows.where(distance == extreme(distance, "amax")[cluster], 0), "amax")]

    start = farthest(sum_rows(xyz, cluster, count) / cluster.bincount()[:, None])
    span = farthest(start) - start
    length = span.norm(dim=1).clip(min=1e-6)
    height = extreme(xyz[:, 2], "amax") - extreme(xyz[:, 2], "amin")
    has_direction = length >= SHORTEST_WITH_DIRECTION_M
    return Clusters(
        length,
        (span[:, 2].abs() / length).where(has_direction, math.nan),
        (height / length).where(has_direction, math.nan),
        extreme(_distances(xyz, towers), "amin"),
        extreme(_distances(xyz, wires), "amin"),
    )


def _distances(xyz: Tensor, others: Tensor) -> Tensor:
    """(N,): to the nearest of the others, or infinite from FARTHEST_ASKED_M on."""
    if not len(others):
        return torch.full_like(xyz[:, 0], math.inf)
    origin = xyz.median(0).values
    targets, queries = (index_points((each - origin).float()) for each in (others, xyz))
    nearest = targets.nearest(queries, 1, FARTHEST_ASKED_M)[:, 0]
    return (xyz - others[nearest]).norm(dim=1).where(nearest >= 0, math.inf)
