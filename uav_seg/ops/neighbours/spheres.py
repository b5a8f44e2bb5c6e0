"""Spheres that cover a cloud, each with a bounded number of points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Sphere:
    rows: Tensor  # (S,) the points within it
    own: Tensor  # (S,) bool, those that it answers for


def cut_spheres(cells: Tensor, wanted: Tensor, most: int, margin: float) -> Iterator[Sphere]:
    """Each wanted cell (V,) is owned by one sphere, and lies at least `margin` cells within its surface.

    A box of cells is halved until the sphere round it holds at most `most`, or it is no longer than the margin.
    """
    if not wanted.any():
        return
    axes = (cells - cells[:1]).T.contiguous().double()
    pending = [(torch.arange(len(cells), device=cells.device), axes, wanted)]
    while pending:
        rows, xyz, owned = pending.pop()
        own = owned.nonzero()[:, 0]
        low, high = _columns(xyz, own).aminmax(dim=1, keepdim=True)
        away = xyz - (low + high) / 2
        distance = away.square().sum(0).sqrt_()
        inside = distance <= distance.index_select(0, own).max() + margin
        sides = (high - low)[:, 0].tolist()
        if max(sides) <= margin or inside.count_nonzero() <= most:
            kept = inside.nonzero()[:, 0]
            yield Sphere(rows[kept], owned[kept])
            continue
        # The sphere round any part of a box stays within √½ of the box's diagonal from its centre.
        kept = (distance <= math.hypot(*sides) * 0.71 + margin).nonzero()[:, 0]
        lower = away[sides.index(max(sides))] < 0
        rows, xyz = rows.index_select(0, kept), _columns(xyz, kept)
        pending += [(rows, xyz, (owned & half).index_select(0, kept)) for half in (lower, ~lower)]


def _columns(axes: Tensor, which: Tensor) -> Tensor:
    return axes.gather(1, which.expand(len(axes), -1))
