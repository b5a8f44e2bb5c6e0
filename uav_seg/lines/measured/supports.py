"""A support, measured: where it stands, how it leans, and the outline of its arms and peaks."""

import numpy as np

from uav_seg.lines.groups import rows_of
from uav_seg.lines.measured.structures import Structure
from uav_seg.lines.model import TALLEST_POLE_M, Outline, Tower, offsets_from

_SLICES, _LEAST_SLICES, _SLICE_RETURNS = 16, 5, 3
_LEAST_SCATTER_M = 0.03
_MOST_LEAN_ERROR_DEG = 1.0
_HELD_M = 2.0  # a wire that is further than this beside or over a support's returns hangs from a part that was not seen
# These are shares of a support's height.
PEAK_SHARE = 0.45  # the most that a peak stands over the highest phase
_OVERHANG_SHARE = 0.12  # the most that an arm reaches past its wire
_TOP_SHARE = 0.06  # what is this near the top belongs to a peak
_TIER_SHARE = 0.07  # arms are further than this over one another, and longer than this
_LOWEST_ARM_SHARE = 0.3
_MOST_DOUBT_SHARE, _POLE_DOUBT_SHARE = 0.3, 0.06
_WELL_SEEN_RETURNS = 300
_DOUBT_GAPS = 10.0  # a slim peak may rise this many of the mean steps between a support's returns over the highest


def measure(structure: Structure, name: str, heading: np.ndarray, held: np.ndarray) -> Tower:
    """`heading` is the line's direction there, and `held` the (W, 3) places at which wires meet it."""
    axes, ground = np.array([heading, (heading[1], -heading[0])]), structure.ground
    z, plan = structure.xyz[:, 2] - ground, (structure.xyz[:, :2] - structure.centre) @ axes.T
    wires = offsets_from(structure.centre, heading, held)[1]
    highest = held[:, 2].max(initial=-np.inf)
    spans_them = ((plan[:, 1].min() - _HELD_M < wires) & (wires < plan[:, 1].max() + _HELD_M)).all()
    is_whole = bool(structure.is_plain and spans_them and structure.bare[:, 2].max() > highest - _HELD_M)
    offset, slope, errors = np.transpose([_axis(z, across) for across in plan.T])
    lean, error = slope @ axes, np.hypot(*errors)
    if not (is_whole and np.degrees(error) < _MOST_LEAN_ERROR_DEG):
        # The median leans to the side that was seen. The arms, or else the wires, are even about the axis.
        across = plan[z > _LOWEST_ARM_SHARE * z.max(), 1] if is_whole else wires if len(wires) > 1 else np.zeros(1)
        offset, lean, error = np.array([0, (across.min() + across.max()) / 2]), np.full(2, np.nan), np.nan
    foot = np.append(structure.centre + offset @ axes, ground)
    return Tower(
        name=name,
        position=foot,
        height_m=float(max(structure.top, highest) - ground),
        radius_m=float(np.hypot(*(structure.bare[:, :2] - foot[:2]).T).max(initial=0.0)),
        lean_deg=float(np.degrees(np.arctan(np.hypot(*lean)))),
        lean_error_deg=float(np.degrees(error)),
        lean_bearing_deg=float(np.degrees(np.arctan2(*lean)) % 360),
        seen=structure.seen,
        outline=_outline(structure, foot, heading, held, is_whole and not structure.is_cut),
    )


