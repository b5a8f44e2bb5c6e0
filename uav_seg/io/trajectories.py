"""Trajectories as CSV."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uav_seg.cloud.frame import Frame
from uav_seg.cloud.trajectory import Trajectory
from uav_seg.io.outputs.atomic import all_or_none, atomic_path, check_output
from uav_seg.io.outputs.own_files import check_own, starts_as

HEADER = "t,x,y,z,vx,vy,vz,ax,ay,az,yaw"
# `route` writes these, and `view` reads them.
MISSION_HEADER = ("x", "y", "z", "yaw", "pitch", "photo", "target")
ROUTE_SUMMARY = "route.json"


def write_trajectory(path: str | Path, trajectory: Trajectory, frame: Frame | None = None) -> None:
    """Positions are in the coordinates of `frame`'s file; the rest is SI, with time from the first row."""
    frame = frame or Frame()
    position = frame.from_metres(trajectory.position)
    rates = map(frame.along_axes, (trajectory.velocity, trajectory.acceleration))
    rows = np.column_stack([trajectory.time, position, *rates, trajectory.yaw])
    # A third difference of positions, the jerk, multiplies their rounding by 32,000.
    across = "%.13f" if frame.in_degrees else "%.8f"
    with atomic_path(path) as temporary:
        np.savetxt(temporary, rows, ["%.2f", across, across, *["%.8f"] * 8], ",", header=HEADER, comments="")


def write_numbered(folder: str | Path, trajectories: Sequence[Trajectory | None], frame: Frame) -> None:
    """Writes 0.csv, 1.csv, ... and removes those of an earlier run, which would pass for solved rows."""
    with all_or_none():
        check_numbered(folder, len(trajectories), ())
        for row, trajectory in enumerate(trajectories):
            if trajectory is not None:
                write_trajectory(Path(folder, f"{row}.csv"), trajectory, frame)
        for path in _replaced(folder, len(trajectories)):
            if int(path.stem) >= len(trajectories) or trajectories[int(path.stem)] is None:
                path.unlink()


def check_numbered(folder: str | Path, rows: int, inputs: Sequence[str | Path]) -> None:
    """Refuses a folder that `write_numbered` could not write, or in which it would harm a file of the user's."""
    for path in (Path(folder, "0.csv"), *_replaced(folder, rows)):
        check_output(path, inputs)
        check_own(path, is_trajectory_file)


def is_trajectory_file(path: Path) -> bool:
    """By its first row too, since a user's own trajectory may well have the same columns."""
    return starts_as(path, HEADER + r"\r?\n0\.00(,-?\d+\.\d{4,}){10}\r?\n")


def _replaced(folder: str | Path, rows: int) -> list[Path]:
    numbered = (path for path in Path(folder).glob("*.csv") if re.fullmatch(r"0|[1-9][0-9]*", path.stem))
    return [path for path in numbered if int(path.stem) < rows or is_trajectory_file(path)]
