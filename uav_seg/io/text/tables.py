"""Tables of numbers as people save them: any separator, with or without a header, titles, comments and blank rows."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice, zip_longest
from pathlib import Path

import numpy as np

from uav_seg.errors import InputError
from uav_seg.io.text.column_names import Wanted, name_of
from uav_seg.io.text.files import read_text
from uav_seg.io.text.numbers import (
    CELL,
    NumberError,
    check_points_are_decimal,
    decimal_mark,
    parse_column,
    shows_decimal_point,
)
from uav_seg.io.text.table_layout import MAX_COLUMNS, SAMPLE_LINES, Layout, find_layout, is_number, split_rows

CHUNK_LINES = 500  # rows held as lists; more would keep the garbage collector busy
EXACT_INTEGERS = 2**53  # in a float64
SUMMARY = re.compile(r"\0 *(((grand|sub)[ -]?)?totals?|sum|average|mean) *:? *(?=\0)", re.IGNORECASE)

Columns = tuple[dict[int, np.ndarray], np.ndarray]  # the values of each column by its place, and each row's line


@dataclass(frozen=True)
class Table:
    values: np.ndarray  # (N, wanted) float64
    lines: np.ndarray  # (N,) where each row is in the file, from 1
    names: tuple[str, ...]  # what the header calls each wanted column, simplified as in Wanted
    units_m: tuple[float | None, ...]  # the unit that the header gives each wanted column
    title_units: set[str]  # those that the lines above the table speak of
    others: dict[str, np.ndarray]  # the remaining columns: int64, float64 or text


def read_table(path: str | Path, wanted: Wanted, may_be_numbered: bool = True) -> Table:
    """Finds the wanted columns by name or, with no header, takes the first that hold numbers."""
    lines = read_text(path).rstrip().split("\n")
    try:
        return _parse(lines, wanted, may_be_numbered)
    except csv.Error as error:
        raise InputError(f"{path}: has a quote that is not closed, or an overlong cell ({error})") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse(lines: list[str], wanted: Wanted, may_be_numbered: bool) -> Table:
    layout = find_layout(lines, wanted)
    columns, numbers = _plain_columns(lines, layout) or _any_columns(lines, layout, list(wanted))
    values = np.column_stack([columns.pop(index) for index in layout.chosen])
    if may_be_numbered and not layout.header and layout.has_spare_numbers and _may_number_rows(values):
        raise InputError(f"its first column may be a row number or {next(iter(wanted))}; add a header line")
    if _ends_in_sums(values, labelled=any(column.dtype == object for column in columns.values())):
        raise InputError(f"line {numbers[-1]}: is the total of the rows above it, not a position; delete it")
    others: dict[str, np.ndarray] = {}
    for index, column in columns.items():
        label = _label(layout, index)
        others[label if label and label not in others else f"{label or 'column'}_{index + 1}"] = column
    names = tuple(name_of(_label(layout, index)) for index in layout.chosen)
    return Table(values, numbers, names, layout.units_m, layout.title_units, others)


def _label(layout: Layout, index: int) -> str:
    return layout.header[index].strip() if index < len(layout.header) else ""


def _may_number_rows(values: np.ndarray) -> bool:
    """Whole numbers are an x only on a grid: where they repeat, and the next column is whole too."""
    first, second = (column[np.isfinite(column)] for column in values.T[:2])
    return not (first % 1).any() and bool((second % 1).any() or len(np.unique(first)) == len(first))


def _ends_in_sums(values: np.ndarray, labelled: bool) -> bool:
    """In any language. Of three bare rows, the last may well be the sum of the others by chance."""
    if len(values) < (3 if labelled else 4) or not (np.isfinite(values[-1]).all() and values[-1].any()):
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        return all(np.isclose(column[:-1].sum(), column[-1], rtol=1e-3) for column in values.T)


def _plain_columns(lines: list[str], layout: Layout) -> Columns | None:
    """Most large files hold only rows of plain numbers, which NumPy reads several times as fast. None for others."""
    rows, width = lines[layout.first :], len(layout.example)
    sample = "\n".join(rows[:SAMPLE_LINES]) + "\n"
    if len(layout.header) not in (0, width) or re.search(r"(?<![\w.+-])0\d", sample):
        return None
    if layout.separator == ";" and "." in sample and not shows_decimal_point(re.sub("[;\n]", CELL, sample)):
        return None
    try:
        values = np.loadtxt(
            rows, comments=None, delimiter=None if layout.separator == " " else layout.separator, ndmin=2
        )
    except ValueError:
        return None
    if values.shape != (len(rows), width):
        return None
    columns = dict(enumerate(values.T))
    for index, column in columns.items():
        if index not in layout.chosen and re.fullmatch(r"[-+]?\d+", layout.example[index].strip()):
            if np.abs(column).max() >= EXACT_INTEGERS:
                return None
            columns[index] = column.astype(np.int64) if (column == np.round(column)).all() else column
    return columns, np.arange(len(rows)) + layout.first + 1


def _any_columns(lines: list[str], layout: Layout, names: list[str]) -> Columns:
    texts, numbers = _column_texts(lines, layout)
    for text in texts:
        if match := SUMMARY.search(CELL + text):
            line = numbers[text.count(CELL, 0, match.start())]
            raise InputError(f"line {line}: is a row of '{match[1]}', not a position; delete it, or rename it")
    columns, name = {}, ""
    try:
        mark = decimal_mark([texts[index] for index in layout.chosen])
        if mark == "." and layout.separator == ";":  # as spreadsheets save where the decimal mark is a comma
            check_points_are_decimal([texts[index] for index in layout.chosen])
        for name, index in zip(names, layout.chosen, strict=True):  # noqa: B007 (the handler names the column)
            columns[index] = parse_column(texts[index], mark)
    except NumberError as error:
        raise InputError(f"line {numbers[error.row]}: {f'{name} {error}'.strip()}") from error
    for index, text in enumerate(texts):
        if index not in columns and (_label(layout, index) or text.strip(CELL + " ")):
            columns[index] = _numbers_or_text(text, mark)
    return columns, numbers


def _numbers_or_text(column: str, mark: str) -> np.ndarray:
    """Whole numbers, or numbers with NaN for an empty cell, or else text. Identifiers such as 007 stay text."""
    if not re.search(r"\x000\d", CELL + column):
        with suppress(NumberError):
            return parse_column(column, mark, np.int64)
        with suppress(NumberError):
            return parse_column(re.sub(r"(?<![^\0])(?=\0)", "nan", column), mark)
    return np.array(column.split(CELL)[:-1], object)


def _column_texts(lines: list[str], layout: Layout) -> tuple[list[str], np.ndarray]:
    """Each column as one string, which takes a byte a character, and each row's line number."""
    first, separator, header, needed = layout.first, layout.separator, layout.header, max(layout.chosen) + 1
    repeated = lines[first - 1] if header else None  # as in files that were joined
    filled = [
        line.strip(' \t,;|"\u00a0\x1a') != "" and line != repeated and not layout.skips(line, index)
        for index, line in enumerate(lines[first:], first)
    ]
    if not any(filled):
        raise InputError("has no rows but comments")
    numbers = np.flatnonzero(filled) + first + 1
    rows = split_rows(compress(lines[first:], filled), separator)
    chunks, widths = [], []
    while chunk := list(islice(rows, CHUNK_LINES)):
        widths.append(np.fromiter(map(len, chunk), int))
        if widths[-1].max() > MAX_COLUMNS:
            raise InputError(f"has a row of more than {MAX_COLUMNS:,} cells")
        chunks.append([CELL.join(column) + CELL for column in zip_longest(*chunk, fillvalue="")])
    width = np.concatenate(widths)
    if len(width) != len(numbers):  # some cells hold line breaks; only a strict reader sees a quote that never closes
        rows = split_rows(compress(lines[first:], filled), separator, strict=True)
        numbers = numbers[[0, *(rows.line_num for _ in rows)][:-1]]
    columns = [
        "".join(
            chunk[index] if index < len(chunk) else CELL * len(size) for chunk, size in zip(chunks, widths, strict=True)
        )
        for index in range(max(width.max(), needed))
    ]
    # A decimal comma among commas, or a space in a name among spaces, shifts the columns after it.
    usual = len(header) or int(np.median(width))
    for column in columns[usual:] if header or separator == "," else []:
        if match := re.search(r"[^\0 ]", column):
            row = column.count(CELL, 0, match.start())
            if header or is_number(column.split(CELL)[row]):
                raise InputError(f"line {numbers[row]}: has {width[row]} cells where {usual} are expected")
    return columns, numbers
