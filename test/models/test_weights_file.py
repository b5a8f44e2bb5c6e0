import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from uav_seg.errors import InputError
from uav_seg.models.empower_lite import EmpowerLite, LiteSettings
from uav_seg.models.weights_file import load_weights, save_weights

SETTINGS = LiteSettings(voxel_m=0.3, widths=(8, 16), blocks=(2, 1))


@pytest.fixture
def path(tmp_path):
    save_weights(tmp_path / "small.safetensors", EmpowerLite(SETTINGS))
    return tmp_path / "small.safetensors"


def rewrite(path, scale=1.0, **changes):
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["uav_seg"])
    tensors = {name: tensor * scale for name, tensor in load_file(path).items()}
    save_file(tensors, path, {"uav_seg": json.dumps(header | changes)})


def test_weights_and_settings_come_back(tmp_path):
    network = EmpowerLite(SETTINGS)
    save_weights(tmp_path / "a.safetensors", network)
    loaded = load_weights(str(tmp_path / "a.safetensors"))
    assert loaded.settings == SETTINGS
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "its version is 2"),
        ({"model": "newer-net"}, "its model is 'newer-net'"),
        ({"model": "pham", "settings": {}}, "damaged"),
        ({"classes": ["cat", "dog"]}, "cat"),
        ({"settings": {"voxel_m": 0.3, "widths": [8, 32], "blocks": [2, 1]}}, "damaged"),
        ({"settings": {"voxel_m": 0, "widths": [8, 16], "blocks": [2, 1]}}, "damaged"),
        ({"scale": float("nan")}, "not finite"),
    ],
)
def test_weights_that_would_mislabel_are_refused(path, changes, cause):
    rewrite(path, **changes)
    with pytest.raises(InputError, match=cause):
        load_weights(path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(b""),
        lambda path: torch.save({"weight": torch.ones(2)}, path),
        lambda path: save_file({"weight": torch.ones(2)}, path),
    ],
)
def test_other_files_are_refused(path, spoil):
    spoil(path)
    with pytest.raises(InputError, match="not a uav-seg weights file"):
        load_weights(path)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="auto, empower, empower-lite"):
        load_weights("empower-light")
