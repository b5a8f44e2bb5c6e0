"""How a text table is laid out: its separator, its header, where its rows start and which columns are wanted."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from uav_seg.errors import InputError
from uav_seg.io.text.column_names import (
    Wanted,
    columns_by_name,
    columns_mentioned,
    names_a_unit,
    unit_of,
    units_mentioned,
)
from uav_seg.io.text.numbers import NUMBER

SEPARATORS = ("\t", ";", "|", ",", " ")
COMMENT = re.compile(r"\s*(?://|```|#(?!N/A|[A-Z/0]+[!?]|#+[,;\t]))")  # but #N/A, #REF! and ### are spoilt cells
NUMBERED = re.compile(r"\s*#\d")  # as names such as "#12 tower" are
SAMPLE_LINES = 200
MAX_COLUMNS = 2_000


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]  # empty if there is none
    first: int  # the index of the first line of data
    example: list[str]  # the cells of a usual row
    chosen: list[int]  # where each wanted column is
    units_m: tuple[float | None, ...]  # the unit that the header gives each wanted column
    title_units: set[str]  # those that the lines above the table speak of

    @property
    def has_spare_numbers(self) -> bool:
        return len(_shape(self.example)) > len(self.chosen)

    def skips(self, line: str, index: int) -> bool:
        """Whether a line is a comment. Where rows start with a name, a # may be part of that."""
        if not is_comment(line):
            return False
        if 0 in self.chosen or not re.match(r"\s*#(\s*\d|\S)", line):
            return True
        cells = _split(line, self.separator)
        if cells[0] == "#" or 2 * sum(_numbers_at(cells, self.chosen)) < len(self.chosen):
            return True
        if NUMBERED.match(line) and not (is_number(cells[0].strip()[1:]) and is_number(self.example[0])):
            return False
        raise InputError(f"line {index + 1}: may be a row or a comment; delete it, or put its first cell in quotes")


def find_layout(lines: list[str], wanted: Wanted) -> Layout:
    """Finds the wanted columns by name or, with no header, takes the first that hold numbers."""
    separator, first, example = _find_data(lines, wanted)
    above = [index for index in range(first - 1, -1, -1) if lines[index].strip(" \t,;|")][:SAMPLE_LINES]
    headers = ((index, _as_header(lines[index], separator, example, wanted)) for index in above)
    index, header = next((each for each in headers if each[1]), (first, []))
    titles = {unit for title in above if title < index for unit in units_mentioned(lines[title][:1000])}
    if not header:
        _check_no_header(lines, above, separator, example, wanted)
        chosen = list(_shape(example))[: len(wanted)]
        # A row that seems to be a comment is judged with the other rows, wherever it is.
        first = min([first, *(row for row in above if all(_numbers_at(_split(lines[row], separator), chosen)))])
        return Layout(separator, [], first, example, chosen, (None,) * len(wanted), titles)
    first, units, chosen = index + 1, [], columns_by_name(header, wanted) or []
    if _is_row_of_units(below := _split(lines[first], separator)):
        first, units = first + 1, below
    elif lines[first].strip().isdigit() and lines[first].strip() == str(_count_filled(lines[first + 1 :])):
        first += 1  # CloudCompare puts the number of points below the header
    units_m = tuple(unit_of(header[column], *units[column : column + 1]) for column in chosen)
    return Layout(separator, header, first, example, chosen, units_m, titles)


def _is_row_of_units(cells: list[str]) -> bool:
    return not any(map(is_number, cells)) and (any(map(names_a_unit, cells)) or set(cells) - {""} == {"-"})


def _count_filled(lines: list[str]) -> int:
    return sum(1 for line in lines if line.strip())


