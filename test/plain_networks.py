"""EMPower-Net and PHAM-PointNet++ as their equations read, in plain eager PyTorch, on a network's own weights.

This is what the tests compare the networks with. It is written as public PyTorch versions of these networks are:
float32, distances by matrix product, and an array for every point's neighbours.
Searches take one tile, and add no rows of padding.
"""

import math

import torch
from torch.nn import functional

from uav_seg.models.elevation_module import BIN_M, RADIUS_M
from uav_seg.models.empower import Empower, EmpowerSearches
from uav_seg.models.pham import INTERPOLATED, STRIDE, Balls, PhamSearches
from uav_seg.models.point_sets import Sample
from uav_seg.ops.layers.attention import LONGEST_OFFSET

QUERIES_AT_ONCE = 512


def search(network, inputs):
    return (search_empower if isinstance(network, Empower) else search_pham)(network, inputs)


def classify(network, inputs, found):
    return (classify_empower if isinstance(network, Empower) else classify_pham)(network, inputs, found)


def nearest(xyz, queries, count, radius=math.inf):
    found = []
    for part in queries.split(QUERIES_AT_ONCE):
        distance, rows = torch.cdist(part, xyz).topk(min(count, len(xyz)), largest=False)
        rows = rows.where(distance < radius, rows[:, :1])
        found.append(torch.cat([rows, rows[:, :1].expand(-1, count - rows.shape[1])], 1))
    return torch.cat(found)


def farthest(xyz, count):
    picks, squares = torch.zeros(count, dtype=torch.long, device=xyz.device), torch.full_like(xyz[:, 0], math.inf)
    axes = xyz.T.contiguous()
    for n in range(1, count):
        squares = torch.minimum(squares, (axes - axes[:, picks[n - 1], None]).square().sum(0))
        picks[n] = squares.argmax()
    return picks


def elevation_profile(module, xyz, height):
    """The ED module's input. xyz is in metres."""
    if module.kind == "z":
        return height[:, None]
    counts, rise = xyz.new_zeros(len(xyz), module.bins), xyz.new_zeros(len(xyz))
    for part in torch.arange(len(xyz), device=xyz.device).split(QUERIES_AT_ONCE):
        i, j = (torch.cdist(xyz[part, :2], xyz[:, :2]) < RADIUS_M).nonzero().T
        i, above = part[i], xyz[j, 2] - xyz[part[i], 2]
        layer = (above / BIN_M + module.bins / 2).floor().long()
        counted = (i != j) & (layer >= 0) & (layer < module.bins)
        counts.index_put_((i[counted], layer[counted]), xyz.new_ones(()), accumulate=True)
        rise.index_add_(0, i[counted], above[counted])
    if module.kind == "z+":
        return torch.stack([height, rise / (counts.sum(1) + 1) / (module.bins * BIN_M / 2)], 1)
    return counts / counts.amax(1, keepdim=True).clamp(min=1)


def sample(xyz, stride, count, power):
    rows = farthest(xyz, math.ceil(len(xyz) / stride))
    near = nearest(xyz[rows], xyz, count)
    weights = 1 / ((xyz[rows][near] - xyz[:, None]).norm(dim=2) + 1) ** power
    return Sample(rows, xyz[rows], [], near, weights / weights.sum(1, keepdim=True))


def _profiles(network, inputs):
    module = network.stem.elevation
    return module and elevation_profile(module, inputs.xyz * network.settings.voxel_m, inputs.height)


def search_empower(network, inputs):
    settings, xyz, samples = network.settings, inputs.xyz, []
    for stride in settings.strides if settings.multi_resolution else ():
        samples.append(sample(xyz, stride, settings.interpolated, 1))
        xyz = samples[-1].xyz
    return EmpowerSearches(_profiles(network, inputs), nearest(inputs.xyz, inputs.xyz, settings.neighbours), samples)


def search_pham(network, inputs):
    xyz, block, levels = inputs.xyz, inputs.block, []
    for depth in range(len(network.down)):
        centres, radius = sample(xyz, STRIDE, INTERPOLATED, 2), network.settings.radius * 2**depth
        members, block = nearest(xyz, centres.xyz, network.settings.neighbours, radius), block[centres.rows]
        levels.append(Balls(centres, members, (xyz[members] - centres.xyz[:, None]) / radius, block))
        xyz = centres.xyz
    return PhamSearches(_profiles(network, inputs), levels)


