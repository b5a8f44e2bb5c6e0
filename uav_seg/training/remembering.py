"""Keeps a network that is being fine-tuned from unlearning what a survey leaves out or gets wrong.

Many surveys file their wires under vegetation. A hundred steps on such labels leave a network blind to real wires,
while it still finds simulated ones.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.schemes import target_of
from uav_seg.segmentation.segmenter import Segmenter, load_segmenter
from uav_seg.training.data.scenes import POWER, WIRE, Points, Scene
from uav_seg.training.data.store import fingerprint

log = logging.getLogger(__name__)

TARGET_OF_LABEL = np.array([target_of(label) for label in Label], np.uint32)
LEAST_POINTS_TO_TELL = 100
LEAST_AGREEMENT = 0.3  # of the labelled points; wrong codes give far less, and land of a new kind far more


@dataclass(frozen=True)
class Memory:
    """What the starting weights make of a survey."""

    segmenter: Segmenter
    weights_hash: str
    fills_gaps: bool  # false where a teacher speaks for the unlabelled points

    @classmethod
    def of(cls, weights: Path, device: str, fills_gaps: bool) -> "Memory":
        return cls(load_segmenter(weights, device), fingerprint(weights.read_bytes()), fills_gaps)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.weights_hash, self.fills_gaps)

    def scene(self, points: Points, path: Path) -> Scene:
        """Crops are centred by the file's own labels, or they would crowd round a few false wires."""
        xyz, given = points.xyz, points.targets
        seen = TARGET_OF_LABEL[self.segmenter.segment(xyz).labels]
        doubted = overruled(given, seen)
        agreement = np.mean((given & seen)[given != 0] != 0)
        if agreement < LEAST_AGREEMENT and np.count_nonzero(given) >= LEAST_POINTS_TO_TELL:
            log.warning(
                "%s: the model agrees with %.0f%% of its labels; is the class map right?", path, 100 * agreement
            )
        elif doubted.sum() >= LEAST_POINTS_TO_TELL:
            log.warning(
                "%s: the model takes %d points for wire or tower that the file does not. They are learnt as the model "
                "has them; if the file is right, use --trust-labels",
                path,
                doubted.sum(),
            )
        remembered = doubted | (self.fills_gaps & (given == 0))
        return Scene.of(Points(xyz, np.where(remembered, seen, given)), centres=~remembered)


def overruled(given: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(N,) bool: where a file's targets would take away a margin that the model's give.

    A file that has wires is believed about where they end and the tower begins.
    """
    not_power = (seen & POWER != 0) & (given & POWER == 0)
    wire_as_tower = (seen == WIRE) & (not (given & WIRE).any())
    return (given != 0) & (not_power | wire_as_tower)
