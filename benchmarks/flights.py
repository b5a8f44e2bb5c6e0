"""Closed-loop flights in harsh conditions, with planning time charged.

    python benchmarks/flights.py rows --only guy jib --sensors mid360 os1 --most 10
    python benchmarks/flights.py campaign faults --out flights --against earlier-flights

rows: each trial, with each sensor. campaign: 300 flights in generated sites. faults: bad labels. rules: scenarios that
need the safety rules. It goes on where it stopped, so give a new --out after changing the code. Seeds under 50,000 were
used in development.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config
from uav_seg.io.settings import read_settings
from uav_seg.mapping.live_map import LiveMap
from uav_seg.pipeline import Pipeline
from uav_seg.runtime.threads import usable_cores
from uav_seg.sim.campaign import read_results, simulate
from uav_seg.sim.flight import Setup
from uav_seg.sim.harsh import Severity
from uav_seg.sim.labelling import Labels
from uav_seg.sim.results import Outcome, Result, summarise
from uav_seg.sim.world.trials import TRIALS

WORLDS = ("corridor", "city", "forest")
SCENARIOS = Path(__file__).parent / "scenarios"
ROW_SENSORS = ("mid360", "os1")
EXTRA_SENSORS = {"false_return": ("vlp16",)}
ROW_LABELS = {"tower": Labels.DEAD}
SAFETY = {
    "Flights": "flights",
    "Reached": "reached",
    "Collisions": "collisions",
    "Broke a margin": "broken_margins",
    "Promised, m": "promised_wire_distance_m",
    "Wire, m": "least_wire_distance_m",
    "Returned wire, m": "least_returned_wire_distance_m",
    "Tower, m": "least_tower_distance_m",
    "Returned tower, m": "least_returned_tower_distance_m",
    "Mover, m": "least_mover_distance_m",
    "Anything, m": "least_distance_m",
    "Tracking error, m": "tracking_error_m",
}
SPEED = {
    "Median time, s": "median_time_to_goal_s",
    "Total time, s": "total_time_to_goal_s",
    "Length ratio": "length_ratio",
    "Latency p50, p99, p99.9, ms": "latency_ms",
    "By the processor, ms": "processor_latency_ms",
    "Stack, cores": "stack_load",
    "Network, cores": "network_load",
}
COMPARED = ("Both finished", "Median time ratio", "Total time ratio")

Rows = Iterator[tuple[str, list[Result]]]


class TrustingMap(LiveMap):
    """Takes all that it has not seen to be free, as most planners' maps do."""

    def add_scan(self, scan: Scan, moving: np.ndarray | None = None) -> None:
        super().add_scan(scan, moving)
        self.mark_free(np.full(3, -np.inf), np.full(3, np.inf))


class WithoutSeenFreeRule(Pipeline):
    map_type = TrustingMap


def fly(options: argparse.Namespace, setup: Setup, count: int) -> list[Result]:
    setup = replace(
        setup,
        model="none" if options.no_network else setup.model,
        config=read_settings(options.config, Config) if options.config else setup.config,
        conditions=options.conditions,
        mount_pitch_deg=options.mount_pitch,
        charge_planning=not options.no_charge,
    )
    seeds = range(options.first_seed, options.first_seed + min(count, options.most))
    wanted = [seed for seed in seeds if setup.sensor_for(seed) in (options.sensors or SENSORS)]
    return simulate(setup, wanted, options.out, options.jobs, show)


def chosen(options: argparse.Namespace, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name in (options.only or names)]


def by_sensor(results: list[Result]) -> Rows:
    yield "**all**", results
    for sensor in SENSORS:
        yield sensor, [result for result in results if result.sensor == sensor]


def rows(options: argparse.Namespace) -> Rows:
    results = []
    for name in chosen(options, tuple(TRIALS)):
        for sensor in options.sensors or (*ROW_SENSORS, *EXTRA_SENSORS.get(name, ())):
            results += (flown := fly(options, Setup(name, sensor, labels=ROW_LABELS.get(name, Labels.NETWORK)), 10))
            yield f"{name}, {sensor}", flown
    yield from by_sensor(results)


def campaign(options: argparse.Namespace) -> Rows:
    results = []
    for world in chosen(options, WORLDS):
        results += (flown := fly(options, Setup(world, known_world=options.known_world), 100))
        yield world, flown
    yield "open corridors", [result for result in results if result.open_land]
    yield "from the ground", [result for result in results if result.starts_on_ground]
    yield "goal 3 m or more below", [result for result in results if result.goal_rise_m <= -3]
    yield from by_sensor(results)


