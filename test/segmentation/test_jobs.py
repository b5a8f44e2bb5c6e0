"""Jobs that run at once, and jobs that were killed."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from uav_seg import api
from uav_seg.errors import InputError
from uav_seg.io import parts
from uav_seg.segmentation import tile_jobs
from uav_seg.segmentation.scratch import STAMP
from uav_seg.segmentation.survey import open_survey

KILLED = """
import os, sys, uav_seg
def kill(done, total, stage):
    if stage == "Writing":
        os.kill(os.getpid(), 9)
uav_seg.segment_survey(*sys.argv[1:], device="cpu", progress=kill)
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def stop(done, total, stage):
    if stage == "Writing":
        raise KeyboardInterrupt


@pytest.fixture
def folders(tmp_path, line_site, save_las):
    for seed, name in enumerate(("north", "south", "east")):
        for number, xyz in enumerate(np.array_split(line_site(seed)[0][::4], 2)):
            save_las(tmp_path / name / f"{name}{number}.laz", xyz)
        api.segment_survey(tmp_path / name, tmp_path / "alone")
    return [tmp_path / name for name in ("north", "south", "east")]


def test_jobs_at_once_into_one_folder_give_the_lone_jobs_bytes(folders, tmp_path):
    together = Barrier(len(folders), timeout=120)

    def run(source):
        met = []

        def meet(done, total, stage):
            if stage not in met:
                met.append(stage)
                together.wait()

        api.segment_survey(source, tmp_path / "out", progress=meet)

    with ThreadPoolExecutor(len(folders)) as pool:
        list(pool.map(run, folders))
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


def test_a_second_job_on_the_same_output_is_refused_and_harms_nothing(folders, tmp_path):
    north, out, refusals = folders[0], tmp_path / "out", []

    def intrude(*_):
        tile = folders[1] / "south0.laz"
        for label, source, target in [
            (api.segment_survey, north, out),
            (api.segment_survey, tile, out / "north1.laz"),
            (api.segment, tile, out / "north0.laz"),
        ]:
            with pytest.raises(InputError, match=r"north.\.laz: another job is writing it") as refusal:
                label(source, target)
            refusals.append(refusal)

    api.segment_survey(north, out, progress=intrude)
    assert refusals and contents(out) == {k: v for k, v in contents(tmp_path / "alone").items() if "north" in k}


def test_a_working_copy_has_one_job_and_spares_the_users_files(folders, tmp_path):
    work = tmp_path / "report/.work"
    with open_survey(folders[0], work) as survey:
        with pytest.raises(InputError, match="another job is working there"), open_survey(folders[1], work):
            pass
        (work / "1-2-notes.txt").write_text("mine")
        assert sum(len(chunk.labels) for chunk in survey.chunks()) == survey.points
    assert contents(work) == {"1-2-notes.txt": b"mine", STAMP: b""}


def test_a_killed_job_outlasts_another_and_then_goes_on_and_clears_up(folders, tmp_path, caplog):
    out = tmp_path / "out"
    assert subprocess.run([sys.executable, "-c", KILLED, folders[0], out]).returncode == -signal.SIGKILL
    assert list(out.glob("*.partial.laz"))
    for source in folders[::-1]:
        api.segment_survey(source, out, device="cpu")
    assert caplog.text.count("going on from the stopped job") == 1
    assert contents(out) == contents(tmp_path / "alone")


@pytest.mark.parametrize("has_noise", [False, True])
def test_a_working_copy_of_format_1(tmp_path, line_site, save_las, monkeypatch, caplog, has_noise):
    """It goes on, unless its network saw noise."""
    monkeypatch.setattr(parts, "PART_POINTS", 10_000)
    xyz, codes = line_site()
    codes[::50] = 7 if has_noise else 9
    save_las(tmp_path / "in/a.laz", xyz, classification=codes)
    api.segment_survey(tmp_path / "in", tmp_path / "alone")
    with pytest.raises(KeyboardInterrupt):
        api.segment_survey(tmp_path / "in", tmp_path / "out", relabel=7, progress=stop)
    work = next((tmp_path / "out").iterdir()).rename(tmp_path / "out/.uav-seg-work")
    stamp = json.loads((work / STAMP).read_text())
    (work / STAMP).write_text(json.dumps({"version": 1, **{key: stamp[key] for key in ("inputs", "crs", "weights")}}))
    for path in [*work.glob("*-codes.npy"), *work.glob("*-withheld.npy")]:
        path.unlink()
    if not has_noise:
        monkeypatch.setattr(tile_jobs, "label_job", lambda *_: pytest.fail("a tile was labelled again"))
    api.segment_survey(tmp_path / "in", tmp_path / "out")
    assert ("going on" in caplog.text) != has_noise
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")
