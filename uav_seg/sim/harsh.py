"""Harsh conditions, drawn by seed. The flight software is told none of them."""

from dataclasses import asdict, replace
from enum import Enum

import numpy as np

from uav_seg.sim.world.conditions import Conditions
from uav_seg.sim.world.model import World


class Severity(str, Enum):
    HARSH = "harsh"
    MILD = "mild"


def harshen(world: World, seed: int) -> World:
    """Draws the conditions that the world leaves open. The wind is as strong in either severity."""
    rng = np.random.default_rng([seed, 4])
    drawn = Conditions(
        dust_per_scan=10 ** rng.random() ** 2,  # 1 to 10, and under 2 in half of the flights
        sensor_strength=rng.uniform(0.75, 1.0),
        dropout_share=rng.uniform(0.01, 0.05),
        wire_reflectance=rng.uniform(0.05, 0.2),
        sway_m=rng.uniform(0.1, 0.5),
        odometry_delay_s=rng.uniform(0.02, 0.06),
    )
    stated = {name: value for name, value in asdict(world.conditions).items() if value is not None}
    return replace(world, conditions=replace(drawn, **stated))
