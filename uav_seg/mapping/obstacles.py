"""What a trajectory must keep away from, and what the planner asks of a map."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from uav_seg.mapping.distance_field import DistanceField


@dataclass(frozen=True)
class Obstacles:
    """Axis-aligned boxes in world metres. A box holds everything that was seen or filled in within its cells."""

    low: np.ndarray  # (N, 3) float64
    high: np.ndarray  # (N, 3) float64
    label: np.ndarray  # (N,) uint8 Label
    margin: np.ndarray  # (N,) float64, the least distance to keep from the box

    def __len__(self) -> int:
        return len(self.margin)


class ObstacleSource(Protocol):
    """All that the check asks of a map."""

    def obstacles_near(self, low: np.ndarray, high: np.ndarray) -> Obstacles:
        """At least every obstacle whose margin reaches into the box."""


class Map(ObstacleSource, Protocol):
    """A survey's map or the drone's own."""

    @property
    def field(self) -> "DistanceField":
        """Guides the search and the cost."""
