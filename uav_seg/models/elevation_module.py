"""EMPower-Net's Elevation Distribution (ED) module, which any network on points can add to its input."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from uav_seg.ops.layers.norms import LayerNormRelu
from uav_seg.ops.neighbours.search import PointIndex

ELEVATION_KINDS = ("histogram", "z", "z+")  # the last two are the paper's ablations
RADIUS_M = 1.0
BIN_M = 1.0


class ElevationModule(nn.Sequential):
    """Turns each point's `profile` into `widths[-1]` features, by two MLPs of the same widths in a row."""

    def __init__(
        self, kind: str = "histogram", bins: int = 60, widths: tuple[int, ...] = (128, 64, 32), dropout: float = 0.2
    ) -> None:
        super().__init__()
        self.kind, self.bins = kind, bins
        for before, after in pairwise(({"histogram": bins, "z": 1, "z+": 2}[kind], *widths, *widths)):
            self.extend([nn.Linear(before, after), LayerNormRelu(after), nn.Dropout(dropout)])

    def profile(self, points: PointIndex, height: Tensor, unit_m: float = 1.0) -> Tensor:
        """The module's input. The points' coordinates are in `unit_m`; their `height` (N,) is z, of order one."""
        if self.kind == "z":
            return height[:, None]
        counts, rise = points.columns(RADIUS_M / unit_m, self.bins, BIN_M / unit_m)
        if self.kind == "z+":  # the column's mean height, from the point, as a share of the column's reach
            return torch.stack([height, rise / (counts.sum(1) + 1) * (2 * unit_m / (self.bins * BIN_M))], 1)
        return counts.div_(counts.amax(1, keepdim=True).clamp_(min=1))
