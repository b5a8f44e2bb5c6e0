"""From a survey to missions that photograph its lines."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from uav_seg.api.arguments import File, Progress, Source, as_cloud, load_config
from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.config import Config, Settings
from uav_seg.errors import InputError
from uav_seg.inspection.survey import check_folder, open_store
from uav_seg.io.datums import Georeference, georeference
from uav_seg.io.outputs.claims import claim
from uav_seg.io.parts import read_parts, survey_files
from uav_seg.io.settings import validate_settings
from uav_seg.io.trajectories import ROUTE_SUMMARY
from uav_seg.lines.find import lines_in
from uav_seg.lines.model import Lines
from uav_seg.lines.store import PointStore
from uav_seg.missions.airspace import Airspace
from uav_seg.missions.export.dji_wpml import MODELS
from uav_seg.missions.export.folder import ENDINGS, LIVE, file_names, outputs_in, write_missions
from uav_seg.missions.mission import Mission
from uav_seg.missions.take_offs import pads_at, read_take_offs
from uav_seg.missions.tours import Missed, plan_missions
from uav_seg.missions.viewpoints import shots
from uav_seg.segmentation.sizes import Sizes

log = logging.getLogger(__name__)

USUAL_CEILING_M = 120
LONG_JOB_BYTES = 100_000_000


class RouteSettings(Settings):
    stand_off_m: Annotated[float, Field(ge=1, le=50)] = 10.0  # from every point; it never lowers a class's margin
    gnss_error_m: Annotated[float, Field(ge=0, le=20)] = 3.0  # in any direction
    photo_spacing_m: Annotated[float, Field(ge=2, le=1000)] = 30.0  # along a span
    speed_m_s: Annotated[float, Field(ge=1, le=15)] = 5.0
    minutes: Annotated[float, Field(ge=1, le=120)] = 20.0  # of one mission


@dataclass(frozen=True)
class Route:
    """Positions are in the metres of `frame`."""

    missions: list[Mission]
    missed: list[Missed]  # the photographs that no mission takes
    lines: Lines
    frame: Frame
    stand_off_m: float
    allowance_m: float  # kept beyond it, for the error of GNSS and of the transform to WGS 84
    reference: Georeference | None  # None if the missions are only for the live planner
    sizes: Sizes | None = None  # of the survey

    def summary(self, autopilots: Sequence[str] = ()) -> dict[str, Any]:
        def own(position: np.ndarray) -> list[float]:
            return self.frame.from_metres(position[None])[0].round(8 if self.frame.in_degrees else 2).tolist()

        def on_earth(position: np.ndarray) -> dict[str, float] | None:
            if self.reference is None:
                return None
            longitude, latitude, _ = self.reference.locate(position[None])[0].round(7).tolist()
            return {"latitude": latitude, "longitude": longitude}

        missions = [
            {
                "take_off": own(mission.take_off),
                "take_off_wgs84": on_earth(mission.take_off),
                "return_height_m": mission.return_height_m,
                "waypoints": len(mission.waypoints),
                "photos": mission.photos,
                "length_m": round(mission.length_m, 1),
                "duration_s": round(mission.duration_s),
                "files": file_names(number, autopilots),
            }
            for number, mission in enumerate(self.missions, 1)
        ]
        return {
            **(asdict(self.sizes) if self.sizes else {}),
            "towers": len(self.lines.towers),
            "spans": len(self.lines.spans),
            "implied_wires": len(self.lines.implied),
            "stand_off_m": self.stand_off_m,
            "allowance_m": round(self.allowance_m, 2),
            "heights": self.reference and ("absolute" if self.reference.absolute else "over the take-off point"),
            "transform": self.reference and self.reference.to_wgs84.description,
            "transform_accuracy_m": self.reference and self.reference.accuracy_m,
            "missions": missions,
            "missed": [
                {"target": one.shot.target, "aim": own(one.shot.aim), "reason": one.reason} for one in self.missed
            ],
        }


def route(
    source: Source,
    take_off: ArrayLike | File,
    out: File | None = None,
    *,
    autopilots: str | Sequence[str] = tuple(ENDINGS),
    dji_model: str = "m3e",
    absolute: bool = False,
    height_datum: str | None = None,
    model: File = "auto",
    trust_labels: bool = False,
    device: str = "auto",
    config: Config | File | Mapping | None = None,
    crs: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **options: float,
) -> Route:
    """Checked missions for a file or a folder of tiles. `options` are the fields of RouteSettings.

    `take_off` is an x, y in the survey's coordinates, rows of them, or a file of such rows. Heights are over that
    point unless `absolute` is set, which a `height_datum` implies.
    """
    settings, limits = validate_settings(options, RouteSettings, "route"), load_config(config)
    if not isinstance(source, (str, Path)):
        source = as_cloud(source, crs)
    autopilots = [autopilots] if isinstance(autopilots, str) else autopilots
    for names, known, kind in ((autopilots or [""], ENDINGS, "autopilot"), ([dji_model], MODELS, "DJI model")):
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"unknown {kind} {unknown[0]!r}: choose from {', '.join(known)}")
    name = "the cloud" if isinstance(source, Cloud) else str(source)
    if out is not None:
        check_folder(Path(out), (ROUTE_SUMMARY, *outputs_in(Path(out))), source, take_off, config)

    def reference_at(frame: Frame, places: np.ndarray) -> Georeference | None:
        with _naming(name):
            return None if set(autopilots) == {LIVE} else georeference(frame, places, absolute, height_datum)

    files = [] if isinstance(source, Cloud) else survey_files(source, warn=False)
    if len(files) > 1 or (files and files[0].is_file() and files[0].stat().st_size > LONG_JOB_BYTES):
        for frame, _, part in islice(read_parts(files[0], crs, False), 1):  # refuses what it can before the long work
            read_take_offs(take_off, frame)
            reference_at(frame, frame.to_metres(np.nanmedian(part.coordinates(), axis=0, keepdims=True)))
    progress = progress or (lambda *_: None)
    labeller = None if trust_labels else model
    with claim(None if out is None else Path(out, ROUTE_SUMMARY)):
        with open_store(source, out, labeller, device, crs, executor, progress) as (survey, store, sizes):
            frame, lines = survey.frame, lines_in(store, progress)
            if not lines.spans:
                raise InputError(f"{name}: no power line was found in it")
            ends = np.pad(np.concatenate([span.ends for span in lines.spans]), ((0, 0), (0, 1)))
            reference, places = reference_at(frame, ends), read_take_offs(take_off, frame)
            with _naming(name):
                result = route_lines(store, lines, places, frame, reference, settings, limits, progress)
        result = replace(result, sizes=sizes)
        if out is not None:
            summary = {"survey": Path(name).name, **result.summary(autopilots)}
            write_missions(Path(out), result.missions, summary, frame, reference, autopilots, dji_model)
    return result


def route_lines(
    store: PointStore,
    lines: Lines,
    places: np.ndarray,
    frame: Frame,
    reference: Georeference | None,
    settings: RouteSettings,
    config: Config,
    progress: Progress = lambda *_: None,
) -> Route:
    """The same for lines that are known already. `places` is the (N, 2) take-off points in metres."""
    allowance = settings.gnss_error_m + (reference.accuracy_m if reference else 0.0)
    margins = np.maximum(config.margins.by_label(), settings.stand_off_m) + allowance
    airspace = Airspace(store, lines, margins, config.margins.clearance_m + allowance)
    wanted = list(shots(lines, settings.photo_spacing_m))
    pads = pads_at(places, airspace, np.array([shot.aim for shot in wanted]), frame)
    limits = config.limits.model_copy(update={"speed_m_s": min(settings.speed_m_s, config.limits.speed_m_s)})
    config = config.model_copy(update={"limits": limits})
    missions, missed = plan_missions(wanted, pads, airspace, config, 60 * settings.minutes, progress)
    if (highest := max((mission.return_height_m for mission in missions), default=0)) > USUAL_CEILING_M:
        log.warning(
            "a mission returns %d m over its take-off point: check the rules, and the drone's own height limit", highest
        )
    return Route(missions, missed, lines, frame, settings.stand_off_m, allowance, reference)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
