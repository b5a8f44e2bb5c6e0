"""A folder of missions, each in every format that was asked for."""

import csv
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError
from uav_seg.io.datums import Georeference
from uav_seg.io.formats.xyz import as_text
from uav_seg.io.outputs.atomic import all_or_none, atomic_path
from uav_seg.io.outputs.own_files import check_own, summary_in
from uav_seg.io.trajectories import MISSION_HEADER, ROUTE_SUMMARY
from uav_seg.missions.export.dji_wpml import write_kmz
from uav_seg.missions.export.fixes import on_the_globe
from uav_seg.missions.export.qgc_plan import write_plan
from uav_seg.missions.mission import Mission

LIVE, DJI = "live", "dji"
ENDINGS = {"px4": "px4.plan", "ardupilot": "ardupilot.plan", DJI: "dji.kmz", LIVE: "waypoints.csv"}
FORMAT_VERSION = 1
_OUTPUT = re.compile(rf"mission-\d+-({'|'.join(map(re.escape, ENDINGS.values()))})")


def file_names(number: int, autopilots: Sequence[str]) -> list[str]:
    return [f"mission-{number}-{ENDINGS[autopilot]}" for autopilot in autopilots]


def outputs_in(folder: Path) -> list[str]:
    """The names of the missions' files that an earlier run left there, as its summary lists them."""
    path, earlier = folder / ROUTE_SUMMARY, summary_in(folder / ROUTE_SUMMARY, ("version", "stand_off_m"))
    check_own(path, lambda _: bool(earlier))
    if (version := earlier.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
        cause = f"is of version {version!r:.20}, and this release reads version {FORMAT_VERSION}"
        raise InputError(f"{path}: {cause}; write to another folder")
    listed = {match[0] for match in _OUTPUT.finditer(json.dumps(earlier.get("missions")))}
    return sorted(name for name in listed if (folder / name).is_file())


def write_missions(
    folder: Path,
    missions: Sequence[Mission],
    summary: Mapping[str, Any],
    frame: Frame,
    reference: Georeference | None,
    autopilots: Sequence[str],
    dji_model: str,
) -> None:
    """All files appear together. Those of an earlier run go, since they would pass for part of this one."""
    earlier = set(outputs_in(folder))
    names = {name for number in range(len(missions)) for name in file_names(number + 1, autopilots)}
    for name in sorted(names):
        check_own(folder / name, lambda path: path.name in earlier)
    with all_or_none():
        with atomic_path(folder / ROUTE_SUMMARY) as path:
            path.write_text(json.dumps({"version": FORMAT_VERSION, **summary}, indent=1) + "\n")
        for number, mission in enumerate(missions, 1):
            flight = on_the_globe(mission, reference) if reference else None
            for autopilot, name in zip(autopilots, file_names(number, autopilots), strict=True):
                with atomic_path(folder / name) as path:
                    if autopilot == LIVE:
                        write_waypoints(path, mission, frame)
                        continue
                    assert flight is not None
                    if autopilot == DJI:
                        write_kmz(path, flight, dji_model, summary["survey"])
                    else:
                        write_plan(path, flight, autopilot)
    for name in earlier - names:
        (folder / name).unlink()


def write_waypoints(path: Path, mission: Mission, frame: Frame) -> None:
    """In the survey's own coordinates, units and height datum."""
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(MISSION_HEADER)
        for (x, y, z), stop in zip(frame.from_metres(mission.path[1:-1]), mission.waypoints, strict=True):
            place = (f"{value:.{9 if frame.in_degrees else 3}f}" for value in (x, y))
            numbers = (f"{value:.3f}" for value in (z, stop.yaw, stop.pitch))
            rows.writerow([*place, *numbers, int(bool(stop.target)), as_text(stop.target)])
