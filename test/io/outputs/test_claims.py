import signal
import subprocess
import sys

import pytest

from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import all_or_none, atomic_path
from uav_seg.io.outputs.claims import claim

KILLED = """
import os, sys
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.io.outputs.claims import claim
with claim(sys.argv[1]), atomic_path(sys.argv[1]) as path:
    path.write_text("half")
    os.kill(os.getpid(), 9)
"""


def test_only_the_same_output_is_refused_and_only_while_it_is_claimed(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "new")
    with claim(tmp_path / "new/a", tmp_path / "new/b"), claim(tmp_path / "new/c", None):
        refused = pytest.raises(InputError, match="link/b: another job is writing it")
        with refused, claim(tmp_path / "new/d", tmp_path / "link/b"):
            pass
    with claim(tmp_path / "new/b"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["link"]


def test_what_a_killed_job_left_goes_and_nothing_else(tmp_path):
    theirs = [".notes.partial.csv", ".uav-seg-mine.lock", "a.csv"]
    for name in theirs:
        (tmp_path / name).write_text("the user's")
    with atomic_path(tmp_path / "slow.csv") as slow:
        slow.write_text("under way")
        assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a.csv"]).returncode == -signal.SIGKILL
        assert "half" in [path.read_text() for path in tmp_path.iterdir()]
        with claim(tmp_path / "a.csv"):
            pass
    found = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert found == {**dict.fromkeys(theirs, "the user's"), "slow.csv": "under way"}


def test_a_group_of_many_files_holds_one_lock(tmp_path):
    with all_or_none():
        for number in range(50):
            with atomic_path(tmp_path / f"{number}.csv") as path:
                path.touch()
        assert len(list(tmp_path.glob("*.lock"))) == 1
    assert len(list(tmp_path.iterdir())) == 50
