"""A number may be of any real type."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import uav_seg
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.cloud.trajectory import State
from uav_seg.pipeline import Pipeline

TYPES = [np.float64, np.float32, np.int64, np.uint32, int, Fraction, Decimal]
GROUND = np.mgrid[-12:12.1:0.5, -12:12.1:0.5, 0:1].reshape(3, -1).T


def updates(number):
    """Of a drone that hovers, while its clock goes on and then back."""
    pipeline = Pipeline(uav_seg.Config(map={"window_m": [number(32)] * 3}), SENSORS["os1"])
    pipeline.set_waypoints([[number(9), number(0), number(3)]])
    place, still = np.array([number(0), number(0), number(3)]), np.array([number(0)] * 3)
    for now in map(number, (100, 101, 102, 103, 50)):
        update = pipeline.step(Scan(now, GROUND, place, np.eye(3)), State(place, still, still, number(0)), now)
        sent = update.trajectory
        yield update.mode, update.reason, sent and sent.sample(now + number(1)).position.tolist()


@pytest.mark.parametrize("number", TYPES)
def test_the_pipeline_flies_the_same(number):
    expected = list(updates(float))
    assert any(position for *_, position in expected) and "time went back" in expected[-1][1]
    assert list(updates(number)) == expected


@pytest.mark.parametrize("number", TYPES)
def test_a_plan_is_the_same(number):
    def plan(number):
        config = {"limits": {"speed_m_s": number(2)}, "planner": {"seed": np.int64(1)}}
        start, goal = [[number(value) for value in end] for end in ((0, 0, 3), (6, 0, 3))]
        return uav_seg.plan(GROUND, start, goal, model="none", config=config).trajectory.sample(number(2))

    assert plan(number).position.tolist() == plan(float).position.tolist()


def test_seeds_may_be_an_array(tmp_path):
    (tmp_path / "hop.yaml").write_text("start: [0, 0, 3]\ngoal: [3, 0, 3]\n")
    setup = uav_seg.Setup(tmp_path / "hop.yaml", "vlp16", "none")
    flown, stored = (uav_seg.simulate(setup, seeds, tmp_path) for seeds in (np.uint8([255]), [255]))
    assert flown == stored and flown[0].seed == 255
