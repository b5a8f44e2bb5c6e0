"""A saved map or a survey as what is known before a flight. It counts only once the scans confirm where it lies."""

from collections import deque
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.las_codes import LABEL_OF_CODE
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.shapes.checks import warn_of_shapes
from uav_seg.config import Config, Finite, Settings
from uav_seg.errors import InputError
from uav_seg.io.clouds import read_cloud
from uav_seg.mapping.boxes import chosen
from uav_seg.mapping.live_map import LiveMap
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.mapping.prior_alignment import misfit
from uav_seg.mapping.survey.filling import FilledSurvey
from uav_seg.ops.neighbours.box_index import index_boxes, overlapping
from uav_seg.ops.voxels.grid import first_in_cell

SURVEY_FRAME = "survey"  # the frame_id of goals in the prior's own coordinates
CHECKED_SCANS = 10
_SPACING_M = 0.4
_SKY_M = 1e4


class PriorSettings(Settings):
    file: str = ""  # a saved map, or a survey with LAS classes
    # x y z of the odometry's origin in the file's coordinates, and the degrees from the file's x axis to its own
    origin: tuple[Finite, Finite, Finite, Finite] | None = None
    obstacles: bool = True  # False: the file only gives the frame of waypoints

    @model_validator(mode="after")
    def _is_placed(self) -> "PriorSettings":
        if bool(self.file) != (self.origin is not None):
            raise ValueError(
                "a prior map needs both a file and an origin: x, y, z and yaw of the odometry's frame in it"
            )
        return self


class Prior:
    def __init__(self, cloud: Cloud, origin: ArrayLike, config: Config, obstacles: bool = True) -> None:
        *place, yaw_deg = np.asarray(origin, float)
        self.frame, self._origin = cloud.frame, cloud.frame.to_metres(place)
        self._turn = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
        xyz = self.to_odometry(cloud.coordinates[cloud.finite])
        codes = np.zeros(len(xyz), np.uint8) if cloud.classification is None else cloud.classification[cloud.finite]
        labels = LABEL_OF_CODE[codes] * (codes > 0)  # a saved map's cell of code 0 is still to be labelled
        rows = first_in_cell(xyz, _SPACING_M)
        self._points, self._wires = xyz[rows[labels[rows] != Label.WIRE]], xyz[labels == Label.WIRE]
        self._reach_m = config.drone.reach_m
        half = np.abs(self._turn).sum(axis=0) * cloud.point_size_m / 2
        self._boxes = Obstacles(xyz - half, xyz + half, labels, config.margins.by_label()[labels])
        if not cloud.point_size_m and (labels > Label.OTHER).any():
            self._fill_in(FilledSurvey(xyz, labels, config.margins))
        elif not cloud.point_size_m and obstacles:
            raise InputError("has no classes, so wires would not get their margin; label it with `uav-seg segment`")
        if not obstacles:
            self._boxes = chosen(self._boxes, rows[:0])
        reach = self._boxes.margin[:, None]
        self._index = index_boxes(self._boxes.low - reach, self._boxes.high + reach)
        overlapping(self._index, np.zeros(3), np.zeros(3))  # loads the kernel before the flight
        self._recent: deque[np.ndarray] = deque(maxlen=CHECKED_SCANS)
        self._scans, self._doubt = 0, ""

    def to_odometry(self, coordinates: ArrayLike) -> np.ndarray:
        """(..., 3) in the file's own coordinates and units, to the odometry's frame."""
        return (self.frame.to_metres(coordinates) - self._origin) @ self._turn

    def misfit(self, returns: np.ndarray, centre: np.ndarray) -> str | None:
        """Why the (N, 3) returns round `centre` do not confirm the origin, or None if they do."""
        return misfit(self._points, self._wires, returns, centre)

    def admit(self, map: LiveMap, scan: Scan) -> str | None:
        """Gives the map its prior once the scans confirm it, and again after a reset. Until then, says why not."""
        if map.prior is not None:
            return None
        self._recent.append(scan.xyz[first_in_cell(scan.xyz, _SPACING_M)])
        self._scans += 1
        if self._scans % CHECKED_SCANS == 1:
            self._doubt = self.misfit(np.concatenate(self._recent), scan.origin) or ""
        if self._doubt:
            return f"the prior map's origin is not confirmed: {self._doubt}"
        # The drone is not inside the ground that it stands on, whatever small error the origin has.
        boxes = self._boxes
        gap = np.linalg.norm(scan.origin - np.clip(scan.origin, boxes.low, boxes.high), axis=1)
        wrong = (gap < self._reach_m) & ~np.isin(boxes.label, (Label.WIRE, Label.TOWER, Label.INSULATOR))

        def obstacles_near(low: np.ndarray, high: np.ndarray) -> Obstacles:
            rows = overlapping(self._index, low, high)
            return chosen(boxes, rows[~wrong[rows]])

        map.set_prior(obstacles_near)
        self._recent.clear()
        self._scans = 0
        return None

    def _fill_in(self, survey: FilledSurvey) -> None:
        """Takes what a survey leaves out, but not the endless fence round it: beyond, the drone flies by sight."""
        boxes, sky = survey.obstacles(), survey.bounds[1, 2] + _SKY_M
        self._boxes = chosen(boxes, np.flatnonzero(boxes.high[:, 2] < sky))
        strung = [wire.at(np.arange(wire.first, wire.last, _SPACING_M)) for wire in survey.wires]
        self._wires = np.concatenate([self._wires, *strung])


def load_prior(settings: PriorSettings, config: Config) -> Prior | None:
    if settings.origin is None:
        return None
    cloud = read_cloud(Path(settings.file).expanduser())
    warn_of_shapes(settings.file, cloud)
    try:
        return Prior(cloud, settings.origin, config, settings.obstacles)
    except InputError as error:
        raise InputError(f"{settings.file}: {error}") from error
