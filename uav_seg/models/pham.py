"""PHAM-PointNet++: PointNet++ with channel and spatial attention, side by side, after each set abstraction."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from uav_seg.models.chunks import in_chunks
from uav_seg.models.point_layers import Merge, PointNetwork, PointSettings, Stem, require_range, require_widths
from uav_seg.models.point_sets import PointInput, Sample, nearest_in_tiles, offsets_to, sample_levels
from uav_seg.ops.layers.norms import BatchNormRelu

ATTENTIONS = ("pham", "cbam", "none")
STRIDE = 4  # each level keeps a quarter of the points, in balls twice as wide
INTERPOLATED = 3
CHANNEL_REDUCTION = 8
CACHED_VALUES = 1 << 20  # of one layer's output for a chunk of balls


@dataclass(frozen=True)
class PhamSettings(PointSettings):
    """The defaults are those of PointNet++ for scenes, with balls that fit the voxels."""

    elevation: str = "none"
    attention: str = "pham"
    neighbours: int = 32  # in a ball
    radius: float = 4.0  # of the first level's balls, in voxels
    stem_width: int = 32
    widths: tuple[int, ...] = (64, 128, 256, 512)  # of each set abstraction's output; its other layers are half as wide
    layers: int = 3  # in a set abstraction
    up_widths: tuple[int, ...] = (128, 128, 256, 256)  # of each feature propagation, finest first

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.attention not in ATTENTIONS:
            raise ValueError(f"attention must be one of: {', '.join(ATTENTIONS)}")
        require_range(1, 64, neighbours=self.neighbours, radius=self.radius)
        require_range(1, 4, layers=self.layers)
        require_widths(widths=self.widths, up_widths=self.up_widths, stem_width=(self.stem_width,))
        if len(self.widths) != len(self.up_widths) or any(width % 32 for width in self.widths):
            raise ValueError("widths must be multiples of 32, and up_widths must list the same levels")


@dataclass(frozen=True)
class Balls:
    sample: Sample  # their centres
    members: Tensor  # (M, K) int32, in the level before
    offsets: Tensor  # (M, K, 3), in radii
    block: Tensor  # (M,) int64


@dataclass(frozen=True)
class PhamSearches:
    profiles: Tensor | None
    levels: list[Balls]


class HybridAttention(nn.Module):
    """PHAM adds both attentions' outputs to its input. CBAM passes the one's output through the other."""

    def __init__(self, width: int, parallel: bool) -> None:
        super().__init__()
        self.parallel = parallel
        narrow = width // CHANNEL_REDUCTION
        self.channel = nn.Sequential(nn.Linear(width, narrow, bias=False), nn.ReLU(), nn.Linear(narrow, width, False))
        self.spatial = nn.Parameter(torch.zeros(3))  # the weights of a point's greatest and mean feature, and a bias

    def forward(self, x: Tensor, block: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            features = x.float()
            channel = self.channel(_pool_blocks(features, block)).sum(0).sigmoid().index_select(0, block)
            if self.parallel:
                return (features * (channel + (self._spatial(features) + 1))).to(x.dtype)
            features = features * channel
            return (features * self._spatial(features)).to(x.dtype)

    def _spatial(self, x: Tensor) -> Tensor:
        by_greatest, by_mean, bias = self.spatial
        return (x.amax(1, keepdim=True) * by_greatest + x.mean(1, keepdim=True) * by_mean + bias).sigmoid()


def _pool_blocks(x: Tensor, block: Tensor) -> Tensor:
    """(2, B, C): the greatest and the mean of each block's features, which are not negative."""
    counts = block.bincount()
    zeros = x.new_zeros(len(counts), x.shape[1])
    greatest = zeros.scatter_reduce(0, block[:, None].expand_as(x), x, "amax")
    return torch.stack([greatest, zeros.index_add(0, block, x) / counts.clamp(min=1)[:, None]])


