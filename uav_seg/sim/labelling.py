"""The ways in which segmentation is made to fail in a simulated flight."""

from enum import Enum
from functools import partial

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.segmentation.schedule import Labelled, Labeller, network

LATE_PERIOD_S, LATE_DELAY_S = 5.0, 10.0


class Labels(str, Enum):
    NETWORK = "network"
    DEAD = "dead"
    LATE = "late"
    RANDOM = "random"

    @property
    def need_a_model(self) -> bool:
        return self in (Labels.NETWORK, Labels.LATE)


def make_labeller(mode: Labels, model: str, seed: int) -> Labeller:
    if mode is Labels.RANDOM:
        return Labeller(partial(_at_random, np.random.default_rng([seed, 3])))
    if mode is Labels.LATE:
        return Labeller(network(model), LATE_PERIOD_S, LATE_DELAY_S)
    return Labeller(network(model) if mode is Labels.NETWORK else None)


def _at_random(rng: np.random.Generator, xyz: np.ndarray) -> Labelled:
    return Labelled(xyz, rng.integers(Label.OTHER, len(Label), len(xyz), np.uint8), np.ones(len(xyz), np.float32))
