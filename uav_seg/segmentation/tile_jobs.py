"""Labels the voxels of a working copy, tile by tile. A job carries its voxels, so a worker needs no shared disk."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.errors import InputError
from uav_seg.models.catalogue import SHIPPED, weights_path
from uav_seg.ops.features.heights import ground_under
from uav_seg.ops.voxels.grid import Voxels, merge_voxels, voxelise
from uav_seg.runtime.threads import in_order
from uav_seg.segmentation.scratch import Scratch, Stored
from uav_seg.segmentation.segmenter import Segmenter, load_segmenter
from uav_seg.segmentation.tiles import (
    OVERLAP_SQUARES,
    Box,
    add_squares,
    cut_boxes,
    in_batches,
    sort_by_square,
    tile_of,
)

# For each voxel. The label is written last, and a voxel is done once it has one.
RESULT = np.dtype([("ground_m", "f4"), ("confidence", "f4"), ("fine", "u1"), ("label", "u1")], align=True)
MOST_UNMERGED = 2_000_000  # voxels or squares

Job = tuple[Sequence[Voxels], np.ndarray]  # tiles, and which of their voxels, laid end to end, they own


@dataclass(frozen=True)
class Model:
    """Names a network in a way that holds on another machine."""

    name: str  # a shipped model's, or an absolute path
    device: str
    digest: str

    @classmethod
    def of(cls, model: str | Path, device: str, device_kind: str) -> "Model":
        path = weights_path(model, device_kind)
        name = path.stem if path in SHIPPED.values() else str(path.resolve())
        return cls(name, device, hashlib.sha256(path.read_bytes()).hexdigest())


@dataclass(frozen=True)
class _Source:
    """Where some of a tile's own voxels came from."""

    part: Stored
    rows: np.ndarray  # in that part
    tile_rows: np.ndarray


@lru_cache(maxsize=1)
def segmenter_of(model: Model) -> Segmenter:
    if Model.of(model.name, model.device, "cpu") != model:
        raise InputError(f"a worker has other weights for the model '{model.name}'; install the same release on all")
    return load_segmenter(model.name, model.device)


def store_voxels(scratch: Scratch, part: Stored, xyz: np.ndarray, voxel_m: float) -> None:
    voxels, voxel_of_point = voxelise(xyz, voxel_m)
    squares, order = sort_by_square(voxels)
    voxels = voxels[order]
    # The last row is for the points with no voxel.
    place, results = np.full(len(order) + 1, len(order), np.int32), np.zeros(len(order) + 1, RESULT)
    place[order], results["label"][-1] = np.arange(len(order)), Label.OTHER
    is_narrow = voxels.cells.min(initial=0) >= -(2**31) and voxels.cells.max(initial=0) < 2**31
    cells = voxels.cells.astype(np.int32) if is_narrow else voxels.cells  # each byte on disk costs time
    scratch.save(part, cells=cells, moments=voxels.moments, squares=squares)
    scratch.save(part, voxel_of_point=place.take(voxel_of_point), results=results)


def holds_voxels(scratch: Scratch, part: Stored, xyz: np.ndarray, voxel_m: float) -> bool:
    """Whether `store_voxels` has stored these same points."""
    voxels, voxel_of_point = voxelise(xyz, voxel_m)
    cells, rows, placed = scratch.load(part, "cells"), scratch.load(part, "voxel_of_point"), voxel_of_point >= 0
    is_same_set = np.array_equal(placed, rows < len(cells))
    return is_same_set and np.array_equal(cells[rows[placed]], voxels.cells[voxel_of_point[placed]])


def label_job(model: Model, job: Job) -> list[np.ndarray]:
    """RESULT for each voxel of each tile."""
    tiles, own = job
    found = segmenter_of(model).label_tiles(tiles, own)
    joined = np.zeros(len(found.labels), RESULT)
    joined["label"], joined["confidence"] = found.labels, found.confidence
    joined["fine"] = 0 if found.fine is None else found.fine
    results = np.split(joined, np.cumsum([len(tile) for tile in tiles[:-1]], dtype=int))
    for tile, result in zip(tiles, results, strict=True):
        result["ground_m"] = ground_under(tile.centres, result["label"] == Label.GROUND)
    return results


