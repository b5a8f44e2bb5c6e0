"""Scan → map → plan. The nodes and `Pilot` run this, on time that their inputs give."""

import numpy as np

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.trajectory import State
from uav_seg.config import Config
from uav_seg.flight.navigator import Navigator, Update
from uav_seg.flight.odometry_watch import Discontinuity, OdometryWatch
from uav_seg.flight.warm_up import warm_up_kernels
from uav_seg.mapping.live_map import LiveMap, Sensors
from uav_seg.mapping.prior import Prior
from uav_seg.mapping.relocation import carry_free_space
from uav_seg.mapping.tracks.tracker import Tracker
from uav_seg.sensing.placing_watch import PlacingWatch

LEVEL = np.eye(3)


class Pipeline:
    map_type = LiveMap

    def __init__(
        self,
        config: Config,
        sensor: Sensors,
        mount_rotation: np.ndarray = LEVEL,
        prior: Prior | None = None,
        placing: PlacingWatch | None = None,
    ) -> None:
        """`mount_rotation` turns the first LiDAR's axes to body axes."""
        self.config, self.prior = config, prior
        self.map = self.map_type(config, sensor)
        self.navigator = Navigator(config, self.map, mount_rotation)
        self.placing = placing or PlacingWatch(self.map.lidar_names)
        self._odometry, self._tracker = OdometryWatch(), Tracker()

    def step(self, scan: Scan, state: State, now: float) -> Update:
        """Maps a scan and plans from the drone's measured state at `now`. It needs geometry only."""
        state, now = state.in_doubles(), float(now)
        if discontinuity := self._odometry.add(state, now, self.navigator.committed):
            self._relocate(discontinuity)
        self.map.add_scan(scan, self._tracker.add(scan, self.map))
        self.map.forget_trails(self._tracker.sure)
        if not self.placing.has_looked:  # later looks wait until the trajectory is out
            self.placing.look_for_ground(scan)
        if misplaced := self.placing.fault:
            self.cancel()
            return self.navigator.step(state, now, hold=misplaced)  # or it would dodge obstacles that are not there
        unconfirmed = self.prior.admit(self.map, scan) if self.prior else None
        hold = self._odometry.fault or self.map.fault or unconfirmed
        return self.navigator.step(state, now, hold, self._tracker.tracks)

    def check_placing(self, scan: Scan) -> None:
        """Call once the step's trajectory is out. A map of misplaced scans is never flown by."""
        was_misplaced = self.placing.fault
        self.placing.add(scan, starts_a_map=self.map.scans == 1, movers=self._tracker.tracks.position)
        if was_misplaced and not self.placing.fault:
            self.reset_map()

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
        self._tracker = Tracker()
        self.navigator = Navigator(self.config, self.map, self.navigator.mount_rotation)

    def warm_up(self) -> None:
        """Loads or compiles every kernel, so that none does so in flight."""
        warm_up_kernels()

    def _relocate(self, discontinuity: Discontinuity) -> None:
        self._tracker = Tracker()
        if discontinuity.jump:
            carry_free_space(self.map, discontinuity.jump)
        elif discontinuity.is_new_frame:
            self.map.reset()
        self.navigator.relocate(keep_waypoints=not discontinuity.is_new_frame)
