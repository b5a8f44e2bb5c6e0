from dataclasses import asdict, replace

import numpy as np
import pytest

from uav_seg.errors import InputError
from uav_seg.io.pointcloud2 import MAX_POINTS, Field, PackedCloud, decode, encode, point_times, positions

STAMP = 1_760_000_000.25
XYZ = np.random.default_rng(0).uniform(-50, 50, (24, 3)).astype(np.float32)
OFFSETS = np.linspace(0.0, 0.1, len(XYZ))

# point_step, the fields after x, y and z, and what the last of them holds if it is a time
LAYOUTS = {
    "ouster": (48, [("intensity", "f4", 16), ("ring", "u2", 26), ("t", "u4", 20)], OFFSETS * 1e9),
    "livox": (26, [("intensity", "f4", 12), ("tag", "u1", 16), ("timestamp", "f8", 18)], (STAMP + OFFSETS) * 1e9),
    "hesai": (26, [("intensity", "f4", 12), ("ring", "u2", 16), ("timestamp", "f8", 18)], STAMP + OFFSETS),
    "velodyne": (22, [("intensity", "f4", 12), ("ring", "u2", 16), ("time", "f4", 18)], OFFSETS - 0.1),
    "robosense": (27, [("intensity", "f4", 12), ("feature", "u1", 26), ("timestamp", "f8", 18)], STAMP + OFFSETS),
    "pcl, 64 bits": (24, [("timestamp", "u8", 16)], (STAMP + OFFSETS) * 1e9),
    "robosense short": (16, [("intensity", "f4", 12)], None),
    "gazebo": (32, [("intensity", "f4", 16), ("ring", "u2", 24)], None),
    "gazebo short": (18, [("intensity", "f4", 12), ("ring", "u2", 16)], None),
    "fast-lio": (48, [("intensity", "f4", 32)], None),
    "autoware": (32, [("intensity", "u1", 12), ("time_stamp", "u4", 28)], OFFSETS * 1e9),
}
CODES = {"u1": 2, "u2": 4, "u4": 6, "f4": 7, "f8": 8, "u8": 10}


def by_hand(layout, order="<", height=1, row_padding=0):
    """A message written byte by byte, with junk in all padding."""
    step, more, times = LAYOUTS[layout]
    fields = [("x", "f4", 0), ("y", "f4", 4), ("z", "f4", 8), *more]
    values = dict(zip("xyz", XYZ.T, strict=True)) | ({} if times is None else {more[-1][0]: times})
    rows = np.full((len(XYZ), step), 0xAB, np.uint8)
    for name, kind, offset in fields:
        raw = values.get(name, np.arange(len(XYZ))).astype(order + kind).view(np.uint8).reshape(len(XYZ), -1)
        rows[:, offset : offset + raw.shape[1]] = raw
    rows = np.pad(rows.reshape(height, -1), ((0, 0), (0, row_padding)), constant_values=0xCD)
    listed = [Field(name, offset, CODES[kind], 1) for name, kind, offset in fields]
    return PackedCloud(height, len(XYZ) // height, listed, order == ">", step, rows.shape[1], rows.tobytes())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("order", "height", "row_padding"), [("<", 1, 0), (">", 1, 0), ("<", 4, 7), (">", 3, 16)])
def test_every_layout_gives_the_same_points_and_times(layout, order, height, row_padding):
    points = decode(by_hand(layout, order, height, row_padding))
    assert np.array_equal(positions(points), XYZ)
    assert positions(points).dtype == np.float32
    times = point_times(points, STAMP)
    if LAYOUTS[layout][2] is None:
        assert times is None
    else:
        assert times == pytest.approx(OFFSETS - 0.1 * (layout == "velodyne"), abs=1e-6)


@pytest.mark.parametrize("row_step", [0, 22, 10_000])
def test_the_length_settles_a_wrong_row_step(row_step):
    assert np.array_equal(positions(decode(replace(by_hand("velodyne", height=4), row_step=row_step))), XYZ)


def test_a_length_that_fits_nothing_is_refused_with_the_numbers():
    message = by_hand("velodyne", height=4)
    with pytest.raises(InputError, match=r"523 bytes.*height 4 x width 6 x point_step 22.*row_step 132"):
        decode(replace(message, data=message.data[:-5]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"width": MAX_POINTS + 1}, "limit"),
        ({"point_step": 0}, "past point_step"),
        ({"fields": []}, "no readable fields"),
        ({"fields": [Field("x", 0, 7, 1), Field("x", 4, 7, 1)]}, "two fields"),
        ({"fields": [Field("x", 0, 7, 2**32 - 1)]}, "past point_step"),
        ({"fields": [Field("x", 0, 7, 1), Field("y", 4, 7, 1)]}, "field 'z'"),
        ({"point_step": 2**32 - 1, "fields": [Field("x", 0, 7, 2**30 - 1)]}, "limit"),
        ({"fields": [Field(axis, 0, 7, 1) for axis in "xyz"]}, "overlap"),
        ({"fields": [Field(axis, 2 * i, 3, 1) for i, axis in enumerate("xyz")]}, "must be floats"),
        ({"fields": [Field("x", 0, 7, 3)]}, "field 'x'"),
    ],
)
def test_malformed_messages_name_their_fault(change, cause):
    with pytest.raises(InputError, match=cause):
        positions(decode(replace(by_hand("velodyne"), **change)))


