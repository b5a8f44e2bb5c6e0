"""Settings, in small groups whose defaults are safe."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from uav_seg.cloud.classes import Label
from uav_seg.errors import InputError

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Margin = Annotated[float, Field(gt=0, le=100, allow_inf_nan=False)]
Rate = Annotated[float, Field(ge=0.1, le=1000, allow_inf_nan=False)]  # slower would make trajectories endless
CellSize = Annotated[float, Field(ge=0.001, le=100, allow_inf_nan=False)]
Side = Annotated[float, Field(gt=0, le=100_000, allow_inf_nan=False)]
Finite = Annotated[float, Field(allow_inf_nan=False)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Margins(Settings):
    """The least distance from the trajectory to each class."""

    clearance_m: Margin = 1.0  # from anything; a class's own margin can only add to it
    ground_m: Margin | None = None
    vegetation_m: Margin | None = None
    building_m: Margin | None = None
    tower_m: Margin = 3.0
    wire_m: Margin = 5.0  # insulators too

    def by_label(self) -> np.ndarray:
        """Margins in metres, indexed by Label."""
        own = {
            Label.GROUND: self.ground_m,
            Label.VEGETATION: self.vegetation_m,
            Label.BUILDING: self.building_m,
            Label.TOWER: self.tower_m,
            Label.WIRE: self.wire_m,
            Label.INSULATOR: self.wire_m,
        }
        return np.array([max(self.clearance_m, own.get(label) or 0.0) for label in Label])


class Limits(Settings):
    """Speed, acceleration and jerk are vector norms."""

    speed_m_s: Rate = 8.0
    acceleration_m_s2: Rate = 4.0
    jerk_m_s3: Rate = 8.0
    climb_m_s: Rate = 3.0
    descent_m_s: Rate = 1.5
    yaw_rate_deg_s: Rate = 90.0
    emergency_factor: Annotated[float, Field(ge=1, le=5)] = 1.5  # times the acceleration, to brake or to dodge


class Drone(Settings):
    radius_m: Margin = 0.4
    tracking_error_m: Margin = 0.3

    @property
    def reach_m(self) -> float:
        """How far from the trajectory any part of the drone can be."""
        return self.radius_m + self.tracking_error_m


class MapSettings(Settings):
    voxel_m: CellSize | None = None  # None: 0.5 m in flight; for a file, chosen from its size and the clearance
    window_m: tuple[Side, Side, Side] = (160.0, 160.0, 96.0)  # moves with the drone


class PlannerSettings(Settings):
    bounds: tuple[Finite, Finite, Finite, Finite, Finite, Finite] | None = None  # x0 y0 z0 x1 y1 z1: fence and ceiling
    seed: Annotated[int, Field(ge=0)] = 0

    @field_validator("bounds")
    @classmethod
    def _low_corner_first(cls, bounds: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if bounds is not None and any(low >= high for low, high in zip(bounds[:3], bounds[3:], strict=True)):
            raise ValueError("must be X0 Y0 Z0 X1 Y1 Z1, the low corner first")
        return bounds


class Config(Settings):
    margins: Margins = Margins()
    limits: Limits = Limits()
    drone: Drone = Drone()
    map: MapSettings = MapSettings()
    planner: PlannerSettings = PlannerSettings()

    # These are checked where the settings are used, since an option may still change what a file gave.
    def check_clearance(self) -> None:
        if self.margins.clearance_m < self.drone.reach_m - 1e-9:
            raise InputError(
                f"margins.clearance_m is {self.margins.clearance_m:g} m, less than the drone's radius and tracking "
                f"error, {self.drone.reach_m:g} m"
            )

    def check_window(self) -> None:
        """In flight, nothing is known of what lies outside the window, so no margin can be kept from it."""
        if min(self.map.window_m) <= 2 * (margin := self.margins.by_label().max()):
            raise InputError(f"each side of map.window_m must be over twice the largest margin, {margin:g} m")
