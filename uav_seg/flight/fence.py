"""The fence of a flight whose settings give none."""

import numpy as np

from uav_seg.config import Config


def fenced(config: Config, bounds: np.ndarray) -> Config:
    """Unless it has a fence of its own, a flight stays within `bounds`: (2, 3), the low corner first."""
    fence = config.planner.bounds or tuple(bounds.ravel().tolist())
    return config.model_copy(update={"planner": config.planner.model_copy(update={"bounds": fence})})