def _find_data(lines: list[str], wanted: Wanted) -> tuple[str, int, list[str]]:
    """The separator that gives most rows of numbers, and the first such row of the usual width, with its cells."""
    filled = ((index, line) for index, line in enumerate(lines) if line.strip(" \t,;|"))
    sample = list(islice((each for each in filled if not is_comment(each[1]) or NUMBERED.match(each[1])), SAMPLE_LINES))
    rows = {separator: [(index, _split(line, separator)) for index, line in sample] for separator in SEPARATORS}
    found = {key: [row for row in rows[key] if len(_shape(row[1])) >= len(wanted)] for key in SEPARATORS}
    separator = max(SEPARATORS, key=lambda separator: len(found[separator]))
    if not found[separator]:
        counts = [(len(_shape(cells)), -index) for each in rows.values() for index, cells in each]
        most, index = max(counts, default=(0, 0))
        nearest = f"; line {1 - index} has {most}: '{lines[-index].strip()[:80]}'" if most else ""
        raise InputError(f"has no rows of {len(wanted)} numbers ({', '.join(wanted)}){nearest}")
    plain = [row for row in found[separator] if not is_comment(lines[row[0]])] or found[separator]
    usual = Counter(_shape(cells) for _, cells in reversed(plain)).most_common(1)[0][0]
    example = next(cells for _, cells in plain if _shape(cells) == usual)
    if len(example) > MAX_COLUMNS:
        raise InputError(f"has {len(example):,} columns, and the limit is {MAX_COLUMNS:,}; is there one row a line?")
    # A broken first row must be reported, not skipped as a title.
    first = next(index for index, cells in rows[separator] if _resembles(cells, example, len(wanted)))
    return separator, first, example


def _shape(cells: list[str]) -> tuple[int, ...]:
    return tuple(index for index, cell in enumerate(cells) if is_number(cell))


def _numbers_at(cells: list[str], places: Sequence[int]) -> list[bool]:
    return [index < len(cells) and is_number(cells[index]) for index in places]


def _resembles(cells: list[str], example: list[str], wanted: int) -> bool:
    matches = _numbers_at(cells, _shape(example)[:wanted])
    return 2 * sum(matches) >= wanted if len(cells) == len(example) else 2 * sum(matches) > wanted and matches[0]


def _as_header(line: str, separator: str, example: list[str], wanted: Wanted) -> list[str]:
    """The line's cells, if they name the wanted columns and can be matched to a row's."""
    for own in (separator, ",", " "):
        cells = _split(line.lstrip("#/% "), own)
        # Rows may lack their last cells. But between spaces, a name of two words would shift those after it.
        laid_out = len(cells) == len(example) or (own == separator != " " and not is_comment(line))
        if laid_out and columns_by_name(cells, wanted):
            return cells
    return []


def _check_no_header(lines: list[str], above: list[int], separator: str, example: list[str], wanted: Wanted) -> None:
    """Columns are taken by their place only if nothing above the rows could say that they are others."""
    for index in above:
        line = lines[index][:1000]
        cells, mentioned = _split(line, separator), columns_mentioned(line, wanted)
        laid_out = len(cells) == len(example) if separator == " " else sum(map(bool, cells)) >= len(wanted)
        is_header = index == above[0] and laid_out and not is_comment(line)
        if is_header or (len(mentioned) > 1 and mentioned != list(wanted)):
            header = f"line {index + 1}: its header ({line.strip()[:80]})"
            raise InputError(f"{header} must name the columns {', '.join(wanted)}, with one cell for each column")


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=strict)


def _split(line: str, separator: str) -> list[str]:
    line = line[:100_000]
    if separator == " ":  # "z (ft NAVD88)" is one name
        line = re.sub(r"(?<=[A-Za-z]) ?([(\[][^()\[\]]*)", lambda match: match[1].replace(" ", "_"), line)
    return next(split_rows([line], separator), [])


def is_comment(line: str) -> bool:
    return COMMENT.match(line) is not None


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(re.sub(r"^([-+]?\d{1,3})(?: \d{3})+(?=[.,]|$)", r"\1", cell.strip())) is not None
