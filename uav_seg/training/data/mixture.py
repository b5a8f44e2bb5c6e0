"""Where each crop of a training run comes from. Crops depend only on the config and the generator that is given."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.errors import InputError
from uav_seg.training.config import SceneKind, TrainConfig, find_files
from uav_seg.training.data import augment
from uav_seg.training.data.class_maps import ClassMap
from uav_seg.training.data.labelled_files import read_each, read_labelled
from uav_seg.training.data.planting import with_plants
from uav_seg.training.data.scenes import POWER, Points, Scene
from uav_seg.training.data.simulated import FIRST_TRAINING_SEED, simulate
from uav_seg.training.data.store import SceneStore, fingerprint
from uav_seg.training.remembering import Memory

MOST_POINTS_PER_VOXEL = 10  # of a typical crop; more add time and nothing else
LEAST_SURVEY_VOXELS = 100


class Mixture:
    def __init__(self, config: TrainConfig, surveys: Sequence[list[Scene]], store: SceneStore) -> None:
        """`surveys` holds the files of each of the config's surveys."""
        self._config, self._store, self._drawn = config, store, config.drawn
        self._real = [scene for scenes in surveys for scene in scenes]
        self._hosts = fingerprint([(len(scene.points), int(scene.points.targets.sum())) for scene in self._real])
        self._woods = [scene for scene in self._real if len(scene.places.get(Label.VEGETATION, ())) > 200]
        self._woods = [scene for scene in self._woods if scene.points_per_m2 > 4]
        self._sources: list[Callable[[np.random.Generator], Scene]] = [partial(_real, scenes) for scenes in surveys]
        self._sources += [partial(self._any_simulated, kind) for kind in self._drawn]
        shares = np.array([each.share for each in config.surveys] + [each.share for each in self._drawn.values()])
        self._shares = shares / shares.sum()

    @classmethod
    def read(cls, config: TrainConfig, store: SceneStore, memory: Memory | None = None) -> "Mixture":
        surveys, held_out = [], set(find_files(config.validation))
        for survey in config.surveys:
            paths = [path for path in find_files(survey.files) if path not in held_out]
            if not paths:
                raise InputError(f"{survey.files[0]}: every file of this survey is held out for validation")
            read = partial(_read_scene, class_map=survey.meanings(), store=store, memory=memory)
            surveys.append([scene for _, scene in read_each(paths, read)])
            if sum(scene.area_m2 * scene.voxels_per_m2 for scene in surveys[-1]) < LEAST_SURVEY_VOXELS:
                cause = f"its points fill fewer than {LEAST_SURVEY_VOXELS} voxels of 0.5 m"
                raise InputError(f"{survey.files[0]}: is too small to learn from: {cause}")
        return cls(config, surveys, store)

    def crops(self, rng: np.random.Generator) -> Iterator[Points]:
        while True:
            source = self._sources[rng.choice(len(self._sources), p=self._shares)]
            crop = self._crop(rng, source(rng))
            if len(crop):
                yield crop

    def simulated(self, kind: SceneKind, index: int) -> list[Scene]:
        name = f"{kind}-{self._hosts}-{index}" if kind == "pasted" else f"{kind}-{index}"
        return self._store.get(name, partial(simulate, kind, FIRST_TRAINING_SEED + index, self._real))

    def _any_simulated(self, kind: SceneKind, rng: np.random.Generator) -> Scene:
        views = self.simulated(kind, int(rng.integers(self._drawn[kind].scenes)))
        return views[rng.integers(len(views))]

    def _crop(self, rng: np.random.Generator, scene: Scene) -> Points:
        share = np.exp(rng.uniform(-3.2, 0)) if rng.random() < (0.4 if scene.from_above else 0.15) else 1.0
        share = max(share, min(1.0, 0.4 / scene.points_per_m2)) if scene.from_above else share
        density = share * scene.points_per_m2
        # Most crops are small, for variety within a step. A few show the network a whole hall or span.
        size = (rng.uniform(0.5, 1.4) if rng.random() < 0.92 else rng.uniform(2, 4.5)) * self._config.crop_voxels
        side_m = np.sqrt(size / min(scene.voxels_per_m2, density))
        side_m = float(np.clip(side_m, *np.sqrt(self._config.crop_voxels) * np.array([0.28, 1.55])))
        points = scene.square(scene.pick(rng) + side_m * rng.uniform(-0.3, 0.3, 3), side_m)
        if points.only(POWER).sum() > 300 and rng.random() < 0.25:  # a tower or span cut out, with no ground
            points = scene.square(scene.pick(rng, Label.TOWER), side_m)
            points = augment.cut_out(rng, augment.thinned(rng, points, np.sqrt(share)))
        else:
            points = augment.thinned(rng, points, share)
            if scene.from_above:
                points = self._vary_land(rng, points, density)
        points = augment.thinned(rng, points, MOST_POINTS_PER_VOXEL * self._config.crop_voxels / max(len(points), 1))
        for change, chance in ((augment.patchy, 0.15), (augment.with_strays, 0.2)):
            if len(points) and rng.random() < chance:
                points = change(rng, points)
        return augment.reshaped(rng, augment.blurred(rng, points))

    def _vary_land(self, rng: np.random.Generator, points: Points, density: float) -> Points:
        if self._woods and rng.random() < 0.35:
            points = with_plants(rng, points, density, self._woods[rng.integers(len(self._woods))])
        for change, chance in ((augment.canopy_only, 0.3), (augment.with_hole, 0.15), (augment.sliver, 0.1)):
            if len(points) and rng.random() < chance:
                points = change(rng, points)
        return points


def _real(scenes: list[Scene], rng: np.random.Generator) -> Scene:
    weights = np.array([scene.area_m2 for scene in scenes]) ** 0.25  # a small file still shows a kind of land
    return scenes[rng.choice(len(scenes), p=weights / weights.sum())]


def _read_scene(path: Path, class_map: ClassMap, store: SceneStore, memory: Memory | None) -> Scene:
    def read() -> list[Scene]:
        points = read_labelled(path, class_map)
        points = Points((points.xyz - np.median(points.xyz, axis=0)).astype(np.float32), points.targets)
        return [memory.scene(points, path) if memory else Scene.of(points)]

    facts = str(path), path.stat().st_size, path.stat().st_mtime_ns, class_map.model_dump_json()
    return store.get(f"survey-{fingerprint(*facts, memory and memory.fingerprint)}", read)[0]
