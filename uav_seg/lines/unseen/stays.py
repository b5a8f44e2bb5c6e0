"""The space of a support's stays (guy wires), which are steep and thin, and seldom return."""

from collections.abc import Iterator

import numpy as np

from uav_seg.lines.model import LEAST_PYLON_M, Envelope, Outline

REACH_SHARE = 0.8  # of a support's height: how far from it a stay may be anchored
_LAYERS = 5
_LEAST_SIGNS = 1, 3  # returns from stays: round a pole, and round a tower
_SIGNS_SHARE = 0.6  # of its height: higher returns may be from the line's own wires
_STEEPEST = 0.25  # level metres of a stay for each that it drops
_BASE_SHARE, _BASE_RETURNS = 0.35, 8  # of its height
_SPLAY_SHARE = 0.028  # of its height: a tower whose base is shorter than twice this along the line cannot stand alone
_SHAFT_M = 1.5


def stays(outline: Outline, loose: np.ndarray) -> Iterator[Envelope]:
    """A stepped pyramid round a support that cannot stand without stays, or among (N, 3) loose returns from them."""
    height, (foot, reach) = outline.height_m, (outline.foot, REACH_SHARE * outline.height_m)
    fixed_at = (
        outline.top if height < LEAST_PYLON_M else max(outline.lowest_wire + outline.string_m, foot[2] + height / 2)
    )
    out = np.abs(outline.offsets(loose)).max(axis=0) - outline.half_width_m(loose[:, 2])
    drop = fixed_at - loose[:, 2]
    under = (drop > 2 * outline.string_m) & (loose[:, 2] < foot[2] + _SIGNS_SHARE * height)
    under &= (out > _STEEPEST * drop) & (out < REACH_SHARE * drop)
    if under.sum() >= _LEAST_SIGNS[int(height > LEAST_PYLON_M)] or _cannot_stand(outline):
        body = np.abs(outline.offsets(outline.xyz)[1]).max() / 2
        for layer in range(_LAYERS):
            half = reach * (1 - layer / _LAYERS)
            top = foot[2] + (fixed_at - foot[2]) * (layer + 1) / _LAYERS
            xy = foot[:2] + np.outer((-half, half), outline.heading)
            yield Envelope(xy, *(np.full(2, value) for value in (max(half, body), foot[2] - reach / 2, top)))


def _cannot_stand(outline: Outline) -> bool:
    """A V or a portal: wide across the line, and with no splay along it."""
    if outline.height_m < LEAST_PYLON_M:
        return False
    along, right = np.abs(outline.offsets(outline.xyz))
    share = (outline.xyz[:, 2] - outline.foot[2]) / outline.height_m
    base, waist = share < _BASE_SHARE, (share > _BASE_SHARE) & (share < 2 * _BASE_SHARE)
    if min(base.sum(), waist.sum()) < _BASE_RETURNS:
        return False
    return bool(np.quantile(along[base], 0.9) < _SPLAY_SHARE * outline.height_m and np.median(right[waist]) > _SHAFT_M)
