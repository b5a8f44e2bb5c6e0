"""The forms in which the Python API takes clouds and settings."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.clouds import check_positions, cloud_from_array, read_cloud

if TYPE_CHECKING:
    from uav_seg.config import Config

File = str | Path
Source = File | Cloud | np.ndarray  # an array is (N, 3) metres
ConfigSource: TypeAlias = "Config | File | Mapping | None"
Progress = Callable[[float, float, str], None]  # done, total, stage


def load_cloud(source: Source, crs: str | None) -> Cloud:
    """A cloud to work in: one whose shapes show a wrong unit or a tilt is refused."""
    from uav_seg.cloud.shapes.checks import check_cloud

    cloud = as_cloud(source, crs)
    check_cloud(source if isinstance(source, (str, Path)) else "the cloud", cloud)
    return cloud


def as_cloud(source: Source, crs: str | None) -> Cloud:
    if isinstance(source, (str, Path)):
        return read_cloud(source, crs)
    if not isinstance(source, Cloud):
        return cloud_from_array(source, crs)
    if crs is not None:
        raise InputError("a Cloud already has its frame; give `crs` to read_cloud")
    try:
        check_positions(source)
    except InputError as error:
        raise InputError(f"the cloud: {error}") from error
    return source


def load_config(config: ConfigSource) -> "Config":
    """Settings from a YAML file, from nested dictionaries, or the defaults."""
    from uav_seg.config import Config
    from uav_seg.io.settings import read_settings, validate_settings

    if isinstance(config, (str, Path)):
        return read_settings(config, Config)
    return validate_settings({} if config is None else config, Config, "config")


def files_among(*arguments: object) -> list[File]:
    return [argument for argument in arguments if isinstance(argument, (str, Path))]
