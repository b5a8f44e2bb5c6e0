"""Checks on a cloud file's size, and on what its header claims."""

from pathlib import Path
from typing import BinaryIO

from uav_seg.errors import InputError

MAX_POINTS = 500_000_000
MAX_FILE_BYTES = 20 * 10**9  # of text and NumPy files; about as many points
MAX_COORDINATE = 1e12  # beyond it, float64 cannot hold a millimetre
MAX_HEADER_BYTES = 1_000_000


def check_point_count(points: int) -> None:
    if not 0 <= points <= MAX_POINTS:
        raise InputError(f"claims {points:,} points, and the limit is {MAX_POINTS:,}; if true, cut it into tiles")


def check_file_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is {size / 1e9:,.1f} GB, and the limit is {MAX_FILE_BYTES / 1e9:g}; save it as LAZ")


def check_points_held(promised: int, held: int) -> None:
    if held != promised:
        state = "is cut off" if held < promised else "is damaged"
        raise InputError(f"{state}: its header promises {promised:,} points and it holds {max(held, 0):,}")


def check_nothing_follows(file: BinaryIO, promised: int) -> None:
    """A writer that was stopped leaves too low a count, and the points past it would be obstacles that nobody sees.

    PCL pads its files with zeros, and text may end in blank lines."""
    if file.read(MAX_HEADER_BYTES).strip(b"\0\x1a \t\r\n"):
        raise InputError(f"is damaged: it holds more than the {promised:,} points that its header promises")


def header_lines(file: BinaryIO, last: str) -> list[str]:
    """The lines up to and including the one that starts with `last`. The file is left at its data."""
    lines = []
    while file.tell() < MAX_HEADER_BYTES and (line := file.readline(MAX_HEADER_BYTES)):
        lines.append(line.decode("utf-8-sig", "replace").strip())
        if lines[-1].startswith(last):
            return lines
    raise InputError(f"is cut off, or not the format that its suffix says: its header has no {last} line")
