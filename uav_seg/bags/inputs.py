"""Which of a bag's topics feed the pipeline, and stand-ins for the pose or the mounting that it lacks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from uav_seg.bags.reader import Bag, Message
from uav_seg.bags.serial import build, serialise, standard_type
from uav_seg.cloud.rotations import mount_matrix, position_and_quaternion
from uav_seg.cloud.transforms import FrameTree
from uav_seg.errors import InputError
from uav_seg.io.settings import validate_settings
from uav_seg.sensing.building import LEVEL, ZERO
from uav_seg.sensing.locator import Frames, Locator
from uav_seg.sensing.messages import (
    CLOUD,
    ODOMETRY,
    POSE,
    TRANSFORMS,
    WORLD_FRAMES,
    RawCloud,
    frame_name,
    is_static,
)
from uav_seg.sensing.topics import cloud_topics, odometry_topics, px4_odometry_topics, why_no_clouds

STILL = "/still_odometry"  # the topic of the pose that stands in for a bag's own
_PREVIEW_MESSAGES = 500


@dataclass
class Inputs:
    bag: Bag
    clouds: list[str]
    odometry: str | None  # None: poses come from /tf
    goals: str | None
    frames: Frames
    transforms: list[str]  # the topics of /tf
    time_offset_s: float = 0.0
    fixed: list[Message] = field(default_factory=list)  # all of /tf_static
    still_pose: np.ndarray | None = None  # 4 x 4, if the bag has no pose

    @property
    def notes(self) -> list[str]:
        return self.bag.notes

    def messages(self) -> Iterator[Message]:
        """What a pipeline needs, as it would arrive: clouds, Odometry, transforms and goals."""
        topics = [*self.clouds, *self.transforms, *filter(None, (self.odometry, self.goals))]
        for number, message in enumerate(self.bag.messages(topics)):
            if number == 0:
                yield from (replace(fixed, time=message.time) for fixed in self.fixed)
            try:
                yield from self._completed(message)
            except InputError as error:
                self.bag.note(f"{self.bag.path}: {message.topic}: {error}", kind=message.topic)

    def _completed(self, message: Message) -> Iterator[Message]:
        if message.type == CLOUD and self.still_pose is not None:
            cloud = RawCloud.from_message(message.decoded())
            for stamp in sorted({cloud.stamp, cloud.end}):
                head = build.header(stamp, self.frames.odometry)
                pose = build.odometry(head, self.frames.body, *position_and_quaternion(self.still_pose))
                yield Message(STILL, ODOMETRY, message.time, serialise(pose))
        elif message.type == POSE and message.topic == self.odometry:
            pose = message.decoded()
            odometry = build.odometry(pose.header, self.frames.body, ZERO, LEVEL)
            odometry.pose.pose = pose.pose
            message = Message(message.topic, ODOMETRY, message.time, serialise(odometry))
        yield message


def choose_inputs(
    bag: Bag,
    topics: Sequence[str] = (),
    odometry: str | None = None,
    mount: Sequence[float] | None = None,
    frames: Frames | None = None,
    time_offset_s: float = 0.0,
) -> Inputs:
    """Takes the topics that are named, or the only ones possible. `mount` is x y z roll pitch yaw, in m and degrees."""
    inputs, tree = find_inputs(bag, choose_clouds(bag, topics), odometry, frames)
    inputs.time_offset_s = time_offset_s
    if mount is not None:
        inputs.frames = validate_settings(inputs.frames.model_dump() | {"mount": mount}, Frames, "--mount")
    cloud_frames = [first_of(bag, topic, RawCloud.from_message).frame for topic in inputs.clouds]
    if not (inputs.odometry or _moves(tree, inputs.frames)):
        _hold_still(inputs, tree, cloud_frames[0])
    for frame in dict.fromkeys(cloud_frames):
        _check_frame(inputs, tree, frame, frame == cloud_frames[0])
    return inputs


def find_inputs(bag: Bag, clouds: list[str], odometry: str | None, frames: Frames | None) -> tuple[Inputs, FrameTree]:
    """The source of poses and their frames, with no stand-ins; and the transforms at the bag's start."""
    types = {name: standard_type(topic.type) for name, topic in bag.topics.items()}
    recorded = {name: topic.type for name, topic in bag.topics.items()}
    candidates = odometry_topics(recorded)
    if odometry is not None:
        odometry = _named(bag, odometry, [name for name in types if types[name] in (ODOMETRY, POSE)], "pose")
    elif frames is None:
        odometry = _only_odometry(bag, candidates)
    goals = next((name for name in types if types[name] == POSE and name.endswith("goal_pose")), None)
    transforms = [name for name in types if types[name] == TRANSFORMS]
    inputs = Inputs(
        bag, clouds, odometry, goals, frames or Frames(), [name for name in transforms if not is_static(name)]
    )
    inputs.fixed = list({each.cdr: each for each in bag.messages(list(filter(is_static, transforms)))}.values())

    locator = Locator(inputs.frames)
    for number, message in enumerate(chain(inputs.fixed, bag.messages(inputs.transforms)), 1 - len(inputs.fixed)):
        with suppress(InputError):
            locator.add_transforms(message.decoded(), is_static(message.topic))
        if number > 0 == number % _PREVIEW_MESSAGES and (odometry or locator.poses or locator.tree.moving_links()):
            break
    world, body = locator.odometry_frame, locator.body_frame
    if not (odometry or frames or any(parent in WORLD_FRAMES for parent, _ in locator.tree.moving_links())):
        # The autopilot's own estimate is the last choice: it is not made from the scans, so it fits them least well.
        odometry = inputs.odometry = _only_odometry(bag, px4_odometry_topics(recorded))
    if odometry:
        pose = first_of(bag, odometry, lambda message: message)
        world, body = frame_name(pose.header.frame_id) or world, frame_name(getattr(pose, "child_frame_id", "")) or body
    elif not locator.poses:
        links = _links_that_carry(
            locator.tree, frame_name(first_of(bag, clouds[0], lambda cloud: cloud.header.frame_id))
        )
        if frames or len(links) > 1:
            listed = "; ".join(" ".join(link) for link in links[:10]) or "there is none"
            raise InputError(f"{bag.path}: /tf does not move '{body}' in '{world}'; choose --frames from: {listed}")
        world, body = links[0] if links else (world, body)
    inputs.frames = inputs.frames.model_copy(update={"odometry": world, "body": body})
    return inputs, locator.tree


