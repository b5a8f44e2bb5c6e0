"""uav-seg plan"""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from uav_seg.cli.console import (
    CLOUD_HELP,
    NO_SAFE_TRAJECTORY,
    CrsOption,
    DeviceOption,
    JsonFlag,
    note,
    progress,
    report,
)
from uav_seg.errors import InputError, PlanningError

if TYPE_CHECKING:
    from uav_seg.config import Config

Position = tuple[float, float, float]
Box = tuple[float, float, float, float, float, float]


def plan(
    cloud: Annotated[Path, typer.Argument(metavar="CLOUD", help=CLOUD_HELP)],
    out: Annotated[Path, typer.Option(metavar="PATH", help="The trajectory CSV; with --queries, a folder.")],
    start: Annotated[Position | None, typer.Option(metavar="X Y Z", help="Where the drone rests at first.")] = None,
    goal: Annotated[Position | None, typer.Option(metavar="X Y Z", help="Where it comes to rest.")] = None,
    queries: Annotated[Path | None, typer.Option(metavar="FILE", help="Rows of sx,sy,sz,gx,gy,gz.")] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="auto, a network's name, a weights file, or none: bare obstacles.")
    ] = "auto",
    device: DeviceOption = "auto",
    clearance: Annotated[
        float | None, typer.Option(metavar="M", help="Least distance to any point. It never lowers a class's margin.")
    ] = None,
    voxel: Annotated[float | None, typer.Option(metavar="M", help="The map's cell size.")] = None,
    max_speed: Annotated[float | None, typer.Option(metavar="M/S", help="Limit on speed.")] = None,
    max_acceleration: Annotated[float | None, typer.Option(metavar="M/S2", help="Limit on acceleration.")] = None,
    bounds: Annotated[
        Box | None, typer.Option(metavar="X0 Y0 Z0 X1 Y1 Z1", help="A box to stay inside; by default, over the cloud.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The same seed gives the same trajectory.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="YAML settings, which options override.")] = None,
    picture: Annotated[
        str | None, typer.Option(metavar="FILE|none", help="Top and side views; by default, a PNG beside the CSV.")
    ] = None,
    crs: CrsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Plan a safe trajectory through a cloud.

    Positions are in the cloud's own coordinates and units; distances are metres. The exit status is 3 if there is
    no safe trajectory, or if any query is unsolved.

    \b
    Examples:
      uav-seg plan survey.laz --start 10 20 30 --goal 80 20 30 --out flight.csv
      uav-seg plan survey.laz --queries queries.csv --out flights
    """
    if (start, goal) != (None, None) if queries else None in (start, goal):
        raise InputError("give either --start X Y Z and --goal X Y Z, or --queries FILE")

    from uav_seg import api
    from uav_seg.io.outputs.atomic import check_output

    settings = _with_options(
        api.load_config(config),
        {
            "--clearance": ("margins", "clearance_m", clearance),
            "--voxel": ("map", "voxel_m", voxel),
            "--max-speed": ("limits", "speed_m_s", max_speed),
            "--max-acceleration": ("limits", "acceleration_m_s2", max_acceleration),
            "--bounds": ("planner", "bounds", bounds),
            "--seed": ("planner", "seed", seed),
        },
    )
    if not queries:
        check_output(out)  # a folder has no name from which to make the picture's
    drawn = None if picture == "none" else Path(picture or (out / "plan.png" if queries else out.with_suffix(".png")))
    if config:  # the calls below get the settings, and do not know their file
        numbered = out / f"{config.stem if config.stem.isdigit() else 0}.csv"
        for path in filter(None, (numbered if queries else out, drawn)):
            check_output(path, [config])
    options: dict[str, Any] = {"picture": drawn, "model": model, "device": device, "config": settings, "crs": crs}
    if queries:
        _plan_many(partial(api.plan_queries, cloud, queries, out, **options), out, drawn, as_json)
    elif start and goal:
        _plan_one(partial(api.plan, cloud, start, goal, out, **options), out, drawn, as_json)


def _with_options(config: "Config", options: dict[str, tuple[str, str, Any]]) -> "Config":
    from uav_seg.io.settings import validate_settings

    for option, (group, key, value) in options.items():
        if value is not None:
            values = config.model_dump(exclude_unset=True)
            values.setdefault(group, {})[key] = value
            config = validate_settings(values, type(config), option)
    return config


def _plan_one(run: Callable, out: Path, picture: Path | None, as_json: bool) -> None:
    try:
        with progress("Reading") as update:
            answer = run(progress=update)
    except PlanningError as error:
        if as_json:
            report({"status": error.failure.value, "length_m": None, "plan_ms": None, "reason": error.detail}, True)
        raise
    written = f"Wrote {out}" + (f" and {picture}" if picture else "")
    summary = {**answer.summary(), "out": out, "picture": picture, **asdict(answer.sizes)}
    report(summary, as_json, f"{answer.sizes}\n{_sentence(summary)}\n{written}")


def _plan_many(run: Callable, out: Path, picture: Path | None, as_json: bool) -> None:
    with progress("Reading") as update:
        answers = run(progress=update)
    summaries, sizes = [answer.summary() for answer in answers], answers[0].sizes
    unsolved = [row for row, summary in enumerate(summaries) if summary["reason"]]
    solved = len(summaries) - len(unsolved)
    lines = [f"{row}: {_sentence(summary)}" for row, summary in enumerate(summaries)]
    text = "\n".join([str(sizes), *lines, f"Solved {solved} of {len(summaries)}: {out}"])
    report({"queries": summaries, "solved": solved, "out": out, "picture": picture, **asdict(sizes)}, as_json, text)
    if unsolved:
        first = f"{unsolved[0]}, is {_sentence(summaries[unsolved[0]])}"
        note(f"no safe trajectory for {len(unsolved)} of {len(summaries)} queries; the first, {first}")
        raise typer.Exit(NO_SAFE_TRAJECTORY)


def _sentence(summary: dict[str, Any]) -> str:
    if summary["reason"]:
        return "{status}: {reason}".format(**summary)
    return "{length_m:.1f} m in {duration_s:.1f} s, planned in {plan_ms:.0f} ms".format(**summary)
