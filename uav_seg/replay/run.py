"""`uav-seg replay` as a function."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.api import load_config
from uav_seg.bags.inputs import choose_inputs
from uav_seg.bags.reader import Bag
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import all_or_none, atomic_path, check_output
from uav_seg.io.outputs.claims import claim
from uav_seg.io.presets import AUTO, read_sensor
from uav_seg.io.text.waypoints import read_waypoints
from uav_seg.mapping.prior import PriorSettings, load_prior
from uav_seg.replay.outputs import FILES, Outputs, check_folder, earlier_trajectory
from uav_seg.replay.player import Player
from uav_seg.sensing.locator import Frames
from uav_seg.sensing.messages import on_earth

File = str | Path


def replay(
    bag: File,
    out: File,
    *,
    goal: ArrayLike | None = None,
    topics: Sequence[str] = (),
    sensors: Sequence[File] = (),
    odometry: str | None = None,
    frames: Frames | None = None,
    mount: Sequence[float] | None = None,
    time_offset_s: float = 0.0,
    model: File = "auto",
    config: Config | File | Mapping | None = None,
    prior: PriorSettings | None = None,
    waypoints: File | None = None,
    record: File | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> dict[str, Any]:
    """Runs the pipeline over a bag, writes its outputs into the folder `out`, and gives their summary.

    `sensors` has a preset for each of `topics`, or one for all. `goal` is in the odometry's frame, and the file of
    `waypoints` in the prior's.
    """
    settings, prior = load_config(config), prior or PriorSettings()
    if waypoints is not None and (goal is not None or prior.origin is None):
        raise InputError("waypoints are in a survey's coordinates: give --prior and --prior-origin, and no --goal")
    if goal is not None and np.shape(goal) != (3,):
        raise InputError("the goal must be three numbers")
    if not abs(time_offset_s) < 2**32:
        raise InputError("the time offset must be a number of seconds")
    places = None if goal is None else on_earth(np.array([goal], float))
    models = [read_sensor(name) for name in sensors or [AUTO]]

    inputs = choose_inputs(Bag(bag), topics, odometry, mount, frames, float(time_offset_s))
    if len(models) not in (1, len(inputs.clouds)):
        raise InputError(f"{len(models)} sensors were named for {len(inputs.clouds)} cloud topics; name one for each")
    sources = [*inputs.bag.files, *(name for name in (prior.file, waypoints, config) if isinstance(name, (str, Path)))]
    for path in [*(Path(out, name) for name in FILES), *([record] if record else [])]:
        check_output(path, filter(None, sources))
    check_folder(Path(out), may_have_goal=goal is not None or waypoints is not None or inputs.goals is not None)

    known = load_prior(prior, settings)
    if known and waypoints is not None:
        places = on_earth(known.to_odometry(read_waypoints(waypoints, known.frame)))
    player = Player(inputs, settings, models * (len(inputs.clouds) // len(models)), str(model), places, known)
    total = sum(inputs.bag.topics[topic].count for topic in inputs.clouds)
    with claim(*(Path(out, name) for name in FILES), record):
        earlier = earlier_trajectory(Path(out))
        # The summary is staged first and appears last, so it also takes a new folder away if the replay fails.
        with atomic_path(Path(out, "summary.json")) as staged, all_or_none():
            with ExitStack() as streams:
                outputs = Outputs(streams, Path(out), player, Path(record) if record else None)
                for step in player:
                    outputs.add(step)
                    if progress:
                        progress(player.scans, total)
            summary = outputs.finish()
            staged.write_text(json.dumps(summary, indent=1))
        if earlier and summary["status"] != "ok":  # it would pass for this run's
            earlier.unlink(missing_ok=True)
    return summary
