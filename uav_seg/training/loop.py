"""A training run, which can be stopped at any time and started again."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import torch

from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import check_output
from uav_seg.io.outputs.claims import claim
from uav_seg.models.catalogue import weights_path
from uav_seg.models.network import network_type
from uav_seg.models.weights_file import load_weights, save_weights
from uav_seg.training.config import TrainConfig, read_config
from uav_seg.training.data.labelled_files import is_cloud
from uav_seg.training.data.mixture import Mixture
from uav_seg.training.data.store import SceneStore
from uav_seg.training.fine_tuning import fine_tuning_config
from uav_seg.training.learning_curves import PICTURE_SUFFIX, TABLE_SUFFIX, check_curve_files
from uav_seg.training.processes import this_process
from uav_seg.training.recipe import Recipe
from uav_seg.training.remembering import Memory
from uav_seg.training.run import Run
from uav_seg.training.scores import Score
from uav_seg.training.validation import Validation, wire_recall_in_flight

log = logging.getLogger(__name__)

CHECKPOINT_PERIOD_S = 30.0
MOST_WIRE_RECALL_LOST = 2.0  # in percentage points

Progress = Callable[[int, int, float], None]


@dataclass(frozen=True)
class Trained:
    weights: Path
    steps: int
    loss: float  # the mean over the last steps
    validation: dict[str, Score]  # by file, and by kind of simulated scene
    before: dict[str, Score]  # the same for the weights that it started from, if any
    wire_recall: dict[str, float]  # `before` and `after`, in simulated flight; empty for a new network


def train(
    config: str | Path | TrainConfig,
    output: str | Path | None = None,
    steps: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    *,
    model: str | Path | None = None,
    class_map: str | Path | None = None,
    trust_labels: bool = False,
) -> Trained | None:
    """Trains as a config says, or fine-tunes `model` on a folder or a cloud whose labels `class_map` explains.

    It goes on from the checkpoint of a run that was cut short. `output`, `steps` and `trust_labels` take the place of
    the config's. `progress` is given the steps done, all steps and the loss. Under `torchrun`, only the first process
    reports progress, writes, and returns something.
    """
    source = "config" if isinstance(config, TrainConfig) else str(config)
    config = _config(config, source, model, class_map)
    if steps is not None and steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}")
    changes = {"steps": steps or config.steps, "trust_labels": trust_labels or config.trust_labels}
    config = config.model_copy(update=changes)
    config.check(source)
    weights = _output(config, source, output)
    checkpoint, store = weights.with_suffix(".checkpoint"), SceneStore(weights.with_suffix(".scenes"))
    with this_process(device) as process, claim(None if process.rank else weights):
        try:
            validation = Validation(config)
            run = Run(_recipe(config, process.device), process, checkpoint)
            mixture = Mixture.read(config, store, _memory(config, process.device))
            for cause in validation.unscored:
                log.warning("not scored: %s", cause)
            _learn(run, mixture, validation, weights, progress)
            if process.rank:
                return None
            trained = _finish(run, validation, weights)
            checkpoint.unlink()
            return trained
        finally:
            if not process.rank and not checkpoint.exists():
                store.clear_scratch()


def _config(
    given: str | Path | TrainConfig, source: str, model: str | Path | None, class_map: str | Path | None
) -> TrainConfig:
    if not isinstance(given, TrainConfig):
        if not Path(given).exists():
            raise InputError(f"{given}: no such file or folder")
        if Path(given).is_dir() or is_cloud(Path(given)):
            return fine_tuning_config(Path(given), str(model or "empower-lite"), str(class_map or "las"))
    if model or class_map:
        raise InputError(f"{source}: --model and --class-map go with clouds; a config has `start_from` and `class_map`")
    return given if isinstance(given, TrainConfig) else read_config(given)


def _output(config: TrainConfig, source: str, output: str | Path | None) -> Path:
    weights = config.output if output is None else Path(output)
    if weights is None:
        raise InputError(f"{source}: name the weights file to write, with --out or a config's `output`")
    if weights.suffix != ".safetensors":
        raise InputError(f"{weights}: the output's name must end in .safetensors")
    check_output(weights, [weights_path(model) for model in (config.start_from, config.teacher) if model])
    check_curve_files(weights)
    return weights


def _recipe(config: TrainConfig, device: torch.device) -> Recipe:
    if config.start_from:
        network = load_weights(config.start_from, device)
    else:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(config.seed)
            network = network_type(config.model)(config.network_settings()).to(device)
    teacher = load_weights(config.teacher, device) if config.teacher else None
    if network.name == "fusion":
        from uav_seg.training.fusion_recipe import FusionRecipe

        return FusionRecipe(network.train(), config, teacher)
    return Recipe(network.train(), config, teacher)


def _memory(config: TrainConfig, device: torch.device) -> Memory | None:
    if not config.start_from or config.trust_labels:
        return None
    return Memory.of(weights_path(config.start_from, device.type), str(device), fills_gaps=not config.teacher)


def _learn(run: Run, mixture: Mixture, validation: Validation, weights: Path, progress: Progress | None) -> None:
    config, saved_at = run.config, time.monotonic()
    while run.step < config.steps:
        try:
            run.learn(mixture)
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "memory" not in str(error):  # PyTorch has no type for it on a CPU
                raise
            raise InputError("a training step does not fit in memory; lower voxels_per_step or crop_voxels") from error
        if run.process.rank:
            continue
        if config.validate_every and run.step % config.validate_every == 0 and run.step < config.steps:
            _note(run, validation.score(run.network))
            run.network.train()
        if time.monotonic() - saved_at > CHECKPOINT_PERIOD_S:
            run.save()
            run.curves.write_table(weights.with_suffix(TABLE_SUFFIX))
            saved_at = time.monotonic()
        if progress:
            progress(run.step, config.steps, run.loss)


def _note(run: Run, scores: dict[str, Score]) -> None:
    if scores:
        run.curves.miou.append((run.step, fmean(score.miou for score in scores.values())))


def _finish(run: Run, validation: Validation, weights: Path) -> Trained:
    run.save()  # scoring takes a while, and may be cut short too
    run.network.eval()
    run.recipe.tune(validation.clouds())
    save_weights(weights, run.network)
    saved = load_weights(weights, run.process.device)
    scores, before, recall = validation.score(saved), {}, {}
    if run.config.start_from:
        start = load_weights(run.config.start_from, run.process.device)
        before = validation.score(start)
        recall = dict(zip(("before", "after"), wire_recall_in_flight([start, saved]), strict=True))
        if recall["after"] < recall["before"] - MOST_WIRE_RECALL_LOST:
            log.warning("%s misses more wire in simulated flight than it did before: do not fly with it", weights)
    _note(run, scores)
    run.curves.write_table(weights.with_suffix(TABLE_SUFFIX))
    run.curves.draw(weights.with_suffix(PICTURE_SUFFIX))
    return Trained(weights, run.step, run.loss, scores, before, recall)
