"""The doctor's look at a bag."""

from collections.abc import Sequence
from pathlib import Path

from uav_seg.bags.inputs import Inputs, choose_clouds, find_inputs
from uav_seg.bags.reader import Bag
from uav_seg.bags.serial import standard_type
from uav_seg.errors import InputError
from uav_seg.sensing.diagnosis import ERROR, WARNING, Finding, diagnose
from uav_seg.sensing.locator import Frames
from uav_seg.sensing.messages import CLOUD
from uav_seg.sensing.observations import Observations
from uav_seg.sensing.topics import cloud_topics, why_no_clouds

LONGEST_WAIT_S = 120.0  # for clouds and poses both to have begun


def examine_bag(
    path: str | Path,
    topics: Sequence[str] = (),
    odometry: str | None = None,
    frames: Frames | None = None,
    seconds: float = 10.0,
) -> list[Finding]:
    """Looks at the first `seconds` in which the bag has both clouds and poses; by default at every cloud topic."""
    bag = Bag(path)
    types = {name: topic.type for name, topic in bag.topics.items()}
    clouds = choose_clouds(bag, topics) if topics else cloud_topics(types)
    if not clouds:
        text, fix = why_no_clouds(types)
        return [Finding(ERROR, "cloud", f"there are {text}", f"{fix}, and record those")]
    inputs, _ = find_inputs(bag, clouds, odometry, frames)
    seen = Observations(clouds, inputs.odometry, inputs.frames, live=False)
    seen.types = {name: standard_type(kind) for name, kind in types.items()}
    seen.published = set(types)
    _listen(inputs, seen, float(seconds))
    damage = [
        Finding(WARNING, "bag", note, "stop the recorder before the power, and copy it whole") for note in bag.notes
    ]
    return damage + diagnose(seen)


def _listen(inputs: Inputs, seen: Observations, seconds: float) -> None:
    stop = None
    for message in inputs.messages():
        stop = message.time + max(LONGEST_WAIT_S, seconds) if stop is None else stop
        if seen.seen and seen.poses and message.type == CLOUD:
            stop = min(stop, message.time + seconds)
        if message.time > stop:
            return
        try:
            seen.add(message.topic, message.type, message.decoded(), message.time)
        except InputError as error:
            seen.refused[message.topic] = str(error)
