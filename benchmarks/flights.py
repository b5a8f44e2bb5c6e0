"""Closed-loop safety: the campaign, scenarios that need its safety rules, and faults in segmentation.

    python benchmarks/flights.py [campaign] [rules] [faults] --first-seed 50000 --out flights

It goes on where it stopped, so give a new --out after changing the code. Seeds under 50,000 were used in development.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.mapping.live_map import LiveMap
from uav_seg.pipeline import Pipeline
from uav_seg.runtime.threads import usable_cores
from uav_seg.sim.campaign import simulate
from uav_seg.sim.flight import Setup
from uav_seg.sim.labelling import Labels
from uav_seg.sim.results import Result, summarise

WORLDS = ("corridor", "city", "forest")
SCENARIOS = Path(__file__).parent / "scenarios"
COLUMNS = {
    "Flights": "flights",
    "Reached": "reached",
    "Collisions": "collisions",
    "Within 3 m of a wire": "near_wire",
    "Least to a wire (m)": "least_wire_distance_m",
    "Least to anything (m)": "least_distance_m",
    "Mean speed (m/s)": "mean_speed_m_s",
    "Length / known world's": "length_ratio",
    "Largest tracking error (m)": "tracking_error_m",
    "Real-time factor": "real_time_factor",
}

Fly = Callable[[Setup, int], list[Result]]
Rows = Iterator[tuple[str, list[Result]]]


class TrustingMap(LiveMap):
    """Takes all that it has not seen to be free, as most planners' maps do."""

    def add_scan(self, scan: Scan) -> None:
        super().add_scan(scan)
        self.mark_free(np.full(3, -np.inf), np.full(3, np.inf))


class WithoutSeenFreeRule(Pipeline):
    map_type = TrustingMap


def campaign(fly: Fly) -> Rows:
    results = []
    for world in WORLDS:
        results += (flown := fly(Setup(world, known_world=True), 100))
        yield world, flown
    yield "**all**", results
    yield "open corridors", [result for result in results if result.open_land]
    yield "from the ground", [result for result in results if result.starts_on_ground]
    yield "goal 3 m or more below", [result for result in results if result.goal_rise_m <= -3]
    for sensor in SENSORS:
        yield sensor, [result for result in results if result.sensor == sensor]


def rules(fly: Fly) -> Rows:
    """With no labels, so that geometry alone must keep the drone safe."""
    yield "thin wires, no labels", fly(Setup(str(SCENARIOS / "thin_wires.yaml"), labels=Labels.DEAD), 30)
    setup = Setup(str(SCENARIOS / "wires_below.yaml"), labels=Labels.DEAD)
    yield "seen-free rule on, no labels", fly(setup, 30)
    yield "seen-free rule off, no labels", fly(replace(setup, pipeline_type=WithoutSeenFreeRule), 30)


def faults(fly: Fly) -> Rows:
    for labels in (Labels.DEAD, Labels.LATE, Labels.RANDOM):
        yield f"{labels.value} labels", [result for world in WORLDS for result in fly(Setup(world, labels=labels), 5)]


def print_table(title: str, rows: list[tuple[str, list[Result]]]) -> None:
    print(f"\n| {title} | {' | '.join(COLUMNS)} | Latency p50, p99 (ms) |\n|{' --- |' * (len(COLUMNS) + 2)}")
    for name, results in rows:
        if results:
            summary = summarise(results)
            cells = [summary[key] for key in COLUMNS.values()]
            text = [f"{cell:.2f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells]
            print(f"| {name} | {' | '.join(text)} | {summary['latency_ms']['p50']}, {summary['latency_ms']['p99']} |")
    if compared := sum(result.known_world_length_m is not None for result in dict(rows).get("**all**", [])):
        print(f"\nLengths are compared for the {compared} flights that arrived and have a known-world plan.")


def main() -> None:
    parts = {part.__name__: part for part in (campaign, rules, faults)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default, all")
    parser.add_argument("--first-seed", type=int, default=50_000)
    parser.add_argument("--most", type=int, default=100, help="fly no more than this many seeds of each setup")
    parser.add_argument("--out", type=Path, default=Path("flights"))
    parser.add_argument("--jobs", type=int, default=usable_cores())
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")

    def show(result: Result) -> None:
        detail = f" FAILED, wire {result.least_wire_distance_m} m, {result.last_reason}" if result.failed else ""
        print(Path(result.scenario).stem, result.seed, result.sensor, result.outcome.value + detail, file=sys.stderr)

    def fly(setup: Setup, count: int) -> list[Result]:
        seeds = range(options.first_seed, options.first_seed + min(count, options.most))
        return simulate(setup, seeds, options.out, options.jobs, show)

    for name in options.parts or parts:
        print_table(name.capitalize(), list(parts[name](fly)))


if __name__ == "__main__":
    main()
