"""Starts a live map again in a frame that has jumped."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.mapping.live_map import FREE, UNKNOWN, LiveMap

CARRIED_M = np.array([10.0, 10.0, 4.0])  # either side of the drone: room to stop, and to look round


class Jump(NamedTuple):
    """The same place and heading in the old frame and in the new."""

    before: np.ndarray
    after: np.ndarray
    turn: float


def carry_free_space(map: LiveMap, jump: Jump) -> None:
    """What was free round the drone still is. Without it, a drone that cannot see up or down could never move again."""
    old_state, old_origin, voxel = map.state, map.field.origin, map.field.voxel
    map.reset()
    map.mark_free(jump.after, jump.after)  # places the window
    half = np.minimum(CARRIED_M / voxel, np.array(map.state.shape) / 4).astype(int)
    offsets = np.mgrid[tuple(slice(-side, side + 1) for side in half)].reshape(3, -1).T
    cells = ((jump.after - map.field.origin) / voxel).astype(int) + offsets
    from_drone = map.field.origin + (cells + 0.5) * voxel - jump.after
    old_cells = np.floor((jump.before + Rotation.from_euler("z", -jump.turn).apply(from_drone) - old_origin) / voxel)
    was_free = old_state[tuple(np.clip(old_cells, 0, np.array(old_state.shape) - 1).astype(int).T)] == FREE
    map.state[tuple(cells.T)] = np.where(was_free, FREE, UNKNOWN)
