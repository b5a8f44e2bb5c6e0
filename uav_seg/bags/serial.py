"""Messages to and from bytes. The standard types are built in, so a bag's own definitions are never needed or run."""

import struct
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from uav_seg.bags.storage import CDR, ROS1, Stream
from uav_seg.errors import InputError
from uav_seg.sensing.building import Builder
from uav_seg.sensing.messages import CLOUD, TRANSFORMS, is_livox

_LIVOX_POINT = np.dtype(
    [("offset_time", "<u4"), *((axis, "<f4") for axis in "xyz"), ("intensity", "u1"), ("tag", "u1"), ("line", "u1")]
)


@cache
def types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


build = Builder(lambda name: types().types[name.replace("/", "/msg/")], partial(np.frombuffer, dtype=np.uint8))


def serialise(message: Any) -> bytes:
    return bytes(types().serialize_cdr(message, message.__msgtype__))


def deserialise(cdr: bytes, type_name: str) -> Any:
    try:
        return types().deserialize_cdr(cdr, type_name)
    except Exception as error:  # generated code raises whatever the damage leads to
        raise InputError(f"a message is not a whole {type_name}") from error


def standard_type(type_name: str) -> str:
    """The type that `to_cdr` gives."""
    return CLOUD if is_livox(type_name) else TRANSFORMS if type_name == "tf/msg/tfMessage" else type_name


def to_cdr(stream: Stream, data: bytes) -> bytes:
    """A recorded message as ROS 2 would send it."""
    if stream.encoding not in (ROS1, CDR):
        raise InputError(f"its messages are encoded as {stream.encoding}, not as ROS 1 or CDR")
    try:
        if is_livox(stream.type):
            return serialise(_livox_cloud(data, stream.encoding == CDR))
        return data if stream.encoding == CDR else bytes(types().ros1_to_cdr(data, standard_type(stream.type)))
    except Exception as error:
        raise InputError(f"a message is not a whole {stream.type}") from error


def _livox_cloud(data: bytes, aligned: bool) -> Any:
    """A CustomMsg: header, u64 timebase, u32 point_num, u8 lidar_id, u8[3] rsvd, then the points.

    A general decoder would make an object of each point. Both encodings start with four bytes that are not needed.
    """
    sec, nanosec, length = struct.unpack_from("<III", data, 4)
    frame, place = data[16 : 16 + length].rstrip(b"\0").decode(), 16 + length
    place += (4 - place) % 8 if aligned else 0
    (count,) = struct.unpack_from("<I", data, place + 16)
    points = np.ndarray(count, _LIVOX_POINT, data, place + 20, (_LIVOX_POINT.itemsize + aligned,))
    stamp = build.class_of("builtin_interfaces/Time")(sec=sec, nanosec=nanosec)
    return build.cloud(points, build.class_of("std_msgs/Header")(stamp=stamp, frame_id=frame))
