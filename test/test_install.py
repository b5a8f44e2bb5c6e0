import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_build_changes_every_module_if_one_has_changed_and_else_none(tmp_path):
    shutil.copy(ROOT / "setup.py", tmp_path)
    for folder in ("config", "launch", "libexec"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    source, built = tmp_path / "uav_seg", tmp_path / "built/uav_seg"
    source.mkdir()
    for name in ("__init__", "caller", "callee"):
        (source / f"{name}.py").write_text("pass\n")

    def build():
        subprocess.run([sys.executable, "setup.py", "-q", "build_py", "-d", built.parent], cwd=tmp_path, check=True)
        return {path.stem: (path.read_text(), path.stat().st_mtime_ns) for path in built.glob("*.py")}

    before = build()
    assert build() == before
    (source / "callee.py").unlink()
    after = build()
    assert set(after) == {"__init__", "caller"} and after["caller"][0] != before["caller"][0]


def test_an_unfit_python_is_refused_in_one_line(tmp_path):
    command, environment = [ROOT / "scripts/install", tmp_path / "venv"], os.environ | {"PYTHON": "false"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "3.10 or newer" in done.stderr
