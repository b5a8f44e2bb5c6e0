"""One file says everything about a training run."""

import glob
import os
from collections.abc import Container, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, TypeAdapter, create_model

from uav_seg.config import Settings
from uav_seg.errors import InputError
from uav_seg.io.settings import read_settings, validate_settings
from uav_seg.models.catalogue import MODELS, NetworkSettings
from uav_seg.models.network import network_type
from uav_seg.training.data.class_maps import MAP_NAMES, Classes, ClassMap, ClassName, listed, read_class_map
from uav_seg.training.data.labelled_files import is_cloud, list_clouds

SceneKind = Literal["pasted", "towers", "aerial", "flights", "streets"]
Paths = Annotated[tuple[Path, ...], BeforeValidator(listed)]  # files, folders or patterns
Count = Annotated[int, Field(ge=1, le=10**9)]
Weight = Annotated[float, Field(gt=0, le=1e9)]
VoxelCount = Annotated[int, Field(ge=100, le=5_000_000)]

# Wires, towers and insulators are few, and matter most.
CLASS_WEIGHTS = {"other": 1.2, "vegetation": 1.25, "wire": 3.0, "tower": 2.2, "insulator": 4.0}


def _known_model(name: str) -> str:
    if name not in MODELS:
        raise ValueError(f"must be one of: {', '.join(MODELS)}")
    return name


def _class_weights(value: Any) -> Any:
    """A union would name its own branches in the message about a wrong key."""
    return value if value == "frequency" else TypeAdapter(dict[ClassName, Weight]).validate_python(value)


class Survey(Settings):
    """Real files that were labelled the same way."""

    files: Annotated[Paths, Field(min_length=1)]
    share: Weight = 1.0  # of the crops, against the other shares
    class_map: str = "las"  # a shipped map's name or a file
    classes: Classes = Field(default_factory=dict)  # codes that training reads otherwise than the map does
    insulators: Literal["wire", "tower"] | None = None  # the same, for the class that they are filed under

    def meanings(self) -> ClassMap:
        usual = read_class_map(self.class_map)
        changes = {"classes": usual.classes | self.classes, "insulators": self.insulators or usual.insulators}
        return usual.model_copy(update=changes)


class Simulated(Settings):
    share: Weight = 1.0
    scenes: Count = 100  # each is made when it is first drawn, and kept on disk


def _surveys(value: Any) -> Any:
    """One survey needs no list round it, and may be only its files."""
    files = listed(value)
    if isinstance(files, list) and files and all(isinstance(each, (str, Path)) for each in files):
        return [{"files": files}]
    return [value] if isinstance(value, dict) else value


def rehearsal(real_share: float) -> dict[SceneKind, Simulated]:
    """Four crops in ten, beside surveys of that share. They keep a fine-tuned network from forgetting flight."""
    sixth = real_share / 6
    return {"towers": Simulated(share=sixth), "aerial": Simulated(share=sixth), "flights": Simulated(share=2 * sixth)}


