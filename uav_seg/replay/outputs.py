"""What a replay writes: the tables and the bag as it goes, and the map and the picture at its end."""

import csv
import math
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from uav_seg.bags.serial import build
from uav_seg.bags.writer import Write, write_bag
from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.cloud import CLASSIFICATION, Cloud
from uav_seg.cloud.trajectory import Trajectory
from uav_seg.errors import InputError
from uav_seg.flight.navigator import Mode
from uav_seg.io.clouds import write_cloud
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.io.outputs.own_files import IsOwn, check_own, is_own_picture, starts_as, summary_in
from uav_seg.io.trajectories import HEADER, is_trajectory_file, write_trajectory
from uav_seg.mapping.saved_map import is_saved_map, save_map
from uav_seg.replay.player import Player, Step
from uav_seg.view.picture import draw

SCANS_HEADER = "stamp,lidar,points,x,y,z,latency_ms,mode,reason"
TRAJECTORIES_HEADER = f"number,start,{HEADER}"
SUMMARY_KEYS = ("scans", "clouds", "status", "scans_in_mode", "cells")
MAP_PLY = (
    r"ply\nformat binary_little_endian 1.0\nelement vertex \d+\n(property \w+ [xyz]\n){3}"
    r"property uchar classification\nend_header"
)
FILES: dict[str, IsOwn] = {
    "map.npz": is_saved_map,
    "map.ply": lambda path: starts_as(path, MAP_PLY),
    "replay.png": is_own_picture,
    "scans.csv": lambda path: starts_as(path, SCANS_HEADER),
    "summary.json": lambda path: bool(summary_in(path, SUMMARY_KEYS)),
    "trajectories.csv": lambda path: starts_as(path, TRAJECTORIES_HEADER),
    "trajectory.csv": is_trajectory_file,
}
DISPLAY_PERIOD_S = 1.0


def check_folder(folder: Path, may_have_goal: bool) -> None:
    for name, is_own in FILES.items():
        if may_have_goal or name != "trajectory.csv":
            check_own(folder / name, is_own)


def earlier_trajectory(folder: Path) -> Path | None:
    """The one that the last replay into this folder wrote."""
    wrote_one = summary_in(folder / "summary.json", SUMMARY_KEYS).get("status") == "ok"
    return folder / "trajectory.csv" if wrote_one and is_trajectory_file(folder / "trajectory.csv") else None


class Outputs:
    def __init__(self, stack: ExitStack, folder: Path, player: Player, record: Path | None) -> None:
        """`stack` closes the files that are streamed."""
        self._stack, self._folder, self._player = stack, folder, player
        self._write = stack.enter_context(write_bag(record)) if record else None
        self._scans = csv.writer(self._open("scans.csv"))
        self._scans.writerow(SCANS_HEADER.split(","))
        self._trajectories = self._open("trajectories.csv")
        self._trajectories.write(TRAJECTORIES_HEADER + "\n")
        self._latency_ms: list[float] = []
        self._path: list[np.ndarray] = []
        self._modes: Counter[str] = Counter()
        self._trajectory: Trajectory | None = None
        self._route: np.ndarray | None = None
        self._sent, self._displayed, self._reason = 0, -math.inf, ""

    def add(self, step: Step) -> None:
        scan, update, bag = step.scan, step.update, self._player.inputs.bag
        numbers = (f"{number:.3f}" for number in (*step.state.position, step.latency_ms))
        self._scans.writerow(
            [f"{scan.stamp:.6f}", scan.lidar, len(scan.xyz), *numbers, update.mode.value, update.reason]
        )
        self._latency_ms.append(step.latency_ms)
        self._path.append(step.state.position)
        self._modes[update.mode.value] += 1
        self._reason = update.reason if update.mode == Mode.BLOCKED else ""
        if self._player.pipeline.map.scans == 1 < len(self._path):
            bag.note(f"{bag.path}: at {scan.stamp:.3f} s, {update.reason or 'the map was reset'}", kind="reset")
            self._path, self._route = self._path[-1:], None
        self._route = self._route if update.route is None else update.route
        if (sent := update.trajectory) is not None:
            columns = sent.time, sent.position, sent.velocity, sent.acceleration, sent.yaw
            np.savetxt(
                self._trajectories, np.column_stack(columns), f"{self._sent},{sent.start_time:.6f}" + ",%.4f" * 11
            )
            self._trajectory, self._sent = sent, self._sent + 1
        if self._write:
            self._record(self._write, step)

    def finish(self) -> dict[str, Any]:
        """Gives the summary."""
        player, bag = self._player, self._player.inputs.bag
        xyz, labels = player.pipeline.map.to_keep()
        if not len(xyz):
            raise InputError(f"{bag.path}: its {player.scans:,} scans left the map empty: they hold next to no returns")
        if self._reason:
            bag.note(f"{bag.path}: at its end the planner is blocked: {self._reason}")
        flew = self._trajectory is not None and set(self._modes) - {Mode.BLOCKED.value, Mode.IDLE.value}
        p50, p99 = np.percentile(self._latency_ms, [50, 99]).round(1).tolist()
        summary = {
            "scans": player.scans,
            "clouds": sum(bag.topics[topic].count for topic in player.inputs.clouds),
            "topics": player.inputs.clouds,
            "poses": "none" if player.inputs.still_pose is not None else player.inputs.odometry or "/tf",
            "frame": player.locator.odometry_frame,
            "latency_ms": {"p50": p50, "p99": p99},
            "status": "no_goal" if not player.has_goal else "ok" if flew else "blocked",
            "reason": self._reason or None,
            "trajectories": self._sent,
            "scans_in_mode": dict(self._modes),
            "cells": {
                Label(label).name.lower(): int(count) for label, count in enumerate(np.bincount(labels)) if count
            },
            "notes": bag.notes,
        }
        self._save(xyz, labels, summary)
        return summary

    def _save(self, xyz: np.ndarray, labels: np.ndarray, summary: dict[str, Any]) -> None:
        player, bag = self._player, self._player.inputs.bag
        save_map(self._folder / "map.npz", player.pipeline.map)
        write_cloud(self._folder / "map.ply", Cloud(xyz, {CLASSIFICATION: LAS_CODES[labels]}))
        paths = [path for path in (np.array(self._path), self._route) if path is not None and np.ptp(path, 0).max() > 1]
        title = f"{bag.path.resolve().name}: {player.scans} scans".encode("ascii", "replace").decode()
        draw(self._folder / "replay.png", xyz, labels if labels.any() else None, paths, title)
        if summary["status"] == "ok" and self._trajectory is not None:
            write_trajectory(self._folder / "trajectory.csv", self._trajectory)

    def _record(self, write: Write, step: Step) -> None:
        locator, update, time = self._player.locator, step.update, step.recorded
        head = build.header(step.scan.stamp, locator.odometry_frame)
        if update.trajectory is not None:
            write("/trajectory", build.trajectory(update.trajectory, head.frame_id, locator.body_frame), time)
        if labelled := step.labelled:
            cloud = build.labelled_cloud(labelled.xyz, labelled.labels, head, confidence=labelled.confidence)
            write("/segmented_points", cloud, time)
        if abs(step.scan.stamp - self._displayed) >= DISPLAY_PERIOD_S:
            self._displayed = step.scan.stamp
            write("/occupancy", build.labelled_cloud(*self._player.pipeline.map.occupied(), head), time)
            write("/path", build.path(update.route, head), time)

    def _open(self, name: str) -> TextIO:
        staged = self._stack.enter_context(atomic_path(self._folder / name))
        return self._stack.enter_context(staged.open("w", newline="", encoding="utf-8"))
