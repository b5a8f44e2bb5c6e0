"""A point cloud from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.frame import Frame, has_position
from uav_seg.cloud.las_codes import IS_NOISE
from uav_seg.errors import InputError

CLASSIFICATION, WITHHELD = "classification", "withheld"


@dataclass(frozen=True, eq=False)
class Cloud:
    """Every point of a file, in the file's order. Points with no return stay in, as NaN or infinity."""

    coordinates: np.ndarray  # (N, 3) in the file's own units and number type
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)  # the other values, each (N,) or (N, K)
    frame: Frame = field(default_factory=Frame)
    point_size_m: float = 0.0  # the edge of the cube that each point stands for, in a voxel map
    header: Any = None  # what its format holds besides points, which a writer of the same format keeps

    def __post_init__(self) -> None:
        coordinates = np.asarray(self.coordinates)
        if coordinates.shape[1:] != (3,) or coordinates.dtype.kind not in "uif":
            raise InputError(f"coordinates must be (N, 3) numbers, not {coordinates.dtype} of {coordinates.shape}")
        fields = {name: np.asarray(values) for name, values in self.fields.items()}
        for name, values in fields.items():
            if values.shape[:1] != coordinates.shape[:1]:
                raise InputError(f"the field '{name}' has the shape {values.shape}, for {len(coordinates):,} points")
        object.__setattr__(self, "coordinates", coordinates)
        object.__setattr__(self, "fields", fields)

    def __len__(self) -> int:
        return len(self.coordinates)

    @cached_property
    def xyz(self) -> np.ndarray:
        """(N, 3) float64 metres, z up."""
        return self.frame.to_metres(self.coordinates)

    @cached_property
    def finite(self) -> np.ndarray:
        """(N,) bool: which points have a position."""
        return has_position(self.coordinates)

    @property
    def finite_coordinates(self) -> np.ndarray:
        """(M, 3): those of the points that have a position."""
        return self.coordinates if self.finite.all() else self.coordinates[self.finite]

    @property
    def classification(self) -> np.ndarray | None:
        """(N,) uint8 LAS codes, if the file has them."""
        codes = self.fields.get(self._name_of(CLASSIFICATION))
        return codes.astype(np.uint8) if codes is not None and _are_codes(codes) else None

    @property
    def withheld(self) -> np.ndarray:
        """(N,) bool: which points the file marks as not to be used."""
        flags = self.fields.get(self._name_of(WITHHELD))
        return flags == 1 if flags is not None and flags.ndim == 1 else np.zeros(len(self), bool)

    @cached_property
    def noise(self) -> np.ndarray:
        """(N,) bool: which points are withheld, or of the classes 7 and 18."""
        codes = self.classification
        return self.withheld if codes is None else self.withheld | IS_NOISE.take(codes)

    def with_classification(self, codes: ArrayLike) -> "Cloud":
        if not _are_codes(values := np.asarray(codes)):
            raise InputError("a classification is one whole number from 0 to 255 for each point")
        name = self._name_of(CLASSIFICATION)
        return replace(self, fields={**self.fields, name: values.astype(np.uint8, copy=False)})

    def _name_of(self, wanted: str) -> str:
        # CloudCompare puts "scalar_" before the names in a PLY.
        names = [name for name in self.fields if name.lower().removeprefix("scalar_") == wanted]
        return names[0] if names and wanted not in names else wanted


def _are_codes(values: np.ndarray) -> bool:
    if values.ndim != 1 or values.dtype.kind not in "uif":
        return False
    return values.dtype == np.uint8 or bool((values == np.clip(np.round(values), 0.0, 255.0)).all())
