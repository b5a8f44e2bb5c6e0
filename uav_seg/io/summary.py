"""What a cloud holds and how it is read. LAS and LAZ are streamed."""

from pathlib import Path
from typing import Any

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import has_position
from uav_seg.errors import InputError
from uav_seg.io.clouds import reading
from uav_seg.io.parts import open_members, read_parts


def summarise(source: Path | Cloud, crs: str | None = None) -> dict[str, Any]:
    """`min` and `max` are in the cloud's own units."""
    member = source if isinstance(source, Cloud) else open_members([source], crs)[0]
    points = non_finite = 0
    own_boxes, metre_boxes, class_counts = [], [], []
    for frame, _, part in read_parts(member, crs, classified=True):
        coordinates, codes = part.coordinates(), part.classification
        finite = has_position(coordinates)
        if not finite.all():
            coordinates, codes = coordinates[finite], None if codes is None else codes[finite]
        points, non_finite = points + len(coordinates), non_finite + len(finite) - len(coordinates)
        if len(coordinates):
            is_scaled = frame.projection is None and frame.levelling is None
            own_boxes.append(box := _box(coordinates))
            metre_boxes.append(frame.to_metres(box) if is_scaled else _box(frame.to_metres(coordinates)))
        if codes is not None:
            class_counts.append(np.bincount(codes, minlength=256))
    if not points:
        raise InputError(f"{'the cloud' if isinstance(source, Cloud) else source}: has no points")
    low, high = ([float(f"{value:.15g}") for value in corner] for corner in _box(np.vstack(own_boxes)))
    classes = {code: int(count) for code, count in enumerate(sum(class_counts, np.zeros(256, int))) if count}
    return {
        "points": points,
        "non_finite": non_finite,
        "min": low,
        "max": high,
        "extent_m": np.ptp(np.vstack(metre_boxes), axis=0).round(3).tolist(),
        "crs": frame.crs.name if frame.crs else None,
        "units": frame.describe(),
        "fields": _field_names(member),
        "classification": classes if class_counts else None,
        "point_size_m": (member.point_size_m or None) if isinstance(member, Cloud) else None,
    }


def _box(xyz: np.ndarray) -> np.ndarray:
    """(2, 3). NumPy reduces one column at a time several times as fast as all three."""
    return np.array([(axis.min(), axis.max()) for axis in xyz.T]).T


def _field_names(member: Path | Cloud) -> list[str]:
    if isinstance(member, Cloud):
        return list(member.fields)
    with reading(member) as las:
        return las.field_names(las.read_header(member))
