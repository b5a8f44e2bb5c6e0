"""uav-seg info"""

from pathlib import Path
from typing import Annotated

import typer

from uav_seg.cli.console import CLOUD_HELP, CrsOption, JsonFlag, report

MESSAGE_SUFFIXES = (".bin", ".cdr")

TopicOption = Annotated[
    list[str] | None,
    typer.Option("--topic", metavar="T", help="The cloud topic, where there are several. Repeat it for each LiDAR."),
]


def info(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=f"{CLOUD_HELP} Or a bag, or a serialised PointCloud2.")],
    crs: CrsOption = None,
    topics: TopicOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what a cloud or a bag holds, and how it will be read.

    \b
    Examples:
      uav-seg info survey.laz
      uav-seg info flight.mcap
    """
    from uav_seg.bags.names import is_bag
    from uav_seg.io.formats.ept import index_of

    if (is_bag(file) and not index_of(file)) or file.suffix.lower() in MESSAGE_SUFFIXES:
        from uav_seg.bags.describe import describe_bag, describe_message

        result = describe_bag(file, topics or ()) if is_bag(file) else describe_message(file)
        report(result if as_json else result | {"notes": None}, as_json)  # notes are on standard error already
    else:
        from uav_seg import api

        report(api.info(file, crs=crs), as_json)