class SetAbstraction(nn.Module):
    """An MLP on the offset and features of each point in a ball, then the greatest values in the ball."""

    def __init__(self, before: int, width: int, layers: int) -> None:
        super().__init__()
        widths = [*[width // 2] * (layers - 1), width]
        # The first layer, in two parts: a point's features are multiplied once, not for each ball that holds it.
        self.from_features = nn.Linear(before, widths[0], bias=False)
        self.from_offset = nn.Linear(3, widths[0], bias=False)
        self.layers = nn.ModuleList(nn.Linear(*pair, bias=False) for pair in pairwise(widths))
        self.norms = nn.ModuleList(BatchNormRelu(each) for each in widths)
        self.width = width

    def forward(self, x: Tensor, balls: Balls) -> Tensor:
        multiplied = in_chunks(lambda rows: self.from_features(x[rows]), x, self.training)
        count = balls.members.shape[1]

        def pooled(rows: slice) -> Tensor:
            members = multiplied.index_select(0, balls.members[rows].flatten())
            members = members.addmm(balls.offsets[rows].flatten(0, 1), self.from_offset.weight.T)
            for norm, layer in zip(self.norms, self.layers, strict=False):
                members = layer(norm(members))
            return self.norms[-1](members).unflatten(0, (-1, count)).amax(1)

        return in_chunks(pooled, balls.members, self.training, max(16, CACHED_VALUES // (count * self.width)))


class FeaturePropagation(nn.Module):
    def __init__(self, own_width: int, sparse_width: int, width: int) -> None:
        super().__init__()
        self.merge = Merge(own_width, sparse_width, width)
        self.mlp = nn.Sequential(BatchNormRelu(width), nn.Linear(width, width, bias=False), BatchNormRelu(width))

    def forward(self, x: Tensor, sparse: Tensor, sample: Sample) -> Tensor:
        multiplied = self.merge.multiply(sparse)
        return in_chunks(lambda rows: self.mlp(self.merge(x, multiplied, sample, rows)), x, self.training)


class Pham(PointNetwork):
    name = "pham"
    settings_type = PhamSettings
    settings: PhamSettings

    def __init__(self, settings: PhamSettings) -> None:
        super().__init__(settings)
        widths, up_widths = (settings.stem_width, *settings.widths), (*settings.up_widths, settings.widths[-1])
        self.stem = Stem(settings, widths[0])
        self.down = nn.ModuleList(SetAbstraction(*pair, settings.layers) for pair in pairwise(widths))
        attended = settings.widths if settings.attention != "none" else ()
        self.up = nn.ModuleList(
            FeaturePropagation(own, sparse, width)
            for own, (width, sparse) in zip(widths, pairwise(up_widths), strict=False)
        )
        self.last = nn.Sequential(nn.Linear(up_widths[0], up_widths[0], bias=False), BatchNormRelu(up_widths[0]))
        self.head = nn.Linear(up_widths[0], len(self.scheme))
        # Made last, so that one seed starts the other layers alike with and without it.
        self.attention = nn.ModuleList(HybridAttention(width, settings.attention == "pham") for width in attended)

    def forward(self, inputs: PointInput) -> Tensor:
        return self.classify(inputs, self.search(inputs))

    def search(self, inputs: PointInput) -> PhamSearches:
        """All that depends on where the points are, and on no weight."""
        xyz, block, tiles, radius = inputs.xyz, inputs.block, inputs.index_tiles(), self.settings.radius
        found = PhamSearches(self.stem.profiles(inputs, tiles), [])
        for sample in sample_levels(xyz, tiles, [STRIDE] * len(self.down), INTERPOLATED, power=2):
            members = nearest_in_tiles(tiles, sample.tiles, self.settings.neighbours, radius)
            block = block[sample.rows]
            found.levels.append(Balls(sample, members, offsets_to(xyz, members, sample.xyz).div_(radius), block))
            xyz, tiles, radius = sample.xyz, sample.tiles, 2 * radius
        return found

    def classify(self, inputs: PointInput, found: PhamSearches) -> Tensor:
        x, skips = self.stem(inputs, found.profiles), []
        for depth, balls in enumerate(found.levels):
            skips.append(x)
            x = self.down[depth](x, balls)
            if self.attention:
                x = self.attention[depth](x, balls.block)
        for propagate, balls in zip(reversed(self.up), reversed(found.levels), strict=True):
            x = propagate(skips.pop(), x, balls.sample)
        return in_chunks(lambda rows: self.head(self.last(x[rows])), x, self.training)