def _outline(structure: Structure, foot: np.ndarray, heading: np.ndarray, held: np.ndarray, is_whole: bool) -> Outline:
    xyz = structure.bare if is_whole else np.vstack([structure.xyz, held])
    top = max(xyz[:, 2].max(), held[:, 2].max(initial=-np.inf))
    height, right = top - foot[2], offsets_from(foot[:2], heading, xyz)[1]
    most = _POLE_DOUBT_SHARE if structure.is_slim and height < TALLEST_POLE_M and len(held) else _MOST_DOUBT_SHARE
    doubt = height * min(_DOUBT_GAPS / len(xyz), most) if is_whole else PEAK_SHARE * height
    at_top = np.flatnonzero(xyz[:, 2] >= xyz[:, 2].max() - _TOP_SHARE * height)
    peaks = xyz[at_top[[right[at_top].argmin(), right[at_top].argmax()]]]
    peaks[:, 2] = top
    if not is_whole:
        overhang = _OVERHANG_SHARE * height * np.array([heading[1], -heading[0], 0])
        return Outline(
            foot, heading, np.vstack([xyz, held - overhang, held + overhang]), xyz[:0], peaks, doubt, False, held
        )
    tips = np.concatenate([_tips(side * right, xyz[:, 2] - foot[2], height) for side in (-1, 1)])
    return Outline(foot, heading, xyz, xyz[tips], peaks, doubt, True, held)


def _tips(out: np.ndarray, z: np.ndarray, height: float) -> np.ndarray:
    """The rows of the returns that reach furthest out at their height, and overhang what is under them."""
    tier, tips = max(_TIER_SHARE * height, 0.5), []
    left = np.flatnonzero((out > tier) & (z > _LOWEST_ARM_SHARE * height))
    while len(left):
        tip = left[out[left].argmax()]
        under = (z < z[tip] - tier / 2) & (z > z[tip] - 1.2 * tier)
        is_tip = out[tip] >= out[np.abs(z - z[tip]) < tier].max() and out[tip] > out[under].max(initial=0.0) + tier / 4
        inward = (np.abs(z - z[tip]) < tier / 5) & (out > 0.5 * out[tip]) & (out < 0.75 * out[tip])
        if is_tip and (inward.any() or len(z) < _WELL_SEEN_RETURNS):  # a jumper hangs clear of the body
            tips.append(tip)
        left = left[np.abs(z[left] - z[tip]) >= tier]
    return np.array(tips, int)


def _axis(z: np.ndarray, across: np.ndarray) -> tuple[float, float, float]:
    """In one side view, the line through the middles of level slices: its place at z = 0, slope and slope's error.

    A middle is midway between the outermost returns, since their mean leans to the face that the scanner saw best.
    """
    levels = (z / max(z.max(), _LEAST_SCATTER_M) * _SLICES).clip(0).astype(int)
    slices = [rows for rows in rows_of(levels) if len(rows) >= _SLICE_RETURNS]
    if len(slices) < _LEAST_SLICES:
        return np.nan, np.nan, np.nan
    height, low, high = np.transpose([(z[rows].mean(), across[rows].min(), across[rows].max()) for rows in slices])
    # The body narrows steadily. Wider slices hold arms, which may be lopsided; narrower ones lack a face.
    body = np.polyval(_median_line(height, high - low), height)
    whole = np.abs(high - low - body) < 0.3 * np.abs(body) + 0.3
    if whole.sum() < _LEAST_SLICES:
        return np.nan, np.nan, np.nan
    height, middle = height[whole], (low + high)[whole] / 2
    slope, offset = _median_line(height, middle)
    scatter = max(1.48 * np.median(np.abs(middle - offset - slope * height)), _LEAST_SCATTER_M)
    chance = 2 * scatter / np.linalg.norm(height - height.mean())  # medians are less sure than means
    # Where a face is half seen, the means part from the middles, and the middles are off too.
    bias = (_median_line(height, np.array([across[rows].mean() for rows in slices])[whole])[0] - slope) / 2
    return offset, slope, float(np.hypot(chance, bias))


def _median_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Siegel's slope and offset, by repeated medians. SciPy has it too, but `scipy.stats` takes 0.5 s to import."""
    others = ~np.eye(len(x), dtype=bool)
    slopes = np.subtract.outer(y, y)[others] / np.subtract.outer(x, x)[others]
    slope = float(np.median(np.median(slopes.reshape(len(x), -1), axis=1)))
    return slope, float(np.median(y - slope * x))
