"""Points that are joined by short steps, in PyTorch operations for any device."""

from itertools import product

import torch
from torch import Tensor


def cluster_points(xyz: Tensor, reach: float) -> Tensor:
    """(N,) int64: for each point, the first one that steps of at most `reach` lead to.

    This is DBSCAN in which two points make a core. Its noise is the clusters of one point.
    """
    a, b = _pairs_within(xyz, reach)
    first = torch.arange(len(xyz), device=xyz.device)
    while len(a):  # each cluster joins the first that it touches, so their number falls geometrically
        first.scatter_reduce_(0, torch.maximum(a, b), torch.minimum(a, b), "amin")
        for _ in range(len(xyz).bit_length()):
            first = first[first]
        a, b = first[a], first[b]
        apart = (a != b).nonzero()[:, 0]
        a, b = a[apart], b[apart]
    return first


def _pairs_within(xyz: Tensor, reach: float) -> tuple[Tensor, Tensor]:
    """The rows of the two points of each pair. Only those in neighbouring cubes are compared."""
    # Very far cubes are drawn in to fit a key, which only adds pairs to compare.
    x, y, z = ((xyz - xyz[0]) / reach).floor().long().clip(-(1 << 19), 1 << 19).T
    keys, order = ((x << 42) + (y << 21) + z).sort()
    found = []
    for dx, dy in list(product((-1, 0, 1), repeat=2))[4:]:  # the other columns find the same pairs the other way round
        column = keys + ((dx << 42) + (dy << 21))
        start, end = torch.searchsorted(keys, column - 1), torch.searchsorted(keys, column + 2)
        counts = end - start
        a = torch.repeat_interleave(counts)
        b = torch.arange(len(a), device=a.device) + (end - counts.cumsum(0))[a]
        a, b = order[a], order[b]
        found.append(torch.stack([a, b])[:, (xyz[a] - xyz[b]).square().sum(1) <= reach**2])
    a, b = torch.cat(found, 1)
    return a, b
