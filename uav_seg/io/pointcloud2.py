"""sensor_msgs/PointCloud2 to and from NumPy. Messages are read by attribute, so no ROS library is needed."""

import sys
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from uav_seg.cloud.classes import COLOURS
from uav_seg.errors import InputError

# PointField's constants. PCL writes the last three, although Jazzy's message does not name them.
DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "?"), start=1))
TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time")
MAX_POINTS = 1 << 22  # eight times the densest LiDAR's sweep
MAX_POINT_BYTES = 1 << 16
MAX_SWEEP_S = 1.0
TIME_SAMPLES = 1000
# A Livox's tag has two bits for a return between two surfaces, and two for dust, rain or fog. On every model, 1 and 2
# are grades of noise. The bits above are the return's number on some.
IS_NOISE_TAG = np.array([tag & 3 in (1, 2) or tag >> 2 & 3 in (1, 2) for tag in range(256)])
FLOAT32_REACH_M = 16384.0  # further from the origin, float32 is coarser than a millimetre
PACKED_COLOURS = (COLOURS.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)).view(np.float32)


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    datatype: int
    count: int


@dataclass(frozen=True)
class PackedCloud:
    """A PointCloud2 but for its header, under the message's own names."""

    height: int
    width: int
    fields: list[Field]
    is_bigendian: bool
    point_step: int
    row_step: int
    data: bytes


