"""Where a network runs."""

from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features

from uav_seg.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA when there is one."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name.lower() == "auto":
        return torch.device("cuda" if gpus else "cpu")
    present = ["cpu", *["cuda"] * bool(gpus), *(f"cuda:{index}" for index in range(gpus))]
    if name.lower() not in present:
        raise InputError(f"device {name!r} is not available here; use one of: auto, {', '.join(present)}")
    return torch.device(name.lower())


def fast_precision(device: torch.device) -> torch.autocast:
    """Matrix products in bfloat16 where the hardware has it, about three times as fast; emulated, it is far slower.

    A GPU labels in float32: its products are too small to gain, each cast is a launch, and rounding changes labels.
    """
    if device.type == "cpu":
        native = _cpu_has_bfloat16()
    else:
        native = torch.is_grad_enabled() and torch.cuda.get_device_capability(device)[0] >= 8
    return torch.autocast(device.type, torch.bfloat16 if native else None, enabled=native)


@cache
def _cpu_has_bfloat16() -> bool:
    return torch.backends.mkldnn.is_available() and get_host_cpu_features().get("avx512bf16", False)
