import os
import tempfile
from pathlib import Path

import numba
import pytest

from uav_seg.runtime import kernel_cache


@pytest.fixture
def usual(tmp_path, monkeypatch):
    """The usual temporary folder, on a machine where Numba's own places lie in a folder that is read-only."""
    read_only, access = tmp_path / "read-only", os.access
    read_only.mkdir()
    # Root may write anywhere, so permissions would not do.
    monkeypatch.setattr(os, "access", lambda path, mode: access(path, mode) and not (path == read_only and mode))
    monkeypatch.setattr(kernel_cache, "__file__", str(read_only / "kernel_cache.py"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(read_only / "no/such/home"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"uav-seg-kernels-{os.getuid()}"


def chosen():
    os.environ["NUMBA_CACHE_DIR"] = ""
    kernel_cache.ensure_writable_cache()
    return Path(os.environ["NUMBA_CACHE_DIR"])


def test_every_start_finds_the_same_private_folder(usual):
    assert chosen() == chosen() == Path(numba.config.CACHE_DIR) == usual
    assert usual.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("variable", ["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"])
def test_a_place_that_numba_can_make_is_left_to_it(usual, monkeypatch, variable):
    monkeypatch.setenv(variable, str(usual.parent / "not/made/yet"))
    before = dict(os.environ)
    kernel_cache.ensure_writable_cache()
    assert os.environ == before and not usual.exists()


@pytest.mark.parametrize("kind", ["open folder", "link"])
def test_a_folder_that_others_could_fill_is_not_used(usual, kind):
    if kind == "link":
        usual.symlink_to("nowhere")
    else:
        usual.mkdir()
        usual.chmod(0o777)
    folder = chosen()
    assert folder != usual and folder.stat().st_mode & 0o777 == 0o700
