"""Numbers in text, with a decimal point or a decimal comma. Whole columns are handled as one string, for speed."""

import re

import numpy as np

CELL = "\0"  # ends each cell of a column; text files never hold it
NUMBER = re.compile(r"[-+−]?(?:(?:\d[\d.,'’\u00a0\u202f]*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)

_SPACES = " '’\u00a0\u202f"
# With each mark, what only a decimal can look like: thousands come in threes, after one to three digits.
_DECIMAL = r"{0}(?:\d{{0,2}}|\d{{4,}}|\d+[eE][-+]?\d+) *\0|\d{{4}}{0}|(?<![\d.,])0?{0}|[{1}'’\u00a0\u202f]\d{{3}}{0}"
_DECIMAL_COMMA = re.compile(_DECIMAL.format(",", "."))
_DECIMAL_POINT = re.compile(_DECIMAL.format(r"\.", ","))


class NumberError(ValueError):
    def __init__(self, row: int, cell: str, problem: str) -> None:
        super().__init__(f"'{cell[:40]}' {problem}" if cell.strip() else "is empty")
        self.row = row


def decimal_mark(columns: list[str]) -> str:
    """The mark that these columns use. Raises a NumberError if each comma could as well group thousands."""
    text = "".join(columns)
    if "," not in text:
        return "."
    if _DECIMAL_COMMA.search(text):
        return ","
    if shows_decimal_point(text) or re.search(r",\d{3},", text):
        return "."
    raise _doubt(columns, ",", "save it with decimal points")


def shows_decimal_point(text: str) -> bool:
    return _DECIMAL_POINT.search(text) is not None


def check_points_are_decimal(columns: list[str]) -> None:
    """Raises a NumberError if each point could as well group thousands. One in every x, y and z does not."""
    text = "".join(columns)
    fixed = len(columns) > 2 and text.count(".") == text.count(CELL)
    if "." in text and not fixed and not shows_decimal_point(text):
        raise _doubt(columns, ".", "save it with commas between the cells, and no marks for thousands")


def _doubt(columns: list[str], mark: str, fix: str) -> NumberError:
    column = next(column for column in columns if mark in column)
    row = column.count(CELL, 0, column.index(mark))
    return NumberError(row, column.split(CELL)[row], f"could be a decimal or thousands; {fix}")


def parse_column(column: str, mark: str, number: type = np.float64) -> np.ndarray:
    """Raises a NumberError for the first cell that is not a number."""
    groups = re.escape(_SPACES + ("." if mark == "," else ","))
    plain = column.replace("−", "-")
    if re.search(f"[{groups}]\\d", plain):
        plain = re.sub(f"(?<![\\d.,])[1-9]\\d{{0,2}}(?:[{groups}]\\d{{3}})+(?!\\d)", _digits, plain)
    if mark == ",":
        plain = plain.replace(".", "?").replace(",", ".")  # a point that groups nothing does not belong here
    cells = plain.replace("_", "?").split(CELL)[:-1]  # Python would read 1_000
    try:
        return np.array(cells, object).astype(number)
    except (ValueError, OverflowError):
        row = next(row for row, cell in enumerate(cells) if not _converts(cell, number))
        problem = "is not a number" + (" with a decimal comma, like the others" if mark == "," else "")
        raise NumberError(row, column.split(CELL)[row], problem) from None


def _digits(match: re.Match) -> str:
    return re.sub(r"\D", "", match[0])


def _converts(cell: str, number: type) -> bool:
    try:
        np.array([cell], object).astype(number)
    except (ValueError, OverflowError):
        return False
    return True
