"""The planner's share of each scan in flight: repair the route, time it and check it.

    python benchmarks/replanning.py

Simulated flights with no labels. Times are processor time on one thread.
"""

import time

import numpy as np

from uav_seg.flight.navigator import Navigator
from uav_seg.pipeline import Pipeline
from uav_seg.sim.flight import Flight, Setup
from uav_seg.sim.labelling import Labels

FLIGHTS = [("corridor", 20_000), ("corridor", 20_004), ("city", 20_001), ("city", 20_003), ("forest", 20_002)]
STEPS = []


class TimedNavigator(Navigator):
    def step(self, state, now, hold=None):
        guidance = self._guidance
        searches = guidance.keeper.searched_at, guidance.weighed_at
        began = time.thread_time()
        update = super().step(state, now, hold)
        STEPS.append(
            (1e3 * (time.thread_time() - began), searches == (guidance.keeper.searched_at, guidance.weighed_at))
        )
        return update


class TimedPipeline(Pipeline):
    navigator_type = TimedNavigator


def main():
    for world, seed in FLIGHTS:
        Flight(Setup(world, labels=Labels.DEAD, pipeline_type=TimedPipeline), seed).run()
    ms, is_repair = np.array(STEPS).T
    for name, times in (("repair and check", ms[is_repair > 0]), ("with a search", ms[is_repair == 0]), ("all", ms)):
        print(f"{name}: {len(times)} scans, p50 {np.median(times):.1f} ms, p99 {np.percentile(times, 99):.1f} ms")


if __name__ == "__main__":
    main()
