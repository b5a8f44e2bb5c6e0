"""The nodes' parameters. All nodes take the same set, so that one file serves them and a mistyped name is caught."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from uav_seg.cloud.sensors import SensorModel
from uav_seg.config import Config, Positive, Settings
from uav_seg.errors import InputError
from uav_seg.io.presets import read_sensor
from uav_seg.io.settings import validate_settings
from uav_seg.mapping.prior import PriorSettings
from uav_seg.ros.topics import MAX_LIDARS, listed
from uav_seg.sensing.locator import Frames


class SegmentationSettings(Settings):
    model: str = "auto"
    device: str = "auto"
    threads: Annotated[int, Field(ge=1, le=256)] = 1  # the other cores are for mapping and planning
    period_s: Positive = 1.0


class SimSettings(Settings):
    scenario: str = "corridor"
    seed: Annotated[int, Field(ge=0)] = 0
    fenced: bool = False  # navigation takes the world's bounds for its fence, unless it has one
    exit_when_done: bool = True


class AutopilotSettings(Settings):
    kind: Literal["none", "mavros", "px4"] = "none"
    prefix: str = ""  # of its topics, if that is not /mavros or /fmu


class ReplaySettings(Settings):
    bag: str = ""
    exit_when_done: bool = True


class NodeSettings(Config):
    lidars: Annotated[int, Field(ge=1, le=MAX_LIDARS)] = 1
    sensor: str = "auto"  # a preset, its file, or "auto"; for LiDARs that differ, one each, separated by commas
    frames: Frames = Frames()
    map_file: str = "~/.ros/uav_seg_map.npz"
    prior: PriorSettings = PriorSettings()
    waypoints_file: str = ""
    segmentation: SegmentationSettings = SegmentationSettings()
    autopilot: AutopilotSettings = AutopilotSettings()
    sim: SimSettings = SimSettings()
    replay: ReplaySettings = ReplaySettings()

    def sensors(self) -> list[SensorModel | None]:
        """One for each LiDAR."""
        sensors = [read_sensor(name) for name in listed(self.sensor)]
        if len(sensors) not in (1, self.lidars):
            raise InputError(f"'sensor' names {len(sensors)} presets, but 'lidars' is {self.lidars}")
        return sensors * (self.lidars // len(sensors))

    @model_validator(mode="after")
    def _has_sensors(self) -> "NodeSettings":
        self.sensors()
        return self


def from_parameters(parameters: dict[str, Any]) -> NodeSettings:
    """Settings from ROS's dotted names."""
    nested: dict[str, Any] = {}
    for name, value in parameters.items():
        *groups, key = name.split(".")
        group = nested
        for part in groups:
            group = group.setdefault(part, {})
            if not isinstance(group, dict):
                raise InputError(f"parameters: '{part}' is given both as a value and as a group")
        group[key] = value
    return validate_settings(nested, NodeSettings, "parameters")


def to_parameters(settings: Settings, prefix: str = "") -> dict[str, Any]:
    """Dotted names and values. ROS has no value for "not set", so those are left out."""
    parameters: dict[str, Any] = {}
    for name, value in settings:
        if isinstance(value, Settings):
            parameters |= to_parameters(value, f"{prefix}{name}.")
        elif value is not None:
            parameters[prefix + name] = list(value) if isinstance(value, tuple) else value
    return parameters
