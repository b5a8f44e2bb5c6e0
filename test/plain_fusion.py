"""Global-local fusion in plain eager PyTorch, on a network's own weights: the tests' reference."""

import torch
from torch.nn import functional

from uav_seg.ops.layers.sparse import EPSILON


def branch(module, stages):
    return module.head(backbone(module.backbone, stages))


def backbone(network, stages):
    x, skips, used = network.embed(stages[0].level.features), [], [0] * len(stages)

    def run(blocks, x, depth):
        for each in blocks:
            stage = stages[depth]
            x = block(each, x, stage.level.neighbours, stage.patches[used[depth] % len(stage.patches)])
            used[depth] += 1
        return x

    for depth, stage in enumerate(stages):
        if depth:
            skips.append(x)
            down, parent = network.down[depth - 1], stages[depth - 1].level.parent
            x, features = down.project(x), stage.level.features
            pooled = x.new_zeros(len(features), x.shape[1])
            pooled = pooled.scatter_reduce(0, parent[:, None].expand_as(x), x, "amax", include_self=False)
            x = functional.gelu(norm(pooled + down.embed(features)))
        x = run(network.encoders[depth], x, depth)
    for depth in reversed(range(len(skips))):
        up, parent = network.up[depth], stages[depth].level.parent
        x = functional.gelu(norm(up.project(x))).index_select(0, parent) + functional.gelu(norm(up.skip(skips[depth])))
        x = run(network.decoders[depth], x, depth)
    return x


def block(module, x, neighbours, patches):
    x = x + position(module.position, x, neighbours)
    x = x + module.project(attention(module.qkv(norm(x)), patches, module.heads))
    return x + module.reduce(functional.gelu(module.expand(norm(x))))


def norm(x):
    return functional.layer_norm(x, x.shape[1:])


def position(module, x, neighbours):
    """As sparse convolution libraries do it: one offset at a time, over the voxels that have a neighbour there."""
    depthwise = torch.is_tensor(module.taps)
    total = (module.bias if depthwise else module.taps.bias).repeat(len(x), 1)
    for offset, found in enumerate(neighbours.T):
        rows = (found >= 0).nonzero()[:, 0]
        seen = x.index_select(0, found[rows])
        seen = seen * module.taps[offset] if depthwise else seen @ module.taps.weight.chunk(27, 1)[offset].T
        total.index_add_(0, rows, seen.to(total.dtype))
    if depthwise:
        return module.mix(total * (total.square().mean(1, keepdim=True) + EPSILON).rsqrt())
    return module.norm(module.mix(total))


def attention(qkv, patches, heads):
    q, k, v = qkv.index_select(0, patches.rows.flatten()).view(*patches.rows.shape, 3, heads, -1).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(q, k, v, patches.bias.to(q.dtype))
    return mixed.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, patches.slots)
