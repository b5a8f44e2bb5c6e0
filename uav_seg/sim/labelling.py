"""The ways in which segmentation is made to fail in a simulated flight."""

from enum import Enum
from functools import partial

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.segmentation.schedule import Classifier, Labelled, Labeller, network
from uav_seg.sim.stopwatch import Stopwatch

LATE_PERIOD_S, LATE_DELAY_S = 5.0, 10.0


class Labels(str, Enum):
    NETWORK = "network"
    DEAD = "dead"
    LATE = "late"
    RANDOM = "random"

    @property
    def need_a_model(self) -> bool:
        return self in (Labels.NETWORK, Labels.LATE)


def make_labeller(mode: Labels, model: str, seed: int, stopwatch: Stopwatch | None = None) -> Labeller:
    """`stopwatch` times the network."""
    if mode is Labels.RANDOM:
        return Labeller(partial(_at_random, np.random.default_rng([seed, 3])))
    classify = network(model) if mode.need_a_model else None
    if classify and stopwatch:
        classify = partial(_timed, stopwatch, classify)
    return Labeller(classify, LATE_PERIOD_S, LATE_DELAY_S) if mode is Labels.LATE else Labeller(classify)


def _timed(stopwatch: Stopwatch, classify: Classifier, xyz: np.ndarray) -> Labelled:
    with stopwatch:
        return classify(xyz)


def _at_random(rng: np.random.Generator, xyz: np.ndarray) -> Labelled:
    return Labelled(xyz, rng.integers(Label.OTHER, len(Label), len(xyz), np.uint8), np.ones(len(xyz), np.float32))
