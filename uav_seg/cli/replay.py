"""uav-seg replay"""

from pathlib import Path
from typing import Annotated

import typer

from uav_seg.cli.console import NO_SAFE_TRAJECTORY, JsonFlag, note, progress, report
from uav_seg.cli.info import TopicOption

BAG_HELP = "A ROS 1 .bag, a ROS 2 .mcap or .db3, or a folder of them."

OdometryOption = Annotated[
    str | None, typer.Option(metavar="T", help="The topic of Odometry, PoseStamped or PX4's odometry, if in doubt.")
]
FramesOption = Annotated[
    tuple[str, str] | None, typer.Option(metavar="WORLD BODY", help="The frames of the pose on /tf, if there is doubt.")
]


def replay(
    bag: Annotated[Path, typer.Argument(metavar="BAG", help=BAG_HELP)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the map, trajectories, picture and timings.")],
    goal: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help="In the odometry's frame; by default, the bag's own goal_pose."),
    ] = None,
    topics: TopicOption = None,
    sensors: Annotated[
        list[str] | None,
        typer.Option("--sensor", metavar="NAME|FILE", help="A preset, for each topic or for all; by default, auto."),
    ] = None,
    odometry: OdometryOption = None,
    frames: FramesOption = None,
    mount: Annotated[
        tuple[float, float, float, float, float, float] | None,
        typer.Option(metavar="X Y Z R P Y", help="The LiDAR on the body, in metres and degrees, if /tf lacks it."),
    ] = None,
    time_offset: Annotated[float, typer.Option(metavar="S", help="Added to the clouds' stamps.")] = 0.0,
    model: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="auto, a network's name, a weights file, or none.")
    ] = "auto",
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="YAML settings: margins, limits, map.")] = None,
    prior: Annotated[Path | None, typer.Option(metavar="FILE", help="A saved map, or a labelled survey.")] = None,
    prior_origin: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="X Y Z YAW", help="The odometry's origin in the prior's coordinates; yaw in degrees."),
    ] = None,
    waypoints: Annotated[Path | None, typer.Option(metavar="FILE", help="Rows of x,y,z in the prior's frame.")] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="BAG", help="Also write the outputs as a .mcap, .db3 or .bag.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Map and plan over a ROS 1 or ROS 2 bag, with no ROS installed.

    The drone moves as it was recorded, and the planner says at each scan what it would have sent. The exit status is
    3 if there was a goal and never a safe trajectory toward it.

    \b
    Examples:
      uav-seg replay flight.mcap --out replayed
      uav-seg replay flight.bag --out replayed --topic /livox/lidar --sensor mid360 --goal 40 0 10
    """
    from uav_seg.io.settings import validate_settings
    from uav_seg.mapping.prior import PriorSettings
    from uav_seg.replay import run
    from uav_seg.sensing.locator import Frames

    known = validate_settings({"file": str(prior or ""), "origin": prior_origin}, PriorSettings, "--prior-origin")
    with progress("replaying") as update:
        summary = run.replay(
            bag,
            out,
            goal=goal,
            topics=topics or (),
            sensors=sensors or (),
            odometry=odometry,
            frames=Frames(odometry=frames[0], body=frames[1]) if frames else None,
            mount=mount,
            time_offset_s=time_offset,
            model=model,
            config=config,
            prior=known,
            waypoints=waypoints,
            record=record,
            progress=update,
        )
    report(summary | {"out": out} | ({} if as_json else {"notes": None}), as_json)
    if summary["status"] == "blocked":
        note(f"no safe trajectory: {summary['reason']}")
        raise typer.Exit(NO_SAFE_TRAJECTORY)
