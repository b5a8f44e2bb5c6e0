"""Labels tiles with a PyTorch network; and on a GPU a whole cloud, which stays there from its points to its labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from uav_seg.cloud.classes import Label
from uav_seg.models.fusion import Fusion
from uav_seg.models.network import Network
from uav_seg.ops.voxels.grid import FARTHEST_M, Voxels
from uav_seg.ops.voxels.tensors import VoxelTensors, distinct_rows, divide, voxelise_tensor
from uav_seg.segmentation.decisions import Decisions, best_classes, decide
from uav_seg.segmentation.fusion import fuse
from uav_seg.segmentation.tiles import OVERLAP_SQUARES, SQUARE_M, add_squares, cut_boxes, in_batches

THREADS = torch.get_num_threads()
MOST_DEVICE_POINTS = 8_000_000  # voxelising them takes about 2.5 GB

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # the fields of a Segmentation


def label_tiles(network: Network, tiles: Sequence[Voxels], own: np.ndarray) -> Arrays:
    """As `Segmenter.label_tiles`."""
    device = network.device
    with _on_one_thread():
        found = _label(network, [VoxelTensors.of(tile, device) for tile in tiles], torch.tensor(own, device=device))
        return _on_host(network, found)


def stays_on_device(network: Network, points: int) -> bool:
    return network.device.type != "cpu" and points <= MOST_DEVICE_POINTS


@torch.inference_mode()
def label_cloud(
    network: Network, xyz: np.ndarray, tile_voxels: int, progress: Callable[[float], None] | None = None
) -> Arrays:
    """As `Segmenter.segment`, with the same tiles. The host sees only counts, by which it cuts them."""
    points = torch.tensor(np.ascontiguousarray(xyz, np.float64), device=network.device)
    finite = (points.abs() < FARTHEST_M).all(1).nonzero()[:, 0]
    if not len(finite):
        return _on_host(network, _unlabelled(len(points), network.device))
    voxels, voxel_of_point = voxelise_tensor(points[finite], network.settings.voxel_m)

    found, done = _unlabelled(len(voxels) + 1, network.device), 0  # the last row is for the points with no voxel
    for batch in in_batches(_cut_tiles(voxels, tile_voxels), lambda tile: len(tile[0])):
        rows, own = map(torch.cat, zip(*batch, strict=True))
        part, owned = _label(network, [voxels[tile] for tile, _ in batch], own), own.nonzero()[:, 0]
        for whole, values in zip(found, part, strict=True):
            whole[rows[owned]] = values[owned]
        done += len(owned)
        if progress:
            progress(done / len(voxels))
    rows = finite.new_full((len(points),), len(voxels)).index_copy_(0, finite, voxel_of_point)
    return _on_host(network, Decisions(*(values[rows] for values in found)))


def _cut_tiles(voxels: VoxelTensors, most_voxels: int) -> Iterator[tuple[Tensor, Tensor]]:
    """The `rows` and `own` of each tile that `cut_tiles` gives."""
    square = divide(voxels.cells[:, :2].double() * voxels.size_m, SQUARE_M).floor().long()
    occupied, place = distinct_rows(square)
    tally = torch.cat([occupied.T, place.bincount()[None]]).cpu().numpy()
    for box in cut_boxes(add_squares([tally]), most_voxels):
        low, high = square.new_tensor(np.stack([box.low, box.high]))
        outside = torch.maximum(low - square, square - high).amax(1)
        rows = (outside <= OVERLAP_SQUARES).nonzero()[:, 0]
        yield rows, outside[rows] <= 0


def _label(network: Network, tiles: Sequence[VoxelTensors], own: Tensor) -> Decisions:
    if isinstance(network, Fusion):
        return decide(network.scheme, *fuse(network, tiles, own))
    probability = network.probabilities(tiles)
    return decide(network.scheme, probability, best_classes(network.scheme, probability))


def _unlabelled(count: int, device: torch.device) -> Decisions:
    none = torch.zeros(count, dtype=torch.uint8, device=device)
    return Decisions(none + int(Label.OTHER), none.float(), none)


def _on_host(network: Network, found: Decisions) -> Arrays:
    fine = found.fine.cpu().numpy() if network.settings.classes == "fine" else None
    return found.labels.cpu().numpy(), found.confidence.cpu().numpy(), fine


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """Whole tiles in parallel scale far better than PyTorch's threads do inside such small matrices."""
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(THREADS)  # which is also what new threads start with
