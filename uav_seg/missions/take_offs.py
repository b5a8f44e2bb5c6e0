"""The places that missions start from."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError
from uav_seg.io.datums import to_degrees
from uav_seg.io.text.column_names import AXES
from uav_seg.io.text.queries import read_positions
from uav_seg.missions.airspace import Airspace
from uav_seg.missions.home import pad_at

MOST_TAKE_OFFS = 10_000
NEAR_THE_LINE_M = 5000.0
SEARCHED_M, SEARCH_STEP_M = 80.0, 8.0


def read_take_offs(take_off: ArrayLike | str | Path, frame: Frame) -> np.ndarray:
    """(N, 2) metres, from one x, y in the survey's coordinates, from rows of them, or from a file of such rows."""
    if frame.levelling is not None:
        raise InputError("an x and a y name no take-off point where z is not up; level the cloud's file first")
    rule = f"give 1 to {MOST_TAKE_OFFS:,} take-off points, each a finite x and y in the survey's coordinates"
    if isinstance(take_off, (str, Path)):
        rule = f"{take_off}: {rule}"
        take_off = read_positions(take_off, {axis: AXES[axis] for axis in "xy"}, frame, MOST_TAKE_OFFS)
    try:
        places = np.array(take_off, np.float64, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(rule) from error
    if places.shape[1:] == (2,) and 0 < len(places) <= MOST_TAKE_OFFS:
        places = frame.to_metres(np.pad(places, ((0, 0), (0, 1))))[:, :2]
        if (np.abs(places) < 1e9).all():
            return places
    raise InputError(rule)


def pads_at(places: np.ndarray, airspace: Airspace, aims: np.ndarray, frame: Frame) -> np.ndarray:
    """(N, 3) on the ground. A refusal names a place that would do, beside the nearest of the `aims`."""
    pads = []
    for place in places:
        if isinstance(pad := pad_at(place, airspace), str):
            if meant := _if_degrees(place, aims, frame):
                raise InputError(f"the take-off point must be the survey's own x and y: those degrees are at {meant}")
            other = _pad_near(aims[np.linalg.norm(aims[:, :2] - place, axis=1).argmin(), :2], place, airspace)
            hint = "" if other is None else f"; the sky is open at {_in_words(other, frame)}"
            raise InputError(f"the take-off point {_in_words(place, frame)} {pad}{hint}")
        pads.append(pad)
    return np.array(pads)


def _if_degrees(place: np.ndarray, aims: np.ndarray, frame: Frame) -> str | None:
    """Where a place that is far from the line would be, were its numbers degrees in either order, if that is near."""

    def is_near(xy: np.ndarray) -> bool:
        return bool(np.linalg.norm(aims[:, :2] - xy, axis=1).min() < NEAR_THE_LINE_M)

    if is_near(place) or (degrees := to_degrees(frame.crs)) is None:
        return None
    first, second, _ = frame.from_metres([[*place, 0]])[0]
    x, y = degrees.transform([first, second], [second, first], direction="INVERSE")
    readings = np.column_stack([x, y, (0, 0)])
    readings = frame.to_metres(readings[np.isfinite(readings).all(axis=1)])[:, :2]
    return next((_in_words(reading, frame) for reading in readings if is_near(reading)), None)


def _pad_near(aim: np.ndarray, wanted: np.ndarray, airspace: Airspace) -> np.ndarray | None:
    steps = np.arange(-SEARCHED_M, SEARCHED_M + 1, SEARCH_STEP_M)
    places = np.round(aim) + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    places = places[np.argsort(np.linalg.norm(places - wanted, axis=1))]
    return next((place for place in places if not isinstance(pad_at(place, airspace), str)), None)


def _in_words(place: np.ndarray, frame: Frame) -> str:
    return " ".join(f"{value:.{8 if frame.in_degrees else 2}f}" for value in frame.from_metres([[*place, 0]])[0, :2])
