"""What each LiDAR can and cannot see."""

from dataclasses import dataclass
from pathlib import Path

import yaml

PRESETS = Path(__file__).with_name("presets")  # config/sensors links here, so that a wheel has them too


@dataclass(frozen=True)
class SensorModel:
    """A field of view about the sensor's x axis, with z up."""

    name: str
    azimuth_span_deg: float  # 360 for a sensor that sees all round
    min_elevation_deg: float
    max_elevation_deg: float
    min_range_m: float  # the blind zone
    max_range_m: float
    wire_range_m: float  # a 1 cm wire nearer than this is seen reliably; docs/simulation.md has the method


SENSORS = {
    name: SensorModel(name, **yaml.safe_load((PRESETS / f"{name}.yaml").read_bytes()))
    for name in ("os1", "mid360", "avia", "vlp16", "xt32")  # simulated flights take them in this order
}
