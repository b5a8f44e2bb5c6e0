import math
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real surveys, scans and planning maps."""
    folder = os.environ.get("UAV_SEG_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set UAV_SEG_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def new_scene():
    from scenes import Scene

    return Scene


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """They come by the clock, so a slow machine or a kernel still to compile would change what a command prints."""
    monkeypatch.setattr("uav_seg.cli.console.LOG_PERIOD_S", math.inf)


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request):
    """A test of GPU code runs on CPU tensors, and on a GPU if there is one."""
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return torch.device(request.param)
