import shutil
import sqlite3
import tracemalloc
from contextlib import closing, suppress

import numpy as np
import pytest
import zstandard
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uav_seg.bags.describe import describe_bag, describe_message
from uav_seg.bags.examine import examine_bag
from uav_seg.bags.reader import Bag
from uav_seg.bags.serial import serialise, types
from uav_seg.errors import InputError
from uav_seg.sensing.messages import CLOUD, RawCloud

SUFFIXES = [".bag", ".mcap", ".db3"]


@pytest.fixture(scope="module")
def messages(scripted):
    return sorted(scripted().messages(scans=20), key=lambda message: message[2])


@pytest.fixture(scope="module")
def clouds(messages):
    return [message.data.tobytes() for topic, message, _ in messages if topic == "/points"]


def read(path):
    return [message.decoded().data.tobytes() for message in Bag(path).messages(["/points"])]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_lone_files_and_split_folders_give_the_same_messages(tmp_path, scripted, messages, clouds, suffix):
    assert read(scripted.write(tmp_path / f"odd name?#%{suffix}", messages)) == clouds
    for part, rows in enumerate(np.array_split(np.arange(len(messages)), 11)):
        scripted.write(tmp_path / "split" / f"flight_{part}{suffix}", [messages[row] for row in rows])
    assert read(tmp_path / "split") == clouds
    (tmp_path / "split" / f"flight_11{suffix}").touch()
    assert read(tmp_path / "split") == clouds and "is empty" in Bag(tmp_path / "split").notes[0]
    with pytest.raises(InputError, match="several recordings"):
        shutil.copy(tmp_path / f"odd name?#%{suffix}", tmp_path / "split")
        Bag(tmp_path / "split")


@pytest.mark.parametrize(
    "storage, mode",
    [("SQLITE3", "FILE"), ("SQLITE3", "MESSAGE"), ("MCAP", "FILE"), ("MCAP", "MESSAGE"), ("MCAP", "STORAGE")],
)
def test_compressed_ros2_folders_with_or_without_metadata(tmp_path, messages, clouds, storage, mode):
    writer = rosbag2.Writer(tmp_path / "bag", version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/points", CLOUD, typestore=types())
        unknown = writer.add_connection("/odd", "odd/msg/Odd", msgdef="not a definition", rihs01="RIHS01_00")
        for topic, message, time in messages:
            writer.write(
                *((connection, int(time * 1e9), serialise(message)) if topic == "/points" else (unknown, 1, b""))
            )
    assert read(tmp_path / "bag") == read(tmp_path / "bag/metadata.yaml") == clouds
    (tmp_path / "bag/metadata.yaml").unlink()
    assert read(tmp_path / "bag") == clouds


@pytest.mark.parametrize("compression", ["BZ2", "LZ4"])
def test_compressed_ros1_bags_whole_and_without_their_index(tmp_path, messages, clouds, compression):
    writer = rosbag1.Writer(path := tmp_path / "a.bag")
    writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection("/points", CLOUD, typestore=get_typestore(Stores.ROS1_NOETIC))
        for _, message, time in [each for each in messages if each[0] == "/points"][:2]:
            writer.write(connection, int(time * 1e9), types().cdr_to_ros1(serialise(message), CLOUD))
    assert read(path) == clouds[:2]
    (tmp_path / "a.bag.active").write_bytes(path.read_bytes()[:-50])
    assert read(tmp_path / "a.bag.active") == clouds[:2]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_off_bag_is_read_as_far_as_it_goes_and_says_so(tmp_path, scripted, messages, clouds, suffix):
    path = scripted.write(tmp_path / f"a{suffix}", messages)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 8 // 10])
    salvaged = read(path)
    assert 5 < len(salvaged) < 20 and salvaged == clouds[: len(salvaged)]
    assert "cut off" in Bag(path).notes[0]
    assert describe_bag(path)["clouds"] == len(salvaged)
    for start in (whole[:30], b"", b"x,y,z\n"):
        path.write_bytes(start)
        with pytest.raises(InputError, match=path.name):
            Bag(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_random_damage_is_read_or_refused(tmp_path, scripted, suffix):
    path, rng = scripted(rings=1).bag(tmp_path / f"a{suffix}", scans=2), np.random.default_rng(0)
    whole, described = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(40):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=8)] = rng.integers(256, size=8)
        path.write_bytes(damaged.tobytes())
        with suppress(InputError):
            described += describe_bag(path)["points"] >= 0
    assert described


@pytest.mark.parametrize("change", ["data = 5", "data = 'x'", "timestamp = 'x'"])
def test_a_database_cell_of_the_wrong_type_costs_at_most_its_message(tmp_path, scripted, change):
    path = scripted(rings=1).bag(tmp_path / "a.db3", scans=2)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"UPDATE messages SET {change} WHERE id = (SELECT max(id) FROM messages)")
    assert examine_bag(path)[-1].check == "rate"


