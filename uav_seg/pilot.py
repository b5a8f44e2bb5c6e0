"""The flight stack as one object: the pipeline, and the network beside it. The simulator and replay run it too."""

from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from uav_seg.api.arguments import ConfigSource, load_config
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SensorModel
from uav_seg.cloud.trajectory import State
from uav_seg.flight.navigator import Update
from uav_seg.flight.promise import Promise
from uav_seg.io.presets import read_sensor
from uav_seg.pipeline import Pipeline
from uav_seg.segmentation.schedule import Labelled, Labeller, network
from uav_seg.sensing import arrays

_LONGEST_STEP_S = 0.5  # of the labels' clock, so that a gap or a jump in the scans' clock does not upset it


class Pilot:
    """Metres, seconds and radians, in one frame with z up. It keeps no time of its own, so a flight repeats exactly."""

    def __init__(
        self,
        sensor: str | Path | SensorModel = "mid360",
        config: ConfigSource = None,
        model: str | Path = "auto",
        mount: ArrayLike | None = None,
    ) -> None:
        """`mount` is the LiDAR's pose on the body: x y z and roll, pitch and yaw in degrees, or a 4 x 4 matrix."""
        preset = sensor if isinstance(sensor, SensorModel) else read_sensor(str(sensor))
        pipeline = Pipeline(load_config(config), preset, arrays.mount_rotation(mount))
        self._start(pipeline, Labeller(network(str(model))))
        pipeline.warm_up()

    @classmethod
    def from_parts(cls, pipeline: Pipeline, labeller: Labeller) -> "Pilot":
        """For several LiDARs, a prior map, or labels from elsewhere."""
        pilot = cls.__new__(cls)
        pilot._start(pipeline, labeller)
        return pilot

    def _start(self, pipeline: Pipeline, labeller: Labeller) -> None:
        self.pipeline, self._labeller = pipeline, labeller
        self._last: Scan | None = None  # of the first LiDAR
        self._elapsed_s = 0.0

    @property
    def promise(self) -> Promise:
        """The least `distance_m` from a wire that it has not seen, and `advice` on a mounting that would raise it."""
        return self.pipeline.navigator.promise

    def set_waypoints(self, points: ArrayLike) -> None:
        """Replaces the mission with (K, 3) points to visit in turn. With none, the drone stops."""
        self.pipeline.set_waypoints(arrays.waypoints(points))

    def step(
        self,
        time: float,
        points: ArrayLike,
        sensor_pose: ArrayLike,
        position: ArrayLike,
        velocity: ArrayLike,
        acceleration: ArrayLike,
        yaw: float,
    ) -> Update:
        """Takes one scan, (N, 3) in the world's frame, the LiDAR's 4 x 4 pose, and the drone's state at `time`."""
        state = arrays.state(position, velocity, acceleration, yaw)
        scan = arrays.scan(time, points, sensor_pose, state.position, self.pipeline.config.drone.radius_m)
        update = self.plan(scan, state, scan.stamp)
        self.follow_up(scan)
        return update

    def plan(self, scan: Scan, state: State, now: float) -> Update:
        """The half of a step that the drone waits for. `follow_up` is the other."""
        return self.pipeline.step(scan, state, now)

    def follow_up(self, scan: Scan, elapsed_s: float | None = None) -> Labelled | None:
        """Checks the mounting, and maps and gives the labels that are due.

        `elapsed_s` is the time since the start, for a caller whose clock cannot jump; otherwise the stamps give it.
        """
        self.pipeline.check_placing(scan)
        if elapsed_s is not None:
            return self._label(scan, elapsed_s)
        if scan.lidar == 0:
            self._elapsed_s += min(abs(scan.stamp - (self._last or scan).stamp), _LONGEST_STEP_S)
            self._last = scan
        return self._label(replace(scan, stamp=self._elapsed_s), self._elapsed_s)

    def finish_labels(self) -> None:
        """Lets time pass, so that the last scans get their labels."""
        if self._last is not None:
            for wait_s in (self._labeller.period_s, self._labeller.delay_s):
                self._elapsed_s += 1.01 * wait_s
                self._label(replace(self._last, stamp=self._elapsed_s, xyz=self._last.xyz[:0]), self._elapsed_s)

    def _label(self, scan: Scan, elapsed_s: float) -> Labelled | None:
        if labelled := self._labeller.step(scan, elapsed_s):
            self.pipeline.add_labels(labelled.xyz, labelled.labels, labelled.confidence)
        return labelled
