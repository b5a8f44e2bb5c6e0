"""What a bag, or one serialised PointCloud2, holds and how it will be read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uav_seg.bags.inputs import choose_clouds, choose_inputs, find_clouds, first_of
from uav_seg.bags.reader import MAX_MESSAGE_BYTES, Bag
from uav_seg.bags.serial import deserialise
from uav_seg.errors import InputError
from uav_seg.io import pointcloud2
from uav_seg.sensing.messages import CLOUD, RawCloud


def describe_bag(path: str | Path, topics: Sequence[str] = ()) -> dict[str, Any]:
    """`points`, `min` and `max` are those of the first cloud, in its own frame."""
    bag = Bag(path)
    clouds = choose_clouds(bag, topics) if topics else find_clouds(bag)
    topic = next((message.topic for message in bag.messages(clouds)), clouds[0])
    first = first_of(bag, topic, _describe_cloud)
    try:
        inputs = choose_inputs(bag, topics)
        source = "none" if inputs.still_pose is not None else inputs.odometry or "/tf"
        poses = f"{source}: '{inputs.frames.body}' in '{inputs.frames.odometry}'" if source != "none" else source
    except InputError as error:
        poses = None
        bag.note(f"before it can be replayed: {error}")
    return {
        "clouds": sum(bag.topics[name].count for name in clouds),
        "topic": topic,
        **first,
        "poses": poses,
        "files": len(bag.files),
        "topics": {name: f"{each.count} x {each.type}" for name, each in bag.topics.items()},
        "notes": bag.notes,
    }


def describe_message(path: str | Path) -> dict[str, Any]:
    """A file that holds one PointCloud2 as ROS 2 sends it."""
    try:
        if Path(path).stat().st_size > MAX_MESSAGE_BYTES:
            raise InputError(f"is past the limit of {MAX_MESSAGE_BYTES:,} bytes for one message")
        return _describe_cloud(deserialise(Path(path).read_bytes(), CLOUD))
    except InputError as error:
        raise InputError(f"{path}: read as one serialised ROS 2 message: {error}") from error


def _describe_cloud(message: Any) -> dict[str, Any]:
    cloud = RawCloud.from_message(message)
    xyz = cloud.xyz[np.isfinite(cloud.xyz).all(axis=1)]
    sweep_s = None if cloud.times is None else round(float(np.nanmax(cloud.times) - np.nanmin(cloud.times)), 4)
    return {
        "points": len(xyz),
        "non_finite": len(cloud.xyz) - len(xyz),
        "zeros": int((~xyz.any(axis=1)).sum()),  # no return, like the non-finite ones
        "min": [float(str(value)) for value in xyz.min(axis=0)] if len(xyz) else None,
        "max": [float(str(value)) for value in xyz.max(axis=0)] if len(xyz) else None,
        "frame": cloud.frame,
        "stamp": round(cloud.stamp, 6),
        "fields": list(pointcloud2.decode(message).dtype.names or ()),
        "sweep_s": sweep_s,
    }
