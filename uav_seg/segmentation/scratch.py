"""A survey's working copy on disk, which bounds the memory and lets a stopped job go on.

Each part of each file has arrays of its own: its `records`, its voxels sorted by square, and their `results`.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from uav_seg.errors import InputError
from uav_seg.io.atomic import atomic_path

FORMAT_VERSION = 1
STAMP = "uav-seg-scratch.json"


@dataclass(frozen=True)
class Stored:
    """A part that is on disk."""

    file: int
    number: int
    points: int
    scales: Sequence[float]
    offsets: Sequence[float]


@dataclass
class Scratch:
    folder: Path
    worth_keeping: bool = False  # if the job is stopped

    def save(self, part: Stored, **arrays: np.ndarray) -> None:
        with _writing(self.folder):
            for name, array in arrays.items():
                np.save(self._path(part, name), array)

    def load(self, part: Stored, name: str, mode: Literal["r", "r+"] = "r") -> np.ndarray:
        """Mapped, so only the rows that are used are read. With "r+", changes go to the disk."""
        try:
            return np.asarray(np.load(self._path(part, name), mode))
        except (FileNotFoundError, ValueError, EOFError) as error:
            raise InputError(f"{self.folder}: the working copy was damaged; run again to start afresh") from error

    def finish_file(self, parts: Sequence[Stored]) -> None:
        with atomic_path(self.folder / f"{parts[0].file}.json") as path:
            path.write_text(json.dumps([asdict(part) for part in parts]))

    def parts_of(self, file: int) -> list[Stored]:
        """Empty until the whole file has been read."""
        path = self.folder / f"{file}.json"
        return [Stored(**part) for part in json.loads(path.read_text())] if path.exists() else []

    def _path(self, part: Stored, name: str) -> Path:
        return self.folder / f"{part.file}-{part.number}-{name}.npy"


@contextmanager
def open_scratch(folder: Path | None, job: Mapping[str, Any]) -> Iterator[Scratch]:
    """What the same job left in `folder` is kept. At the end it is removed, unless the job was stopped midway."""
    if folder is None:
        with tempfile.TemporaryDirectory(prefix="uav-seg-") as temporary:
            yield Scratch(Path(temporary))
        return
    stamp, text = folder / STAMP, json.dumps({"version": FORMAT_VERSION, **job}).encode()
    if folder.exists() and not stamp.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: is in the way of the working copy; move it")
    made = [each for each in (folder, *folder.absolute().parents) if not each.exists()]
    scratch = Scratch(folder, stamp.exists() and stamp.read_bytes() == text)
    try:
        if not scratch.worth_keeping:
            _remove(folder)
            with _writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
                stamp.write_bytes(text)
        yield scratch
        scratch.worth_keeping = False
    except InputError:
        scratch.worth_keeping = False
        raise
    finally:
        if not scratch.worth_keeping:
            _remove(folder)
            for each in made:
                with suppress(OSError):
                    each.rmdir()


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # NumPy's has no cause
        raise InputError(f"{folder}: cannot hold the working copy: {error.strerror or 'is the disk full?'}") from error


def _remove(folder: Path) -> None:
    """The stamp is voided first and goes last, so that a half-removed copy is known as ours and never resumed."""
    if (folder / STAMP).exists():
        (folder / STAMP).write_bytes(b"")
        for path in [*folder.glob("*-*-*.npy"), *folder.glob("[0-9]*.json")]:
            path.unlink()
        shutil.rmtree(folder, ignore_errors=True)
