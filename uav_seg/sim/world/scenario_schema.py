"""The keys of a scenario file. A place is x and y, and a spot has a height over the ground too."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from uav_seg.config import Settings
from uav_seg.sim.world.structures.buildings import Roof, Use
from uav_seg.sim.world.structures.design import Family
from uav_seg.sim.world.structures.plants import Species
from uav_seg.sim.world.structures.traffic import Traveller

Coordinate = Annotated[float, Field(ge=-2000, le=2000)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
Size = Annotated[float, Field(ge=1, le=200)]
Height = Annotated[float, Field(ge=0, le=200)]
Reflectance = Annotated[float, Field(ge=0, le=1)]
Lead = Annotated[float, Field(ge=1, le=10)]
Place = tuple[Coordinate, Coordinate]
Spot = tuple[Coordinate, Coordinate, Height]


def _apart(ends: tuple[Place, Place]) -> tuple[Place, Place]:
    if np.hypot(*np.subtract(*ends)) < 1:
        raise ValueError("its two ends should be at least 1 m apart")
    return ends


def _spans(route: list[Place]) -> list[Place]:
    lengths = np.linalg.norm(np.diff(route, axis=0), axis=1)
    if lengths.min() < 20 or lengths.max() > 1000:
        raise ValueError("each span should be 20 to 1000 m long")
    return route


def _corners(corners: tuple[Place, Place]) -> tuple[Place, Place]:
    (x0, x1), (y0, y1) = map(sorted, zip(*corners, strict=True))
    if min(x1 - x0, y1 - y0) < 1:
        raise ValueError("should be two opposite corners of an area at least 1 m wide")
    return (x0, y0), (x1, y1)


Ends = Annotated[tuple[Place, Place], AfterValidator(_apart)]
Area = Annotated[tuple[Place, Place], AfterValidator(_corners)]


class TerrainEntry(Settings):
    relief_m: Annotated[float, Field(ge=0, le=100)] = 0.0
    slope: Annotated[float, Field(ge=0, le=1)] = 0.0
    cliff_m: Annotated[float, Field(ge=0, le=60)] = 0.0


class LineEntry(Settings):
    route: Annotated[list[Place], Field(min_length=2, max_length=30), AfterValidator(_spans)]
    family: Family | None = None
    arm_height_m: Annotated[float, Field(ge=7, le=60)] | None = None
    string_m: Annotated[float, Field(ge=0.2, le=7)] | None = None
    bundle: Annotated[int, Field(ge=1, le=8)] | None = None
    wire_radius_m: Annotated[float, Field(ge=0.002, le=0.03)] | None = None
    strain_share: Annotated[float, Field(ge=0, le=1)] | None = None
    v_strings: bool | None = None
    optical_cable: bool | None = None


class BuildingEntry(Settings):
    at: Place
    use: Use = "house"
    size_m: tuple[Size, Size, Size] | None = None
    roof: Roof | None = None
    yaw_deg: Degrees = 0.0


class TreeEntry(Settings):
    at: Place
    species: Species = "broadleaf"
    height_m: Annotated[float, Field(ge=0.5, le=60)] | None = None


class WoodEntry(Settings):
    area: Area
    species: Species = "broadleaf"
    trees_per_hectare: Annotated[float, Field(ge=1, le=2000)] = 120.0


class HedgeEntry(Settings):
    ends: Ends


class VehicleEntry(Settings):
    at: Place
    kind: Traveller = "car"
    yaw_deg: Degrees = 0.0


class MoverEntry(Settings):
    ends: Ends
    kind: Traveller = "car"
    speed_m_s: Annotated[float, Field(gt=0, le=40)] | None = None


class WireEntry(Settings):
    ends: tuple[Spot, Spot]
    diameter_m: Annotated[float, Field(ge=0.002, le=0.1)] = 0.01
    reflectance: Reflectance | None = None
    sag_m: Annotated[float, Field(ge=0, le=50)] = 0.0
    poles: bool = True  # under each end that is off the ground

    @model_validator(mode="after")
    def _can_hang(self) -> "WireEntry":
        step = np.subtract(*self.ends)
        if np.linalg.norm(step) < 1:
            raise ValueError("its two ends should be at least 1 m apart")
        if self.sag_m > np.hypot(*step[:2]) / 8:
            raise ValueError("its sag should be at most an eighth of its span")
        return self


class WallEntry(Settings):
    ends: Ends
    height_m: Size
    base_m: Height = 0.0  # over 0, it hangs in the air, as a bridge's deck does
    thickness_m: Annotated[float, Field(ge=0.05, le=200)] = 0.5

    @model_validator(mode="after")
    def _has_height(self) -> "WallEntry":
        if self.base_m >= self.height_m:
            raise ValueError("its base_m should be under its height_m")
        return self


class WaterEntry(Settings):
    area: Area


class FalseReturnEntry(Settings):
    at: Spot
    within_m: Size = 12.0


class DroneEntry(Settings):
    trigger: Place
    speed_m_s: Annotated[float, Field(ge=1, le=10)] = 8.0
    approach_deg: Annotated[float, Field(ge=-120, le=120)] | None = None
    lead_s: Lead | None = None


class CraneEntry(Settings):
    at: Place
    meets: Spot
    speed_m_s: Annotated[float, Field(ge=0.1, le=10)] = 3.0  # of the jib, at that spot
    clockwise: bool = False
    lead_s: Lead | None = None

    @model_validator(mode="after")
    def _has_reach(self) -> "CraneEntry":
        if not 5 <= np.hypot(*np.subtract(self.at, self.meets[:2])) <= 80:
            raise ValueError("it should stand 5 to 80 m from where it meets the drone")
        return self


class ConditionsEntry(Settings):
    wind_m_s: Annotated[float, Field(ge=0, le=15)] | None = None
    dust_per_scan: Annotated[float, Field(ge=0, le=1000)] | None = None
    sensor_strength: Annotated[float, Field(ge=0.1, le=2)] | None = None
    dropout_share: Annotated[float, Field(ge=0, le=1)] | None = None
    wire_reflectance: Reflectance | None = None
    sway_m: Annotated[float, Field(ge=0, le=3)] | None = None
    odometry_delay_s: Annotated[float, Field(ge=0, le=0.1)] | None = None
    mount_pitch_deg: Annotated[float, Field(ge=-90, le=90)] | None = None


class Scenario(Settings):
    start: Spot  # a height of 0 is landed
    goal: Spot
    conditions: ConditionsEntry = ConditionsEntry()
    fence: Area | None = None
    ceiling_m: Size | None = None  # over the ground at the start
    terrain: TerrainEntry = TerrainEntry()
    lines: list[LineEntry] = Field([], max_length=20)
    buildings: list[BuildingEntry] = Field([], max_length=1000)
    trees: list[TreeEntry] = Field([], max_length=1000)
    woods: list[WoodEntry] = Field([], max_length=50)
    hedges: list[HedgeEntry] = Field([], max_length=200)
    vehicles: list[VehicleEntry] = Field([], max_length=1000)
    movers: list[MoverEntry] = Field([], max_length=30)
    wires: list[WireEntry] = Field([], max_length=200)
    walls: list[WallEntry] = Field([], max_length=200)
    water: list[WaterEntry] = Field([], max_length=50)
    false_returns: list[FalseReturnEntry] = Field([], max_length=200)
    drones: list[DroneEntry] = Field([], max_length=30)
    cranes: list[CraneEntry] = Field([], max_length=30)
