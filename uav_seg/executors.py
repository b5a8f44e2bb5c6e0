"""A Dask cluster as a `concurrent.futures` executor."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

from uav_seg.errors import InputError, UavSegError

log = logging.getLogger(__name__)

CONNECT_S = 10


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """The executor of the Dask scheduler at `address`; with no address, None, which stands for this machine."""
    if address is None:
        yield None
        return
    try:
        import dask.config
        from distributed import Client, KilledWorker
        from distributed.comm import resolve_address
    except ImportError as error:
        raise InputError("a scheduler needs Dask: pip install 'uav_seg[cluster]'") from error
    # A job carries its own data, so that the scheduler can hand it to another worker if the first is lost.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
        try:
            resolve_address(address)  # a client whose address is malformed hangs when it is closed
            client = Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"no Dask scheduler answers at '{address}'; give it as tcp://HOST:PORT") from error
        with client:
            if not client.nthreads():
                log.warning("the scheduler at %s has no workers yet: waiting for one", address)
            try:
                yield client.get_executor(pure=False)
            except KilledWorker as error:
                raise UavSegError(
                    "one job ended several workers, perhaps for lack of memory: give them more"
                ) from error
            except Exception as error:
                if client.status == "running" and not isinstance(error, CancelledError):
                    raise
                raise UavSegError(f"the scheduler at {address} was lost; run again to go on from here") from error