def run(layers, x):
    """On the last axis."""
    for layer in layers:
        x = layer(x.flatten(0, -2)).unflatten(0, x.shape[:-1])
    return x


def take(x, rows):
    return x.index_select(0, rows.flatten()).view(*rows.shape, -1)


def on_concatenated(layers, parts, bias=None):
    """One linear layer, whose weights are those of `layers` side by side."""
    return functional.linear(torch.cat(parts, -1), torch.cat([layer.weight for layer in layers], 1), bias)


def stem(module, inputs, profiles):
    layers, parts, rows = list(module.levels), [inputs.features[0]], slice(None)
    for parents, features in zip(inputs.parents, inputs.features[1:], strict=True):
        rows = parents[rows]
        parts.append(features[rows])
    if module.elevation:
        layers.append(module.from_elevation)
        parts.append(run(module.elevation, profiles))
    return on_concatenated(layers, parts, layers[0].bias)


def transformer_block(block, x, xyz, neighbours):
    """y_i = sum_j softmax(γ(φ(x_i) − ψ(x_j) + δ)) ⊙ (α(x_j) + δ), with δ = θ(p_i − p_j)."""
    x = block.widen(x)
    y = run(block.enter, x)
    delta = block.position((xyz[:, None] - take(xyz, neighbours)).clamp(-LONGEST_OFFSET, LONGEST_OFFSET))
    weights = block.score(block.query(y)[:, None] - take(block.key(y), neighbours) + delta).softmax(1)
    values = (take(block.value(y), neighbours) + delta).unflatten(2, (-1, weights.shape[2]))
    return x + run(block.leave, (weights[:, :, None] * values).sum(1).flatten(1))


def merge(module, own, sparse, level):
    interpolated = (take(sparse, level.nearest) * level.weights[..., None]).sum(1)
    return on_concatenated([module.own, module.sparse], [own, interpolated])


def classify_empower(network, inputs, found):
    x = stem(network.stem, inputs, found.profiles)
    for block in network.backbone:
        x = transformer_block(block, x, inputs.xyz, found.neighbours)
    levels, skips = list(zip(network.resolutions, found.samples, strict=True)), []
    for module, level in levels:
        skips.append(x)
        x = run(module.encode, take(x, level.rows))
    for module, level in reversed(levels):
        skip = skips.pop()
        x = skip + run(module.compress, merge(module.merge, skip, x, level))
    return network.head(x)


def hybrid_attention(module, features, block):
    """M_c = σ(MLP(F_max) + MLP(F_avg)) ⊗ F and M_s = σ(f(F_max, F_avg)) ⊗ F, for each block's points F."""

    def channel(f):
        return (module.channel(f.amax(0)) + module.channel(f.mean(0))).sigmoid() * f

    def spatial(f):
        return (torch.stack([f.amax(1), f.mean(1)], 1) @ module.spatial[:2] + module.spatial[2]).sigmoid()[:, None] * f

    order = block.argsort()
    parts = take(features, order).split(block.unique(return_counts=True)[1].tolist())
    parts = [f + channel(f) + spatial(f) if module.parallel else spatial(channel(f)) for f in parts]
    return take(torch.cat(parts), order.argsort())


def set_abstraction(module, x, balls):
    x = on_concatenated([module.from_offset, module.from_features], [balls.offsets, take(x, balls.members)])
    x = run(module.norms[:1], x)
    for layer, norm in zip(module.layers, module.norms[1:], strict=True):
        x = run([layer, norm], x)
    return x.amax(1)


def classify_pham(network, inputs, found):
    x, skips = stem(network.stem, inputs, found.profiles), []
    for depth, balls in enumerate(found.levels):
        skips.append(x)
        x = set_abstraction(network.down[depth], x, balls)
        if network.attention:
            x = hybrid_attention(network.attention[depth], x, balls.block)
    for module, balls in zip(reversed(network.up), reversed(found.levels), strict=True):
        x = run(module.mlp, merge(module.merge, skips.pop(), x, balls.sample))
    return network.head(run(network.last, x))
