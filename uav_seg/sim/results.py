"""What is recorded of a flight, and what is reported of many."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

NEAR_WIRE_M = 3.0
TIMINGS = {"latency_ms", "real_time_factor", "processor_latency_ms", "stack_processor_s", "network_processor_s"}


class Outcome(str, Enum):
    REACHED = "reached"
    COLLIDED = "collided"
    STALLED = "stalled"
    REFUSED = "refused"  # the goal was not accepted


class Result(BaseModel):
    """A seed gives the same result every time, but for the TIMINGS, unless planning time is charged."""

    model_config = ConfigDict(frozen=True)

    scenario: str
    seed: int
    sensor: str
    outcome: Outcome
    starts_on_ground: bool
    open_land: bool  # a corridor with hardly a tree
    goal_rise_m: float  # negative for a goal below the start
    goal_distance_m: float  # true, at the end: it includes the odometry's drift
    least_distance_m: float | None  # from the body's centre; None if it never left the ground
    least_wire_distance_m: float | None  # None if the world has no wire
    duration_s: float
    path_length_m: float
    known_world_length_m: float | None  # None unless asked for and found
    tracking_error_m: float  # the largest
    seconds_in_mode: dict[str, float]
    last_reason: str
    latency_ms: list[float]  # of each scan, from raw points to checked trajectory
    real_time_factor: float  # simulated seconds per second, after warm-up

    # Release 0.2.0 recorded none of the rest. A distance is also None if there was no such thing.
    conditions: str | None = None
    labels: str | None = None
    mount_pitch_deg: float | None = None
    promised_wire_distance_m: float | None = None
    least_tower_distance_m: float | None = None
    least_mover_distance_m: float | None = None
    least_returned_wire_distance_m: float | None = None
    least_returned_tower_distance_m: float | None = None
    broken_margins: dict[str, float] | None = None  # by kind, the least distance to a thing that had returned
    follower_refusals: int | None = None  # of trajectories
    follower_complaint: str | None = None
    processor_latency_ms: list[float] | None = None
    stack_processor_s: float | None = None  # without the network
    network_processor_s: float | None = None

    @property
    def near_wire(self) -> bool:
        return self.least_wire_distance_m is not None and self.least_wire_distance_m < NEAR_WIRE_M

    @property
    def failed(self) -> bool:
        too_near = self.near_wire if self.broken_margins is None else bool(self.broken_margins)
        return self.outcome is not Outcome.REACHED or too_near


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    """Plain values, fit for JSON. Time, speed and length are of the flights that reached their goals."""
    outcomes = Counter(result.outcome for result in results)
    reached = [result for result in results if result.outcome is Outcome.REACHED]
    compared = [(r.path_length_m, r.known_world_length_m) for r in reached if r.known_world_length_m]
    times_s = [result.duration_s for result in reached]
    flown = [result for result in results if result.duration_s]
    return {
        "flights": len(results),
        "reached": len(reached),
        "collisions": outcomes[Outcome.COLLIDED],
        "near_wire": sum(result.near_wire for result in results),
        "least_distance_m": _least([result.least_distance_m for result in results]),
        "least_wire_distance_m": _least([result.least_wire_distance_m for result in results]),
        "broken_margins": sum(bool(result.broken_margins) for result in results),
        "least_returned_wire_distance_m": _least([result.least_returned_wire_distance_m for result in results]),
        "promised_wire_distance_m": _least([result.promised_wire_distance_m for result in results]),
        "least_tower_distance_m": _least([result.least_tower_distance_m for result in results]),
        "least_returned_tower_distance_m": _least([result.least_returned_tower_distance_m for result in results]),
        "least_mover_distance_m": _least([result.least_mover_distance_m for result in results]),
        "median_time_to_goal_s": round(float(np.median(times_s)), 2) if times_s else None,
        "total_time_to_goal_s": round(sum(times_s), 1) if times_s else None,
        "mean_speed_m_s": _ratio([(result.path_length_m, result.duration_s) for result in reached]),
        "length_ratio": _ratio(compared),
        "lengths_compared": len(compared),
        "tracking_error_m": round(max(result.tracking_error_m for result in results), 3),
        "latency_ms": _percentiles([ms for result in results for ms in result.latency_ms]),
        "processor_latency_ms": _percentiles([ms for result in results for ms in result.processor_latency_ms or []]),
        "stack_load": _ratio([(r.stack_processor_s, r.duration_s) for r in flown if r.stack_processor_s is not None]),
        "network_load": _ratio(
            [(r.network_processor_s, r.duration_s) for r in flown if r.network_processor_s is not None]
        ),
        "real_time_factor": _ratio([(r.duration_s, r.duration_s / r.real_time_factor) for r in flown]),
        "failed_seeds": [result.seed for result in results if result.failed],
    }


def _percentiles(values: list[float]) -> dict[str, float | None]:
    return {f"p{p}": round(float(np.percentile(values, p)), 1) if values else None for p in (50, 99, 99.9)}


def _least(values: list[float | None]) -> float | None:
    return min((round(value, 3) for value in values if value is not None), default=None)


def _ratio(pairs: list[tuple[float, float]]) -> float | None:
    return round(sum(above for above, _ in pairs) / sum(below for _, below in pairs), 3) if pairs else None
