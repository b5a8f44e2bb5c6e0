"""Files from uav-seg 0.1.0 must keep opening. It wrote those in `stored`: a checkpoint at step 2, and the weights."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from uav_seg.errors import InputError
from uav_seg.io.outputs.claims import claim
from uav_seg.models.weights_file import load_weights
from uav_seg.training.config import read_config
from uav_seg.training.fine_tuning import fine_tuning_config
from uav_seg.training.loop import train
from uav_seg.training.processes import Process
from uav_seg.training.recipe import Recipe
from uav_seg.training.run import Run

STORED = Path(__file__).parent / "stored"

# What its checkpoints say of fine-tuning on a folder, less the paths. A run goes on only if today's are the same.
FINE_TUNING = """{
"extends": null, "validation": [], "validation_scenes": 0, "validate_every": null, "model": "empower-lite",
"surveys": [{"share": 6.0, "class_map": "las", "classes": {"1": []}, "insulators": null}], "network": {},
"simulated": {"towers": {"share": 1.0, "scenes": 100}, "aerial": {"share": 1.0, "scenes": 100},
              "flights": {"share": 2.0, "scenes": 100}},
"start_from": "empower-lite", "teacher": null, "teacher_share": 0.5, "steps": 1000, "voxels_per_step": 24000,
"crop_voxels": 5000, "optimiser": "muon", "learning_rate": 0.001, "seed": 0,
"class_weights": {"other": 1.2, "vegetation": 1.25, "wire": 3.0, "tower": 2.2, "insulator": 4.0}}"""


def test_weights_open_whole():
    stored = {name: tensor.float() for name, tensor in load_file(STORED / "run.safetensors").items()}
    torch.testing.assert_close(dict(load_weights(STORED / "run.safetensors").state_dict()), stored, rtol=0, atol=0)


def test_a_checkpoint_opens_whole(tmp_path):
    checkpoint = Path(shutil.copy(STORED / "run.checkpoint", tmp_path))
    recipe = Recipe(load_weights(STORED / "run.safetensors"), read_config(STORED / "run.yaml"))
    run = Run(recipe, Process(torch.device("cpu")), checkpoint)
    assert run.curves.losses == pytest.approx([2.59493, 3.06767], abs=1e-5)
    run.save()
    torch.testing.assert_close(load_file(checkpoint), load_file(STORED / "run.checkpoint"), rtol=0, atol=0)


def test_a_run_goes_on_from_its_config_and_checkpoint(tmp_path):
    steps = []
    train(shutil.copytree(STORED, tmp_path / "run") / "run.yaml", progress=lambda done, *_: steps.append(done))
    assert steps == [3, 4]


def test_a_second_run_on_the_same_weights_is_refused(tmp_path):
    with claim(tmp_path / "a.safetensors"), pytest.raises(InputError, match="another job"):
        train(STORED / "run.yaml", tmp_path / "a.safetensors")


def test_fine_tuning_on_a_folder_has_the_settings_that_its_checkpoints_hold(tmp_path):
    (tmp_path / "a.las").touch()
    today = json.loads(fine_tuning_config(tmp_path).model_dump_json(exclude={"surveys": {0: {"files"}}}))
    assert json.loads(FINE_TUNING).items() <= today.items()


def test_a_newer_checkpoint_is_refused_for_its_version(tmp_path):
    save_file({"losses": torch.ones(1)}, tmp_path / "run.checkpoint", {"settings": "2 of another form"})
    recipe = Recipe(load_weights(STORED / "run.safetensors"), read_config(STORED / "run.yaml"))
    with pytest.raises(InputError, match="is of version 2, and this release reads version 1"):
        Run(recipe, Process(torch.device("cpu")), tmp_path / "run.checkpoint")
