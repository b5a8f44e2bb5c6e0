"""Scenes on disk: each is made once, and a crop maps only its own strip into memory."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from uav_seg.cloud.classes import Label
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.training.data.scenes import Points, Scene

FORMAT_VERSION = 1  # covers what the generators make too
FOLDER_VARIABLE = "UAV_SEG_SCENES"  # names a folder in which scenes are kept from run to run


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


class SceneStore:
    """Several processes may share a folder. The user's, if FOLDER_VARIABLE names one, takes the place of `scratch`."""

    def __init__(self, scratch: Path | None = None) -> None:
        self._scratch = scratch
        self._folder = Path(kept) if (kept := os.environ.get(FOLDER_VARIABLE)) else scratch

    def clear_scratch(self) -> None:
        """A folder of that name may have been there before, so only our scenes are removed."""
        if self._scratch is not None and self._scratch == self._folder:
            for path in self._scratch.glob("*.v[0-9]*.scene"):
                path.unlink(missing_ok=True)
            with suppress(OSError):
                self._scratch.rmdir()

    def get(self, name: str, make: Callable[[], list[Scene]]) -> list[Scene]:
        if self._folder is None:
            return make()
        path = self._folder / f"{name}.v{FORMAT_VERSION}.scene"
        try:
            return _read(path)
        except (FileNotFoundError, SafetensorError):
            _write(path, make())
        return _read(path)


def _write(path: Path, scenes: list[Scene]) -> None:
    arrays: dict[str, np.ndarray] = {}
    for n, scene in enumerate(scenes):
        arrays |= {f"{n}/xyz": scene.points.xyz, f"{n}/targets": scene.points.targets.view("int32")}
        arrays |= {f"{n}/{label.name}": places for label, places in scene.places.items()}
    facts = [(scene.area_m2, scene.voxels_per_m2, scene.from_above) for scene in scenes]
    with atomic_path(path) as partial:
        partial.write_bytes(save(arrays, {"scenes": json.dumps(facts)}))


def _read(path: Path) -> list[Scene]:
    with safe_open(path, "pt") as file:  # PyTorch's tensors stay mapped, where NumPy's would be copied
        arrays = {name: file.get_tensor(name).numpy() for name in file.keys()}  # noqa: SIM118
        facts = json.loads(file.metadata()["scenes"])
    return [
        Scene(
            Points(arrays[f"{n}/xyz"], arrays[f"{n}/targets"].view("uint32")),
            {label: arrays[f"{n}/{label.name}"] for label in Label if f"{n}/{label.name}" in arrays},
            *fact,
        )
        for n, fact in enumerate(facts)
    ]
