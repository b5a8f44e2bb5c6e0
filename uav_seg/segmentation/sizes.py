"""Sizes that a person knows by eye, so that a wrong unit which no rule caught shows in a command's summary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.frame import Frame
from uav_seg.segmentation.las_codes import height_above

MEASURED = (Label.TOWER, Label.VEGETATION)
RANK = 3  # the highest points may be strays

Heights = Mapping[Label, np.ndarray]  # over the ground, in metres, of points of each of MEASURED


@dataclass(frozen=True)
class Sizes:
    units: str  # that the file was read in
    tallest_tower_m: float | None  # None: there is none, or no ground to measure from
    tallest_tree_m: float | None

    @classmethod
    def of(cls, frame: Frame, parts: Iterable[Heights]) -> "Sizes":
        tops = [highest(heights) for heights in parts]
        joined = highest({label: np.concatenate([[], *(top[label] for top in tops)]) for label in MEASURED})
        tower, tree = (round(float(top.min()), 1) if len(top) == RANK else None for top in joined.values())
        return cls(frame.describe(), tower, tree)

    def __str__(self) -> str:
        named = {"tower": self.tallest_tower_m, "tree": self.tallest_tree_m}
        tallest = [f"tallest {name} {metres:.1f} m" for name, metres in named.items() if metres is not None]
        return "; ".join([f"Read as {self.units}", *tallest])


def cloud_sizes(frame: Frame, xyz: np.ndarray, labels: np.ndarray | None) -> Sizes:
    """Of (N, 3) points in metres."""
    return Sizes.of(frame, [] if labels is None else [heights_of(xyz, labels)])


def heights_of(xyz: np.ndarray, labels: np.ndarray) -> Heights:
    rows = np.flatnonzero(np.isin(labels, MEASURED))
    heights = height_above(xyz[rows], xyz[labels == Label.GROUND])
    return {label: heights[labels[rows] == label] for label in MEASURED}


def highest(heights: Heights) -> Heights:
    """All that `Sizes.of` needs of them."""
    known = {label: values[np.isfinite(values)] for label, values in heights.items()}
    return {label: np.partition(own, -RANK)[-RANK:].copy() if len(own) > RANK else own for label, own in known.items()}
