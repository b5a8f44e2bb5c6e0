"""uav-seg gazebo"""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from uav_seg.cli.console import JsonFlag, progress, report
from uav_seg.cli.sim import ModelOption, OutOption, ScenarioArgument, SeedOption
from uav_seg.cloud.sensors import SENSORS
from uav_seg.errors import UavSegError


def gazebo(
    scenario: ScenarioArgument,
    seed: SeedOption = 0,
    sensor: Annotated[str, typer.Option(metavar="NAME", help=f"The field of view of {', '.join(SENSORS)}.")] = "os1",
    model: ModelOption = "auto",
    params_file: Annotated[Path | None, typer.Option(metavar="FILE", help="ROS parameters for the nodes.")] = None,
    out: OutOption = Path("flights"),
    as_json: JsonFlag = False,
) -> None:
    """Fly once in headless Gazebo, through the ROS nodes.

    It needs rclpy, gz-sim 10 and its Python modules. In a checkout, scripts/gazebo installs them and runs this.

    \b
    Example:
      uav-seg gazebo corridor --seed 5
    """
    if not (find_spec("rclpy") and find_spec("gz")):
        raise UavSegError("this needs rclpy and Gazebo's Python modules: run it through scripts/gazebo")

    import numpy as np

    from uav_seg.io.outputs.own_files import check_own, is_own_picture
    from uav_seg.ros.gazebo_node import GazeboNode, fly_in_gazebo
    from uav_seg.sim.records.log import draw_in_world
    from uav_seg.sim.results import Outcome
    from uav_seg.sim.worlds import make_world

    world, folder = make_world(scenario, seed), out / f"{Path(scenario).stem}-{seed}"
    check_own(picture := folder / "flight.png", is_own_picture)
    whole_way, node = math.dist(world.start, world.goal), None
    arguments = {"scenario": scenario, "seed": seed, "sensor": sensor, "model": model, "params_file": params_file or ""}
    with progress("flying") as update:

        def watch(bridge: GazeboNode) -> None:
            nonlocal node
            node = bridge
            update(max(whole_way - math.dist(bridge.true_path[-1], world.goal), 0.0), whole_way)

        status = fly_in_gazebo({name: str(value) for name, value in arguments.items()}, folder, watch)
    if node is None or node.outcome is None:
        raise typer.Exit(status or 130)  # the node has logged why, or it was interrupted

    title = f"{world.name}, seed {seed}, in Gazebo: {node.outcome.value}"
    draw_in_world(picture, world, np.array(node.true_path), title)
    figures = {name: node.values[name] for name in ("path_length_m", "least_distance_m", "least_wire_distance_m")}
    figures |= {"goal_distance_m": math.dist(node.true_path[-1], world.goal), "tracking_error_m": node.tracking_error_m}
    result = {
        "seed": node.drone.world.seed,
        "outcome": node.outcome.value,
        "reached": int(node.outcome is Outcome.REACHED),
        "collisions": int(node.judge.collided),
        "contacts": sorted(node.drone.server.touched),
        **{name: round(value, 3) for name, value in figures.items()},
        "picture": picture,
    }
    report(result, as_json)
