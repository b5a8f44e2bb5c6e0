"""Where Numba keeps compiled kernels. It refuses to define one if it can write neither beside the code nor at home."""

import contextlib
import logging
import os
import stat
import sys
from pathlib import Path


def ensure_writable_cache() -> None:
    """Gives a service account, or a container with a read-only root, a folder among the temporary files."""
    if os.name != "posix" or any(map(_can_write_in, _places_numba_tries())):
        return
    folder = os.environ["NUMBA_CACHE_DIR"] = _private_folder()
    if numba := sys.modules.get("numba"):  # it has read the environment already
        numba.config.CACHE_DIR = folder
    logging.getLogger(__name__).warning(
        f"compiled kernels go to {folder}, as the install and the home folder are read-only: "
        "set NUMBA_CACHE_DIR to a folder that outlasts a reboot"
    )


def _places_numba_tries() -> list[str]:
    beside_the_code = str(Path(__file__).with_name("__pycache__"))
    at_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111, Path raises with no home
    return [os.environ.get("NUMBA_CACHE_DIR") or beside_the_code, beside_the_code, f"{at_home}/numba"]


def _can_write_in(folder: str) -> bool:
    """Whether it is writable, or can be made."""
    path = Path(folder).absolute()
    return os.access(next(known for known in (path, *path.parents) if os.access(known, os.F_OK)), os.W_OK | os.X_OK)


def _private_folder() -> str:
    """A cache is code that runs, so one that another user could have written is never used."""
    import tempfile

    folder = Path(tempfile.gettempdir(), f"uav-seg-kernels-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=stat.S_IRWXU)
    found = folder.lstat()
    is_private = found.st_uid == os.getuid() and not found.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    return str(folder) if is_private else tempfile.mkdtemp(prefix=f"{folder.name}-")
