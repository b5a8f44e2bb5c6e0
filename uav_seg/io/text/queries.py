"""Files of starts and goals."""

import re
from pathlib import Path

import numpy as np

from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError
from uav_seg.io.text.column_names import AXES, UNITS_M, Wanted
from uav_seg.io.text.tables import Table, read_table

MAX_QUERIES = 100_000
ENDS = {"s": ("s", "start", "from", "source"), "g": ("g", "goal", "to", "end", "target")}
COLUMNS = {
    end + axis: [name for word in words for part in parts for name in (word + part, part + word)]
    for end, words in ENDS.items()
    for axis, parts in AXES.items()
}


def read_queries(path: str | Path, frame: Frame) -> np.ndarray:
    """(N, 2, 3): the start and the goal of each row, in the coordinates of the cloud whose frame is given."""
    return read_positions(path, COLUMNS, frame, MAX_QUERIES).reshape(-1, 2, 3)


def read_positions(path: str | Path, columns: Wanted, frame: Frame, most_rows: int) -> np.ndarray:
    """(N, columns) finite coordinates in `frame`. Each column's name ends with its axis."""
    table = read_table(path, columns)
    if len(table.values) > most_rows:
        raise InputError(f"{path}: has {len(table.values):,} rows, and the limit is {most_rows:,}")
    finite = np.isfinite(table.values).all(axis=1)
    if not finite.all():
        raise InputError(f"{path}: line {table.lines[np.argmin(finite)]}: is not a finite position")
    _check_units(path, table, tuple(frame.metres_per_unit["xyz".index(name[-1])] for name in columns), frame)
    return table.values


def _check_units(path: str | Path, table: Table, metres_per_unit: tuple[float, ...], frame: Frame) -> None:
    """Refuses a header that gives a column another unit than the cloud's."""
    scales = [(stated or own) / own for stated, own in zip(table.units_m, metres_per_unit, strict=True)]
    names_degrees = any(re.search(r"^lat|lat(itude)?$", name) for name in table.names)
    # "ft" is also written for US survey feet.
    if not np.allclose(scales, 1.0, rtol=1e-5) or (names_degrees and not frame.in_degrees):
        raise InputError(
            f"{path}: its header's units are not the cloud's ({frame.describe()}); give positions in those"
        )
    for unit in sorted(table.title_units) if not any(table.units_m) else []:
        if not np.isclose(UNITS_M[unit], frame.metres_per_unit, rtol=1e-5).any():
            raise InputError(f"{path}: its title speaks of {unit}, and positions must be in {frame.describe()}")
