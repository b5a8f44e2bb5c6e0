"""Mapping and planning in one process: scans, labels and goals in, checked trajectories out."""

import gc
import math
import threading
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool, Header
from trajectory_msgs.msg import MultiDOFJointTrajectory

from uav_seg.cloud.scan import Scan
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.flight.fence import fenced
from uav_seg.flight.navigator import Mode, Update
from uav_seg.io.outputs.atomic import check_output
from uav_seg.io.text.waypoints import read_waypoints
from uav_seg.mapping.prior import SURVEY_FRAME, Prior, PriorSettings, load_prior
from uav_seg.mapping.saved_map import save_map
from uav_seg.pipeline import Pipeline
from uav_seg.ros.goals import Goal, Requests
from uav_seg.ros.messages import build, read_labels
from uav_seg.ros.node import ERROR, LATCHED, OK, WARN, run
from uav_seg.ros.scan_node import ScanNode
from uav_seg.ros.topics import SIM_FENCE, cloud_topic
from uav_seg.sensing.messages import RawCloud, position
from uav_seg.sensing.placing_watch import PlacingWatch

DISPLAY_PERIOD_S = 1.0
LATE_LABELS = 5  # periods of segmentation


class NavigationNode(ScanNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("navigation_node", **options)
        self._config: Config = self.settings
        self._prior: Prior | None = None
        self._pipeline: Pipeline | None = None  # made at the first scan, which tells how the sensor is mounted
        self._planning = threading.Lock()  # services use the pipeline between scans
        self._requests = Requests()
        self._placing = PlacingWatch([cloud_topic(lidar) for lidar in range(self.settings.lidars)])
        self._awaits_fence = self.settings.sim.fenced and self.settings.planner.bounds is None
        self._labels: PointCloud2 | None = None
        self._update = Update(None, None, Mode.IDLE, "no scan yet")
        self._warnings: list[str] = []
        self._displayed = self._rests_at = -math.inf
        self._labelled_at: float | None = None
        self._waypoints: np.ndarray | None = None

        self._trajectory = self.create_publisher(MultiDOFJointTrajectory, "trajectory", 1)
        self._path = self.create_publisher(PathMessage, "path", 1)
        self._occupancy = self.create_publisher(PointCloud2, "occupancy", 1)
        self._scan_done = self.create_publisher(Header, "scan_done", 10)
        self.listen(PoseStamped, "goal_pose", lambda goal: self._on_goal(goal.header, [goal]))
        self.listen(PoseStamped, "goal_2d", lambda goal: self._on_goal(goal.header, [goal], keeps_height=True))
        self.listen(PathMessage, "waypoints", lambda path: self._on_goal(path.header, path.poses))
        self.listen(PointCloud2, "segmented_points", self._on_labels, 1)
        self.listen(Bool, "engaged", self._on_engaged)
        if self._awaits_fence:
            self.listen(PathMessage, SIM_FENCE, self._on_fence, LATCHED)
        for service in (self.cancel, self.start_waypoints, self.reset_map, self.save_map, self.load_map):
            self.serve(service.__name__, service)

    def warm_up(self) -> None:
        self._prior = load_prior(self.settings.prior, self._config)
        if file := self.settings.waypoints_file:
            self._waypoints = read_waypoints(Path(file).expanduser(), self._prior.frame if self._prior else None)
        self._new_pipeline(np.eye(4)).warm_up()
        gc.collect()
        gc.freeze()  # a full collection would walk all of Numba's objects, and outlast a scan

    def _new_pipeline(self, mount: np.ndarray) -> Pipeline:
        return Pipeline(self._config, self.settings.sensors(), mount[:3, :3], self._prior, self._placing)

    def process(self, scan: Scan, mount: np.ndarray) -> None:
        with self._planning:
            if self._awaits_fence:
                self._update = Update(None, None, Mode.BLOCKED, f"sim.fenced is set, but nothing came on {SIM_FENCE}")
            elif self._pipeline is None and scan.lidar == 0:
                self._pipeline = self._new_pipeline(mount)
            if self._pipeline is not None:
                self._step(self._pipeline, scan)

    def finish(self, cloud: RawCloud) -> None:
        self._scan_done.publish(build.header(cloud.stamp, cloud.frame))

    def _step(self, pipeline: Pipeline, scan: Scan) -> None:
        with self.inputs:
            now, clock_warning = self.locator.now(self.now())
            state, frame = self.locator.state(now), self.locator.odometry_frame
            self._placing.odometry_frame = frame
            if self._placing.fault:
                self._requests.cancel()  # also a goal that waits for its frame
            with self.guard("goal"):
                self._requests.pass_on(pipeline, self.locator, self._prior, state.position[2], now)
        update = pipeline.step(scan, state, now)
        if update.trajectory is not None:
            self._trajectory.publish(build.trajectory(update.trajectory, frame, self.locator.body_frame))
            self._rests_at = update.trajectory.start_time + update.trajectory.duration_s
        if update.mode != self._update.mode:
            self.get_logger().info(_describe(update))
        self._update = update

        pipeline.check_placing(scan)
        with self.guard("segmented_points"):
            self._take_labels(pipeline, now)
        self._warnings = [warning for warning in (clock_warning, self._label_warning(now)) if warning]
        if abs(now - self._displayed) >= DISPLAY_PERIOD_S:
            self._displayed = now
            self._display(pipeline, build.header(scan.stamp, frame))

    def cancel(self) -> str:
        with self.inputs:
            self._requests.cancel()
        return "the drone stops"

    def start_waypoints(self) -> str:
        """Only on request, so that a node that restarts in the air never sets off by itself."""
        if self._waypoints is None:
            raise InputError("the parameter waypoints_file is not set" if self.warm else "still warming up")
        self._set_goal(Goal(SURVEY_FRAME if self.settings.prior.file else "", self._waypoints))
        return f"{len(self._waypoints)} waypoints replace the mission"

    def reset_map(self) -> str:
        with self._planning:
            self._pipeline_at_rest().reset_map()
            self._placing.reset()
        self.cancel()  # a goal that is still waiting
        return "the map and the mission are forgotten"

    def save_map(self) -> str:
        path = Path(self.settings.map_file).expanduser()
        check_output(path, [Path(self.settings.prior.file).expanduser()])
        with self._planning:
            save_map(path, self._pipeline_at_rest().map)
        return f"saved to {path}"

    def load_map(self) -> str:
        if self.settings.prior.file:
            raise InputError("the parameter prior.file is set, and there can be only one prior map")
        with self._planning:
            pipeline = self._pipeline_at_rest()
            pipeline.prior = load_prior(PriorSettings(file=self.settings.map_file, origin=(0, 0, 0, 0)), self._config)
            pipeline.reset_map()
        return f"{self.settings.map_file} is used once the scans confirm it"

    def _pipeline_at_rest(self) -> Pipeline:
        """Nothing is planned while a map is handled."""
        if self._pipeline is None:
            raise InputError("there is no map yet: no scan has been used")
        if self.locator.poses.newest < self._rests_at:
            raise InputError("a trajectory is being flown: call cancel, and wait until the drone has stopped")
        return self._pipeline

    def _on_goal(self, head: Header, poses: list[PoseStamped], keeps_height: bool = False) -> None:
        self._set_goal(Goal.from_poses(head, poses, keeps_height))

    def _set_goal(self, goal: Goal) -> None:
        with self.inputs:
            self._requests.set_goal(goal, self.now())

    def _on_engaged(self, message: Bool) -> None:
        with self.inputs:
            self._requests.set_engaged(message.data, self._update.mode not in (Mode.IDLE, Mode.ARRIVED), self.now())

    def _on_fence(self, corners: PathMessage) -> None:
        bounds = np.array([position(corner.pose.position) for corner in corners.poses])
        if len(bounds) != 2 or (bounds[0] >= bounds[1]).any():
            raise InputError("a fence is two poses: its low corner, and its high corner")
        self._config, self._awaits_fence = fenced(self._config, bounds), False

    def _on_labels(self, message: PointCloud2) -> None:
        with self.inputs:
            self._labels = message

    def _take_labels(self, pipeline: Pipeline, now: float) -> None:
        with self.inputs:
            message, self._labels = self._labels, None
        if message is not None:
            pipeline.add_labels(*read_labels(message, self.locator.odometry_frame))
            self._labelled_at = now

    def _label_warning(self, now: float) -> str:
        self._labelled_at = now if self._labelled_at is None else min(self._labelled_at, now)
        wanted, age = self.settings.segmentation, now - self._labelled_at
        if wanted.model == "none" or age <= LATE_LABELS * wanted.period_s:
            return ""
        return f"no labels from segmentation_node for {age:.0f} s, so a new tower keeps only the general clearance"

    def _display(self, pipeline: Pipeline, head: Header) -> None:
        if self._occupancy.get_subscription_count():
            self._occupancy.publish(build.labelled_cloud(*pipeline.map.occupied(), head))
        if self._path.get_subscription_count():
            self._path.publish(build.path(self._update.route, head))

    def progress(self) -> tuple[bytes, str, dict[str, Any]]:
        update, fault = self._update, self._pipeline and self._pipeline.map.fault
        level = ERROR if fault or self._placing.fault else WARN if self._warnings or update.mode == Mode.BLOCKED else OK
        values: dict[str, Any] = {"mode": update.mode.value, "reason": update.reason, "sensor": self.settings.sensor}
        values["goal_waiting"] = self._requests.goal is not None
        if self._pipeline is not None:
            promise = self._pipeline.navigator.promise
            values |= {"wire_promise_m": round(promise.distance_m, 1), "mounting_advice": promise.advice}
        if self.settings.sensor == "auto":
            values["sensor"] = "no preset: the field of view is taken from the returns so far"
        return level, "; ".join([_describe(update), *self._warnings]), values


def _describe(update: Update) -> str:
    return f"{update.mode.value}: {update.reason}" if update.reason else update.mode.value


def main() -> int:
    return run(NavigationNode)
