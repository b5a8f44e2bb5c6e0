"""Scan → map → plan. The nodes, the simulator and the demo all run this, on time that their inputs give."""

import numpy as np

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.trajectory import State
from uav_seg.config import Config
from uav_seg.flight.navigator import Navigator, Update
from uav_seg.flight.odometry_watch import ContinuityWatch
from uav_seg.flight.warm_up import rehearse
from uav_seg.mapping.live_map import LiveMap, Sensors
from uav_seg.mapping.prior import Prior

LEVEL = np.eye(3)


class Pipeline:
    map_type = LiveMap
    navigator_type = Navigator

    def __init__(
        self, config: Config, sensor: Sensors, mount_rotation: np.ndarray = LEVEL, prior: Prior | None = None
    ) -> None:
        """`mount_rotation` turns the first LiDAR's axes to body axes."""
        self.config, self.prior = config, prior
        self.map = self.map_type(config, sensor)
        self.navigator = self.navigator_type(config, self.map, mount_rotation)
        self._continuity = ContinuityWatch()

    def step(self, scan: Scan, state: State, now: float) -> Update:
        """Maps a scan and plans from the drone's measured state at `now`. It needs geometry only."""
        state, now = state.in_doubles(), float(now)
        if self._continuity.mend(self.map, state, now, self.navigator.committed):
            self.navigator.relocate(keep_waypoints=not self._continuity.is_new_frame)
        self.map.add_scan(scan)
        unconfirmed = self.prior.admit(self.map, scan) if self.prior else None
        return self.navigator.step(state, now, hold=self._continuity.fault or self.map.fault or unconfirmed)

    def add_labels(self, xyz: np.ndarray, labels: np.ndarray, confidence: np.ndarray) -> None:
        """Segmentation arrives at its own rate. It sets margins, and never removes an obstacle."""
        self.map.add_labels(xyz, labels, confidence)

    def set_waypoints(self, waypoints: np.ndarray) -> None:
        """Replaces the mission with (K, 3) points to visit in turn."""
        self.navigator.set_waypoints(waypoints)

    def cancel(self) -> None:
        self.navigator.cancel()

    def reset_map(self) -> None:
        """Forgets all that was seen, and the mission with it."""
        self.map.reset()
        self.navigator = self.navigator_type(self.config, self.map, self.navigator.mount_rotation)

    def warm_up(self) -> None:
        """Loads or compiles every kernel, so that none does so in flight."""
        rehearse()
