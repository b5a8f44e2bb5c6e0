"""The steady motion, if any, that brought a group of pieces to where it is."""

import numpy as np
from numba import njit

from uav_seg.mapping.live.cells import leaf
from uav_seg.mapping.tracks.arrivals import HIGH, LOW, MEMORY_S, PIECE_M, RANGE, RETURNS, TIME, TRACKED, crowd, hit_span

SWEEP_S = 0.1  # a return may be this much older than its scan
MIN_SCANS = 5
_SLOTS = int(MEMORY_S / SWEEP_S) + 2
_SLOWEST_M_S, _FASTEST_M_S = 1.3, 15.0
_MOVED_M, _MOVED_IN_A_CROWD_M, _CROWD = 1.2, 2.7, 3  # what is seen of a standing thing shifts too, but not far
_LINK_M, _GROUP_M, _LINE_M = 2.0, 6.0, 8.0
_SHIFT = 0.11  # radians; far off, rings and edges sweep this far over trees and roofs
_TRIED, _SAMPLED = 24, 6  # velocities for a group, and the pieces that judge them
_WORK = 400_000  # comparisons of two pieces in a scan; the nearest groups come first
_TUBE_M = 12
_ONE_RING = 0.006  # radians


@njit(cache=True, nogil=True, error_model="numpy")
def motions(pieces: np.ndarray, past: np.ndarray, hints: np.ndarray, hits: np.ndarray, now: float) -> np.ndarray:
    """For each piece its velocity, the net count of scans for that (0 if it does not move), and the seconds they span.

    `pieces` come nearest first, `past` oldest first, and `hints` are the velocities of the tracks at them.
    """
    result, free, work = np.zeros((len(pieces), 5)), np.ones(len(pieces), np.bool_), 0
    for seed in range(len(pieces)):
        if not free[seed] or work > _WORK:
            continue
        members = _group(pieces, free, seed)
        sample = pieces[members[:: (len(members) - 1) // _SAMPLED + 1]]
        near = _within_reach(past, pieces[seed], max([_apart(piece, pieces[seed]) for piece in sample]), now)
        hint = hints[members[np.argmax(np.abs(hints[members]).sum(axis=1))]]
        if not hint.any():  # or a false return beside a track would borrow its past
            near = near[near[:, TRACKED] == 0]
        work += len(past)
        if len(near) < MIN_SCANS - 1:
            continue
        matches = np.empty((len(sample), _SLOTS), np.int64)
        velocity, tried = _best_velocity(sample, near, hint, now, matches)
        work += tried * len(sample) * len(near)
        if _length(velocity) < _SLOWEST_M_S:
            continue
        _agreement(sample, near, velocity, now, matches)
        scans, span, rings = _support(sample, near, matches, now)
        speed = _length(velocity)
        crowded = max([crowd(hits, piece, now) for piece in sample]) >= _CROWD
        far_enough = max(_MOVED_IN_A_CROWD_M, _SHIFT * pieces[seed, RANGE]) if crowded else _MOVED_M
        needed = max(MIN_SCANS, round(0.55 * span / SWEEP_S))  # a few hits in a long time line up by chance
        if scans < needed or speed > _FASTEST_M_S or speed * span < far_enough:
            continue
        if rings < _ONE_RING:
            continue  # one ring's hit slides along a wire just as a mover would
        wrong = _untimely(pieces[members], velocity, hits, now)
        if 2 * wrong <= scans - needed:
            for member in members:
                result[member, :3], result[member, 3], result[member, 4] = velocity, scans - 2 * wrong, span
    return result


@njit(cache=True)
def _group(pieces: np.ndarray, free: np.ndarray, seed: int) -> np.ndarray:
    members, free[seed] = [seed], False
    for member in members:
        for other in range(seed, len(pieces)):
            piece = pieces[other]
            if free[other] and _apart(piece, pieces[member]) < _LINK_M and _apart(piece, pieces[seed]) < _GROUP_M:
                members.append(other)
                free[other] = False
    return np.array(members)


@njit(cache=True)
def _within_reach(past: np.ndarray, piece: np.ndarray, size: float, now: float) -> np.ndarray:
    rows, count = np.empty(len(past), np.int64), 0
    for n in range(len(past)):
        squared = (past[n, 0] - piece[0]) ** 2 + (past[n, 1] - piece[1]) ** 2 + (past[n, 2] - piece[2]) ** 2
        rows[count] = n
        count += squared < (max(size + PIECE_M + _FASTEST_M_S * (now - past[n, TIME]), _LINE_M)) ** 2
    return past[rows[:count]]


@njit(cache=True, error_model="numpy")
def _best_velocity(
    sample: np.ndarray, near: np.ndarray, hint: np.ndarray, now: float, matches: np.ndarray
) -> tuple[np.ndarray, int]:
    """Tries the hint, and velocities from pairs of pieces. Also counts those tried."""
    still = _agreement(sample, near, np.zeros(3), now, matches)
    if still > _SLOTS / 2:
        return np.zeros(3), 1
    old = np.flatnonzero(now - near[:, TIME] > 2.5 * SWEEP_S)
    old = old[:: len(old) // _TRIED + 1]
    best, most, trial = hint.copy(), _agreement(sample, near, hint, now, matches), np.empty(3)
    for n, row in enumerate(old):
        for axis in range(3):
            trial[axis] = (sample[n % len(sample), axis] - near[row, axis]) / (now - near[row, TIME])
        score = _agreement(sample, near, trial, now, matches)
        if score > most:
            best[:], most = trial, score
    axis_of = _long_axis(sample[0], near, best, now)
    for _ in range(3):  # motion along a long thing cannot be seen
        best -= axis_of * (best * axis_of).sum()
        most = _agreement(sample, near, best, now, matches)
        best += _correction(sample, near, best, matches, now)
    best -= axis_of * (best * axis_of).sum()
    return best * (still < 0.5 * most and most > 0.6 * MIN_SCANS), len(old) + 6


@leaf
def _agreement(sample: np.ndarray, near: np.ndarray, velocity: np.ndarray, now: float, matches: np.ndarray) -> float:
    """In how many earlier sweeps a piece lay where the velocity says, on average. Notes each match, or -1."""
    vx, vy, vz = velocity[0], velocity[1], velocity[2]
    blur = (SWEEP_S / 2) ** 2 / (PIECE_M**2 + (SWEEP_S / 2) ** 2 * (vx * vx + vy * vy + vz * vz))  # along the motion
    total = 0.0
    matches[:] = -1
    for i in range(len(sample)):
        slot, best = -1, 0.0
        for n in range(len(near)):
            age = now - near[n, TIME]
            x, y = near[n, 0] + vx * age - sample[i, 0], near[n, 1] + vy * age - sample[i, 1]
            z = near[n, 2] + vz * age - sample[i, 2]
            miss = (x * x + y * y + z * z - blur * (x * vx + y * vy + z * vz) ** 2) * (1 / PIECE_M**2)
            if miss < 1 and age > SWEEP_S / 2:
                if int(age / SWEEP_S + 0.5) != slot:
                    slot, best = int(age / SWEEP_S + 0.5), 0.0
                if 1 - miss * miss > best:
                    total += 1 - miss * miss - best
                    best, matches[i, slot] = 1 - miss * miss, n
    return total / len(sample)


@njit(cache=True, error_model="numpy")
def _correction(
    sample: np.ndarray, near: np.ndarray, velocity: np.ndarray, matches: np.ndarray, now: float
) -> np.ndarray:
    """The least-squares trend of the matches' errors with their age."""
    count, ages, squares, errors, moments = float(len(sample)), 0.0, 0.0, np.zeros(3), np.zeros(3)
    for i in range(len(sample)):
        for n in matches[i]:
            if n >= 0:
                age = now - near[n, TIME]
                count, ages, squares = count + 1, ages + age, squares + age * age
                for axis in range(3):
                    error = sample[i, axis] - near[n, axis] - velocity[axis] * age
                    errors[axis] += error
                    moments[axis] += error * age
    return (moments - errors * (ages / count)) / (squares - ages * ages / count + 1e-9)


@njit(cache=True, error_model="numpy")
def _long_axis(piece: np.ndarray, near: np.ndarray, velocity: np.ndarray, now: float) -> np.ndarray:
    """The direction of the line that the last few scans' pieces round a piece lie on, or zero if they do not."""
    offsets, count = np.empty((len(near), 3)), 0
    for n in range(len(near)):
        age = now - near[n, TIME]
        for axis in range(3):
            offsets[count, axis] = near[n, axis] + velocity[axis] * age - piece[axis]
        count += age < MEMORY_S / 2 and _length(offsets[count]) < _LINE_M
    offsets, direction = offsets[:count], np.zeros(3)
    if count < MIN_SCANS:
        return direction
    offsets -= offsets.sum(axis=0) / count
    direction += offsets[np.argmax((offsets**2).sum(axis=1))]
    for _ in range(3):
        along = (offsets * direction).sum(axis=1) / _length(direction)
        direction = (offsets.T * along).sum(axis=1)
    length, width = (along**2).mean(), (offsets**2).sum() / count - (along**2).mean()
    is_line = length > max(1.8**2, 6 * width) and len(np.unique(np.floor(along))) >= 5  # not a car, nor two drones
    return direction / _length(direction) if is_line else np.zeros(3)


@njit(cache=True)
def _support(sample: np.ndarray, near: np.ndarray, matches: np.ndarray, now: float) -> tuple[int, float, float]:
    """The scans in which at least a third of the pieces match, the seconds they span, and their span of elevation."""
    scans, span, low, high = 1, 0.0, sample[:, LOW].min(), sample[:, HIGH].max()
    for slot in range(_SLOTS):
        count, age = 0, 0.0
        for n in matches[:, slot]:
            if n >= 0:
                count, age = count + 1, now - near[n, TIME]
                low, high = min(low, near[n, LOW]), max(high, near[n, HIGH])
        if 3 * count >= len(sample):
            scans, span = scans + 1, age
    return scans, span, high - low


@njit(cache=True, error_model="numpy")
def _untimely(group: np.ndarray, velocity: np.ndarray, hits: np.ndarray, now: float) -> int:
    """In how many metres of its line of travel there were hits while the group was elsewhere, as on a wire."""
    speed, anchor = _length(velocity), group[np.argmax(group[:, RETURNS])]
    length, aside = 0.0, 0
    for piece in group:
        along = abs(((piece[:3] - anchor[:3]) * velocity).sum()) / speed
        length = max(length, along)
        aside += _apart(piece, anchor) ** 2 - along**2 > PIECE_M**2 and piece[RETURNS] > 1
    if aside >= 2:  # a body: its length takes time to pass, and its top is clear of the road
        anchor = group[np.argmax(group[:, 2])]
    slack = (_LINK_M + length * (aside >= 2)) / speed + SWEEP_S
    wrong = 0
    for metres in range(-_TUBE_M, _TUBE_M + 1):
        delay = metres / speed
        x, y, z = anchor[0] + velocity[0] * delay, anchor[1] + velocity[1] * delay, anchor[2] + velocity[2] * delay
        for corner in range(8):
            dx, dy, dz = (corner & 1) - 0.5, (corner >> 1 & 1) - 0.5, (corner >> 2) - 0.5
            first, last = hit_span(hits, x + dx * 0.6, y + dy * 0.6, z + dz * 0.6, now)
            if first < now + delay - slack or last > now + delay + slack:
                wrong += 1
                break
    return wrong


@leaf
def _apart(one: np.ndarray, other: np.ndarray) -> float:
    return np.sqrt((one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2 + (one[2] - other[2]) ** 2)


@leaf
def _length(vector: np.ndarray) -> float:
    return np.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)
