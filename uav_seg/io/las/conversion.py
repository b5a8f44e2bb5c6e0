"""A cloud of another format as LAS."""

import logging
import re

import laspy
import numpy as np

from uav_seg.cloud.cloud import CLASSIFICATION, Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.cloud.units import local_system
from uav_seg.errors import InputError
from uav_seg.io.las.systems import name_system

log = logging.getLogger(__name__)


def as_las(cloud: Cloud) -> laspy.LasData:
    """LAS 1.4. A field goes into the standard one of its name if its values fit, and else into extra bytes."""
    kept = cloud.finite
    if not kept.all():
        log.warning("LAS cannot hold points with no position: %d are left out", (~kept).sum())
    coordinates = cloud.coordinates[kept].astype(np.float64)
    fields = {name: values[kept] for name, values in cloud.fields.items()}
    if cloud.classification is not None:
        fields[CLASSIFICATION] = cloud.classification[kept]
    has_colour = {"red", "green", "blue"} <= {name.lower() for name in fields}
    header = laspy.LasHeader(version="1.4", point_format=7 if has_colour else 6)
    header.offsets, header.scales = _offsets_and_scales(coordinates, cloud.frame)
    across, along, up = cloud.frame.metres_per_unit
    if across != along:
        raise InputError("LAS cannot record different units for x and y; write PLY or PCD")
    name_system(header, cloud.frame.crs or (None if cloud.frame.in_metres else local_system(across, up)))
    standard = {dimension.name: dimension for dimension in list(header.point_format.standard_dimensions)[3:]}
    columns: dict[str, np.ndarray] = {}
    for name, values in fields.items():
        if values.dtype.kind not in "buif" or values[0].size > 3:
            log.warning("LAS cannot hold the field '%s': it is left out", name)
            continue
        key = name.lower()
        if key in ("red", "green", "blue") and values.dtype == np.uint8:
            values = values.astype(np.uint16) * 257  # LAS colours span 16 bits
        if key in standard and key not in columns and _fits(values, standard[key]):
            columns[key] = values.astype(standard[key].dtype or np.uint8)
        else:
            key = re.sub(r"[^ -~]", "_", name)[:28]
            while key in (*standard, *columns, *"xyzXYZ"):
                key += "_"
            columns[key] = values.astype(np.uint8) if values.dtype == bool else values
            number = np.dtype("f4") if values.dtype == np.float16 else columns[key].dtype.newbyteorder("<")
            header.add_extra_dim(laspy.ExtraBytesParams(key, np.dtype((number, values.shape[1:]))))
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(coordinates), header=header))
    las.x, las.y, las.z = coordinates.T
    las.return_number[:] = las.number_of_returns[:] = 1
    for name, values in columns.items():
        las[name] = values
    return las


def _fits(values: np.ndarray, dimension: laspy.DimensionInfo) -> bool:
    if values.ndim != 1 or dimension.kind == laspy.DimensionKind.FloatingPoint:
        return values.ndim == 1
    return bool(((values >= dimension.min) & (values <= dimension.max) & (values == np.round(values))).all())


def _offsets_and_scales(coordinates: np.ndarray, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """A tenth of a millimetre, unless 32-bit integers cannot then span the cloud."""
    low, high = coordinates.min(axis=0), coordinates.max(axis=0)
    offsets = np.round((low + high) / 2)
    finest = np.array([1e-9, 1e-9, 1e-4] if frame.in_degrees else [1e-4] * 3)
    needed = np.maximum(high - offsets, offsets - low) / (2**31 - 2)
    if (needed > 100 * finest).any():
        raise InputError("the points are spread too far for LAS to hold them to a centimetre; write PLY or PCD")
    # Doubling keeps a cloud with one far stray within a millimetre, where a power of ten would not.
    return offsets, finest * 2 ** np.ceil(np.log2(np.maximum(needed / finest, 1)))