class TileJobs:
    """The tiles of a working copy whose parts have all been through `store_voxels`."""

    def __init__(
        self, scratch: Scratch, parts: Sequence[Stored], voxel_m: float, tile_voxels: int, scattered: bool
    ) -> None:
        self.scratch, self.voxel_m = scratch, voxel_m
        self.parts, corners, tally = [], [], [np.empty((4, 0), np.int64)]
        for part in parts:
            if (squares := np.array(scratch.load(part, "squares"))).size:
                self.parts.append(part)
                corners.append([squares[:2].min(axis=1), squares[:2].max(axis=1)])
                tally.append(squares)
            if sum(each.shape[1] for each in tally[1:]) > max(MOST_UNMERGED, tally[0].shape[1]):
                tally = [add_squares(tally)]
        self.corners = np.reshape(corners, (-1, 2, 2))
        # The largest go first, so that the cores run out of work together.
        boxes = sorted(cut_boxes(add_squares(tally), tile_voxels, scattered), key=lambda box: -box.voxels)
        self.batches = list(in_batches(boxes, lambda box: box.voxels))

    def run(self, model: Model, executor: Executor, ahead: int, progress: Callable[[int, int], None]) -> None:
        """Labels the tiles that an earlier run did not."""
        todo = [batch for batch in self.batches if not all(map(self._is_done, batch))]
        sources: deque[Sequence[list[_Source]]] = deque()

        def jobs() -> Iterator[Job]:
            for batch in todo:
                tiles, own, origins = zip(*map(self._gather, batch), strict=True)
                sources.append(origins)
                yield tiles, np.concatenate(own)

        results_by_job = in_order(executor, partial(label_job, model), jobs(), ahead)
        for done, results in enumerate(results_by_job, len(self.batches) - len(todo) + 1):
            for origins, result in zip(sources.popleft(), results, strict=True):
                for source in origins:
                    stored, values = self.scratch.load(source.part, "results", "r+"), result.take(source.tile_rows)
                    for name in RESULT.names or ():
                        stored[name][source.rows] = values[name]
            self.scratch.worth_keeping |= len(self.batches) > 1
            progress(done, len(self.batches))

    def _pieces(self, box: Box) -> Iterator[tuple[Stored, np.ndarray, np.ndarray]]:
        """Each part that the tile sees: its rows, and which of those the tile owns."""
        near = (self.corners[:, 0] <= box.high + OVERLAP_SQUARES) & (self.corners[:, 1] >= box.low - OVERLAP_SQUARES)
        for index in np.flatnonzero(near.all(axis=1)):
            tile = tile_of(box, self.scratch.load(self.parts[index], "squares"))
            if len(tile.rows):
                yield self.parts[index], tile.rows, tile.own

    def _is_done(self, box: Box) -> bool:
        return all(
            self.scratch.load(part, "results")["label"][rows[own]].all() for part, rows, own in self._pieces(box)
        )

    def _gather(self, box: Box) -> tuple[Voxels, np.ndarray, list[_Source]]:
        pieces, places, waiting = list(self._pieces(box)), [], []
        merged: list[Voxels] = []
        for index, (part, rows, _) in enumerate(pieces):
            cells, moments = (self.scratch.load(part, name).take(rows, axis=0) for name in ("cells", "moments"))
            waiting.append(Voxels(self.voxel_m, cells.astype(np.int64, copy=False), moments))
            # Points in no order put the same voxel in many parts. Merging keeps the rows of what was merged before.
            if index == len(pieces) - 1 or sum(map(len, waiting)) > MOST_UNMERGED:
                voxels, place = merge_voxels(merged + waiting)
                places += np.split(place, np.cumsum([len(each) for each in merged + waiting]))[len(merged) : -1]
                merged, waiting = [voxels], []
        placed = zip(pieces, places, strict=True)
        sources = [_Source(part, rows[own], place[own]) for (part, rows, own), place in placed if own.any()]
        owned = np.zeros(len(merged[0]), bool)
        for source in sources:
            owned[source.tile_rows] = True
        return merged[0], owned, sources