def test_padding_fields_unknown_types_and_a_count_of_zero_are_tolerated():
    fields = [Field(axis, 4 * i, 7, 0) for i, axis in enumerate("xyz")]
    fields += [Field("_", 12, 2, 2), Field("_", 14, 2, 2), Field("new", 16, 12, 1)]
    assert np.array_equal(positions(decode(replace(by_hand("velodyne"), fields=fields))), XYZ)


def test_an_empty_cloud_is_no_error():
    assert positions(decode(PackedCloud(0, 0, [], False, 0, 0, b""))).shape == (0, 3)
    points = decode(replace(by_hand("ouster"), width=0, row_step=0, data=b""))
    assert len(points) == 0
    assert point_times(points, STAMP) is None


def test_random_damage_is_decoded_or_refused():
    rng, refused = np.random.default_rng(1), 0

    def number():
        return int(rng.choice([0, 1, 3, 8, 24, 26, 2**16, 2**31, 2**32 - 1]))

    for _ in range(1000):
        message = by_hand(rng.choice(list(LAYOUTS)))
        message = replace(message, data=rng.bytes(len(message.data)))
        if rng.random() < 0.5:
            message = replace(message, **{str(rng.choice(["height", "width", "point_step", "row_step"])): number()})
        row = rng.integers(len(message.fields))
        change = {str(rng.choice(["offset", "datatype", "count"])): number()}
        message.fields[row] = replace(message.fields[row], **change)
        try:
            points = decode(message)
            times = point_times(points, STAMP)
            assert positions(points).shape == (message.height * message.width, 3)
            assert times is None or np.nanmax(np.abs(times)) <= 1.0
        except InputError:
            refused += 1
    assert 100 < refused < 950


@pytest.mark.parametrize("scale", [1.0, 1e9])
@pytest.mark.parametrize("stamp", [0.3, 2000.0, STAMP])
def test_absolute_times_are_read_on_any_clock(stamp, scale):
    points = np.rec.fromarrays([(stamp + OFFSETS) * scale], names="timestamp")
    assert point_times(points, stamp) == pytest.approx(OFFSETS, abs=1e-6)


def test_times_that_cannot_be_right_are_not_used():
    points = np.rec.fromarrays([STAMP + OFFSETS], names="timestamp")
    assert point_times(points, 2000.0) is None
    points["timestamp"][:20] = 0.0  # a driver's points with no return
    assert np.isnan(point_times(points, STAMP)).tolist() == [True] * 20 + [False] * 4


def test_one_absurd_time_does_not_spoil_the_others():
    points = np.rec.fromarrays([np.append(OFFSETS * 1e9, 2**32 - 1).astype("u4")], names="t")
    assert point_times(points, STAMP) == pytest.approx([*OFFSETS, np.nan], abs=1e-6, nan_ok=True)


def test_eight_byte_coordinates_keep_their_millimetres():
    utm = XYZ + np.array([500_000.0, 5_400_000.0, 0.0])
    assert np.array_equal(positions(decode(encode(np.rec.fromarrays(utm.T, names="x,y,z")))), utm)


def test_any_structured_array_survives_a_round_trip():
    rng = np.random.default_rng(2)
    for _ in range(100):
        kinds = rng.choice(["i1", "u1", "<i2", ">u2", "<i4", ">u4", "<f4", ">f8"], rng.integers(1, 6))
        fields = [(f"f{i}", kind, (3,) if rng.random() < 0.2 else ()) for i, kind in enumerate(kinds)]
        points = np.zeros((4, 10), np.dtype(fields, align=bool(rng.integers(2))))
        for name in points.dtype.names:
            points[name] = rng.integers(0, 100, points[name].shape)
        points = points[:, ::2]
        back = decode(encode(points))
        assert back.dtype.itemsize == points.dtype.itemsize
        assert all(np.array_equal(back[name], points.reshape(-1)[name]) for name in points.dtype.names)


@pytest.mark.parametrize("points", [np.zeros((3, 3)), np.zeros(3, [("x", "f2")])])
def test_arrays_that_no_message_can_hold_are_refused(points):
    with pytest.raises(InputError):
        encode(points)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "64 bits" not in name])  # Jazzy's has no such type
def test_agrees_with_sensor_msgs_py_both_ways(layout):
    peer = pytest.importorskip("sensor_msgs_py.point_cloud2", reason="sensor_msgs_py comes with a ROS install")
    ours = decode(by_hand(layout, height=4))
    packed = encode(ours.reshape(4, -1))
    fields = [peer.PointField(**asdict(field)) for field in packed.fields]
    theirs = peer.read_points(peer.PointCloud2(**asdict(packed) | {"fields": fields}))
    back = decode(peer.create_cloud(peer.Header(), fields, theirs.tolist(), packed.point_step))
    assert ours[list(back.dtype.names)].tolist() == theirs.tolist() == back.tolist()
