"""uav-seg sim"""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from uav_seg.cli.console import JsonFlag, SchedulerOption, note, progress, report
from uav_seg.cloud.sensors import SENSORS
from uav_seg.errors import InputError

if TYPE_CHECKING:
    from uav_seg.sim.flight import Setup
    from uav_seg.sim.harsh import Severity
    from uav_seg.sim.labelling import Labels

MOST_FLIGHTS = 100_000

ScenarioArgument = Annotated[
    str,
    typer.Argument(metavar="SCENARIO", help="corridor, city, forest, suburb, a trial such as guy, or a scenario file."),
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31, metavar="N", help="Of the world, the wind and the noise.")]
ModelOption = Annotated[str, typer.Option(metavar="NAME|FILE", help="auto, a network's name, a weights file, or none.")]
OutOption = Annotated[Path, typer.Option(metavar="DIR", help="For pictures, traces and results.")]


def sim(
    scenario: ScenarioArgument,
    seed: SeedOption = 0,
    flights: Annotated[
        int, typer.Option(min=1, max=MOST_FLIGHTS, metavar="N", help="One for each seed, counting up.")
    ] = 1,
    sensor: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{', '.join(SENSORS)}; by default they take turns by seed.")
    ] = None,
    model: ModelOption = "auto",
    labels: Annotated[
        str, typer.Option(metavar="MODE", help="network, or a fault in segmentation: dead, late or random.")
    ] = "network",
    conditions: Annotated[
        str, typer.Option(metavar="NAME", help="harsh: a weak sensor, dark wires, dust and no fence; or mild.")
    ] = "harsh",
    mount_pitch: Annotated[
        float | None, typer.Option(metavar="DEG", help="Of the LiDAR on the body; positive looks down.")
    ] = None,
    charge_planning: Annotated[
        bool, typer.Option("--charge-planning", help="Slow planning delays the trajectory, so seeds do not repeat.")
    ] = False,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="YAML settings: margins, limits, map.")] = None,
    out: OutOption = Path("flights"),
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Flights at once; by default, one a core.")
    ] = None,
    scheduler: SchedulerOption = None,
    known_world: Annotated[
        bool, typer.Option("--known-world", help="Compare each path's length with a plan that knows the world.")
    ] = False,
    record: Annotated[
        Path | None, typer.Option(metavar="BAG", help="Also write the flight as a .mcap, .db3 or .bag, for replay.")
    ] = None,
    export_sdf: Annotated[
        bool, typer.Option("--export-sdf", help="Write the world for Gazebo, and do not fly.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Fly closed loop in a simulated world.

    One flight is drawn and traced. Several are a campaign, which goes on where it stopped when it is run again.
    Any seed of a campaign flies exactly the same alone.

    \b
    Examples:
      uav-seg sim corridor --seed 5
      uav-seg sim forest --flights 100 --sensor mid360
    """
    from uav_seg.config import Config
    from uav_seg.io.settings import read_settings
    from uav_seg.sim.flight import Setup

    if record and (flights > 1 or export_sdf or scheduler):
        raise InputError("--record writes one local flight: leave out --flights, --export-sdf and --scheduler")
    settings = read_settings(config, Config) if config else Config()
    if scheduler:  # its workers run in other folders
        scenario, model = (str(Path(name).resolve()) if Path(name).is_file() else name for name in (scenario, model))
    setup = Setup(
        scenario,
        sensor,
        model,
        cast("Labels", labels),
        settings,
        known_world,
        conditions=cast("Severity", conditions),
        mount_pitch_deg=mount_pitch,
        charge_planning=charge_planning,
    )
    stem = out / f"{Path(scenario).stem}-{seed}"
    if export_sdf:
        report({"world": _export(setup, seed, stem)}, as_json)
    elif flights == 1 and not scheduler:
        report(fly_and_draw(setup, seed, stem, bag=record), as_json)
    else:
        report(_campaign(setup, range(seed, seed + flights), out, jobs, scheduler), as_json)


def fly_and_draw(
    setup: "Setup", seed: int, stem: Path, draw_labels: bool = False, bag: Path | None = None
) -> dict[str, Any]:
    from uav_seg.io.outputs.atomic import all_or_none, check_output
    from uav_seg.io.outputs.claims import claim
    from uav_seg.io.outputs.own_files import check_own, is_own_picture, starts_as
    from uav_seg.sim.flight import Flight
    from uav_seg.sim.records.bag import recording
    from uav_seg.sim.records.log import TRACE_HEADER, Record
    from uav_seg.sim.results import summarise

    picture, trace = Path(f"{stem}.png"), Path(f"{stem}.csv")
    check_output(picture)
    check_output(trace)
    check_own(picture, is_own_picture)
    check_own(trace, lambda path: starts_as(path, TRACE_HEADER))
    with claim(picture, trace, bag), progress("loading; the first run compiles kernels for a minute or two") as update:
        flight = Flight(setup, seed)
        world, record = flight.world, Record(flight.world, draw_labels)
        whole_way = math.dist(world.start, world.goal)
        with recording(bag, flight) if bag else nullcontext(lambda step: None) as add_to_bag:
            while flight.outcome is None:
                record.add(step := flight.step())
                add_to_bag(step)
                update(max(whole_way - math.dist(step.true_position, world.goal), 0.0), whole_way, "flying")
        result = flight.run()
        with all_or_none():
            record.write_trace(trace)
            record.draw(picture, result)
    details: dict[str, Any] = {
        "outcome": result.outcome.value,
        "sensor": result.sensor,
        "duration_s": result.duration_s,
    }
    details |= {"path_length_m": round(result.path_length_m, 1), "seconds_in_mode": result.seconds_in_mode}
    if result.failed:
        details |= {"failed": True, "last_reason": result.last_reason}
    if result.broken_margins:
        details["broke_margin_at_m"] = {kind: round(metres, 2) for kind, metres in result.broken_margins.items()}
    if result.follower_complaint:
        details["follower_complaint"] = result.follower_complaint
    return summarise([result]) | details | {"trace": trace, "picture": picture, "bag": bag}


def _campaign(setup: "Setup", seeds: range, out: Path, jobs: int | None, scheduler: str | None) -> dict[str, Any]:
    from uav_seg.executors import cluster
    from uav_seg.runtime.threads import usable_cores
    from uav_seg.sim.campaign import ResultLog, simulate
    from uav_seg.sim.records.log import describe
    from uav_seg.sim.results import Result, summarise

    log = ResultLog(out, setup)
    done = {seed for seed in log.read() if seed in seeds}
    if done:
        note(f"{len(done)} of these flights are already in {log.path}; delete it to fly them again")
    with cluster(scheduler) as executor, progress("flying") as update:

        def show(result: Result) -> None:
            done.add(result.seed)
            update(len(done), len(seeds))
            if result.failed:
                note("; ".join(filter(None, [f"seed {result.seed}: {describe(result)}", result.last_reason])))

        results = simulate(setup, seeds, out, executor or jobs or usable_cores(), show)
    return summarise(results) | {"results": log.path}


def _export(setup: "Setup", seed: int, folder: Path) -> Path:
    from uav_seg.sim.gazebo.sdf import export_world
    from uav_seg.sim.worlds import make_world

    world = make_world(setup.scenario, seed)
    return export_world(world, SENSORS[setup.sensor_for(seed)], setup.config.drone.radius_m, folder)
