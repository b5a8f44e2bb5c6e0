"""Wires on poles hang as close as the strands of a bundle, but alike, so they part in the span's cross-section."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from uav_seg.lines.catenary import Wire
from uav_seg.lines.groups import members
from uav_seg.lines.measured.hits import Hits
from uav_seg.lines.measured.traces import LEAST_HITS, Fit, fitted, offsets, rows_along, shifted

POLE_HEAD_M = 4.2  # all the wires of a pole line are this near each other; bundled phases never are
_SECTION_PIXEL_M, _SECTION_BLUR_M = 0.04, (0.1, 0.06)  # a beam's width blurs a wire more sideways than in height
_STRAND_M = 0.3
_LEAST_FIT_RETURNS = 32


def strands_of(fits: list[Fit], hits: Hits) -> list[Fit]:
    """The single wires among all the hits round these fits; none if they do not part."""
    near = np.unique(np.concatenate([rows_along(_clear_of_poles(wire), POLE_HEAD_M, hits) for wire, _ in fits]))
    xyz = hits.xyz[near]
    if len(xyz) < LEAST_HITS:
        return []
    guesses = [_shared_shape(shape, xyz) for shape in (fitted(xyz)[0], *(wire for wire, _ in fits[:3]))]
    shape, places, _ = max(guesses, key=lambda guess: guess[2])
    distance, strand = cKDTree(places).query(offsets(shape, xyz))
    strands = []
    for rows in members(np.where(distance < _STRAND_M, strand, -1), len(places)):
        spread = _spread(shape, xyz[rows]) / (shape.last - shape.first) if len(rows) >= LEAST_HITS else 0
        if spread > 0.45 and len(rows) >= _LEAST_FIT_RETURNS:
            strands.append(fitted(xyz[rows]))
        elif spread > 0.2:  # too few for a fit of its own
            strands.append((shifted(shape, np.median(offsets(shape, xyz[rows]), axis=0)), xyz[rows]))
    return strands


def _clear_of_poles(wire: Wire) -> Wire:
    room = min(1.0, (wire.last - wire.first) / 4)
    return wire._replace(first=wire.first + room, last=wire.last - room)


def _shared_shape(shape: Wire, xyz: np.ndarray) -> tuple[Wire, np.ndarray, float]:
    """Moves each return onto one wire, and fits that. Also gives the wires' offsets from it, and how sharp they are."""
    for _ in range(4):
        section = offsets(shape, xyz)
        peaks = _peaks(section)[0]
        distance, strand = cKDTree(peaks).query(section)
        moved = xyz - peaks[strand] @ np.array([(-shape.north, shape.east, 0.0), (0.0, 0.0, 1.0)])
        shape = fitted(moved[distance <= max(_STRAND_M, np.median(distance))])[0]
    return shape, *_peaks(offsets(shape, xyz))


def _spread(wire: Wire, xyz: np.ndarray) -> float:
    return float(np.ptp(np.quantile(wire.stations(xyz), (0.2, 0.8))))


def _peaks(section: np.ndarray) -> tuple[np.ndarray, float]:
    """(P, 2) places where the returns of a cross-section are densest, and the mean density at a return."""
    section = section.clip(-2 * POLE_HEAD_M, 2 * POLE_HEAD_M)
    low = section.min(axis=0) - 0.5
    pixels = ((section - low) / _SECTION_PIXEL_M).astype(int)
    density = np.zeros(pixels.max(axis=0) + int(0.5 / _SECTION_PIXEL_M))
    np.add.at(density, tuple(pixels.T), 1.0)
    density = ndimage.gaussian_filter(density, np.divide(_SECTION_BLUR_M, _SECTION_PIXEL_M))
    highest = ndimage.maximum_filter(density, 2 * int(_STRAND_M / _SECTION_PIXEL_M) + 1)
    peaks = np.argwhere((density == highest) & (density > density.max() / 30))
    return low + (peaks + 0.5) * _SECTION_PIXEL_M, float(density[tuple(pixels.T)].mean())
