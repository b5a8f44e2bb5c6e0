"""NumPy's .npy and .npz. Pickles are never loaded: they can run code."""

import logging
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.formats import records
from uav_seg.io.formats.limits import check_file_size, check_nothing_follows

log = logging.getLogger(__name__)

POINT_NAMES = ("xyz", "points", "coord")
FRAME = "uav_seg_frame"
MAP_VERSION_KEY, MAP_VERSION = "uav_seg_map_version", 1  # of a saved map


class PlainArray:
    """As a Cloud's header: it came from an array whose columns have no names."""


def read(path: Path) -> Cloud:
    check_file_size(path)
    with path.open("rb") as file:
        if file.read(2) not in (b"\x93N", b"PK"):
            raise InputError("is not a NumPy array file (pickles are never loaded)")
        file.seek(0)
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            cloud = from_array(loaded)
            check_nothing_follows(file, len(cloud))  # as when np.save was called several times on one file
            return cloud
        if not np.array_equal(version := loaded.get(MAP_VERSION_KEY, MAP_VERSION), MAP_VERSION):
            raise InputError(f"map version {version} is not supported; this release reads version {MAP_VERSION}")
        if {"version", "occupancy", "label"} <= set(loaded):  # its x, y and z would pass for 100 points in a row
            raise InputError("is a grid from `uav-seg grid`, not a cloud; give the cloud that it was made from")
        arrays = dict(loaded)
    voxel = np.ravel(arrays.pop("voxel", 0.0))
    if voxel.dtype.kind not in "uif" or not voxel.size or not 0 <= voxel.min() <= voxel.max() < np.inf:
        raise InputError("its `voxel` is not a size in metres")
    comments = arrays.pop(FRAME, [])
    name = next((name for name in POINT_NAMES if name in arrays), next(iter(arrays)) if len(arrays) == 1 else None)
    coordinates, fields = _split(arrays.pop(name)) if name else records.split_coordinates(arrays)
    others = arrays if name else fields
    extras = {key: values for key, values in others.items() if values.shape[:1] != coordinates.shape[:1]}
    fields = {key: values for key, values in (fields | others).items() if key not in extras}
    frame = records.frame_from_comments(comments, coordinates)
    return Cloud(coordinates, fields, frame, float(voxel.max()), header=extras)


def from_array(array: np.ndarray) -> Cloud:
    return Cloud(*_split(array), header=None if array.dtype.names else PlainArray())


def write(path: Path, cloud: Cloud) -> None:
    fields = {name: values.astype(str) if values.dtype == object else values for name, values in cloud.fields.items()}
    if path.suffix.lower() == ".npy":
        if not cloud.frame.in_metres:
            log.warning(".npy cannot record the unit (%s): read it back with --crs", cloud.frame.describe())
        columns = records.with_axes(cloud.coordinates, fields)
        plain = isinstance(cloud.header, PlainArray) and all(values.dtype.kind in "buif" for values in fields.values())
        with path.open("wb") as file:
            np.save(file, np.column_stack([*columns.values()]) if plain else records.records_of(columns))
        return
    arrays = {**(cloud.header if isinstance(cloud.header, dict) else {}), "xyz": cloud.coordinates}
    for name, values in fields.items():
        arrays[records.unused_name(name, [*arrays, "voxel", FRAME])] = values
    if cloud.point_size_m:
        arrays["voxel"] = np.array(cloud.point_size_m)
    if comments := records.frame_comments(cloud.frame):
        arrays[FRAME] = np.array(comments)
    with ZipFile(path, "w") as archive:  # np.savez would take a field called "file" for its own argument
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def _split(array: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Records with x, y and z; or rows, perhaps of an organised cloud, that start with them."""
    if array.dtype.names:
        return records.split_coordinates(records.columns_of(array.ravel()))
    if array.ndim not in (2, 3) or array.shape[-1] < 3 or array.dtype.kind not in "uif":
        raise InputError(f"holds {array.dtype} of shape {array.shape}, not a row of x, y, z for each point")
    rows = array.reshape(-1, array.shape[-1]).astype(array.dtype.newbyteorder("="), copy=False)
    if len(rows) in (3, 4) and rows.shape[1] > 16:
        raise InputError(f"has shape {array.shape}, which looks like a column for each point; save its transpose")
    return rows[:, :3], {f"column_{index + 1}": rows[:, index] for index in range(3, rows.shape[1])}
