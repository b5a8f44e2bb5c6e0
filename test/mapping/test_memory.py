import numpy as np

from uav_seg.mapping.memory import Memory
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.planning.space import make_space, slack_along


def wall(x):
    low = np.mgrid[x : x + 0.1, -20:20:0.5, 0:20:0.5].reshape(3, -1).T
    return Obstacles(low, low + 0.1, np.zeros(len(low), np.uint8), np.ones(len(low)))


def least_slack(memory, x):
    space = make_space(memory.field, np.array([[-1e4] * 3, [1e4] * 3]), 1.0)
    ys = np.random.default_rng(0).uniform(-15, 15, 20)
    return max(slack_along(space, np.linspace((x - 9, y, 9), (x + 9, y, 9), 90)).min() for y in ys)


def test_a_wall_is_remembered_without_holes_however_far_the_drone_goes_and_comes_back():
    memory = Memory()
    for x in (1.0, 300.3, 1200.0, 2000.0):
        memory.add(wall(x), np.array([x + 80, 0, 10]))
        assert least_slack(memory, x) < 0 < least_slack(memory, x + 20)
    memory.add(wall(150.0), np.array([70.0, 0, 10]))
    assert least_slack(memory, 1.0) < 0 and least_slack(memory, 300.3) < 0
