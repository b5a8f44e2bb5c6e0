"""The three kinds of bag file. Each is read by its index or, if the recorder never finished it, from front to back."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Channel, Schema
from rosbags.rosbag1 import reader as ros1
from rosbags.typesys.msg import normalize_msgtype

ROS1, CDR = "ros1", "cdr"
_ROS1_MAGIC = b"#ROSBAG V2.0\n"


class Stream(NamedTuple):
    topic: str
    type: str  # as ROS 2 spells it
    encoding: str


Record = tuple[Stream, int, bytes]  # with the time of recording in nanoseconds


class Storage(NamedTuple):
    magic: bytes
    contents: Callable[[Path], list[tuple[Stream, int]]]  # with counts; raises if the file has no sound index
    read: Callable[[Path, Collection[str]], Iterator[Record]]  # these topics, in order of time
    salvage: Callable[[Path], Iterator[Record]]  # all, in the order written; raises where the damage starts


def _ros1_index(path: Path) -> list[tuple[Stream, int]]:
    with ros1.Reader(path) as reader:
        return [(Stream(each.topic, each.msgtype, ROS1), each.msgcount) for each in reader.connections]


def _ros1_read(path: Path, topics: Collection[str]) -> Iterator[Record]:
    with ros1.Reader(path) as reader:
        for each, time, data in reader.messages([each for each in reader.connections if each.topic in topics]):
            yield Stream(each.topic, each.msgtype, ROS1), time, data


def _ros1_salvage(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        file.seek(len(_ROS1_MAGIC))
        yield from _ros1_records(file, path.stat().st_size, {})
    raise EOFError("it has no index")


def _ros1_records(file: BinaryIO, size: int, streams: dict[int, Stream]) -> Iterator[Record]:
    while file.tell() < size:
        header, length = ros1.Header.read(file), ros1.read_uint32(file)
        kind = header.get_uint8("op")
        if kind == ros1.RecordType.CHUNK and header.get_string("compression") == "none":
            continue  # its records follow, also in the last chunk, whose length was never filled in
        data = ros1.read_bytes(file, min(length, size))
        if kind == ros1.RecordType.CHUNK:
            data = ros1.decompressors[header.get_string("compression")](data)
            yield from _ros1_records(BytesIO(data), len(data), streams)
        elif kind == ros1.RecordType.CONNECTION:
            type_name = ros1.Header.read(BytesIO(length.to_bytes(4, "little") + data)).get_string("type")
            streams[header.get_uint32("conn")] = Stream(header.get_string("topic"), normalize_msgtype(type_name), ROS1)
        elif kind == ros1.RecordType.MSGDATA:
            yield streams[header.get_uint32("conn")], header.get_time("time"), data


def _mcap_stream(schema: Schema | None, channel: Channel) -> Stream:
    return Stream(channel.topic, normalize_msgtype(schema.name) if schema else "unknown", channel.message_encoding)


def _mcap_index(path: Path) -> list[tuple[Stream, int]]:
    with path.open("rb") as file:
        summary = SeekingReader(file).get_summary()
    # With no index of chunks, the library would sort the whole file in memory.
    if not (summary and summary.statistics and summary.chunk_indexes and summary.channels):
        raise EOFError("it has no index")
    counts = summary.statistics.channel_message_counts
    return [
        (_mcap_stream(summary.schemas.get(channel.schema_id), channel), counts.get(number, 0))
        for number, channel in summary.channels.items()
    ]


def _mcap_read(path: Path, topics: Collection[str]) -> Iterator[Record]:
    with path.open("rb") as file:
        for schema, channel, message in SeekingReader(file, validate_crcs=True).iter_messages(topics):
            yield _mcap_stream(schema, channel), message.log_time, message.data


def _mcap_salvage(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        reader = NonSeekingReader(file, validate_crcs=True, record_size_limit=path.stat().st_size)
        for schema, channel, message in reader.iter_messages(log_time_order=False):
            yield _mcap_stream(schema, channel), message.log_time, message.data


def _connect(path: Path) -> tuple[sqlite3.Connection, dict[int, Stream]]:
    # A recorder that was killed leaves its newest rows in a write-ahead log, which `immutable` would ignore.
    log = Path(f"{path}-wal")
    mode = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
    database = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False)
    database.execute("PRAGMA writable_schema = ON")  # lets a file be read that is shorter than its header says
    rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
    return database, {number: Stream(*map(str, stream)) for number, *stream in rows}


def _sqlite_index(path: Path) -> list[tuple[Stream, int]]:
    database, streams = _connect(path)
    with closing(database):
        database.execute("PRAGMA writable_schema = OFF")
        counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
    return [(stream, counts.get(number, 0)) for number, stream in streams.items()]


def _sqlite_rows(path: Path, topics: Collection[str] | None, order: str) -> Iterator[Record]:
    database, streams = _connect(path)
    wanted = ",".join(str(int(number)) for number, each in streams.items() if topics is None or each.topic in topics)
    columns = "topic_id, CAST(ifnull(timestamp, 0) AS INTEGER), CAST(ifnull(data, '') AS BLOB)"  # a cell can hold any
    query = f"SELECT {columns} FROM messages WHERE topic_id IN ({wanted}) ORDER BY {order}"
    with closing(database):
        for number, time, data in database.execute(query):
            yield streams[number], time, data


STORAGES = (
    Storage(_ROS1_MAGIC, _ros1_index, _ros1_read, _ros1_salvage),
    Storage(b"\x89MCAP0\r\n", _mcap_index, _mcap_read, _mcap_salvage),
    Storage(
        b"SQLite format 3\0",
        _sqlite_index,
        lambda path, topics: _sqlite_rows(path, topics, "timestamp, id"),
        lambda path: _sqlite_rows(path, None, "id"),
    ),
)
