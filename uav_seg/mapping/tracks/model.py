"""What the planner is told of moving things."""

from typing import NamedTuple

import numpy as np


class Tracks(NamedTuple):
    """Balls that move in straight lines and widen. A long thing is several."""

    time: float  # the stamp of the scan at which `position` holds
    position: np.ndarray  # (N, 3) float64, in world metres
    velocity: np.ndarray  # (N, 3)
    radius: np.ndarray  # (N,) metres; holds the piece at `time`
    doubt: np.ndarray  # (N,) m/s by which the radius grows with time


NO_TRACKS = Tracks(0.0, np.empty((0, 3)), np.empty((0, 3)), np.empty(0), np.empty(0))
