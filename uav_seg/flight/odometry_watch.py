"""Notices when odometry jumps or time goes backwards."""

from typing import NamedTuple

import numpy as np

from uav_seg.cloud.motion_limits import JUMP_DEG, JUMP_M, MAX_ACCELERATION_M_S2, MAX_TURN_DEG_S
from uav_seg.cloud.rotations import wrapped
from uav_seg.cloud.trajectory import State
from uav_seg.errors import InputError
from uav_seg.mapping.relocation import Jump
from uav_seg.planning.timing import Motion

NEW_FRAME_M = 5.0  # a longer jump is no correction of drift: the odometry has started again
USUAL_PERIOD_S = 0.1
SILENCE_S = 0.6  # after a longer wait, what the drone could have flown would excuse a new frame
OFF_TRAJECTORY_M = 2.0  # a drone that flew its trajectory through a silence is nearer to it than this
SETTLE_S = 1.0


class Discontinuity(NamedTuple):
    """With no jump and no new frame, only the clock went back."""

    jump: Jump | None  # None also after a silence, in which the pilot may have moved the drone
    is_new_frame: bool  # the numbers of a goal now mean another place


class OdometryWatch:
    def __init__(self) -> None:
        self.fault: str | None = None  # why to hold still, until the inputs have been steady for a while
        self._last: tuple[State, float] | None = None
        self._broken_at = 0.0

    def add(self, state: State, now: float, committed: Motion | None) -> Discontinuity | None:
        """How the inputs broke at this state, if they did."""
        if not np.isfinite([*state.position, *state.velocity, state.yaw, now]).all():
            raise InputError("the drone's state or its time is not finite")  # NaN would pass every test for a jump
        (before, then), self._last = self._last or (state, now), (state, now)
        elapsed = now - then if now >= then else USUAL_PERIOD_S
        # A jump spoils a velocity that is estimated from positions, so only the earlier velocity is trusted.
        turn = wrapped(state.yaw - before.yaw)
        jump = Jump(before.position + before.velocity * elapsed, state.position, turn)
        causes = [f"time went back by {then - now:.2f} s"] if now < then else []
        strayed = _off_course(before, state, jump, committed) if elapsed > SILENCE_S else None
        moved = None if strayed else _describe(jump, elapsed)
        if strayed:
            causes.append(f"odometry jumped {strayed} in {elapsed:.1f} s of silence: the map was reset")
        elif moved:
            causes.append(f"{moved}: the map was reset")
        if not causes:
            if now - self._broken_at >= SETTLE_S:
                self.fault = None
            return None
        self.fault, self._broken_at = ", and ".join(causes), now
        is_far = np.linalg.norm(jump.after - jump.before) > NEW_FRAME_M or abs(np.degrees(turn)) > JUMP_DEG
        return Discontinuity(jump if moved else None, bool(strayed or (moved and is_far)))


def _describe(jump: Jump, elapsed: float) -> str | None:
    distance, turn = np.linalg.norm(jump.after - jump.before), abs(np.degrees(jump.turn))
    if distance > JUMP_M + MAX_ACCELERATION_M_S2 * elapsed**2 / 2:
        return f"odometry jumped {distance:.1f} m"
    return f"odometry's heading jumped {turn:.0f}°" if turn > JUMP_DEG + MAX_TURN_DEG_S * elapsed else None


def _off_course(last_heard: State, state: State, jump: Jump, committed: Motion | None) -> str | None:
    """By how much the drone misses both its trajectory and the line that it was flying, if that is too much."""
    line = np.linspace(last_heard.position, jump.before)
    expected = line if committed is None else np.vstack([line, committed.carrot])
    distance = np.linalg.norm(expected - state.position, axis=1).min()
    if distance > (NEW_FRAME_M if committed is None else OFF_TRAJECTORY_M):
        return f"{distance:.1f} m"
    if committed is None:  # the pilot may have turned it
        return None
    turn = np.degrees(np.abs(wrapped(state.yaw - np.append(committed.yaw, last_heard.yaw))).min())
    return f"{turn:.0f}°" if turn > JUMP_DEG else None
