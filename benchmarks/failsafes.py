"""Makes each process and input fail at full speed, in a closed loop over DDS with a stand-in autopilot.

scripts/with-ros python benchmarks/failsafes.py [--autopilots px4 mavros-px4 ...] [--all-faults | --faults FAULT ...]
"""

import argparse
import os
import sys

import rclpy
from rigs.slalom_bench import FAULTS, SEGMENTATION, SPACING_M, slalom
from rigs.stand_ins import AUTOPILOTS

from uav_seg.config import Drone
from uav_seg.ros.stack import dds_environment

USUAL_FAULTS = ["kill navigation_node", "cut points", "cut odometry"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--autopilots", nargs="+", choices=AUTOPILOTS, default=["px4"])
    parser.add_argument("--all-faults", action="store_true")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=USUAL_FAULTS)
    options = parser.parse_args()
    faults = list(FAULTS) if options.all_faults else options.faults
    os.environ.update(dds_environment())
    rclpy.init()
    collisions = 0
    print("| Autopilot | Fault | At, m/s | Stopped after, m | Least distance, m | Full speed again after, s |")
    print("| --- | --- | --- | --- | --- | --- |")
    for autopilot in options.autopilots:
        # The network and a second LiDAR would only slow the other flights down.
        for labels, lidars in ((False, 1), (True, 1), (False, 2)):
            chosen = [fault for fault in faults if (SEGMENTATION in fault, 1 + ("second" in fault)) == (labels, lidars)]
            if not chosen:
                continue
            with slalom(autopilot, labels, lidars) as bench:
                bench.send_goal()
                if lidars == 2:  # round the first wall with both
                    bench.fly_until(lambda: bench.position[0] > SPACING_M + 5)
                    collisions += bench.least_distance_m <= Drone().radius_m
                for fault in chosen:
                    result = bench.survive(fault)
                    collisions += result.least_distance_m <= Drone().radius_m
                    stop = "goes on" if result.stopped_after_m is None else f"{result.stopped_after_m:.1f}"
                    figures = (
                        f"{result.speed_m_s:.1f} | {stop} | {result.least_distance_m:.2f} | {result.recovered_s:.1f}"
                    )
                    print(f"| {autopilot} | {fault} | {figures} |", flush=True)
    print(f"{collisions} collisions")
    return 1 if collisions else 0


if __name__ == "__main__":
    sys.exit(main())
