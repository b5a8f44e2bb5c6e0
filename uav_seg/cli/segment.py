"""uav-seg segment"""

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
    progress,
    report,
)


def segment(
    source: Annotated[Path, typer.Argument(metavar="IN", help=f"{CLOUD_HELP} Or a folder of tiles.")],
    out: Annotated[
        Path,
        typer.Argument(metavar="OUT", help="The labelled cloud, in the format that its suffix names. Or a folder."),
    ],
    model: ModelOption = "auto",
    device: DeviceOption = "auto",
    crs: CrsOption = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="CODES", help="More of IN's own classes to keep, as in 2,6.")
    ] = None,
    relabel: Annotated[
        list[str] | None, typer.Option(metavar="CODES|all", help="Classes to label again that would be kept.")
    ] = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Label every point of a cloud, or of a folder of tiles.

    OUT keeps IN's points, order and other fields. Its classification holds LAS codes: 1 other, 2 ground,
    3 to 5 vegetation by height, 6 building, 14 wire, 15 tower, 16 insulator. Withheld points keep their class, and
    so do noise, water, bridges and all else that the network cannot tell. A stopped job goes on when it is run again.

    \b
    Examples:
      uav-seg segment survey.laz labelled.laz
      uav-seg segment tiles/ labelled/ --crs EPSG:28992 --keep 2
    """
    from uav_seg import api
    from uav_seg.executors import cluster

    with cluster(scheduler) as executor, progress("Reading") as update:
        done = api.segment_survey(
            source,
            out,
            model=model,
            device=device,
            crs=crs,
            keep=",".join(keep or ()),
            relabel=",".join(relabel or ()),
            executor=executor,
            progress=update,
        )
    summary = asdict(done) | asdict(done.sizes) | {"seconds": round(done.seconds, 3), "out": out}
    del summary["sizes"]
    rows = [f"  {name:<17}{count:>14,}" for name, count in (done.counts | done.fine_counts).items()]
    if done.kept:
        rows.append("Kept their class: " + ", ".join(f"{count:,} of code {code}" for code, count in done.kept.items()))
    head = f"Labelled {done.points:,} point{'s' * (done.points != 1)} in {done.seconds:.1f} s: {out}"
    report(summary, as_json, "\n".join([head, *rows, str(done.sizes)]))