def encode(points: np.ndarray) -> PackedCloud:
    """Packs a structured array, (N,) or (rows, columns), with the offsets and padding of its own dtype."""
    layout = points.dtype.newbyteorder("=")
    codes = {np.dtype(name): code for code, name in DATATYPES.items()}
    if layout.fields is None or points.ndim not in (1, 2):
        raise InputError("a PointCloud2 is made from a structured array of one or two dimensions")
    fields = []
    for name, (dtype, offset, *_) in sorted(layout.fields.items(), key=lambda item: item[1][1]):
        if dtype.base not in codes:
            raise InputError(f"PointCloud2 has no type for field '{name}', which is {dtype.base}")
        fields.append(Field(name, offset, codes[dtype.base], dtype.itemsize // dtype.base.itemsize))
    height, width = np.atleast_2d(points).shape
    step = layout.itemsize
    data = points.astype(layout, order="C", copy=False).tobytes()
    return PackedCloud(height, width, fields, sys.byteorder == "big", step, step * width, data)


def labelled_points(xyz: np.ndarray, labels: np.ndarray, **more: np.ndarray) -> np.ndarray:
    """The structured array of a cloud with `label`, its colour as `rgb`, and any `more` fields."""
    xyz = xyz.astype(np.float32 if np.abs(xyz).max(initial=0.0) < FLOAT32_REACH_M else np.float64)
    columns = dict(zip("xyz", xyz.T, strict=True), rgb=PACKED_COLOURS[labels], **more, label=labels.astype(np.uint8))
    points = np.zeros(len(xyz), np.dtype([(name, values.dtype) for name, values in columns.items()], align=True))
    for name, values in columns.items():
        points[name] = values
    return points


def decode(message: Any) -> np.ndarray:
    """The message's points as an (N,) structured array in row order: a view of its data, unless rows are padded."""
    height, width, step, size = message.height, message.width, message.point_step, len(message.data)
    if height * width > MAX_POINTS:
        raise InputError(f"the cloud has {height * width:,} points; the limit for one message is {MAX_POINTS:,}")
    if height * width == 0 and size == 0 and not message.fields:
        return np.empty(0, [(axis, "f4") for axis in "xyz"])
    layout = _layout(message)
    if size == height * width * step:  # the length settles it, whatever row_step says
        return np.frombuffer(message.data, layout)
    if width == 0 or message.row_step < width * step or size != height * message.row_step:
        raise InputError(
            f"the cloud has {size} bytes of data, which fits neither height {height} x width {width} x "
            f"point_step {step} nor height x row_step {message.row_step}"
        )
    return np.ndarray((height, width), layout, message.data, strides=(message.row_step, step)).reshape(-1)


def _layout(message: Any) -> np.dtype:
    if message.point_step > MAX_POINT_BYTES:
        raise InputError(f"the cloud has a point_step of {message.point_step}; the limit is {MAX_POINT_BYTES}")
    order = ">" if message.is_bigendian else "<"
    fields: dict[str, tuple[np.dtype, int]] = {}
    for field in message.fields:
        # PCL calls padding "_". A field of a type that we do not know is stepped over like padding.
        if field.name in ("", "_") or field.datatype not in DATATYPES:
            continue
        if field.name in fields:
            raise InputError(f"the cloud has two fields named '{field.name}'")
        dtype = np.dtype(order + DATATYPES[field.datatype])
        end = field.offset + dtype.itemsize * max(field.count, 1)
        if end > message.point_step:
            raise InputError(f"field '{field.name}' ends at byte {end}, past point_step {message.point_step}")
        fields[field.name] = (np.dtype((dtype, field.count)) if field.count > 1 else dtype, field.offset)
    if not fields:
        raise InputError("the cloud has no readable fields")
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": message.point_step})


def column(points: np.ndarray, name: str) -> np.ndarray:
    """A field that must be there, with one value a point."""
    names = points.dtype.names or ()
    if name not in names or points[name].ndim != 1:
        raise InputError(f"the cloud has no single-valued field '{name}'; its fields are {', '.join(names)}")
    return points[name]


@np.errstate(invalid="ignore")  # signalling NaNs
def positions(points: np.ndarray) -> np.ndarray:
    """(N, 3), as float64 where float32 would lose digits. Points with no return are still there."""
    axes = [column(points, axis) for axis in "xyz"]
    # Read as metres, either of these would show open space where there are obstacles.
    if any(axis.dtype.kind != "f" for axis in axes):
        raise InputError("the cloud's x, y and z must be floats, in metres: whole numbers have no known unit")
    if len(points) and any(np.shares_memory(one[:1], other[:1]) for one, other in combinations(axes, 2)):
        raise InputError("the cloud's x, y and z overlap: their offsets are wrong")
    return np.stack(axes, axis=1, dtype=np.result_type(np.float32, *axes))


def tagged_as_noise(points: np.ndarray) -> np.ndarray:
    """The rows that a Livox itself doubts."""
    if "tag" not in (points.dtype.names or ()) or points.dtype["tag"] != np.uint8:
        return np.empty(0, np.intp)
    return np.flatnonzero(IS_NOISE_TAG.take(points["tag"]))


@np.errstate(invalid="ignore", over="ignore")
def point_times(points: np.ndarray, stamp: float) -> np.ndarray | None:
    """(N,) float32 seconds after `stamp`, NaN where a point's time is not credible; None if the cloud has none.

    Drivers share field names but not units or origins, so the reading is the first that puts the median time near the
    stamp.
    """
    name = next((name for name in TIME_FIELDS if name in (points.dtype.names or ())), None)
    if name is None or len(points) == 0:
        return None
    values = column(points, name)
    if values.dtype.kind != "f":
        readings = [(1e-9, 0.0), (1e-9, stamp)]  # (seconds a unit, origin)
    elif name == "timestamp":
        readings = [(1.0, stamp), (1e-9, stamp), (1.0, 0.0), (1e-9, 0.0)]
    else:
        readings = [(1.0, 0.0), (1.0, stamp)]
    sample = values[:: len(values) // TIME_SAMPLES + 1].astype(np.float64)
    sample = np.sort(sample[np.isfinite(sample) & (sample != 0)])  # points with no return often have no time
    usual = sample[len(sample) // 2] if len(sample) else float(np.fmax.reduce(values))
    for unit, origin in readings:
        if abs(usual * unit - origin) < MAX_SWEEP_S:
            times = values.astype(np.float64) * unit - origin
            return np.where(np.abs(times) < MAX_SWEEP_S, times, np.nan).astype(np.float32)
    return None
