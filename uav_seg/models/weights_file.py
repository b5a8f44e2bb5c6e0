"""Weights as safetensors, with the network's settings and class scheme inside. Loading runs no code from the file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.models.catalogue import FORMAT_VERSION, MODELS, weights_path
from uav_seg.models.network import Network, network_type


def save_weights(path: Path, network: Network) -> None:
    tensors = {name: _stored(tensor) for name, tensor in network.state_dict().items()}
    header = {
        "version": FORMAT_VERSION,
        "model": network.name,
        "classes": network.scheme.names,
        "settings": asdict(network.settings),
    }
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors, {"uav_seg": json.dumps(header)}))


def load_weights(model: str | Path, device: torch.device | None = None) -> Network:
    """The network of a shipped model's name, or of a weights file, ready to label on `device` (the CPU)."""
    device = device or torch.device("cpu")
    path = weights_path(model, device.type)
    try:
        with safe_open(path, "pt") as file:
            network = _empty_network(json.loads(file.metadata()["uav_seg"]), path)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        network.load_state_dict(tensors)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error}") from error
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path}: not a uav-seg weights file, or a damaged one") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path}: some weights are not finite")
    return network.to(device).eval()


def _empty_network(header: dict[str, Any], path: Path) -> Network:
    def require(key: str, known: list[Any]) -> None:
        if header[key] not in known:
            readable = " or ".join(map(repr, known))
            raise InputError(f"{path}: its {key} is {header[key]!r}, and this release reads {readable}")

    require("version", [FORMAT_VERSION])
    require("model", list(MODELS))
    kind = network_type(header["model"])
    with torch.random.fork_rng([]):  # loading takes no numbers from the caller's random stream
        network = kind(kind.settings_type.of(header["settings"]))
    require("classes", [list(network.scheme.names)])
    return network


def _stored(tensor: torch.Tensor) -> torch.Tensor:
    """Half precision, but for counters and for a statistic that is too large for it."""
    tensor = tensor.detach().cpu().contiguous()
    return tensor.half() if tensor.is_floating_point() and tensor.half().isfinite().all() else tensor
