"""A flight kept step by step, to be written as a table and drawn."""

import csv
from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.ops.voxels.grid import first_in_cell, voxelise
from uav_seg.segmentation.schedule import Labelled
from uav_seg.sim.flight import Step
from uav_seg.sim.records.birds_eye import draw_birds_eye
from uav_seg.sim.results import Outcome, Result
from uav_seg.sim.world.meshes import true_cloud
from uav_seg.sim.world.model import World
from uav_seg.view.picture import draw

TRACE_HEADER = "t,x,y,z,speed,yaw,mode,reason"
POINTS_ACROSS = 700  # of the true world, along the longer side of a picture


class Record:
    """Pass `add` to `Flight.run`."""

    def __init__(self, world: World, keep_labels: bool = False) -> None:
        self.world, self._keep_labels = world, keep_labels
        self._path = [world.start]
        self._rows: list[list[str]] = []
        self._labelled: list[Labelled] = []

    def add(self, step: Step) -> None:
        self._path.append(step.true_position)
        numbers = step.time, *step.true_position, np.linalg.norm(step.state.velocity), step.state.yaw
        self._rows.append([*(f"{number:.3f}" for number in numbers), step.update.mode.value, step.update.reason])
        if step.labelled and self._keep_labels:
            self._labelled.append(step.labelled)

    def write_trace(self, path: Path) -> None:
        with atomic_path(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([TRACE_HEADER.split(","), *self._rows])

    def draw(self, path: Path, result: Result) -> None:
        """The true path, in what the drone saw and labelled if that was kept, and otherwise in the true world."""
        flown, title = np.array(self._path), f"{Path(result.scenario).stem}, seed {result.seed}: {describe(result)}"
        if self._labelled:
            draw_birds_eye(path, *_voted(self._labelled), flown, self.world.terrain, title)
        else:
            draw_in_world(path, self.world, flown, title)


def _voted(batches: list[Labelled]) -> tuple[np.ndarray, np.ndarray]:
    """One thinned cloud, with the label that each cubic metre was given most often, and without lone returns."""
    xyz = np.concatenate([batch.xyz for batch in batches])
    _, cell = voxelise(xyz, 1.0)
    votes = np.zeros((cell.max() + 1, len(Label)), np.int64)
    np.add.at(votes, (cell, np.concatenate([batch.labels for batch in batches])), 1)
    rows = first_in_cell(xyz, 0.2)
    rows = rows[np.bincount(cell[rows])[cell[rows]] > 1]
    return xyz[rows], votes.argmax(axis=1).astype(np.uint8)[cell[rows]]


def draw_in_world(path: Path, world: World, flown: np.ndarray, title: str) -> None:
    reach = max(np.ptp(flown, axis=0).max(), 30.0)
    centre = (flown.min(axis=0) + flown.max(axis=0)) / 2
    xyz, labels = true_cloud(world, centre + np.array([[-reach], [reach]]), 2 * reach / POINTS_ACROSS)
    draw(path, xyz, labels, [flown], title)


def describe(result: Result) -> str:
    text = f"{result.outcome.value} after {result.path_length_m:.0f} m and {result.duration_s:.0f} s ({result.sensor})"
    if result.outcome is not Outcome.REACHED:
        text += f", {result.goal_distance_m:.0f} m from the goal"
    if result.least_wire_distance_m is not None:
        text += f", never within {int(10 * result.least_wire_distance_m) / 10} m of a wire"
    if result.broken_margins:
        text += f", inside the margin of: {', '.join(result.broken_margins)}"
    return text
