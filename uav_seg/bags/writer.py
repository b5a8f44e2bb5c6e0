"""Writing a bag."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import interfaces, rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from uav_seg.bags.serial import serialise, types
from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.sensing.messages import TRANSFORMS, is_static

Write = Callable[[str, Any, float], None]  # topic, message, time of recording

SUFFIXES = (".mcap", ".db3", ".bag")
_NEVER = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    1,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    interfaces.QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


@contextmanager
def write_bag(path: str | Path) -> Iterator[Write]:
    """Yields `write`. The suffix chooses the format, and the file appears whole or not at all."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: a bag's suffix must be .mcap, .db3 (both ROS 2) or .bag (ROS 1)")
    with atomic_path(path) as temporary, TemporaryDirectory(prefix=".", dir=temporary.parent) as folder:
        try:
            with (_ros1 if suffix == ".bag" else _ros2)(Path(folder, "bag"), suffix) as write:
                yield write
        except Exception as error:
            if type(error).__module__ in ("apsw", "sqlite3"):  # the database's word for a full disk is no OSError
                raise OSError(str(error)) from error
            raise
        next(Path(folder).rglob(f"*{suffix}")).replace(temporary)


@contextmanager
def _ros2(folder: Path, suffix: str) -> Iterator[Write]:
    storage = rosbag2.StoragePlugin.MCAP if suffix == ".mcap" else rosbag2.StoragePlugin.SQLITE3
    with rosbag2.Writer(folder, version=8, storage_plugin=storage) as writer:

        @cache
        def connection(topic: str, type_name: str) -> interfaces.Connection:
            qos = [_LATCHED] * is_static(topic)
            return writer.add_connection(topic, type_name, typestore=types(), offered_qos_profiles=qos)

        yield lambda topic, message, time: writer.write(
            connection(topic, message.__msgtype__), round(time * 1e9), serialise(message)
        )


@contextmanager
def _ros1(stem: Path, suffix: str) -> Iterator[Write]:
    with rosbag1.Writer(stem.with_suffix(suffix)) as writer:

        @cache
        def connection(topic: str, type_name: str) -> interfaces.Connection:
            return writer.add_connection(topic, type_name, typestore=_ros1_types(), latching=int(is_static(topic)))

        def write(topic: str, message: Any, time: float) -> None:
            data = types().cdr_to_ros1(serialise(message), message.__msgtype__)
            writer.write(connection(topic, message.__msgtype__), round(time * 1e9), data)

        yield write


@cache
def _ros1_types() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS))
    return store