def rules(options: argparse.Namespace) -> Rows:
    """With no labels, so that geometry alone must keep the drone safe."""
    yield "thin wires, no labels", fly(options, Setup(str(SCENARIOS / "thin_wires.yaml"), labels=Labels.DEAD), 30)
    setup = Setup(str(SCENARIOS / "wires_below.yaml"), labels=Labels.DEAD)
    yield "seen-free rule on, no labels", fly(options, setup, 30)
    yield "seen-free rule off, no labels", fly(options, replace(setup, pipeline_type=WithoutSeenFreeRule), 30)


def faults(options: argparse.Namespace) -> Rows:
    for labels in (Labels.DEAD, Labels.LATE, Labels.RANDOM):
        setups = [Setup(world, labels=labels) for world in chosen(options, WORLDS)]
        yield f"{labels.value} labels", [result for setup in setups for result in fly(options, setup, 5)]


def show(result: Result) -> None:
    distances = {
        "any": result.least_distance_m,
        "wire": result.least_wire_distance_m,
        "returned": result.least_returned_wire_distance_m,
        "tower": result.least_tower_distance_m,
        "mover": result.least_mover_distance_m,
    }
    words = [f"{Path(result.scenario).stem} {result.seed} {result.sensor} {result.outcome.value}"]
    words += [f"{result.duration_s:.1f} s {result.path_length_m:.0f} m |"]
    words += [f"{name} {metres:.2f}" for name, metres in distances.items() if metres is not None]
    words += [f"| BROKE {kind} {metres:.2f}" for kind, metres in (result.broken_margins or {}).items()]
    if result.failed:
        words.append(f"| FAILED {result.last_reason}")
    if result.follower_complaint:
        words.append(f"| follower, {result.follower_refusals} refused: {result.follower_complaint}")
    print(*words, flush=True)


def flight_of(result: Result) -> tuple[object, ...]:
    """What two runs must share to have flown the same flight."""
    settings = result.conditions, result.labels, result.mount_pitch_deg
    return Path(result.scenario).stem, result.seed, result.sensor, *settings


def times_to_goal(folder: Path) -> dict[tuple[object, ...], float]:
    results = [result for path in sorted(folder.glob("*.jsonl")) for result in read_results(path).values()]
    return {flight_of(result): result.duration_s for result in results if result.outcome is Outcome.REACHED}


def compare(results: list[Result], earlier: dict[tuple[object, ...], float]) -> list[object]:
    both = [result for result in results if result.outcome is Outcome.REACHED and flight_of(result) in earlier]
    if not both:
        return [0, None, None]
    now, then = np.array([(result.duration_s, earlier[flight_of(result)]) for result in both]).T
    return [len(both), float(np.median(now / then)), float(now.sum() / then.sum())]


def cell(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(map(str, value.values()))
    return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)


def print_table(heads: list[str], lines: list[list[object]]) -> None:
    print(f"\n| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    for line in lines:
        print(f"| {' | '.join(map(cell, line))} |")


def report(title: str, groups: Rows, earlier: dict[tuple[object, ...], float] | None) -> None:
    safety, speed = [], []
    for name, results in groups:
        if results:
            summary, compared = summarise(results), [] if earlier is None else compare(results, earlier)
            safety.append([name, *(summary[key] for key in SAFETY.values())])
            speed.append([name, *(summary[key] for key in SPEED.values()), *compared])
    print_table([title, *SAFETY], safety)
    print_table([title, *SPEED, *(() if earlier is None else COMPARED)], speed)


def main() -> None:
    parts = {part.__name__: part for part in (rows, campaign, faults, rules)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default, all")
    parser.add_argument("--only", nargs="+", choices=[*TRIALS, *WORLDS], metavar="NAME", help="%(choices)s")
    parser.add_argument("--sensors", nargs="+", choices=list(SENSORS), metavar="NAME", help="%(choices)s")
    parser.add_argument("--first-seed", type=int, default=50_000)
    parser.add_argument("--most", type=int, default=100, help="fly no more than this many seeds of each setup")
    parser.add_argument("--conditions", choices=[each.value for each in Severity], default="harsh")
    parser.add_argument("--mount-pitch", type=float, metavar="DEG", help="positive looks down")
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML settings: margins, limits, map")
    parser.add_argument("--no-network", action="store_true", help="fly with dead labels, which is quicker")
    parser.add_argument("--no-charge", action="store_true", help="planning takes no time, so a seed repeats exactly")
    parser.add_argument("--known-world", action="store_true", help="compare the campaign's lengths with a full plan's")
    parser.add_argument("--against", type=Path, metavar="DIR", help="an earlier --out, to compare times to goal")
    parser.add_argument("--out", type=Path, default=Path("flights"))
    parser.add_argument("--jobs", type=int, default=usable_cores())
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")
    if options.against and not any(options.against.glob("*.jsonl")):
        parser.error(f"{options.against} holds no results")

    earlier = times_to_goal(options.against) if options.against else None
    for name in options.parts or parts:
        report(name.capitalize(), parts[name](options), earlier)


if __name__ == "__main__":
    main()
