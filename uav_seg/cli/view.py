"""uav-seg view"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from uav_seg.cli.console import CrsOption, JsonFlag, progress, report
from uav_seg.errors import InputError


def view(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Clouds, maps and trajectories, or folders of tiles or of results."),
    ],
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Save a PNG, and keep no window open.")] = None,
    crs: CrsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show clouds, maps, catenaries, implied wires and flights in 3D.

    Drag to turn, scroll to zoom, Ctrl and drag to move, Q to close. It needs the extra `view`, and a display.

    \b
    Example:
      uav-seg view labelled.laz report missions flight.csv
    """
    from uav_seg.io.outputs.atomic import check_output
    from uav_seg.view.scene import build_scene
    from uav_seg.view.window import load_open3d, show

    if picture is not None:
        if picture.suffix.lower() != ".png":
            raise InputError(f"{picture}: the picture's suffix must be .png")
        check_output(picture, files)
    load_open3d()
    with progress("Reading") as update:
        scene = build_scene(files, crs, progress=update)
    show(scene, picture)
    lines = Counter(strokes.kind for strokes in scene.strokes)
    report(
        {"points": scene.points_read, "shown": len(scene.points), "lines": lines or None, "picture": picture}, as_json
    )
