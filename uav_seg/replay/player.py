"""A bag's messages through the pipeline, on the bag's own time, so that every run gives the same result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from uav_seg.bags.inputs import Inputs
from uav_seg.bags.reader import Message
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SensorModel
from uav_seg.cloud.trajectory import State
from uav_seg.config import Config
from uav_seg.errors import InputError, PlanningError
from uav_seg.flight.navigator import Update
from uav_seg.mapping.prior import Prior
from uav_seg.mapping.saved_map import WholeMap
from uav_seg.pipeline import Pipeline
from uav_seg.sensing import placing
from uav_seg.sensing.locator import CLOCK_GAP_S, Locator
from uav_seg.sensing.messages import CLOUD, ODOMETRY, TRANSFORMS, RawCloud, frame_name, is_static, position
from uav_seg.sensing.mounting import WRONG_MOUNT, MountWatch
from uav_seg.sensing.upright import UprightWatch
from uav_seg.sensing.waiting import WaitingClouds
from uav_seg.sim.labelling import DELAY_S, PERIOD_S, Labelled, Labeller, Labels

WAITING_CLOUDS = 30
HOPELESS_CLOUDS = 100  # refused in a row from the start, although poses are there
RECORDER_LAG_S = math.inf  # a cloud is mapped however long after its poses it was recorded
_LONGEST_STEP_S = 0.5


class _WholePipeline(Pipeline):
    map_type = WholeMap


@dataclass(frozen=True)
class Step:
    recorded: float  # the bag's time
    scan: Scan
    state: State
    update: Update
    labelled: Labelled | None  # the labels that arrived
    latency_ms: float  # from the decoded cloud to the checked trajectory


class Player:
    """Iterate over it once. `waypoints` are in the odometry's frame; with none, the bag's own goals are followed."""

    def __init__(
        self,
        inputs: Inputs,
        config: Config,
        sensors: Sequence[SensorModel | None],
        model: str,
        waypoints: np.ndarray | None = None,
        prior: Prior | None = None,
    ) -> None:
        self.inputs, self.config = inputs, config
        self.locator = Locator(inputs.frames)
        self.pipeline = _WholePipeline(config, sensors, prior=prior)
        self.scans = 0
        self.has_goal = waypoints is not None
        self._sensors, self._waypoints, self._follows_bag = sensors, waypoints, waypoints is None
        self._labeller = Labeller(Labels.DEAD if model == "none" else Labels.NETWORK, model, config.planner.seed)
        self._waiting = WaitingClouds(WAITING_CLOUDS, newest_wins=False)
        self._mounts = [MountWatch() for _ in inputs.clouds]
        self._upright = UprightWatch()
        self._last: Scan | None = None
        self._goal: Message | None = None
        self._recorded = self._elapsed = self._pose_lead = 0.0
        self._refused, self._refusal = 0, "none of its clouds can be read"

    def __iter__(self) -> Iterator[Step]:
        bag = self.inputs.bag
        self.pipeline.warm_up()
        placing.warm_up()
        for message in self.inputs.messages():
            self._recorded = message.time
            try:
                self._receive(message)
            except InputError as error:
                bag.note(f"{bag.path}: {message.topic}: {error}", kind=message.topic)
            yield from self._steps(wait=True)
            if self._refused >= HOPELESS_CLOUDS and not self.scans:
                break
        yield from self._steps(wait=False)
        if fault := self._upright.fault(self.locator.odometry_frame):
            raise InputError("{}: {}; {}".format(bag.path, *fault))
        if self._last is None:
            raise InputError(f"{bag.path}: no cloud could be mapped: {self._refusal}")
        if self._refused:
            bag.note(f"{bag.path}: {self._refused:,} clouds could not be placed; the last: {self._refusal}")
        for wait_s in (PERIOD_S, DELAY_S):  # so that the last scans get their labels
            self._elapsed += 1.01 * wait_s
            self._label(replace(self._last, xyz=self._last.xyz[:0]))

    def _receive(self, message: Message) -> None:
        newest = self.locator.poses.newest
        if message.type == CLOUD:
            cloud = RawCloud.from_message(message.decoded(), self.inputs.clouds.index(message.topic))
            offset = self.inputs.time_offset_s
            self._waiting.add(replace(cloud, stamp=cloud.stamp + offset, end=cloud.end + offset), message.time)
        elif message.type == ODOMETRY:
            self.locator.add_odometry(message.decoded())
        elif message.type == TRANSFORMS:
            self.locator.add_transforms(message.decoded(), is_static(message.topic))
        elif self._follows_bag:
            self._goal = message
        if self.locator.poses.newest != newest:
            self._pose_lead = self.locator.poses.newest - message.time

    def _steps(self, wait: bool) -> Iterator[Step]:
        while taken := self._waiting.take(self.locator.poses, wait):
            cloud, arrived = taken
            gap = self._pose_lead - (cloud.end - arrived)
            gap = gap if self.locator.poses and abs(gap) > CLOCK_GAP_S else 0.0
            advice = f"for this bag, try --time-offset {self.inputs.time_offset_s + gap:.3f}"
            began = perf_counter()
            try:
                scan, mount = placing.place(self.locator, cloud, self.config.drone.radius_m, RECORDER_LAG_S)
                state = self.locator.state(self.locator.poses.newest)
            except InputError as error:
                self._refused += bool(self.locator.poses)
                self._refusal = f"{error}; {advice}" if gap else str(error)
                continue
            if gap:
                bag = self.inputs.bag
                bag.note(f"{bag.path}: clouds lag poses by {gap:.2f} s; if their clocks differ, {advice}", kind="gap")
            if self._is_upside_down(scan) or (self._last is None and scan.lidar):
                continue
            if self._last is None:  # it tells how the first LiDAR is mounted
                self.pipeline = _WholePipeline(self.config, self._sensors, mount[:3, :3], self.pipeline.prior)
                began = perf_counter()
            yield self._step(scan, state, began)

    def _step(self, scan: Scan, state: State, began: float) -> Step:
        self._take_goal()
        update = self.pipeline.step(scan, state, self.locator.poses.newest)
        latency_ms = 1e3 * (perf_counter() - began)
        self._check_mount(scan)
        if self.pipeline.map.scans == 1:
            self._upright.doubt()
        if scan.lidar == 0:
            self._elapsed += min(abs(scan.stamp - (self._last or scan).stamp), _LONGEST_STEP_S)
            self._last = scan
        self.scans += 1
        return Step(self._recorded, scan, state, update, self._label(scan), latency_ms)

    def _is_upside_down(self, scan: Scan) -> bool:
        """Such a scan is left out, since later ones may yet show the ground below."""
        if scan.lidar == 0:
            self._upright.add(scan.stamp, scan.xyz, scan.origin, scan.rotation)
        if fault := self._upright.fault(self.locator.odometry_frame):
            self._refused, self._refusal = self._refused + 1, fault[0]
        return fault is not None

    def _check_mount(self, scan: Scan) -> None:
        watch, bag = self._mounts[scan.lidar], self.inputs.bag
        watch.add(scan)
        if watch.is_wrong:
            bag.note(f"{bag.path}: {self.inputs.clouds[scan.lidar]}: {WRONG_MOUNT}")

    def _take_goal(self) -> None:
        if self._waypoints is not None:
            self.pipeline.set_waypoints(self._waypoints)
        elif self._goal is not None:
            try:
                goal = self._goal.decoded()
                frame = frame_name(goal.header.frame_id) or self.locator.odometry_frame
                self.pipeline.set_waypoints(self.locator.to_odometry(frame, position(goal.pose.position)[None]))
                self.has_goal = True
            except (InputError, PlanningError) as error:
                self.inputs.bag.note(f"{self.inputs.bag.path}: {self._goal.topic}: {error}", kind=self._goal.topic)
        self._waypoints = self._goal = None

    def _label(self, scan: Scan) -> Labelled | None:
        labelled = self._labeller.step(replace(scan, stamp=self._elapsed), self._elapsed)
        if labelled:
            self.pipeline.add_labels(labelled.xyz, labelled.labels, labelled.confidence)
        return labelled
