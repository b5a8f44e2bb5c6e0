"""What a mover left behind goes, and nothing else does."""

import numpy as np

from uav_seg.mapping.tracks.model import Tracks

GROUND = [(-1e3, -1e3, -1), (1e3, 1e3, 0.1)]
BODY = np.array([[0, 0, 0], [0.1, 0.1, 0], [0, 0.1, 0.1], [0.1, 0, 0.1], [0.1, 0.1, 0.1]])


def place(y):
    return np.array([12.2, y, 6.2])


def mover(y, speed):
    return Tracks(0.0, place(y)[None], np.array([[0.0, speed, 0]]), np.ones(1), np.full(1, 0.3))


def test_a_trail_that_was_taken_for_a_wire_goes_once_its_mover_is_known(rig, slack_near):
    rig = rig()
    for y in np.arange(-4, 4.1, 0.8):
        rig.scan([GROUND], extra=place(y) + BODY)
    assert rig.map.wires and slack_near(rig.map, place(-3)) < -4
    for y in np.arange(4.8, 18, 0.8):
        rig.scan([GROUND])
        rig.map.forget_trails(mover(y, 8.0))
    assert not rig.map.wires and slack_near(rig.map, place(-3)) > 0


def test_a_wire_that_a_mover_flies_along_stays(rig, slack_near):
    rig, wire = rig(), np.array([place(y) for y in np.arange(-8, 8, 0.5)])
    rig.scan([GROUND], extra=wire, times=8)
    for y in np.arange(-8, 18, 0.8):
        rig.scan([GROUND])
        rig.map.forget_trails(mover(y, 8.0))
    assert rig.map.wires and slack_near(rig.map, wire).max() < -4.5
