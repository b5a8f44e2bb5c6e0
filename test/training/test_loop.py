import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from uav_seg.cli.main import main
from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.clouds import write_cloud
from uav_seg.models.catalogue import SHIPPED
from uav_seg.models.weights_file import load_weights
from uav_seg.training import loop, validation
from uav_seg.training.config import find_files, read_config
from uav_seg.training.data import mixture
from uav_seg.training.fine_tuning import fine_tuning_config
from uav_seg.training.loop import train

CONFIG = """
output: out/model.safetensors
surveys: [{files: "land/*.las"}]
validation: land/held_out.las
network: {widths: [16, 16, 16], blocks: [1, 1, 1]}
steps: 40
voxels_per_step: 2000
learning_rate: 0.02
validate_every: 20
"""

EACH_PROCESS_SAVES = """
import sys
from pathlib import Path
from uav_seg.cli.main import main
from uav_seg.models.weights_file import save_weights
from uav_seg.training.run import Run

def learn(run, mixture, learn=Run.learn):
    learn(run, mixture)
    save_weights(Path(f"{run.process.rank}.safetensors"), run.network)

Run.learn = learn
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.delenv("UAV_SEG_SCENES", raising=False)
    folder = tmp_path / "my [2024] work"
    for seed, name in enumerate(["a.las", "held_out.las"]):
        rng = np.random.default_rng(seed)
        parts = {2: rng.uniform(0, (30, 30, 0.05), (4000, 3)), 5: rng.normal((10, 20, 6), 1.5, (1500, 3))}
        codes = np.repeat(list(parts), [len(part) for part in parts.values()])
        write_cloud(folder / "land" / name, Cloud(np.vstack(list(parts.values()))).with_classification(codes))
    (folder / "train.yaml").write_text(CONFIG)
    return folder / "train.yaml"


def stop_at(step):
    def progress(done, total, loss):
        if done == step:
            raise KeyboardInterrupt

    return progress


def test_the_command_learns_and_never_sees_its_validation_file(config, capsys, monkeypatch):
    read, read_labelled = [], mixture.read_labelled
    monkeypatch.setattr(mixture, "read_labelled", lambda path, how: read.append(path.name) or read_labelled(path, how))
    assert main(["train", str(config), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert read == ["a.las"]
    assert result["miou"] > 90
    assert set(result["iou"]) == {"ground", "vegetation"}
    out = config.parent / "out"
    assert {path.name for path in out.iterdir()} == {"model.safetensors", "model.curves.csv", "model.curves.png"}
    step, loss, miou = np.genfromtxt(out / "model.curves.csv", delimiter=",", skip_header=1).T
    assert loss[-10:].mean() < loss[:3].mean() / 2
    assert list(step[np.isfinite(miou)]) == [20, 40]


@pytest.mark.parametrize("name", ["model.curves.csv", "model.curves.png"])
def test_a_users_file_with_the_name_of_the_curves_is_kept(config, name):
    (mine := config.parent / "out" / name).parent.mkdir()
    mine.write_text("mine")
    with pytest.raises(InputError, match=f"{name}: was not written by uav-seg"):
        train(config)
    assert [path.read_text() for path in mine.parent.iterdir()] == ["mine"]


@pytest.mark.parametrize("optimiser", ["muon", "nag"])
def test_a_run_that_was_cut_short_ends_with_the_same_weights(config, tmp_path, monkeypatch, optimiser):
    config.write_text(f"{CONFIG}optimiser: {optimiser}")
    whole = train(config, tmp_path / "whole.safetensors", steps=6)
    monkeypatch.setattr(loop, "CHECKPOINT_PERIOD_S", 0.0)
    output, steps = tmp_path / "resumed.safetensors", []
    with pytest.raises(KeyboardInterrupt):
        train(config, output, steps=6, progress=stop_at(3))
    assert not output.exists()
    with pytest.raises(InputError, match=r"other settings \(steps\)"):
        train(config, output, steps=7)
    train(config, output, steps=6, progress=lambda done, *_: steps.append(done))
    assert steps == [4, 5, 6]
    assert output.read_bytes() == whole.weights.read_bytes()


@pytest.mark.parametrize("content", [b"", b"junk", b"PK\x03\x04 cut off"])
def test_a_damaged_checkpoint_is_named_and_kept(config, tmp_path, content):
    (tmp_path / "a.checkpoint").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.checkpoint: is damaged"):
        train(config, tmp_path / "a.safetensors")
    assert (tmp_path / "a.checkpoint").read_bytes() == content


def test_two_processes_share_gradients_and_one_reports(config, tmp_path):
    script = tmp_path / "both.py"
    script.write_text(EACH_PROCESS_SAVES)
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--rdzv-conf=is_host=1"]
    command += [script, "train", config, "--steps=4", "--device=cpu", "--json"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["steps"] == 4
    first, second = (load_weights(tmp_path / f"{rank}.safetensors").state_dict() for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    alone = load_weights(train(config, tmp_path / "alone.safetensors", steps=4).weights)
    assert (alone.head.weight - first["head.weight"]).abs().max() > 1e-3


def test_one_command_fine_tunes_on_a_folder(config, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(validation, "CHECKED_FLIGHTS", 3)
    land = config.parent / "land"
    (land / "README.txt").write_text("Flown in May.")
    (land / "z.las").write_bytes((land / "a.las").read_bytes())
    assert main(["train", str(land)]) == 2
    assert "--out" in capsys.readouterr().err
    assert main(["train", str(land), "--out", str(tmp_path / "tuned.safetensors"), "--steps", "1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert list(result["before"]) == list(result["validation"]) == [str((land / "held_out.las").resolve())]
    assert result["wire_recall"]["after"] == pytest.approx(result["wire_recall"]["before"], abs=20)
    assert result["wire_recall"]["before"] > 50
    tuned, shipped = load_weights(result["weights"]), load_weights("empower-lite")
    assert not torch.equal(tuned.head.weight, shipped.head.weight)
    torch.testing.assert_close(tuned.state_dict(), shipped.state_dict(), atol=0.03, rtol=0.01)


def test_a_failed_run_leaves_nothing_and_harms_no_folder_named_like_its_own(config, tmp_path, monkeypatch):
    def no_memory(*_):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr(loop.Run, "learn", no_memory)
    (tmp_path / "b.scenes").mkdir()
    (tmp_path / "b.scenes" / "mine.las").touch()
    for name in "ab":
        with pytest.raises(InputError, match="lower voxels_per_step"):
            train(config, tmp_path / f"{name}.safetensors")
    assert {path.name for path in tmp_path.iterdir()} == {"b.scenes", config.parent.name}
    assert [path.name for path in (tmp_path / "b.scenes").iterdir()] == ["mine.las"]


def test_a_survey_of_a_few_points_is_refused(tmp_path):
    write_cloud(tmp_path / "a.las", Cloud(np.eye(3).repeat(500, axis=0)).with_classification(np.full(1500, 2)))
    with pytest.raises(InputError, match=r"a\.las: is too small"):
        train(tmp_path / "a.las", tmp_path / "a.safetensors")
    assert [path.name for path in tmp_path.iterdir()] == ["a.las"]


def test_the_weights_that_a_run_starts_from_are_never_its_output(config):
    with pytest.raises(InputError, match="also an input"):
        loop._output(fine_tuning_config(config.parent / "land"), "land", SHIPPED["empower-lite"])


@pytest.mark.parametrize("surveys", ["land", "[land/a.las, land/h*]", "{files: '**/*.las'}", "['land/*']"])
def test_a_survey_may_be_given_as_people_write_it(config, surveys):
    (config.parent / "land" / "a.prj").touch()
    config.write_text(f"surveys: {surveys}")
    (survey,) = read_config(config).surveys
    assert [path.name for path in find_files(survey.files)] == ["a.las", "held_out.las"]


def test_a_config_takes_what_it_lacks_from_the_one_it_extends(config, tmp_path):
    (tmp_path / "heir.yaml").write_text(f"extends: '{config.relative_to(tmp_path)}'\nsteps: 3\noutput: b.safetensors")
    heir, base = read_config(tmp_path / "heir.yaml"), read_config(config)
    assert (heir.steps, heir.output) == (3, tmp_path / "b.safetensors")
    assert (heir.surveys, heir.learning_rate) == (base.surveys, 0.02)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("land/*.las", "sea/*.las", "no such file"),
        ("land/*.las", "$NO_SUCH_FOLDER/a.las", "NO_SUCH_FOLDER is not set"),
        ("land/*.las", "land/held_out.las", "held out"),
        ('*.las"}', '*.las", classes: {2: [], 5: []}}', "no point has a class"),
        ('*.las"}', '*.las", classes: {2: lawn}}', "classes"),
        ("model.safetensors", "model.las", "must end in .safetensors"),
        ("steps: 40", "steps: 0", "steps"),
        ('*.las"}', '*.las", share: 1e308}', "share"),
        ("land/*.las", "~no_such_user/a.las", "no such file"),
        ("steps: 40", "step: 40", "nearest valid one is 'steps'"),
        ("steps: 40", "start_from: auto", "leave out `network`"),
        ("blocks: [1, 1, 1]", "blocks: [1]", "same 2 to 7 levels"),
        ("blocks: [1, 1, 1]", "blocks: [1, 1, 1], voxel: 1", "voxel"),
        ("steps: 40", "extends: train.yaml", "extends itself"),
        ("steps: 40", "class_weights: {wires: 2}", "class_weights.*must be one of other, ground"),
        ("steps: 40", "teacher: nobody.safetensors", "neither a weights file"),
        ('*.las"}', '*.las", class_map: dails}', "neither a file nor one of: dales"),
        ("surveys", "# surveys", "nothing to train on"),
    ],
)
def test_a_wrong_config_is_refused(config, old, new, cause):
    config.write_text(CONFIG.replace(old, new))
    with pytest.raises(InputError, match=cause):
        train(config)
