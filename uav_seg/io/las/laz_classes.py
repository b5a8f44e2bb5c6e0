"""New classes in a LAZ file of point formats 6 to 10, without compressing its other fields again.

Such a file is cut into chunks, and a chunk holds each field as a layer of its own. No layer depends on that of the
classes, so the others are copied as they are. The result is, byte for byte, what the LAZ compressor would write.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import laspy
import numpy as np
from numba import njit

from uav_seg.io.las.header import chunk_head

CLASS_BYTE = 16  # of a record
CLASS_LAYER = 2

# The format's range coder: a 32-bit interval, and adaptive counts of 256 symbols that are scaled to 15 bits.
FULL, SHORTEST, SYMBOLS, SHARE_BITS = (1 << 32) - 1, 1 << 24, 256, 15
CHANNELS, CONTEXTS = 4, 64


def reclassified_chunks(
    source: BinaryIO,
    point_format: laspy.PointFormat,
    table: Sequence[tuple[int, int]],
    parts: Iterable[tuple[np.ndarray, np.ndarray]],
) -> Iterator[bytes]:
    """The chunks that follow in `source`, whose points and bytes `table` counts. `parts` are records and codes."""
    layout = chunk_head(point_format)
    rows = (np.column_stack([part["bit_fields"], part["classification_flags"], codes]) for part, codes in parts)
    waiting = np.empty((0, 3), np.uint8)
    for points, size in table:
        pieces = [waiting]
        while sum(map(len, pieces)) < points:
            pieces.append(next(rows))
        waiting = np.concatenate(pieces) if len(pieces) > 1 else waiting
        chunk = source.read(size)
        yield _reclassified(chunk, layout, waiting[:points]) if points else chunk
        waiting = waiting[points:]
    for _ in rows:  # lets the parts' generator end
        pass


def _reclassified(chunk: bytes, layout: np.dtype, rows: np.ndarray) -> bytes:
    head, codes = np.frombuffer(chunk, layout, 1).copy(), rows[:, 2]
    sizes = head["layer_bytes"][0]
    start = layout.itemsize + int(sizes[:CLASS_LAYER].sum())
    end = start + int(sizes[CLASS_LAYER])
    layer = _encode(rows).tobytes() if (codes != codes[0]).any() else b""
    head["first_record"][0, CLASS_BYTE], sizes[CLASS_LAYER] = codes[0], len(layer)
    return b"".join([head.tobytes(), chunk[layout.itemsize : start], layer, chunk[end:]])


@njit(cache=True, nogil=True)
def _encode(rows: np.ndarray) -> np.ndarray:
    """The layer for rows of returns, flags and class. The first row is in the chunk's first record instead.

    A class is coded by how often it has followed the last class of its scanner channel, for single returns and others.
    """
    counts = np.empty((CHANNELS * CONTEXTS, SYMBOLS), np.int64)
    starts = np.empty((CHANNELS * CONTEXTS, SYMBOLS + 1), np.int64)
    period, until = np.zeros(CHANNELS * CONTEXTS, np.int64), np.zeros(CHANNELS * CONTEXTS, np.int64)
    last = np.zeros(CHANNELS, np.int64)  # each channel's class, plus one
    last[rows[0, 1] >> 4 & 3] = rows[0, 2] + 1
    out, size = np.empty(2 * len(rows) + 8, np.uint8), 0
    base, length = 0, FULL
    for i in range(1, len(rows)):
        channel, code = rows[i, 1] >> 4 & 3, np.int64(rows[i, 2])
        before = last[channel] - 1 if last[channel] else rows[i - 1, 2]
        is_single = (rows[i, 0] & 15 == 1) & (rows[i, 0] >> 4 <= 1)
        model, last[channel] = np.uint64(channel * CONTEXTS + 2 * (before & 31) + is_single), code + 1
        if not until[model]:
            period[model] = until[model] = _adapt(counts[model], starts[model], period[model])
        unit = length >> SHARE_BITS
        skipped = starts[model, code] * unit
        length = (length if code == SYMBOLS - 1 else starts[model, code + 1] * unit) - skipped
        base += skipped
        if base > FULL or length < SHORTEST:
            size, base, length = _flush(out, size, base, length)
        counts[model, code] += 1
        until[model] -= 1
    # One or two bytes name a number within the interval, and zeros fill up the four that the decoder reads ahead.
    is_wide = length > 2 * SHORTEST
    base, length = (base + SHORTEST, SHORTEST >> 1) if is_wide else (base + (SHORTEST >> 1), SHORTEST >> 9)
    size = _flush(out, size, base, length)[0]
    for _ in range(2 + is_wide):
        out[size], size = 0, size + 1
    return out[:size]


@njit(cache=True)
def _adapt(counts: np.ndarray, starts: np.ndarray, period: int) -> int:
    """Shares the interval out by the counts, and returns the next period. A period of zero begins a new model."""
    total = 0
    for symbol in range(SYMBOLS):
        counts[symbol] = counts[symbol] if period else 1
        total += counts[symbol]
    if total > 1 << SHARE_BITS:
        total = 0
        for symbol in range(SYMBOLS):
            counts[symbol] = (counts[symbol] + 1) >> 1
            total += counts[symbol]
    scale, below = (1 << 31) // total, 0
    for symbol in range(SYMBOLS):
        starts[symbol] = scale * below >> 31 - SHARE_BITS
        below += counts[symbol]
    return min(5 * period >> 2, 8 * (SYMBOLS + 6)) if period else (SYMBOLS + 6) // 2


@njit(cache=True)
def _flush(out: np.ndarray, size: int, base: int, length: int) -> tuple[int, int, int]:
    """Carries into the bytes that are written, and writes those that the interval has settled."""
    if base > FULL:
        at = size - 1
        while out[at] == 255:
            out[at], at = 0, at - 1
        out[at] += 1
        base &= FULL
    while length < SHORTEST:
        out[size], size = base >> 24, size + 1
        base, length = base << 8 & FULL, length << 8
    return size, base, length
