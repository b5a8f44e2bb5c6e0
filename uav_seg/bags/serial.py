"""Messages to and from bytes. The standard types are built in, so a bag's own definitions are never needed or run."""

import struct
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from uav_seg.bags.storage import CDR, ROS1, Stream
from uav_seg.errors import InputError
from uav_seg.sensing.building import Builder
from uav_seg.sensing.messages import CLOUD, ODOMETRY, TRANSFORMS, is_livox
from uav_seg.sensing.px4 import PX4_ODOMETRY, as_odometry

_LIVOX_POINT = np.dtype(
    [("offset_time", "<u4"), *((axis, "<f4") for axis in "xyz"), ("intensity", "u1"), ("tag", "u1"), ("line", "u1")]
)
_PX4_ODOMETRY = """
uint64 timestamp
uint64 timestamp_sample
uint8 pose_frame
float32[3] position
float32[4] q
uint8 velocity_frame
float32[3] velocity
float32[3] angular_velocity
float32[9] variances
uint8 reset_counter
int8 quality
"""  # since PX4 1.14


@cache
def types() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(_PX4_ODOMETRY, PX4_ODOMETRY))
    return store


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
    others = {"tf/msg/tfMessage": TRANSFORMS, PX4_ODOMETRY: ODOMETRY}
    return CLOUD if is_livox(type_name) else others.get(type_name, type_name)


def to_cdr(stream: Stream, data: bytes) -> bytes:
    """A recorded message as ROS 2 would send it."""
    if stream.encoding not in (ROS1, CDR):
        raise InputError(f"its messages are encoded as {stream.encoding}, not as ROS 1 or CDR")
    if stream.type == PX4_ODOMETRY:
        return serialise(as_odometry(_px4_message(data), build))
    try:
        if is_livox(stream.type):
            return serialise(_livox_cloud(data, stream.encoding == CDR))
        return data if stream.encoding == CDR else bytes(types().ros1_to_cdr(data, standard_type(stream.type)))
    except Exception as error:
        raise InputError(f"a message is not a whole {stream.type}") from error


def _px4_message(data: bytes) -> Any:
    try:
        return deserialise(data, PX4_ODOMETRY)
    except InputError as error:
        raise InputError(f"{error} as PX4 has sent it since 1.14") from error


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
