"""The `uav-seg` command. Commands import their work when they run, so that help is instant."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from uav_seg.cli.console import BAD_INPUT, NO_SAFE_TRAJECTORY, note
from uav_seg.cli.demo import demo
from uav_seg.cli.doctor import doctor
from uav_seg.cli.evaluate import evaluate
from uav_seg.cli.gazebo import gazebo
from uav_seg.cli.grid import grid
from uav_seg.cli.info import info
from uav_seg.cli.inspect import inspect
from uav_seg.cli.plan import plan
from uav_seg.cli.replay import replay
from uav_seg.cli.route import route
from uav_seg.cli.segment import segment
from uav_seg.cli.sim import sim
from uav_seg.cli.train import train
from uav_seg.cli.view import view
from uav_seg.errors import PlanningError, UavSegError
from uav_seg.executors import reuse_freed_memory

INTERRUPTED = 130

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
COMMANDS: list = [demo, info, segment, plan, replay, doctor, inspect, route, view, sim, gazebo, train, evaluate, grid]
for command in COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True)
def uav_seg(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    """See power lines, towers, buildings and trees in LiDAR, and plan safe flights among them.

    \b
    Example:
      uav-seg demo
    """
    if version:
        from importlib import metadata

        print("uav-seg", metadata.version("uav_seg"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    _show_warnings()
    if arguments is None:
        _own_the_process()
    try:
        status = typer.main.get_command(app).main(arguments, prog_name="uav-seg", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    except PlanningError as error:
        return _fail(f"no safe trajectory: {error}", NO_SAFE_TRAJECTORY)
    except UavSegError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("out of memory: cut the input into parts, or use larger voxels")
    except Exception as error:
        # Usage errors have no public base class that all supported versions of Typer share.
        if not hasattr(error, "format_message"):
            raise
        return _fail(f"{error.format_message()} (see --help)")
    if status == INTERRUPTED:
        note("interrupted")
    return status if isinstance(status, int) else 0


def _own_the_process() -> None:
    """What a program may do, and a library may not."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that no partial output is left
    reuse_freed_memory()
    atexit.register(gc.freeze)  # or Python spends 0.3 s on taking Numba apart as it ends


def _fail(message: str, status: int = BAD_INPUT) -> int:
    note(message)
    return status


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def _show_warnings() -> None:
    logging.getLogger("uav_seg").handlers = [_NoteHandler()]
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")  # names from a file may hold anything
