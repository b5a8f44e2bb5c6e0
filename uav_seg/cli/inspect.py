"""uav-seg inspect"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from uav_seg.cli.console import (
    CLOUD_HELP,
    CrsOption,
    DeviceOption,
    JsonFlag,
    ModelOption,
    SchedulerOption,
    note,
    progress,
    report,
)

SHOWN = 5  # findings and cautions on the terminal; the report has them all


def inspect(
    source: Annotated[Path, typer.Argument(metavar="IN", help=f"{CLOUD_HELP} Or a folder of tiles.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for report.html, the CSV files and the GeoJSON.")
    ],
    clearance: Annotated[float, typer.Option(metavar="M", help="What comes this near a conductor is a finding.")] = 5.0,
    trust_labels: Annotated[
        bool, typer.Option("--trust-labels", help="Use the survey's own classification, and run no network.")
    ] = False,
    model: ModelOption = "auto",
    device: DeviceOption = "auto",
    crs: CrsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find a survey's power lines and what threatens them, and write a report.

    It finds towers, spans and conductors, what comes within the clearance of a conductor, and trees that would reach
    one if they fell. Positions are in the survey's own coordinates and units; distances are metres.

    \b
    Examples:
      uav-seg inspect survey.laz --out report
      uav-seg inspect tiles/ --out report --clearance 7.5 --trust-labels
    """
    from uav_seg.executors import cluster
    from uav_seg.inspection import api
    from uav_seg.inspection.report import tables

    with cluster(scheduler) as executor, progress("Reading") as update:
        result = api.inspect(
            source,
            out,
            clearance_m=clearance,
            trust_labels=trust_labels,
            model=model,
            device=device,
            crs=crs,
            executor=executor,
            progress=update,
        )
    rows = tables.rows(tables.findings(result))
    for row in rows:
        row["position"] = [row["x"], row["y"], row["z"]]
    findings, borderline, falls = ([row for row in rows if row["type"] == name] for name in tables.TYPES)
    summary = {
        "points": result.points,
        **asdict(result.sizes),
        "towers": len(result.lines.towers),
        "spans": len(result.lines.spans),
        "wires": len(result.lines.conductors),
        "implied_wires": len(result.lines.implied),
        "clearance_m": clearance,
        "checked_percent": tables.percent(result.checked_share),
        "coverage": tables.rows(tables.spans(result)),
        "findings": findings,
        "borderline": borderline,
        "fall_risks": falls,
        "cautions": result.cautions,
        "report": out / api.REPORT,
    }
    for caution in result.cautions[:SHOWN]:
        note(caution)
    if len(result.cautions) > SHOWN:
        note(f"the report has {len(result.cautions) - SHOWN} more cautions")
    counts = (
        f"Within {clearance:g} m: {len(findings)}, borderline: {len(borderline)}, trees that could fall: {len(falls)}"
    )
    checked = "Checked along the measured wires: {checked_percent}% of the spans' length".format(**summary)
    text = [
        str(result.sizes),
        "Towers: {towers}, spans: {spans}, wires: {wires} measured, {implied_wires} implied".format(**summary),
        *([checked, counts] if result.lines.conductors else ["No wire was measured, so nothing was checked"]),
        *(
            "  {finding}  {distance_m:.2f} m  {kind}, {span} {conductor}, at {x} {y} {z}".format(**r)
            for r in findings[:SHOWN]
        ),
        f"Wrote {summary['report']}",
    ]
    report(summary, as_json, "\n".join(text))
