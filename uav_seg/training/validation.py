"""The clouds that a run never trains on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from uav_seg.models.network import Network
from uav_seg.segmentation.segmenter import Segmenter
from uav_seg.training.config import TrainConfig, find_files
from uav_seg.training.data.class_maps import read_class_map
from uav_seg.training.data.labelled_files import UnlabelledError, read_labelled
from uav_seg.training.data.scenes import Points
from uav_seg.training.data.simulated import score_unseen, unseen
from uav_seg.training.evaluation import score_labels
from uav_seg.training.scores import Score

SCORED_KINDS = ("towers", "aerial", "flights")  # pasted scenes stand on terrain that was trained on
CHECKED_FLIGHTS = 8


class Validation:
    """A file is read with the class map of the survey that lists it, or else with the first survey's."""

    def __init__(self, config: TrainConfig) -> None:
        maps = {path: survey.class_map for survey in config.surveys for path in find_files(survey.files)}
        usual = config.surveys[0].class_map if config.surveys else "las"
        self._maps = {path: read_class_map(maps.get(path, usual)) for path in find_files(config.validation)}
        self._files: dict[Path, Points] = {}
        self.unscored: list[UnlabelledError] = []
        for path, class_map in self._maps.items():
            try:
                self._files[path] = read_labelled(path, class_map)
            except UnlabelledError as error:
                self.unscored.append(error)
        self._scenes = config.validation_scenes
        self._kinds = [kind for kind in config.drawn if kind in SCORED_KINDS and self._scenes]

    def clouds(self) -> Iterator[Points]:
        yield from self._files.values()
        for kind in self._kinds:
            yield from unseen(kind, self._scenes)

    def score(self, network: Network) -> dict[str, Score]:
        """By file, and by kind of simulated scene."""
        segmenter, scores = Segmenter(network.eval()), {}
        for path, points in self._files.items():
            predicted = segmenter.segment(points.xyz).labels
            scores[str(path)] = score_labels(points.labels, predicted, self._maps[path].insulators)[0]
        return scores | {f"simulated {kind}": score_unseen(segmenter, kind, self._scenes) for kind in self._kinds}


def wire_recall_in_flight(networks: Sequence[Network]) -> list[float]:
    """Each network's, in percent, on the same few unseen simulated flights."""
    views = [(points.xyz, points.labels) for points in unseen("flights", CHECKED_FLIGHTS)]
    return [
        Score.pooled(Score.of(truth, segmenter.segment(xyz).labels) for xyz, truth in views).recall["wire"]
        for segmenter in map(Segmenter, networks)
    ]
