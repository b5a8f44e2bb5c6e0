"""How a text table is laid out: its separator, its header, where its rows start and which columns are wanted."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from uav_seg.errors import InputError
from uav_seg.io.numbers import NUMBER

SEPARATORS = ("\t", ";", "|", ",", " ")
COMMENT = re.compile(r"\s*(?://|```|#(?!N/A|[A-Z/0]+[!?]|#+[,;\t]))")  # but #N/A, #REF! and ### are spoilt cells
SAMPLE_LINES = 200
MAX_COLUMNS = 2_000
UNITS_M = {"m": 1.0, "metres": 1.0, "meters": 1.0, "km": 1000.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048,
           "usft": 1200 / 3937, "ftus": 1200 / 3937}  # fmt: skip

Wanted = Mapping[str, Sequence[str]]  # each column, and what else a header may call it: lower case, letters and digits


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]  # empty if there is none
    first: int  # the index of the first line of data
    example: list[str]  # the cells of a usual row
    chosen: list[int]  # where each wanted column is
    names: tuple[str, ...]  # what the header calls each wanted column, simplified as in Wanted
    units_m: tuple[float | None, ...]  # the unit that the header gives each wanted column

    @property
    def has_spare_numbers(self) -> bool:
        return len(_shape(self.example)) > len(self.chosen)


def find_layout(lines: list[str], wanted: Wanted) -> Layout:
    """Finds the wanted columns by name or, with no header, takes the first that hold numbers."""
    separator, first, example = _find_data(lines, wanted)
    header, first = _find_header(lines, separator, first, example, wanted)
    units = header
    if header and _is_row_of_units(below := _split(lines[first], separator)):
        units, first = [f"x {cell}" for cell in below] + header[len(below) :], first + 1
    elif header and lines[first].strip().isdigit() and lines[first].strip() == str(_count_filled(lines[first + 1 :])):
        first += 1  # CloudCompare puts the number of points below the header
    chosen = _columns_by_name(header, wanted) or _columns_by_place(header, example, wanted)
    names = tuple(_name_and_unit(header[index])[0] if header else "" for index in chosen)
    units_m = tuple(_name_and_unit(units[index])[1] if header else None for index in chosen)
    return Layout(separator, header, first, example, chosen, names, units_m)


def _is_row_of_units(cells: list[str]) -> bool:
    if any(re.search(r"\d", cell) for cell in cells):
        return False
    return any(_name_and_unit(cell)[0] in (*UNITS_M, "deg") for cell in cells) or set(cells) - {""} == {"-"}


def _count_filled(lines: list[str]) -> int:
    return sum(1 for line in lines if line.strip())


def _find_data(lines: list[str], wanted: Wanted) -> tuple[str, int, list[str]]:
    """The separator that gives most rows of numbers, and the first such row of the usual width, with its cells."""
    filled = ((index, line) for index, line in enumerate(lines) if line.strip(" \t,;|") and not is_comment(line))
    sample = list(islice(filled, SAMPLE_LINES))
    found: dict[str, list[tuple[int, list[str]]]] = {}
    for separator in SEPARATORS:
        rows = [(index, _split(line, separator)) for index, line in sample]
        found[separator] = [row for row in rows if sum(map(is_number, row[1])) >= len(wanted)]
    separator = max(SEPARATORS, key=lambda separator: len(found[separator]))
    if not found[separator]:
        raise InputError(f"has no rows of {len(wanted)} numbers ({', '.join(wanted)})")
    usual = Counter(_shape(cells) for _, cells in reversed(found[separator])).most_common(1)[0][0]
    example = next(cells for _, cells in found[separator] if _shape(cells) == usual)
    if len(example) > MAX_COLUMNS:
        raise InputError(f"has {len(example):,} columns, and the limit is {MAX_COLUMNS:,}; is there one row a line?")
    # A broken first row must be reported, not skipped as a title.
    first = next(index for index, line in sample if _resembles(_split(line, separator), example, len(wanted)))
    return separator, first, example


def _shape(cells: list[str]) -> tuple[int, ...]:
    return tuple(index for index, cell in enumerate(cells) if is_number(cell))


def _resembles(cells: list[str], example: list[str], wanted: int) -> bool:
    places = _shape(example)[:wanted]
    matches = [index < len(cells) and is_number(cells[index]) for index in places]
    return 2 * sum(matches) > wanted and (matches[0] or len(cells) == len(example))


def _find_header(
    lines: list[str], separator: str, first: int, example: list[str], wanted: Wanted
) -> tuple[list[str], int]:
    """The header's cells, if there is one, and the line at which the data starts."""
    above = [index for index in range(first - 1, -1, -1) if lines[index].strip(" \t,;|")][:SAMPLE_LINES]
    for index in above:
        line = lines[index].lstrip("#/% ")
        for cells in (_split(line, separator), _split(line, ","), _split(line, " ")):
            # A comment or a title may mention the columns without being laid out like them.
            laid_out = len(cells) == len(example) or (cells == _split(line, separator) and not is_comment(lines[index]))
            if laid_out and _columns_by_name(cells, wanted):
                return cells, index + 1
    cells = _split(lines[above[0]], separator) if above and not is_comment(lines[above[0]]) else []
    is_header = len(cells) == len(example) and sum(bool(cell.strip()) for cell in cells) >= len(wanted)
    return (cells if is_header else []), first


def _columns_by_name(header: list[str], wanted: Wanted) -> list[int] | None:
    names = [_name_and_unit(cell)[0] for cell in header]
    chosen = []
    for key, aliases in wanted.items():
        name = next((name for name in (key, *aliases) if name in names), None)
        if name is None:
            return None
        chosen.append(names.index(name))
    for index in chosen:
        if names.count(names[index]) > 1:
            raise InputError(f"has more than one column called {names[index]}")
    return chosen


def _columns_by_place(header: list[str], example: list[str], wanted: Wanted) -> list[int]:
    numeric = list(_shape(example))
    names = [_name_and_unit(cell)[0] for cell in header]
    misplaced = any(
        name in (key, *aliases) and index != place
        for place, (key, aliases) in zip(numeric, wanted.items(), strict=False)
        for index, name in enumerate(names)
    )
    if header and (misplaced or len(numeric) > len(wanted)):
        raise InputError(f"its header ({', '.join(header)[:80]}) must name the columns {', '.join(wanted)}")
    return numeric[: len(wanted)]


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=strict)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = re.sub(r"(?<=[A-Za-z]) (?=[(\[])", "", line)  # "x (m)" is one name
    return next(split_rows([line[:100_000]], separator), [])


def is_comment(line: str) -> bool:
    return COMMENT.match(line) is not None


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(re.sub(r"^([-+]?\d{1,3})(?: \d{3})+(?=[.,]|$)", r"\1", cell.strip())) is not None


def _name_and_unit(cell: str) -> tuple[str, float | None]:
    """For example, "Start X (ft)" gives "startx" and 0.3048."""
    words = re.findall(r"[^\W_]+", re.sub(r"us[ _-]*(survey)?[ _-]*(ft|feet|foot)", "usft", cell.lower()))
    unit = UNITS_M.get(words[-1]) if len(words) > 1 else None
    name = re.findall(r"[^\W_]+", re.split(r"(?<=.)[(\[]", cell.lower())[0])
    return "".join(words[:-1] if unit and len(name) >= len(words) else name), unit
