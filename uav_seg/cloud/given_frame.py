"""What a user says of a cloud's coordinates with `--crs`: a system, units, which way is up, or several of those."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from uav_seg.cloud.frame import Frame, frame_of
from uav_seg.cloud.units import UNITS, height_system, local_system, unit_name, with_heights
from uav_seg.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS

TERM = re.compile(r"(?<!\S)(units|heights|up)=(\S*)", re.IGNORECASE)  # those of a PROJ string start with a plus


def given_frame(text: str, coordinates: np.ndarray, stated_frame: Callable[[], Frame]) -> Frame:
    """`text` is as "EPSG:2994", "EPSG:32633 heights=ft", "units=mm" or "up=y". The rest is as the file states it."""
    terms, code = {key.lower(): value.lower() for key, value in TERM.findall(text)}, TERM.sub("", text).strip()
    across, up = _unit(terms, "units"), _unit(terms, "heights")
    if code or not terms:
        frame = frame_of(system := _system(code), coordinates)
        if len(system.axis_info) < 3 and not (across or up):
            _check_heights(frame, stated_frame)
    else:
        frame = stated_frame()
    if across or up:
        frame = frame_of(_in_units(frame, across, up or across or 1.0), coordinates)
    if "up" not in terms:
        return frame
    frame = replace(frame, up=_direction(terms["up"]))
    if frame.levelling is not None and frame.is_on_earth:
        raise InputError("z is up in a system on the Earth; up= is for a cloud in a frame of its own")
    return frame


def _system(code: str) -> "CRS":
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS.from_user_input(code)
    except CRSError as error:
        hint = "give a code such as EPSG:32633, or units=ft, heights=ft or up=y"
        raise InputError(f"'{code}' is not a coordinate system; {hint}") from error


def _check_heights(given: Frame, stated_frame: Callable[[], Frame]) -> None:
    stated = given
    with suppress(InputError):  # what the file says may be why the user gave a system
        stated = stated_frame()
    across, _, up = stated.metres_per_unit
    if not np.isclose(up, (across, given.metres_per_unit[2]), rtol=1e-4).any():
        raise InputError(f"has {stated.describe()}, so --crs needs a height system too, as in EPSG:2991+6360")


def _in_units(frame: Frame, across_m: float | None, up_m: float) -> "CRS":
    """A system that states these units, so that an output in it does too."""
    if frame.crs is None or not frame.is_on_earth:
        return local_system(across_m or frame.metres_per_unit[0], up_m)
    flat, *heights = frame.crs.sub_crs_list or [frame.crs]
    own_m = flat.axis_info[0].unit_conversion_factor
    if across_m and (flat.is_geographic or not np.isclose(across_m, own_m, rtol=1e-4)):
        raise InputError(f"{flat.name} is not in {unit_name(across_m)}; give the true system, or only heights=")
    if (heights or len(flat.axis_info) == 3) and np.isclose(up_m, frame.metres_per_unit[2], rtol=1e-4):
        return frame.crs
    return with_heights(flat.to_2d(), height_system(up_m))


def _unit(terms: dict[str, str], key: str) -> float | None:
    if key in terms and terms[key] not in UNITS:
        raise InputError(f"{key}={terms[key]}: the unit must be one of {', '.join(UNITS)}")
    return UNITS[terms[key]][0] if key in terms else None


def _direction(text: str) -> tuple[float, float, float]:
    if axis := re.fullmatch(r"([+-]?)([xyz])", text):
        text = ",".join(f"{axis[1]}1" if name == axis[2] else "0" for name in "xyz")
    with suppress(ValueError):
        x, y, z = map(float, text.split(","))
        if 0 < (length := math.hypot(x, y, z)) < math.inf:
            return x / length, y / length, z / length
    raise InputError(f"up={text}: must be an axis such as y or -z, or a direction such as 0.4,0,0.9")
