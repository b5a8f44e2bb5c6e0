"""Outputs appear whole or not at all, and never in place of an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from uav_seg.errors import InputError
from uav_seg.io.outputs.claims import temporary_in

_group: ContextVar[ExitStack | None] = ContextVar("group", default=None)


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, which becomes `path` if the block ends without an error."""
    with ExitStack() as own:
        with _naming(path):
            yield own.enter_context(_staged(path))
        if group := _group.get():
            group.enter_context(own.pop_all())


@contextmanager
def all_or_none() -> Iterator[None]:
    """What this thread writes through `atomic_path` in the block appears when it ends, and not at all if it fails."""
    with ExitStack() as own:
        token = _group.set(_group.get() or own)
        try:
            yield
        finally:
            _group.reset(token)


def check_output(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuses, before any long work, a path that cannot be written or that is one of `inputs`."""
    with _naming(path):
        target = _target(path)
        if target.is_dir():
            raise InputError(f"{path}: is a folder; name a file to write")
        # /dev/stdout leads to no path when it is a pipe, and links may go round in a loop.
        if not target.is_file() and (Path(path).exists() or os.path.lexists(target)):
            raise InputError(f"{path}: is not a plain file; name a file to write")
        if target.exists() and any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise InputError(f"{path}: is also an input; write to another path")
        folder = next(parent for parent in target.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{path}: cannot be written: {folder} is not a writable folder")
        if target.exists() and not os.access(target, os.W_OK):  # a rename would replace it all the same
            raise InputError(f"{path}: cannot be written: it is read-only")


@contextmanager
def _staged(path: str | Path) -> Iterator[Path]:
    check_output(path)
    target = _target(path)
    with temporary_in(target.parent, Path(path).suffix) as temporary:
        yield temporary
        with _naming(path):
            temporary.replace(target)


def _target(path: str | Path) -> Path:
    """Where the file will be: through any link, and through `..` after a folder that is yet to be made."""
    return Path(os.path.realpath(path))


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
