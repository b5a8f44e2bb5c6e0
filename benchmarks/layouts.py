"""One simulated flight, recorded in each driver's layout and mounting: how alike are the replayed maps?

python benchmarks/layouts.py [SCANS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from scipy.spatial.transform import Rotation

from uav_seg.bags.inputs import choose_inputs
from uav_seg.bags.reader import Bag
from uav_seg.replay.player import Player
from uav_seg.sim.drivers import LAYOUTS
from uav_seg.sim.flight import Flight, Setup
from uav_seg.sim.records.bag import recording


def main(scans: int = 50) -> None:
    flight = Flight(Setup("city", "vlp16", model="none"), 0)
    steps = [flight.step() for _ in range(scans)]
    flown = {*map(tuple, flight.pipeline.map.occupied()[0].tolist())}
    print(f"The flight's own map has {len(flown):,} cells.\n")
    print("| Layout | Format | Roll, yaw | Cells in both maps |\n| --- | --- | --- | --- |")
    for number, layout in enumerate(LAYOUTS):
        suffix, angles = (".mcap", ".db3", ".bag")[number % 3], [180 * (number % 2), 45 * number % 360]
        with TemporaryDirectory() as folder:
            path = Path(folder, f"flight{suffix}")
            with recording(path, flight, layout, Rotation.from_euler("xz", angles, degrees=True)) as add:
                for step in steps:
                    add(step)
            player = Player(choose_inputs(Bag(path)), flight.config, [flight.drone.lidar.sensor], "none")
            list(player)
        replayed = {*map(tuple, player.pipeline.map.occupied()[0].tolist())}
        share = len(flown & replayed) / len(flown | replayed)
        print(f"| {layout} | {suffix} | {angles[0]}°, {angles[1]}° | {share:.2%} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
