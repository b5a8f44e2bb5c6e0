"""What real surveys lose of a line: thin wires, whole wires, long stretches, strips of land, or every wire."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.spatial import cKDTree

from uav_seg.sim.world.structures.lines import Line

Loss = Literal["thin_wires", "whole_wires", "drop_outs", "strips", "photogrammetry"]
LOSSES: tuple[Loss, ...] = get_args(Loss)
_STEP_M = 0.25
_OWN_M = 1.0  # a return from a wire is this near the axis of its bundle
_GLIMPSED_SHARE = 0.004  # of a lost thin wire's returns


@dataclass(frozen=True)
class Axis:
    """One wire or bundle in one span."""

    xyz: np.ndarray  # (K, 3)
    wire: int  # the same in all the spans that it runs through
    kind: Literal["phase", "shield", "cable"]

    def samples(self) -> np.ndarray:
        steps = np.linspace(0, len(self.xyz) - 1, int(np.linalg.norm(self.xyz[-1] - self.xyz[0]) / _STEP_M) + 2)
        return np.column_stack([np.interp(steps, np.arange(len(self.xyz)), values) for values in self.xyz.T])


def axes_of(lines: Sequence[Line]) -> list[Axis]:
    axes: list[Axis] = []
    for line in lines:
        first = max((axis.wire + 1 for axis in axes), default=0)
        for phases, light in zip(line.spans, line.light_wires, strict=True):
            axes += [Axis(xyz, first + n, "phase") for n, xyz in enumerate(phases)]
            shields = len(light) - line.design.optical_cable
            axes += [
                Axis(w, first + len(phases) + n, "shield" if n < shields else "cable") for n, w in enumerate(light)
            ]
    return axes


def lost(
    rng: np.random.Generator, loss: Loss, xyz: np.ndarray, is_wire: np.ndarray, axes: list[Axis], feet: np.ndarray
) -> np.ndarray:
    """Which of a survey's (N, 3) points are lost. `feet` is (K, 3), of its supports."""
    if loss == "photogrammetry":
        return is_wire
    samples = [axis.samples() for axis in axes]
    curves, owner = np.concatenate(samples), np.repeat(np.arange(len(axes)), [len(own) for own in samples])
    gone = np.zeros(len(xyz), bool)
    distance, nearest = cKDTree(curves).query(xyz[is_wire], distance_upper_bound=_OWN_M)
    rows, axis = np.flatnonzero(is_wire)[np.isfinite(distance)], owner[nearest[np.isfinite(distance)]]
    wire, kind = np.array([one.wire for one in axes]), np.array([one.kind for one in axes])
    if loss == "thin_wires":
        gone[rows] = (kind[axis] != "phase") & (rng.random(len(rows)) > _GLIMPSED_SHARE)
    elif loss == "whole_wires":  # any that a peak or an arm holds, along the whole line or in one span
        unseen = (rng.random(wire.max() + 1) < 0.25)[wire] | (rng.random(len(axes)) < 0.1)
        gone[rows] = (unseen & (kind != "cable"))[axis]
    elif len(rows):
        for row in rng.choice(len(rows), 2 if loss == "drop_outs" else 1):
            first, last = axes[axis[row]].xyz[[0, -1], :2]
            way, place = (last - first) / np.linalg.norm(last - first), xyz[rows[row], :2]
            if loss == "drop_outs":
                gone |= is_wire & (np.abs((xyz[:, :2] - place) @ way) < rng.uniform(20, 75))
            else:  # across the nearest support
                place = feet[np.linalg.norm(feet[:, :2] - place, axis=1).argmin(), :2]
                gone |= np.abs((xyz[:, :2] - place) @ way - rng.uniform(-3, 3)) < rng.uniform(4, 12)
    return gone
