"""A survey's labelled points, sorted into squares of the ground plan so that any part can be read back alone."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import IO, TypeVar

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.lines.groups import members
from uav_seg.lines.patch import Patch
from uav_seg.runtime.threads import in_order, usable_cores

Progress = Callable[[float, float, str], None]  # done, total, stage
Item = TypeVar("Item")
Result = TypeVar("Result")

NOISE = np.uint8(0x80)  # added to the label of a point that its survey withholds, or calls noise
SQUARE_M = 32.0
_BLOCK_SQUARES = 8  # along a block's side, unless that would hold too many points
_BLOCK_POINTS = 1_500_000
_MOST_THREADS = 4  # each holds a block
_FARTHEST_M = 1e9  # beyond this a coordinate is no place on Earth
_ROW = 1 << 32  # keys count squares along y first
_RECORD = np.dtype([("xyz", "f4", 3), ("label", "u1")])  # x and y from the square's corner


class PointStore:
    """Takes chunks of (xyz, labels) in any order, and keeps 13 bytes a point in `file`, or else in memory."""

    def __init__(self, chunks: Iterable[tuple[np.ndarray, np.ndarray]], file: IO[bytes] | None = None) -> None:
        self._file, self._reading = file or io.BytesIO(), Lock()
        self.counts = np.zeros(len(Label), np.int64)  # of points, by label
        runs = np.concatenate([np.empty((0, 3), np.int64), *(self._add(*chunk) for chunk in chunks)])
        self._runs = runs[np.argsort(runs[:, 0], kind="stable")]  # a square's key, a place in the file, a count
        self._keys = np.ascontiguousarray(self._runs[:, 0])

    def within(self, box: np.ndarray, border_m: float = 0.0) -> Patch:
        """`box` is (2, 2): its low and high corner."""
        box = box + np.array([[-border_m], [border_m]])
        (west, south), (east, north) = np.floor(box / SQUARE_M).astype(np.int64)
        ranges = np.searchsorted(self._keys, np.arange(west, east + 1)[:, None] * _ROW + (south, north + 1))
        runs = np.concatenate([self._runs[first:stop] for first, stop in ranges])
        with self._reading:
            records = np.frombuffer(b"".join(self._read(place, count) for _, place, count in runs.tolist()), _RECORD)
        xyz = records["xyz"].astype(np.float64)
        xyz[:, :2] += (_squares(runs[:, 0]) * SQUARE_M).repeat(runs[:, 2], axis=0)
        kept = inside(xyz, box)
        labels = records["label"][kept]
        return Patch(xyz.compress(kept, axis=0), labels & ~NOISE, labels >= NOISE)

    def blocks(self, least_points: int = 1) -> list[np.ndarray]:
        """Boxes that hold every point once, and few enough each to be worked on in memory."""
        return list(_blocks(_squares(self._keys), self._runs[:, 2], _BLOCK_SQUARES, least_points))

    def _add(self, xyz: np.ndarray, labels: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero((np.abs(xyz) < _FARTHEST_M).all(axis=1))
        x, y = (np.floor(xyz[rows, axis] / SQUARE_M).astype(np.int64) for axis in (0, 1))
        order = np.argsort(x * _ROW + y, kind="stable")
        rows, keys = rows[order], (x * _ROW + y)[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
        counts = np.diff(firsts, append=len(keys))
        corners = np.pad(_squares(keys[firsts]) * SQUARE_M, ((0, 0), (0, 1)))
        records = np.empty(len(rows), _RECORD)
        records["xyz"], records["label"] = xyz.take(rows, axis=0) - corners.repeat(counts, axis=0), labels[rows]
        places = self._file.tell() + firsts * _RECORD.itemsize
        self._file.write(records.tobytes())
        self.counts += np.bincount(records["label"] & ~NOISE, minlength=len(Label))
        return np.column_stack([keys[firsts], places, counts])

    def _read(self, place: int, count: int) -> bytes:
        self._file.seek(place)
        return self._file.read(count * _RECORD.itemsize)


def on_cores(job: Callable[[Item], Result], items: Sequence[Item], progress: Progress, stage: str) -> Iterator[Result]:
    """The result of a job for each block or span, in order."""
    threads = min(usable_cores(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        progress(0, len(items), stage)
        for done, result in enumerate(in_order(pool, job, items, threads + 1), 1):
            progress(done, len(items), stage)
            yield result


def inside(xyz: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Which points are over a (2, 2) box. Boxes that touch share none."""
    x, y = xyz[:, 0], xyz[:, 1]
    return (x >= box[0, 0]) & (x < box[1, 0]) & (y >= box[0, 1]) & (y < box[1, 1])


def _squares(keys: np.ndarray) -> np.ndarray:
    x = (keys + _ROW // 2) // _ROW
    return np.column_stack([x, keys - x * _ROW])


def _blocks(squares: np.ndarray, counts: np.ndarray, side: int, least: int) -> Iterator[np.ndarray]:
    blocks, block = np.unique(squares // side, axis=0, return_inverse=True)
    for own in members(block.ravel(), len(blocks)):
        if counts[own].sum() > _BLOCK_POINTS and side > 1:
            yield from _blocks(squares[own], counts[own], side // 2, 1)
        elif counts[own].sum() >= least:
            yield np.array([squares[own].min(axis=0), squares[own].max(axis=0) + 1]) * SQUARE_M
