"""Files of waypoints."""

from pathlib import Path

import numpy as np

from uav_seg.cloud.frame import Frame
from uav_seg.io.text.column_names import AXES
from uav_seg.io.text.queries import read_positions

MAX_WAYPOINTS = 10_000


def read_waypoints(path: str | Path, frame: Frame | None = None) -> np.ndarray:
    """(K, 3) from the columns x, y and z, in the coordinates of the survey whose frame is given; by default metres."""
    return read_positions(path, AXES, frame or Frame(), MAX_WAYPOINTS)
