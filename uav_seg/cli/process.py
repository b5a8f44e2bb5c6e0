"""What a program may do to its process, and a library may not."""

import atexit
import gc
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from uav_seg.runtime.allocator import reuse_freed_memory

STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
RETRY_S = 0.02

stopping = threading.Event()


def own_the_process() -> None:
    for number in (getattr(signal, name) for name in STOP_SIGNALS if hasattr(signal, name)):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115 (else `print` takes standard output)
    sys.unraisablehook = _stop_again_if_lost
    reuse_freed_memory()
    gc.set_threshold(100_000)  # collections would take a fifth of the time of the imports
    atexit.register(gc.freeze)  # or Python spends 0.3 s on taking Numba apart as it ends
    atexit.register(_drop_unwritable_output)


def _stop(*_: object) -> None:
    """Unwinds, so that no partial output is left."""
    stopping.set()
    raise KeyboardInterrupt


def _stop_again_if_lost(unraisable: Any) -> None:
    """Python drops an exception that is raised in a finaliser or in a callback from C, as while Numba compiles."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
        return
    retry = threading.Timer(RETRY_S, os.kill, [os.getpid(), signal.SIGTERM])
    retry.daemon = True
    retry.start()


def _drop_unwritable_output() -> None:
    """Python flushes both streams as it ends, and on a closed pipe would complain and change the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