class TrainConfig(Settings):
    """In a file, paths are relative to that file, and may hold ~ and environment variables."""

    extends: Path | None = None  # another config, whose keys count where this one has none
    output: Path | None = None

    surveys: Annotated[tuple[Survey, ...], BeforeValidator(_surveys)] = ()
    simulated: dict[SceneKind, Simulated] = Field(default_factory=dict)
    validation: Paths = ()  # never trained on, even if a survey lists them too
    validation_scenes: Annotated[int, Field(ge=0, le=10_000)] = 0  # of each kind, from seeds that training never uses
    validate_every: Count | None = None  # steps, for the curves; the last step is always validated

    model: Annotated[str, AfterValidator(_known_model)] = "empower-lite"
    network: dict[str, Any] = Field(default_factory=dict)  # the model's own settings
    start_from: str | None = None  # a shipped model's name or a weights file, to fine-tune
    trust_labels: bool = False  # learn the surveys as they are labelled, even where that unlearns wires and towers
    teacher: str | None = None  # a shipped model's name or a weights file, to learn from
    teacher_share: Annotated[float, Field(ge=0, le=1)] = 0.5  # of a labelled voxel's target; it has all of the others'

    steps: Count = 2000
    voxels_per_step: VoxelCount = 24_000  # in each process
    crop_voxels: VoxelCount = 5000  # a typical crop, in 0.5 m voxels
    optimiser: Literal["muon", "adam", "sgd", "nag"] = "muon"
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 4e-3
    class_weights: Annotated[dict[str, float] | Literal["frequency"], PlainValidator(_class_weights)] = CLASS_WEIGHTS
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @property
    def drawn(self) -> dict[SceneKind, Simulated]:
        """The simulated scenes to train on. Fine-tuning has some unless the config says `simulated: {}`."""
        if self.start_from and "simulated" not in self.model_fields_set:
            return rehearsal(sum(survey.share for survey in self.surveys))
        return self.simulated

    def check(self, source: str) -> None:
        """Refuses what is wrong only in a whole config, and not in one that another extends."""
        if not self.surveys and not self.simulated:
            raise InputError(f"{source}: there is nothing to train on: list `surveys`, `simulated` or both")
        if "pasted" in self.simulated and not self.surveys:
            raise InputError(f"{source}: `pasted` scenes need the terrain of at least one survey")
        if self.start_from and self.network:
            raise InputError(f"{source}: `start_from` brings its own network; leave out `network`")
        self.network_settings(source)

    def network_settings(self, source: str = "config") -> NetworkSettings:
        kind = network_type(self.model).settings_type
        keys: dict[str, Any] = {field.name: (field.type, field.default) for field in fields(kind)}
        group = create_model("Network", __base__=Settings, **keys)
        values = validate_settings(self.network, group, f"{source}: network")
        try:
            return kind(**dict(values))
        except ValueError as error:
            raise InputError(f"{source}: network: {error}") from error


def read_config(path: str | Path, _heirs: tuple[Path, ...] = ()) -> TrainConfig:
    """With what it extends filled in, and with paths that hold from any folder."""
    config, folder = read_settings(path, TrainConfig), Path(path).absolute().parent

    def located(name: str | Path | None, names: Container[object] = ()) -> Any:
        return name if name is None or name in names else type(name)(_locate(name, folder))

    def patterns(paths: tuple[Path, ...]) -> tuple[Path, ...]:
        literal = Path(glob.escape(str(folder)))
        return tuple(_locate(path, folder if _locate(path, folder).exists() else literal) for path in paths)

    own = dict(config) | {
        "extends": None,
        "output": located(config.output),
        "start_from": located(config.start_from, ("auto", *MODELS)),
        "teacher": located(config.teacher, ("auto", *MODELS)),
        "validation": patterns(config.validation),
        "surveys": tuple(
            each.model_copy(update={"files": patterns(each.files), "class_map": located(each.class_map, MAP_NAMES)})
            for each in config.surveys
        ),
    }
    base = TrainConfig()
    if config.extends:
        if Path(path).resolve() in _heirs:
            raise InputError(f"{path}: extends itself")
        base = read_config(located(config.extends), (*_heirs, Path(path).resolve()))
    return base.model_copy(update={key: own[key] for key in config.model_fields_set})


def find_files(patterns: Iterable[Path]) -> list[Path]:
    found: list[str | Path] = []
    for pattern in patterns:
        matches = () if pattern.exists() else map(Path, sorted(glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
        found += [path for path in matches if path.is_dir() or is_cloud(path)] or [pattern]
    return [path.resolve() for path in list_clouds(found)]


def _locate(path: Path | str, folder: Path) -> Path:
    expanded = Path(os.path.expanduser(os.path.expandvars(path)))  # noqa: PTH111 (pathlib's raises for an unknown user)
    unset = [part for part in expanded.parts if part.startswith("$")]
    if unset and not (folder / expanded).exists():
        raise InputError(f"{path}: the environment variable {unset[0].strip('${}')} is not set")
    return folder / expanded
