"""The bridge between Gazebo and the real nodes: the sim node, with Gazebo's drone in place of our own."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from uav_seg.errors import UavSegError
from uav_seg.ros.node import run
from uav_seg.ros.sim_node import SimNode
from uav_seg.ros.stack import STACKS, processes
from uav_seg.sim.drone import Frame
from uav_seg.sim.gazebo.drone import GazeboDrone
from uav_seg.sim.world.model import World

XYZ = np.dtype([(axis, np.float32) for axis in "xyz"])


class GazeboNode(SimNode):
    """`watch` is called with the node after each scan. Gazebo's files go into `folder`."""

    def __init__(self, folder: Path, watch: Callable[["GazeboNode"], None], **options: Any) -> None:
        super().__init__("gazebo_node", **options)
        self._folder, self._watch = folder, watch
        self._ends = ExitStack()
        self.true_path: list[np.ndarray] = []
        self.tracking_error_m = 0.0

    def make_drone(self, world: World) -> GazeboDrone:
        self.drone = GazeboDrone(world, self.sensor, self.settings.sim.seed, self._folder, self.settings.drone.radius_m)
        self._ends.callback(self.drone.close)
        return self.drone

    def points(self, frame: Frame) -> tuple[np.ndarray, float]:
        self.judge.collided |= bool(self.drone.server.touched)
        self.true_path.append(frame.true_positions[-1])
        self.tracking_error_m = max(self.tracking_error_m, frame.tracking_error_m)
        self._watch(self)
        return frame.sweep.xyz.view(XYZ).reshape(1, -1), self.drone.time

    def work(self) -> int:
        with self._ends:
            return super().work()


def fly_in_gazebo(arguments: dict[str, str], folder: Path, watch: Callable[[GazeboNode], None]) -> int:
    """Run what sim.launch.py would with these arguments, but with the bridge, in this process, for the sim node."""
    *real, simulator = processes(STACKS["sim"], arguments)
    with ExitStack() as stack:
        started = [subprocess.Popen(row.command_line(), stdin=subprocess.DEVNULL, stdout=sys.stderr) for row in real]
        for process in started:
            stack.callback(process.wait)
            stack.callback(process.terminate)

        def check_and_watch(node: GazeboNode) -> None:
            for row, process in zip(real, started, strict=True):
                if row.ends_launch and process.poll() is not None:
                    raise UavSegError(f"{row.executable} ended with status {process.returncode}")
            watch(node)

        return run(lambda: GazeboNode(folder, check_and_watch, cli_args=simulator.command_line()[1:]))
