"""Signals and closed pipes, in a process of its own."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys, time
from contextlib import suppress
from uav_seg.cli.console import note, report
from uav_seg.cli.main import app, main
from uav_seg.io.outputs.atomic import atomic_path

class Finaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def mistranslated():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    raise SystemError("as from a compiled library")

def lost():
    Finaliser()
    while True:
        time.sleep(0.01)

@app.command()
def work(path: str, event: str):
    with atomic_path(path) as temporary:
        temporary.write_text("whole")
        eval(event)
    report({"done": True}, True)

for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_DFL)  # whatever the test runner ignores
sys.exit(main())
"""


def run(folder, event, **streams):
    command = [sys.executable, "-c", PROGRAM, "work", folder / "new/out.txt", event]
    return subprocess.run(command, timeout=120, check=False, text=True, **streams)


@pytest.mark.parametrize(
    "event", ["signal.raise_signal(signal.SIGTERM)", "signal.raise_signal(signal.SIGHUP)", "lost()", "mistranslated()"]
)
def test_a_stop_leaves_nothing(tmp_path, event):
    done = run(tmp_path, event, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "uav-seg: interrupted\n")
    assert not list(tmp_path.iterdir())


def test_the_work_is_done_when_nobody_reads(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(tmp_path, "note('a warning')", stdout=writer, stderr=writer)
    os.close(writer)
    assert (done.returncode, (tmp_path / "new/out.txt").read_text()) == (0, "whole")
