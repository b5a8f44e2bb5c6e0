"""How the sensor limits flight: no faster than it can stop for a wire, and never sideways out of its view."""

import numpy as np

from uav_seg.cloud.rotations import wrapped
from uav_seg.cloud.sensors import SensorModel
from uav_seg.cloud.trajectory import STEP_S
from uav_seg.config import Config, Limits
from uav_seg.planning.polylines import arc_length, interpolate
from uav_seg.planning.timing import KEPT_ROWS, YAW_LEAD_M, braking_distance, usable_acceleration, window_steps

SCAN_PERIOD_S = 0.1
GRAVITY_M_S2 = 9.81
CREEP_M_S = 0.5
SIDESTEP_M = 3.0  # a move this short, through seen space, needs no turn first


def safe_speed(sensor: SensorModel, config: Config) -> float:
    """The speed from which the drone stops outside the margin of a wire first seen at the sensor's wire range."""
    limits = config.limits
    room = max(sensor.wire_range_m - config.margins.wire_m, 0.0)
    reaction = SCAN_PERIOD_S + (KEPT_ROWS + (window_steps(limits) + 1) / 2) * STEP_S
    unit = braking_distance(1.0, limits)
    speed = (np.sqrt(reaction**2 + 4 * unit * room) - reaction) / (2 * unit)
    return float(min(max(speed, CREEP_M_S), limits.speed_m_s))


def in_view_prefix(path: np.ndarray, yaw: float, sensor: SensorModel, limits: Limits) -> int:
    """How many points of the path the drone can fly while its yaw keeps the direction of travel in view."""
    arc = arc_length(path)
    if sensor.azimuth_span_deg >= 360 or arc[-1] < SIDESTEP_M:
        return len(path)
    ahead = interpolate(path, arc, arc + YAW_LEAD_M) - path
    covered = np.radians(sensor.azimuth_span_deg / 2 + limits.yaw_rate_deg_s * arc / limits.speed_m_s)
    blind = (off_heading(ahead, yaw) > covered) & (np.hypot(ahead[:, 0], ahead[:, 1]) > YAW_LEAD_M / 2)
    return int(blind.argmax()) + 1 if blind.any() else len(path)


def off_heading(directions: np.ndarray, yaw: float) -> np.ndarray:
    """Radians between each direction and the heading, seen from above."""
    return np.abs(wrapped(np.arctan2(directions[:, 1], directions[:, 0]) - yaw))


def pitch_to_accelerate(limits: Limits) -> float:
    """Radians that the nose dips, for some scans in a row, when the drone sets off."""
    return float(np.arctan(0.75 * usable_acceleration(limits) / GRAVITY_M_S2))


def elevations_in_view(sensor: SensorModel, mount: np.ndarray, dip: float = 0.0) -> tuple[float, float]:
    """Sines of the lower and upper edges of the view straight ahead, from a drone whose nose dips by up to `dip`."""
    edges = np.radians([sensor.min_elevation_deg + 1, sensor.max_elevation_deg - 1])
    lower, upper = sorted(mount[2, 0] * np.cos(edges) + mount[2, 2] * np.sin(edges))
    return float(np.sin(max(np.arcsin(np.clip(lower, -1, 1)) - dip, -np.pi / 2))), float(upper)
