"""The field of view of a LiDAR that has no preset: what all presets share, and whatever more its returns prove."""

from dataclasses import replace

import numpy as np

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS, SensorModel

INFERRED = SensorModel(
    "inferred",
    azimuth_span_deg=min(sensor.azimuth_span_deg for sensor in SENSORS.values()),
    min_elevation_deg=max(sensor.min_elevation_deg for sensor in SENSORS.values()),
    max_elevation_deg=min(sensor.max_elevation_deg for sensor in SENSORS.values()),
    min_range_m=max(sensor.min_range_m for sensor in SENSORS.values()),
    max_range_m=40.0,
    wire_range_m=min(sensor.wire_range_m for sensor in SENSORS.values()),
)
_FEW_RETURNS = 50
_STRAYS = 5  # so many returns of a scan may lie outside the view
_SECTORS = 36
_INSCRIBED = 0.65  # a view that does not go all round may be oval, and a rectangle this much smaller fits in that


class InferredView:
    def __init__(self) -> None:
        self._low = self._high = 0.0  # degrees of elevation
        self._sectors = np.zeros(_SECTORS, bool)  # those that gave returns, to the left from straight ahead

    def widened(self, scan: Scan, previous: Scan) -> SensorModel:
        """The view that this scan and all before it prove."""
        offsets = scan.xyz - scan.origin
        ranges = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        real = np.isfinite(ranges) & (ranges > 0)
        if real.sum() > _FEW_RETURNS:
            self._note_elevations(scan, previous, (offsets @ scan.rotation[:, 2])[real], ranges[real])
            if not self._sectors.all():
                self._note_azimuths(*(offsets[real] @ scan.rotation[:, :2]).T)
        seen = self._sectors | (np.roll(self._sectors, 1) & np.roll(self._sectors, -1))  # a strut may hide one
        if seen.all():
            span, share = 360.0, 1.0
        else:  # the last sector on each side may be mostly out of view
            span, share = _INSCRIBED * (int((seen & seen[::-1]).argmin()) - 1) * 2 * 360 / _SECTORS, _INSCRIBED
        return replace(
            INFERRED,
            azimuth_span_deg=max(INFERRED.azimuth_span_deg, span),
            min_elevation_deg=min(INFERRED.min_elevation_deg, float(np.ceil(2 * share * self._low) / 2)),
            max_elevation_deg=max(INFERRED.max_elevation_deg, float(np.floor(2 * share * self._high) / 2)),
        )

    def _note_elevations(self, scan: Scan, previous: Scan, heights: np.ndarray, ranges: np.ndarray) -> None:
        """Movement during the sweep must not pass for a wider view."""
        elevations = np.arcsin(np.clip(heights / ranges, -1, 1))
        tilt = np.linalg.norm(scan.rotation[:, 2] - previous.rotation[:, 2])
        doubt = tilt + np.linalg.norm(scan.origin - previous.origin) / ranges
        self._low = min(self._low, np.degrees(np.partition(elevations + doubt, _STRAYS)[_STRAYS]))
        self._high = max(self._high, -np.degrees(np.partition(doubt - elevations, _STRAYS)[_STRAYS]))

    def _note_azimuths(self, ahead: np.ndarray, left: np.ndarray) -> None:
        sectors = np.floor(np.arctan2(left, ahead) * (_SECTORS / (2 * np.pi))).astype(np.int64) % _SECTORS
        self._sectors |= np.bincount(sectors, minlength=_SECTORS) > _STRAYS
