"""A survey's working copy on disk, which bounds the memory and lets a stopped job go on.

Each part of each file has arrays of its own: its `records`, its voxels sorted by square, and their `results`.
"""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.io.outputs.claims import BusyError, claim, is_job_file, temporary_in

FORMAT_VERSION = 2  # version 1 did not set noise aside, and has no `codes` or `withheld` beside its voxels
STAMP = "uav-seg-scratch.json"
OWN_FILE = re.compile(r"\d+\.json|\d+-\d+-[a-z_]+\.npy")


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
    job: Mapping[str, Any]  # what decides its contents
    worth_keeping: bool = False  # if the job is stopped

    def stamped_version(self) -> int | None:
        """The format of what the folder holds, if this same job left it."""
        stamp = read_stamp(self.folder)
        version = stamp.pop("version", None)
        return version if stamp == json.loads(json.dumps(self.job)) and version in (1, FORMAT_VERSION) else None

    def stamp(self) -> None:
        with _writing(self.folder):
            (self.folder / STAMP).write_text(json.dumps({"version": FORMAT_VERSION, **self.job}))

    def clear(self) -> None:
        """The stamp is voided first and stays, so that a half-removed copy is known as ours and never resumed."""
        self.worth_keeping = False
        with _writing(self.folder):
            (self.folder / STAMP).write_bytes(b"")
            for path in self.folder.iterdir():
                if OWN_FILE.fullmatch(path.name):
                    path.unlink()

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
        with ExitStack() as stack:
            with _writing(parent := Path(tempfile.gettempdir())):
                (folder := stack.enter_context(temporary_in(parent))).mkdir(mode=0o700)
            yield Scratch(folder, job)
        return
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is in the way of the working copy; move it")
    was_left = (folder / STAMP).exists()
    try:
        with _alone_in(folder):
            yield from _resumed_or_new(Scratch(folder, job))
    finally:
        if was_left:
            with suppress(OSError):
                folder.rmdir()


def read_stamp(folder: Path) -> dict[str, Any]:
    """The job whose working copy is in `folder`; empty if there is none."""
    try:
        return dict(json.loads((folder / STAMP).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(claim(folder / STAMP))
        except BusyError:
            raise BusyError(f"{folder}: another job is working there; wait, or write elsewhere") from None
        yield


def _resumed_or_new(scratch: Scratch) -> Iterator[Scratch]:
    folder = scratch.folder
    if not (folder / STAMP).exists() and not all(map(is_job_file, folder.iterdir())):
        raise InputError(f"{folder}: is in the way of the working copy; move it")
    scratch.worth_keeping = scratch.stamped_version() is not None
    try:
        if not scratch.worth_keeping:
            scratch.clear()
            scratch.stamp()
        yield scratch
        scratch.worth_keeping = False
    except InputError:
        scratch.worth_keeping = False
        raise
    finally:
        if not scratch.worth_keeping:
            with suppress(InputError, OSError):
                scratch.clear()
                if all(path.name == STAMP or is_job_file(path) for path in folder.iterdir()):
                    (folder / STAMP).unlink()


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # NumPy's has no cause
        raise InputError(f"{folder}: cannot hold the working copy: {error.strerror or 'is the disk full?'}") from error
