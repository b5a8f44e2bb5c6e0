"""Lets jobs share a folder: each says which files it will write, and clears away what a killed one left.

A job holds a lock on a hidden file in the folder, which lists its outputs. The system frees the lock however the job
ends, so a file that can be locked is a dead job's. The job's temporary files have that file's name before their own.
"""

import fcntl
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from uuid import uuid4

from uav_seg.errors import InputError

TURN = ".uav-seg-turn.lock"  # held while a job compares its outputs with those of the others
JOB_FILE = re.compile(r"(\.uav-seg-[0-9a-f]{16})(\.lock|-[0-9a-f]{12}\.partial.*)")
TRIES = 20

_held: ContextVar[tuple[Path, ...]] = ContextVar("held", default=())  # the locks of this thread's job


class BusyError(InputError):
    """Another job is writing the same output."""


@contextmanager
def claim(*paths: str | Path | None) -> Iterator[None]:
    """Refuses if another job has claimed one of these files, and refuses others until the block ends."""
    by_folder: dict[Path, dict[str, str | Path]] = defaultdict(dict)
    for path in filter(None, paths):
        target = Path(os.path.realpath(path))
        by_folder[target.parent][target.name] = path
    with ExitStack() as stack:
        for folder, outputs in sorted(by_folder.items()):
            try:
                lock = stack.enter_context(_job_in(folder))
                with _locked(folder / TURN):
                    if taken := outputs.keys() & _claimed_beside(lock):
                        raise BusyError(f"{outputs[min(taken)]}: another job is writing it; wait, or write elsewhere")
                    lock.write_bytes(b"\0".join(map(os.fsencode, outputs)))
            except OSError as error:
                raise InputError(f"{min(map(str, outputs.values()))}: cannot be written: {error.strerror}") from error
        yield


@contextmanager
def temporary_in(folder: Path, suffix: str = "") -> Iterator[Path]:
    """A name for a file or a folder, which is removed at the end of the block or, after a kill, by the next job."""
    with ExitStack() as stack:
        lock = next((lock for lock in _held.get() if lock.parent == folder), None)
        lock = lock or stack.enter_context(_job_in(folder))
        path = lock.with_name(f"{lock.stem}-{uuid4().hex[:12]}.partial{suffix}")
        try:
            yield path
        finally:
            _remove(path)


def is_job_file(path: Path) -> bool:
    return path.name == TURN or JOB_FILE.fullmatch(path.name) is not None


@contextmanager
def _job_in(folder: Path) -> Iterator[Path]:
    """Yields a new lock. Folders that are made for it go again if they stay empty."""
    lock, made = folder / f".uav-seg-{uuid4().hex[:16]}.lock", set[Path]()
    try:
        with ExitStack() as stack:
            for tries_left in reversed(range(TRIES)):
                made.update(each for each in (folder, *folder.parents) if not each.exists())
                try:
                    folder.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(_locked(lock))
                    break
                except (FileNotFoundError, FileExistsError):  # a job that ended has just taken its empty folder away
                    if not tries_left:
                        raise
            _clear_dead_jobs(lock)
            _held.set((*_held.get(), lock))
            yield lock
    finally:
        _held.set(tuple(each for each in _held.get() if each != lock))
        for each in sorted(made, reverse=True):
            with suppress(OSError):
                each.rmdir()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Makes the file, waits for its lock, and removes it at the end."""
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            with suppress(OSError):  # where the file system has no locks, every job is taken to be alive
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if _is_at(path, descriptor):  # or its last holder removed it while we waited
                try:
                    yield
                finally:
                    _remove(path)
                return
        finally:
            os.close(descriptor)


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _others(own: Path) -> list[Path]:
    names = (name for name in os.listdir(own.parent) if name.endswith(".lock") and name != own.name)  # noqa: PTH208
    return [own.with_name(name) for name in names if JOB_FILE.fullmatch(name)]


def _clear_dead_jobs(own: Path) -> None:
    with suppress(PermissionError):  # a folder that may be written and not listed
        for lock in _others(own):
            with suppress(OSError), lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                for path in lock.parent.glob(f"{lock.stem}-*"):
                    if is_job_file(path):
                        _remove(path)
                lock.unlink()


def _claimed_beside(own: Path) -> set[str]:
    """The outputs of the other jobs that are alive."""
    names: set[str] = set()
    _clear_dead_jobs(own)
    with suppress(PermissionError):
        for lock in _others(own):
            with suppress(FileNotFoundError, PermissionError):
                names.update(map(os.fsdecode, lock.read_bytes().split(b"\0")))
    return names


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
