"""The one table of nodes, for launch files and tests. `ros2 launch` runs it, and may not see the libraries from pip."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

import yaml
from ament_index_python.packages import get_package_prefix, get_package_share_directory

from uav_seg.errors import InputError
from uav_seg.ros.topics import cloud_topic, listed

PACKAGE = "uav_seg"
REFUSED_SETTINGS = 2  # a node's exit status
DDS_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # the old name and the new
TOPICS = ("odometry", "goal_pose", "goal_2d", "waypoints", "trajectory")


@dataclass(frozen=True)
class Argument:
    name: str
    description: str
    parameter: str = ""  # what it sets, unless it is left empty
    default: str = ""
    kind: type = str

    def read(self, text: str) -> Any:
        """The value in its parameter's own type, or ROS would keep the file's."""
        try:
            if self.kind is list:
                return [float(word) for word in re.split(r"[\s,]+", text.strip("[] "))]
            return {"true": True, "false": False}[text.lower()] if self.kind is bool else self.kind(text)
        except (KeyError, ValueError):
            wanted = {bool: "true or false", int: "a whole number", list: "numbers separated by spaces"}[self.kind]
            raise InputError(f"{self.name}: should be {wanted}, but is '{text}'") from None


@dataclass(frozen=True)
class Stack:
    executables: tuple[str, ...]
    arguments: tuple[Argument, ...]
    parameter_files: tuple[str, ...] = ()  # what it changes from the defaults
    restarts: bool = False  # a node that dies is started again


@dataclass(frozen=True)
class Process:
    executable: str
    parameter_files: list[str]  # later ones win
    parameters: dict[str, Any]  # win over the files
    remappings: list[tuple[str, str]]
    ends_launch: bool  # when it exits, and is not started again
    restarts: bool = False

    def after_exit(self, status: int, is_restart: bool) -> Literal["restart", "end", "go on"]:
        """The drone may be in the air, so only refused settings at the first start may take the others down."""
        has_no_job = status == 0 and not self.ends_launch  # segmentation with no model
        if self.restarts and status != REFUSED_SETTINGS and not has_no_job:
            return "restart"
        return "end" if self.ends_launch and not is_restart else "go on"

    def command_line(self) -> list[str]:
        """What launch_ros runs, for starting the process without it."""
        options = [("--params-file", file) for file in self.parameter_files]
        options += [("-p", f"{name}:={json.dumps(value)}") for name, value in self.parameters.items()]
        options += [("-r", f"{old}:={new}") for old, new in self.remappings]
        path = Path(get_package_prefix(PACKAGE), "lib", PACKAGE, self.executable)
        return [str(path), "--ros-args", *(word for option in options for word in option)]


COMMON = (
    Argument("points", "The cloud topic, or one for each LiDAR, separated by commas.", default="points"),
    *(Argument(topic, f"The topic to use for '{topic}'.", default=topic) for topic in TOPICS),
    Argument("sensor", "A LiDAR preset or its file, or one for each LiDAR; auto goes by the returns.", "sensor"),
    Argument("model", "auto, a model's name, a weights file, or none.", "segmentation.model"),
    Argument("map_file", "The .npz file of the services save_map and load_map.", "map_file"),
    Argument("prior", "A saved map or a labelled survey, as a prior map.", "prior.file"),
    Argument("prior_origin", "'x y z yaw' of the odometry's frame in the prior; degrees.", "prior.origin", kind=list),
    Argument("waypoints_file", "A table of x, y and z, which the service start_waypoints flies.", "waypoints_file"),
    Argument("params_file", "A parameter file in place of config/uav_seg.yaml; it needs only what differs."),
    Argument("rviz", "Whether to start RViz.", default="false"),
)
MOUNT = Argument("mount", "'x y z roll pitch yaw' of the LiDAR on the body; m, degrees.", "frames.mount", kind=list)
STACKS = {
    "drone": Stack(
        ("segmentation_node", "navigation_node", "autopilot_node"),
        (
            *COMMON,
            MOUNT,
            Argument("autopilot", "mavros (PX4 or ArduCopter), px4 (its own topics), or none.", "autopilot.kind"),
            Argument("use_sim_time", "Whether to take the time from /clock.", "use_sim_time", kind=bool),
        ),
        restarts=True,
    ),
    "replay": Stack(
        ("segmentation_node", "navigation_node", "replay_node"),
        (
            Argument("bag", "A ROS 1 or ROS 2 bag: a file or a folder.", "replay.bag"),
            *COMMON,
            MOUNT,
            Argument("exit_when_done", "Whether the launch ends with the bag.", "replay.exit_when_done", kind=bool),
        ),
        ("replay.yaml",),
    ),
    "sim": Stack(
        ("segmentation_node", "navigation_node", "sim_node"),
        (
            *COMMON,
            Argument("scenario", "corridor, city, forest, or a scenario file.", "sim.scenario"),
            Argument("seed", "The seed of the world, the wind and the noise.", "sim.seed", kind=int),
            Argument("exit_when_done", "Whether the launch ends with the flight.", "sim.exit_when_done", kind=bool),
        ),
        ("sim.yaml",),
    ),
}


def config_file(name: str) -> str:
    return str(Path(get_package_share_directory(PACKAGE), "config", name))


def processes(stack: Stack, given: dict[str, str]) -> list[Process]:
    """What to start, for the launch arguments given."""
    values = {argument.name: argument.default for argument in stack.arguments} | given
    # The user's file replaces the shipped one, and is not laid over it: where two values of a parameter differ in
    # type, ROS keeps the first, so a margin of "12" in quotes would silently stay at its default.
    main = Path(values["params_file"] or config_file("uav_seg.yaml")).expanduser()
    _check_parameter_file(main)
    own = [config_file(name) for name in stack.parameter_files]
    files = [*own, str(main)] if values["params_file"] else [str(main), *own]
    parameters = {
        argument.parameter: argument.read(values[argument.name])
        for argument in stack.arguments
        if argument.parameter and values[argument.name]
    }
    clouds = listed(values["points"])
    if len(clouds) > 1:
        parameters["lidars"] = len(clouds)
    topics = {cloud_topic(lidar): name for lidar, name in enumerate(clouds)} | {name: values[name] for name in TOPICS}
    remappings = [(topic, name) for topic, name in topics.items() if name != topic]
    # Flight goes on without labels.
    return [
        Process(name, files, parameters, remappings, name != "segmentation_node", stack.restarts)
        for name in stack.executables
    ]


def _check_parameter_file(path: Path) -> None:
    """ROS passes over a file that is missing or names no node of ours, and flies with margins that nobody chose."""
    if not path.is_file():
        raise InputError(f"params_file: {path} is not a file")
    try:
        nodes = [name.rpartition("/")[2] for name in _sections(yaml.safe_load(path.read_bytes()))]
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"params_file: {path} is not valid YAML: {' '.join(str(error).split())}") from None
    ours = {name for stack in STACKS.values() for name in stack.executables}
    if not any(fnmatchcase(name, node) for node in nodes for name in ours):
        raise InputError(f"params_file: {path} sets nothing for these nodes: put it all under /**: ros__parameters:")


def _sections(tree: Any) -> Iterator[str]:
    """The keys that hold `ros__parameters`. They may lie under those of a namespace."""
    for name, value in tree.items() if isinstance(tree, dict) else ():
        yield from [str(name)] if isinstance(value, dict) and "ros__parameters" in value else _sections(value)


def dds_environment() -> dict[str, str]:
    """The Fast DDS profile under which large best-effort clouds arrive, unless the user has one of their own."""
    if any(os.environ.get(name) for name in DDS_VARIABLES) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return {}
    return dict.fromkeys(DDS_VARIABLES, config_file("large-messages.xml"))
