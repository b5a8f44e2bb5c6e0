"""The solids that a world is made of, as one table that kernels can read. Metres, z up.

| Kind     | a              | b                               | radius            |
| -------- | -------------- | ------------------------------- | ----------------- |
| CAPSULE  | one end        | the other end                   | its radius        |
| BOX      | centre         | half sizes                      |                   |
| ROOF     | centre of base | half length, half width, height | half ridge length |
| SPHEROID | centre         | radius, radius, vertical radius |                   |
| CONE     | centre of base | base radius, top radius, height |                   |

A box is turned by Rz(yaw) Rx(tilt). A roof is turned by Rz(yaw), and its ridge runs along its own x: as long as the
base it is a gable, shorter a hip, and of no length a pyramid.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.fine_classes import LABEL_OF_FINE, Fine

# Columns of Shapes.table.
KIND, A, B, RADIUS, YAW, TILT, LEAF_DENSITY, FINE, OWN_REFLECTANCE, COLUMNS = 0, 1, 4, 7, 8, 9, 10, 11, 12, 13
USUAL = -1.0  # as a shape's own reflectance: it has that of its class
CAPSULE, BOX, ROOF, SPHEROID, CONE = range(5)


class Kind(IntEnum):
    CAPSULE = CAPSULE
    BOX = BOX
    ROOF = ROOF
    SPHEROID = SPHEROID
    CONE = CONE


@dataclass(frozen=True, eq=False)
class Shapes:
    table: np.ndarray  # (N, COLUMNS) float64

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: np.ndarray | slice) -> "Shapes":
        return Shapes(np.ascontiguousarray(self.table[rows]))

    @property
    def kind(self) -> np.ndarray:
        return self.table[:, KIND].astype(np.uint8)

    @property
    def a(self) -> np.ndarray:
        return self.table[:, A : A + 3]

    @property
    def b(self) -> np.ndarray:
        return self.table[:, B : B + 3]

    @property
    def radius(self) -> np.ndarray:
        return self.table[:, RADIUS]

    @property
    def yaw(self) -> np.ndarray:
        return self.table[:, YAW]

    @property
    def tilt(self) -> np.ndarray:
        return self.table[:, TILT]

    @property
    def leaf_density(self) -> np.ndarray:
        """The chance per metre that a beam stops inside; 0 marks a solid, which stops it at the surface."""
        return self.table[:, LEAF_DENSITY]

    @property
    def fine(self) -> np.ndarray:
        return self.table[:, FINE].astype(np.uint8)

    @property
    def label(self) -> np.ndarray:
        return LABEL_OF_FINE[self.fine]

    @cached_property
    def hulls(self) -> np.ndarray:
        """(N, 7) x0 y0 x1 y1 reach low high: seen from above, each shape lies within `reach` of a segment."""
        a, b, kind = self.a, self.b, self.kind
        capsule, box, oblong = kind == CAPSULE, kind == BOX, (kind == BOX) | (kind == ROOF)
        cos, sin = np.abs(np.cos(self.tilt)), np.abs(np.sin(self.tilt))
        along = np.column_stack([np.cos(self.yaw), np.sin(self.yaw)]) * (b[:, 0] * oblong)[:, None]
        reach = np.select([capsule, oblong], [self.radius, b[:, 1] * cos + b[:, 2] * sin], b[:, :2].max(axis=1))
        above = np.where(box, b[:, 1] * sin + b[:, 2] * cos, b[:, 2])
        low = np.where(capsule, np.minimum(a[:, 2], b[:, 2]) - reach, a[:, 2] - above * (box | (kind == SPHEROID)))
        high = np.where(capsule, np.maximum(a[:, 2], b[:, 2]) + reach, a[:, 2] + above)
        far_end = np.where(capsule[:, None], b[:, :2], a[:, :2] + along)
        return np.column_stack([a[:, :2] - along, far_end, reach, low, high])

    @cached_property
    def boxes(self) -> np.ndarray:
        """(N, 2, 3): the low and high corner of a box round each shape."""
        hulls = self.hulls
        low = np.column_stack([np.minimum(hulls[:, :2], hulls[:, 2:4]) - hulls[:, 4:5], hulls[:, 5]])
        high = np.column_stack([np.maximum(hulls[:, :2], hulls[:, 2:4]) + hulls[:, 4:5], hulls[:, 6]])
        return np.stack([low, high], axis=1)

    def within(self, region: ArrayLike) -> "Shapes":
        """The shapes that may reach into a region given by its low and high corner, in x, y or in x, y, z."""
        low, high = np.asarray(region, float)
        boxes = self.boxes[:, :, : len(low)]
        return self[((boxes[:, 1] >= low) & (boxes[:, 0] <= high)).all(axis=1)]

    def reflecting(self, reflectance: float) -> "Shapes":
        table = self.table.copy()
        table[:, OWN_REFLECTANCE] = reflectance
        return Shapes(table)

    def placed(self, position: ArrayLike, yaw: float = 0.0) -> "Shapes":
        """Turned about z, then moved."""
        table = self.table.copy()
        capsule = table[:, KIND] == CAPSULE
        table[:, A : A + 3] = place(self.a, position, yaw)
        table[capsule, B : B + 3] = place(self.b[capsule], position, yaw)
        table[~capsule, YAW] += yaw
        return Shapes(table)


def place(points: ArrayLike, position: ArrayLike, yaw: float) -> np.ndarray:
    """Points (..., 3) turned about z, then moved."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.asarray(points, float) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + np.asarray(position)


def vectors(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> np.ndarray:
    """(..., 3) from three components that broadcast."""
    result = np.empty((*np.broadcast(x, y, z).shape, 3))
    result[..., 0], result[..., 1], result[..., 2] = x, y, z
    return result


def join(parts: Iterable[Shapes]) -> Shapes:
    return Shapes(np.concatenate([np.empty((0, COLUMNS)), *(part.table for part in parts)]))


def solids(
    kind: int,
    a: ArrayLike,
    b: ArrayLike,
    fine: Fine,
    *,
    radius: ArrayLike = 0.0,
    yaw: ArrayLike = 0.0,
    tilt: ArrayLike = 0.0,
    leaf_density: ArrayLike = 0.0,
) -> Shapes:
    """Shapes of one kind. `a` and `b` are (..., 3), and the rest broadcast against their leading axes."""
    table = np.empty((*np.broadcast(a, b).shape[:-1], COLUMNS))
    table[..., A : A + 3], table[..., B : B + 3] = a, b
    table[..., KIND], table[..., FINE], table[..., LEAF_DENSITY] = kind, fine, leaf_density
    table[..., RADIUS], table[..., YAW], table[..., TILT], table[..., OWN_REFLECTANCE] = radius, yaw, tilt, USUAL
    return Shapes(table.reshape(-1, COLUMNS))


def capsules(a: ArrayLike, b: ArrayLike, radius: ArrayLike, fine: Fine) -> Shapes:
    return solids(CAPSULE, a, b, fine, radius=radius)


def polylines(points: np.ndarray, radius: float, fine: Fine) -> Shapes:
    """Chains of capsules through points (..., K, 3)."""
    return capsules(points[..., :-1, :], points[..., 1:, :], radius, fine)
