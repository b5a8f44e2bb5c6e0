"""A user names a folder, and we name the files in it. So one that is there goes only if its content shows it ours."""

import json
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from uav_seg.errors import InputError

HEAD_BYTES = 4096
DPI = 110  # of our pictures

IsOwn = Callable[[Path], bool]


def check_own(path: Path, is_own: IsOwn) -> None:
    if os.path.lexists(path) and not is_own(path):
        raise InputError(f"{path}: was not written by uav-seg, and would be replaced; move it, or write elsewhere")


def starts_as(path: Path, pattern: str) -> bool:
    """Whether it is a file whose first bytes match a regular expression."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return re.match(pattern.encode(), file.read(HEAD_BYTES), re.DOTALL) is not None


def summary_in(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """The JSON object in the file, if it has all of `keys`; otherwise an empty one."""
    try:
        summary = json.loads(path.read_bytes()) if starts_as(path, r"\{") else {}
    except (ValueError, RecursionError):
        return {}
    return summary if all(key in summary for key in keys) else {}


def is_own_picture(path: Path) -> bool:
    """A PNG from Matplotlib at our resolution, which is none of its usual ones."""
    from PIL import Image

    if not starts_as(path, r"\x89PNG.*Software\0Matplotlib"):
        return False
    try:
        with Image.open(path) as image:
            return round(image.info.get("dpi", (0,))[0]) == DPI
    except OSError:
        return False
