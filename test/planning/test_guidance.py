import numpy as np

from uav_seg.cloud.sensors import SENSORS
from uav_seg.config import Config, MapSettings
from uav_seg.mapping.live_map import LiveMap
from uav_seg.planning.check import first_unseen
from uav_seg.planning.guidance import Guidance
from uav_seg.planning.navigator import UNBOUNDED
from uav_seg.planning.space import make_space
from uav_seg.planning.timing import Motion
from uav_seg.planning.trajectory import State


def test_a_drone_that_has_tried_each_viewpoint_steps_out_through_a_gap_too_tight_for_the_search():
    config, head = Config(map=MapSettings(window_m=(48, 48, 32))), np.array([0, 0, 0.25])
    map = LiveMap(config, SENSORS["os1"])
    map.mark_free(np.full(3, -1.0), np.full(3, 1.5))
    map.mark_free(np.array([-1.0, -1, 0]), np.array([1.0, 1, 4]))
    guidance = Guidance(config, map, np.eye(3), lambda path, reach: first_unseen(path, map, reach))
    space = make_space(map.field, UNBOUNDED, 0.9)
    at_rest = Motion.from_state(State(head, np.zeros(3), np.zeros(3), 0.0), 0.0, config.limits)
    ends = [guidance.next_leg(space, at_rest, np.array([20.0, 0, 0]), 0.5 * step).path[-1] for step in range(30)]
    assert np.max(ends, axis=0)[2] > 1.5
