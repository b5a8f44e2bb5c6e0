"""`empower-lite` for inference on a CPU, in Numba. It starts without PyTorch; `EmpowerLite` is its reference."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from uav_seg.cloud.schemes import SCHEMES
from uav_seg.models.catalogue import FORMAT_VERSION, LITE_TILE_VOXELS, LiteSettings
from uav_seg.ops.features.description import (
    COARSE_COLUMNS,
    COARSE_FEATURES,
    COLUMN_OF_FEATURE,
    FINEST_FEATURES,
    feature_tables,
)
from uav_seg.ops.layers import inference
from uav_seg.ops.layers.inference import Linear, dense, pad_columns
from uav_seg.ops.voxels.grid import Voxels
from uav_seg.ops.voxels.pyramid import Level, build_pyramid
from uav_seg.runtime.simd import HAS_BFLOAT16


@dataclass(frozen=True)
class _Block:
    taps: np.ndarray
    channels: int
    expand: Linear
    reduce: Linear

    def __call__(self, x: np.ndarray, neighbours: np.ndarray, then: Linear | None = None) -> np.ndarray:
        return inference.residual_block(x, neighbours, self.taps, self.channels, self.expand, self.reduce, then)


class CompiledLite:
    name = "empower-lite"
    tile_voxels = LITE_TILE_VOXELS

    def __init__(self, settings: LiteSettings, arrays: Mapping[str, np.ndarray], bfloat16: bool = HAS_BFLOAT16) -> None:
        """`arrays` is the state of an `EmpowerLite`; anything else is a KeyError or a ValueError."""
        self.settings, self.scheme = settings, SCHEMES[settings.classes]
        left, widths = dict(arrays), settings.widths

        def take(name: str, *shape: int) -> np.ndarray:
            if (array := left.pop(name)).shape != shape or not np.isfinite(array).all():
                raise ValueError(name)
            return array

        def linear(name: str, inputs: int, outputs: int) -> Linear:
            weight = take(f"{name}.weight", outputs, inputs)
            if name == "stem.0":
                weight = _in_columns(weight, COLUMN_OF_FEATURE)
            elif name.startswith("down"):  # its inputs are the children's values and then the features
                children = COARSE_COLUMNS + np.arange(inputs - COARSE_FEATURES)
                weight = _in_columns(weight, np.r_[children, COLUMN_OF_FEATURE[:COARSE_FEATURES]])
            return inference.pack_linear(weight, take(f"{name}.bias", outputs), bfloat16)

        def block(name: str, width: int) -> _Block:
            taps = pad_columns(np.vstack([take(f"{name}.taps", 27, width), take(f"{name}.bias", width)]))
            expand, reduce = linear(f"{name}.expand", width, 2 * width), linear(f"{name}.reduce", 2 * width, width)
            return _Block(taps, width, expand, reduce)

        upper = range(len(widths) - 1)
        self.stem = linear("stem.0", FINEST_FEATURES, 2 * widths[0]), linear("stem.2", 2 * widths[0], widths[0])
        self.down = [linear(f"down.{n}", widths[n] + COARSE_FEATURES, widths[n + 1]) for n in upper]
        self.encoders = [
            [block(f"encoders.{n}.{index}", widths[n]) for index in range(count)]
            for n, count in enumerate(settings.blocks)
        ]
        self.up = [linear(f"up.{n}", widths[n + 1], widths[n]) for n in upper]
        self.decoders = [block(f"decoders.{n}", widths[n]) for n in upper]
        self.head = linear("head", widths[0], len(self.scheme))
        if left:
            raise ValueError(*left)

    def logits(self, voxels: Voxels) -> tuple[np.ndarray, np.ndarray]:
        """(V, len(scheme) and padding) for one tile, and the row of `voxels` that each row stands for."""
        levels, order = build_pyramid(voxels, len(self.settings.widths))
        return self._from_level(0, levels, voxels.size_m, []), order

    def _from_level(self, depth: int, levels: list[Level], voxel_m: float, children: list[np.ndarray]) -> np.ndarray:
        """The U from this level down and back, and the layer that leads on from it.

        To bound the memory, it uses up `levels` and `children`, which holds the values pooled from the level before.
        """
        neighbours, parent = levels[0].neighbours, levels[0].parent
        if depth:
            x = dense((*feature_tables(levels.pop(0), voxel_m), children.pop()), self.down[depth - 1])
        else:
            x = dense(feature_tables(levels.pop(0), voxel_m), *self.stem)
        blocks = self.encoders[depth]
        for block in blocks if levels else blocks[:-1]:
            x = block(x, neighbours)
        last = self.decoders[depth] if levels else blocks[-1]
        if levels:
            inference.add_parents(
                x, parent, self._from_level(depth + 1, levels, voxel_m, [inference.pooled(x, parent)])
            )
        return last(x, neighbours, self.up[depth - 1] if depth else self.head)


def _in_columns(weight: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The weights for inputs that lie in `columns` of a wider table."""
    wide = np.zeros((len(weight), columns.max() + 1), weight.dtype)
    wide[:, columns] = weight
    return wide


def load_compiled(path: Path) -> CompiledLite | None:
    """None for the weights of another network, and for a faulty file, whose fault `load_weights` will name."""
    try:
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["uav_seg"])
            if (header["version"], header["model"]) != (FORMAT_VERSION, CompiledLite.name):
                return None
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        network = CompiledLite(LiteSettings.of(header["settings"]), arrays)
        return network if header["classes"] == list(network.scheme.names) else None
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, AttributeError):
        return None
