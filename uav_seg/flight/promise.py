"""What a LiDAR lets the drone promise about wires that it has not seen, and the speed and standoffs that keep it."""

import math
from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.sensors import SensorModel
from uav_seg.cloud.trajectory import STEP_S
from uav_seg.config import Config, Limits
from uav_seg.mapping.live.inferred_view import INFERRED
from uav_seg.planning.space import Pace
from uav_seg.planning.timing import ACROSS_SHARE, KEPT_ROWS, emergency, usable_acceleration, window_steps

WANTED_M = 3.0  # from any wire at all
DARK_SHARE = 0.7  # of the wire range, at which a black 1 cm cable gets its margin
VIEW_SHARE = 0.5  # of the height that the sensor shows at the wire range; the rest is left to climb or descend by
SCAN_PERIOD_S = 0.1
CREEP_M_S = 0.5


@dataclass(frozen=True)
class Promise:
    sensor: SensorModel
    distance_m: float  # the least from any wire, seen or not
    limits: Limits  # the user's, at a speed from which the drone stops in time
    below_m: float  # the air that must have been seen under the drone
    above_m: float
    descending_m: float  # and under it on the way down
    edges: tuple[float, float]  # radians up to the lower and upper edges of the view ahead
    pace: Pace
    refusal: str  # why the drone must not fly at all, if so
    advice: str  # the mounting that would raise the distance, if any would


def promise_for(sensor: SensorModel, mount: np.ndarray, config: Config) -> Promise:
    """`mount` turns the sensor's axes to the body's."""
    margins, limits, reach = config.margins, config.limits, sensor.wire_range_m
    clearance, wire_m = margins.clearance_m, max(margins.wire_m, margins.clearance_m)
    wanted, dark = max(min(WANTED_M, wire_m), clearance), DARK_SHARE * reach
    speed = min(_speed_to_stop_in(min(reach - wire_m, dark - wanted), limits), limits.speed_m_s)

    own = np.radians([sensor.min_elevation_deg, sensor.max_elevation_deg])
    sines = mount[2, 0] * np.cos(own) + mount[2, 2] * np.sin(own)
    lower, upper = sorted(np.arcsin(sines.clip(-1, 1)).tolist())
    shown = np.sin([-lower, upper]).clip(0)
    below, above = np.clip(VIEW_SHARE * reach * shown, clearance, wanted).tolist()
    distance = min(below, above, dark * float(shown.min()))
    # The body tilts to speed up, brake or turn, which shows more.
    across = ACROSS_SHARE * usable_acceleration(limits)
    tilt = math.atan(across / 9.81)
    descending = max(min(VIEW_SHARE * reach * math.sin(min(tilt / 2 - lower, math.pi / 2)), wire_m), below)
    slopes = tilt + np.array([upper, -lower]) - np.arcsin(np.minimum([above, descending], reach) / reach)
    rates = np.minimum(speed * np.sin((VIEW_SHARE * slopes).clip(0.05)), (limits.climb_m_s, limits.descent_m_s))
    pace = Pace(float(speed / rates[0]), float(speed / rates[1]), speed**2 / across)

    advice = (
        "name the LiDAR's preset" if sensor.name == INFERRED.name else _advice(lower, upper, reach, wanted, distance)
    )
    refusal = f"the LiDAR's view keeps the drone only {distance:.1f} m from an unseen wire, less than the clearance"
    refusal = f"{refusal}: {advice or 'lower margins.clearance_m'}" if distance < clearance - 1e-9 else ""
    limits = limits.model_copy(update={"speed_m_s": speed})
    return Promise(sensor, distance, limits, below, above, descending, (lower, upper), pace, refusal, advice)


def _speed_to_stop_in(room: float, limits: Limits) -> float:
    reaction = SCAN_PERIOD_S + (KEPT_ROWS + window_steps(limits) / 2) * STEP_S
    braking = emergency(limits).acceleration_m_s2
    return max(braking * (math.sqrt(reaction**2 + 2 * max(room, 0.0) / braking) - reaction), CREEP_M_S)


def _advice(lower: float, upper: float, reach: float, wanted: float, distance: float) -> str:
    half = min((upper - lower) / 2, math.asin(min(wanted / (VIEW_SHARE * reach), 1)))
    best, dip = VIEW_SHARE * reach * math.sin(half), max(half + lower, 0) - max(half - upper, 0)
    if best < distance + 0.2:
        return ""
    return (
        f"pitch the LiDAR {math.ceil(round(abs(math.degrees(dip)), 6))}° {'down' if dip > 0 else 'up'} for {best:.1f} m"
    )
