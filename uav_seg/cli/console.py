"""What every command shares: common options, the report on standard output and progress on standard error."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from uav_seg.errors import InputError

BAD_INPUT = 2
NO_SAFE_TRAJECTORY = 3
LOG_PERIOD_S = 5.0
CLOUD_HELP = "A point cloud: LAS, LAZ, PCD, PLY, E57, EPT, NumPy or x,y,z text."

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
ModelOption = Annotated[str, typer.Option(metavar="NAME|FILE", help="auto, a network's name or a weights file.")]
DeviceOption = Annotated[str, typer.Option(metavar="NAME", help="Where the network runs: auto, cpu, cuda or cuda:N.")]
CrsOption = Annotated[
    str | None,
    typer.Option(
        metavar="CODE",
        help="What the file does not state, or states wrongly: a system such as EPSG:2994, units=ft, heights=ft, up=y.",
    ),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers do the jobs, as in tcp://127.0.0.1:8786."),
]


def report(result: Mapping[str, Any], as_json: bool, text: str | None = None) -> None:
    """Prints `result` as JSON, or else `text`, or else a line for each key."""
    plain = _plain(result)
    if as_json:
        show(json.dumps(plain))
    elif text is not None:
        show(text)
    else:
        width = max(map(len, plain))
        show("\n".join(f"{key:<{width}}  {_readable(value)}" for key, value in plain.items() if value is not None))


def show(text: str) -> None:
    """Text on standard output. A reader that has left, as `head` does, is no failure."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise InputError(f"standard output: cannot be written: {error.strerror}") from error


def note(message: str) -> None:
    """One line on standard error. The work goes on if nobody can read it."""
    with suppress(OSError):
        print("uav-seg:", " ".join(message.splitlines()), file=sys.stderr)


@contextmanager
def progress(description: str) -> Iterator[Callable[..., None]]:
    """Yields `update(done, total=1, stage=None)`: a bar on a terminal, and a line every few seconds in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=None)
            yield lambda done, total=1.0, stage=None: bar.update(task, completed=done, total=total, description=stage)
        return
    last = time.monotonic()

    def update(done: float, total: float = 1.0, stage: str | None = None) -> None:
        nonlocal last
        if time.monotonic() - last > LOG_PERIOD_S:
            last = time.monotonic()
            note(f"{stage or description}: {done / (total or 1.0):.0%}")

    yield update


def _plain(value: Any) -> Any:
    """Only what strict JSON can hold: arrays become lists, paths text, and NaN null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, (str, int)) else str(value)


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_readable(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_readable, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)
