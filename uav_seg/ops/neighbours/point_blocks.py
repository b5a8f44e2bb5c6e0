"""Searches among points as batched PyTorch, for a GPU. Points are cut into small blocks, and only near blocks meet.

Coordinates here are (3, ...), since a GPU sums far better over a first axis than over a short last one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

BLOCK = 64
MOST_PAIRS = 1 << 25  # of points or boxes at one time, which bounds memory
FEW_PAIRS = 1 << 23  # comparing these should cost less than the launches that would avoid it
CANDIDATES = 2048  # for one round of farthest point sampling


@dataclass(frozen=True)
class _Blocks:
    """Row N, at infinity, fills up a block. A last block of nothing else, which has no box, stands for no block."""

    rows: Tensor  # (B + 1, BLOCK) int64
    points: Tensor  # (3, B + 1, BLOCK)
    low: Tensor  # (3, B)
    high: Tensor

    def __len__(self) -> int:
        return self.low.shape[1]


class PointBlocks:
    def __init__(self, xyz: Tensor) -> None:
        self.xyz = xyz
        self._padded = torch.nn.functional.pad(xyz.T, (0, 1), value=math.inf).contiguous()

    @cached_property
    def _blocks(self) -> _Blocks:
        """The leaves of a k-d tree."""
        last, count = len(self.xyz), -(-len(self.xyz) // BLOCK)
        rows = torch.arange(BLOCK << (count - 1).bit_length(), device=self.xyz.device).clamp_(max=last)[None]
        while rows.shape[1] > BLOCK:
            points = self._padded[:, rows]
            low, high = _corners(points)
            along = points.gather(0, (high - low).argmax(0)[None, :, None].expand(1, *rows.shape))[0]
            rows = rows.gather(1, along.argsort(dim=1)).view(2 * len(rows), -1)
        rows = torch.nn.functional.pad(rows[:count], (0, 0, 0, 1), value=last)
        points = self._padded[:, rows]
        return _Blocks(rows, points, *_corners(points[:, :-1]))

    def nearest(self, queries: "PointBlocks", count: int, radius: float = math.inf) -> Tensor:
        if len(self.xyz) * len(queries.xyz) <= FEW_PAIRS and count <= len(self.xyz):
            return _within(*_squares(queries._padded[:, :-1], self._padded).topk(count, largest=False), radius)
        theirs, found = queries._blocks, self.xyz.new_empty(len(queries.xyz) + 1, count, dtype=torch.int32)
        # The finds among a block's few nearest blocks bound how far its true finds can be.
        few, bounds = min(len(self._blocks), 4 + count // BLOCK), []
        for part in _parts(len(theirs), len(self._blocks) + few * BLOCK * BLOCK):
            apart = _squares(theirs.low[:, part] + theirs.high[:, part], self._blocks.low + self._blocks.high)
            squares = self._best(theirs.points[:, part], apart.topk(few, largest=False).indices, count)[0]
            bounds.append(squares[..., -1].where(theirs.rows[part] < len(queries.xyz), 0).amax(1))
        for boxes, near in self._near_blocks(theirs.low, theirs.high, torch.cat(bounds).clamp_(max=radius**2)):
            found[theirs.rows[boxes]] = _within(*self._best(theirs.points[:, boxes], near, count), radius)
        return found[:-1]

    def farthest(self, count: int) -> Tensor:
        """Picks many points a round: those that no point farther from the picks than they are can still affect.

        Such a point's distance is the one that it would be picked at, so sorting by it gives the order of picking.
        """
        blocks, count = self._blocks, min(count, len(self.xyz))
        rows, points = blocks.rows[:-1].flatten(), blocks.points.flatten(1)
        waiting = _squares(self._padded[:, :1], points)[0, : len(rows)].where((rows > 0) & (rows < len(self.xyz)), -1)
        squares = waiting.view(-1, BLOCK)
        picked_at, picks = torch.where(rows == 0, math.inf, -1.0), 1
        while picks < count or (picked_at >= waiting.max().clamp(min=0)).sum() < count:
            square, places = waiting.topk(min(CANDIDATES, len(self.xyz) - picks))
            xyz = points[:, places]
            safe = (_squares(xyz, xyz) < square).tril_(-1).any(1).logical_not_().nonzero()[:, 0]
            places, xyz, picks = places[safe], xyz[:, safe], picks + len(safe)
            picked_at[places] = square[safe]
            waiting.index_fill_(0, places, -1)
            for part in _parts(len(safe), len(rows) // 8):
                picked = xyz[:, None, part]
                gaps = _summed_squares(picked.clamp(blocks.low[..., None], blocks.high[..., None]) - picked)
                block, pick = (gaps < squares.amax(1, keepdim=True)).nonzero().T
                new = _summed_squares(blocks.points[:, block] - picked[:, 0, pick, None])
                squares.scatter_reduce_(0, block[:, None].expand_as(new), new, "amin")
        return rows[picked_at.topk(count).indices]

    def columns(self, radius: float, bins: int, bin_height: float) -> tuple[Tensor, Tensor]:
        blocks, rows = self._blocks, len(self.xyz) + 1
        counts, rise = self.xyz.new_empty(rows, bins + 1), self.xyz.new_empty(rows)  # with a bin for what falls outside
        low, high = blocks.low.clone(), blocks.high.clone()
        low[2].sub_(bins * bin_height / 2)
        high[2].add_(bins * bin_height / 2)
        for boxes, near in self._near_blocks(low, high, torch.full_like(low[0], radius**2)):
            own, others = blocks.points[:, boxes], blocks.points[:, near].flatten(2)
            above = others[2, :, None] - own[2, :, :, None]
            place = above / bin_height + bins / 2
            inside = (_squares(own[:2], others[:2]) < radius**2) & (place >= 0) & (place < bins)
            empty = own.new_zeros(len(boxes), BLOCK, bins + 1)
            counts[blocks.rows[boxes]] = empty.scatter_add_(2, place.where(inside, bins).long(), inside.float())
            rise[blocks.rows[boxes]] = above.where(inside, 0).sum(2)
        counts[:, bins // 2].sub_(1)  # the point itself
        return counts[:-1, :-1], rise[:-1]

    def _best(self, queries: Tensor, near: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The squared distances and rows (B, BLOCK, count) of the nearest points in each row of blocks."""
        if (missing := -(-count // BLOCK) - near.shape[1]) > 0:
            near = torch.nn.functional.pad(near, (0, missing), value=len(self._blocks))
        squares, places = _squares(queries, self._blocks.points[:, near].flatten(2)).topk(count, largest=False)
        return squares, self._blocks.rows[near].flatten(1).gather(1, places.flatten(1)).view_as(places)

    def _near_blocks(self, low: Tensor, high: Tensor, reach: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of the given boxes, each with a table of the blocks within its squared `reach`."""
        blocks = self._blocks
        for part in _parts(len(reach), len(blocks)):
            gaps = torch.maximum(low[:, part, None] - blocks.high[:, None], blocks.low[:, None] - high[:, part, None])
            is_near = _summed_squares(gaps.clamp_(min=0)) <= reach[part, None]
            counts, boxes = is_near.sum(1).clamp_(min=1).sort(descending=True)
            widths = counts.tolist()
            found, near = is_near[boxes].float().topk(widths[0])
            near, boxes = near.where(found > 0, len(blocks)), boxes + part.start
            for batch in _alike(widths):
                yield boxes[batch], near[batch, : widths[batch.start]]


def _alike(widths: list[int]) -> Iterator[slice]:
    """Runs of falling numbers of blocks, so that a few wide boxes do not widen every table."""
    start, padding = 0, 0
    for end, width in enumerate(widths):
        padding += widths[start] - width
        too_large = (end + 1 - start) * widths[start] * BLOCK**2 > MOST_PAIRS
        if end > start and (too_large or padding * BLOCK**2 > FEW_PAIRS):
            yield slice(start, end)
            start, padding = end, 0
    yield slice(start, len(widths))


def _parts(count: int, pairs_each: int) -> list[slice]:
    step = max(1, MOST_PAIRS // pairs_each)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _within(squares: Tensor, rows: Tensor, radius: float) -> Tensor:
    """Finds, nearest first, as `PointIndex.nearest` gives them."""
    inside = squares < radius**2
    return rows.where(inside, rows[..., :1].where(inside[..., :1], -1)).int()


def _corners(points: Tensor) -> tuple[Tensor, Tensor]:
    return points.amin(2), points.nan_to_num(posinf=-math.inf).amax(2)


def _squares(a: Tensor, b: Tensor) -> Tensor:
    """(..., A, B) squared distances. A matrix product would be faster, and wrong by metres far from the origin."""
    return _summed_squares(a[..., :, None] - b[..., None, :])


def _summed_squares(sides: Tensor) -> Tensor:
    return sides.square_().sum(0)
