"""A bag's messages through the pilot, on the bag's own time, so that every run gives the same result."""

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
from uav_seg.pilot import Pilot
from uav_seg.pipeline import Pipeline
from uav_seg.segmentation.schedule import Labelled, Labeller, network
from uav_seg.sensing import placing
from uav_seg.sensing.locator import CLOCK_GAP_S, Locator
from uav_seg.sensing.messages import CLOUD, ODOMETRY, TRANSFORMS, RawCloud, frame_name, is_static, position
from uav_seg.sensing.mounting import WRONG_MOUNT
from uav_seg.sensing.placing_watch import PlacingWatch
from uav_seg.sensing.waiting import WaitingClouds

WAITING_CLOUDS = 30
HOPELESS_CLOUDS = 100  # refused in a row from the start, although poses are there
RECORDER_LAG_S = math.inf  # a cloud is mapped however long after its poses it was recorded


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
        self._placing = PlacingWatch(inputs.clouds)
        pipeline = _WholePipeline(config, sensors, prior=prior, placing=self._placing)
        self.pilot = Pilot.from_parts(pipeline, Labeller(network(model)))
        self.scans = 0
        self.has_goal = waypoints is not None
        self._sensors, self._waypoints, self._follows_bag = sensors, waypoints, waypoints is None
        self._waiting = WaitingClouds(WAITING_CLOUDS, newest_wins=False)
        self._goal: Message | None = None
        self._recorded = self._pose_lead = 0.0
        self._refused, self._refusal = 0, "none of its clouds can be read"

    @property
    def pipeline(self) -> Pipeline:
        return self.pilot.pipeline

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
        if fault := self._upside_down():
            raise InputError("{}: {}; {}".format(bag.path, *fault))
        if not self.scans:
            raise InputError(f"{bag.path}: no cloud could be mapped: {self._refusal}")
        if self._refused:
            bag.note(f"{bag.path}: {self._refused:,} clouds could not be placed; the last: {self._refusal}")
        self.pilot.finish_labels()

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
            self._placing.look_for_ground(scan)
            if fault := self._upside_down():  # left out, since later scans may yet show the ground below
                self._refused, self._refusal = self._refused + 1, fault[0]
                continue
            if not self.scans:  # the first LiDAR's first scan tells how it is mounted
                if scan.lidar:
                    continue
                prior = self.pipeline.prior
                self.pilot.pipeline = _WholePipeline(self.config, self._sensors, mount[:3, :3], prior, self._placing)
                began = perf_counter()
            yield self._step(scan, state, began)

    def _step(self, scan: Scan, state: State, began: float) -> Step:
        self._take_goal()
        update = self.pilot.plan(scan, state, self.locator.poses.newest)
        latency_ms = 1e3 * (perf_counter() - began)
        labelled = self.pilot.follow_up(scan)
        for topic in self._placing.wrongly_mounted:
            self.inputs.bag.note(f"{self.inputs.bag.path}: {topic}: {WRONG_MOUNT}")
        self.scans += 1
        return Step(self._recorded, scan, state, update, labelled, latency_ms)

    def _upside_down(self) -> tuple[str, str] | None:
        self._placing.odometry_frame = self.locator.odometry_frame
        return self._placing.upside_down

    def _take_goal(self) -> None:
        if self._waypoints is not None:
            self.pilot.set_waypoints(self._waypoints)
        elif self._goal is not None:
            try:
                goal = self._goal.decoded()
                frame = frame_name(goal.header.frame_id) or self.locator.odometry_frame
                self.pilot.set_waypoints(self.locator.to_odometry(frame, position(goal.pose.position)[None]))
                self.has_goal = True
            except (InputError, PlanningError) as error:
                self.inputs.bag.note(f"{self.inputs.bag.path}: {self._goal.topic}: {error}", kind=self._goal.topic)
        self._waypoints = self._goal = None
