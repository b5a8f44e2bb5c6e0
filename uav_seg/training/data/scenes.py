"""Labelled points that training crops are cut from."""

from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.schemes import target_of
from uav_seg.ops.voxels.grid import first_in_cell

# How often a crop is centred on each class, against the others that the scene has. Open ground teaches little.
INTEREST = {
    Label.OTHER: 0.6,
    Label.GROUND: 0.3,
    Label.VEGETATION: 1.0,
    Label.BUILDING: 2.0,
    Label.WIRE: 1.5,
    Label.TOWER: 3.0,
    Label.INSULATOR: 1.0,
}

TARGET_OF_FINE = np.array([target_of(fine) for fine in Fine], np.uint32)
OTHER, GROUND, VEGETATION, BUILDING, WIRE, TOWER, INSULATOR = (target_of(label) for label in list(Label)[1:])
POWER = WIRE | TOWER | INSULATOR


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray  # (N, 3) in metres; in a scene or a crop, float32 from somewhere near
    targets: np.ndarray  # (N,) uint32, with a bit for each Fine that is right

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: np.ndarray) -> "Points":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Points(self.xyz.take(rows, axis=0), self.targets[rows])

    def __add__(self, other: "Points") -> "Points":
        return Points(np.concatenate([self.xyz, other.xyz]), np.concatenate([self.targets, other.targets]))

    def only(self, target: int) -> np.ndarray:
        """(N,) bool: the points that are surely one of the labels in `target`."""
        return (self.targets != 0) & (self.targets | target == target)

    @property
    def labels(self) -> np.ndarray:
        """(N,) uint8: UNLABELLED where several are right. A wire or tower that may be an insulator is not in doubt."""
        labels = np.zeros(len(self), np.uint8)
        for label in list(Label)[1:]:
            labels[self.only(target_of(label) | INSULATOR)] = label  # insulators come last
        return labels

    @classmethod
    def of(cls, xyz: np.ndarray, fine: np.ndarray) -> "Points":
        return cls(xyz.astype(np.float32), TARGET_OF_FINE[fine])


@dataclass(frozen=True)
class Scene:
    points: Points  # sorted along x, so that a crop reads only a strip of them
    places: dict[Label, np.ndarray]  # for each class that crops may be centred on, points of it about 2 m apart
    area_m2: float
    voxels_per_m2: float
    from_above: bool

    @classmethod
    def of(cls, points: Points, from_above: bool = True, centres: np.ndarray | bool = True) -> "Scene":
        """Crops are centred only on the points that `centres` (N,) picks."""
        order = np.argsort(points.xyz[:, 0])
        points, labels = points[order], np.where(centres, points.labels, Label.UNLABELLED)[order]
        members = {label: points.xyz[labels == label] for label in INTEREST}
        places = {label: xyz[first_in_cell(xyz, 2.0)] for label, xyz in members.items() if len(xyz)}
        area_m2 = 16.0 * len(first_in_cell(points.xyz * (1, 1, 0), 4.0))
        return cls(points, places, area_m2, len(first_in_cell(points.xyz, 0.5)) / area_m2, from_above)

    @property
    def points_per_m2(self) -> float:
        return len(self.points) / self.area_m2

    def square(self, centre: np.ndarray, side_m: float) -> Points:
        """The points within a square, moved so that `centre` (3,) is the origin."""
        centre, half, xyz = centre.astype(np.float32), np.float32(side_m / 2), self.points.xyz
        start, end = np.searchsorted(xyz[:, 0], (centre[0] - half, centre[0] + half))
        inside = self.points[start + np.flatnonzero(np.abs(xyz[start:end, 1] - centre[1]) <= half)]
        return Points(inside.xyz - centre, inside.targets)

    def pick(self, rng: np.random.Generator, label: Label | None = None) -> np.ndarray:
        """A point (3,) of the given class if the scene has it, or else of one worth looking at."""
        if label not in self.places and self.places:
            labels = sorted(self.places)
            weights = np.array([INTEREST[label] for label in labels])
            label = labels[rng.choice(len(labels), p=weights / weights.sum())]
        places = self.points.xyz if label is None else self.places.get(label, self.points.xyz)
        return places[rng.integers(len(places))]
