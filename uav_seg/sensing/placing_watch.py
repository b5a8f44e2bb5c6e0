"""Whether scans are placed where they belong: the right way up, and by the LiDARs' true mountings."""

from collections.abc import Sequence

import numpy as np

from uav_seg.cloud.scan import Scan
from uav_seg.sensing.mounting import NO_MOVERS, WRONG_MOUNT, MountWatch
from uav_seg.sensing.upright import UprightWatch


class PlacingWatch:
    def __init__(self, names: Sequence[str]) -> None:
        """`names` are what a fault calls each LiDAR, such as its topic."""
        self.names = list(names)
        self.odometry_frame = ""  # its name, which may show that z points down
        self.reset()

    def reset(self) -> None:
        self._mounts, self._upright = [MountWatch() for _ in self.names], UprightWatch()

    @property
    def has_looked(self) -> bool:
        return self._upright.has_looked

    @property
    def upside_down(self) -> tuple[str, str] | None:
        """The cause, and its fix."""
        return self._upright.fault(self.odometry_frame)

    @property
    def wrongly_mounted(self) -> list[str]:
        return [name for name, watch in zip(self.names, self._mounts, strict=True) if watch.is_wrong]

    @property
    def fault(self) -> str | None:
        if upside_down := self.upside_down:
            return "no goal is flown, because {}; {}".format(*upside_down)
        wrong = self.wrongly_mounted
        return f"no goal is flown, because on {', '.join(wrong)} {WRONG_MOUNT}" if wrong else None

    def look_for_ground(self, scan: Scan) -> None:
        if scan.lidar == 0:
            self._upright.add(scan.stamp, scan.xyz, scan.origin, scan.rotation)

    def add(self, scan: Scan, starts_a_map: bool, movers: np.ndarray = NO_MOVERS) -> None:
        self._mounts[scan.lidar].add(scan, movers)
        if starts_a_map:
            self._upright.doubt()
        self.look_for_ground(scan)