def choose_clouds(bag: Bag, topics: Sequence[str]) -> list[str]:
    candidates = find_clouds(bag)
    if topics:
        every = [name for name, topic in bag.topics.items() if standard_type(topic.type) == CLOUD]
        return list(dict.fromkeys(_named(bag, topic, every, "cloud") for topic in topics))
    if len(candidates) > 1:
        raise _doubt(bag, "cloud", "--topic (points:= at launch)", candidates)
    return candidates


def find_clouds(bag: Bag) -> list[str]:
    """The cloud topics, at least one. This package's own outputs count only if there is no other."""
    types = {name: topic.type for name, topic in bag.topics.items()}
    if found := cloud_topics(types) or [name for name in types if types[name] == CLOUD]:
        return found
    raise InputError("{}: has {}; {}, and record those".format(bag.path, *why_no_clouds(types)))


def first_of(bag: Bag, topic: str, read: Callable[[Any], Any]) -> Any:
    """What `read` makes of the topic's first sound message."""
    cause = "none of its messages can be read"
    for message in islice(bag.messages([topic]), 100):
        try:
            return read(message.decoded())
        except InputError as error:
            cause = str(error)
    raise InputError(f"{bag.path}: {topic}: {cause}")


def _named(bag: Bag, wanted: str, candidates: list[str], kind: str) -> str:
    for name in candidates:
        if name.lstrip("/") == wanted.lstrip("/"):
            return name
    raise InputError(f"{bag.path}: has no {kind} topic {wanted}; it has {_listed(bag, candidates) or 'none'}")


def _only_odometry(bag: Bag, candidates: list[str]) -> str | None:
    if len(candidates) > 1:
        raise _doubt(bag, "odometry", "--odometry (odometry:= at launch)", candidates)
    return next(iter(candidates), None)


def _doubt(bag: Bag, kind: str, option: str, candidates: list[str]) -> InputError:
    return InputError(f"{bag.path}: has several {kind} topics; choose with {option} from {_listed(bag, candidates)}")


def _listed(bag: Bag, topics: list[str]) -> str:
    return ", ".join(f"{name} ({bag.topics[name].count:,} messages)" for name in topics)


def _moves(tree: FrameTree, frames: Frames) -> bool:
    return tree.connected(frames.odometry, frames.body) and tree.newest(frames.odometry, frames.body) is not None


def _links_that_carry(tree: FrameTree, frame: str) -> list[tuple[str, str]]:
    """The moving transforms that could be the pose: those above a frame, or else those joined to it, or else all."""
    joined = [link for link in tree.moving_links() if tree.connected(link[1], frame)]
    return [link for link in joined if link[1] in tree.ancestry(frame)] or joined or tree.moving_links()


def _hold_still(inputs: Inputs, tree: FrameTree, cloud_frame: str) -> None:
    bag, body = inputs.bag, inputs.frames.body
    body = body if tree.connected(body, cloud_frame) else cloud_frame
    root = tree.ancestry(body)[-1]
    inputs.odometry, inputs.still_pose, inputs.time_offset_s = STILL, tree.lookup(root, body), 0.0
    inputs.frames = inputs.frames.model_copy(update={"odometry": root if root != body else "still", "body": body})
    poses = [name for name, topic in bag.topics.items() if topic.type == POSE and name != inputs.goals]
    hint = f" (if one of {', '.join(poses)} is its pose, name it with --odometry)" if poses else ""
    bag.note(f"{bag.path}: has no odometry and no moving transform: no pose, so the sensor is taken as still{hint}")


def _check_frame(inputs: Inputs, tree: FrameTree, frame: str, is_first: bool) -> None:
    """Refuses clouds that cannot be placed, but takes a lone LiDAR with no transform to be at the body's origin."""
    bag, world, body, mount = inputs.bag, inputs.frames.odometry, inputs.frames.body, inputs.frames.mount
    if tree.connected(frame, body) or tree.connected(frame, world):
        if mount and is_first and inputs.still_pose is not None and frame == body:
            inputs.still_pose = mount_matrix(mount)
        elif mount and is_first and frame != world and tree.carries(body, frame):
            raise InputError(f"{bag.path}: already says where '{frame}' is, so --mount would contradict it")
        return
    missing = f"{bag.path}: no transform joins the clouds' frame '{frame}' to '{body}' or '{world}'"
    if frame in WORLD_FRAMES or not frame or not is_first or (len(inputs.clouds) > 1 and not mount):
        raise InputError(f"{missing}; record /tf and /tf_static too")
    if not mount:
        bag.note(f"{missing}, so the LiDAR is taken to be level at the body's origin; if it is not, give --mount")
        inputs.frames = inputs.frames.model_copy(update={"mount": (0.0,) * 6})
