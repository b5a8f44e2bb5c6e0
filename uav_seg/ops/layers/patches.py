"""Voxels cut into patches along a space-filling curve, and attention within each patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from uav_seg.ops.layers.space_filling import curve_order

LARGEST_MULTIPLIED_PATCH = 128  # up to this size, plain products beat PyTorch's attention kernel on a CPU
_HIDDEN = -1e4  # finite, so that a patch of nothing but padding gives no NaN


@dataclass(frozen=True)
class Patches:
    """The last row and the last slot are idle: padding reads that row, and idle rows read that slot."""

    rows: Tensor  # (B, P) int64: the voxel in each slot
    slots: Tensor  # (V,) int64: each voxel's slot
    bias: Tensor  # (B, 1, 1, P) float32: added to the scores, it hides the padding

    def gather(self, x: Tensor) -> Tensor:
        """(V, C) as (B * P, C)."""
        return x.index_select(0, self.rows.flatten())

    def scatter(self, x: Tensor) -> Tensor:
        return x.index_select(0, self.slots)


def cut_patches(tiles: Sequence[Tensor], curve: str, size: int, rows: int) -> Patches:
    """`tiles` holds each one's cells. They lie end to end in fewer than `rows` rows, and no patch joins two of them."""
    device, filled, voxels = tiles[0].device, [], 0
    for cells in tiles:
        count = -(-len(cells) // size)
        # Equal parts, so that no patch is left with a few voxels.
        edges = torch.arange(count + 1, device=device)[:, None] * len(cells) // count
        places = edges[:-1] + torch.arange(size, device=device)
        line = (curve_order(cells, curve) + voxels).take(places.clip(max=len(cells) - 1))
        filled.append(line.where(places < edges[1:], rows - 1))
        voxels += len(cells)
    patches = sum(map(len, filled))
    step = max(256 // size, 1 << max(patches.bit_length() - 4, 0))  # PyTorch compiles a kernel for each new size
    row = torch.cat([*filled, filled[0].new_full((step - patches % step, size), rows - 1)])
    slots = row.new_empty(rows).scatter_(0, row.flatten(), torch.arange(row.numel(), device=device))
    slots[voxels:].fill_(row.numel() - 1)
    return Patches(row, slots, (row == rows - 1)[:, None, None] * _HIDDEN)


def attend(qkv: Tensor, bias: Tensor, heads: int) -> Tensor:
    """(B * P, C): softmax(q k' / sqrt(d)) v for each head of each patch. qkv is (B * P, 3 C)."""
    size, bias = bias.shape[-1], bias.to(qkv.dtype)
    q, k, v = (part.transpose(1, 2) for part in qkv.view(len(bias), size, 3, heads, -1).unbind(2))
    if size <= LARGEST_MULTIPLIED_PATCH:
        mixed = torch.add(bias, q @ k.contiguous().mT, alpha=q.shape[-1] ** -0.5).softmax(-1) @ v
    else:
        mixed = torch.nn.functional.scaled_dot_product_attention(q, k, v, bias)
    return mixed.transpose(1, 2).reshape(len(qkv), -1)
