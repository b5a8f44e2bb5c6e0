"""Notices when odometry jumps or time goes backwards, and saves what can be saved of the map."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.trajectory import State
from uav_seg.errors import InputError
from uav_seg.mapping.live_map import FREE, UNKNOWN, LiveMap
from uav_seg.planning.timing import Motion

JUMP_M = 1.0
JUMP_DEG = 20.0
NEW_FRAME_M = 5.0  # a longer jump is no correction of drift: the odometry has started again
MAX_ACCELERATION_M_S2 = 20.0
MAX_TURN_DEG_S = 200.0
USUAL_PERIOD_S = 0.1
SILENCE_S = 0.6  # after a longer wait, what the drone could have flown would excuse a new frame
OFF_TRAJECTORY_M = 2.0  # a drone that flew its trajectory through a silence is nearer to it than this
SETTLE_S = 1.0
CARRIED_M = np.array([10.0, 10.0, 4.0])  # either side of the drone: room to stop, and to look round


class Jump(NamedTuple):
    """The same place and heading in the old frame and in the new."""

    before: np.ndarray
    after: np.ndarray
    turn: float


class ContinuityWatch:
    def __init__(self) -> None:
        self.fault: str | None = None  # why to hold still, until the inputs have been steady for a while
        self.is_new_frame = False  # whether the last break left the numbers of a goal meaning another place
        self._last: tuple[State, float] | None = None
        self._broken_at = 0.0

    def mend(self, map: LiveMap, state: State, now: float, committed: Motion | None) -> bool:
        """Whether the inputs broke at this state. If the frame moved, the map starts again round the drone."""
        if not np.isfinite([*state.position, *state.velocity, state.yaw, now]).all():
            raise InputError("the drone's state or its time is not finite")  # NaN would pass every test for a jump
        (before, then), self._last = self._last or (state, now), (state, now)
        elapsed = now - then if now >= then else USUAL_PERIOD_S
        # A jump spoils a velocity that is estimated from positions, so only the earlier velocity is trusted.
        turn = _wrapped(state.yaw - before.yaw)
        jump = Jump(before.position + before.velocity * elapsed, state.position, turn)
        causes = [f"time went back by {then - now:.2f} s"] if now < then else []
        strayed = _off_course(before, state, jump, committed) if elapsed > SILENCE_S else None
        if strayed:
            causes.append(f"odometry jumped {strayed} in {elapsed:.1f} s of silence: the map was reset")
            map.reset()  # the pilot may have moved the drone, so no free space is carried
        elif moved := _describe(jump, elapsed):
            causes.append(f"{moved}: the map was reset")
            _carry_free_space(map, jump)
        if causes:
            self.fault, self._broken_at = ", and ".join(causes), now
            is_far = np.linalg.norm(jump.after - jump.before) > NEW_FRAME_M or abs(np.degrees(turn)) > JUMP_DEG
            self.is_new_frame = bool(strayed or (moved and is_far))
        elif now - self._broken_at >= SETTLE_S:
            self.fault = None
        return bool(causes)


def _describe(jump: Jump, elapsed: float) -> str | None:
    distance, turn = np.linalg.norm(jump.after - jump.before), abs(np.degrees(jump.turn))
    if distance > JUMP_M + MAX_ACCELERATION_M_S2 * elapsed**2 / 2:
        return f"odometry jumped {distance:.1f} m"
    return f"odometry's heading jumped {turn:.0f}°" if turn > JUMP_DEG + MAX_TURN_DEG_S * elapsed else None


def _off_course(last_heard: State, state: State, jump: Jump, committed: Motion | None) -> str | None:
    """By how much the drone misses both its trajectory and the line that it was flying, if that is too much."""
    line = np.linspace(last_heard.position, jump.before)
    expected = line if committed is None else np.vstack([line, committed.leader])
    distance = np.linalg.norm(expected - state.position, axis=1).min()
    if distance > (NEW_FRAME_M if committed is None else OFF_TRAJECTORY_M):
        return f"{distance:.1f} m"
    if committed is None:  # the pilot may have turned it
        return None
    turn = np.degrees(np.abs(_wrapped(state.yaw - np.append(committed.yaw, last_heard.yaw))).min())
    return f"{turn:.0f}°" if turn > JUMP_DEG else None


def _wrapped(angle: Any) -> Any:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _carry_free_space(map: LiveMap, jump: Jump) -> None:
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
