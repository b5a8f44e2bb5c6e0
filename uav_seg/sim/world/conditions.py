"""What makes a flight harder than its shapes do: weather, a worn sensor and late odometry."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conditions:
    """None leaves a condition open. It is then mild, unless `harsh.harshen` draws it."""

    wind_m_s: float | None = None  # the mean; the seed gives its direction
    dust_per_scan: float | None = None  # false returns within 15 m, in place of the sensor's own strays
    sensor_strength: float | None = None  # the share of its preset's range at which the LiDAR sees a dark surface
    dropout_share: float | None = None  # of the pulses
    wire_reflectance: float | None = None  # of the wires that state none of their own
    sway_m: float | None = None  # of a wire at mid-span, to either side
    odometry_delay_s: float | None = None
    mount_pitch_deg: float | None = None  # of the LiDAR on the body; positive looks down


@dataclass(frozen=True)
class FalseReturn:
    """Given once, when the place is first in view and this near."""

    at: tuple[float, float, float]
    within_m: float