def test_a_message_that_unpacks_past_the_limit_is_left_out(tmp_path, scripted, monkeypatch):
    path = scripted(rings=1).bag(tmp_path / "a.db3", scans=2)
    with closing(sqlite3.connect(path)) as database, database:
        bomb = zstandard.compress(bytes(2_000_000))
        database.execute("UPDATE messages SET data = ? WHERE id = (SELECT max(id) FROM messages)", [bomb])
    monkeypatch.setattr("uav_seg.bags.reader.MAX_MESSAGE_BYTES", 1_000_000)
    bag = Bag(path)
    assert len(list(bag.messages(["/points"]))) == 1 and "limit" in bag.notes[0]


def test_rows_that_a_killed_recorder_left_in_its_log_are_read(tmp_path, scripted, messages, clouds):
    path = scripted.write(tmp_path / "a.db3", messages)
    with closing(sqlite3.connect(path)) as recorder:
        recorder.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; DROP TABLE message_definitions;"
            "INSERT INTO messages (topic_id, timestamp, data) "
            "SELECT topic_id, timestamp + 9000000000, data FROM messages"
        )
        for suffix in ("", "-wal"):
            shutil.copy(f"{path}{suffix}", tmp_path / f"killed.db3{suffix}")
    assert read(tmp_path / "killed.db3") == clouds * 2


def test_an_mcap_with_no_chunks_and_a_compressed_lone_file(tmp_path, messages, clouds):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = McapWriter(file, use_chunking=False)
        writer.start("ros2")
        channel = writer.register_channel("/points", "cdr", writer.register_schema(CLOUD, "", b""))
        for _, message, time in (each for each in messages if each[0] == "/points"):
            writer.add_message(channel, int(time * 1e9), serialise(message), 0)
        writer.finish()
    (tmp_path / "a.mcap.zstd").write_bytes(zstandard.compress((tmp_path / "a.mcap").read_bytes(), 1))
    assert read(tmp_path / "a.mcap") == read(tmp_path / "a.mcap.zstd") == clouds
    assert not Bag(tmp_path / "a.mcap").notes


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_memory_does_not_grow_with_the_bag(tmp_path, scripted, messages, suffix):
    path = scripted.write(tmp_path / f"a{suffix}", [("/points", messages[-1][1], 1 + 0.1 * row) for row in range(300)])
    tracemalloc.start()
    count = sum(1 for _ in Bag(path).messages(["/points"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 and peak < path.stat().st_size / 4


@pytest.mark.parametrize("frame", ["", "a", "livox", "livox_frame", "/livox_frame_1"])
@pytest.mark.parametrize("ros, count", [(1, 7), (2, 7), (2, 0)])
def test_livox_custom_messages_as_a_general_encoder_writes_them(tmp_path, frame, ros, count):
    store, package = get_typestore(Stores.ROS1_NOETIC if ros == 1 else Stores.ROS2_HUMBLE), "livox_ros_driver2/msg"
    point = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
    scan = (
        "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] rsvd\nCustomPoint[] points"
    )
    store.register(
        get_types_from_msg(point, f"{package}/CustomPoint") | get_types_from_msg(scan, f"{package}/CustomMsg")
    )
    xyz = np.random.default_rng(0).normal(size=(count, 3)).astype("f4")
    points = [store.types[f"{package}/CustomPoint"](row * 10**7, *xyz[row], 9, 0, 1) for row in range(count)]
    head = store.types["std_msgs/msg/Header"](
        *[0][: 2 - ros], store.types["builtin_interfaces/msg/Time"](12, 5 * 10**8), frame
    )
    message = store.types[f"{package}/CustomMsg"](head, 125 * 10**8, count, 1, np.zeros(3, np.uint8), points)
    path = tmp_path / ("a.bag" if ros == 1 else "a")
    with rosbag1.Writer(path) if ros == 1 else rosbag2.Writer(path, version=9) as writer:
        data = (store.serialize_ros1 if ros == 1 else store.serialize_cdr)(message, message.__msgtype__)
        writer.write(writer.add_connection("/livox/lidar", message.__msgtype__, typestore=store), 1, data)
    (cloud,) = (RawCloud.from_message(each.decoded()) for each in Bag(path).messages(["/livox/lidar"]))
    assert (cloud.frame, cloud.stamp) == (frame.lstrip("/"), 12.5) and np.array_equal(cloud.xyz, xyz)
    assert cloud.end == pytest.approx(12.5 + 0.01 * max(count - 1, 0))


def test_a_serialised_cloud_is_described_and_other_bytes_refused(tmp_path, messages):
    (path := tmp_path / "cloud.bin").write_bytes(serialise(messages[-1][1]))
    described = describe_message(path)
    assert described["points"] + described["non_finite"] == 360 * 24
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"cloud\.bin.*PointCloud2"):
        describe_message(path)
