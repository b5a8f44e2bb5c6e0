"""Work on this machine's cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def alongside(job: Callable[[], object], worth_it: bool = True) -> Iterator[None]:
    """Runs `job` on a second core while the block runs, or else before it. The thread ends with the block."""
    if not worth_it or usable_cores() < 2:
        job()
        yield
        return
    with ThreadPoolExecutor(1) as helper:
        done = helper.submit(job)
        yield
        done.result()


def in_order(
    executor: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """`executor.map` that holds at most `ahead` items in memory."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
