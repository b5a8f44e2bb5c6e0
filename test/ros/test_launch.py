import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("launch_testing", reason="launch_testing comes with a ROS install, and has no wheel")

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["drone", "replay", "sim"])
def test_launch_file(ros, name):
    path = os.pathsep.join(filter(None, [str(HERE), str(HERE.parents[1] / "benchmarks"), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "launch_testing.launch_test", HERE / "launch_tests" / f"{name}.py"]
    assert subprocess.run(command, env=os.environ | {"PYTHONPATH": path}).returncode == 0
