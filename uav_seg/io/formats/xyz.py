"""Clouds as text: a row of x, y, z and any other values for each point."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame, frame_of
from uav_seg.errors import InputError
from uav_seg.io.formats.limits import check_points_held
from uav_seg.io.formats.records import all_columns
from uav_seg.io.text.column_names import AXES, LONGITUDE, UNITS_M
from uav_seg.io.text.tables import CHUNK_LINES, Table, read_table

log = logging.getLogger(__name__)

SEPARATORS = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class Header:
    in_degrees: bool
    title_units: set[str]  # that the lines above the table speak of, if the columns have none


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        count = file.readline(20).strip()
    is_leicas = path.suffix.lower() == ".pts" and count.isdigit()  # the number of points, then rows that start with x
    table = read_table(path, AXES, may_be_numbered=not is_leicas)
    if is_leicas:
        check_points_held(int(count), min(len(table.values), int(count)))
    header = Header(table.names[0] in LONGITUDE, set() if any(table.units_m) else table.title_units)
    return Cloud(table.values, table.others, _frame(table), header=header)


def _frame(table: Table) -> Frame:
    x, y, z = table.units_m
    if not (x or y or table.names[0] in LONGITUDE) and z not in (None, 1.0):
        raise InputError("its header gives the unit of z but not of x and y; give theirs too, as in x (ft) or x (m)")
    return Frame((x or y or 1.0, y or x or 1.0, z or x or y or 1.0))


def stated_frame(cloud: Cloud) -> Frame:
    if units := sorted(cloud.header.title_units - {"m"}):
        raise InputError(f"its title speaks of {units[0]}; give each column's unit in a header, as in x ({units[0]})")
    if not cloud.header.in_degrees:
        return cloud.frame
    from pyproj import CRS

    return frame_of(CRS.from_epsg(4326), cloud.coordinates, cloud.frame.metres_per_unit[2])


def write(path: Path, cloud: Cloud) -> None:
    columns = all_columns(cloud)
    separator = SEPARATORS.get(path.suffix.lower(), " ")
    names = [*_axis_names(cloud.frame), *(_text_cell(name, separator) for name in list(columns)[3:])]
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        # Readers of the spaced formats expect numbers or comments. CloudCompare would count a lone # as a column.
        file.write(("#" if separator == " " else "") + separator.join(names) + "\n")
        for start in range(0, len(cloud), CHUNK_LINES):
            cells = (
                _cells(values[start : start + CHUNK_LINES], name in ("x", "y", "z"), separator)
                for name, values in columns.items()
            )
            file.write("\n".join(map(separator.join, zip(*cells, strict=True))) + "\n")


def _axis_names(frame: Frame) -> list[str]:
    """With their units, so that the file is read back at the right scale."""
    units = [
        next((name for name, size in UNITS_M.items() if np.isclose(size, scale, 1e-7, 0)), None)
        for scale in frame.metres_per_unit
    ]
    if None in units or (frame.projection is not None and not frame.in_degrees):
        log.warning("text cannot record the unit (%s): read it back with --crs", frame.describe())
    axes = ("longitude", "latitude", "z") if frame.in_degrees else "xyz"
    if None in units or set(units) == {"m"}:
        return list(axes)
    return [
        axis if frame.in_degrees and axis != "z" else f"{axis}({unit})" for axis, unit in zip(axes, units, strict=True)
    ]


def _cells(values: np.ndarray, is_coordinate: bool, separator: str) -> Iterable[str]:
    if is_coordinate:  # 15 digits drop the noise of scaling; four-byte numbers need all of theirs at UTM sizes
        return map("%.15g".__mod__, values.tolist())
    if values.dtype.kind not in "buif":
        return (_text_cell(cell, separator) for cell in values.astype(str))
    if values.dtype == np.float32:
        return values.astype(str).tolist()
    return map(str, (values.astype(np.uint8) if values.dtype == bool else values).tolist())


def _text_cell(text: str, separator: str) -> str:
    """Between spaces, an empty cell needs quotes too, which the csv module leaves out before Python 3.13."""
    cell = as_text(text)
    return cell if re.fullmatch(f'[^{separator}"\r\n]+', cell) else '"' + cell.replace('"', '""') + '"'


def as_text(cell: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if re.match(r"\s*(?:[=@]|[-+].*[^\d.,eE+-])", cell) else cell
