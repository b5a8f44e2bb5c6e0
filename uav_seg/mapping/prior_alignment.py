"""Whether scans lie where a prior map says that they should.

A good share of matches proves little, since level ground matches after any shift along it. So the given placement
must also beat every rival: the same placement shifted or turned a little.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

CELL_M = 0.5
RANGE_M = 60.0
LEAST_SHARE = 0.6
_STANDING_M, _PLOT_M = 1.5, 5.0  # a return this far above the lowest in its plot is not ground
_LEAST_ODDS, _LEAST_LEAD = 1.5, 15  # cells that only we match, against those that only a rival does
_SHIFTS_M, _TURNS_DEG = (2.0, 5.0), (5.0, 15.0)
_SIDE = int(2 * (RANGE_M + max(_SHIFTS_M)) / CELL_M) + 4


def misfit(points: np.ndarray, wires: np.ndarray, returns: np.ndarray, centre: np.ndarray) -> str | None:
    """Why the returns round `centre` do not confirm a prior's points and wires, each (N, 3); or None if they do."""
    returns = returns[np.linalg.norm(returns - centre, axis=1) < RANGE_M] - centre
    returns = returns[np.unique(np.ravel_multi_index(_cells(returns), (_SIDE,) * 3), return_index=True)[1]]
    surfaces, covered = _surfaces(points - centre, wires - centre)
    returns = returns[covered[_cells(returns)[:2]]]  # what lies beyond the prior's edge says nothing
    if len(returns) < 10 * _LEAST_LEAD:
        return f"only {len(returns)} of the cells seen within {RANGE_M:g} m lie over it"
    matched = surfaces[_cells(returns)]
    leads = {}
    for name, moved in _rivals(returns).items():
        theirs = surfaces[_cells(moved)] | ~covered[_cells(moved)[:2]]
        leads[name] = (matched & ~theirs).sum(), (surfaces[_cells(moved)] & ~matched).sum()
    best = max(leads, key=lambda name: leads[name][1] - leads[name][0])
    hint = f"; they fit better {best}" if leads[best][1] > leads[best][0] + _LEAST_LEAD else ""
    standing = matched[_standing(returns)]  # a few may all be dust
    share = min(matched.mean(), standing.mean() if len(standing) > 3 * _LEAST_LEAD else 1.0)
    if hint or share < LEAST_SHARE:
        return f"{share:.0%} of the scans' cells match it{hint}"
    close = [name for name, (ours, theirs) in leads.items() if ours < _LEAST_ODDS * theirs + _LEAST_LEAD]
    return f"the scans fit it about as well {close[0]}; bring more structure into view" if close else None


def _cells(offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple((offsets / CELL_M + _SIDE / 2).astype(np.int64).T)


def _in_grid(offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    return _cells(offsets[(np.abs(offsets) < (_SIDE / 2 - 1) * CELL_M).all(axis=1)])


def _surfaces(offsets: np.ndarray, wires: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells next to the prior's points or to the walls under them, and the columns that it covers."""
    solid = np.zeros((_SIDE,) * 3, bool)
    solid[_in_grid(offsets)] = True
    filled = np.max(solid, axis=2)
    top = np.where(filled, _SIDE - 1 - solid[:, :, ::-1].argmax(axis=2), _SIDE)
    # An aerial survey has no walls, which are most of what a drone sees: they hang from each step in the top surface.
    foot, levels = ndimage.minimum_filter(top, 3), np.arange(_SIDE)
    solid |= filled[..., None] & (foot[..., None] <= levels) & (levels <= top[..., None])
    solid[_in_grid(wires)] = True
    for axis in range(3):
        rows = solid.swapaxes(0, axis)
        rows[1:] |= rows[:-1]
        rows[:-1] |= rows[1:]
    return solid, ndimage.binary_fill_holes(ndimage.maximum_filter(solid.any(axis=2), 3))


def _standing(offsets: np.ndarray) -> np.ndarray:
    _, plot = np.unique(np.floor(offsets[:, :2] / _PLOT_M) @ [1, 1000], return_inverse=True)
    lowest = np.full(plot.max() + 1, np.inf)
    np.minimum.at(lowest, plot, offsets[:, 2])
    return offsets[:, 2] > lowest[plot] + _STANDING_M


def _rivals(offsets: np.ndarray) -> dict[str, np.ndarray]:
    rivals = {}
    ways = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.7, 0.7, 0), (0.7, -0.7, 0)])
    for sign in (1, -1):
        for shift in np.concatenate([sign * size * ways for size in _SHIFTS_M]) + 0.0:
            rivals["when shifted by ({:g}, {:g}, {:g}) m in the odometry's frame".format(*shift)] = offsets + shift
        for turn in sign * np.array(_TURNS_DEG):
            rivals[f"when turned by {turn:g}°"] = Rotation.from_euler("z", turn, degrees=True).apply(offsets)
    return rivals
