"""Text files."""

from pathlib import Path

from uav_seg.errors import InputError
from uav_seg.io.formats.limits import check_file_size


def read_text(path: str | Path, errors: str = "surrogateescape") -> str:
    """The file's text. Bytes that are not UTF-8 can only be in names and comments, so they are carried along."""
    try:
        check_file_size(Path(path))
        text = Path(path).read_text(encoding="utf-8-sig", errors=errors)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    if "\0" in text:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8, or give it the suffix of its real format")
    return text
