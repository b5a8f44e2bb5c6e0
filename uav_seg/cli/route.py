"""uav-seg route"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from uav_seg.cli.console import (
    NO_SAFE_TRAJECTORY,
    CrsOption,
    DeviceOption,
    JsonFlag,
    ModelOption,
    SchedulerOption,
    note,
    progress,
    report,
)
from uav_seg.errors import InputError

# What no mission file can set.
BEFORE_FLIGHT = {
    "px4": "PX4: set RTL_RETURN_ALT to the return height or more, and RTL_CONE_ANG to 0.",
    "ardupilot": "ArduPilot: set RTL_ALT_M (or RTL_ALT, in cm) to the return height or more, and RTL_CONE_SLOPE to 0.",
    "dji": "DJI: set the return-to-home height to the return height or more, and its route to Preset, not Optimal.",
}


def route(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A survey: one point cloud, or a folder of tiles.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the missions.")],
    take_off: Annotated[
        tuple[float, float] | None, typer.Option(metavar="X Y", help="Where the drone stands, as the survey has it.")
    ] = None,
    take_offs: Annotated[Path | None, typer.Option(metavar="FILE", help="Rows of x,y along a long line.")] = None,
    stand_off: Annotated[float, typer.Option(metavar="M", help="Least distance to any point.")] = 10.0,
    gnss_error: Annotated[float, typer.Option(metavar="M", help="Kept beyond the stand-off.")] = 3.0,
    photo_spacing: Annotated[float, typer.Option(metavar="M", help="Between photographs along a span.")] = 30.0,
    speed: Annotated[float, typer.Option(metavar="M/S", help="On each leg.")] = 5.0,
    minutes: Annotated[float, typer.Option(metavar="N", help="The longest mission.")] = 20.0,
    autopilot: Annotated[
        str, typer.Option(metavar="NAMES", help="Which to export for; live is uav-seg's own planner.")
    ] = "px4,ardupilot,dji,live",
    dji_model: Annotated[str, typer.Option(metavar="NAME", help="As in m3e, m3t, m30t or m350-h20t.")] = "m3e",
    absolute: Annotated[
        bool, typer.Option("--absolute", help="Convert heights from the survey's datum, for RTK.")
    ] = False,
    height_datum: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The survey's: ellipsoid, or as in EPSG:5709. Implies --absolute."),
    ] = None,
    trust_labels: Annotated[bool, typer.Option("--trust-labels", help="Use the file's own classification.")] = False,
    model: ModelOption = "auto",
    device: DeviceOption = "auto",
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="YAML margins and limits.")] = None,
    crs: CrsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Plan missions that photograph each tower and span.

    Heights are over the take-off point, unless --absolute is given. The exit status is 3 if any photograph cannot be
    taken safely; the missions for the rest are still written.

    \b
    Examples:
      uav-seg route survey.laz --take-off 230060 562700 --out missions
      uav-seg route tiles --take-offs pads.csv --autopilot dji --dji-model m30t --out missions
    """
    places = take_off or take_offs
    if places is None or (take_off and take_offs):
        raise InputError("give either --take-off X Y or --take-offs FILE: heights and the way home start from there")

    from uav_seg.executors import cluster
    from uav_seg.missions.route import route as plan_route

    autopilots = list(dict.fromkeys(autopilot.lower().replace(",", " ").split()))
    with cluster(scheduler) as executor, progress("Reading") as update:
        result = plan_route(
            source,
            places,
            out,
            autopilots=autopilots,
            dji_model=dji_model.lower(),
            absolute=absolute,
            height_datum=height_datum,
            model=model,
            trust_labels=trust_labels,
            device=device,
            config=config,
            crs=crs,
            executor=executor,
            progress=update,
            stand_off_m=stand_off,
            gnss_error_m=gnss_error,
            photo_spacing_m=photo_spacing,
            speed_m_s=speed,
            minutes=minutes,
        )
    summary = result.summary(autopilots)
    sizes = [str(result.sizes)] if result.sizes else []
    report({**summary, "out": out}, as_json, "\n".join(sizes + _lines(summary, autopilots, out)))
    if missed := summary["missed"]:
        note(f"{len(missed)} photographs cannot be taken; the first, of {missed[0]['target']}: {missed[0]['reason']}")
        raise typer.Exit(NO_SAFE_TRAJECTORY)


def _lines(summary: dict[str, Any], autopilots: list[str], out: Path) -> list[str]:
    counts = "Towers: {towers}. Spans: {spans}. Implied wires: {implied_wires}.".format(**summary)
    lines = [counts + " Stand-off: {stand_off_m:g} m + {allowance_m:g} m.".format(**summary)]
    for number, mission in enumerate(summary["missions"], 1):
        x, y, _ = mission["take_off"]
        wgs84 = mission["take_off_wgs84"]
        degrees = " (latitude {latitude}, longitude {longitude})".format(**wgs84) if wgs84 else ""
        lines.append(
            f"Mission {number}: {mission['photos']} photographs, {mission['length_m']:.0f} m, "
            f"{mission['duration_s'] / 60:.0f} min. Return height {mission['return_height_m']} m.\n"
            f"  Take off at {x} {y}{degrees}."
        )
    missed = Counter((one["target"], one["reason"]) for one in summary["missed"])
    lines += [f"Missed {count} of {target}: {reason}." for (target, reason), count in missed.items()]
    if summary["missions"] and summary["heights"]:
        lines += [
            f"Heights are {summary['heights']}.",
            *(BEFORE_FLIGHT[name] for name in BEFORE_FLIGHT if name in autopilots),
        ]
    return [*lines, f"Wrote {out}"]
