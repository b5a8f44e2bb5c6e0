"""A label for every point of a cloud."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.errors import InputError
from uav_seg.models.catalogue import weights_path
from uav_seg.models.compiled_lite import CompiledLite, load_compiled
from uav_seg.ops.layers.inference import most_probable
from uav_seg.ops.voxels.grid import Voxels, voxelise
from uav_seg.runtime.threads import usable_cores
from uav_seg.segmentation.tiles import Tile, close_gaps, cut_tiles, in_batches

if TYPE_CHECKING:
    from uav_seg.models.network import Network

MOST_THREADS = 4  # each holds a tile in memory


@dataclass(frozen=True)
class Segmentation:
    labels: np.ndarray  # (N,) uint8 Label
    confidence: np.ndarray  # (N,) float32, the network's probability for that label
    fine: np.ndarray | None = None  # (N,) uint8 Fine, of wires and insulators, from a network that tells their kinds

    def __getitem__(self, rows: np.ndarray) -> "Segmentation":
        return Segmentation(self.labels[rows], self.confidence[rows], None if self.fine is None else self.fine[rows])

    def __setitem__(self, rows: np.ndarray, part: "Segmentation") -> None:
        self.labels[rows], self.confidence[rows] = part.labels, part.confidence
        if self.fine is not None:
            self.fine[rows] = part.fine


class Segmenter:
    """Labels clouds. The labels do not depend on the number of threads."""

    def __init__(
        self, network: "Network | CompiledLite", threads: int | None = None, tile_voxels: int | None = None
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        self.network = network
        self.threads = threads or usable_cores()
        self.tile_voxels = tile_voxels or network.tile_voxels
        self.has_fine = network.settings.classes == "fine"
        self.takes_scattered = isinstance(network, CompiledLite)  # on a GPU, a tile costs by its area

    def segment(self, xyz: np.ndarray, progress: Callable[[float], None] | None = None) -> Segmentation:
        """xyz is (N, 3), in metres, with z up. A point that is not finite gets OTHER, with no confidence.

        `progress` is called with the share of the work that is done.
        """
        if np.ndim(xyz) != 2 or np.shape(xyz)[1] != 3:
            raise InputError(f"points must have the shape (N, 3), not {np.shape(xyz)}")
        if not isinstance(self.network, CompiledLite):
            from uav_seg.segmentation import inference

            if inference.stays_on_device(self.network, len(xyz)):
                return Segmentation(*inference.label_cloud(self.network, xyz, self.tile_voxels, progress))
        voxels, voxel_of_point = voxelise(xyz, self.network.settings.voxel_m)

        def label(tiles: list[Tile]) -> tuple[np.ndarray, Segmentation]:
            own = np.concatenate([tile.own for tile in tiles])
            found = self.label_tiles([voxels[tile.rows] for tile in tiles], own)
            return np.concatenate([tile.rows for tile in tiles])[own], found[own]

        found, done = self._unlabelled(len(voxels) + 1), 0  # the last row is for the points with no voxel
        batches = in_batches(cut_tiles(voxels, self.tile_voxels, self.takes_scattered), lambda tile: len(tile.rows))
        pool = ThreadPoolExecutor(min(self.threads, MOST_THREADS))
        try:
            for rows, part in pool.map(label, batches):
                found[rows], done = part, done + len(rows)
                if progress:
                    progress(done / len(voxels))
        finally:
            pool.shutdown(cancel_futures=True)
        return found[voxel_of_point]

    def label_tiles(self, tiles: Sequence[Voxels], own: np.ndarray) -> Segmentation:
        """A row for each voxel of the tiles laid end to end, on one thread. Only those that are `own` must be right."""
        if not isinstance(self.network, CompiledLite):
            from uav_seg.segmentation import inference

            return Segmentation(*inference.label_tiles(self.network, tiles, own))
        found = self._unlabelled(len(own))
        for tile, start in zip(tiles, accumulate(map(len, tiles), initial=0), strict=False):
            logits, order = self.network.logits(close_gaps(tile, 1 << len(self.network.settings.widths)))
            found[order + start] = self._decide(logits)
        return found

    def warm_up(self) -> None:
        """Loads the kernels, so that the first real cloud is not late."""
        self.segment(np.eye(3))

    def _decide(self, logits: np.ndarray) -> Segmentation:
        scheme = self.network.scheme
        if self.has_fine:
            from uav_seg.segmentation.decisions import decide_arrays

            return Segmentation(*decide_arrays(scheme, _softmax(logits[:, : len(scheme)])))
        best, confidence = most_probable(logits, len(scheme))
        return Segmentation(scheme.labels.take(best), confidence)

    def _unlabelled(self, count: int) -> Segmentation:
        fine = np.zeros(count, np.uint8) if self.has_fine else None
        return Segmentation(np.full(count, Label.OTHER, np.uint8), np.zeros(count, np.float32), fine)


def load_segmenter(model: str | Path = "auto", device: str = "auto", threads: int | None = None) -> Segmenter:
    """`model` is `auto`, a shipped model's name or a weights file; `device` is `auto`, `cpu`, `cuda` or `cuda:N`."""
    if device_kind(device) == "cpu" and (compiled := load_compiled(weights_path(model))):
        return Segmenter(compiled, threads)

    from uav_seg.models.devices import choose_device
    from uav_seg.models.weights_file import load_weights

    return Segmenter(load_weights(model, choose_device(device)), threads)


def device_kind(device: str) -> str:
    """`cpu` or `cuda`. PyTorch takes a second to import, so it is asked only if there may be a GPU."""
    if device == "cpu":
        return "cpu"
    if device == "auto" and sys.platform == "linux":
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            return "cpu"

    from uav_seg.models.devices import choose_device

    return choose_device(device).type


def _softmax(logits: np.ndarray) -> np.ndarray:
    """(V, C) to (C, V)."""
    weights = logits.T.copy()
    weights -= weights.max(0)
    np.exp(weights, out=weights)
    return np.divide(weights, weights.sum(0), out=weights)
