"""The `uav-seg` command. Commands import their work when they run, so that help is instant."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from uav_seg.cli.console import BAD_INPUT, NO_SAFE_TRAJECTORY, note, show
from uav_seg.cli.demo import demo
from uav_seg.cli.doctor import doctor
from uav_seg.cli.evaluate import evaluate
from uav_seg.cli.gazebo import gazebo
from uav_seg.cli.grid import grid
from uav_seg.cli.info import info
from uav_seg.cli.inspect import inspect
from uav_seg.cli.plan import plan
from uav_seg.cli.process import own_the_process, stopping
from uav_seg.cli.replay import replay
from uav_seg.cli.route import route
from uav_seg.cli.segment import segment
from uav_seg.cli.sim import sim
from uav_seg.cli.train import train
from uav_seg.cli.view import view
from uav_seg.errors import PlanningError, UavSegError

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

        show(f"uav-seg {metadata.version('uav_seg')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        show(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status. With no `arguments`, it is the program, and takes the process's."""
    _show_warnings()
    if arguments is None:
        own_the_process()
    try:
        status = typer.main.get_command(app).main(arguments, prog_name="uav-seg", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    except Exception as error:
        if not stopping.is_set():  # compiled libraries turn an interruption into errors of their own
            note(_cause(error))
            return NO_SAFE_TRAJECTORY if isinstance(error, PlanningError) else BAD_INPUT
        status = INTERRUPTED
    if status == INTERRUPTED:
        note("interrupted")
    return status if isinstance(status, int) else 0


def _cause(error: Exception) -> str:
    """One line for the user. An error that is a fault of ours is raised again, for its traceback."""
    if isinstance(error, PlanningError):
        return f"no safe trajectory: {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, (UavSegError, OSError)):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory: cut the input into parts, or use larger voxels"
    if hasattr(error, "format_message"):  # usage errors have no base class that all supported versions of Typer share
        return f"{error.format_message()} (see --help)"
    raise error


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def _show_warnings() -> None:
    logging.getLogger("uav_seg").handlers = [_NoteHandler()]
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")  # names from a file may hold anything
